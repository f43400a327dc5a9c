//! Launching. Every job of the tests starts here.

use crate::turn::{Demand, Turn};
use crate::{checkout, installed};
use std::ffi::{OsStr, OsString};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::{env, fmt};

/// Far more than any program needs on a busy machine: it only turns a hang into a failure.
const SECONDS: u32 = 120;

/// A run of one program.
pub struct Job {
    /// `None` is a program that runs without a launcher.
    ranks: Option<usize>,
    /// What makes the network or the other surroundings that the job runs in.
    site: Vec<OsString>,
    launcher: Vec<OsString>,
    command: Vec<OsString>,
    /// `None` leaves it to the number of ranks and the site.
    demand: Option<Demand>,
    seconds: u32,
}

fn words(line: &str) -> impl Iterator<Item = OsString> {
    line.split_whitespace().map(OsString::from)
}

impl Job {
    /// A job that `mpiexec` starts.
    pub fn new(program: impl AsRef<OsStr>, ranks: usize) -> Self {
        Self { ranks: Some(ranks), ..Self::singleton(program) }
            .mpiexec(&env::var("KEEL_TEST_LAUNCH").unwrap_or_default())
    }

    /// A program that is started directly.
    pub fn singleton(program: impl AsRef<OsStr>) -> Self {
        Self {
            ranks: None,
            site: Vec::new(),
            launcher: Vec::new(),
            command: vec![program.as_ref().into()],
            demand: None,
            seconds: SECONDS,
        }
    }

    /// A job on a cluster of its own, with so many ranks on `hostA`, on `hostB` and so on.
    pub fn on_hosts(program: impl AsRef<OsStr>, slots: &[usize]) -> Self {
        let hosts: Vec<_> = ('A'..).zip(slots).map(|(letter, count)| format!("host{letter}:{count}")).collect();
        let mut job = Self::new(program, slots.iter().sum()).mpiexec(&format!("-H {}", hosts.join(",")));
        job.site =
            vec![checkout("tests/cluster/with-cluster").into(), "--hosts".into(), slots.len().to_string().into()];
        job
    }

    /// Runs the job in a network namespace of its own, which has only loopback.
    pub fn isolated(self) -> Self {
        Self { site: vec![checkout("tests/cluster/with-loopback").into()], ..self }
    }

    /// Runs the job, `mpiexec` included, in the namespaces that `options` ask `unshare` for, after a shell command.
    pub fn after(self, options: &str, preparation: &str) -> Self {
        let script = format!(r#"{preparation} && exec "$@""#);
        Self { site: words(&format!("unshare {options} sh -c")).chain([script.into(), "sh".into()]).collect(), ..self }
    }

    pub(crate) fn has_site(&self) -> bool {
        !self.site.is_empty()
    }

    /// Gives the cluster Slurm.
    pub fn with_slurm(mut self) -> Self {
        self.site.push("--slurm".into());
        self
    }

    /// Gives its hosts a real `sshd`.
    pub fn with_sshd(mut self) -> Self {
        self.site.push("--sshd".into());
        self
    }

    /// Replaces the options of `mpiexec`, other than `-n`.
    pub fn mpiexec(self, options: &str) -> Self {
        Self { launcher: [installed("bin/mpiexec").into()].into_iter().chain(words(options)).collect(), ..self }
    }

    /// Replaces `mpiexec` and its options with another launcher that takes `-n`.
    pub fn launched_by(self, line: &str) -> Self {
        let job = Self { launcher: words(line).collect(), ..self };
        if line.starts_with("srun") || line.starts_with("salloc") { job.with_slurm() } else { job }
    }

    /// Lets a job that mostly sleeps run beside many others, even if it is a pair.
    pub fn sleepy(self) -> Self {
        Self { demand: Some(Demand::Little), ..self }
    }

    /// Keeps all else off the CPUs, for ranks that hand them to each other so often that they would crawl.
    pub fn alone(self) -> Self {
        Self { demand: Some(Demand::All), ..self }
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

    /// Runs each rank under valgrind as a user would: with no suppression file, and with a possible leak as an error.
    pub fn under_valgrind(self) -> Self {
        // Valgrind runs one thread at a time, and by default one that spins may keep the others out.
        let valgrind = ["valgrind", "-q", "--error-exitcode=9", "--leak-check=full", "--fair-sched=yes"];
        Self { seconds: 5 * SECONDS, ..self.under(&valgrind) }
    }

    /// Sets a variable for the ranks, and not for the launcher.
    pub fn env(self, name: &str, value: &str) -> Self {
        self.under(&["env", &format!("{name}={value}")])
    }

    /// Sets a variable for the ranks of one host.
    pub fn env_on(self, host: &str, name: &str, value: &str) -> Self {
        let script = format!(r#"[ "$(uname -n)" != {host} ] || export "$0"; exec "$@""#);
        self.under(&["sh", "-c", &script, &format!("{name}={value}")])
    }

    fn demand(&self) -> Demand {
        self.demand.unwrap_or(match self.ranks {
            Some(2) => Demand::All,
            _ if self.has_site() => Demand::Some,
            _ => Demand::Much,
        })
    }

    /// Runs the job to its end.
    pub fn run(self) -> Outcome {
        let turn = Turn::wait(self.demand());
        let count = self.ranks.map(|ranks| format!("-n {ranks}")).unwrap_or_default();
        let mut line = self.site;
        line.extend(words("timeout --foreground --verbose --kill-after=10").chain([self.seconds.to_string().into()]));
        line.extend(self.launcher.into_iter().chain(words(&count)).chain(self.command));
        let mut command = Command::new(&line[0]);
        // Cargo sets the library path, and programs must do without it.
        command.args(&line[1..]).env_remove("LD_LIBRARY_PATH").stdin(Stdio::null());
        let output = command.output();
        drop(turn);
        let output = output.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        let stderr = String::from_utf8_lossy(&output.stderr);
        Outcome {
            command: format!("{command:?}"),
            status: output.status.code().or(output.status.signal().map(|signal| 128 + signal)).unwrap(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            // prterun now and then loses a harmless race with its own child, and says so.
            stderr: stderr.split_inclusive('\n').filter(|line| !line.contains("Warning: setpgid")).collect(),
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

    /// Asserts that a test program reached its end, with a single line of warning that has all of `words`.
    #[track_caller]
    pub fn warns(&self, words: &[&str]) {
        assert!(self.stdout == "passed\n" && self.stderr.lines().count() == 1, "{self}");
        self.fails(0, words);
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
