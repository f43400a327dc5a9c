//! What a communicator is. Each chapter adds its calls to it, and keeps its own state in an annex.

use std::any::Any;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};

use mpi_base::{
    Annexes, Attributes, Error, ErrorHandler, Group, Guarded, Info, Kind, Name, Peer, Reporter, Result, Similarity,
    ensure, error,
};
use mpi_engine::{Condition, ContextOffset, Engine, Lease, Outcome, Route, Routes};
use mpi_fabric::foreign::Connection;
use mpi_fabric::job::Job;

use crate::memory_kinds::AssertedKinds;
use crate::track::Track;

/// The hint that lets a duplicate have tracks.
pub(crate) const NO_ANY_TAG: &str = "mpi_assert_no_any_tag";
/// The hint that names the hardware which a communicator was split by.
pub(crate) const RESOURCE_TYPE: &str = "mpi_hw_resource_type";

const HINTS: &[(&str, &str)] = &[
    (NO_ANY_TAG, "false"),
    ("mpi_assert_no_any_source", "false"),
    ("mpi_assert_exact_length", "false"),
    ("mpi_assert_allow_overtaking", "false"),
    ("mpi_assert_strict_persistent_collective_ordering", "false"),
];

/// An intracommunicator or an intercommunicator.
pub struct Communicator {
    engine: &'static Engine,
    /// How many communicators all its ranks have made from it for the program: without blocking, and with.
    /// Those count apart, as the tags of their collectives do.
    pub(crate) children: [AtomicUsize; 2],
    rank: usize,
    pub(crate) lease: Lease,
    /// Unset only while a non-blocking duplication is under way.
    routes: OnceLock<Routes>,
    /// Those of the program's own messages, if they are spread. They are set before the routes.
    tracks: OnceLock<Box<[Track]>>,
    pub(crate) group: Group,
    pub(crate) remote: Option<Group>,
    /// Set if it has members of other jobs.
    pub(crate) connection: Option<Connection>,
    /// Its virtual topology, which a duplicate shares.
    pub(crate) topology: Option<Arc<dyn Any + Send + Sync>>,
    pub(crate) annexes: Annexes,
    pub(crate) hints: Guarded<Info>,
    /// What its buffers are said to be.
    pub asserted_kinds: AssertedKinds,
    /// Its handle and its error handler.
    pub reporter: Arc<Reporter>,
    /// Its name.
    pub name: Name,
    /// Its attributes.
    pub attributes: Attributes,
}

/// A communicator that can already be sent to, and does not yet know its members.
pub(crate) struct Seed {
    engine: &'static Engine,
    pub lease: Lease,
    reporter: Arc<Reporter>,
    session: Option<Arc<Annexes>>,
}

impl Seed {
    pub fn new(engine: &'static Engine, handler: Arc<ErrorHandler>, session: Option<Arc<Annexes>>) -> Self {
        Self::reporting_on(engine, Reporter::new(Kind::Communicator, handler), session)
    }

    pub fn reporting_on(engine: &'static Engine, reporter: Arc<Reporter>, session: Option<Arc<Annexes>>) -> Self {
        Self { engine, lease: engine.lease(reporter.clone()), reporter, session }
    }

    pub fn unrouted(self, rank: usize, group: Group, remote: Option<Group>) -> Communicator {
        Communicator {
            engine: self.engine,
            children: Default::default(),
            rank,
            lease: self.lease,
            routes: OnceLock::new(),
            tracks: OnceLock::new(),
            connection: Connection::of(self.engine.job(), group.peers().chain(remote.iter().flat_map(Group::peers))),
            group: group.in_session(self.session.clone()),
            remote: remote.map(|remote| remote.in_session(self.session)),
            topology: None,
            hints: Guarded::default(),
            asserted_kinds: AssertedKinds::default(),
            annexes: Annexes::default(),
            reporter: self.reporter,
            name: Name::default(),
            attributes: Attributes::default(),
        }
    }

    /// The communicator of a group that this process is in, and perhaps of a remote one.
    pub fn grow(self, within: Route, remote: Option<Route>) -> Communicator {
        let rank = within.group().rank().expect("a process makes only communicators that it is in");
        let comm = self.unrouted(rank, within.group().clone(), remote.as_ref().map(|route| route.group().clone()));
        comm.set_routes(within, remote);
        comm
    }
}

impl Communicator {
    /// The communicator of all ranks, and that of this one alone. They are the first two of every rank.
    pub(crate) fn predefined(engine: &'static Engine, handler: &Arc<ErrorHandler>) -> (Arc<Self>, Arc<Self>) {
        let make = |name: &str, group| {
            let seed = Seed::new(engine, handler.clone(), None);
            let route = Route::with_id(group, seed.lease.id());
            Arc::new(Self { name: Name::new(name.into()), ..seed.grow(route, None) })
        };
        let comm_world = make("MPI_COMM_WORLD", Group::consecutive(0, engine.job().size));
        (comm_world, make("MPI_COMM_SELF", Group::consecutive(engine.job().rank, 1)))
    }

    /// The one that serves it.
    #[inline(always)]
    pub fn engine(&self) -> &'static Engine {
        self.engine
    }

    #[inline(always)]
    pub(crate) fn job(&self) -> &'static Job {
        self.engine.job()
    }

    pub(crate) fn set_routes(&self, within: Route, remote: Option<Route>) {
        let routes = self.routes.get_or_init(|| Routes::new(self.lease.context_id(), within, remote));
        self.engine.note_routes(&self.lease, routes.clone());
    }

    pub(crate) fn set_tracks(&self, tracks: Box<[Track]>) {
        let tracks = self.tracks.get_or_init(|| tracks);
        self.engine.note_tracks(&self.lease, tracks.iter().map(|track| (track.engine, &track.lease)));
    }

    #[inline(always)]
    pub(crate) fn tracks(&self) -> &[Track] {
        self.tracks.get().map_or(&[], |tracks| tracks)
    }

    /// That of the program's messages with a tag, if it has any.
    #[inline(always)]
    pub(crate) fn track(&self, tag: i32) -> Option<&Track> {
        Track::of_tag(self.tracks.get()?, tag)
    }

    /// The engine that serves the program's messages with a tag.
    #[inline(always)]
    pub fn engine_for(&self, tag: i32) -> &'static Engine {
        let Some(track) = self.track(tag) else { return self.engine };
        if self.condition().is_revoked() {
            // The thread that has heard of that may not have come to the track yet.
            track.engine.revoke(track.lease.context_id());
        }
        track.engine
    }

    /// What deaths and revoking have done to it.
    #[inline(always)]
    pub fn condition(&self) -> &Condition {
        &self.lease.condition
    }

    #[inline(always)]
    pub(crate) fn routes(&self) -> Result<&Routes> {
        self.routes.get().ok_or_else(|| {
            error!(Comm, "comm is not ready; complete the MPI_Comm_idup or MPIX_Comm_ishrink that makes it")
        })
    }

    /// The way to the ranks that calls name, once it is known.
    #[inline(always)]
    pub(crate) fn route_across(&self) -> Option<&Route> {
        self.routes.get().map(|routes| &routes.across)
    }

    #[inline]
    pub(crate) fn spans_jobs(&self) -> bool {
        self.connection.is_some()
    }

    /// Whether it is `MPI_COMM_WORLD`, which has the first id of the first engine.
    pub(crate) fn is_world(&self) -> bool {
        self.engine.number() == 0 && self.lease.id() == 0
    }

    /// Whether the messages between all the ranks of its group go through shared memory.
    pub(crate) fn is_near(&self) -> bool {
        self.group.peers().all(|peer| self.job().near(peer).is_some())
    }

    /// Whether its job's messages, or its own, may cross a network. All its ranks get the same answer.
    pub(crate) fn is_far(&self) -> bool {
        self.spans_jobs() || self.job().has_several_hosts() || !self.job().shares_memory
    }

    /// Wakes the ranks of its group, which all lie on this host. Those of other jobs are left to their time limits.
    #[inline(always)]
    pub(crate) fn wake_all(&self) {
        let job = self.job();
        let are_indices = !job.has_several_hosts() && !self.spans_jobs();
        for rank in 0..self.size() {
            let peer = self.group.peer(rank);
            if let Some(index) = if are_indices { Some(peer as usize) } else { job.neighbors.rank_of(peer) } {
                job.host.wake(index);
            }
        }
    }

    /// The context of the messages that come to this process, at one of its offsets.
    #[inline(always)]
    pub(crate) fn context(&self, offset: ContextOffset) -> u32 {
        offset.of(self.lease.id())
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

    /// The processes of its group, and then those of any other.
    pub fn members(&self) -> impl Iterator<Item = Peer> {
        self.group.peers().chain(self.remote.iter().flat_map(Group::peers))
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
        if let Some(level) = set.get(RESOURCE_TYPE) {
            hints.set(RESOURCE_TYPE, level);
        }
        if !self.tracks().is_empty() {
            hints.set(NO_ANY_TAG, "true");
        }
        self.asserted_kinds.tell(&mut hints);
        hints
    }

    /// Takes on the hints that it knows among these. One that has given it tracks stays in use.
    pub fn set_hints(&self, info: &Info) {
        self.hints.lock().adopt(info, HINTS);
        self.asserted_kinds.adopt(info);
    }

    /// Marks an error as this communicator's, for a call that names only a request.
    pub(crate) fn blame(&self, error: Error) -> Error {
        error.with_origin(Some(self.reporter.clone()))
    }

    /// The outcome of a request on this communicator that receives no message.
    pub(crate) fn ending(&self, result: Result<()>) -> Outcome {
        result.map_err(|error| self.blame(error)).into()
    }
}
