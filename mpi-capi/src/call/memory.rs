//! Memory for the user, and addresses.

use mpi_base::Result;
use mpi_chapters::binding;

use super::Hints;
use crate::argument::{Address, Number, Slot};

pub fn alloc_mem(size: Number, info: Hints, base: Address) -> Result<()> {
    let size = size.size()?;
    let hints = info.hints()?;
    let store = base.place()?;
    store(binding::allocate_memory(size, &hints)?.expose_provenance());
    Ok(())
}

pub fn free_mem(base: Address) -> Result<()> {
    // SAFETY: the caller of MPI is done with the block.
    unsafe { binding::free_memory(base.value()) }
}

pub fn get_address(location: Address, address: Slot) -> Result<()> {
    address.set(location.value())
}

pub fn aint_add(base: Number, displacement: Number) -> isize {
    base.value.wrapping_add(displacement.value) as isize
}

pub fn aint_diff(first: Number, second: Number) -> isize {
    first.value.wrapping_sub(second.value) as isize
}
