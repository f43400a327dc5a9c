//! Communicators.

mod create;
mod disconnect;
mod from_groups;
mod hardware;
mod inter;

use std::sync::atomic::AtomicU32;
use std::sync::{Arc, OnceLock};

use crate::collective::algorithm::levels::Levels;
use crate::collective::cohort::Cohorts;
use crate::collective::shared::AreaCell;
use crate::error::handler::{ErrorHandler, Reporter};
use crate::group::{Group, Similarity};
use crate::job::Job;
use crate::matching::Envelope;
use crate::object::attribute::Attributes;
use crate::object::info::Info;
use crate::object::{Guarded, Kind, Name};
use crate::point_to_point::buffered::BufferPool;
use crate::protocol::context::{Lease, Plane};
use crate::protocol::send::Destination;
use crate::topology::Topology;
use crate::transport::Peer;
use crate::transport::socket::foreign::Tie;
use crate::{Result, engine, ensure, error};

pub use hardware::{Locality, hardware_resources};

/// The kinds of memory that buffers may be in. Those of GPUs are not among them.
pub(crate) const MEMORY_KINDS: (&str, &str) = ("mpi_memory_alloc_kinds", "mpi,system");

const HINTS: &[(&str, &str)] = &[
    ("mpi_assert_no_any_tag", "false"),
    ("mpi_assert_no_any_source", "false"),
    ("mpi_assert_exact_length", "false"),
    ("mpi_assert_allow_overtaking", "false"),
    ("mpi_assert_strict_persistent_collective_ordering", "false"),
];

/// The context id that each member of a group has chosen.
#[derive(Clone)]
enum Ids {
    Same(u32),
    Each(Arc<[u32]>),
}

impl FromIterator<u32> for Ids {
    fn from_iter<T: IntoIterator<Item = u32>>(ids: T) -> Self {
        let ids: Vec<u32> = ids.into_iter().collect();
        if ids.iter().all(|&id| id == ids[0]) { Self::Same(ids[0]) } else { Self::Each(ids.into()) }
    }
}

/// How to reach the members of a group on one communicator.
#[derive(Clone)]
pub(crate) struct Route {
    group: Group,
    ids: Ids,
}

impl Route {
    /// From the peer and the context id of each member, of which there is at least one.
    fn new(members: impl Iterator<Item = (Peer, u32)> + Clone) -> Self {
        Self { group: members.clone().map(|(peer, _)| peer).collect(), ids: members.map(|(_, id)| id).collect() }
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.group.size()
    }

    pub fn peer(&self, rank: i32) -> Option<Peer> {
        ((rank as usize) < self.size()).then(|| self.group.peer(rank as usize))
    }

    pub fn rank_of(&self, peer: Peer) -> Option<usize> {
        self.group.rank_of(peer)
    }

    /// Where a message from rank `source` to rank `rank` goes.
    #[inline(always)]
    pub fn to(&self, rank: usize, plane: Plane, source: usize, tag: i32) -> Destination {
        let id = match &self.ids {
            Ids::Same(id) => *id,
            Ids::Each(ids) => ids[rank],
        };
        let envelope = Envelope { context: plane.of(id), source: source as i32, tag };
        Destination { peer: self.group.peer(rank), envelope }
    }
}

pub(crate) struct Routes {
    /// To the ranks that calls name: for an intercommunicator, those of the other group.
    pub across: Route,
    pub within: Route,
}

/// An intracommunicator or an intercommunicator.
pub struct Communicator {
    rank: usize,
    lease: Lease,
    /// Unset only while a non-blocking duplication is under way.
    routes: OnceLock<Routes>,
    group: Group,
    remote: Option<Group>,
    /// Set if it has members of other jobs.
    tie: Option<Tie>,
    /// How many collective operations of each lifetime have been begun.
    pub(crate) collectives: [AtomicU32; 3],
    pub(crate) cohorts: Cohorts,
    pub(crate) area: AreaCell,
    levels: OnceLock<Option<Levels>>,
    pub(crate) topology: Option<Arc<Topology>>,
    hints: Guarded<Info>,
    /// The buffer for its buffered sends.
    pub buffer: BufferPool,
    /// Its handle and its error handler.
    pub reporter: Arc<Reporter>,
    /// Its name.
    pub name: Name,
    /// Its attributes.
    pub attributes: Attributes,
}

/// A communicator that can already be sent to, and does not yet know its members.
struct Seed {
    lease: Lease,
    reporter: Arc<Reporter>,
    session: Option<Arc<BufferPool>>,
}

impl Seed {
    fn new(handler: Arc<ErrorHandler>, session: Option<Arc<BufferPool>>) -> Self {
        let reporter = Reporter::new(Kind::Communicator, handler);
        Self { lease: engine::with(|engine| engine.protocol.lease(reporter.clone())), reporter, session }
    }

    fn unrouted(self, rank: usize, group: Group, remote: Option<Group>) -> Communicator {
        Communicator {
            rank,
            lease: self.lease,
            routes: OnceLock::new(),
            tie: Tie::of(group.peers().chain(remote.iter().flat_map(Group::peers))),
            group: group.in_session(self.session.clone()),
            remote: remote.map(|remote| remote.in_session(self.session)),
            collectives: Default::default(),
            cohorts: Cohorts::default(),
            area: AreaCell::default(),
            levels: OnceLock::new(),
            topology: None,
            hints: Guarded::default(),
            buffer: BufferPool::new(),
            reporter: self.reporter,
            name: Name::default(),
            attributes: Attributes::default(),
        }
    }

    /// The communicator of a group that this process is in, and perhaps of a remote one.
    fn grow(self, within: Route, remote: Option<Route>) -> Communicator {
        let rank = within.group.rank().expect("a process makes only communicators that it is in");
        let comm = self.unrouted(rank, within.group.clone(), remote.as_ref().map(|route| route.group.clone()));
        comm.set_routes(within, remote);
        comm
    }
}

impl Communicator {
    /// The communicator of all ranks, and that of this one alone. They are the first two of every rank.
    pub(crate) fn predefined(job: &'static Job) -> (Arc<Self>, Arc<Self>) {
        let make = |name: &str, group| {
            let seed = Seed::new(ErrorHandler::fatal().clone(), None);
            let ids = Ids::Same(seed.lease.id());
            Self { name: Name::new(name.into()), ..seed.grow(Route { group, ids }, None) }
        };
        let everyone = make("MPI_COMM_WORLD", Group::consecutive(0, job.size));
        (Arc::new(everyone), Arc::new(make("MPI_COMM_SELF", Group::consecutive(job.rank, 1))))
    }

    fn set_routes(&self, within: Route, remote: Option<Route>) {
        let routes = self.routes.get_or_init(|| Routes { across: remote.unwrap_or_else(|| within.clone()), within });
        engine::with(|engine| engine.protocol.note_route(&self.lease, routes.across.clone()));
    }

    #[inline(always)]
    pub(crate) fn routes(&self) -> Result<&Routes> {
        self.routes.get().ok_or_else(|| error!(Comm, "comm is not ready; complete the MPI_Comm_idup that makes it"))
    }

    /// The way to the ranks that calls name, once it is known.
    #[inline(always)]
    pub(crate) fn route_across(&self) -> Option<&Route> {
        self.routes.get().map(|routes| &routes.across)
    }

    /// How its group lies on hosts, if collectives gain from knowing.
    pub(crate) fn levels(&self) -> Option<&Levels> {
        let job = crate::runtime::job();
        let find = || Levels::new(self.rank, self.group.peers().map(|peer| job.host_of(peer)));
        (job.has_several_hosts() && !self.spans_jobs()).then(|| self.levels.get_or_init(find).as_ref())?
    }

    #[inline]
    pub(crate) fn spans_jobs(&self) -> bool {
        self.tie.is_some()
    }

    /// Whether the messages between all the ranks of its group go through shared memory.
    pub(crate) fn is_near(&self) -> bool {
        self.group.peers().all(|peer| crate::runtime::job().near(peer).is_some())
    }

    /// Wakes the ranks of its group, which all lie on this host. Those of other jobs are left to their time limits.
    #[inline(always)]
    pub(crate) fn wake_all(&self) {
        let job = crate::runtime::job();
        let is_plain = !job.has_several_hosts() && !self.spans_jobs();
        let index = |peer| if is_plain { Some(peer as usize) } else { job.neighbors.rank_of(peer) };
        self.group.peers().filter_map(index).for_each(|index| job.host.wake(index));
    }

    /// The context of the messages that come to this process on a plane.
    #[inline(always)]
    pub(crate) fn context(&self, plane: Plane) -> u32 {
        plane.of(self.lease.id())
    }

    /// The rank of this process in its group.
    #[inline]
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The size of this process's group.
    #[inline]
    pub fn size(&self) -> usize {
        self.group.size()
    }

    /// This process's group.
    pub fn group(&self) -> &Group {
        &self.group
    }

    /// Whether it joins two groups.
    #[inline]
    pub fn is_inter(&self) -> bool {
        self.remote.is_some()
    }

    /// The other group of an intercommunicator.
    pub fn remote_group(&self) -> Result<&Group> {
        self.remote.as_ref().ok_or_else(|| error!(Comm, "the call needs an intercommunicator"))
    }

    /// Refuses an intercommunicator.
    pub fn require_intra(&self) -> Result<()> {
        ensure!(!self.is_inter(), Comm, "the call is not defined on an intercommunicator");
        Ok(())
    }

    /// How many ranks a call can name: those of the other group, if there is one.
    #[inline]
    pub fn peer_count(&self) -> usize {
        self.remote.as_ref().unwrap_or(&self.group).size()
    }

    /// How it relates to another communicator.
    pub fn compare(&self, other: &Self) -> Similarity {
        let remotes = match (&self.remote, &other.remote) {
            _ if std::ptr::eq(self, other) => return Similarity::Identical,
            (Some(mine), Some(theirs)) => mine.compare(theirs),
            (None, None) => Similarity::Identical,
            _ => Similarity::Unequal,
        };
        self.group.compare(&other.group).max(remotes).max(Similarity::Congruent)
    }

    /// The hints in use.
    pub fn hints(&self) -> Info {
        let set = self.hints.lock();
        let mut hints = set.over_defaults(HINTS);
        set.get(hardware::RESOURCE_TYPE).inspect(|level| hints.set(hardware::RESOURCE_TYPE, level));
        hints.set(MEMORY_KINDS.0, MEMORY_KINDS.1);
        hints
    }

    /// Takes on the hints that it knows among these.
    pub fn set_hints(&self, info: &Info) {
        self.hints.lock().adopt(info, HINTS);
    }

    /// Does what must be done before its handle goes. Operations that are under way keep the rest alive.
    pub fn close(&self) -> Result<()> {
        self.attributes.clear(self.reporter.label.get())?;
        self.buffer.flush();
        Ok(())
    }
}
