//! The numbers by which this process tells the messages of its communicators apart.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use mpi_base::{Guarded, Reporter};

use super::Protocol;
use crate::request::Request;
use crate::route::{OFFSETS, Route};

/// Ids whose communicators are gone. They wait here, since a communicator may be dropped inside the engine.
type Released = Arc<Guarded<Vec<u32>>>;

/// An id is free again once so many others have been released after it.
static REUSE_DELAY: AtomicUsize = AtomicUsize::new(0);

/// The use of an id by a communicator.
pub struct Lease(u32, Released);

impl Lease {
    /// For a program that may free a communicator while a message to it is under way, as C may not. Such a message is
    /// discarded if it comes before the id is used again, and would otherwise pass for one of the new communicator.
    pub fn delay_reuse() {
        REUSE_DELAY.store(64, Relaxed);
    }

    /// The context id.
    #[inline(always)]
    pub fn id(&self) -> u32 {
        self.0
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.1.lock().push(self.0);
    }
}

#[derive(Default)]
pub(super) struct Contexts {
    /// By id: where the errors of its requests are raised.
    reporters: Vec<Arc<Reporter>>,
    /// By id, once it is known: the ranks that its calls name.
    routes: Vec<Option<Route>>,
    /// By context: the task that its next unexpected message wakes.
    listeners: Vec<Option<Request>>,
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
        ((context / OFFSETS) as usize) < self.reporters.len()
    }

    #[inline]
    pub(crate) fn take_listener(&mut self, context: u32) -> Option<Request> {
        self.listeners.get_mut(context as usize)?.take()
    }

    pub fn route(&self, context: u32) -> Option<&Route> {
        self.routes.get((context / OFFSETS) as usize)?.as_ref()
    }

    pub fn routes(&self) -> impl Iterator<Item = (u32, &Route)> {
        (0..).zip(&self.routes).filter_map(|(id, route)| Some((id, route.as_ref()?)))
    }

    pub fn reporter(&self, context: u32) -> Option<Arc<Reporter>> {
        self.reporters.get((context / OFFSETS) as usize).cloned()
    }
}

impl Protocol {
    pub(crate) fn note_route(&mut self, lease: &Lease, route: Route) {
        self.contexts.routes[lease.0 as usize] = Some(route);
    }

    /// Has a task woken by the next unexpected message in a context. False if one with at least this tag is there.
    pub(crate) fn wake_on_arrival(&mut self, context: u32, least_tag: i32, task: Request) -> bool {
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

    /// An id for a new communicator.
    pub(crate) fn lease(&mut self, reporter: Arc<Reporter>) -> Lease {
        let contexts = |id: u32| id * OFFSETS..(id + 1) * OFFSETS;
        // A receive may outlive its communicator. Such ids are looked at again in turn, faster than they can come.
        let Contexts { free, delayed, retired, released, .. } = &mut self.contexts;
        let released = released.clone();
        delayed.extend(released.lock().drain(..));
        let mut ids: Vec<_> = delayed.drain(..delayed.len().saturating_sub(REUSE_DELAY.load(Relaxed))).collect();
        ids.extend(retired.drain(..retired.len().min(2)));
        for id in ids {
            if contexts(id).any(|context| self.matcher.has_posted(context)) {
                retired.push_back(id);
            } else {
                free.push(Reverse(id));
            }
        }
        let Some(Reverse(id)) = self.contexts.free.pop() else {
            self.contexts.reporters.push(reporter);
            self.contexts.routes.push(None);
            return Lease(self.contexts.reporters.len() as u32 - 1, released);
        };
        (self.contexts.reporters[id as usize], self.contexts.routes[id as usize]) = (reporter, None);
        // Nobody knows the id yet, so any message under it was left unreceived on the last communicator.
        contexts(id).for_each(|context| self.discard_arrivals(context));
        Lease(id, released)
    }
}
