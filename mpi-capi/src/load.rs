//! What happens when the library is loaded, and so also serves the time before `MPI_Init`.

use std::panic::PanicHookInfo;

use mpi_chapters::binding::{self, Witness};

use crate::object::Resolve;
use crate::{abi, entry};

/// Ends the job before a panic can unwind into C. A C++ exception from a user's callback is no panic, so it still passes
/// through.
fn end_job(panic: &PanicHookInfo<'_>) {
    let place = binding::whereabouts();
    binding::abort(abi::ERR_INTERN, &format!("a fault in Keel MPI on {place}; please report it: {panic}"))
}

fn communicator_name(label: u32) -> Option<String> {
    let comm = abi::Comm(label as usize).resolve("comm").ok()?;
    Some(String::from_utf8_lossy(&comm.name.lock()).into_owned())
}

extern "C" fn on_load() {
    // A Rust program keeps its own hook, and the tools would not see its calls.
    let is_library = cfg!(not(embedded));
    if is_library {
        std::panic::set_hook(Box::new(end_job));
    }
    binding::buffer_by_line();
    binding::gpu::on_load();
    if is_library && binding::observe::choose_tools() {
        // SAFETY: the loader has yet to hand the library to anyone.
        unsafe { entry::watch_calls() };
    }
    Witness { call: entry::name_of, communicator: communicator_name }.install();
}

#[used]
// SAFETY: the loader calls each entry of this section once, as a C function, and the C library is ready by then.
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;
