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
    /// Forces a job on one host onto a libfabric provider, or onto the double of `portals`, in a namespace of its own.
    pub fn over(self, network: &str) -> Self {
        match network {
            "portals" => self.isolated().env("KEEL_TRANSPORT", "portals").env("PORTALS4_LIBRARY", portals_double()),
            provider => self.isolated().env("KEEL_TRANSPORT", "ofi").env("FI_PROVIDER", provider),
        }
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
