//! `keel-info`: what Keel MPI finds on this host, and what a job would use.
//!
//! Read the modules in this order. None imports another.
//!
//! | Module | What it holds |
//! |---|---|
//! | `text` | The report for people |
//! | `json` | The report for programs |
//! | `check` | What a program will load |

mod check;
mod json;
mod text;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use check::Findings;
use clap::{Arg, ArgAction, Command, value_parser};
use mpi_chapters::binding::{DropIn, misspelt_settings, survey};

const VERSION: &str = env!("CARGO_PKG_VERSION");

const EXPORT_HELP: &str = "Print the line that lets srun start programs that were built for another MPI";

const CHECK_HELP: &str = "Show which MPI a program or library was built for, what it will load, and what it lacks";

/// A shell command that does for another launcher what `mpiexec` does to the loader.
fn export_line() -> String {
    let DropIn { folder, auditor, valgrind_option } = DropIn::beside_this_program();
    let begin = |name: &str, separator: char, first: &str| {
        format!(" {name}='{}'${{{name}:+\"{separator}${name}\"}}", first.replace('\'', r"'\''"))
    };
    let mut line = format!("export{}", begin("LD_LIBRARY_PATH", ':', &folder.to_string_lossy()));
    line.extend(auditor.map(|auditor| begin("LD_AUDIT", ':', &auditor.to_string_lossy())));
    line.extend(valgrind_option.map(|option| begin("VALGRIND_OPTS", ' ', &option)));
    line + "\n"
}

fn main() -> ExitCode {
    let check = Arg::new("check").long("check").value_name("PROGRAM");
    let options = Command::new("keel-info")
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .version(format!("(Keel MPI) {VERSION}").leak() as &str)
        .arg(Arg::new("json").long("json").action(ArgAction::SetTrue).help("Print one JSON object"))
        .arg(Arg::new("export").long("export").action(ArgAction::SetTrue).conflicts_with("json").help(EXPORT_HELP))
        .arg(check.value_parser(value_parser!(PathBuf)).conflicts_with_all(["json", "export"]).help(CHECK_HELP))
        .get_matches();
    if let Some(program) = options.get_one::<PathBuf>("check") {
        let Findings { report, problems } =
            check::check(program).unwrap_or_else(|problem| Findings { report: String::new(), problems: vec![problem] });
        let status = print(&report);
        problems.iter().for_each(|problem| complain(&format!("{problem}.")));
        return if problems.is_empty() { status } else { ExitCode::FAILURE };
    }
    let warnings = misspelt_settings();
    warnings.iter().for_each(|warning| complain(warning));
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let report = match options.get_flag("json") {
        _ if options.get_flag("export") => export_line(),
        true => format!("{:#}\n", json::report(&host, &survey(), &warnings)),
        false => text::report(&host, &survey()),
    };
    print(&report)
}

fn print(report: &str) -> ExitCode {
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
