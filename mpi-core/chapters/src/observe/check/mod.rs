//! The checker, which `mpiexec --check` turns on. It reports what the standard forbids, and leaks.
//!
//! | Module | What it holds |
//! |---|---|
//! | `finding` | The report of a mistake |
//! | `horizon` | What this rank can know of the others, which shows races |
//! | `signature` | Type signatures that can be sent and compared |
//! | `hold` | Sends that are not buffered, and collectives that do not return early |
//! | `memory` | Buffers that overlap or change |
//! | `objects` | Leaks |
//! | `message`, `collective`, `window` | Whether the calls of several ranks fit each other |

pub(super) mod collective;
pub(super) mod finding;
pub(crate) mod hold;
pub(super) mod horizon;
pub(super) mod memory;
pub(super) mod message;
pub(super) mod objects;
mod signature;
pub(super) mod window;

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use mpi_base::{report, system};
use mpi_fabric::deaths;

use super::origin::Origin;
use super::tools::Tools;
use crate::runtime;

/// The process that is checked. A child of `fork` has its objects too, and need not free them.
static PROCESS: OnceLock<u32> = OnceLock::new();

/// It is called before `main`, so its handler of `exit` runs after the program's, and after its static destructors.
pub(super) fn start() {
    extern "C" fn at_exit(status: c_int, _: *mut c_void) {
        if PROCESS.get() != Some(&std::process::id()) || report::is_aborting() {
            return;
        }
        if let Some(leaks) = Tools::get().checker.filter(|_| runtime::world_if_any().is_none()) {
            objects::report_leaks(leaks);
        }
        if status == 0 && finding::owes_failure() {
            system::exit_instead(1);
        }
    }
    PROCESS.get_or_init(std::process::id);
    mpi_engine::want_notes();
    system::on_exit(at_exit);
}

/// For a call that the program makes outside any other.
pub(super) fn before_outer_call(origin: &Origin) {
    memory::inspect_seals(origin);
}

pub(super) fn after_call(is_outer: bool) {
    message::inspect_matches();
    hold::review_suspects();
    if is_outer {
        memory::seal();
    }
}

/// This rank will receive no more messages.
pub(super) fn report_unreceived() {
    after_call(false);
    // A program that recovers from a death has reason to abandon some.
    if deaths::dead_count() == 0 {
        message::report_unreceived();
    }
}

/// All ranks have met, and none will make another call.
pub(super) fn after_meeting() {
    collective::report_unjoined();
    report_unreceived();
}
