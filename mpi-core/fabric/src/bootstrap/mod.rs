//! How a process learns its place in the job, and exchanges the first few bytes with the others.

mod board;
mod pmi;
#[cfg_attr(not(feature = "pmix"), path = "no_pmix.rs")]
mod pmix;
mod program;
mod roster;

use std::env;

pub use program::Program;

use mpi_base::peer::expected_rank;
use mpi_base::{Peer, Result, ensure, report};

/// Whatever started the job.
pub trait Bootstrap: Send + Sync {
    /// That of this process in its job.
    fn rank(&self) -> Peer;
    /// How many ranks the job has.
    fn size(&self) -> u32;
    /// Which of the job's programs this is, if the launcher numbers them.
    fn app_number(&self) -> Option<u32>;
    /// A number for the host of each rank. It may be empty if there is only one.
    fn hosts(&self) -> Result<Vec<u32>>;
    /// All ranks call it once. The `leader` of each host gives a card, and the others of the host get it.
    fn announce(&self, card: Option<&[u8]>, leader: Peer) -> Result<Vec<u8>>;
    /// Whether it is Keel's `mpiexec`.
    fn is_own(&self) -> bool {
        false
    }
    /// The file of its program, if it is that.
    fn program(&self) -> Option<std::path::PathBuf> {
        None
    }
    /// This rank's place with it, if it is that and lets the job outlive its ranks.
    fn tolerant_seat(&self) -> Option<&mpi_roster::Seat> {
        None
    }
    /// Its store of values, if it spans hosts.
    fn exchange(&self) -> Option<&dyn Exchange> {
        None
    }
    /// Shows the host's topology to `visit`, if it has one to lend.
    #[cfg(feature = "hwloc")]
    fn lend_topology(&self, _visit: &mut dyn FnMut(&hwloc_safe::TopologyView)) {}
    /// How many processes it has room for, if it says.
    fn universe_size(&self) -> Option<u32> {
        None
    }
    /// Whether it may start another job on other hosts than this one, given whether it has spread this job.
    fn spans_hosts(&self, _is_spread: bool) -> bool {
        false
    }
    /// Has it start another job. False if it cannot do such a thing.
    fn spawn(&self, _programs: &[Program]) -> Result<bool> {
        Ok(false)
    }
    /// Keeps a value for all its jobs, if it can.
    fn publish(&self, _key: &str, _value: &[u8]) -> Result<()> {
        Ok(())
    }
    /// Forgets a value.
    fn unpublish(&self, _key: &str) -> Result<()> {
        Ok(())
    }
    /// A value that any of its jobs has published.
    fn lookup(&self, _key: &str) -> Option<Vec<u8>> {
        None
    }
    /// How many times it has asked what the ranks wait for.
    fn inquiry(&self) -> u32 {
        0
    }
    /// Answers such an inquiry.
    fn testify(&self, _inquiry: u32, _statement: &mpi_roster::Statement) {}
    /// Has the launcher print the lines of a backtrace once this process has died. False if that is left to the caller,
    /// which may be a signal handler.
    fn leave_backtrace(&self, _lines: &[u8]) -> bool {
        false
    }
    /// True for the first rank of the job that asks about a key, and for all if the launcher cannot tell.
    fn is_first_to_say(&self, _key: u64) -> bool {
        true
    }
    /// Has the launcher fail the job at its end, for a mistake that has been reported. False if it cannot.
    fn count_mistake(&self) -> bool {
        false
    }
    /// Tells the launcher that this process may now exit.
    fn leave(&self);
    /// Has the launcher print a message and end the job, if it prints them. False if that is left to the caller.
    fn abort_saying(&self, _code: i32, _message: &str) -> bool {
        false
    }
    /// Has the launcher end the job.
    fn abort(&self, _code: i32) {}
}

/// What ranks tell each other while they set up a network.
#[derive(Clone, Copy)]
pub enum Topic {
    /// The name of a host's segment.
    Segment,
    /// What the first rank has decided in a round.
    Verdict(u32),
    /// What came of a round on one rank.
    Card(u32),
}

impl Topic {
    /// Which of a rank's two notices holds its value. A topic's next round comes only after a fence that follows the
    /// reading of this one.
    fn notice(self) -> usize {
        matches!(self, Self::Card(_)).into()
    }

    /// The key of a rank's value on this topic.
    pub fn key(self, rank: Peer) -> String {
        match self {
            Self::Segment => format!("keel-segment-{rank}"),
            Self::Verdict(round) => format!("keel-verdict{round}-{rank}"),
            Self::Card(round) => format!("keel-card{round}-{rank}"),
        }
    }
}

/// The most that a value may hold.
pub(crate) const MOST_EXCHANGED: usize = mpi_roster::MAX_NOTICE;

/// A store of values. One that a rank has put can be got by all after the next fence, until that topic's next round.
pub trait Exchange: Send + Sync {
    /// Sets this rank's value.
    fn put(&self, topic: Topic, value: &[u8]) -> Result<()>;
    /// A rank's value.
    fn get(&self, rank: Peer, topic: Topic) -> Result<Vec<u8>>;
    /// Waits for all ranks, and calls `meanwhile` every so often.
    fn fence(&self, meanwhile: Option<&dyn Fn()>) -> Result<()>;
}

/// How long a fence sleeps between two calls of `meanwhile`.
pub const FENCE_NAP: std::time::Duration = std::time::Duration::from_micros(300);

fn announce_by(exchange: &dyn Exchange, card: Option<&[u8]>, leader: Peer) -> Result<Vec<u8>> {
    card.map_or(Ok(()), |card| exchange.put(Topic::Segment, card))?;
    exchange.fence(None)?;
    card.map_or_else(|| exchange.get(leader, Topic::Segment), |card| Ok(card.to_vec()))
}

/// The launcher of this process, or `None` if it is a job of one rank.
///
/// One launcher often runs inside another, whose variables it passes on, so the most specific sign comes first.
pub fn connect() -> Result<Option<Box<dyn Bootstrap>>> {
    if let Some(seat) = roster::connect()? {
        Ok(Some(Box::new(seat)))
    } else if let Some(pmi) = pmi::Pmi::connect()? {
        Ok(Some(Box::new(pmi)))
    } else if pmix::is_launched() {
        pmix::connect().map(Some)
    } else {
        refuse_other_launchers().map(|()| None).inspect_err(|_| report_once())
    }
}

/// For a failure that all ranks have alike.
fn report_once() {
    if expected_rank().is_some_and(|rank| rank > 0) {
        report::leave_report_to_rank_0();
    }
}

fn number(name: &str) -> Option<u32> {
    env::var(name).ok()?.parse().ok()
}

/// The number of ranks of this process's program, as far as its environment tells. Other launchers give the job's.
pub fn expected_size() -> Option<u32> {
    ["MPIEXEC_MAXPROCS", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"].into_iter().find_map(number)
}

/// Under a launcher that we cannot talk to, each process would silently take itself for the whole job.
fn refuse_other_launchers() -> Result<()> {
    let several = |name| number(name).is_some_and(|count| count > 1);
    ensure!(
        !several("SLURM_STEP_NUM_TASKS"),
        Other,
        "this srun step offers no PMI; run srun --mpi=pmix, or --mpi=pmi2"
    );
    let sign = ["PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE"].into_iter().find(|name| several(name));
    // HPE's PALS may not say how many ranks there are.
    let sign = sign.or(number("PALS_RANKID").filter(|_| number("PMI_SIZE") != Some(1)).map(|_| "PALS_RANKID"));
    let sign = sign.or(["PMI_PORT", "PMIX_RANK"].into_iter().find(|name| env::var_os(name).is_some()));
    ensure!(
        sign.is_none(),
        Other,
        "a launcher has set {}, but offers neither PMIx nor PMI-1 on PMI_FD; start the job with Keel's mpiexec{}",
        sign.unwrap_or_default(),
        if env::var_os("PALS_RANKID").is_some() { ", or give that of PALS --pmi=pmix" } else { "" }
    );
    Ok(())
}
