//! Disconnecting: afterwards no member needs another, and one of another job may end as it likes.
//!
//! ```text
//! finish own transfers ──> barrier of all ──> tell the other jobs ──> barrier of this job's members
//! ```
//!
//! A process that fails takes its whole job along, so none returns until all those of its job have told the others.

use mpi_base::{Result, unless_fault};
use mpi_engine::{ContextOffset, Engine, Lease, Route, Transfer, wait};

use crate::collective::comm_team::CommTeam;
use crate::collective::team::Subset;
use crate::collective::{Collective, Lifetime, algorithm};
use crate::communicator::Communicator;

impl Communicator {
    /// Does what must be done before its handle goes. Operations that are under way keep the rest alive.
    pub fn close(&self) -> Result<()> {
        self.attributes.clear(self.reporter.label.get())?;
        self.flush_buffer();
        Ok(())
    }

    /// As [`close`](Self::close), and waits until the messages of all its members have arrived. After a death or a
    /// revocation it waits for no other member.
    pub fn disconnect(&self) -> Result<()> {
        self.close()?;
        self.finish_transfers(self.engine(), &self.lease, &self.routes()?.across);
        self.tracks().iter().for_each(|track| self.finish_transfers(track.engine, &track.lease, &track.route));
        unless_fault(self.run(Collective::Barrier))?;
        self.engine().drain();
        let Some(connection) = &self.connection else { return Ok(()) };
        self.engine().part_from(&connection.release());
        self.engine().drain();
        unless_fault(self.meet_own_job())?;
        self.engine().drain();
        Ok(())
    }

    /// Waits for the program's sends and receives in one of its contexts.
    fn finish_transfers(&self, engine: &'static Engine, lease: &Lease, route: &Route) {
        wait::for_transfers(engine, |transfer| match transfer {
            Transfer::Send(to) => route
                .rank_of(to.peer)
                .is_some_and(|rank| route.to(rank, ContextOffset::PointToPoint, self.rank(), to.envelope.tag) == to),
            Transfer::Receive(pattern) => pattern.context == ContextOffset::PointToPoint.of(lease.id()),
        });
    }

    /// A barrier among the members of this process's group that are of its job.
    fn meet_own_job(&self) -> Result<()> {
        let team = CommTeam::within(self, self.next_tag(Lifetime::Once))?;
        let ranks: Vec<_> = (0..self.size()).filter(|&rank| self.group.peer(rank) < self.job().size).collect();
        if let Some(members) = Subset::of(&team, &ranks) {
            wait::block_on(self.engine(), algorithm::barrier(&members));
        }
        team.verdict()
    }
}
