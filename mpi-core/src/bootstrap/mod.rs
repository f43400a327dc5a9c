//! How a process learns its place in the job, and exchanges the first few bytes with the others.

mod roster;

use std::env;

use crate::{Result, error};

/// Whatever started the job.
pub(crate) trait Bootstrap: Send + Sync {
    fn rank(&self) -> u32;
    fn size(&self) -> u32;
    /// Which of the job's programs this is, if the launcher numbers them.
    fn app_number(&self) -> Option<u32>;
    /// Makes a few bytes known to the other ranks.
    fn publish(&self, card: &[u8]) -> Result<()>;
    /// Waits for the bytes that a rank publishes.
    fn card(&self, rank: u32) -> Result<Vec<u8>>;
    /// Tells the launcher that this process may now exit.
    fn leave(&self);
    /// Has the launcher print a message and end the job. False if the message is left to the caller.
    fn abort(&self, code: i32, message: &str) -> bool;
}

/// The launcher of this process, or `None` if it is a job of one rank.
pub(crate) fn connect() -> Result<Option<Box<dyn Bootstrap>>> {
    match roster::connect()? {
        Some(seat) => Ok(Some(Box::new(seat))),
        None => refuse_other_launchers().map(|()| None),
    }
}

/// As [`Bootstrap::abort`], for a process that has not connected.
pub(crate) fn abort_unconnected(code: i32, message: &str) -> bool {
    mpi_roster::abort_unseated(code, message)
}

/// The rank that a process will have, as far as that can be told before it connects.
pub(crate) fn expected_rank() -> Option<u32> {
    env::var(mpi_roster::RANK_VARIABLE).ok()?.parse().ok()
}

/// The same for the number of ranks.
pub(crate) fn expected_size() -> Option<u32> {
    env::var("KEEL_SIZE").ok()?.parse().ok()
}

/// Under a launcher that we cannot talk to, each process would silently take itself for the whole job.
fn refuse_other_launchers() -> Result<()> {
    let above = |name, least| env::var(name).is_ok_and(|value| value.parse::<u32>().is_ok_and(|value| value > least));
    let signs = [("PMI_SIZE", 1), ("OMPI_COMM_WORLD_SIZE", 1), ("SLURM_STEP_NUM_TASKS", 1), ("PMIX_RANK", 0)];
    signs.into_iter().find(|&(name, least)| above(name, least)).map_or(Ok(()), |(name, _)| {
        Err(error!(Other, "another launcher started this job ({name} is set); start it with Keel's mpiexec"))
    })
}
