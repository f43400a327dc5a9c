//! What the job and its hosts tell each other. On one host it is a call, and with agents a frame on a link.

use std::ffi::CString;
use std::os::fd::AsFd;
use std::time::Instant;

use mpi_roster::{Notice, Query, Statement};
use serde::{Deserialize, Serialize};

use crate::output::Source;
use crate::plan::Plan;
use crate::verdict::Verdict;

/// Which ranks a kill passes over.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Spared {
    Nobody,
    /// The one that has aborted.
    Rank(u32),
    /// Those that had a handler for the `SIGTERM` that they were sent.
    Prepared,
}

/// The keys and values of PMI.
pub type Pairs = Vec<(String, String)>;

#[derive(Clone, Serialize, Deserialize)]
pub enum Order {
    /// An agent's first.
    Prepare(Box<Plan>),
    Start,
    /// The debugger has seen the ranks.
    Admit,
    /// One from a terminal has reached the ranks on the host of `mpiexec` already.
    Signal {
        number: i32,
        from_terminal: bool,
    },
    /// The job is ending, so no further rank is to start.
    Halt,
    Kill(Spared),
    /// Kill these ranks, and go on.
    KillPart(Vec<u32>),
    /// Tell the survivors that these ranks have died.
    Announce(Vec<u32>),
    Inquire,
    EndFence(Vec<Notice>),
    EndBarrier(Pairs),
    Reply(Option<Vec<u8>>),
    /// No bytes are the end of the input.
    Input(Vec<u8>),
    /// So many bytes of output have been written.
    Credit(usize),
    /// The last. If it `sweeps`, all that the ranks have started is killed.
    Close {
        sweeps: bool,
    },
}

#[derive(Serialize, Deserialize)]
pub enum News {
    /// The programs have been found.
    Ready,
    /// The ranks are running: each with its program and its process.
    Started(Vec<(u32, CString, i32)>),
    /// Lines for the user.
    Note(String),
    /// No bytes are the end of a stream.
    Output(Source, Vec<u8>),
    /// And whether any rank still reads.
    InputTaken(bool),
    /// A rank has entered MPI for this time.
    Round(u32),
    /// A rank has exited after so many MPI programs. The verdict holds if another rank begins one more.
    Out(u32, Verdict),
    Fence(Vec<Notice>),
    Barrier(Pairs),
    /// With the rank that asks, unless that is the `mpiexec` of a spawned job.
    Query(Option<u32>, Query),
    /// For each rank, and whether it has made it itself.
    Statements(Vec<(u32, Statement, bool)>),
    /// An agent has got a signal to end.
    Signalled(i32),
    Failed(Verdict),
    /// The job tolerates faults, and from now on no rank needs another in order to start MPI.
    Tolerant,
    /// After that, a rank has died. It may have aborted, and then wants some others ended.
    Died(u32, Verdict, Vec<u32>),
    /// The host's agent is gone.
    Lost(Verdict),
    Aborted(u32, Verdict),
    /// Nobody waits for the rank that has failed, so the others may finish.
    Unsuccessful(Verdict),
    /// The same for a spawned job, whose own `mpiexec` has said why.
    SpawnedFailed(Verdict),
    /// No rank runs any more. The checkers have reported so many mistakes.
    Idle(u32),
    /// The last.
    Closed,
}

/// The hosts of a job, which are numbered from 0. The descriptor is readable when one may have news.
pub trait Hosts: AsFd {
    fn tell(&mut self, host: usize, order: Order);

    fn tell_all(&mut self, order: &Order);

    /// Never sleeps for long.
    fn news(&mut self) -> Option<(usize, News)>;

    /// When there may be news that the descriptor does not tell of.
    fn deadline(&self) -> Option<Instant>;

    /// Waits for the children that have ended.
    fn reap(&mut self);
}
