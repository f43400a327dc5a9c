//! A tool that lists the processes of a running `prterun` or `mpirun`, whose process id it is given.

use std::process::ExitCode;

use pmix_safe::{Info, Server, Tool, keys};

fn run() -> Result<(), Box<dyn std::error::Error>> {
    let pid = std::env::args().nth(1).and_then(|pid| pid.parse().ok()).ok_or("usage: jobs PID-OF-THE-LAUNCHER")?;
    let tool = Tool::connect(&Server::Pid(pid))?;
    for job in tool.query(keys::QUERY_NAMESPACES, &Info::new())? {
        for row in tool.query(keys::QUERY_PROC_TABLE, &Info::new().with(keys::NSPACE, job))? {
            println!("{} is process {} on {}: {}", row.proc, row.pid, row.host, row.executable);
        }
    }
    Ok(tool.finalize()?)
}

fn main() -> ExitCode {
    run().inspect_err(|error| eprintln!("jobs: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
