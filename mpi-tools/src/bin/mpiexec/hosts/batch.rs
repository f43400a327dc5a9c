//! The hosts that a batch system has given to the job that `mpiexec` runs in.

use std::env;
use std::path::Path;

use super::{Host, file, slot_count, slurm};
use crate::text_file;

/// Tells the ranks of a job its name, and then each host that has free slots as `NAME:COUNT`.
pub const SPARE: &str = "MPIEXEC_SPARE";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum System {
    Slurm,
    Pbs,
    Lsf,
    Sge,
}

#[derive(Default)]
pub struct Allocation {
    pub system: Option<System>,
    /// What the jobs that share these hosts know them by. `None` outside an allocation.
    pub id: Option<String>,
    pub hosts: Vec<Host>,
    /// How many CPUs a slot stands for, if that is known.
    pub cpus_per_slot: Option<u32>,
}

impl Allocation {
    /// Slurm comes first, since it may also set the variables of PBS.
    pub fn find() -> Result<Self, String> {
        let both = |id, hosts| env::var(id).ok().zip(env::var(hosts).ok().filter(|it| !it.is_empty()));
        let number = |name| env::var(name).ok().and_then(|text| slot_count(&text).ok());
        let (system, id, hosts, cpus_per_slot) = if let Some((id, list)) = both("SLURM_JOB_ID", "SLURM_JOB_NODELIST") {
            (System::Slurm, id, slurm::nodes(&list)?, number("SLURM_CPUS_PER_TASK"))
        } else if let Some((id, path)) = both("PBS_JOBID", "PBS_NODEFILE") {
            // PBS sets this to the chunk's `ompthreads`.
            (System::Pbs, id, file::read(Path::new(&path))?, number("NCPUS"))
        } else if let Some((id, list)) = both("LSB_JOBID", "LSB_MCPU_HOSTS") {
            let words: Vec<_> = list.split_whitespace().collect();
            let hosts = words.chunks(2).map(with_slots).collect::<Result<_, _>>();
            (System::Lsf, id, hosts.map_err(|problem| format!("in LSB_MCPU_HOSTS, {problem}."))?, None)
        } else if let Some((id, path)) = both("JOB_ID", "PE_HOSTFILE") {
            let parse = |line: &str| with_slots(&line.split_whitespace().collect::<Vec<_>>());
            let form = "Each line of PE_HOSTFILE begins with a host and its slots.";
            (System::Sge, id, text_file::entries("hostfile", Path::new(&path), form, parse)?, None)
        } else {
            return Ok(Self::default());
        };
        Ok(Self { system: Some(system), id: Some(id), hosts: merged(hosts), cpus_per_slot })
    }

    /// The slots that the job of this process has left free, if that knows of other hosts.
    pub fn left_by_parent() -> Result<Option<Self>, String> {
        let text = env::var(SPARE).unwrap_or_default();
        let Some((id, list)) = text.split_once(' ') else { return Ok(None) };
        let hosts = list.split(' ').map(Host::parse).collect::<Result<_, _>>()?;
        Ok(Some(Self { id: Some(id.into()), hosts, ..Self::find()? }))
    }
}

fn with_slots(words: &[&str]) -> Result<Host, String> {
    let [name, slots, ..] = words else { return Err(format!("{:?} has no number of slots", words.concat())) };
    Ok(Host { slots: Some(slot_count(slots)?), ..Host::parse(name)? })
}

/// Each host once, with the sum of its slots. PBS names a host for each of them.
fn merged(hosts: Vec<Host>) -> Vec<Host> {
    let (mut merged, mut places) = (Vec::<Host>::new(), std::collections::HashMap::new());
    for host in hosts {
        let place = *places.entry(host.name.to_ascii_lowercase()).or_insert(merged.len());
        match merged.get_mut(place) {
            Some(first) => first.slots = Some(first.slots.unwrap_or(1).saturating_add(host.slots.unwrap_or(1))),
            None => merged.push(host),
        }
    }
    merged
}
