//! Memory for the user, and addresses.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;

use mpi_core::binding::{self, Guarded};
use mpi_core::{Result, ensure, error};

use crate::abi;
use crate::argument::{Address, Handle, Number, Slot};

/// A cache line, so that copies to and from the memory are aligned.
const ALIGNMENT: usize = 64;

/// The hint for memory that the ranks of a host read directly. A child of `fork` shares it, so it is never the default.
const SHARED: &str = "keel_shared_memory";

static ALLOCATED: Guarded<BTreeMap<usize, Layout>> = Guarded::new(BTreeMap::new());

/// From this size on `malloc` maps each block too, but `free` unmaps it by an inner call. A network's registration
/// cache hears that only where it can patch the C library's code.
const MAPPED_FROM: usize = 32 << 20;

fn is_mapped(layout: Layout) -> bool {
    // No page is smaller.
    layout.size() >= MAPPED_FROM && layout.align() <= 4096
}

/// The address of new private memory, or 0.
fn allocate(layout: Layout) -> usize {
    if !is_mapped(layout) {
        // SAFETY: `alloc_mem` gives no size of zero.
        return unsafe { alloc::alloc(layout) }.expose_provenance();
    }
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the kernel chooses an address that is not in use.
    let start = unsafe { libc::mmap(std::ptr::null_mut(), layout.size(), access, flags, -1, 0) };
    if start == libc::MAP_FAILED { 0 } else { start.expose_provenance() }
}

pub fn alloc_mem(size: Number, info: Handle<abi::Info>, base: Address) -> Result<()> {
    let (size, hints, store) = (size.size()?, info.hints()?, base.place()?);
    let asked =
        hints.get("mpi_minimum_memory_alignment").and_then(|text| str::from_utf8(text).ok()?.trim().parse().ok());
    let alignment = asked.filter(|asked: &usize| asked.is_power_of_two()).unwrap_or(0).max(ALIGNMENT);
    if hints.is_true(SHARED)
        && let Some(block) = binding::allocate_shared(size, alignment)
    {
        store(block.expose_provenance());
        return Ok(());
    }
    let exhausted = || error!(NoMem, "cannot allocate {size} bytes");
    let layout = Layout::from_size_align(size.max(1), alignment).map_err(|_| exhausted())?;
    let address = allocate(layout);
    if address == 0 {
        return Err(exhausted());
    }
    ALLOCATED.lock().insert(address, layout);
    store(address);
    Ok(())
}

pub fn free_mem(base: Address) -> Result<()> {
    // SAFETY: the caller of MPI is done with the block.
    if unsafe { binding::free_shared(base.value()) } {
        return Ok(());
    }
    let Some(layout) = ALLOCATED.lock().remove(&base.value()) else {
        ensure!(base.value() == 0, Base, "base did not come from MPI_Alloc_mem, or has been freed");
        return Ok(());
    };
    let start = std::ptr::with_exposed_provenance_mut::<u8>(base.value());
    // SAFETY: `allocate` took it in this way with this layout, and it has just left the map.
    unsafe {
        if is_mapped(layout) {
            libc::munmap(start.cast(), layout.size());
        } else {
            alloc::dealloc(start, layout);
        }
    }
    Ok(())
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
