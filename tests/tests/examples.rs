//! The programs in `examples/`.

use mpi_tests::{Compiler, Job, checkout, rust_example};
use std::fs;
use std::path::Path;

const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

fn heat(ranks: usize) -> Job {
    Job::new(Compiler::new(checkout("examples/heat.c")).option("-O2").build(), ranks)
}

#[test]
fn heat_draws_the_same_picture_on_any_number_of_ranks() {
    let pictures = [1, 4, 7].map(|ranks| {
        let path = Path::new(SCRATCH).join(format!("heat-{ranks}.png"));
        let outcome = heat(ranks).arg(&path).run();
        assert!(outcome.succeeds().contains("analytic answer: correct"), "{outcome}");
        fs::read(path).unwrap()
    });
    assert!(pictures[0].starts_with(b"\x89PNG\r\n\x1a\n") && pictures[0].ends_with(b"IEND\xae\x42\x60\x82"));
    assert!(pictures.iter().all(|picture| *picture == pictures[0]));
}

#[test]
fn heat_says_when_it_cannot_write_the_picture() {
    heat(2).arg("/dev/full").run().fails(1, &["/dev/full: No space left"]);
}

#[test]
fn primes_counts_alike_on_any_number_of_ranks() {
    let primes = rust_example("primes");
    for ranks in [1, 3] {
        let outcome = Job::new(&primes, ranks).run();
        let wanted = ["664579 primes and 58980 pairs of twins", "the largest, 9999991"];
        assert!(wanted.iter().all(|words| outcome.succeeds().contains(words)), "{outcome}");
    }
}
