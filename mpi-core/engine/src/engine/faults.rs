//! Deaths and revoking: what the recovery of a job asks of an engine.

use std::collections::HashSet;
use std::sync::Arc;

use mpi_base::{Error, Peer};

use super::Engine;
use crate::condition::{Condition, Trouble};
use crate::matching::Envelope;
use crate::protocol::context::{Lease, TrackContext};
use crate::route::{ContextId, ContextOffset, Destination, Routes};

/// What an engine knows of a communicator. It lasts until the id is used again.
#[derive(Clone)]
pub struct Membership {
    /// The engine.
    pub engine: &'static Engine,
    /// That of this process.
    pub id: ContextId,
    /// The ways to the members.
    pub routes: Routes,
    /// What has happened to it.
    pub condition: Arc<Condition>,
}

impl Membership {
    /// Revokes the communicator in this process, unless its id has been used again.
    pub fn revoke(&self) {
        self.engine.revoke(self.id);
    }
}

impl Engine {
    /// Revokes the communicator or the track with an id in this process, unless that has been used again.
    pub fn revoke(&self, [id, serial]: ContextId) {
        let tracks = self.with(|engine| {
            let tracks = engine.protocol.look_up(id).filter(|tenant| tenant.serial == serial)?.tracks.clone();
            engine.protocol.close(&mut engine.transport, [id], Trouble::Revoked);
            Some(tracks)
        });
        tracks.into_iter().flatten().for_each(|track| Self::side(track.engine).revoke(track.id));
    }

    /// Says which contexts on side engines belong to a communicator.
    pub fn note_tracks<'a>(&self, lease: &Lease, tracks: impl Iterator<Item = (&'static Self, &'a Lease)>) {
        let context = |(engine, lease): (&Self, &Lease)| TrackContext {
            engine: engine.number(),
            id: lease.context_id(),
            condition: lease.condition.clone(),
        };
        let tracks = tracks.map(context).collect();
        self.with(|engine| engine.protocol.note_tracks(lease.id(), tracks));
    }

    /// The context in which the first engine gets the messages of recovery.
    pub fn recovery_context() -> u32 {
        ContextOffset::Recovery.of(0)
    }

    /// Has an empty message come in that context.
    pub fn rouse_recovery() {
        Self::first().deliver_empty(Envelope::new(Self::recovery_context(), 0, 0));
    }

    /// Says which processes the ranks of a communicator are.
    pub fn note_routes(&self, lease: &Lease, routes: Routes) {
        if self.with(|engine| engine.protocol.note_routes(&mut engine.transport, lease.id(), routes)) {
            Self::rouse_recovery();
        }
    }

    /// The communicator that has an id, or has had it last. If that does not know its members yet, recovery is roused
    /// once it does.
    pub fn membership(&'static self, id: u32) -> Option<Membership> {
        self.with(|engine| {
            let tenant = engine.protocol.look_up(id)?;
            let (routes, condition) = (tenant.routes.clone()?, tenant.condition.clone());
            Some(Membership { engine: self, id: [id, tenant.serial], routes, condition })
        })
    }

    /// Receives what the processes that have died have sent, and then fails all that waits for them.
    pub fn take_in_deaths(&self) {
        self.with(|engine| engine.protocol.take_in_deaths(&mut engine.transport));
    }

    /// Fails the collectives that are still under way on the communicators which some deaths have struck first.
    pub fn break_collectives(&self, dead: &HashSet<Peer>) {
        self.with(|engine| engine.protocol.break_collectives(&mut engine.transport, dead));
    }

    /// The same at once, for a communicator one of whose collectives has failed by a death.
    pub fn break_collectives_of(&self, lease: &Lease) {
        self.with(|engine| {
            engine.protocol.take_in_deaths(&mut engine.transport);
            let id = lease.condition.has(Trouble::Death).then(|| lease.id());
            engine.protocol.close(&mut engine.transport, id, Trouble::Broken);
        });
    }

    /// The members of a communicator that are known to have died, in the order of that, and how many of them have been
    /// acknowledged.
    pub fn dead_members(&self, lease: &Lease) -> (Vec<Peer>, usize) {
        self.take_in_deaths();
        self.inspect(|protocol| protocol.dead_members(lease.id()))
    }

    /// Acknowledges the first few of those, so that receives from any source wait again. Gives how many have been.
    pub fn acknowledge_deaths(&self, lease: &Lease, count: usize) -> usize {
        self.take_in_deaths();
        self.with(|engine| engine.protocol.acknowledge_deaths(&mut engine.transport, lease.id(), count))
    }

    /// Why a send cannot succeed.
    pub fn obstacle_to_send(&self, to: Destination) -> Option<Error> {
        self.inspect(|protocol| protocol.obstacle_to_send(to))
    }

    /// Why a probe that finds no message should not wait for one.
    pub fn obstacle_to_probe(&self, pattern: Envelope) -> Option<Error> {
        self.inspect(|protocol| protocol.obstacle_to_receive(pattern)).map(Error::no_longer_pending)
    }

    /// Links this process to some of other jobs, so that it hears of their deaths.
    pub fn watch(&self, peers: impl Iterator<Item = Peer>) {
        for peer in peers {
            self.with(|engine| engine.transport.sockets.iter_mut().for_each(|sockets| sockets.watch(peer)));
        }
    }
}
