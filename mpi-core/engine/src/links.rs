//! Opening and closing the ways by which an engine reaches other processes.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;

use mpi_base::{Peer, Result};
use mpi_fabric::foreign::address::Address;
use mpi_fabric::job::Job;
use mpi_fabric::transport::links::Links;
use mpi_fabric::transport::network::Network;

use crate::engine::{Engine, Inner};
use crate::wait;

impl Engine {
    /// Moves from a provisional job to the real one, at a moment when this rank has no packet under way to itself.
    /// `announce` runs at that moment.
    pub fn move_to(&'static self, job: Job, mut network: Option<Network>, announce: impl Fn(Job) -> &'static Job) {
        let mut job = Some(job);
        wait::until(self, || {
            self.with(|engine| {
                let is_quiet = !engine.protocol.progress(&mut engine.transport) && engine.protocol.is_idle();
                let job = announce(job.take_if(|_| is_quiet)?);
                self.next_job.get_or_init(|| job);
                engine.wake_threads();
                engine.job = job;
                engine.transport = Links::new(job, 0, network.take()).succeed(&engine.transport);
                self.reaches_far.store(engine.transport.reaches_far(), Relaxed);
                engine.protocol.move_to(job, &mut engine.transport);
                Some(())
            })
        });
    }

    /// Whether it reaches some ranks of its job over a network.
    pub fn has_network(&self) -> bool {
        self.with(|engine| engine.transport.network.is_some())
    }

    /// Closes the network, if there is one, once all ranks have come to do the same.
    pub fn close_network(&self) -> Result<()> {
        let network = self.with(|engine| {
            engine.protocol.forget_heads();
            engine.transport.network.take()
        });
        network.map_or(Ok(()), |network| network.close())
    }

    /// Takes a network in place of one that has been closed.
    pub fn reopen_network(&self, network: Network) {
        self.with(|engine| {
            engine.transport.network = Some(Box::new(network));
            engine.protocol.move_to(engine.job, &mut engine.transport);
        });
    }

    /// Listens for the processes of other jobs, on other hosts too if they are `far`, and tells where.
    pub fn listen(&self, far: bool) -> std::io::Result<Address> {
        self.reaches_far.store(true, Relaxed);
        self.with(|engine| engine.transport.open_sockets()?.address(far))
    }

    /// Tells processes of other jobs that their links may end.
    pub fn part_from(&self, peers: &BTreeSet<Peer>) {
        self.with(|engine| engine.transport.sockets.iter_mut().for_each(|sockets| sockets.part_from(peers)));
    }

    /// Makes progress until all that has been sent has left this process.
    pub fn drain(&'static self) {
        wait::until(self, || self.with(|engine| engine.is_drained().then_some(())));
    }

    /// Takes leave of the processes of other jobs.
    pub fn close_sockets(&'static self) {
        if self.with(|engine| engine.transport.sockets.as_mut().map(|sockets| sockets.countdown = 0).is_none()) {
            return;
        }
        // A caller that has not been taken yet is owed a goodbye too.
        while wait::progress(self) {}
        self.with(|engine| engine.transport.sockets.iter_mut().for_each(|sockets| sockets.say_goodbye()));
        wait::until(self, || self.with(|engine| engine.is_drained().then(|| engine.transport.sockets = None)));
    }

    /// Whether it has sockets to the processes of other jobs.
    pub fn has_sockets(&self) -> bool {
        self.with(|engine| engine.transport.sockets.is_some())
    }
}

impl Inner {
    fn is_drained(&self) -> bool {
        self.protocol.is_idle() && self.transport.sockets.as_ref().is_none_or(|sockets| !sockets.has_backlog())
    }
}
