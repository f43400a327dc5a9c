//! Forcing a network, and the stand-ins that inject faults into one.

use crate::{Job, checkout, output_of};
use std::path::PathBuf;
use std::process::{self, Command};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs};

fn scratch(name: &str) -> PathBuf {
    env::current_exe().unwrap().with_file_name(name)
}

/// The path of the Portals test double.
pub fn portals_double() -> &'static str {
    static PATH: LazyLock<String> =
        LazyLock::new(|| output_of(&mut Command::new(checkout("portals-safe/double/build"))));
    PATH.trim_end()
}

fn shim() -> &'static str {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| {
        let path = scratch("libfabric-shim.so");
        output_of(Command::new(checkout("ofi-safe/shim/build")).arg(&path));
        path
    });
    PATH.to_str().unwrap()
}

impl Job {
    /// Forces a job on one host onto a libfabric provider, the double of `portals` or Keel's `own` TCP, in a namespace
    /// of its own.
    pub fn over(self, network: &str) -> Self {
        match network {
            "portals" => self.isolated().env("KEEL_TRANSPORT", "portals").env("PORTALS4_LIBRARY", portals_double()),
            "own" => self.isolated().env("KEEL_TRANSPORT", "tcp"),
            provider => self.isolated().env("KEEL_TRANSPORT", "ofi").env("FI_PROVIDER", provider),
        }
    }

    /// Runs the job on what the shim makes of one kind of network hardware. On one host it is forced.
    pub fn on_hardware(self, hardware: &str, log: &ShimLog) -> Self {
        // The first variable is set last, so only the program itself preloads the shim.
        let job = self
            .env("LD_PRELOAD", shim())
            .env("IPATH_NO_BACKTRACE", "1")
            .shimmed(log)
            .env("OFI_SHIM_HARDWARE", hardware);
        let job = if hardware == "verbs" { job.env("OFI_SHIM_MODES", "mr_local") } else { job };
        if job.has_site() { job.env("FI_PROVIDER", "tcp") } else { job.over("tcp") }
    }

    /// Gives the ranks the libfabric of Intel MPI, whose `psm3` also runs over sockets.
    pub fn with_intels_libfabric(self) -> Self {
        static PREFIX: LazyLock<String> =
            LazyLock::new(|| output_of(Command::new(checkout(".ci/conda-env")).args(["intel", "impi_rt=2021.17"])));
        let folder = format!("{}/lib", PREFIX.trim_end());
        let job = self.env("LIBFABRIC_SYS_LIBRARY", &format!("{folder}/libfabric.so.1"));
        job.env("FI_PROVIDER_PATH", &folder)
    }

    /// Puts the shim in front of libfabric.
    pub fn shimmed(self, log: &ShimLog) -> Self {
        self.env("LIBFABRIC_SYS_LIBRARY", shim()).env("OFI_SHIM_LOG", log.0.to_str().unwrap())
    }
}

/// What the shim has seen in the ranks of one job.
pub struct ShimLog(PathBuf);

/// A line of a [`ShimLog`].
#[derive(Debug)]
pub struct Event {
    /// The process.
    pub process: String,
    /// What happened to which call, such as `open fi_domain`.
    pub what: String,
    /// The NIC of a domain.
    pub nic: Option<String>,
}

impl Default for ShimLog {
    fn default() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let path = scratch(&format!("shim-{}-{}.log", process::id(), COUNT.fetch_add(1, Ordering::Relaxed)));
        fs::write(&path, "").unwrap();
        Self(path)
    }
}

impl ShimLog {
    /// All events so far.
    pub fn events(&self) -> Vec<Event> {
        let event = |line: &str| {
            let words: Vec<_> = line.split(' ').collect();
            Event { process: words[0].into(), what: words[1..3].join(" "), nic: words.get(4).map(|&nic| nic.into()) }
        };
        fs::read_to_string(&self.0).unwrap().lines().map(event).collect()
    }

    /// How many events start with `what`.
    pub fn count(&self, what: &str) -> usize {
        self.events().iter().filter(|event| event.what.starts_with(what)).count()
    }

    /// Asserts that the ranks used libfabric, and closed all that they opened.
    #[track_caller]
    pub fn is_balanced(&self) {
        assert!(self.count("open") > 0 && self.count("open") == self.count("close"), "{:?}", self.events());
    }
}

impl Drop for ShimLog {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.0);
    }
}
