//! Waiting for, testing, starting, cancelling and freeing requests.

mod owned;
pub mod several;

use std::any::Any;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mpi_base::{Error, ErrorClass, Result, error};

use crate::engine::Engine;
use crate::engine::polling::Tested;
use crate::matching::Envelope;
use crate::protocol::Protocol;
use crate::protocol::slab::Slab;
use crate::protocol::state::{Awaited, State};
use crate::request::{GeneralRequest, OwnedRequest, Persistent, Request};
use crate::status::{Outcome, Status};
use crate::{task, wait};

/// What a wait or a test does with a complete request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// It frees the request, or makes a persistent one inactive.
    Finish,
    /// It only looks.
    Keep,
}

/// A request that was found complete or inactive.
pub struct Completion {
    /// How the operation ended.
    pub outcome: Outcome,
    /// Whether the request is gone.
    pub freed: bool,
    /// Whether there was no operation to end.
    pub inactive: bool,
}

impl Completion {
    /// That of a null request, or of a persistent one that is not started.
    pub const INACTIVE: Self = Self { outcome: Outcome::EMPTY, freed: false, inactive: true };

    /// Whether the request is still active: a death has stalled it, or has kept the call from waiting for it.
    #[inline(always)]
    pub fn is_pending(&self) -> bool {
        let is_pending = |error: &Error| matches!(error.class(), ErrorClass::ProcFailedPending | ErrorClass::Pending);
        !self.freed && self.outcome.error.as_ref().is_some_and(is_pending)
    }

    #[inline(always)]
    fn new(outcome: Outcome, freed: bool) -> Self {
        Self { outcome, freed, inactive: false }
    }
}

enum Found {
    Known(Completion),
    /// The user's callbacks know, and must be asked outside the engine.
    General(Arc<dyn GeneralRequest>),
}

/// The usual states of a request, in a few words. A [`Completion`] is slow to pass through nested results.
enum Usual {
    Pending,
    /// It has been ended.
    Succeeded(Status),
}

#[cold]
fn unknown() -> Error {
    error!(Request, "the request is not a live one; it may have completed or been freed")
}

fn is_active_partitioned(deed: &str) -> Error {
    error!(Request, "a partitioned request cannot be {deed} while it is active; complete it first")
}

impl Request {
    fn insert(engine: &Engine, state: State) -> Result<Self> {
        engine.with(|engine| engine.protocol.requests.insert(state))
    }

    /// A request that has ended already.
    pub fn finished(engine: &Engine, outcome: Outcome) -> Result<OwnedRequest> {
        engine.with(|engine| engine.protocol.requests.insert_ended(outcome)).map(OwnedRequest)
    }

    /// A persistent request, whose uses are requests of the same engine.
    pub fn persistent(engine: &Engine, plan: Arc<dyn Persistent>) -> Result<Self> {
        // Should this fail, the last hold on the plan is dropped outside the engine.
        Self::insert(engine, State::Persistent { plan: plan.clone(), active: None })
    }

    /// What a persistent request was made from, if that is a `T`.
    pub fn plan<T: Persistent>(self) -> Option<Arc<T>> {
        let plan: Arc<dyn Any + Send + Sync> =
            self.engine().with(|engine| match engine.protocol.requests.held(self)? {
                State::Persistent { plan, .. } => Some(plan.clone()),
                _ => None,
            })?;
        plan.downcast().ok()
    }

    /// A generalised request.
    pub fn general(callbacks: impl GeneralRequest + 'static) -> Result<Self> {
        Self::insert(Engine::nearest(), State::General { callbacks: Arc::new(callbacks), complete: false })
    }

    fn find(self, slab: &mut Slab, ending: Ending) -> Result<Option<Found>> {
        if let (Some(State::Done(outcome)), Ending::Finish) = (slab.held(self), ending) {
            let outcome = Outcome { status: outcome.status, error: outcome.error.take() };
            slab.remove(self);
            return Ok(Some(Found::Known(Completion::new(outcome, true))));
        }
        slab.awaited = Awaited::Request(self);
        let kept = |outcome| Some(Found::Known(Completion::new(outcome, false)));
        Ok(match slab.held(self).ok_or_else(unknown)? {
            State::Done(outcome) => kept(outcome.clone()),
            State::Stalled(_, error) => kept(Err(error.clone()).into()),
            State::Sending(send) if send.is_released() => {
                if ending == Ending::Finish {
                    slab.detach(self);
                }
                Some(Found::Known(Completion::new(Outcome::EMPTY, ending == Ending::Finish)))
            }
            State::General { callbacks, complete: true } => {
                let callbacks = callbacks.clone();
                if ending == Ending::Finish {
                    slab.remove(self);
                }
                Some(Found::General(callbacks))
            }
            State::Persistent { active: None, .. } => Some(Found::Known(Completion::INACTIVE)),
            &mut State::Persistent { active: Some(active), .. } => {
                let outcome = match active {
                    Self::COMPLETE => Outcome::EMPTY,
                    _ => match active.find(slab, ending)? {
                        Some(Found::Known(completion)) if completion.is_pending() => {
                            return Ok(kept(completion.outcome));
                        }
                        Some(Found::Known(completion)) => completion.outcome,
                        _ => return Ok(None),
                    },
                };
                if let (Ending::Finish, Some(State::Persistent { active, .. })) = (ending, slab.get(self)) {
                    *active = None;
                }
                kept(outcome)
            }
            _ => None,
        })
    }

    #[inline(always)]
    fn end_if_usual(self, ending: Ending) -> Option<Usual> {
        if self == Self::COMPLETE {
            return Some(Usual::Succeeded(Status::EMPTY));
        }
        let slab = &mut self.engine().lock().protocol.requests;
        if slab.is_under_way(self) {
            slab.awaited = Awaited::Request(self);
            return Some(Usual::Pending);
        }
        (ending == Ending::Finish).then(|| slab.take_success(self))?.map(Usual::Succeeded)
    }

    /// Ends the request if it is complete or inactive, and makes no progress.
    #[inline(always)]
    pub fn try_end(self, ending: Ending) -> Option<Result<Completion>> {
        match self.end_if_usual(ending) {
            Some(Usual::Pending) => None,
            Some(Usual::Succeeded(status)) => {
                Some(Ok(Completion::new(Outcome { status, error: None }, ending == Ending::Finish)))
            }
            None => self.try_end_unusual(ending),
        }
    }

    #[inline(never)]
    fn try_end_unusual(self, ending: Ending) -> Option<Result<Completion>> {
        let freed = ending == Ending::Finish;
        let found = self.engine().with(|engine| self.find(&mut engine.protocol.requests, ending)).transpose()?;
        Some(found.map(|found| match found {
            Found::Known(completion) => completion,
            Found::General(callbacks) => {
                let mut outcome = callbacks.query();
                if freed {
                    outcome.error = callbacks.free().err().or(outcome.error);
                }
                Completion::new(outcome, freed)
            }
        }))
    }

    /// Ends the request if it is complete, for an owner that knows it to be live.
    #[inline(always)]
    pub fn try_finish(self) -> Option<Outcome> {
        match self.end_if_usual(Ending::Finish) {
            Some(Usual::Pending) => None,
            Some(Usual::Succeeded(status)) => Some(Outcome { status, error: None }),
            None => self.try_finish_unusual(),
        }
    }

    #[inline(never)]
    fn try_finish_unusual(self) -> Option<Outcome> {
        match self.try_end_unusual(Ending::Finish)? {
            Ok(completion) if completion.is_pending() => self.give_up(completion.outcome.error?),
            Ok(completion) => Some(completion.outcome),
            Err(error) => self.once_gone(error),
        }
    }

    /// Fails a receive that is stalled, since its owner cannot leave it pending. A message may have come first.
    #[cold]
    #[inline(never)]
    fn give_up(self, error: Error) -> Option<Outcome> {
        let receive = self.current_use().unwrap_or(self);
        self.engine().with(|engine| engine.protocol.fail_receive(receive, error.no_longer_pending()));
        self.try_finish()
    }

    /// A stale request with the same number has let go of this one. Its memory is in use until its slot is free.
    #[cold]
    fn once_gone(self, error: Error) -> Option<Outcome> {
        self.engine().with(|engine| engine.protocol.requests.get(self).is_none()).then(|| Err(error).into())
    }

    /// Waits for the request and ends it, for an owner that knows it to be live.
    #[inline]
    pub fn finish(self) -> Outcome {
        wait::for_request(self, || self.try_finish())
    }

    /// The fast path of [`wait`](Self::wait), for a send that is complete or a receive that soon succeeds. With `None`
    /// the request is still live.
    #[inline(always)]
    pub fn wait_fast(self) -> Option<Status> {
        if self == Self::COMPLETE {
            return Some(Status::EMPTY);
        }
        Engine::if_started(self.side_engine().unwrap_or(0))?.fast_wait(
            #[inline(always)]
            |engine, mut polls| engine.protocol.await_fast(&mut engine.transport, self, &mut polls),
        )
    }

    /// The same for a persistent request, which is then inactive.
    #[inline(never)]
    pub fn wait_use_fast(self) -> Option<Status> {
        Engine::if_started(self.side_engine().unwrap_or(0))?
            .fast_wait(|engine, mut polls| engine.protocol.await_use_fast(&mut engine.transport, self, &mut polls))
    }

    /// Polls as [`wait_fast`](Self::wait_fast) would, and leaves the request to its owner. It need not be live any more.
    #[inline(never)]
    pub fn poll_briefly(self) {
        let look = |protocol: &mut Protocol| match protocol.has_come(Awaited::Request(self)) {
            true => ControlFlow::Break(Some(())),
            false => ControlFlow::Continue(()),
        };
        self.engine().fast_wait(|engine, polls| engine.protocol.find_fast(&mut engine.transport, polls, look));
    }

    /// Waits for the request, and ends it.
    #[inline(always)]
    pub fn wait(self) -> Result<Completion> {
        if !self.engine().is_gate_open() {
            self.current_use().into_iter().for_each(task::glance_at);
        }
        wait::for_request(
            self,
            #[inline(always)]
            || self.try_end(Ending::Finish),
        )
    }

    /// The fast path of [`test`](Self::test), for a send or a receive that is to be finished.
    #[inline(always)]
    pub fn test_fast(self) -> Option<Tested<Status>> {
        Engine::if_started(0)?.fast_test(|protocol| protocol.requests.look_at(self))
    }

    /// Makes progress, and ends the request if it is complete.
    pub fn test(self, ending: Ending) -> Result<Option<Completion>> {
        wait::once(self.engine(), || self.try_end(ending)).transpose()
    }

    /// Starts a persistent request.
    ///
    /// # Safety
    /// As for [`OwnedRequest::into_raw`], since the operation has no owner.
    #[allow(unsafe_code)]
    pub unsafe fn start(self) -> Result<()> {
        let plan = self.engine().with(|engine| match engine.protocol.requests.held(self) {
            Some(State::Persistent { plan, active: None, .. }) => Ok(plan.clone()),
            Some(State::Persistent { .. }) => Err(error!(Request, "the request is still active; complete it first")),
            _ => Err(error!(Request, "the request is not a persistent one")),
        })?;
        let started = plan.start()?.release();
        self.engine().with(|engine| match engine.protocol.requests.held(self) {
            Some(State::Persistent { active, .. }) => *active = Some(started),
            _ => engine.protocol.requests.detach(started),
        });
        Ok(())
    }

    /// Starts one use of a persistent request, for an owner that sees to it that no other is under way.
    pub fn start_owned(self) -> Result<OwnedRequest> {
        let plan = self.engine().with(|engine| match engine.protocol.requests.held(self) {
            Some(State::Persistent { plan, active: None, .. }) => Ok(plan.clone()),
            _ => Err(unknown()),
        });
        plan?.start()
    }

    /// Cancels the operation, if it has not yet been matched. A collective goes on, even one that is only a receive.
    pub fn cancel(self) -> Result<()> {
        let general = self.engine().with(|engine| {
            let target = match engine.protocol.requests.held(self) {
                Some(State::General { callbacks, complete }) => return Ok(Some((callbacks.clone(), *complete))),
                Some(State::Persistent { plan, active: Some(_) }) if plan.is_partitioned() => {
                    return Err(is_active_partitioned("cancelled"));
                }
                Some(State::Persistent { active, .. }) => active.unwrap_or(Self::COMPLETE),
                None if self != Self::COMPLETE => return Err(unknown()),
                _ => self,
            };
            if !engine.protocol.awaits_collective(target) {
                engine.protocol.cancel(&mut engine.transport, target);
            }
            engine.wake_threads();
            Ok(None)
        })?;
        general.map_or(Ok(()), |(callbacks, complete)| callbacks.cancel(complete))
    }

    /// Lets go of the request. Its operation goes on.
    pub fn free(self) -> Result<()> {
        let removed = self.engine().with(|engine| {
            let slab = &mut engine.protocol.requests;
            match slab.held(self) {
                None if self != Self::COMPLETE => return Err(unknown()),
                Some(State::General { complete: true, .. }) => return Ok(Some(slab.remove(self))),
                Some(State::Persistent { plan, active: Some(_) }) if plan.is_partitioned() => {
                    return Err(is_active_partitioned("freed"));
                }
                Some(&mut State::Persistent { active, .. }) => {
                    active.into_iter().for_each(|active| slab.detach(active));
                    return Ok(Some(slab.remove(self)));
                }
                _ => slab.detach(self),
            }
            Ok(None)
        })?;
        if let Some(State::General { callbacks, .. }) = removed { callbacks.free() } else { Ok(()) }
    }

    /// Has each round of progress call a function, for as long as a generalised request is not complete.
    pub fn poll_general(self, mut poll: impl FnMut() + Send + 'static) -> Result<()> {
        /// Nothing wakes a thread for what the function looks at, so it counts as progress often enough that none sleeps.
        const AWAKE: Duration = Duration::from_micros(200);
        let incomplete = move || {
            self.engine().with(|engine| match engine.protocol.requests.get(self) {
                Some(State::General { callbacks, complete: false }) => Some(Arc::as_ptr(callbacks).addr()),
                _ => None,
            })
        };
        // The first poll of a task is at once, when the program has yet to get the handle.
        let (own, mut last) = (incomplete(), None::<Instant>);
        let task = task::on(move || {
            if own.is_none() || incomplete() != own {
                return ControlFlow::Break(Outcome::EMPTY);
            }
            last.iter().for_each(|_| poll());
            let has_moved = last.is_none_or(|last| last.elapsed() > AWAKE);
            last = last.filter(|_| !has_moved).or_else(|| Some(Instant::now()));
            ControlFlow::Continue(task::Trigger::Watch { awaited: Envelope::default(), has_moved })
        });
        task::spawn(self.engine(), task)?.release().free()
    }

    /// Tells that the operation of a generalised request is complete.
    pub fn complete_general(self) -> Result<()> {
        let removed = self.engine().with(|engine| {
            let Some(State::General { complete: complete @ false, .. }) = engine.protocol.requests.get(self) else {
                return Err(error!(Request, "the request is not a generalised one that has yet to complete"));
            };
            *complete = true;
            engine.wake_threads();
            Ok(engine.protocol.requests.is_detached(self).then(|| engine.protocol.requests.remove(self)))
        })?;
        if let Some(State::General { callbacks, .. }) = removed { callbacks.free() } else { Ok(()) }
    }
}
