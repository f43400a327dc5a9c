//! Compiles the programs in `programs/` with an installation of Keel MPI, and runs them through its `mpiexec`.
//!
//! `README.md` says how to run the tests and add one. Read the modules in this order. Each imports only those above it.
//!
//! | Module | What it holds |
//! |---|---|
//! | `turn` | Which commands may run at the same time |
//! | `installation` | Where the things under test are |
//! | `program` | Compiling a program |
//! | `job` | Running it, and asserting how it ends |
//! | `cases` | Programs that are made of cases, and the lines that their reports must give |
//! | `network` | Forcing a network, and injecting faults into it |
//! | `gpu` | Putting its buffers on the double of a GPU |

#![forbid(unsafe_code)]

mod cases;
mod gpu;
mod installation;
mod job;
mod network;
mod program;
mod turn;

use std::env;

pub use cases::Case;
pub use gpu::{gpu_doubles, with_twins};
pub use installation::{checkout, installed, output_of, rust_example, rust_example_with};
pub use job::{Job, Outcome};
pub use network::{Event, ShimLog, portals_double};
pub use program::{Compiler, program};

/// Declares a test for each program of a folder and each way to run it: `on_3` is a job of three ranks, and
/// `large_on_3` is the same, compiled with `-DLARGE`.
#[macro_export]
macro_rules! programs {
    ($folder:literal: $($program:ident: $($way:ident)+;)+) => {$(
        mod $program {$(
            #[test]
            fn $way() {
                let source = concat!($folder, "/", stringify!($program), ".c");
                $crate::run_as_named(source, stringify!($way));
            }
        )+}
    )+};
}

#[doc(hidden)]
pub fn run_as_named(source: &str, way: &str) {
    let (form, ranks) = way.split_once("on_").expect("a way to run is on_N or large_on_N");
    let macros = form.split_terminator('_').map(|name| format!("-D{}", name.to_uppercase()));
    let mut compiler = macros.fold(program(source), Compiler::option);
    // The option would only have the other programs compiled a second time.
    if env::var_os("KEEL_TEST_BRIEF").is_some() && compiler.mentions("REPEATS") {
        compiler = compiler.option("-DBRIEF");
    }
    let mut job = Job::new(compiler.build(), ranks.parse().expect("a number of ranks follows on_"));
    if let Ok(emulator) = env::var("KEEL_TEST_EMULATOR") {
        job = job.under(&emulator.split(' ').collect::<Vec<_>>());
    }
    if let Ok(vendor) = env::var("KEEL_TEST_GPU") {
        job = with_twins(job, &vendor);
    }
    if env::var_os("KEEL_TEST_VALGRIND").is_some() { job.under_valgrind() } else { job }.run().passes();
}
