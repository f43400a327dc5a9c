//! Pairs of ranks each write one HDF5 file together, through the C library, on a communicator that Rust has made.
//!
//! It links Debian's `libhdf5-openmpi-dev`, which was built for Open MPI's ABI.
//!
//! ```sh
//! cargo build --release --example hdf5 --features c-openmpi
//! mpiexec -n 4 target/release/examples/hdf5 squares
//! h5dump squares-0.h5
//! ```

use std::error::Error;
use std::ffi::{CString, c_char, c_int, c_uint, c_void};
use std::ptr::null;

use mpi_core::{World, c};

type Id = i64;

const DEFAULT: Id = 0;
const TRUNCATE: c_uint = 2;
const COLLECTIVE: c_int = 1;
const EACH: usize = 3;

// SAFETY: these are the declarations of HDF5 1.10 to 1.14.
#[link(name = "hdf5_openmpi")]
unsafe extern "C" {
    static H5P_CLS_FILE_ACCESS_ID_g: Id;
    static H5P_CLS_DATASET_XFER_ID_g: Id;
    static H5T_NATIVE_UINT64_g: Id;
    fn H5open() -> c_int;
    fn H5Pcreate(class: Id) -> Id;
    fn H5Pset_fapl_mpio(access: Id, comm: c::Comm, info: c::Info) -> c_int;
    fn H5Pset_dxpl_mpio(transfer: Id, mode: c_int) -> c_int;
    fn H5Fcreate(name: *const c_char, flags: c_uint, creation: Id, access: Id) -> Id;
    fn H5Screate_simple(rank: c_int, shape: *const u64, most: *const u64) -> Id;
    fn H5Sselect_hyperslab(
        space: Id,
        op: c_int,
        start: *const u64,
        stride: *const u64,
        count: *const u64,
        block: *const u64,
    ) -> c_int;
    fn H5Dcreate2(file: Id, name: *const c_char, item: Id, space: Id, link: Id, creation: Id, access: Id) -> Id;
    fn H5Dwrite(set: Id, item: Id, memory: Id, space: Id, transfer: Id, data: *const c_void) -> c_int;
    fn H5Idec_ref(object: Id) -> c_int;
}

/// HDF5 has printed the cause by then.
fn checked(result: impl Into<Id>) -> Result<Id, Box<dyn Error>> {
    Some(result.into()).filter(|&result| result >= 0).ok_or_else(|| "HDF5 has failed".into())
}

fn write(comm: &World, path: &str, own: &[u64; EACH]) -> Result<(), Box<dyn Error>> {
    let (handle, path) = (comm.to_c()?, CString::new(path)?);
    let [all, first, each] = [comm.size(), comm.rank(), 1].map(|ranks| (ranks * EACH) as u64);
    // SAFETY: each pointer leads to what HDF5's manual asks for, and no other thread uses HDF5 or the communicator.
    unsafe {
        checked(H5open())?;
        let (access, transfer) =
            (checked(H5Pcreate(H5P_CLS_FILE_ACCESS_ID_g))?, checked(H5Pcreate(H5P_CLS_DATASET_XFER_ID_g))?);
        checked(H5Pset_fapl_mpio(access, handle.raw(), c::info_null()))?;
        checked(H5Pset_dxpl_mpio(transfer, COLLECTIVE))?;
        let file = checked(H5Fcreate(path.as_ptr(), TRUNCATE, DEFAULT, access))?;
        let (space, memory) =
            (checked(H5Screate_simple(1, &all, null()))?, checked(H5Screate_simple(1, &each, null()))?);
        let set =
            checked(H5Dcreate2(file, c"squares".as_ptr(), H5T_NATIVE_UINT64_g, space, DEFAULT, DEFAULT, DEFAULT))?;
        checked(H5Sselect_hyperslab(space, 0, &first, null(), &each, null()))?;
        checked(H5Dwrite(set, H5T_NATIVE_UINT64_g, memory, space, transfer, own.as_ptr().cast()))?;
        [set, memory, space, file, transfer, access]
            .into_iter()
            .try_for_each(|object| checked(H5Idec_ref(object)).map(drop))
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let stem = std::env::args().nth(1).ok_or("give the start of the files' names")?;
    let world = mpi_core::world()?;
    let pair = world.split((world.rank() / 2) as i32, 0)?.ok_or("every rank has a colour")?;
    let own = std::array::from_fn(|index| ((world.rank() * EACH + index) as u64).pow(2));
    write(&pair, &format!("{stem}-{}.h5", world.rank() / 2), &own)?;
    Ok(world.barrier()?)
}
