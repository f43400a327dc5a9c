//! `keel-info`: what Keel MPI finds on this host, and what a job would use.

mod json;
mod text;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Arg, ArgAction, Command};
use mpi_core::binding::{misspelt_settings, survey};

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn main() -> ExitCode {
    let options = Command::new("keel-info")
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .version(format!("(Keel MPI) {VERSION}").leak() as &str)
        .arg(Arg::new("json").long("json").action(ArgAction::SetTrue).help("Print one JSON object"))
        .get_matches();
    let warnings = misspelt_settings();
    warnings.iter().for_each(|warning| complain(warning));
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let report = match options.get_flag("json") {
        true => format!("{:#}\n", json::report(&host, &survey(), &warnings)),
        false => text::report(&host, &survey()),
    };
    match io::stdout().write_all(report.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            complain(&format!("cannot write to standard output: {error}."));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn complain(message: &str) {
    // There is nowhere left to report a failure to.
    _ = writeln!(io::stderr(), "keel: {message}");
}
