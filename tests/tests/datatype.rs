//! Derived datatypes and packing.

use std::path::Path;
use std::process::Command;

use mpi_tests::{Job, checkout, output_of, program};

mpi_tests::programs! { "datatype":
    constructors: on_1 on_2 large_on_2;
    records: on_1 on_2 on_3 large_on_2;
    external32: on_1 large_on_1;
    queries: on_1;
}

/// What a program prints as a job of one rank on another MPI, from conda-forge.
fn output_on(peer: &str, source: &str) -> String {
    let prefix = output_of(Command::new(checkout(".ci/conda-env")).args([peer, &format!("{peer}=5")]));
    let prefix = Path::new(prefix.trim_end());
    let (headers, lib) = (prefix.join("include"), prefix.join("lib"));
    let options = format!("-I{} -L{1} -Wl,-rpath,{1} -lmpi -w", headers.display(), lib.display());
    let built = options.split(' ').fold(program(source).by("cc"), |compiler, option| compiler.option(option)).build();
    let outcome = Job::singleton(built).isolated().run();
    assert!(outcome.status == 0, "{outcome}");
    outcome.stdout
}

#[test]
fn bounds_are_those_on_which_open_mpi_and_mpich_agree() {
    const SOURCE: &str = "datatype/random_bounds.c";
    const BOUNDS: usize = 1;
    let ours = Job::new(program(SOURCE).build(), 1).run();
    let outputs = [ours.succeeds().to_owned(), output_on("openmpi", SOURCE), output_on("mpich", SOURCE)];
    let [ours, open_mpi, mpich] =
        outputs.each_ref().map(|text| text.lines().map(|line| line.split('|').collect()).collect::<Vec<Vec<_>>>());
    assert_eq!([open_mpi.len(), mpich.len()], [ours.len(); 2]);

    let (mut is_agreed, mut compared) = (Vec::<bool>::new(), 0);
    for (line, ((ours, open_mpi), mpich)) in ours.iter().zip(&open_mpi).zip(&mpich).enumerate() {
        // If they differ on a part, they agree on the whole only by chance.
        let has_agreed_parts = ours[3].split_whitespace().all(|part| is_agreed[part.parse::<usize>().unwrap()]);
        for field in (0..3).filter(|&field| has_agreed_parts && open_mpi[field] == mpich[field]) {
            assert_eq!(ours[field], mpich[field], "type #{line} is {ours:?}, but they have {mpich:?}");
            compared += 1;
        }
        is_agreed.push(has_agreed_parts && open_mpi[BOUNDS] == mpich[BOUNDS]);
    }
    assert!(compared > 2 * ours.len(), "only {compared} values of {} types were compared", ours.len());
}
