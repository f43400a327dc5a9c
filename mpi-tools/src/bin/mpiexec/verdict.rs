//! How `mpiexec` ends: an exit status and at most one message.

use std::fmt::Display;
use std::io::{self, Write};

use rustix::process::Signal;
use serde::{Deserialize, Serialize};

use crate::signals;

pub const FAILED: u8 = 1;
pub const BAD_USAGE: u8 = 2;
pub const TIMED_OUT: u8 = 124;
pub const CANNOT_RUN: u8 = 126;
pub const NOT_FOUND: u8 = 127;

#[derive(Debug, Serialize, Deserialize)]
pub struct Verdict {
    pub status: u8,
    pub message: Option<String>,
    /// A signal to die of. A shell stops a loop on Ctrl-C only if its child dies of that signal.
    #[serde(skip)]
    pub signal: Option<Signal>,
}

impl Verdict {
    pub fn new(status: u8, message: impl Display) -> Self {
        Self { message: Some(format!("keel: {message}")), ..Self::silent(status) }
    }

    pub fn silent(status: u8) -> Self {
        Self { status, message: None, signal: None }
    }

    pub fn of_rank(status: u8, rank: u32, deed: impl Display) -> Self {
        Self::new(status, format_args!("rank {rank} on {} {deed}", host()))
    }

    /// Says where a problem arose that may be one host's alone.
    pub fn in_rank(self, rank: u32) -> Self {
        Self::of_rank(self.status, rank, self.message.unwrap_or_default().trim_start_matches("keel: "))
    }

    /// Adds the lines that a rank has left as it crashed, if it has.
    pub fn with_backtrace(self, lines: Option<String>) -> Self {
        let Some(lines) = lines.filter(|lines| !lines.is_empty()) else { return self };
        let lines = mpi_site::resolve(&lines);
        Self { message: self.message.map(|message| format!("{message}\n      It crashed in:{lines}")), ..self }
    }

    pub fn interrupted(signal: Signal) -> Self {
        let message = format!("mpiexec received {}, and has ended the job.", signals::describe(signal.as_raw()));
        Self { signal: Some(signal), ..Self::new(status_of_signal(signal.as_raw()), message) }
    }

    pub fn agent_interrupted(host: &str, signal: Signal) -> Self {
        let message =
            format!("the agent on {host} received {}, which has ended the job.", signals::describe(signal.as_raw()));
        Self::new(status_of_signal(signal.as_raw()), message)
    }

    /// The sites in the message are looked up here, where the program's files are.
    pub fn aborted(code: i32, message: &str) -> Self {
        let status = if code != 0 && code as u8 == 0 { FAILED } else { code as u8 };
        Self { message: Some(mpi_site::resolve(message)).filter(|text| !text.is_empty()), ..Self::silent(status) }
    }

    pub fn deliver(self) -> ! {
        if let Some(mut message) = self.message {
            if !message.ends_with('\n') {
                message.push('\n');
            }
            // There is nowhere left to report a failure to.
            let _ = io::stderr().write_all(message.as_bytes());
        }
        if let Some(signal) = self.signal {
            signals::die_of(signal);
        }
        std::process::exit(self.status.into())
    }
}

/// The status that a shell gives a process that this signal has killed.
pub fn status_of_signal(number: i32) -> u8 {
    (128 + number) as u8
}

pub fn host() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// Turns a failed system call into a verdict that says what it was for.
pub trait Context<T> {
    fn context(self, action: impl Display) -> Result<T, Verdict>;
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn context(self, action: impl Display) -> Result<T, Verdict> {
        self.map_err(|error| {
            let error = error.into();
            let remedy = match error.raw_os_error() {
                Some(libc::EMFILE) => "\n      Raise the limit on open files (ulimit -n), or run fewer ranks.",
                Some(libc::EAGAIN) => "\n      Raise the limit on processes (ulimit -u), or run fewer ranks.",
                _ => "",
            };
            Verdict::new(FAILED, format_args!("cannot {action} on {}: {error}.{remedy}", host()))
        })
    }
}
