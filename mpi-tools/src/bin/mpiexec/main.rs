//! `mpiexec`: starts the ranks of a job on this host, relays their output, and ends them together.

mod binding;
mod descendants;
mod descriptors;
mod job;
mod launch;
mod options;
mod output;
mod poller;
mod program;
mod signals;
mod spawn;
mod verdict;

use std::io::{self, Write};

use options::Request;
use verdict::{Context, Verdict};

fn run() -> Result<Verdict, Verdict> {
    let text = match options::parse(std::env::args_os().skip(1))? {
        Request::Run(options) => return launch::run(&options),
        Request::Help => options::help(),
        Request::Version => format!("mpiexec (Keel MPI) {}\n", env!("CARGO_PKG_VERSION")),
    };
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error).context("write to standard output"),
        _ => Ok(Verdict::silent(0)),
    }
}

fn main() {
    let (Ok(verdict) | Err(verdict)) = run();
    verdict.deliver()
}
