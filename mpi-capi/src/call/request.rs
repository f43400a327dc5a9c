//! Completing, starting and cancelling requests.

use mpi_base::ErrorClass;
use mpi_base::{Error, Result, error};
use mpi_chapters::binding::{self, Completion, Ending, Patience, Request, Requests, Status, Tally};

use crate::argument::{Counted, Handle, HandleSlot, Handles, Numbers, Slot, Statuses};
use crate::object::request_of;
use crate::watch::Tool;
use crate::{abi, last_error};

type One = HandleSlot<abi::Request>;
type Many = Counted<Handles<abi::Request>>;

#[inline(always)]
fn unless_null(handle: Handle<abi::Request>) -> Result<Option<Request>> {
    if handle.raw == abi::REQUEST_NULL { Ok(None) } else { handle.get().map(Some) }
}

#[inline(always)]
fn conclude(request: Option<One>, completion: Completion, status: Statuses) -> Result<()> {
    if let Some(request) = request.filter(|_| completion.freed) {
        request.set(abi::REQUEST_NULL)?;
    }
    if completion.inactive {
        // The standard's empty status has no error.
        status.update(0, |status| status.error = abi::SUCCESS);
    }
    status.report(completion.outcome)
}

/// Tells a tool that a call has looked at a request, and what it has found.
#[inline(always)]
fn tell(tool: &mut impl Tool, request: Option<Request>, found: Option<&Completion>) {
    if let Some(call) = tool.call() {
        call.looks_at_requests();
        request.zip(found).into_iter().for_each(|(request, completion)| call.request_ended(request, completion));
    }
}

#[inline(always)]
pub fn wait(request: One, status: Statuses, mut tool: impl Tool) -> Result<()> {
    let live = unless_null(request.handle())?;
    let completion = match live {
        Some(live) => live.wait()?,
        None => Completion::INACTIVE,
    };
    tell(&mut tool, live, Some(&completion));
    conclude(Some(request), completion, status)
}

fn test_one(
    handle: Handle<abi::Request>,
    place: Option<One>,
    flag: Slot,
    status: Statuses,
    mut tool: impl Tool,
) -> Result<()> {
    let ending = if place.is_some() { Ending::Finish } else { Ending::Keep };
    let live = unless_null(handle)?;
    let found = live.map_or(Ok(Some(Completion::INACTIVE)), |live| live.test(ending))?;
    tell(&mut tool, live, found.as_ref());
    flag.set(found.as_ref().is_some_and(|completion| !completion.is_pending()))?;
    found.map_or(Ok(()), |completion| conclude(place, completion, status))
}

pub fn test(request: One, flag: Slot, status: Statuses, tool: impl Tool) -> Result<()> {
    test_one(request.handle(), Some(request), flag, status, tool)
}

pub fn request_get_status(request: Handle<abi::Request>, flag: Slot, status: Statuses, tool: impl Tool) -> Result<()> {
    test_one(request, None, flag, status, tool)
}

/// The arrays of a call on several requests, which fill up as requests end.
struct Batch<T> {
    tool: T,
    count: usize,
    requests: Handles<abi::Request>,
    statuses: Statuses,
    indices: Option<Numbers>,
    ended: usize,
    last_index: usize,
    first_error: Option<(usize, Error)>,
    /// Whether there is a status for each request that ends, with its error.
    reports_in_status: bool,
    /// Whether it gets `MPI_SUCCESS` even if the call succeeds. The standard leaves the field alone then, but programs
    /// read it after every library's `MPI_Waitall`, and after each of Open MPI's calls with an array of statuses.
    reports_success: bool,
}

impl<T: Tool> Batch<T> {
    #[inline(always)]
    fn new(Counted { array: requests, length }: Many, statuses: Statuses, mut tool: T) -> Result<Self> {
        tell(&mut tool, None, None);
        let count = length.count()?;
        if count > 0 {
            binding::world().and_then(|_| requests.at(0))?;
        }
        Ok(Self {
            tool,
            count,
            requests,
            statuses,
            indices: None,
            ended: 0,
            last_index: 0,
            first_error: None,
            reports_in_status: true,
            reports_success: cfg!(abi = "openmpi"),
        })
    }

    #[cold]
    fn note_error(&mut self, index: usize, error: Option<Error>) {
        if self.reports_in_status {
            // The error fields are set only once the call is sure to fail.
            let unset = if self.first_error.is_none() { 0..self.ended } else { 0..0 };
            unset.for_each(|earlier| self.statuses.update(earlier, |status| status.error = abi::SUCCESS));
            let code =
                error.as_ref().map_or(abi::SUCCESS, |error| last_error::note(&format!("request {index}"), error));
            self.statuses.update(self.ended, |status| status.error = code);
        }
        self.first_error = self.first_error.take().or(error.map(|error| (index, error)));
    }

    #[inline(always)]
    fn into_result(self) -> Result<()> {
        match self.first_error {
            None => Ok(()),
            Some((_, error)) if !self.reports_in_status => Err(error),
            Some((index, error)) => {
                Err(error!(InStatus, "request {index} failed: {error}").with_origin(error.origin().cloned()))
            }
        }
    }
}

impl<T: Tool> Requests for Batch<T> {
    #[inline(always)]
    fn count(&self) -> usize {
        self.count
    }

    fn address(&self) -> usize {
        self.requests.address()
    }

    #[inline(always)]
    fn get(&self, index: usize) -> Result<Option<Request>> {
        unless_null(self.requests.at(index)?.handle())
    }

    #[inline(always)]
    fn ended(&mut self, index: usize, completion: Completion) -> Result<()> {
        if self.tool.call().is_some() {
            let request = self.get(index)?;
            tell(&mut self.tool, request, Some(&completion));
        }
        let Completion { outcome, freed, inactive } = completion;
        if freed {
            self.requests.at(index)?.set(abi::REQUEST_NULL)?;
        }
        self.statuses.update(self.ended, |status| {
            status.set(outcome.status);
            if inactive || self.reports_success {
                status.error = abi::SUCCESS;
            }
        });
        if outcome.error.is_some() || self.first_error.is_some() {
            self.note_error(index, outcome.error);
        }
        self.indices.map_or(Ok(()), |indices| indices.set(self.ended, index))?;
        self.ended += 1;
        self.last_index = index;
        Ok(())
    }

    #[inline(always)]
    fn end_while(&mut self, first: usize, mut end: impl FnMut(Request) -> Option<(Status, bool)>) -> usize {
        let Self { requests, statuses, .. } = *self;
        let mut index = first;
        let is_plain = self.first_error.is_none() && self.indices.is_none() && self.tool.call().is_none();
        let count = if is_plain { self.count } else { first };
        while index < count
            && let Ok(slot) = requests.at(index)
            && let Some(request) = request_of(slot.handle().raw)
            && let Some((status, is_freed)) = end(request)
        {
            if is_freed {
                _ = slot.set(abi::REQUEST_NULL);
            }
            // Only `MPI_Waitall` comes here.
            statuses.update(index, |place| {
                place.set(status);
                place.error = abi::SUCCESS;
            });
            index += 1;
        }
        self.ended += index - first;
        index
    }
}

#[inline(always)]
pub fn wait_all(requests: Many, statuses: Statuses, tool: impl Tool) -> Result<()> {
    let mut batch = Batch { reports_success: true, ..Batch::new(requests, statuses, tool)? };
    Patience::Wait.end_all(&mut batch).and_then(|_| batch.into_result())
}

pub fn test_all(requests: Many, flag: Slot, statuses: Statuses, ending: Ending, tool: impl Tool) -> Result<()> {
    let mut batch = Batch::new(requests, statuses, tool)?;
    flag.set(Patience::Test(ending).end_all(&mut batch)?).and_then(|()| batch.into_result())
}

pub fn end_any(
    requests: Many,
    index: Slot,
    status: Statuses,
    patience: Patience,
    flag: Option<Slot>,
    tool: impl Tool,
) -> Result<()> {
    let mut batch = Batch { reports_in_status: false, reports_success: false, ..Batch::new(requests, status, tool)? };
    let Tally { any_active, ended } = patience.end_some(&mut batch, 1)?;
    index.set_optional((ended > 0).then_some(batch.last_index))?;
    let is_stalled =
        batch.first_error.as_ref().is_some_and(|(_, error)| error.class() == ErrorClass::ProcFailedPending);
    flag.map_or(Ok(()), |flag| flag.set(ended > 0 && !is_stalled || !any_active))?;
    if any_active { batch.into_result() } else { conclude(None, Completion::INACTIVE, status) }
}

pub fn end_some(
    requests: Many,
    ended: Slot,
    indices: Numbers,
    statuses: Statuses,
    patience: Patience,
    tool: impl Tool,
) -> Result<()> {
    let mut batch = Batch { indices: Some(indices), ..Batch::new(requests, statuses, tool)? };
    let tally = patience.end_some(&mut batch, usize::MAX)?;
    ended.set_optional(tally.any_active.then_some(tally.ended)).and_then(|()| batch.into_result())
}

fn start_one(request: One, tool: &mut impl Tool) -> Result<()> {
    let request = request.handle().get()?;
    // SAFETY: the caller of MPI keeps the buffers of an operation until that is complete.
    let start = || unsafe { request.start() };
    match tool.call() {
        Some(call) => call.start(request, start),
        None => start(),
    }
}

pub fn start(request: One, mut tool: impl Tool) -> Result<()> {
    start_one(request, &mut tool)
}

pub fn startall(requests: Many, mut tool: impl Tool) -> Result<()> {
    (0..requests.length.count()?).try_for_each(|index| start_one(requests.array.at(index)?, &mut tool))
}

pub fn cancel(request: One, mut tool: impl Tool) -> Result<()> {
    let live = request.handle().get()?;
    tool.call().into_iter().for_each(|call| call.abandons(live));
    live.cancel()
}

pub fn request_free(request: One, mut tool: impl Tool) -> Result<()> {
    let live = request.handle().get()?;
    tool.call().into_iter().for_each(|call| call.abandons(live));
    let freed = live.free();
    // A request that refuses to go stays. One whose callback has failed is gone all the same.
    let stays = freed.as_ref().is_err_and(|error| error.class() == ErrorClass::Request);
    if stays {
        return freed;
    }
    tool.call().into_iter().for_each(|call| call.freed_request(live));
    request.set(abi::REQUEST_NULL).and(freed)
}
