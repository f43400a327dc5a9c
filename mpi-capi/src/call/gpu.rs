//! The extensions by which programs ask whether buffers may be on a GPU.

use std::ffi::c_int;

use mpi_base::{Result, error};
use mpi_chapters::binding::gpu::{self, Vendor};

use crate::argument::Slot;

/// `None` is Intel's Level Zero.
pub fn supports(vendor: Option<Vendor>) -> c_int {
    vendor.is_some_and(gpu::supports).into()
}

pub fn query_support(kind: c_int, is_supported: Slot) -> Result<()> {
    is_supported.set(supports(match kind {
        0 => Some(Vendor::Cuda),
        1 => None,
        2 => Some(Vendor::Hip),
        _ => return Err(error!(Arg, "gpu_type is {kind}, which is no MPIX_GPU_SUPPORT_ constant")),
    }))
}
