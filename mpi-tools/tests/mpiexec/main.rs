//! Runs the real `mpiexec` from shell commands, with `examples/rank.rs` and ordinary programs as ranks.

mod agents;
mod bootstrap;
mod endings;
mod hosts;
mod options;
mod output;

use std::io::{BufRead, BufReader, Lines};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

/// A bash script that has `mpiexec` and `rank` on its `PATH`.
fn script(text: &str) -> Command {
    let binaries = Path::new(env!("CARGO_BIN_EXE_mpiexec")).parent().unwrap();
    let examples = binaries.join("examples");
    assert!(examples.join("rank").exists(), "run `cargo build -p mpi-tools --examples` first");
    let path = format!("{}:{}:{}", binaries.display(), examples.display(), std::env::var("PATH").unwrap());
    let mut command = Command::new("bash");
    // The timeout turns a hang into a failure.
    command.args(["-c", text]).env("PATH", path).env("LC_ALL", "C").env("MPIEXEC_TIMEOUT", "60").stdin(Stdio::null());
    command
        .env_remove("SLURM_JOB_ID")
        .env_remove("PBS_JOBID")
        .env_remove("LSB_JOBID")
        .env_remove("JOB_ID")
        .env_remove("KEEL_LAUNCHER")
        .env_remove("FI_PROVIDER");
    command
}

#[derive(Debug)]
struct Outcome {
    /// As a shell reports it.
    status: i32,
    stdout: String,
    stderr: String,
}

impl Outcome {
    fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let status = output.status.code().or(output.status.signal().map(|signal| 128 + signal)).unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { status, stdout, stderr }
    }

    /// Asserts success and silence on stderr, and gives the lines of stdout, sorted.
    #[track_caller]
    fn lines(&self) -> Vec<&str> {
        assert!(self.status == 0 && self.stderr.is_empty(), "{self:?}");
        let mut lines: Vec<_> = self.stdout.lines().collect();
        lines.sort_unstable();
        lines
    }

    /// Asserts the status, and that there is one message, which holds all these phrases.
    #[track_caller]
    fn fails(&self, status: i32, phrases: &[&str]) {
        assert_eq!((self.status, self.stderr.matches("keel: ").count()), (status, 1), "{self:?}");
        assert!(phrases.iter().all(|phrase| self.stderr.contains(phrase)), "{phrases:?} in {self:?}");
    }
}

/// Runs a script in an empty directory.
fn run(text: &str) -> Outcome {
    let directory = tempfile::tempdir().unwrap();
    Outcome::of(script(text).current_dir(&directory).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
}

/// Starts a script, to be read line by line.
fn start(text: &str) -> (Child, Lines<BufReader<ChildStdout>>) {
    let mut child = script(text).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    (child, lines)
}

#[track_caller]
fn assert_ends(pid: &str) {
    let Ok(pidfd) = pidfd_open(Pid::from_raw(pid.parse().unwrap()).unwrap(), PidfdFlags::empty()) else { return };
    let patience = Timespec { tv_sec: 30, tv_nsec: 0 };
    assert_eq!(poll(&mut [PollFd::new(&pidfd, PollFlags::IN)], Some(&patience)), Ok(1), "process {pid} lives on");
}
