//! Reads and writes in all their forms, and the pointers that they move.

use std::mem::discriminant;
use std::sync::Arc;

use mpi_base::{Result, ensure, error};
use mpi_engine::{Outcome, OwnedRequest, Request, Status, task, wait};
use mpi_memory::Buffer;

use super::two_phase::Exchange;
use super::{File, Values, View};
use crate::collective::Lifetime;
use crate::collective::agreement::{agree, require_same};
use crate::collective::census::gather;
use crate::collective::comm_team::CommTeam;

#[derive(Clone, Copy)]
enum Pointer {
    Explicit(i64),
    Individual,
    Shared,
}

/// The form of an access: its direction, where it begins, and whether all ranks make it.
#[derive(Clone, Copy)]
pub struct Transfer {
    writes: bool,
    pointer: Pointer,
    collective: bool,
}

impl Transfer {
    /// A read at the individual pointer.
    pub const READ: Self = Self { writes: false, pointer: Pointer::Individual, collective: false };
    /// A write at the individual pointer.
    pub const WRITE: Self = Self { writes: true, ..Self::READ };

    /// Whether all ranks do it together.
    pub fn is_collective(self) -> bool {
        self.collective
    }

    /// The same at an offset.
    pub fn at(self, offset: i64) -> Self {
        Self { pointer: Pointer::Explicit(offset), ..self }
    }

    /// The same at the shared pointer.
    pub fn shared(self) -> Self {
        Self { pointer: Pointer::Shared, ..self }
    }

    /// The same on all ranks together; at the shared pointer, in their order.
    pub fn all(self) -> Self {
        Self { collective: true, ..self }
    }

    fn is_like(self, other: Self) -> bool {
        self.writes == other.writes && discriminant(&self.pointer) == discriminant(&other.pointer)
    }
}

/// What the offset of a seek counts from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Whence {
    /// The start of the view.
    Start,
    /// The pointer.
    Current,
    /// The end of the file.
    End,
}

/// An access that has its place.
struct Access {
    view: Arc<View>,
    position: i64,
    values: Values,
    /// The data as it is in the file.
    stored: Buffer,
    writes: bool,
}

impl Access {
    /// The status, once so many bytes of the file have moved.
    fn conclude(&self, len: usize) -> Result<Status> {
        let bytes = if self.writes {
            self.values.buffer.len()
        } else {
            self.view.datarep.decode(&self.stored, len, &self.values)?
        };
        Ok(Status { bytes, ..Status::EMPTY })
    }
}

impl File {
    /// Refuses a form that the mode rules out, as it does on all ranks.
    fn admit(&self, how: Transfer) -> Result<()> {
        if how.writes { self.mode.require_writing() } else { self.mode.require_reading() }?;
        if !matches!(how.pointer, Pointer::Shared) {
            self.mode.require_seeking()?;
        }
        if how.collective { self.require_no_split() } else { Ok(()) }
    }

    /// Converts the data, finds its place and moves the pointer past it.
    fn prepare(&self, how: Transfer, values: Result<Values>) -> Result<Access> {
        let view = self.view();
        let writes = how.writes;
        let converted = values.and_then(|values| {
            let stored = if writes { view.datarep.encode(&values) } else { view.datarep.room_for(&values) }?;
            ensure!(!writes || stored.is_empty() || !view.is_empty(), Type, "the view's filetype has no room for data");
            Ok((view.etypes_in(stored.len())?, values, stored))
        });
        let in_order = matches!(how.pointer, Pointer::Shared) && how.collective;
        let turn = in_order.then(|| self.take_turn(converted.as_ref().map_or(0, |(etypes, ..)| *etypes)));
        let (etypes, values, stored) = converted?;
        let position = match how.pointer {
            Pointer::Explicit(offset) => offset,
            Pointer::Shared => turn.unwrap_or_else(|| self.shared.advance(etypes))?,
            Pointer::Individual => {
                let mut state = self.state.lock();
                let position = state.position;
                view.region(position, stored.len())?;
                state.position = position.saturating_add(etypes);
                position
            }
        };
        view.region(position, stored.len())?;
        Ok(Access { view, position, values, stored, writes })
    }

    /// Moves the shared pointer past the data of all ranks, and gives where this rank's begins.
    fn take_turn(&self, etypes: i64) -> Result<i64> {
        let all = gather(&self.comm, [etypes])?.into_flattened();
        let rank = self.comm.rank();
        let sum = |counts: &[i64]| counts.iter().fold(0, |sum: i64, &count| sum.saturating_add(count));
        let first = agree(&self.comm, if rank == 0 { self.shared.advance(sum(&all)) } else { Ok(0) })?;
        Ok(gather(&self.comm, [first])?[0][0].saturating_add(sum(&all[..rank])))
    }

    fn independent(&self, access: &Access) -> Result<Status> {
        let region = access.view.region(access.position, access.stored.len())?;
        access.conclude(self.storage.move_region(region, &access.stored, access.writes, self.is_atomic())?)
    }

    /// A rank whose access is in error takes part with no data, so that the others do not wait for it.
    async fn collective(&self, tag: i32, writes: bool, access: Option<&Access>) -> Result<Status> {
        let team = CommTeam::within(&self.comm, tag)?;
        let view = self.view();
        let hints = self.state.lock().hints;
        let data = access.map_or(Buffer::EMPTY, |access| access.stored.clone());
        let region = view.region(access.map_or(0, |access| access.position), data.len())?;
        let exchange = Exchange {
            team: &team,
            storage: &self.storage,
            candidates: &self.aggregators,
            aggregators: self.aggregator_count(hints),
            stripe: hints.stripe,
            merging: hints.merging[usize::from(writes)],
            atomic: self.is_atomic(),
            writes,
        };
        let moved = exchange.run(region, &data).await;
        let len = moved.and_then(|len| team.verdict().map(|()| len))?;
        access.map_or(Ok(Status::EMPTY), |access| access.conclude(len))
    }

    /// Reads or writes.
    pub fn transfer(&self, how: Transfer, values: Result<Values>) -> Result<Status> {
        self.admit(how)?;
        let access = self.prepare(how, values);
        if !how.collective || self.comm.size() == 1 {
            return self.independent(&access?);
        }
        let status = wait::block_on(
            self.comm.engine(),
            self.collective(self.comm.next_tag(Lifetime::Once), how.writes, access.as_ref().ok()),
        );
        access.and(status)
    }

    fn outcome(&self, result: Result<Status>) -> Outcome {
        match result {
            Ok(status) => Outcome { status, error: None },
            Err(error) => Err(error.with_origin(Some(self.reporter.clone()))).into(),
        }
    }

    /// Starts a read or a write. One that needs no other rank is done at once, and its request tells how it went.
    pub fn start(self: &Arc<Self>, how: Transfer, values: Result<Values>) -> Result<OwnedRequest> {
        self.admit(how)?;
        let access = self.prepare(how, values);
        if !how.collective || self.comm.size() == 1 {
            return Request::finished(self.comm.engine(), self.outcome(self.independent(&access?)));
        }
        let refusal = access.as_ref().err().cloned();
        let tag = self.comm.next_tag(Lifetime::Once);
        self.state.lock().pending += 1;
        let file = scopeguard::guard(self.clone(), |file| file.state.lock().pending -= 1);
        let request = task::spawn(self.comm.engine(), async move {
            let file = file;
            let result = file.collective(tag, how.writes, access.as_ref().ok()).await;
            file.outcome(result)
        })?;
        let Some(error) = refusal else { return Ok(request) };
        // SAFETY: a rank whose access is refused takes part with no data.
        #[allow(unsafe_code)]
        unsafe { request.into_raw() }.free()?;
        Err(error)
    }

    /// Begins a split collective, and does all its work.
    pub fn begin(&self, how: Transfer, values: Result<Values>) -> Result<()> {
        let status = self.transfer(how, values)?;
        self.state.lock().split = Some((how, status));
        Ok(())
    }

    /// Ends a split collective of this form.
    pub fn end(&self, how: Transfer) -> Result<Status> {
        let split = self.state.lock().split.take_if(|(begun, _)| begun.is_like(how));
        split
            .map(|(_, status)| status)
            .ok_or_else(|| error!(Io, "no split collective of this kind has begun on the file"))
    }

    /// The individual pointer, in etypes.
    pub fn position(&self) -> Result<i64> {
        self.mode.require_seeking().map(|()| self.state.lock().position)
    }

    /// The shared pointer, in etypes.
    pub fn shared_position(&self) -> Result<i64> {
        self.mode.require_seeking().and_then(|()| self.shared.get())
    }

    fn sought(&self, offset: i64, whence: Whence, current: impl FnOnce() -> Result<i64>) -> Result<i64> {
        let from = match whence {
            Whence::Start => 0,
            Whence::Current => current()?,
            Whence::End => self.view().end(self.size()?),
        };
        let position = from.checked_add(offset).filter(|&position| position >= 0);
        position.ok_or_else(|| error!(Arg, "an offset of {offset} from position {from} leaves the view"))
    }

    /// Moves the individual pointer.
    pub fn seek(&self, offset: i64, whence: Whence) -> Result<()> {
        self.mode.require_seeking()?;
        let position = self.sought(offset, whence, || self.position())?;
        self.state.lock().position = position;
        Ok(())
    }

    /// Moves the shared pointer. All ranks call it.
    pub fn seek_shared(&self, offset: i64, whence: Result<Whence>) -> Result<()> {
        self.mode.require_seeking()?;
        let whence = agree(&self.comm, whence)?;
        let ranks = gather(&self.comm, [offset, whence as i64])?;
        require_same(ranks.iter().map(|&[offset, _]| offset), "offset")?;
        require_same(ranks.iter().map(|&[_, whence]| whence), "whence")?;
        let sought = if self.comm.rank() == 0 { self.sought(offset, whence, || self.shared.get()) } else { Ok(0) };
        self.shared.reset(&self.comm, agree(&self.comm, sought)?)
    }
}
