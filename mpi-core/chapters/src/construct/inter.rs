//! Joining two groups in an intercommunicator, and merging them.

use std::sync::Arc;

use mpi_base::{Error, ErrorClass, Result, ensure, error};
use mpi_engine::Engine;
use mpi_engine::{ContextId, Route, wait};
use mpi_fabric::deaths;
use mpi_fabric::foreign::Identity;
use mpi_fabric::foreign::address::{Address, this_host};
use mpi_memory::{Buffer, Record};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::collective::comm_team::CommTeam;
use crate::collective::team::Team;
use crate::collective::{Collective, Role};
use crate::communicator::Communicator;
use crate::runtime;

/// Gives some bytes to the leader of the other group, and gets its bytes.
pub(crate) type Swap<'a> = &'a mut dyn FnMut(&[u8]) -> Result<Vec<u8>>;

pub(super) fn swap_with(team: CommTeam<'_>, leader: usize, bytes: &[u8]) -> Result<Vec<u8>> {
    let swap = |own: &Buffer, len: usize| -> Result<Buffer> {
        let theirs = Buffer::scratch(len)?;
        wait::block_on(team.engine(), team.exchange(leader, own, leader, &theirs));
        team.check().map(|()| theirs)
    };
    let len = swap(&Buffer::holding(&bytes.len())?, size_of::<usize>())?.load(0);
    let theirs = swap(&Buffer::holding(bytes)?, len)?;
    team.verdict().and_then(|()| theirs.to_vec())
}

/// What each process tells the other group.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Member {
    job: u64,
    rank: u64,
    context_id: ContextId,
}

/// The text of an address, padded with spaces.
fn contact(address: &Address) -> [u8; Address::LONGEST] {
    let text = address.to_string().into_bytes();
    std::array::from_fn(|index| text.get(index).copied().unwrap_or(b' '))
}

impl Communicator {
    /// Gives all ranks what the root has found, or its error.
    pub(crate) fn tell(&self, role: Role, find: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        let (bytes, class) = match role.is_root.then(find) {
            Some(Ok(bytes)) => (bytes, u32::MAX),
            Some(Err(error)) => (error.to_string().into_bytes(), error.class() as u32),
            None => (Vec::new(), 0),
        };
        let head = Buffer::holding(&[bytes.len() as u32, class])?;
        self.run(Collective::Broadcast { data: head.clone(), role })?;
        let [len, class] = head.load::<[u32; 2]>(0);
        let body = if role.is_root { Buffer::holding(&bytes[..]) } else { Buffer::scratch(len as usize) }?;
        self.run(Collective::Broadcast { data: body.clone(), role })?;
        let bytes = body.to_vec()?;
        match ErrorClass::ALL.get(class as usize) {
            Some(&class) => Err(Error::lazily(class, || String::from_utf8_lossy(&bytes).into_owned())),
            None => Ok(bytes),
        }
    }

    /// The records of the members of this group, and then those of the other.
    ///
    /// The other leader knows nothing of a fault in this group. So this one tells it by giving no records, and does not
    /// stop for a failure to pass on what it has got.
    fn census_by<T: Record>(&self, role: Role, swap: Swap<'_>, record: T) -> Result<[Vec<T>; 2]> {
        let census = self.census(record);
        if role.is_root && census.as_ref().is_err_and(Error::is_fault) {
            _ = swap(&[]);
        }
        let (local, mut swapped) = (census?.local, None);
        let told = self.tell(role, || swapped.insert(swap(local.as_bytes())).clone());
        let remote = Buffer::holding(&swapped.unwrap_or(told)?[..])?.records();
        ensure!(!remote.is_empty(), ProcFailed, "a rank of the other group has died, or has revoked its communicator");
        Ok([local, remote])
    }

    /// Joins this group to another, which may be of other jobs. The leader alone calls `swap`.
    pub(crate) fn unite(&self, leader: i32, swap: Swap<'_>) -> Result<Arc<Self>> {
        self.require_intra()?;
        let size = self.size();
        ensure!((leader as usize) < size, Rank, "local_leader is {leader}, but local_comm has ranks 0 to {}", size - 1);
        runtime::await_ranks()?;
        let (job, seed, role) = (self.job(), self.seed(), self.role(leader)?);
        let sides = self.census_by(
            role,
            swap,
            Member { job: job.id, rank: job.rank.into(), context_id: seed.lease.context_id() },
        )?;
        let addresses = if sides.iter().flatten().all(|member| member.job == job.id) {
            Default::default()
        } else {
            self.introduce(role, swap)?
        };
        let [local, remote] = [0, 1].map(|side| {
            let member = |(index, member): (usize, &Member)| {
                let identity = Identity { job: member.job, rank: member.rank as u32 };
                (identity.peer(job, addresses[side].get(index).cloned()), member.context_id)
            };
            Route::new(sides[side].iter().enumerate().map(member).collect::<Vec<_>>().into_iter())
        });
        let apart = self.group.intersection(remote.group()).size() == 0;
        ensure!(apart, Comm, "the two groups of an intercommunicator must have no process in common");
        let comm = Arc::new(seed.grow(local, Some(remote)));
        if comm.spans_jobs() {
            if deaths::are_tolerated() {
                Engine::first().watch(comm.members().filter(|&peer| peer >= job.size));
            }
            // This links the leaders, so that each job learns of the other's death.
            comm.run(Collective::Barrier)?;
        }
        Ok(comm)
    }

    /// Has every member of both groups listen for the others, and gives their addresses.
    fn introduce(&self, role: Role, swap: Swap<'_>) -> Result<[Vec<Address>; 2]> {
        let host = this_host();
        let far = self.census_by(role, swap, host)?.iter().flatten().any(|other| *other != host);
        let own = Engine::first().listen(far);
        let contacts = self.census_by(role, swap, own.as_ref().map_or([0; _], contact))?;
        own.map_err(|cause| error!(Other, "cannot listen for another job: {cause}"))?;
        let [local, remote] =
            contacts.map(|side| side.iter().map(|text| Address::parse(text)).collect::<Option<Vec<_>>>());
        local.zip(remote).map(Into::into).ok_or_else(|| error!(Other, "another process cannot listen for the others"))
    }

    /// Joins this group to another. The leaders reach each other on `bridge`, which is asked for on the leader alone.
    pub fn join<'a>(
        &self,
        leader: i32,
        bridge: impl Fn() -> Result<&'a Self>,
        other: i32,
        tag: i32,
    ) -> Result<Arc<Self>> {
        self.unite(leader, &mut |bytes| {
            let bridge = bridge()?;
            let last = bridge.peer_count() - 1;
            ensure!(other as usize <= last, Rank, "remote_leader is {other}, but peer_comm has ranks 0 to {last}");
            ensure!(tag >= 0, Tag, "tag is {tag}, but must be at least 0");
            let leader = bridge.routes()?.across.group().include([other.into()])?;
            swap_with(CommTeam::creating(bridge, &leader, tag)?, other as usize, bytes)
        })
    }

    /// One communicator of both groups, in which the `high` one comes last.
    pub fn merge(&self, high: bool) -> Result<Arc<Self>> {
        let (remote, seed) = (self.remote_group()?, self.seed());
        let [id, serial] = seed.lease.context_id();
        let census = self.census([id, serial, high.into()])?;
        let mut sides = [(&self.group, census.local), (remote, census.remote)];
        let agreed = sides.iter().all(|(_, records)| records.iter().all(|record| record[2] == records[0][2]));
        ensure!(agreed, NotSame, "high must be the same on all the ranks of a group");
        sides.sort_by_key(|(group, records)| (records[0][2], Identity::of(self.job(), group.peer(0))));
        let members: Vec<_> =
            sides.iter().flat_map(|(group, ids)| group.peers().zip(ids.iter().map(|it| [it[0], it[1]]))).collect();
        Ok(Arc::new(seed.grow(Route::new(members.into_iter()), None)))
    }
}
