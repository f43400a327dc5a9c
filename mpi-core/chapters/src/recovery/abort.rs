//! Aborting some of the processes, in a job that tolerates faults.

use std::time::{Duration, Instant};

use mpi_base::{Peer, report, settings};
use mpi_engine::{Engine, Protocol, wait};
use mpi_fabric::deaths;

use super::members::{Letter, Process, process_of};
use crate::runtime;

/// How long a process that aborts tries to tell those of other jobs.
const PATIENCE: Duration = Duration::from_secs(1);

/// Has the abort that follows end only some processes, this one among them, if the job tolerates faults.
pub fn confine_abort(members: impl Iterator<Item = Peer>, code: i32) {
    if !deaths::are_tolerated() || runtime::world_if_any().is_none() {
        return;
    }
    let (own, others): (Vec<_>, Vec<_>) = members.partition(|&peer| peer < runtime::job().size);
    let letter = Letter::Abort(code, others.iter().map(|&peer| process_of(peer)).collect());
    others.iter().for_each(|&peer| letter.send(peer));
    let began = Instant::now();
    while !Engine::first().inspect(Protocol::is_idle) && began.elapsed() < PATIENCE {
        wait::take_turn(Engine::first());
    }
    confine(own);
}

fn confine(ranks: Vec<Peer>) {
    // A spawned job is a part of its parents'.
    if ranks.len() < runtime::job().size as usize || settings::PARENT.value().is_some() {
        deaths::confine_abort(ranks);
    }
}

/// Ends this job's share of the processes that one of another job has aborted.
pub(super) fn follow(code: i32, processes: &[Process]) -> ! {
    confine(processes.iter().filter(|&&(job, _)| job == runtime::job().id).map(|&(_, rank)| rank).collect());
    report::abort(code, &format!("a connected job has aborted {} with error code {code}.", report::whereabouts()))
}
