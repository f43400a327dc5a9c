//! `MPI_Alloc_mem` and `MPI_Free_mem`.

#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::collections::BTreeMap;

use mpi_base::{Guarded, Info, Result, ensure, error};
use mpi_fabric::transport::shm::heap::{allocate_shared, free_shared};

use crate::runtime;

/// A cache line, so that copies to and from the memory are aligned.
const ALIGNMENT: usize = 64;

/// The hint for memory that the ranks of a host read directly. A child of `fork` shares it, so it is never the default.
const SHARED: &str = "keel_shared_memory";

/// From this size on `malloc` maps each block too, but `free` unmaps it by an inner call. A network's registration
/// cache hears that only where it can patch the C library's code.
const MAPPED_FROM: usize = 32 << 20;

/// The private blocks, by their addresses.
static ALLOCATED: Guarded<BTreeMap<usize, Layout>> = Guarded::new(BTreeMap::new());

fn is_mapped(layout: Layout) -> bool {
    // No page is smaller.
    layout.size() >= MAPPED_FROM && layout.align() <= 4096
}

fn allocate_private(size: usize, alignment: usize) -> Option<*mut u8> {
    let layout = Layout::from_size_align(size.max(1), alignment).ok()?;
    let block = if is_mapped(layout) {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: the kernel chooses an address that is not in use.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), layout.size(), access, flags, -1, 0) };
        (start != libc::MAP_FAILED).then_some(start.cast())?
    } else {
        // SAFETY: the size is not zero.
        Some(unsafe { alloc::alloc(layout) }).filter(|block| !block.is_null())?
    };
    ALLOCATED.lock().insert(block.expose_provenance(), layout);
    Some(block)
}

/// A block of memory, placed and aligned as the hints ask.
#[doc(alias = "MPI_Alloc_mem")]
pub fn allocate_memory(size: usize, hints: &Info) -> Result<*mut u8> {
    let asked =
        hints.get("mpi_minimum_memory_alignment").and_then(|text| str::from_utf8(text).ok()?.trim().parse().ok());
    let alignment = asked.filter(|asked: &usize| asked.is_power_of_two()).unwrap_or(0).max(ALIGNMENT);
    if hints.is_true(SHARED)
        && let Some(world) = runtime::world_if_any()
        && let Some(block) = allocate_shared(world.comm_world.job(), size, alignment)
    {
        return Ok(block);
    }
    allocate_private(size, alignment).ok_or_else(|| error!(NoMem, "cannot allocate {size} bytes"))
}

/// Frees the block that [`allocate_memory`] has given at an address. As with C's `free`, the address may be null.
///
/// # Safety
/// Nothing uses the block any more.
#[doc(alias = "MPI_Free_mem")]
pub unsafe fn free_memory(address: usize) -> Result<()> {
    // SAFETY: the caller is done with the block.
    if unsafe { free_shared(address) } {
        return Ok(());
    }
    let Some(layout) = ALLOCATED.lock().remove(&address) else {
        ensure!(address == 0, Base, "base did not come from MPI_Alloc_mem, or has been freed");
        return Ok(());
    };
    let block = std::ptr::with_exposed_provenance_mut::<u8>(address);
    // SAFETY: `allocate_private` took it in this way with this layout, and it has just left the map.
    unsafe {
        if is_mapped(layout) {
            libc::munmap(block.cast(), layout.size());
        } else {
            alloc::dealloc(block, layout);
        }
    }
    Ok(())
}
