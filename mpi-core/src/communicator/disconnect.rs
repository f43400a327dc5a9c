//! Disconnecting: afterwards no member needs another, and one of another job may end as it likes.
//!
//! ```text
//! finish own transfers ──> barrier of all ──> tell the other jobs ──> barrier of this job's members
//! ```
//!
//! A process that fails takes its whole job along, so none returns until all those of its job have told the others.

use super::Communicator;
use crate::collective::crew::Crew;
use crate::collective::team::Subset;
use crate::collective::{Collective, Lifetime, algorithm};
use crate::engine::{self, task, wait};
use crate::protocol::context::Plane;
use crate::protocol::pending::Transfer;
use crate::{Result, runtime};

impl Communicator {
    /// As [`close`](Self::close), and waits until the messages of all its members have arrived.
    pub fn disconnect(&self) -> Result<()> {
        self.close()?;
        let route = &self.routes()?.across;
        wait::for_transfers(|transfer| match transfer {
            Transfer::Send(to) => route
                .rank_of(to.peer)
                .is_some_and(|rank| route.to(rank, Plane::PointToPoint, self.rank, to.envelope.tag) == to),
            Transfer::Receive(pattern) => pattern.context == self.context(Plane::PointToPoint),
        });
        self.run(Collective::Barrier)?;
        let drain = || wait::for_engine(|engine| engine.is_drained());
        drain();
        let Some(tie) = &self.tie else { return Ok(()) };
        let strangers = tie.release();
        engine::with(|engine| engine.transport.sockets.iter_mut().for_each(|sockets| sockets.part_from(&strangers)));
        drain();
        self.meet_own_job()?;
        drain();
        Ok(())
    }

    /// A barrier among the members of this process's group that are of its job.
    fn meet_own_job(&self) -> Result<()> {
        let crew = Crew::within(self, self.next_tag(Lifetime::Once))?;
        let ranks: Vec<_> = (0..self.size()).filter(|&rank| self.group.peer(rank) < runtime::job().size).collect();
        if let Some(members) = Subset::of(&crew, &ranks) {
            task::block_on(algorithm::barrier(&members));
        }
        crew.verdict()
    }
}
