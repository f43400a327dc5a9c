//! The table of live requests.

use std::collections::VecDeque;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use mpi_base::{Error, Result, error};

use super::state::{Awaited, Readiness, State, Trigger};
use crate::gate::{Gate, Reason};
use crate::matching::Posting;
use crate::request::Request;
use crate::status::{Outcome, Status};

const NONE: u32 = u32::MAX;
/// A program with one request at a time goes round these, so that a handle takes thousands of uses to come back.
const FIRST_SLOTS: u32 = 128;

/// How many requests of the process have failed or been stalled; wrapping.
static FAILURES: AtomicU32 = AtomicU32::new(0);

/// It changes whenever a request fails.
#[inline(always)]
pub(crate) fn failures() -> u32 {
    FAILURES.load(Relaxed)
}

#[cold]
fn count_failure() {
    FAILURES.fetch_add(1, Relaxed);
}

/// Who hears that a request's operation has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Listener(u32);

impl Listener {
    /// Its owner, who asks.
    const OWNER: Self = Self(u32::MAX);
    /// Nobody, since the owner has let go of it. It goes as soon as it completes.
    const NOBODY: Self = Self(u32::MAX - 1);

    /// The task that is parked on it.
    fn task(self) -> Option<Request> {
        (self.0 <= Request::MAX_BITS).then_some(Request::from_bits(self.0))
    }
}

struct Slot {
    /// The request that is in the slot, or that will be next.
    request: Request,
    listener: Listener,
    state: State,
}

/// Slots are reused oldest first and count their uses, so a stale request is seldom taken for a new one.
pub struct Slab {
    slots: Vec<Slot>,
    oldest_free: u32,
    newest_free: u32,
    /// As [`Request::format`] gives them.
    first: u32,
    index_mask: u32,
    uses_mask: u32,
    pub awaited: Awaited,
    /// The tasks that are polled in every round, and what they wait for.
    pub restless: VecDeque<(Request, Trigger)>,
    /// The tasks whose triggers have fired.
    pub woken: VecDeque<Request>,
    gate: Gate,
}

impl Slab {
    pub fn new(engine: usize, gate: Gate) -> Self {
        let (first, index_mask, uses_mask) = Request::format(engine);
        let free = |index| {
            let next = if index + 1 < FIRST_SLOTS { index + 1 } else { NONE };
            Slot { request: Request::from_bits(first | index), listener: Listener::OWNER, state: State::Free(next) }
        };
        Self {
            slots: (0..FIRST_SLOTS).map(free).collect(),
            oldest_free: 0,
            newest_free: FIRST_SLOTS - 1,
            first,
            index_mask,
            uses_mask,
            awaited: Awaited::Nothing,
            restless: VecDeque::new(),
            gate,
            woken: VecDeque::new(),
        }
    }

    #[inline(always)]
    pub fn insert(&mut self, state: State) -> Result<Request> {
        let Some(slot) = self.slots.get_mut(self.oldest_free as usize) else { return self.grow(state) };
        let State::Free(next) = slot.state else { unreachable!("the free list holds free slots") };
        slot.state = state;
        self.oldest_free = next;
        Ok(slot.request)
    }

    /// How many slots it has.
    pub fn capacity(&self) -> usize {
        self.slots.len()
    }

    /// The request that [`insert_with`](Self::insert_with) would give.
    pub fn next(&self) -> Option<Request> {
        self.slots.get(self.oldest_free as usize).map(|slot| slot.request)
    }

    /// Inserts the state that `make` gives for the new request, if a slot is free.
    #[inline(always)]
    pub fn insert_with(&mut self, make: impl FnOnce(Request) -> State) -> Option<Request> {
        let slot = self.slots.get_mut(self.oldest_free as usize)?;
        let State::Free(next) = slot.state else { return None };
        // A free slot owns nothing.
        std::mem::forget(std::mem::replace(&mut slot.state, make(slot.request)));
        self.oldest_free = next;
        Some(slot.request)
    }

    /// Removes a request that has ended with no error.
    #[inline(always)]
    pub fn take_success(&mut self, request: Request) -> Option<Status> {
        // Field by field, since a copy of the padding would stall on the stores that have just written them.
        let &mut State::Done(Outcome {
            status: Status { source, tag, bytes, cancelled: false, checksum },
            error: None,
        }) = self.held(request)?
        else {
            return None;
        };
        // The state owns nothing.
        std::mem::forget(self.remove(request));
        Some(Status { source, tag, bytes, cancelled: false, checksum })
    }

    /// Whether it is a send, a receive or a task that its owner has to wait for.
    #[inline(always)]
    pub fn is_under_way(&mut self, request: Request) -> bool {
        match self.held(request) {
            Some(State::Sending(send)) => !send.is_released(),
            state => matches!(state, Some(State::Posted(_) | State::Receiving(_) | State::Task(_))),
        }
    }

    /// The look of a fast path at a request. It goes on while that is under way, and ends one that has succeeded.
    #[inline(always)]
    pub fn look_at(&mut self, request: Request) -> ControlFlow<Option<Status>> {
        match request {
            Request::COMPLETE => Break(Some(Status::EMPTY)),
            _ if self.is_under_way(request) => Continue(()),
            _ => Break(self.take_success(request)),
        }
    }

    #[cold]
    fn grow(&mut self, state: State) -> Result<Request> {
        // The last index is that of `Request::COMPLETE`.
        let index = self.slots.len() as u32;
        if index == self.index_mask || self.slots.try_reserve(1).is_err() {
            return Err(error!(NoMem, "there is no room for more than {index} requests; complete some first"));
        }
        let request = Request::from_bits(self.first | index);
        self.slots.push(Slot { request, listener: Listener::OWNER, state });
        Ok(request)
    }

    #[inline(always)]
    fn slot(&mut self, request: Request) -> Option<&mut Slot> {
        self.slots.get_mut((request.to_bits() & self.index_mask) as usize).filter(|slot| slot.request == request)
    }

    #[inline(always)]
    pub fn get(&mut self, request: Request) -> Option<&mut State> {
        self.slot(request).map(|slot| &mut slot.state).filter(|state| !matches!(state, State::Free(_)))
    }

    /// The state of a request, unless the user has let go of it.
    #[inline(always)]
    pub fn held(&mut self, request: Request) -> Option<&mut State> {
        let is_held = |slot: &&mut Slot| slot.listener != Listener::NOBODY && !matches!(slot.state, State::Free(_));
        Some(&mut self.slot(request).filter(is_held)?.state)
    }

    /// Where a request stands, unless the user has let go of it.
    #[inline(always)]
    pub fn readiness(&mut self, request: Request) -> Option<Readiness> {
        Some(match self.held(request)? {
            State::Done(_) | State::Stalled(..) | State::General { complete: true, .. } => Readiness::Complete,
            State::Sending(send) if send.is_released() => Readiness::Complete,
            State::Persistent { active: None, .. } => Readiness::Inactive,
            &mut State::Persistent { active: Some(active), .. } => match self.get(active) {
                Some(State::Sending(send)) if send.is_released() => Readiness::Complete,
                Some(State::Done(_) | State::Stalled(..)) | None => Readiness::Complete,
                Some(_) => Readiness::Pending,
            },
            _ => Readiness::Pending,
        })
    }

    /// Changes the state of a live request.
    #[inline(always)]
    pub fn replace(&mut self, request: Request, state: State) -> State {
        std::mem::replace(&mut self.slots[(request.to_bits() & self.index_mask) as usize].state, state)
    }

    /// Removes a live request.
    #[inline(always)]
    pub fn remove(&mut self, request: Request) -> State {
        let index = request.to_bits() & self.index_mask;
        match self.slots.get_mut(self.newest_free as usize).filter(|_| self.oldest_free != NONE) {
            Some(Slot { state: State::Free(next), .. }) => *next = index,
            _ => self.oldest_free = index,
        }
        self.newest_free = index;
        let slot = &mut self.slots[index as usize];
        let (bits, next_use) = (request.to_bits(), request.to_bits() + self.index_mask + 1);
        slot.request = Request::from_bits(bits ^ ((bits ^ next_use) & self.uses_mask));
        slot.listener = Listener::OWNER;
        std::mem::replace(&mut slot.state, State::Free(NONE))
    }

    /// Ends the operation of a live request.
    #[inline(always)]
    pub fn complete(&mut self, request: Request, outcome: Outcome) {
        let slot = &mut self.slots[(request.to_bits() & self.index_mask) as usize];
        if outcome.error.is_some() {
            count_failure();
        }
        slot.state = State::Done(outcome);
        if slot.listener != Listener::OWNER {
            self.tell_listener(request);
        }
    }

    /// A request that has ended already.
    pub fn insert_ended(&mut self, outcome: Outcome) -> Result<Request> {
        let request = self.insert(State::Task(None))?;
        self.complete(request, outcome);
        Ok(request)
    }

    /// Has those who wait for a posted receive hear of an error, and leaves it posted.
    pub fn stall(&mut self, request: Request, posting: Posting, error: Error) {
        count_failure();
        self.replace(request, State::Stalled(posting, error));
        self.wake_listener(request);
    }

    /// As `complete`, for a posted receive that has succeeded.
    #[inline(always)]
    pub fn complete_posted(&mut self, request: Request, status: Status) {
        let slot = &mut self.slots[(request.to_bits() & self.index_mask) as usize];
        // A posting owns nothing.
        std::mem::forget(std::mem::replace(&mut slot.state, State::Done(Outcome { status, error: None })));
        if slot.listener != Listener::OWNER {
            self.tell_listener(request);
        }
    }

    #[inline(never)]
    fn tell_listener(&mut self, request: Request) {
        let slot = &mut self.slots[(request.to_bits() & self.index_mask) as usize];
        match std::mem::replace(&mut slot.listener, Listener::OWNER).task() {
            Some(task) => self.wake(task),
            None => drop(self.remove(request)),
        }
    }

    /// Has the task that is parked on a request look at it again.
    pub fn wake_listener(&mut self, request: Request) {
        if let Some(slot) = self.slot(request)
            && let Some(task) = slot.listener.task()
        {
            slot.listener = Listener::OWNER;
            self.wake(task);
        }
    }

    /// Has a parked task polled in the next round of progress.
    pub fn wake(&mut self, task: Request) {
        self.woken.push_back(task);
        self.gate.close(Reason::Tasks);
    }

    /// Has a task woken when the operation of a request ends, or now if it has. False if that cannot be arranged.
    pub fn wake_on_completion(&mut self, request: Request, task: Request) -> bool {
        let Some(slot) = self.slot(request).filter(|slot| slot.listener == Listener::OWNER) else { return false };
        match &slot.state {
            State::Sending(send) if send.is_released() => self.wake(task),
            State::Posted(_) | State::Task(_) | State::Receiving(_) | State::Sending(_) => {
                slot.listener = Listener(task.to_bits())
            }
            State::Done(_) | State::Stalled(..) => self.wake(task),
            State::Free(_) | State::General { .. } | State::Persistent { .. } => return false,
        }
        true
    }

    /// Lets a request go once it is complete.
    pub fn detach(&mut self, request: Request) {
        match self.slot(request) {
            Some(Slot { state: State::Done(_), .. }) => drop(self.remove(request)),
            Some(slot) => {
                if let Some(parked) = std::mem::replace(&mut slot.listener, Listener::NOBODY).task() {
                    self.wake(parked);
                }
            }
            None => {}
        }
    }

    #[inline(always)]
    pub fn peek(&self, request: Request) -> Option<&State> {
        self.slots
            .get((request.to_bits() & self.index_mask) as usize)
            .filter(|slot| slot.request == request)
            .map(|slot| &slot.state)
    }

    pub fn entries(&self) -> impl Iterator<Item = (Request, &State)> {
        self.slots.iter().map(|slot| (slot.request, &slot.state))
    }

    pub fn states(&self) -> impl Iterator<Item = &State> {
        self.entries().map(|(_, state)| state)
    }

    /// What a task waits for, unless that is a message of its context, or it is being polled.
    pub fn trigger_of(&self, task: Request) -> Option<Trigger> {
        let heard = || self.slots.iter().find(|slot| slot.listener.task() == Some(task));
        let restless = self.restless.iter().find(|&&(request, _)| request == task);
        restless.map(|&(_, trigger)| trigger).or_else(|| heard().map(|slot| Trigger::Completion(slot.request)))
    }

    pub fn is_detached(&mut self, request: Request) -> bool {
        self.slot(request).is_some_and(|slot| slot.listener == Listener::NOBODY)
    }
}
