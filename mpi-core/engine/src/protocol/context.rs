//! The numbers by which this process tells the messages of its communicators apart.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use mpi_base::{Guarded, Peer, Reporter};

use super::Protocol;
use super::server::Server;
use super::state::State;
use crate::condition::Condition;
use crate::request::Request;
use crate::route::{ContextId, OFFSETS, Route, Routes};

/// Ids whose communicators are gone. They wait here, since a communicator may be dropped inside the engine.
type Released = Arc<Guarded<Vec<u32>>>;

/// An id is free again once so many others have been released after it. Even a program in C may free a communicator
/// that another rank has just revoked, with messages under way.
static REUSE_DELAY: AtomicUsize = AtomicUsize::new(BATCH);
/// Ids are freed so many at a time, since that takes a look at all requests.
const BATCH: usize = 16;

/// It begins at random, so that the serial numbers of different processes have nothing in common.
static NEXT_SERIAL: LazyLock<AtomicU32> = LazyLock::new(|| AtomicU32::new(RandomState::new().hash_one(0) as u32));

/// The use of an id by a communicator.
pub struct Lease {
    id: u32,
    serial: u32,
    released: Released,
    /// What has happened to the communicator.
    pub condition: Arc<Condition>,
}

impl Lease {
    /// For a program that is likely to free a communicator while a message to it is under way. Such a message is
    /// discarded if it comes before the id is used again, and would otherwise pass for one of the new communicator.
    pub fn delay_reuse() {
        REUSE_DELAY.fetch_max(64, Relaxed);
    }

    /// The same for any program, once a death or a revocation has left messages under way.
    pub(super) fn delay_reuse_after_fault() {
        REUSE_DELAY.fetch_max(1024, Relaxed);
    }

    /// The context id.
    #[inline(always)]
    pub fn id(&self) -> u32 {
        self.id
    }

    /// What the other members are told.
    pub fn context_id(&self) -> ContextId {
        [self.id, self.serial]
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.condition.note_freed();
        self.released.lock().push(self.id);
    }
}

/// The communicator that has an id, or has had it last.
pub(crate) struct Tenant {
    /// Where the errors of its requests are raised.
    pub reporter: Arc<Reporter>,
    pub serial: u32,
    /// Once its members are known.
    pub routes: Option<Routes>,
    pub condition: Arc<Condition>,
    /// A revocation closes these too. It finds them by this id, which is therefore freed after theirs.
    pub tracks: Vec<TrackContext>,
    /// Its members that have died, in the order of that, and how many of them the program has acknowledged.
    pub dead: Vec<Peer>,
    pub acknowledged: usize,
    /// Whether somebody is to hear when its members are known.
    pub is_awaited: bool,
}

/// A further context of a communicator's, on a side engine.
#[derive(Clone)]
pub(crate) struct TrackContext {
    pub engine: usize,
    pub id: ContextId,
    pub condition: Arc<Condition>,
}

#[derive(Default)]
pub(super) struct Contexts {
    /// By id.
    pub tenants: Vec<Tenant>,
    /// The ids of those that are not sound, by their serial numbers.
    pub troubled: HashMap<u32, u32>,
    /// By context: the task that its next unexpected message wakes.
    listeners: Vec<Option<Request>>,
    /// By context: what stands in for that task.
    servers: Vec<Option<Box<dyn Server>>>,
    /// The lowest goes first, so that ranks tend to choose the same.
    free: BinaryHeap<Reverse<u32>>,
    /// Ids that have been released, and that wait for [`REUSE_DELAY`].
    delayed: VecDeque<u32>,
    /// Ids that have been released, and that a receive may still be posted under.
    retired: VecDeque<u32>,
    released: Released,
}

impl Contexts {
    #[inline]
    pub fn was_leased(&self, context: u32) -> bool {
        ((context / OFFSETS) as usize) < self.tenants.len()
    }

    #[inline]
    pub(crate) fn take_listener(&mut self, context: u32) -> Option<Request> {
        self.listeners.get_mut(context as usize)?.take()
    }

    /// That of a context whose task is parked.
    #[inline(always)]
    pub fn idle_server(&self, context: u32) -> Option<&dyn Server> {
        self.listeners.get(context as usize)?.and(self.servers.get(context as usize))?.as_deref()
    }

    pub fn tenant(&self, context: u32) -> Option<&Tenant> {
        self.tenants.get((context / OFFSETS) as usize)
    }

    /// To the ranks that the calls on a communicator name.
    pub fn route(&self, context: u32) -> Option<&Route> {
        Some(&self.tenant(context)?.routes.as_ref()?.across)
    }

    pub fn routes(&self) -> impl Iterator<Item = (u32, &Route)> {
        (0..).zip(&self.tenants).filter_map(|(id, tenant)| Some((id, &tenant.routes.as_ref()?.across)))
    }

    pub fn reporter(&self, context: u32) -> Option<Arc<Reporter>> {
        self.tenant(context).map(|tenant| tenant.reporter.clone())
    }
}

pub(super) fn contexts(id: u32) -> Range<u32> {
    id * OFFSETS..(id + 1) * OFFSETS
}

impl Protocol {
    /// Has a task woken by the next unexpected message in a context. False if one with at least this tag is there,
    /// or none can come.
    pub(crate) fn wake_on_arrival(&mut self, context: u32, least_tag: i32, task: Request) -> bool {
        if self.contexts.tenant(context).is_some_and(|tenant| tenant.condition.closes(context.into())) {
            return false;
        }
        let listeners = &mut self.contexts.listeners;
        if listeners.len() <= context as usize {
            listeners.resize(context as usize + 1, None);
        }
        let listener = &mut listeners[context as usize];
        let is_quiet = listener.is_none() && self.matcher.messages_in(context).all(|it| it.tag < least_tag);
        if is_quiet {
            *listener = Some(task);
        }
        is_quiet
    }

    /// Gives a context a server or none, and gives back its last.
    pub(crate) fn replace_server(&mut self, context: u32, server: Option<Box<dyn Server>>) -> Option<Box<dyn Server>> {
        let servers = &mut self.contexts.servers;
        servers.resize_with(servers.len().max(context as usize + 1), || None);
        std::mem::replace(&mut servers[context as usize], server)
    }

    /// Frees the oldest few of the ids that wait. A send or a receive may outlive its communicator. Such ids are looked at
    /// again in turn, faster than they can come.
    fn free_ids(&mut self, count: usize) {
        let origin =
            |(_, state): (_, &State)| if let State::Sending(send) = state { Some(send.to.origin) } else { None };
        let sending: HashSet<_> = self.requests.entries().filter_map(origin).collect();
        let Contexts { tenants, free, delayed, retired, .. } = &mut self.contexts;
        let ids: Vec<_> = delayed.drain(..count).chain(retired.drain(..retired.len().min(2 * count))).collect();
        for id in ids {
            let Tenant { serial, condition, tracks, .. } = &tenants[id as usize];
            if sending.contains(serial)
                || contexts(id).any(|it| self.matcher.has_posted(it))
                || !tracks.iter().all(|track| track.condition.is_vacated())
            {
                retired.push_back(id);
            } else {
                condition.note_vacated();
                free.push(Reverse(id));
            }
        }
    }

    pub(crate) fn note_tracks(&mut self, id: u32, tracks: Vec<TrackContext>) {
        self.contexts.tenants[id as usize].tracks = tracks;
    }

    /// An id for a new communicator.
    pub(crate) fn lease(&mut self, reporter: Arc<Reporter>) -> Lease {
        let released = self.contexts.released.clone();
        self.contexts.delayed.extend(released.lock().drain(..));
        let due = self.contexts.delayed.len().saturating_sub(REUSE_DELAY.load(Relaxed));
        if due >= BATCH.max(self.requests.capacity() / 64) {
            self.free_ids(due);
        }
        let (serial, condition) = (NEXT_SERIAL.fetch_add(1, Relaxed), Arc::<Condition>::default());
        let tenant = Tenant {
            reporter,
            serial,
            routes: None,
            condition: condition.clone(),
            tracks: Vec::new(),
            dead: Vec::new(),
            acknowledged: 0,
            is_awaited: false,
        };
        let Contexts { tenants, troubled, free, .. } = &mut self.contexts;
        let Some(Reverse(id)) = free.pop() else {
            tenants.push(tenant);
            return Lease { id: tenants.len() as u32 - 1, serial, released, condition };
        };
        let last = std::mem::replace(&mut tenants[id as usize], tenant);
        if !last.condition.is_sound() {
            troubled.remove(&last.serial);
        }
        // Nobody knows the id yet, so any message under it was left unreceived on the last communicator.
        if self.matcher.has_messages() {
            contexts(id).for_each(|context| self.discard_arrivals(context));
        }
        Lease { id, serial, released, condition }
    }
}
