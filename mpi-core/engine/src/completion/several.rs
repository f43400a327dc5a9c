//! Waiting for, and testing, several requests at once.

use std::cell::Cell;
use std::ops::ControlFlow::{Break, Continue};

use mpi_base::{Error, Result, error};

use super::{Completion, Ending, unknown};
use crate::engine::Engine;
use crate::engine::polling::Tested;
use crate::protocol::slab::failures;
use crate::protocol::state::{Awaited, Readiness, State};
use crate::protocol::{BATCH, Protocol};
use crate::request::{OwnedRequest, Request};
use crate::status::{Outcome, Status};
use crate::wait;

/// A binding's array of requests, some of which may be null.
pub trait Requests {
    /// Its length.
    fn count(&self) -> usize;
    /// Tells it from the program's other arrays.
    fn address(&self) -> usize;
    /// The request at an index.
    fn get(&self, index: usize) -> Result<Option<Request>>;
    /// Takes note that the request at an index has ended.
    fn ended(&mut self, index: usize, completion: Completion) -> Result<()>;
    /// Offers `end` the requests from an index on, for as long as it ends each with success, and takes note of that.
    /// That also tells whether the request is freed. It gives the next index, and may stop early.
    fn end_while(&mut self, index: usize, _end: impl FnMut(Request) -> Option<(Status, bool)>) -> usize {
        index
    }
}

/// A search of a longer array begins where the last one has stopped. In a shorter one the lowest index comes first,
/// which some programs count on.
const SEARCHED_FROM_THE_START: usize = 256;

/// Where the last search of an array has stopped. A program that polls an array would otherwise have the requests that
/// have ended passed again in each call.
fn with_bookmark<T>(requests: &impl Requests, work: impl FnOnce(&Cell<usize>) -> T) -> T {
    thread_local!(static BOOKMARKS: [Cell<usize>; 16] = const { [const { Cell::new(0) }; 16] });
    BOOKMARKS.with(|all| work(&all[requests.address().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 60]))
}

/// The indices of a long array. Requests tend to complete in their order, or in the reverse. So they go outwards from the
/// bookmark, to both sides in turn.
fn outwards(requests: &impl Requests) -> impl Iterator<Item = usize> {
    let count = requests.count();
    let start = with_bookmark(requests, Cell::get).min(count.saturating_sub(1));
    (0..count).map(move |step| {
        let index = if step % 2 == 1 { start + step.div_ceil(2) } else { start + count - step / 2 };
        if index < count { index } else { index - count }
    })
}

/// The engine to wait on: that of some request in the array.
#[inline]
fn engine_of(requests: &impl Requests) -> &'static Engine {
    if !Engine::has_siblings() {
        return Engine::first();
    }
    let mut some = outwards(requests).take(SEARCHED_FROM_THE_START).filter_map(|index| requests.get(index).ok()?);
    some.find(|&request| request != Request::COMPLETE).unwrap_or(Request::COMPLETE).engine()
}

/// What the searches of one call have seen.
#[derive(Default)]
struct Survey {
    /// Whether any request of the last search is active.
    any_active: bool,
    /// A bit for each engine on which it has found one pending.
    engines: u32,
}

impl Survey {
    /// Begins a search. The call makes progress on one engine, so this serves the others that it waits for.
    #[inline]
    fn restart(&mut self, own: &Engine) -> &mut Self {
        let others = std::mem::take(self).engines & !(1 << own.number());
        if others != 0 {
            for engine in Engine::all().filter(|engine| others >> engine.number() & 1 != 0) {
                if !wait::progress(engine) {
                    engine.with(|engine| engine.protocol.count_idle_call(&mut engine.transport));
                }
            }
        }
        self
    }
}

/// Whether a call waits for its requests, or only tests them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    /// It waits, and then finishes them.
    Wait,
    /// It returns at once.
    Test(Ending),
}

/// What became of a call that ends some of its requests.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Tally {
    /// Whether any was active.
    pub any_active: bool,
    /// How many it ended.
    pub ended: usize,
}

impl Patience {
    fn ending(self) -> Ending {
        match self {
            Self::Wait => Ending::Finish,
            Self::Test(ending) => ending,
        }
    }

    /// Ends all the requests, in order, or none. True if it did.
    ///
    /// Once one has failed by a death or a revocation, it ends those that are complete and leaves the others pending.
    /// What they wait for may never come until the program has heard of that.
    #[inline(always)]
    pub fn end_all(self, requests: &mut impl Requests) -> Result<bool> {
        // With no requests, MPI need not have started.
        if requests.count() == 0 {
            return Ok(true);
        }
        if self != Self::Wait {
            let (engine, mut survey) = (engine_of(requests), Survey::default());
            let mut pending = || find_any(requests, Readiness::Pending, survey.restart(engine));
            if wait::once(engine, || pending().map(|first| first.is_none().then_some(())).transpose())
                .transpose()?
                .is_none()
            {
                let has_failed = failures() != 0 && has_fault(requests, 0);
                return if has_failed { self.end_rest(requests, 0) } else { Ok(false) };
            }
        }
        let (mut index, mut known_failures) = (0, 0);
        loop {
            if self == Self::Wait {
                index = end_fast(requests, index).unwrap_or(index);
            }
            if index == requests.count() {
                return Ok(true);
            }
            let completion = match requests.get(index)? {
                Some(request) => wait::for_request(
                    request,
                    #[inline(always)]
                    || {
                        let has_news = || std::mem::replace(&mut known_failures, failures()) != known_failures;
                        let ended = request.try_end(self.ending());
                        (ended.is_some() || ({ has_news }() && has_fault(requests, index))).then_some(ended)
                    },
                ),
                None => Some(Ok(Completion::INACTIVE)),
            };
            let Some(completion) = completion.transpose()? else { return self.end_rest(requests, index) };
            if completion.outcome.error.as_ref().is_some_and(Error::is_fault) {
                let is_ended = !completion.is_pending();
                requests.ended(index, completion)?;
                return self.end_rest(requests, index + 1).map(|are_ended| is_ended && are_ended);
            }
            requests.ended(index, completion)?;
            index += 1;
        }
    }

    /// Ends those from an index on that are complete, and marks the others as pending. True if there are none of those.
    #[cold]
    fn end_rest(self, requests: &mut impl Requests, first: usize) -> Result<bool> {
        let mut are_ended = true;
        for index in first..requests.count() {
            let pending = || Completion::new(Err(error!(Pending, "another request has failed")).into(), false);
            let completion = match requests.get(index)? {
                Some(request) => request.try_end(self.ending()).transpose()?.unwrap_or_else(pending),
                None => Completion::INACTIVE,
            };
            are_ended &= !completion.is_pending();
            requests.ended(index, completion)?;
        }
        Ok(are_ended)
    }

    /// Ends up to `most` of the requests that are complete.
    pub fn end_some(self, requests: &mut impl Requests, most: usize) -> Result<Tally> {
        let mut tally = Tally { any_active: false, ended: 0 };
        if requests.count() == 0 {
            return Ok(tally);
        }
        match self.end_first_fast(requests, most) {
            Some(Tested::Found((index, status))) => {
                requests.ended(index, Completion::new(Outcome { status, error: None }, true))?;
                return Ok(Tally { any_active: true, ended: 1 });
            }
            Some(Tested::InVain) => return Ok(Tally { any_active: true, ended: 0 }),
            None => {}
        }
        let engine = engine_of(requests);
        if most > 1 || requests.count() > SEARCHED_FROM_THE_START {
            // Without this, one request that is always complete would starve those that need progress. The call may look
            // at every request, so it first receives enough to be worth that.
            let mut rounds = requests.count().div_ceil(BATCH);
            while rounds > 0 && wait::progress(engine) {
                rounds -= 1;
            }
        }
        let mut survey = Survey::default();
        let mut look = || {
            let first = match most {
                1 => find_any(requests, Readiness::Complete, survey.restart(engine)),
                _ => find(requests, 0..requests.count(), Readiness::Complete, survey.restart(engine)),
            };
            tally.any_active = survey.any_active;
            (!matches!(first, Ok(None)) || !tally.any_active).then_some(first)
        };
        let mut next = if self == Self::Wait {
            wait::until(engine, look)
        } else {
            wait::once(engine, &mut look).unwrap_or(Ok(None))
        }?;
        while let Some((index, request)) = next {
            if let Some(completion) = request.try_end(self.ending()) {
                requests.ended(index, completion?)?;
                tally.ended += 1;
            }
            let rest = index + 1..requests.count();
            next = if tally.ended < most { find(requests, rest, Readiness::Complete, &mut survey)? } else { None };
        }
        Ok(tally)
    }
}

/// Whether a request from an index on has failed by a death or a revocation.
#[cold]
fn has_fault(requests: &impl Requests, first: usize) -> bool {
    let live = (first..requests.count()).filter_map(|index| requests.get(index).ok()?);
    live.filter_map(Request::current_use).any(|request| {
        request.engine().inspect(|protocol| match protocol.requests.peek(request) {
            Some(State::Done(outcome)) => outcome.error.as_ref().is_some_and(Error::is_fault),
            state => matches!(state, Some(State::Stalled(..))),
        })
    })
}

/// Ends requests from `index` on as [`Request::wait_fast`] would, and gives the index of the first that needs more.
#[inline(always)]
fn end_fast(requests: &mut impl Requests, mut index: usize) -> Option<usize> {
    let mut engine = Engine::if_started(0)?;
    if Engine::has_siblings() {
        index = requests.end_while(index, |request| (request == Request::COMPLETE).then_some((Status::EMPTY, true)));
        let Some(Ok(Some(request))) = (index < requests.count()).then(|| requests.get(index)) else {
            return Some(index);
        };
        engine = request.engine();
    }
    let ended = engine.fast_wait(
        #[inline(always)]
        |engine, mut polls| {
            Some(requests.end_while(
                index,
                #[inline(always)]
                |request| match request {
                    Request::COMPLETE => Some((Status::EMPTY, true)),
                    request => match engine.protocol.await_fast(&mut engine.transport, request, &mut polls) {
                        Some(status) => Some((status, true)),
                        None => Some((
                            engine.protocol.await_use_fast(&mut engine.transport, request, &mut { polls })?,
                            false,
                        )),
                    },
                },
            ))
        },
    );
    Some(ended.unwrap_or_else(|| end_successes(engine, requests, index)))
}

impl Patience {
    /// Ends the first request of a short array that is complete, or soon is. It must have succeeded, and those before it
    /// must be under way. A test that may end `most` of them, if that is several, only finds out that none is complete.
    #[inline(always)]
    fn end_first_fast(self, requests: &impl Requests, most: usize) -> Option<Tested<(usize, Status)>> {
        let search = |protocol: &mut Protocol| {
            let mut any_active = false;
            for index in 0..requests.count() {
                match requests.get(index) {
                    Ok(None) => {}
                    Ok(Some(request)) if protocol.requests.is_under_way(request) => any_active = true,
                    Ok(Some(request)) if most == 1 => {
                        return protocol.requests.look_at(request).map_break(|status| Some((index, status?)));
                    }
                    _ => return Break(None),
                }
            }
            if any_active { Continue(()) } else { Break(None) }
        };
        let engine = Engine::if_started(0).filter(|_| requests.count() <= SEARCHED_FROM_THE_START)?;
        match self {
            Self::Wait if most == 1 => engine.fast_wait(
                #[inline(always)]
                |engine, polls| engine.protocol.find_fast(&mut engine.transport, polls, search).map(Tested::Found),
            ),
            Self::Test(Ending::Finish) => engine.fast_test(search),
            Self::Wait | Self::Test(Ending::Keep) => None,
        }
    }
}

/// Operations that have owners. `request` gives that of one which may end here, and `ended` hears of its success.
struct Owned<'a, T, R, E> {
    operations: &'a mut [T],
    request: R,
    ended: E,
}

impl<T, R: Fn(&mut T) -> Option<&mut OwnedRequest>, E: FnMut(&T, Status)> Owned<'_, T, R, E> {
    #[inline(always)]
    fn end_while(&mut self, mut end: impl FnMut(Request) -> Option<Status>) -> usize {
        let Self { operations, request, ended } = self;
        let is_ended = |operation: &mut T| {
            let owned = request(operation)?;
            let status = if owned.has_ended() { Status::EMPTY } else { end(owned.0)? };
            owned.0 = Request::COMPLETE;
            ended(operation, status);
            Some(())
        };
        operations.iter_mut().map_while(is_ended).count()
    }
}

/// Ends the first of some operations under one lock, for as long as each is of that engine and succeeds soon, and gives their
/// number. `ended` runs under that lock.
#[inline(always)]
pub fn finish_successes<T>(
    operations: &mut [T],
    request: impl Fn(&mut T) -> Option<&mut OwnedRequest>,
    ended: impl FnMut(&T, Status),
) -> usize {
    let engine = match Engine::has_siblings() {
        true => {
            let mut requests = operations.iter_mut().map_while(&request).map(|owned| owned.0);
            requests.find(|&request| request != Request::COMPLETE).unwrap_or(Request::COMPLETE).engine()
        }
        false => Engine::first(),
    };
    let mut owned = Owned { operations, request, ended };
    let count = engine.fast_wait(
        #[inline(always)]
        |engine, mut polls| {
            Some(owned.end_while(|it| engine.protocol.await_fast(&mut engine.transport, it, &mut polls)))
        },
    );
    count.unwrap_or_else(|| {
        let slab = &mut engine.lock().protocol.requests;
        owned.end_while(|request| slab.take_success(request))
    })
}

/// As [`end_fast`], for those that have succeeded already. It takes the lock once, for threads that take turns at it.
#[inline(never)]
fn end_successes(engine: &Engine, requests: &mut impl Requests, index: usize) -> usize {
    let slab = &mut engine.lock().protocol.requests;
    requests.end_while(index, |request| {
        Some((if request == Request::COMPLETE { Status::EMPTY } else { slab.take_success(request)? }, true))
    })
}

/// Some request that stands as `wanted`. If there is none, it notes whether any is active.
fn find_any(requests: &impl Requests, wanted: Readiness, survey: &mut Survey) -> Result<Option<(usize, Request)>> {
    if requests.count() <= SEARCHED_FROM_THE_START {
        return find(requests, 0..requests.count(), wanted, survey);
    }
    let found = find(requests, outwards(requests), wanted, survey)?;
    if let Some((index, _)) = found {
        with_bookmark(requests, |bookmark| bookmark.set(index));
    }
    Ok(found)
}

/// The first request at one of some indices that stands as `wanted`. It notes whether any up to there is active.
fn find(
    requests: &impl Requests,
    indices: impl Iterator<Item = usize>,
    wanted: Readiness,
    survey: &mut Survey,
) -> Result<Option<(usize, Request)>> {
    let mut locked = None;
    for index in indices {
        let Some(request) = requests.get(index)? else { continue };
        let mut readiness = Readiness::Complete;
        if request != Request::COMPLETE {
            // No thread holds two engines at a time.
            locked.take_if(|(number, _)| *number != request.side_engine());
            let (_, engine) = locked.get_or_insert_with(|| (request.side_engine(), request.engine().lock()));
            readiness = engine.protocol.requests.readiness(request).ok_or_else(unknown)?;
            survey.engines |= u32::from(readiness == Readiness::Pending) << request.side_engine().unwrap_or(0);
            if readiness == Readiness::Pending && !survey.any_active {
                engine.protocol.requests.awaited = Awaited::Request(request);
            }
        }
        survey.any_active |= readiness != Readiness::Inactive;
        if readiness == wanted {
            return Ok(Some((index, request)));
        }
    }
    Ok(None)
}
