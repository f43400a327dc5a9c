//! Looking at a message before receiving it, and so receiving one of any length.

use std::fmt;
use std::marker::PhantomData;

use mpi_base::peer::PROC_NULL;
use mpi_base::{Result, error};
use mpi_chapters::point_to_point::probe;
use mpi_memory::Buffer;

use super::request::Request;
use crate::call::{RustCall, call, without_unwinding};
use crate::communicator::Communicator;
use crate::data::DataMut;
use crate::data::lend::lend_mut;
use crate::data::message::{Message, blank, size_of_item};
use crate::rank::{Source, pattern};
use crate::request::flight::{Fate, Flight, finish};
use crate::status::{Expected, Status};

/// What a probe tells of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Envelope(mpi_engine::Status);

impl Envelope {
    /// The sender's rank; `usize::MAX` if the source was nobody.
    pub fn source(&self) -> usize {
        if self.0.source == PROC_NULL { usize::MAX } else { self.0.source as usize }
    }

    /// Its tag.
    pub fn tag(&self) -> i32 {
        self.0.tag
    }

    /// How many items it has, if it can be received as that type.
    #[doc(alias = "MPI_Get_elements")]
    pub fn count<T: Message>(&self) -> Option<usize> {
        Expected::of::<T>().admit(self.0).ok().map(|status| status.count)
    }
}

/// A message that a probe has set aside, so that no other thread can receive it. Dropping it discards it.
#[doc(alias = "MPI_Message")]
#[must_use = "dropping it discards the message"]
pub struct Matched<'job> {
    message: probe::Message,
    call: RustCall,
    job: PhantomData<&'job ()>,
}

impl<'job> Matched<'job> {
    /// What it is.
    pub fn envelope(&self) -> Envelope {
        Envelope(self.message.status())
    }

    fn take(&mut self) -> probe::Message {
        std::mem::replace(&mut self.message, probe::Message::FROM_NOBODY)
    }

    pub(crate) fn receive_as<T: Message>(
        mut self,
        buffer: &mut (impl DataMut<Item = T> + ?Sized),
        expected: Expected,
    ) -> Result<Status> {
        lend_mut(buffer, |buffer| expected.conclude(finish(self.take().start_receive(buffer)?)))
    }

    pub(crate) fn receive_vec_as<T: Message>(self, expected: Expected) -> Result<(Vec<T>, Status)> {
        let mut data = blank(self.message.status().bytes.div_ceil(size_of_item::<T>()))?;
        self.receive_as(&mut data, expected).map(|status| (data, status))
    }

    /// Receives it into the start of `buffer`.
    #[doc(alias = "MPI_Mrecv")]
    #[track_caller]
    pub fn receive<T: Message>(self, buffer: &mut (impl DataMut<Item = T> + ?Sized)) -> Result<Status> {
        call("receive", || self.receive_as(buffer, Expected::of::<T>()))
    }

    /// Receives it into a new vector.
    #[track_caller]
    pub fn receive_vec<T: Message>(self) -> Result<(Vec<T>, Status)> {
        call("receive_vec", || self.receive_vec_as(Expected::of::<T>()))
    }

    /// Starts to receive it into a new vector.
    #[doc(alias = "MPI_Imrecv")]
    #[track_caller]
    pub fn start_receive<T: Message>(mut self) -> Result<Request<'job, T>> {
        let buffer = call("start_receive", || blank(self.message.status().bytes.div_ceil(size_of_item::<T>())))?;
        Request::receiving(RustCall::here("start_receive"), buffer, |bytes| self.take().start_receive(bytes))
    }
}

impl Drop for Matched<'_> {
    /// Its sender may be waiting for a receive.
    fn drop(&mut self) {
        if !self.message.is_from_nobody()
            && let Ok(request) = without_unwinding(|| self.take().start_receive(Buffer::EMPTY))
        {
            Flight::new(request, Fate::Local, self.call).abandon(|| (0, ()));
        }
    }
}

impl fmt::Debug for Matched<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Matched").field(&self.envelope()).finish()
    }
}

fn found<T>(found: Option<T>) -> T {
    found.expect("a blocking probe finds a message")
}

impl<'job> Communicator<'job> {
    #[track_caller]
    fn look(&self, name: &'static str, source: Source, tag: Option<i32>, blocks: bool) -> Result<Option<Envelope>> {
        call(name, || {
            let (source, tag) = pattern(source, tag)?;
            Ok(without_unwinding(|| self.inner.probe(source, tag, blocks))?.map(Envelope))
        })
    }

    #[track_caller]
    fn set_aside(
        &self,
        name: &'static str,
        source: Source,
        tag: Option<i32>,
        blocks: bool,
    ) -> Result<Option<Matched<'job>>> {
        let here = RustCall::here(name);
        call(name, || {
            let (source, tag) = pattern(source, tag)?;
            let message = without_unwinding(|| self.inner.matched_probe(source, tag, blocks))?;
            Ok(message.map(|message| Matched { message, call: here, job: PhantomData }))
        })
    }

    /// Waits for a message that a receive would get, and leaves it where it is.
    #[doc(alias = "MPI_Probe")]
    #[track_caller]
    pub fn probe(&self, source: impl Into<Source>, tag: impl Into<Option<i32>>) -> Result<Envelope> {
        self.look("probe", source.into(), tag.into(), true).map(found)
    }

    /// As [`probe`](Self::probe), if there is one now.
    #[doc(alias = "MPI_Iprobe")]
    #[track_caller]
    pub fn try_probe(&self, source: impl Into<Source>, tag: impl Into<Option<i32>>) -> Result<Option<Envelope>> {
        self.look("try_probe", source.into(), tag.into(), false)
    }

    /// Waits for a message that a receive would get, and sets it aside.
    #[doc(alias = "MPI_Mprobe")]
    #[track_caller]
    pub fn matched_probe(&self, source: impl Into<Source>, tag: impl Into<Option<i32>>) -> Result<Matched<'job>> {
        self.set_aside("matched_probe", source.into(), tag.into(), true).map(found)
    }

    /// As [`matched_probe`](Self::matched_probe), if there is one now.
    #[doc(alias = "MPI_Improbe")]
    #[track_caller]
    pub fn try_matched_probe(
        &self,
        source: impl Into<Source>,
        tag: impl Into<Option<i32>>,
    ) -> Result<Option<Matched<'job>>> {
        self.set_aside("try_matched_probe", source.into(), tag.into(), false)
    }

    /// Receives a message of any length.
    #[track_caller]
    pub fn receive_vec<T: Message>(
        &self,
        source: impl Into<Source>,
        tag: impl Into<Option<i32>>,
    ) -> Result<(Vec<T>, Status)> {
        let (source, tag) = (source.into(), tag.into());
        call("receive_vec", || self.matched_probe(source, tag)?.receive_vec())
    }

    /// Receives a string, which [`send`](Self::send) takes as it is. Bytes that are not UTF-8 are an error.
    #[track_caller]
    pub fn receive_string(&self, source: impl Into<Source>, tag: impl Into<Option<i32>>) -> Result<(String, Status)> {
        let (source, tag) = (source.into(), tag.into());
        call("receive_string", || {
            let (bytes, status) = self.receive_vec(source, tag)?;
            let refuse = |cause: std::string::FromUtf8Error| {
                error!(Type, "the message from rank {} is no string: {cause}", status.source)
                    .with_buffer(cause.into_bytes())
            };
            Ok((String::from_utf8(bytes).map_err(refuse)?, status))
        })
    }
}
