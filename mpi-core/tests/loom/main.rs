//! Checks the protocols in shared memory, and the biased lock, under every interleaving with up to two preemptions.
//!
//! The models compile the library's own source files. Only what those import is replaced:
//!
//! | Module | What it holds |
//! |---|---|
//! | `shadow` | Loom's atomics and cells, behind values that can lie in a segment |
//! | `host`, `job` | Stand-ins for those of `mpi-fabric`, around its own segment and layout |
//! | `bell`, `shm`, `claim`, `area`, `board`, `lock` | The models |

#![allow(dead_code, reason = "the library uses more of its files than the models do")]

// The files of the higher crates find the stand-ins by this name.
extern crate self as mpi_fabric;

mod area;
mod bell;
mod board;
mod claim;
mod host;
mod job;
mod lock;
mod shadow;
mod shm;

use loom::thread;

fn check(model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(2);
    builder.check(move || {
        shadow::prepare();
        model();
    });
}

fn retry<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    loop {
        match attempt() {
            Some(value) => return value,
            None => thread::yield_now(),
        }
    }
}
