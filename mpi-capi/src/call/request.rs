//! Completing, starting and cancelling requests.

use mpi_base::ErrorClass;
use mpi_base::{Error, Result, error};
use mpi_chapters::binding::{self, Completion, Ending, Patience, Request, Requests, Status, Tally};

use crate::abi;
use crate::argument::{Counted, Handle, HandleSlot, Handles, Numbers, Slot, Statuses};
use crate::object::request_of;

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

#[inline(always)]
pub fn wait(request: One, status: Statuses) -> Result<()> {
    let completion = match unless_null(request.handle())? {
        Some(live) => live.wait()?,
        None => Completion::INACTIVE,
    };
    conclude(Some(request), completion, status)
}

fn test_one(handle: Handle<abi::Request>, place: Option<One>, flag: Slot, status: Statuses) -> Result<()> {
    let ending = if place.is_some() { Ending::Finish } else { Ending::Keep };
    let found = unless_null(handle)?.map_or(Ok(Some(Completion::INACTIVE)), |live| live.test(ending))?;
    flag.set(found.is_some())?;
    found.map_or(Ok(()), |completion| conclude(place, completion, status))
}

pub fn test(request: One, flag: Slot, status: Statuses) -> Result<()> {
    test_one(request.handle(), Some(request), flag, status)
}

pub fn request_get_status(request: Handle<abi::Request>, flag: Slot, status: Statuses) -> Result<()> {
    test_one(request, None, flag, status)
}

/// The arrays of a call on several requests, which fill up as requests end.
struct Batch {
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

impl Batch {
    #[inline(always)]
    fn new(Counted { array: requests, length }: Many, statuses: Statuses) -> Result<Self> {
        let count = length.count()?;
        if count > 0 {
            binding::world().and_then(|_| requests.at(0))?;
        }
        Ok(Self {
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
            self.statuses
                .update(self.ended, |status| status.error = error.as_ref().map_or(abi::SUCCESS, abi::error_code));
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

impl Requests for Batch {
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
    fn ended(&mut self, index: usize, Completion { outcome, freed, inactive }: Completion) -> Result<()> {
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
    fn end_while(&mut self, first: usize, mut end: impl FnMut(Request) -> Option<Status>) -> usize {
        let Self { requests, statuses, .. } = *self;
        let mut index = first;
        let count = if self.first_error.is_none() && self.indices.is_none() { self.count } else { first };
        while index < count
            && let Ok(slot) = requests.at(index)
            && let Some(request) = request_of(slot.handle().raw)
            && let Some(status) = end(request)
        {
            _ = slot.set(abi::REQUEST_NULL);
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
pub fn wait_all(requests: Many, statuses: Statuses) -> Result<()> {
    let mut batch = Batch { reports_success: true, ..Batch::new(requests, statuses)? };
    Patience::Wait.end_all(&mut batch).and_then(|_| batch.into_result())
}

pub fn test_all(requests: Many, flag: Slot, statuses: Statuses, ending: Ending) -> Result<()> {
    let mut batch = Batch::new(requests, statuses)?;
    flag.set(Patience::Test(ending).end_all(&mut batch)?).and_then(|()| batch.into_result())
}

pub fn end_any(requests: Many, index: Slot, status: Statuses, patience: Patience, flag: Option<Slot>) -> Result<()> {
    let mut batch = Batch { reports_in_status: false, reports_success: false, ..Batch::new(requests, status)? };
    let Tally { any_active, ended } = patience.end_some(&mut batch, 1)?;
    index.set_optional((ended > 0).then_some(batch.last_index))?;
    flag.map_or(Ok(()), |flag| flag.set(ended > 0 || !any_active))?;
    if any_active { batch.into_result() } else { conclude(None, Completion::INACTIVE, status) }
}

pub fn end_some(requests: Many, ended: Slot, indices: Numbers, statuses: Statuses, patience: Patience) -> Result<()> {
    let mut batch = Batch { indices: Some(indices), ..Batch::new(requests, statuses)? };
    let tally = patience.end_some(&mut batch, usize::MAX)?;
    ended.set_optional(tally.any_active.then_some(tally.ended)).and_then(|()| batch.into_result())
}

pub fn start(request: One) -> Result<()> {
    let request = request.handle().get()?;
    // SAFETY: the caller of MPI keeps the buffers of an operation until that is complete.
    unsafe { request.start() }
}

pub fn startall(requests: Many) -> Result<()> {
    (0..requests.length.count()?).try_for_each(|index| start(requests.array.at(index)?))
}

pub fn cancel(request: One) -> Result<()> {
    request.handle().get()?.cancel()
}

pub fn request_free(request: One) -> Result<()> {
    let live = request.handle().get()?;
    let freed = live.free();
    // A request that refuses to go stays. One whose callback has failed is gone all the same.
    let stays = freed.as_ref().is_err_and(|error| error.class() == ErrorClass::Request);
    if stays { freed } else { request.set(abi::REQUEST_NULL).and(freed) }
}
