//! Spreads threads over this process's CPUs, and has each sum the part of an array that lies next to it.

use std::process::ExitCode;
use std::thread;

use hwloc_safe::{Error, Spread, Target, Topology};

const THREADS: usize = 4;
const LEN: usize = 1 << 20;

fn run() -> Result<(), Error> {
    let topology = Topology::load()?;
    let ours = Spread::default().within(topology.cpu_binding(Target::Process)?);
    let workers = topology.distribute_with(THREADS, &ours)?;
    let numbers = topology.allocate_spread(LEN, &workers, |index| index as u64)?;
    thread::scope(|scope| {
        let start = |(part, cpus): (_, _)| {
            let (topology, part): (_, &[u64]) = (&topology, part);
            scope.spawn(move || {
                topology.bind_cpus(Target::Thread, cpus)?;
                println!("CPUs {cpus}, nodes {}: {}", topology.area_location(part)?, part.iter().sum::<u64>());
                Ok(())
            })
        };
        let threads: Vec<_> = numbers.chunks(LEN.div_ceil(THREADS)).zip(&workers).map(start).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("a worker does not panic"))
    })
}

fn main() -> ExitCode {
    run().inspect_err(|error| eprintln!("spread: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
