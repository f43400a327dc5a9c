//! What a receive has got, and whether that is of its type.

use mpi_base::peer::PROC_NULL;
use mpi_base::{Error, Result, error};
use mpi_engine::Outcome;

use crate::data::layout::name_of;
use crate::data::message::{Message, size_of_item};

/// What a receive got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(alias = "MPI_Status")]
pub struct Status {
    /// The sender's rank. After a receive [from nobody](Self::is_from_nobody) it is `usize::MAX`, which is no rank.
    #[doc(alias = "MPI_Status_get_source")]
    pub source: usize,
    /// The message's tag.
    #[doc(alias = "MPI_Status_get_tag")]
    pub tag: i32,
    /// The number of items.
    #[doc(alias = "MPI_Get_count")]
    pub count: usize,
}

/// What a receive needs to know of its type.
#[derive(Clone, Copy)]
pub(crate) struct Expected {
    pub size: u32,
    pub checksum: u32,
}

impl Expected {
    #[inline(always)]
    pub const fn of<T: Message>() -> Self {
        const { assert!(size_of_item::<T>() <= u32::MAX as usize, "an item has 4 GiB or more; send a slice of its parts") };
        Self { size: size_of_item::<T>() as u32, checksum: T::LAYOUT.checksum }
    }

    #[cold]
    fn refuse(self, mpi_engine::Status { source, bytes, checksum, .. }: mpi_engine::Status) -> Error {
        match (name_of(checksum), name_of(self.checksum)) {
            _ if checksum == 0 || checksum == self.checksum => {
                error!(Type, "the {bytes} bytes from rank {source} are no whole items of {}", self.size)
            }
            (sent, own) if sent == own => {
                error!(Type, "rank {source} has sent a type whose fields differ from the receive's")
            }
            (sent, own) => error!(Type, "rank {source} has sent {sent}, but the receive takes {own}"),
        }
    }

    /// A message from C has no checksum, and one with no items has every type.
    #[inline(always)]
    pub fn admit(self, status: mpi_engine::Status) -> Result<Status> {
        let (mpi_engine::Status { source, tag, bytes, checksum, .. }, size) = (status, self.size as usize);
        if !bytes.is_multiple_of(size) || (checksum != self.checksum && checksum != 0 && bytes > 0) {
            return Err(self.refuse(status));
        }
        Ok(Status { source: if source == PROC_NULL { usize::MAX } else { source as usize }, tag, count: bytes / size })
    }

    /// Another type explains a message that is too long.
    #[inline(always)]
    pub fn conclude(self, Outcome { status, error }: Outcome) -> Result<Status> {
        match error {
            None => self.admit(status),
            Some(_) if ![0, self.checksum].contains(&status.checksum) => Err(self.refuse(status)),
            Some(error) => Err(error),
        }
    }
}

impl Status {
    /// Whether the source was [`Neighbor::Nobody`](crate::Neighbor::Nobody), so that no items have come.
    pub fn is_from_nobody(&self) -> bool {
        self.source == usize::MAX
    }
}
