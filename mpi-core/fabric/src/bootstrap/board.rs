//! The store of a job on one host, in that host's segment.

use std::sync::atomic::{AtomicU64, Ordering::*};

use mpi_base::{Peer, Result};

use super::{Exchange, FENCE_NAP, Topic};
use crate::host::{Host, words};

fn notice(host: &Host, rank: usize, topic: Topic) -> &[AtomicU64] {
    &host.layout.notices[rank][topic.notice()]
}

impl Exchange for Host {
    fn put(&self, topic: Topic, value: &[u8]) -> Result<()> {
        words::store(notice(self, self.index, topic), value);
        Ok(())
    }

    fn get(&self, rank: Peer, topic: Topic) -> Result<Vec<u8>> {
        Ok(words::load(notice(self, rank as usize, topic)))
    }

    fn fence(&self, meanwhile: Option<&dyn Fn()>) -> Result<()> {
        let own = self.layout.rank_states[self.index].fences.fetch_add(1, AcqRel) + 1;
        for rank in 0..self.ranks() {
            while self.layout.rank_states[rank].fences.load(Acquire) < own && !self.is_dead(rank) {
                meanwhile.inspect(|work| work());
                std::thread::sleep(FENCE_NAP);
            }
        }
        Ok(())
    }
}
