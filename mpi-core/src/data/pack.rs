//! Items as bytes, to keep or to send in one message with others.

use mpi_base::Result;
use mpi_memory::Representation;

use super::lend::{lend, lend_mut};
use super::message::{Message, blank, size_of_item};
use super::{Data, DataMut};
use crate::call::call;

/// How items are written as bytes.
///
/// ```
/// use mpi_core::Packing;
///
/// let mut bytes = Vec::new();
/// Packing::External32.pack(&[(1_u8, 2_u16)], &mut bytes)?;
/// assert_eq!(bytes, [1, 0, 2]);
/// let mut back = [(0_u8, 0_u16)];
/// assert!(Packing::External32.unpack(&bytes, &mut back)?.is_empty());
/// assert_eq!(back, [(1, 2)]);
/// # Ok::<(), mpi_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Packing {
    /// As they travel between ranks.
    Native,
    /// In the standard's big-endian form, which is the same on all machines.
    External32,
}

impl Packing {
    fn representation(self) -> Representation {
        match self {
            Self::Native => Representation::Native,
            Self::External32 => Representation::External32,
        }
    }

    /// The bytes that so many items take.
    #[doc(alias = "MPI_Pack_size", alias = "MPI_Pack_external_size")]
    #[track_caller]
    pub fn size<T: Message>(self, count: usize) -> Result<usize> {
        call("Packing::size", || {
            let map = T::LAYOUT.map()?;
            Ok(self.representation().size(map, map.contiguous(count)?.size()))
        })
    }

    /// Appends the items to `bytes`.
    #[doc(alias = "MPI_Pack", alias = "MPI_Pack_external")]
    #[track_caller]
    pub fn pack<T: Message>(self, data: &(impl Data<Item = T> + ?Sized), bytes: &mut Vec<u8>) -> Result<()> {
        call("pack", || {
            let (map, mut new) =
                (T::LAYOUT.map()?, blank::<u8>(self.size::<T>(lend(data, |it| Ok(it.len()))? / size_of_item::<T>())?)?);
            lend(data, |data| lend_mut(&mut new, |new| self.representation().pack(map, &data, &new, 0)))?;
            bytes.append(&mut new);
            Ok(())
        })
    }

    /// Fills `buffer` from the start of `bytes`, and gives the rest of those.
    #[doc(alias = "MPI_Unpack", alias = "MPI_Unpack_external")]
    #[track_caller]
    pub fn unpack<'a, T: Message>(
        self,
        bytes: &'a [u8],
        buffer: &mut (impl DataMut<Item = T> + ?Sized),
    ) -> Result<&'a [u8]> {
        call("unpack", || {
            let map = T::LAYOUT.map()?;
            let end =
                lend(bytes, |bytes| lend_mut(buffer, |data| self.representation().unpack(map, &data, &bytes, 0)))?;
            Ok(&bytes[end..])
        })
    }
}
