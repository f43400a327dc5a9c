//! Telling the user what has gone wrong, and ending the job.

use std::io::Write;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::*};
use std::thread::sleep;
use std::time::Duration;

use mpi_site::{Site, debugger};

use crate::{peer, system};

static ABORTING: AtomicBool = AtomicBool::new(false);
static ALREADY_REPORTED: AtomicBool = AtomicBool::new(false);
static ABORT_HOOK: OnceLock<fn(&Abort)> = OnceLock::new();

/// This process, for a message: its rank, if it is known, and its host.
pub fn whereabouts() -> String {
    match peer::this().or_else(peer::expected_rank) {
        Some(rank) => format!("rank {rank} ({})", system::host_name()),
        None => system::host_name(),
    }
}

/// A further line for a message, which says where the program has made the call that this thread is in.
pub fn call_site() -> String {
    Site::of_call().map_or(String::new(), |site| format!("\n      It was called from {}.", site.marked()))
}

/// Prints a message on the standard error stream. It may have the marks of [`Site`]s.
pub fn warn(text: &str) {
    print_line(&format!("keel: {text}"));
}

fn print_line(line: &str) {
    // One write, so that launchers keep the line whole. A closed stream is no reason to end the job.
    _ = std::io::stderr().write_all(format!("{}\n", mpi_site::resolve(line)).as_bytes());
}

/// Keeps an abort that follows from printing its message, which has been printed, or soon will be.
pub fn note_reported(patience: Duration) {
    ALREADY_REPORTED.store(true, Relaxed);
    // The launcher must not end the job before it has passed the message on.
    sleep(patience);
}

/// For a failure that all ranks share: gives rank 0 the time to report it, and keeps this one from repeating it.
pub fn leave_report_to_rank_0() {
    note_reported(Duration::from_secs(2));
}

/// The end of a job that a rank has asked for.
pub struct Abort {
    /// As the program has given it.
    pub code: i32,
    /// The exit status, which is 0 only if the code is.
    pub status: i32,
    /// The whole line to print.
    pub message: String,
}

impl Abort {
    /// Prints the message if this rank `is_first` to abort, or else gives that one a moment to.
    pub fn print(&self, is_first: bool) {
        if is_first && !ALREADY_REPORTED.load(Relaxed) {
            print_line(&self.message);
        } else {
            sleep(Duration::from_millis(200));
        }
    }

    /// Passes it on from a process that has not connected to a launcher.
    pub fn report_unconnected(&self, is_first: impl FnOnce() -> bool) {
        if !mpi_roster::abort_unseated(self.code, &self.message) {
            self.print(is_first());
        }
    }
}

/// Has [`abort`] leave it to a function to report, and to end the other ranks. Only the first call counts.
pub fn set_abort_hook(hook: fn(&Abort)) {
    ABORT_HOOK.get_or_init(|| hook);
}

/// Whether a thread has called [`abort`].
pub fn is_aborting() -> bool {
    ABORTING.load(Acquire)
}

/// Ends the whole job with an exit status and a message, which is printed once however many ranks do the same.
pub fn abort(code: i32, message: &str) -> ! {
    let status = if code != 0 && code & 0xff == 0 { 1 } else { code };
    if ABORTING.swap(true, AcqRel) {
        // An exit handler has called MPI, or another thread is here too. The first caller needs a moment to report.
        sleep(Duration::from_millis(200));
        system::exit_at_once(status);
    }
    system::flush_c_output();
    let mut abort = Abort { code, status, message: format!("keel: {message}") };
    if debugger::is_attached() {
        // Once the launcher has heard of it, this process has only a moment to live.
        print_line(&std::mem::take(&mut abort.message));
        ALREADY_REPORTED.store(true, Relaxed);
        debugger::stop();
    }
    match ABORT_HOOK.get() {
        Some(hook) => hook(&abort),
        None => abort.report_unconnected(|| true),
    }
    std::process::exit(status)
}

/// Exits after a neighbour has aborted. The launcher would have ended this process by then, unless it is cut off.
pub fn follow_abort() -> ! {
    sleep(Duration::from_secs(3));
    system::flush_c_output();
    system::exit_at_once(1)
}
