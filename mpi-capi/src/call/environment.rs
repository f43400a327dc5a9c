//! Starting and ending, versions, and timers.

use std::ffi::c_int;

use mpi_base::Result;
use mpi_chapters::binding::{self, Info};

use super::{Comm, NewHints};
use crate::abi;
use crate::argument::{Address, Slot, Text};
use crate::object::info_handle;

/// Tells the core the handles of the predefined communicators, once MPI runs.
pub fn label_predefined() -> Result<()> {
    let world = binding::world()?;
    world.comm_world.reporter.label.set(abi::COMM_WORLD.0 as u32);
    world.comm_self.reporter.label.set(abi::COMM_SELF.0 as u32);
    Ok(())
}

fn start(required: c_int) -> Result<c_int> {
    binding::initialize(abi::thread_level(required))?;
    label_predefined().map(|()| abi::thread_constant(binding::thread_level()))
}

pub fn init(_argc: Address, _argv: Address) -> Result<()> {
    start(abi::THREAD_SINGLE).map(drop)
}

pub fn init_thread(_argc: Address, _argv: Address, required: c_int, provided: Slot) -> Result<()> {
    provided.set(start(required)?)
}

pub fn initialized(flag: Slot) -> Result<()> {
    flag.set(binding::is_initialized())
}

pub fn finalize() -> Result<()> {
    binding::finalize()
}

pub fn finalized(flag: Slot) -> Result<()> {
    flag.set(binding::is_finalized())
}

pub fn abort(comm: Comm, code: c_int) -> Result<()> {
    if let Ok(comm) = comm.get() {
        binding::confine_abort(comm.members(), code);
    }
    let (place, site) = (binding::whereabouts(), binding::call_site());
    binding::abort(code, &format!("MPI_Abort was called on {place} with error code {code}.{site}"))
}

pub fn query_thread(provided: Slot) -> Result<()> {
    binding::world().and_then(|_| provided.set(abi::thread_constant(binding::thread_level())))
}

pub fn is_thread_main(flag: Slot) -> Result<()> {
    flag.set(binding::world()?.is_main_thread())
}

pub fn get_version(version: Slot, subversion: Slot) -> Result<()> {
    version.set(abi::VERSION).and(subversion.set(abi::SUBVERSION))
}

pub fn get_library_version(version: Text, length: Slot) -> Result<()> {
    let text = concat!("Keel MPI ", env!("CARGO_PKG_VERSION"));
    length.set(version.write(text, abi::MAX_LIBRARY_VERSION_STRING as usize)?)
}

pub fn get_processor_name(name: Text, length: Slot) -> Result<()> {
    length.set(name.write(mpi_base::system::host_name(), abi::MAX_PROCESSOR_NAME as usize)?)
}

pub fn wtime() -> f64 {
    mpi_base::system::time()
}

pub fn wtick() -> f64 {
    binding::tick()
}

pub fn pcontrol(level: c_int) -> Result<()> {
    binding::observe::switch_profiler(level != 0);
    Ok(())
}

pub fn abi_get_version(major: Slot, minor: Slot) -> Result<()> {
    major.set(abi::ABI_VERSION).and(minor.set(abi::ABI_SUBVERSION))
}

pub fn abi_get_info(info: NewHints) -> Result<()> {
    let mut sizes = Info::default();
    sizes.set("mpi_aint_size", size_of::<isize>().to_string());
    sizes.set("mpi_count_size", size_of::<i64>().to_string());
    sizes.set("mpi_offset_size", size_of::<i64>().to_string());
    info.set(info_handle(sizes)?)
}

pub fn get_hw_resource_info(info: NewHints) -> Result<()> {
    info.set(info_handle(binding::hardware_resources())?)
}
