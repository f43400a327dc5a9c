//! Which memory is a GPU's, and the means to reach it. `loader` finds the drivers that the program has loaded, `host`
//! knows memory that needs no asking, and `copier` starts copies. `staging` has the pinned blocks through which data goes
//! to the host, and `direct` what keeps it on GPUs.

pub(crate) mod copier;
mod direct;
mod host;
mod loader;
mod sizes;
pub(crate) mod staging;

use std::sync::{Arc, LazyLock};

pub use gpu_safe::Vendor;
use gpu_safe::{Driver, MemoryKind};
pub use loader::{holding_new_libraries, on_load};
use mpi_base::{Result, error};
pub use sizes::{LONG, SLOT, SLOTS};
use staging::Gpu;
pub use staging::{close_all, close_peers, free_slots};

/// Whether the CPU may touch an address. In a program that has loaded no driver, this is two loads. In any other, the
/// driver is asked unless the program `has_asserted` as much.
#[inline(always)]
pub fn is_host_memory(address: *const u8, has_asserted: impl FnOnce() -> bool) -> bool {
    loader::is_quiet() || turns_out_host_memory(address, has_asserted)
}

#[cold]
#[inline(never)]
fn turns_out_host_memory(address: *const u8, has_asserted: impl FnOnce() -> bool) -> bool {
    has_asserted() || matches!(owner(address), Ok(None))
}

/// The driver and the number of the device that has an address. Managed memory counts: the driver copies it without
/// moving its pages, and on some systems the CPU may not touch it while a kernel runs.
fn owner(address: *const u8) -> Result<Option<(&'static Driver, u32)>, gpu_safe::Error> {
    if host::is_heap_or_stack(address.addr()) {
        return Ok(None);
    }
    for driver in loader::drivers() {
        if let Some(found) = driver.allocation_at(address.addr())?.filter(|found| found.kind != MemoryKind::Pinned) {
            return Ok(Some((driver, found.device)));
        }
    }
    Ok(None)
}

/// Whether [`holder`] may find anything.
#[inline(always)]
pub(crate) fn may_be_in_use() -> bool {
    !loader::is_quiet()
}

/// The GPU that has an address, ready for copies.
pub(crate) fn holder(address: *const u8) -> Result<Option<Arc<Gpu>>> {
    let found =
        owner(address).map_err(|cause| error!(Other, "the GPU's driver cannot tell where a buffer is: {cause}"))?;
    let Some((driver, device)) = found else { return Ok(None) };
    Gpu::open(driver, device).map(Some).map_err(|cause| match cause.is_out_of_memory() {
        true => error!(NoMem, "cannot reach a buffer on GPU {device}: {cause}; leave some of its memory free"),
        false => error!(Other, "cannot reach a buffer on GPU {device}: {cause}; an earlier kernel may be at fault"),
    })
}

/// Whether buffers may be in the memory of a vendor's GPUs: the process has its driver, or could load it.
pub fn supports(vendor: Vendor) -> bool {
    static INSTALLED: LazyLock<[bool; 2]> = LazyLock::new(|| Vendor::ALL.map(Vendor::is_installed));
    INSTALLED[vendor as usize] || loader::drivers().any(|driver| driver.vendor() == vendor)
}

/// The vendors that it [`supports`], by the names that MPI has for their kinds of memory.
pub fn kinds() -> impl Iterator<Item = &'static str> {
    let all = [("cuda", Vendor::Cuda), ("rocm", Vendor::Hip)];
    all.into_iter().filter(|&(_, vendor)| supports(vendor)).map(|(kind, _)| kind)
}
