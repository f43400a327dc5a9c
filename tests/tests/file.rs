//! Files.

use mpi_tests::{Job, program};

mpi_tests::programs! { "file":
    interleaved: on_1 on_3 large_on_2 on_6;
    pointers: on_1 on_3 large_on_2;
    independence: on_1 on_3;
    representations: on_1 on_3 large_on_2;
    failures: on_1 on_3;
    names: on_3;
    own_locks: on_1 on_3;
}

#[test]
fn ranks_on_two_hosts_share_one_pointer_by_any_name() {
    Job::on_hosts(program("file/names.c").build(), &[2, 1]).run().passes();
}

#[test]
fn a_disk_that_fills_up_gives_its_class() {
    let job = Job::new(program("file/failures.c").build(), 3).arg("/mnt/data");
    job.after("--map-root-user --mount", "mount -t tmpfs -o size=256k small /mnt").run().passes();
}

#[test]
fn small_pieces_become_large_writes_that_close_flushes() {
    let strace = ["strace", "-qq", "-y", "-s0", "-e", "trace=pread64,pwrite64,fdatasync", "-e", "signal=none"];
    let outcome = Job::new(program("file/calls.c").build(), 4).under(&strace).run();
    assert!(outcome.status == 0, "the test needs the package strace: {outcome}");
    let count =
        |call: &str| outcome.stderr.lines().filter(|line| line.contains(call) && line.contains("traced")).count();
    assert!([count("pread64"), count("fdatasync")] == [0, count("pwrite64")], "{outcome}");
    assert!((1..=4).contains(&count("pwrite64")), "{outcome}");
}

/// No Lustre is at hand, so this shows only what one would be asked.
#[test]
fn striping_hints_are_set_on_a_new_file_before_it_has_data() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().canonicalize().unwrap().join("striped");
    let strace =
        ["strace", "-qq", "-x", "-P", path.to_str().unwrap(), "-e", "trace=openat,fsetxattr", "-e", "signal=none"];
    let outcome = Job::new(program("file/striped.c").build(), 3).arg(&path).under(&strace).run();
    // A stripe of 4 MiB, on 8 servers, from any.
    let asked = ["FASYNC", "\"lustre.lov\"", r#"\x00\x00\x40\x00\x08\x00\xff\xff", 32"#];
    assert!(
        outcome.stdout == "passed\n" && asked.iter().all(|it| outcome.stderr.matches(it).count() == 1),
        "{outcome}"
    );
}

#[test]
fn files_and_conversions_are_clean_under_valgrind() {
    Job::new(program("file/representations.c").build(), 2).under_valgrind().run().passes();
}
