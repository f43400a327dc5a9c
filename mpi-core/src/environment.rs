//! What needs no job.

/// The version of the standard that Keel implements.
#[doc(alias = "MPI_Get_version")]
pub const MPI_VERSION: (u32, u32) = (5, 0);

/// The name and the version of this library.
#[doc(alias = "MPI_Get_library_version")]
pub const LIBRARY_VERSION: &str = concat!("Keel MPI ", env!("CARGO_PKG_VERSION"));

/// The name of this host.
#[doc(alias = "MPI_Get_processor_name")]
pub fn host_name() -> String {
    mpi_base::system::host_name()
}

/// Seconds since some moment in the past, which is the same for all the ranks of a host.
#[doc(alias = "MPI_Wtime")]
#[inline]
pub fn time() -> f64 {
    mpi_base::system::time()
}

/// The resolution of [`time`], in seconds.
#[doc(alias = "MPI_Wtick")]
pub fn tick() -> f64 {
    mpi_base::system::tick()
}
