//! Sends and receives that block.

pub(crate) mod buffered;
pub(crate) mod partitioned;
pub(crate) mod probe;
pub(crate) mod request;
pub(crate) mod scope;

use mpi_base::{Result, ensure};
use mpi_chapters::point_to_point::{self as untyped, SendTag};
use mpi_engine::OwnedRequest;
use mpi_memory::Buffer;

use crate::call::call;
use crate::communicator::{Communicator, Untyped};
use crate::data::lend::{copy_of, lend, lend_mut};
use crate::data::message::{Message, blank};
use crate::data::selection::Selection;
use crate::data::{Data, DataMut};
use crate::rank::{Neighbor, Source, pattern};
use crate::status::{Expected, Status};

/// When a send is complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SendMode {
    /// When its data may change. A long one waits for its receive.
    Standard,
    /// When its receive has begun, too.
    Synchronous,
    /// At once, if a [`SendBuffer`](crate::SendBuffer) has room for a copy.
    Buffered,
    /// As a standard one. The program knows that the receive has been posted.
    Ready,
}

impl SendMode {
    #[inline(always)]
    fn untyped(self) -> untyped::SendMode {
        match self {
            Self::Standard => untyped::SendMode::Standard,
            Self::Synchronous => untyped::SendMode::Synchronous,
            Self::Buffered => untyped::SendMode::Buffered,
            Self::Ready => untyped::SendMode::Ready,
        }
    }
}

#[inline(always)]
pub(crate) fn tag_of<T: Message>(tag: i32) -> SendTag {
    SendTag { tag, checksum: Expected::of::<T>().checksum }
}

/// Tries the fast path of a standard send.
#[inline(always)]
fn has_sent(comm: &Untyped, data: &Buffer, rank: i32, tag: SendTag) -> bool {
    data.as_contiguous().and_then(|data| comm.send_fast(data, rank, tag)).is_some()
}

/// What stands for a buffer on a GPU, so that a failure there is the error of its send or receive.
#[inline(always)]
fn fallible(buffer: &Buffer) -> Option<Buffer> {
    buffer.is_on_gpu().then(|| buffer.clone().fallible())
}

#[inline(always)]
fn start_send(comm: &Untyped, mode: SendMode, data: &Buffer, rank: i32, tag: SendTag) -> Result<OwnedRequest> {
    #[inline(never)]
    fn in_full(comm: &Untyped, mode: SendMode, data: &Buffer, rank: i32, tag: SendTag) -> Result<OwnedRequest> {
        comm.start_send(mode.untyped(), fallible(data).as_ref().unwrap_or(data), rank, tag)
    }
    match mode {
        SendMode::Standard if has_sent(comm, data, rank, tag) => Ok(OwnedRequest::COMPLETE),
        _ => in_full(comm, mode, data, rank, tag),
    }
}

#[inline(always)]
fn start_receive(comm: &Untyped, buffer: Buffer, (source, tag): (i32, i32)) -> Result<OwnedRequest> {
    #[inline(never)]
    fn in_full(comm: &Untyped, buffer: Buffer, source: i32, tag: i32) -> Result<OwnedRequest> {
        comm.start_receive(buffer.fallible(), source, tag)
    }
    match buffer.as_contiguous().and_then(|buffer| comm.post_fast(buffer, source, tag)) {
        Some(request) => Ok(request),
        None => in_full(comm, buffer, source, tag),
    }
}

#[inline(never)]
pub(crate) fn send(comm: &Untyped, mode: SendMode, data: &Buffer, rank: i32, tag: SendTag) -> Result<()> {
    comm.send(mode.untyped(), fallible(data).as_ref().unwrap_or(data), rank, tag)
}

#[inline(never)]
fn receive(comm: &Untyped, buffer: &Buffer, (source, tag): (i32, i32), expected: Expected) -> Result<Status> {
    expected.conclude(comm.receive(fallible(buffer).as_ref().unwrap_or(buffer), source, tag)?)
}

#[inline(never)]
fn send_receive(
    comm: &Untyped,
    [data, buffer]: [&Buffer; 2],
    [to, from]: [i32; 2],
    tag: i32,
    expected: Expected,
) -> Result<Status> {
    let checksum = expected.checksum;
    expected.conclude(comm.send_receive((data, to, SendTag { tag, checksum }), (buffer, from, tag))?)
}

impl Communicator<'_> {
    /// Sends a message. A long one waits for its receive.
    #[doc(alias = "MPI_Send")]
    #[track_caller]
    #[inline]
    pub fn send<T: Message>(
        &self,
        data: &(impl Data<Item = T> + ?Sized),
        destination: impl Into<Neighbor>,
        tag: i32,
    ) -> Result<()> {
        let (destination, tag) = (destination.into(), tag_of::<T>(tag));
        let fast = lend(data, |data| Ok(has_sent(&self.inner, &data, destination.argument()?, tag)));
        if fast.unwrap_or(false) {
            return Ok(());
        }
        call("send", || lend(data, |data| send(&self.inner, SendMode::Standard, &data, destination.argument()?, tag)))
    }

    /// As [`send`](Self::send), in any mode.
    #[doc(alias = "MPI_Ssend", alias = "MPI_Bsend", alias = "MPI_Rsend")]
    #[track_caller]
    pub fn send_with<T: Message>(
        &self,
        mode: SendMode,
        data: &(impl Data<Item = T> + ?Sized),
        destination: impl Into<Neighbor>,
        tag: i32,
    ) -> Result<()> {
        let destination = destination.into();
        call("send_with", || {
            lend(data, |data| send(&self.inner, mode, &data, destination.argument()?, tag_of::<T>(tag)))
        })
    }

    /// Receives a message into the start of `buffer`. One that is too long, or of another type, is an error.
    #[doc(alias = "MPI_Recv")]
    #[track_caller]
    #[inline]
    pub fn receive<T: Message>(
        &self,
        buffer: &mut (impl DataMut<Item = T> + ?Sized),
        source: impl Into<Source>,
        tag: impl Into<Option<i32>>,
    ) -> Result<Status> {
        let (source, tag, expected) = (source.into(), tag.into(), Expected::of::<T>());
        call("receive", || {
            let (source, tag) = pattern(source, tag)?;
            lend_mut(buffer, |buffer| {
                match buffer.as_contiguous().and_then(|it| self.inner.receive_fast(it, source, tag)) {
                    Some(status) => expected.admit(status),
                    None => receive(&self.inner, &buffer, (source, tag), expected),
                }
            })
        })
    }

    /// Receives a message of just one item.
    #[track_caller]
    pub fn receive_value<T: Message>(
        &self,
        source: impl Into<Source>,
        tag: impl Into<Option<i32>>,
    ) -> Result<(T, Status)> {
        let (source, tag) = (source.into(), tag.into());
        call("receive_value", || {
            let mut value = blank(1)?;
            let status = self.receive(&mut value, source, tag)?;
            ensure!(status.count == 1, Count, "the message has no item, but the receive needs one");
            Ok((value[0], status))
        })
    }

    /// Sends to one rank and receives from one at the same time, under one tag, which cannot deadlock in a ring.
    #[doc(alias = "MPI_Sendrecv")]
    #[track_caller]
    pub fn send_receive<T: Message>(
        &self,
        data: &(impl Data<Item = T> + ?Sized),
        destination: impl Into<Neighbor>,
        buffer: &mut (impl DataMut<Item = T> + ?Sized),
        source: impl Into<Source>,
        tag: i32,
    ) -> Result<Status> {
        let (destination, source) = (destination.into(), source.into());
        call("send_receive", || {
            let ranks = [destination.argument()?, source.argument()?];
            lend(data, |data| {
                lend_mut(buffer, |buffer| send_receive(&self.inner, [&data, &buffer], ranks, tag, Expected::of::<T>()))
            })
        })
    }

    /// As [`send_receive`](Self::send_receive), where the message that comes takes the place of the one that goes.
    #[doc(alias = "MPI_Sendrecv_replace")]
    #[track_caller]
    pub fn send_receive_in_place<T: Message>(
        &self,
        buffer: &mut (impl DataMut<Item = T> + ?Sized),
        destination: impl Into<Neighbor>,
        source: impl Into<Source>,
        tag: i32,
    ) -> Result<Status> {
        let (destination, source) = (destination.into(), source.into());
        call("send_receive_in_place", || {
            let ranks = [destination.argument()?, source.argument()?];
            lend_mut(buffer, |buffer| send_receive(&self.inner, [&buffer, &buffer], ranks, tag, Expected::of::<T>()))
        })
    }

    /// As [`send_receive`](Self::send_receive), from some items of a slice into others: an edge goes, and a halo comes.
    #[track_caller]
    pub fn send_receive_within<T: Message>(
        &self,
        slice: &mut [T],
        (sent, destination): (&Selection<T>, impl Into<Neighbor>),
        (received, source): (&Selection<T>, impl Into<Source>),
        tag: i32,
    ) -> Result<Status> {
        let (destination, source) = (destination.into(), source.into());
        call("send_receive_within", || {
            // The two may overlap.
            let (data, ranks) = (copy_of(&sent.of(slice)?)?, [destination.argument()?, source.argument()?]);
            lend_mut(&mut received.of_mut(slice)?, |buffer| {
                send_receive(&self.inner, [&data, &buffer], ranks, tag, Expected::of::<T>())
            })
        })
    }
}
