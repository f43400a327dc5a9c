//! A buffer together with the arguments that the table says describe it. None is looked at until it is used.

use std::ffi::c_int;

use mpi_base::{Result, error};
use mpi_chapters::binding::{Argument, AssertedKinds, Blocks, BlocksArgument, Buffer, BufferArgument, Contiguous, gpu};

use super::{Address, Handle, Handles, Number, Numbers};
use crate::abi;
use crate::object::DATATYPES;

/// A buffer with a count and a datatype. In a collective, the count may be that of each rank's block.
#[derive(Clone, Copy)]
pub struct Data {
    pub address: Address,
    pub count: Number,
    pub datatype: Handle<abi::Datatype>,
}

/// The blocks of a collective's `v` form, whose displacements count extents of its one datatype; or of its `w` form,
/// whose displacements count bytes, and where `T` is an array of datatypes.
#[derive(Clone, Copy)]
pub struct Displaced<T> {
    pub address: Address,
    pub count: Numbers,
    pub displacements: Numbers,
    pub datatype: T,
}

/// The size of a datatype that has been committed, if its values are just those bytes, one after the other.
#[inline(always)]
fn dense_size(datatype: Handle<abi::Datatype>) -> Option<u32> {
    match abi::basic_of(datatype.raw) {
        Some(basic) => basic.is_dense().then(|| basic.size() as u32),
        None => derived_dense_size(datatype.raw),
    }
}

#[cold]
#[inline(never)]
fn derived_dense_size(datatype: abi::Datatype) -> Option<u32> {
    let map = &DATATYPES.get(datatype.0).filter(|datatype| datatype.is_committed())?.map;
    u32::try_from(map.size()).ok().filter(|_| map.dense_offset() == Some(0))
}

impl Data {
    /// So many values at an address.
    #[inline(always)]
    pub fn new(address: Address, count: usize, datatype: Handle<abi::Datatype>) -> Self {
        Self { address, count: Number::new(count, "count"), datatype }
    }

    /// The values, if they are on the host and of a datatype with no gaps, as in most calls.
    #[inline(always)]
    pub fn contiguous(self) -> Option<Contiguous> {
        self.contiguous_on(|| None)
    }

    /// The same, in a call on an object that may have an `assertion` on its buffers.
    #[inline(always)]
    pub fn contiguous_on<'a>(self, assertion: impl FnOnce() -> Option<&'a AssertedKinds>) -> Option<Contiguous> {
        self.contiguous_by(dense_size(self.datatype)?, assertion)
    }

    /// The same, from the [`dense_size`] of its datatype.
    #[inline(always)]
    fn contiguous_by<'a>(self, size: u32, assertion: impl FnOnce() -> Option<&'a AssertedKinds>) -> Option<Contiguous> {
        let count = self.count.value;
        let is_usual = count as u64 <= c_int::MAX as u64 && (self.address.is_ordinary() || count == 0);
        let has_asserted = move || assertion().is_some_and(AssertedKinds::excludes_gpus);
        let is_usual = is_usual && gpu::is_host_memory(self.address.pointer(), has_asserted);
        // SAFETY: the caller of MPI vouches for this many values.
        is_usual.then(|| unsafe { Contiguous::new(self.address.pointer(), count as usize * size as usize) })
    }

    /// As [`contiguous`](Self::contiguous), if that needs no datatype object. The general path would look a derived one up twice.
    #[inline(always)]
    fn predefined(self) -> Option<Contiguous> {
        abi::basic_of(self.datatype.raw).and_then(|_| self.contiguous())
    }

    /// The buffer of a send or a receive, whose call reports it if a GPU fails.
    #[inline(always)]
    pub fn message(self) -> Result<Buffer> {
        match self.predefined() {
            Some(values) => Ok(values.into()),
            None => self.described().map(Buffer::fallible),
        }
    }

    #[inline(always)]
    fn described(self) -> Result<Buffer> {
        match self.count.count()? {
            // The other libraries accept this, and programs rely on it.
            0 if self.datatype.raw == abi::DATATYPE_NULL => self.address.bytes(0),
            count => self.address.values(0, count, self.datatype.committed()?),
        }
    }

    /// Its values and their place from `position` on in a buffer of `size` bytes, if both are as [`contiguous`](Self::contiguous)
    /// asks and that has room.
    #[inline(always)]
    pub fn beside_packed(self, packed: Address, size: Number, position: i64) -> Option<[Contiguous; 2]> {
        let values = self.contiguous()?;
        let has_room = (0..=size.value).contains(&position) && values.len() as i64 <= size.value - position;
        Some([values, Self { address: packed.moved(position as isize).filter(|_| has_room)?, ..self }.contiguous()?])
    }

    /// The same buffer with another count.
    pub fn with_count(self, count: usize) -> Self {
        Self::new(self.address, count, self.datatype)
    }
}

impl Argument for Address {
    #[inline(always)]
    fn address(self) -> Option<usize> {
        Some(self.value()).filter(|&value| value != abi::IN_PLACE)
    }
}

impl Argument for Data {
    #[inline(always)]
    fn address(self) -> Option<usize> {
        self.address.address()
    }
}

impl<T: Copy> Argument for Displaced<T> {
    fn address(self) -> Option<usize> {
        self.address.address()
    }
}

impl BufferArgument for Data {
    #[inline(always)]
    fn contiguous(self) -> Option<Contiguous> {
        Data::contiguous(self).filter(|_| self.address().is_some())
    }

    #[inline(always)]
    fn buffer(self) -> Result<Buffer> {
        match self.predefined() {
            Some(values) => Ok(values.into()),
            None => self.described(),
        }
    }
}

impl BlocksArgument for Data {
    const EVEN: bool = true;

    #[inline(always)]
    fn two_blocks(self) -> Option<[Contiguous; 2]> {
        let first = BufferArgument::contiguous(self)?;
        // SAFETY: the caller of MPI vouches for a block for each of the two ranks, one after the other.
        Some([first, unsafe { Contiguous::new(first.address().wrapping_add(first.len()), first.len()) }])
    }

    #[inline(always)]
    fn even_blocks(self, count: usize) -> Option<Contiguous> {
        let first = BufferArgument::contiguous(self)?;
        // SAFETY: the caller of MPI vouches for a block for each rank, one after the other.
        Some(unsafe { Contiguous::new(first.address(), first.len().checked_mul(count)?) })
    }

    #[inline(always)]
    fn blocks(self, blocks: usize) -> Result<Blocks> {
        let each = self.count.count()?;
        let total = (each as i64).checked_mul(blocks as i64);
        let total = total.ok_or_else(|| error!(Count, "{blocks} blocks of {each} are too many"))?;
        Ok(Blocks::even(self.with_count(total as usize).buffer()?, blocks))
    }
}

impl<T> Displaced<T> {
    /// `block` gets the index and the count of each block that is not empty. Of the others, nothing more counts.
    #[inline(always)]
    fn each(&self, blocks: usize, block: impl Fn(usize, usize) -> Result<Buffer>) -> Result<Blocks> {
        let mut all = Vec::with_capacity(blocks);
        for index in 0..blocks {
            all.push(match self.count.get(index)?.count()? {
                0 => Buffer::EMPTY,
                count => block(index, count)?,
            });
        }
        Ok(Blocks::uneven(all))
    }
}

impl Displaced<Handle<abi::Datatype>> {
    /// A block as [`Data::contiguous`] gives it, from the [`dense_size`] of the datatype.
    #[inline(always)]
    fn contiguous(self, size: u32, index: usize) -> Option<Contiguous> {
        let count = self.count.get(index).ok()?;
        let displacement = if count.value == 0 { 0 } else { self.displacements.get(index).ok()?.value };
        let address = self.address.moved(displacement.checked_mul(size.into())? as isize)?;
        Data { address, count, datatype: self.datatype }.contiguous_by(size, || None)
    }

    /// So many of those.
    #[inline(always)]
    fn all_contiguous(self, blocks: usize) -> Option<Blocks> {
        let (size, mut all) = (dense_size(self.datatype)?, Vec::with_capacity(blocks));
        for index in 0..blocks {
            all.push(self.contiguous(size, index)?.into());
        }
        Some(Blocks::uneven(all))
    }
}

impl BlocksArgument for Displaced<Handle<abi::Datatype>> {
    const EVEN: bool = false;

    #[inline(always)]
    fn two_blocks(self) -> Option<[Contiguous; 2]> {
        let size = dense_size(self.datatype)?;
        Some([self.contiguous(size, 0)?, self.contiguous(size, 1)?])
    }

    fn blocks(self, blocks: usize) -> Result<Blocks> {
        if let Some(all) = self.all_contiguous(blocks) {
            return Ok(all);
        }
        let datatype = self.datatype.committed()?;
        self.each(blocks, |index, count| {
            let offset = datatype.map.distance(self.displacements.get(index)?.value)?;
            self.address.values(offset, count, datatype)
        })
    }
}

impl BlocksArgument for Displaced<Handles<abi::Datatype>> {
    const EVEN: bool = false;

    fn blocks(self, blocks: usize) -> Result<Blocks> {
        self.each(blocks, |index, count| {
            let offset = self.displacements.get(index)?.value as isize;
            self.address.values(offset, count, self.datatype.at(index)?.handle().committed()?)
        })
    }
}
