//! Making a communicator from groups alone. Their members meet in the context that every process has leased first.

use std::sync::Arc;

use mpi_base::{Error, ErrorHandler, Group, Result, digest, ensure, error};
use mpi_engine::{Engine, Route, wait};
use mpi_fabric::foreign::Identity;

use super::inter::swap_with;
use crate::collective::census::gather_in;
use crate::collective::comm_team::CommTeam;
use crate::communicator::{Communicator, Seed};
use crate::runtime;

/// The members of a group as a team, under a tag that stands for them and for a name. The tag is far from the small
/// ones that programs give to the other creating calls.
fn with_team<T>(group: &Group, name: &[u8], work: impl FnOnce(CommTeam<'_>) -> Result<T>) -> Result<T> {
    let rank = group.rank().ok_or_else(|| error!(Group, "this process is not in the group"))?;
    runtime::reach(group)?;
    let comm_world = &runtime::world()?.comm_world;
    let members: Vec<_> = group.peers().map(|peer| Identity::of(comm_world.job(), peer)).collect();
    let route = Route::with_id(group.clone(), comm_world.lease.id());
    work(CommTeam::meeting(comm_world, &route, rank, (digest((name, members)) >> 34) as i32 | 1 << 30)?)
}

impl Communicator {
    /// The communicator of a group, whose members all call this with the same name.
    pub fn of_group(group: &Group, name: &[u8]) -> Result<Option<Arc<Self>>> {
        if group.size() == 0 {
            return Ok(None);
        }
        with_team(group, name, |team| {
            let seed = Seed::new(Engine::first(), ErrorHandler::fatal().clone(), group.session().cloned());
            let ids = wait::block_on(Engine::first(), gather_in(&team, seed.lease.context_id()))?;
            Ok(Some(Arc::new(seed.grow(Route::with_ids(group.clone(), ids), None))))
        })
    }

    /// The intercommunicator of two groups, each given with the rank of its leader. The remote group need be
    /// valid only on the local leader.
    pub fn of_groups(local: (&Group, i32), remote: (Result<&Group>, i32), name: &[u8]) -> Result<Option<Arc<Self>>> {
        if local.0.size() == 0 || remote.0.as_ref().is_ok_and(|group| group.size() == 0) {
            return Ok(None);
        }
        let mut swap = |bytes: &[u8]| {
            let job = runtime::job();
            let (own, other) = (job.rank, remote.0.clone()?.include([remote.1.into()])?.peer(0));
            ensure!(own != other, Group, "the two groups of an intercommunicator must have no process in common");
            let mut leaders = [own, other];
            leaders.sort_by_key(|&peer| Identity::of(job, peer));
            let (index, leaders) = (usize::from(leaders[1] == other), Group::from_iter(leaders));
            with_team(&leaders, name, |team| swap_with(team, index, bytes))
        };
        let own = Self::of_group(local.0, name);
        if own.as_ref().is_err_and(Error::is_fault) && local.0.rank() == usize::try_from(local.1).ok() {
            // No bytes tell the other group that this one has failed. The first error is the one to report.
            _ = swap(&[]);
        }
        own?.map(|own| own.unite(local.1, &mut swap)).transpose()
    }
}
