//! Gathers every process's host name at every process, under any PMIx launcher. Rank 0 prints them.

use std::process::ExitCode;

use pmix_safe::{Client, Key, Result, Scope};

const HOST: Key<String> = Key::new("hostnames.host");

fn run() -> Result<()> {
    let client = Client::init()?;
    client.put(Scope::Global, HOST, rustix::system::uname().nodename().to_string_lossy())?;
    client.commit()?;
    client.fence(true)?;
    let hosts = (0..client.job_size()?).map(|rank| client.get(&client.peer(rank), HOST)).collect::<Result<Vec<_>>>()?;
    if client.me().rank == 0 {
        hosts.iter().enumerate().for_each(|(rank, host)| println!("rank {rank} is on {host}"));
    }
    client.finalize()
}

fn main() -> ExitCode {
    if let Err(error) = run() {
        eprintln!("hostnames: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
