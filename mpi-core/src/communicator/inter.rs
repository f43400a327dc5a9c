//! Joining two groups in an intercommunicator, and merging them.

use std::sync::Arc;

use super::create::{decode, encode};
use super::{Communicator, Route};
use crate::buffer::Buffer;
use crate::collective::Collective;
use crate::collective::crew::Crew;
use crate::collective::team::Team;
use crate::engine::task;
use crate::{Result, ensure, error};

/// Swaps lists of members with the other leader.
fn meet(bridge: &Communicator, leader: i32, tag: i32, members: &[u32]) -> Result<Buffer> {
    let count = bridge.peer_count();
    ensure!((leader as usize) < count, Rank, "remote_leader is {leader}, but peer_comm has ranks 0 to {}", count - 1);
    ensure!(tag >= 0, Tag, "tag is {tag}, but must be at least 0");
    let (crew, leader) = (Crew::creating(bridge, tag)?, leader as usize);
    let swap = |words: &[u32], count: u32| -> Result<Buffer> {
        let theirs = Buffer::scratch(4 * count as usize)?;
        task::block_on(crew.exchange(leader, &encode(words)?, leader, &theirs));
        Ok(theirs)
    };
    let count = decode::<1>(&swap(&[members.len() as u32], 1)?)?[0][0];
    let theirs = swap(members, count)?;
    crew.verdict().map(|()| theirs)
}

impl Communicator {
    /// Joins this group to another. The leaders reach each other on `bridge`, which is asked for on the leader alone.
    pub fn join<'a>(
        &self,
        leader: i32,
        bridge: impl FnOnce() -> Result<&'a Self>,
        remote_leader: i32,
        tag: i32,
    ) -> Result<Arc<Self>> {
        self.require_intra()?;
        let size = self.size();
        ensure!((leader as usize) < size, Rank, "local_leader is {leader}, but local_comm has ranks 0 to {}", size - 1);
        let (seed, role) = (self.seed(), self.role(leader)?);
        let local = self.census([self.group.peer(self.rank), seed.lease.id()])?.local;
        let met = role.is_root.then(|| meet(bridge()?, remote_leader, tag, local.as_flattened()));

        // A leader that has failed says that there is nobody, so that its group does not wait.
        let heard = met.clone().and_then(Result::ok);
        let len = encode(&[heard.as_ref().map_or(0, Buffer::len) as u32])?;
        self.run(Collective::Broadcast { data: len.clone(), role })?;
        let remote = heard.map_or_else(|| Buffer::scratch(decode::<1>(&len)?[0][0] as usize), Ok)?;
        if remote.is_empty() {
            return Err(met.and_then(Result::err).unwrap_or_else(|| error!(Other, "the call failed on the leader")));
        }
        self.run(Collective::Broadcast { data: remote.clone(), role })?;

        let route = |members: &[[u32; 2]]| Route::new(members.iter().map(|&[peer, id]| (peer, id)));
        let remote = route(&decode(&remote)?);
        let apart = self.group.intersection(&remote.group).size() == 0;
        ensure!(apart, Comm, "the two groups of an intercommunicator must have no process in common");
        Ok(Arc::new(seed.grow(route(&local), Some(remote))))
    }

    /// One communicator of both groups, in which the `high` one comes last.
    pub fn merge(&self, high: bool) -> Result<Arc<Self>> {
        let (remote, seed) = (self.remote_group()?, self.seed());
        let census = self.census([seed.lease.id(), high.into()])?;
        let mut sides = [(&self.group, census.local), (remote, census.remote)];
        let agreed = sides.iter().all(|(_, records)| records.iter().all(|record| record[1] == records[0][1]));
        ensure!(agreed, NotSame, "high must be the same on all the ranks of a group");
        sides.sort_by_key(|(group, records)| (records[0][1], group.peer(0)));
        let members: Vec<_> =
            sides.iter().flat_map(|(group, ids)| group.peers().zip(ids.iter().map(|id| id[0]))).collect();
        Ok(Arc::new(seed.grow(Route::new(members.into_iter()), None)))
    }
}
