//! The store of a job on one host, in that host's segment.

use std::sync::atomic::{AtomicU64, Ordering::*};

use mpi_base::{Peer, Result};

use super::{Exchange, FENCE_NAP, Topic};
use crate::host::Host;

/// A length, then the bytes.
fn notice(host: &Host, rank: usize, topic: Topic) -> &[AtomicU64] {
    &host.layout.notices[rank][topic.notice()]
}

impl Exchange for Host {
    fn put(&self, topic: Topic, value: &[u8]) -> Result<()> {
        let words = value.chunks(8).map(|chunk| chunk.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)));
        let all = [value.len() as u64].into_iter().chain(words);
        notice(self, self.index, topic).iter().zip(all).for_each(|(place, word)| place.store(word, Relaxed));
        Ok(())
    }

    fn get(&self, rank: Peer, topic: Topic) -> Result<Vec<u8>> {
        let mut words = notice(self, rank as usize, topic).iter().map(|word| word.load(Relaxed));
        let len = words.next().unwrap_or(0);
        Ok(words.flat_map(u64::to_le_bytes).take(len as usize).collect())
    }

    fn fence(&self, meanwhile: Option<&dyn Fn()>) -> Result<()> {
        let all = (self.fence_arrivals().fetch_add(1, AcqRel) + 1).next_multiple_of(self.ranks() as u32);
        while self.fence_arrivals().load(Acquire) < all {
            meanwhile.inspect(|work| work());
            std::thread::sleep(FENCE_NAP);
        }
        Ok(())
    }
}
