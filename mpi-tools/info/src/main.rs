//! `keel-info`: what Keel MPI finds on this host, and what a job would use.
//!
//! Read the modules in this order. Neither imports the other.
//!
//! | Module | What it holds |
//! |---|---|
//! | `text` | The report for people |
//! | `json` | The report for programs |

mod json;
mod text;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Arg, ArgAction, Command};
use mpi_chapters::binding::{misspelt_settings, survey};

const VERSION: &str = env!("CARGO_PKG_VERSION");

const EXPORT_HELP: &str = "Print the line that lets srun start programs that were built for another MPI";

/// A shell command that does for another launcher what `mpiexec` does to the library path.
fn export_line() -> String {
    let program = std::env::current_exe().unwrap_or_default();
    let folder = program.ancestors().nth(2).unwrap_or(&program).join("lib/keel");
    let quoted = folder.to_string_lossy().replace('\'', r"'\''");
    format!("export LD_LIBRARY_PATH='{quoted}'${{LD_LIBRARY_PATH:+:\"$LD_LIBRARY_PATH\"}}")
}

fn main() -> ExitCode {
    let options = Command::new("keel-info")
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .version(format!("(Keel MPI) {VERSION}").leak() as &str)
        .arg(Arg::new("json").long("json").action(ArgAction::SetTrue).help("Print one JSON object"))
        .arg(Arg::new("export").long("export").action(ArgAction::SetTrue).conflicts_with("json").help(EXPORT_HELP))
        .get_matches();
    let warnings = misspelt_settings();
    warnings.iter().for_each(|warning| complain(warning));
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let report = match options.get_flag("json") {
        _ if options.get_flag("export") => export_line() + "\n",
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
