//! Explains the errors of a process whose parts were built for different ABIs.
//!
//! The loader binds every call of a name to the first library that has it. So a part that was built for another ABI calls
//! this library too, with handles that mean nothing here. It does no harm until it calls, so only an error is explained.

use std::path::Path;

use mpi_base::Error;
use mpi_chapters::binding::{Library, loaded_files};

/// For each ABI: the value of `mpicc --abi`, its name, and how the names of its libraries begin and end.
const ABIS: [(&str, &str, &str, &str); 3] = [
    ("standard", "the standard ABI", "libmpi", "_abi.so.1"),
    ("mpich", "MPICH's ABI", "libmpi", ".so.12"),
    ("openmpi", "Open MPI's ABI", "libmpi", ".so.40"),
];
const OWN: usize = cfg!(abi = "mpich") as usize + 2 * cfg!(abi = "openmpi") as usize;

fn abi_of(name: &str) -> Option<usize> {
    ABIS.iter().position(|(.., start, end)| name.starts_with(start) && name.ends_with(end))
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// For an ABI that is in use: the files that need it, or else the library that the program has opened by itself.
fn users(all: &[Library], abi: usize) -> Option<String> {
    let is_mpi = |library: &&Library| abi_of(&name_of(&library.path));
    let needs_it =
        |library: &&Library| is_mpi(library).is_none() && library.needed.iter().any(|name| abi_of(name) == Some(abi));
    let mut names: Vec<_> = all.iter().filter(needs_it).take(4).map(|library| name_of(&library.path)).collect();
    let opened = all.iter().find(|library| is_mpi(library) == Some(abi)).filter(|_| names.is_empty());
    names.extend(opened.map(|library| format!("what has opened {}", name_of(&library.path))));
    (!names.is_empty()).then(|| names.join(", "))
}

fn has_other_abi() -> bool {
    loaded_files().iter().any(|path| abi_of(&name_of(path)).is_some_and(|abi| abi != OWN))
}

/// The error with another cause, if a second ABI is the likely one.
pub fn explain(error: Error) -> Error {
    let is_likely = ["is not a valid handle", "before MPI_Init"].iter().any(|words| error.to_string().contains(words));
    if !is_likely {
        return error;
    }
    // A program may test handles in a loop, and reading the files takes far longer than the error.
    if !has_other_abi() {
        return error;
    }
    let all: Vec<_> = loaded_files().into_iter().map(Library::read).collect();
    let other = (0..ABIS.len()).filter(|&abi| abi != OWN).find_map(|abi| Some((ABIS[abi], users(&all, abi)?)));
    let Some(((option, other, ..), theirs)) = other else { return error };
    let (own, ours) = (ABIS[OWN].1, users(&all, OWN).unwrap_or_else(|| "the program".into()));
    let cause = format!(
        "this process mixes two ABIs of MPI: {theirs} was built for {other}, and {ours} for {own}. \
         Build all parts for one, as with `mpicc --abi={option}`, or install packages that use the same MPI"
    );
    Error::lazily(error.class(), || cause).with_origin(error.origin().cloned())
}
