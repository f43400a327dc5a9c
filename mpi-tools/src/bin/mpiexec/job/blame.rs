//! What the end of a rank means for the job.

use mpi_roster::Attendance;
use rustix::process::WaitStatus;

use crate::signals;
use crate::verdict::{FAILED, Verdict, status_of_signal};

pub enum Exit {
    Clean,
    /// Nobody waits for this rank any more, so the others may finish.
    Unsuccessful(Verdict),
    Fatal(Verdict),
}

pub fn judge(rank: u32, status: WaitStatus, attendance: Attendance) -> Exit {
    if let Some(signal) = status.terminating_signal() {
        let hint = if signal == libc::SIGKILL { "\n      The kernel does that when memory runs out." } else { "" };
        let deed = format!("was killed by {}.{hint}", signals::describe(signal));
        return Exit::Fatal(Verdict::of_rank(status_of_signal(signal), rank, deed));
    }
    let code = status.exit_status().unwrap_or(0) as u8;
    let verdict = |when| Verdict::of_rank(code.max(FAILED), rank, format_args!("exited with status {code}{when}."));
    match code {
        _ if attendance.inside => Exit::Fatal(verdict(" without calling MPI_Finalize")),
        0 => Exit::Clean,
        _ if attendance.round == 0 => Exit::Fatal(verdict("")),
        _ => Exit::Unsuccessful(verdict(" after MPI_Finalize")),
    }
}

/// A launcher that exits has said why itself, or a rank has.
pub fn launcher(name: &str, status: WaitStatus) -> Exit {
    match (status.terminating_signal(), status.exit_status().unwrap_or(0)) {
        (Some(signal), _) => {
            let message = format!("{name} was killed by {}.", signals::describe(signal));
            Exit::Fatal(Verdict::new(status_of_signal(signal), message))
        }
        (None, 0) => Exit::Clean,
        (None, code) => Exit::Fatal(Verdict::silent(code as u8)),
    }
}

/// A rank has exited after `rounds` MPI programs, and others have begun one more.
pub fn absent(rank: u32, rounds: u32, status: u8) -> Verdict {
    let again = if rounds == 0 { "" } else { " again" };
    let deed = format!("exited with status {status} without calling MPI_Init{again}, and other ranks wait for it.");
    Verdict::of_rank(status.max(FAILED), rank, deed)
}

/// The MPI process under a wrapper has died, and the wrapper goes on.
pub fn lost(rank: u32, pid: u32) -> Verdict {
    Verdict::of_rank(
        FAILED,
        rank,
        format_args!("lost its MPI process ({pid}), which ended without calling MPI_Finalize."),
    )
}

/// All ranks have ended well. Their checkers have printed each mistake that they have found.
pub fn mistakes(count: u32) -> Verdict {
    Verdict::silent(if count == 0 { 0 } else { FAILED })
}
