//! Explains the errors of a process whose parts were built for different ABIs.
//!
//! The loader binds every call of a name to the first library that has it. So a part that was built for another ABI calls
//! this library too, with handles that mean nothing here. It does no harm until it calls, so only an error is explained.

use mpi_base::Error;
use mpi_chapters::binding::{Abi, Library, loaded_files};

const OWN: Abi = Abi::ALL[cfg!(abi = "mpich") as usize + 2 * cfg!(abi = "openmpi") as usize];

/// The error with another cause, if a second ABI is the likely one.
pub fn explain(error: Error) -> Error {
    let is_likely = ["is not a valid handle", "before MPI_Init"].iter().any(|words| error.to_string().contains(words));
    // A program may test handles in a loop, and reading the files takes far longer than the error.
    if !is_likely || !loaded_files().iter().any(|path| Abi::of(path).is_some_and(|abi| abi != OWN)) {
        return error;
    }
    let all: Vec<_> = loaded_files().into_iter().map(Library::read).collect();
    let other = Abi::ALL.into_iter().filter(|&abi| abi != OWN).find_map(|abi| Some((abi, abi.users(&all)?)));
    let Some((Abi { option, name: other, .. }, theirs)) = other else { return error };
    let (own, ours) = (OWN.name, OWN.users(&all).unwrap_or_else(|| "the program".into()));
    let cause = format!(
        "this process mixes two ABIs of MPI: {theirs} was built for {other}, and {ours} for {own}. \
         Build all parts for one, as with `mpicc --abi={option}`, or install packages that use the same MPI"
    );
    Error::lazily(error.class(), || cause).with_origin(error.origin().cloned())
}
