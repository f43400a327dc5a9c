//! The Fortran library keeps within the memory that it has, whatever a program asks for.

use mpi_tests::{Job, program};

#[test]
fn a_value_of_any_length_is_read_whole_or_cut() {
    let built = program("fortran/long_values.F90").option("-DMODULE").build();
    Job::new(built, 1).arg("0123456789".repeat(100)).run().passes();
}
