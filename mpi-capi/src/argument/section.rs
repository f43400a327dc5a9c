//! Array sections, which the Fortran library passes in place of a buffer's address.

use std::sync::Arc;

use mpi_base::Result;
use mpi_chapters::binding::{Basic, Buffer, Datatype, TypeMap};

/// The highest byte of the address of a `Section` that stands for a buffer. No address of a program has it.
const MARK: usize = 0xa5;
const MARK_SHIFT: u32 = 56;

/// `struct section` of `mpi-fortran/runtime/binding.h`, up to its dimensions.
#[repr(C)]
struct Section {
    first: *mut u8,
    element_size: usize,
    rank: usize,
}

#[repr(C)]
struct Dimension {
    extent: usize,
    stride: isize,
}

/// Whether a buffer argument stands for a section.
pub fn is_section(address: usize) -> bool {
    address >> MARK_SHIFT == MARK
}

/// The buffer of `count` values that begin `offset` bytes into a section, as if its elements were contiguous.
///
/// # Safety
/// `pointer` is a buffer argument of a call that is under way, and stands for a section.
#[cold]
pub unsafe fn select(pointer: *mut u8, offset: isize, count: usize, map: &TypeMap) -> Result<Buffer> {
    let pointer = pointer.map_addr(|address| address ^ (MARK << MARK_SHIFT)).cast::<Section>();
    // SAFETY: the Fortran library has put a section there.
    let section = unsafe { &*pointer };
    // SAFETY: `rank` dimensions come right after those fields.
    let dimensions = unsafe { std::slice::from_raw_parts(pointer.add(1).cast::<Dimension>(), section.rank) };
    let element = Datatype::predefined(Basic::Byte).map.contiguous(section.element_size)?;
    let whole = dimensions.iter().try_fold(element, |inner, each| inner.vector(each.extent, 1, each.stride))?;
    // SAFETY: the map names the elements of the array that the program has passed as the buffer.
    unsafe { Buffer::typed(section.first, 1, &Arc::new(whole))?.select(offset, count, map) }
}
