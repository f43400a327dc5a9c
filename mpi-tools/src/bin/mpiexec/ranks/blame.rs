//! What the end of a rank means for the job.

use mpi_roster::Attendance;
use rustix::process::{Pid, WaitStatus};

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

/// The `mpiexec` of a spawned job that exits has said why itself.
pub fn spawned(status: WaitStatus) -> Option<Verdict> {
    match (status.terminating_signal(), status.exit_status().unwrap_or(0)) {
        (Some(signal), _) => {
            let message = format!("the mpiexec of a spawned job was killed by {}.", signals::describe(signal));
            Some(Verdict::new(status_of_signal(signal), message))
        }
        (None, code) => (code != 0).then(|| Verdict::silent(code as u8)),
    }
}

/// A rank has exited after `rounds` MPI programs, and others have begun one more.
pub fn absent(rank: u32, rounds: u32, status: u8) -> Verdict {
    let again = if rounds == 0 { "" } else { " again" };
    let deed = format!("exited with status {status} without calling MPI_Init{again}, and other ranks wait for it.");
    Verdict::of_rank(status.max(FAILED), rank, deed)
}

/// The MPI process under a wrapper has died, and the wrapper goes on.
pub fn lost(rank: u32, pid: Pid) -> Verdict {
    Verdict::of_rank(
        FAILED,
        rank,
        format_args!("lost its MPI process ({pid}), which ended without calling MPI_Finalize."),
    )
}
