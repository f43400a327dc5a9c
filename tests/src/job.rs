//! Launching. Every job of the tests starts here.

use crate::installed;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::sync::RwLock;
use std::{env, fmt};

/// Far more than any program needs on a busy machine: it only turns a hang into a failure.
const SECONDS: &str = "120";

/// Two ranks race each other only if each has a core, so a pair runs alone.
static CORES: RwLock<()> = RwLock::new(());

/// A run of one program.
pub struct Job {
    /// `None` is a program that runs without `mpiexec`.
    ranks: Option<usize>,
    command: Vec<OsString>,
}

impl Job {
    /// A job that `mpiexec` starts.
    pub fn new(program: impl AsRef<OsStr>, ranks: usize) -> Self {
        Self { ranks: Some(ranks), command: vec![program.as_ref().into()] }
    }

    /// A program that is started directly.
    pub fn singleton(program: impl AsRef<OsStr>) -> Self {
        Self { ranks: None, command: vec![program.as_ref().into()] }
    }

    /// Adds an argument of the program.
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.push(argument.as_ref().into());
        self
    }

    /// Runs each rank under a tool.
    pub fn under(mut self, tool: &[&str]) -> Self {
        self.command.splice(..0, tool.iter().map(OsString::from));
        self
    }

    /// Runs the job to its end.
    pub fn run(self) -> Outcome {
        let mut command = Command::new("timeout");
        command.args(["--foreground", "--verbose", "--kill-after=10", SECONDS]);
        if let Some(ranks) = self.ranks {
            command.arg(installed("bin/mpiexec"));
            command.args(env::var("KEEL_TEST_LAUNCH").unwrap_or_default().split_whitespace());
            command.args(["-n", &ranks.to_string()]);
        }
        // Cargo sets the library path, and programs must do without it.
        command.args(self.command).env_remove("LD_LIBRARY_PATH").stdin(Stdio::null());

        let is_pair = self.ranks == Some(2);
        let turn = (is_pair.then(|| CORES.write()), (!is_pair).then(|| CORES.read()));
        let output = command.output();
        drop(turn);
        let output = output.expect("coreutils has timeout");
        Outcome {
            command: format!("{command:?}"),
            status: output.status.code().or(output.status.signal().map(|signal| 128 + signal)).unwrap(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

/// How a job ended.
#[must_use]
pub struct Outcome {
    command: String,
    /// The exit status, as a shell gives it.
    pub status: i32,
    /// What the ranks printed.
    pub stdout: String,
    /// What the ranks and `mpiexec` complained of.
    pub stderr: String,
}

impl Outcome {
    /// Asserts that the job succeeded without a complaint, and gives its output.
    #[track_caller]
    pub fn succeeds(&self) -> &str {
        assert!(self.status == 0 && self.stderr.is_empty(), "{self}");
        &self.stdout
    }

    /// Asserts that a test program reached its end, and that nothing else was printed.
    #[track_caller]
    pub fn passes(&self) {
        assert!(self.succeeds() == "passed\n", "{self}");
    }

    /// Asserts that the job ended with `status` and a single message that has all of `words`.
    #[track_caller]
    pub fn fails(&self, status: i32, words: &[&str]) {
        assert!(self.status == status, "expected status {status}: {self}");
        assert!(self.stderr.matches("keel: ").count() == 1, "expected one message: {self}");
        assert!(words.iter().all(|word| self.stderr.contains(word)), "expected {words:?}: {self}");
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ended with status {}\n{}{}", self.command, self.status, self.stdout, self.stderr)
    }
}
