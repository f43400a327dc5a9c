//! Reading and writing a file.

#![allow(unsafe_code)]

use std::io::SeekFrom;

use mpi_base::{Result, ensure};
use mpi_chapters::file::{Transfer, Values, Whence};
use mpi_memory::Buffer;

use super::File;
use super::part::signed;
use crate::call::{RustCall, call, resume};
use crate::data::lend::{lend, lend_mut, sink};
use crate::data::message::{Message, blank, size_of_item};
use crate::data::sealed::Readable;
use crate::data::{Data, DataMut};
use crate::request::flight::{Fate, Flight};
use crate::request::pending::Pending;
use crate::request::persistent::Vectors;

/// Where in a file an access begins. A `u64` converts to a position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum At {
    /// At this item of those that the rank sees.
    Position(u64),
    /// At the rank's own pointer, which moves past it.
    OwnPointer,
    /// At the pointer that all ranks share, which moves past it. Ranks that access it together do so in their order.
    SharedPointer,
}

impl From<u64> for At {
    fn from(position: u64) -> Self {
        Self::Position(position)
    }
}

impl At {
    fn of(self, how: Transfer) -> Transfer {
        match self {
            Self::Position(position) => how.at(signed(position)),
            Self::OwnPointer => how,
            Self::SharedPointer => how.shared(),
        }
    }
}

fn sought(to: SeekFrom) -> (i64, Whence) {
    match to {
        SeekFrom::Start(position) => (signed(position), Whence::Start),
        SeekFrom::Current(items) => (items, Whence::Current),
        SeekFrom::End(items) => (items, Whence::End),
    }
}

/// A read fills its buffer as far as the file goes, and gives the number of items.
impl<'job, T: Message> File<'job, T> {
    /// Only a user's representation looks at the origin.
    fn values(&self, buffer: Buffer) -> Result<Values> {
        Ok(Values { buffer, datatype: self.stored.clone(), origin: 0 })
    }

    #[track_caller]
    fn fill(&self, name: &'static str, how: Transfer, buffer: &mut (impl DataMut<Item = T> + ?Sized)) -> Result<usize> {
        call(name, || {
            lend_mut(buffer, |buffer| Ok(self.inner.transfer(how, self.values(buffer))?.bytes / size_of_item::<T>()))
        })
    }

    #[track_caller]
    fn store(&self, name: &'static str, how: Transfer, data: &(impl Data<Item = T> + ?Sized)) -> Result<()> {
        call(name, || lend(data, |data| self.inner.transfer(how, self.values(data)).map(drop)))
    }

    /// Starts a write of `data`, or else a read of `count` items.
    #[track_caller]
    fn start(
        &self,
        name: &'static str,
        (how, at): (Transfer, At),
        data: Vec<T>,
        count: Option<usize>,
    ) -> Result<Pending<'job, Vec<T>>> {
        let (here, mut vectors) = (RustCall::here(name), Vectors::reading(data));
        let started = resume(here, || {
            ensure!(
                !(how.is_collective() && at == At::SharedPointer),
                UnsupportedOperation,
                "an access in the ranks' order must block"
            );
            vectors.result = blank(count.unwrap_or(0))?;
            // SAFETY: the result owns the vectors and lends them to nobody. Dropped or forgotten, it frees no memory in use.
            let (data, (room, staging)) = unsafe { (vectors.data.bytes()?, sink(&mut vectors.result)?) };
            vectors.staging = staging;
            self.inner.start(at.of(how), self.values(if count.is_some() { room } else { data }))
        });
        let flight = match started {
            Ok(request) => Flight::new(request, Fate::Collective, here),
            Err(error) => return Err(error.with_buffer(vectors.data)),
        };
        Ok(Pending::new(flight, move |outcome| {
            let status = outcome.into_result().and_then(|status| vectors.staging.settle().map(|()| status));
            let mut items = vectors.into_given(count.is_some());
            match status {
                Ok(status) => {
                    items.truncate(count.map_or(usize::MAX, |_| status.bytes / size_of_item::<T>()));
                    Ok(items)
                }
                Err(error) => Err(error.with_buffer(items)),
            }
        }))
    }

    /// Reads, on this rank alone.
    #[doc(alias = "MPI_File_read", alias = "MPI_File_read_shared")]
    #[track_caller]
    pub fn read(&self, at: impl Into<At>, buffer: &mut (impl DataMut<Item = T> + ?Sized)) -> Result<usize> {
        self.fill("read", at.into().of(Transfer::READ), buffer)
    }

    /// Reads on all ranks together, which merges their pieces into large reads.
    #[doc(alias = "MPI_File_read_all", alias = "MPI_File_read_ordered")]
    #[track_caller]
    pub fn read_all(&self, at: impl Into<At>, buffer: &mut (impl DataMut<Item = T> + ?Sized)) -> Result<usize> {
        self.fill("read_all", at.into().of(Transfer::READ.all()), buffer)
    }

    /// Writes all of `data`, on this rank alone.
    #[doc(alias = "MPI_File_write", alias = "MPI_File_write_shared")]
    #[track_caller]
    pub fn write(&self, at: impl Into<At>, data: &(impl Data<Item = T> + ?Sized)) -> Result<()> {
        self.store("write", at.into().of(Transfer::WRITE), data)
    }

    /// Writes on all ranks together, which merges their pieces into large writes.
    #[doc(alias = "MPI_File_write_all")]
    #[track_caller]
    pub fn write_all(&self, at: impl Into<At>, data: &(impl Data<Item = T> + ?Sized)) -> Result<()> {
        self.store("write_all", at.into().of(Transfer::WRITE.all()), data)
    }

    /// [`read`](Self::read) at a position.
    #[doc(alias = "MPI_File_read_at")]
    #[track_caller]
    pub fn read_at(&self, position: u64, buffer: &mut (impl DataMut<Item = T> + ?Sized)) -> Result<usize> {
        self.read(position, buffer)
    }

    /// [`read_all`](Self::read_all) at a position.
    #[doc(alias = "MPI_File_read_at_all")]
    #[track_caller]
    pub fn read_at_all(&self, position: u64, buffer: &mut (impl DataMut<Item = T> + ?Sized)) -> Result<usize> {
        self.read_all(position, buffer)
    }

    /// [`write`](Self::write) at a position.
    #[doc(alias = "MPI_File_write_at")]
    #[track_caller]
    pub fn write_at(&self, position: u64, data: &(impl Data<Item = T> + ?Sized)) -> Result<()> {
        self.write(position, data)
    }

    /// [`write_all`](Self::write_all) at a position.
    #[doc(alias = "MPI_File_write_at_all")]
    #[track_caller]
    pub fn write_at_all(&self, position: u64, data: &(impl Data<Item = T> + ?Sized)) -> Result<()> {
        self.write_all(position, data)
    }

    /// [`write_all`](Self::write_all) at the shared pointer: the ranks' data in their order.
    #[doc(alias = "MPI_File_write_ordered")]
    #[track_caller]
    pub fn write_ordered(&self, data: &(impl Data<Item = T> + ?Sized)) -> Result<()> {
        self.write_all(At::SharedPointer, data)
    }

    /// Starts a [`read`](Self::read) of up to so many items, which it gives.
    #[doc(alias = "MPI_File_iread", alias = "MPI_File_iread_at", alias = "MPI_File_iread_shared")]
    #[track_caller]
    pub fn start_read(&self, at: impl Into<At>, count: usize) -> Result<Pending<'job, Vec<T>>> {
        self.start("start_read", (Transfer::READ, at.into()), Vec::new(), Some(count))
    }

    /// The same for a [`read_all`](Self::read_all), but not at the shared pointer.
    #[doc(alias = "MPI_File_iread_all", alias = "MPI_File_iread_at_all")]
    #[track_caller]
    pub fn start_read_all(&self, at: impl Into<At>, count: usize) -> Result<Pending<'job, Vec<T>>> {
        self.start("start_read_all", (Transfer::READ.all(), at.into()), Vec::new(), Some(count))
    }

    /// Starts a [`write`](Self::write), which gives the vector back.
    #[doc(alias = "MPI_File_iwrite", alias = "MPI_File_iwrite_at", alias = "MPI_File_iwrite_shared")]
    #[track_caller]
    pub fn start_write(&self, at: impl Into<At>, data: Vec<T>) -> Result<Pending<'job, Vec<T>>> {
        self.start("start_write", (Transfer::WRITE, at.into()), data, None)
    }

    /// The same for a [`write_all`](Self::write_all), but not at the shared pointer.
    #[doc(alias = "MPI_File_iwrite_all", alias = "MPI_File_iwrite_at_all")]
    #[track_caller]
    pub fn start_write_all(&self, at: impl Into<At>, data: Vec<T>) -> Result<Pending<'job, Vec<T>>> {
        self.start("start_write_all", (Transfer::WRITE.all(), at.into()), data, None)
    }

    /// Where the rank's own pointer is.
    #[doc(alias = "MPI_File_get_position")]
    #[track_caller]
    pub fn position(&self) -> Result<u64> {
        call("position", || Ok(self.inner.position()? as u64))
    }

    /// Where the shared pointer is.
    #[doc(alias = "MPI_File_get_position_shared")]
    #[track_caller]
    pub fn shared_position(&self) -> Result<u64> {
        call("shared_position", || Ok(self.inner.shared_position()? as u64))
    }

    /// Moves the rank's own pointer, by items.
    #[doc(alias = "MPI_File_seek")]
    #[track_caller]
    pub fn seek(&self, to: SeekFrom) -> Result<()> {
        let (offset, whence) = sought(to);
        call("seek", || self.inner.seek(offset, whence))
    }

    /// Moves the shared pointer. All ranks call it, alike.
    #[doc(alias = "MPI_File_seek_shared")]
    #[track_caller]
    pub fn seek_shared(&self, to: SeekFrom) -> Result<()> {
        let (offset, whence) = sought(to);
        call("seek_shared", || self.inner.seek_shared(offset, Ok(whence)))
    }
}
