//! Makes a program that was built against another MPI load Keel's library for that ABI.
//!
//! The loader's auditor, in `mpi-capi/audit`, does that. Where the C library is too old for it, the files are read to
//! find what must be preloaded.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use mpi_site::DropIn;

use super::Environment;
use super::linkage::Linkage;

const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";
const PRELOAD: &str = "LD_PRELOAD";

/// Another MPI that gets loaded all the same would find no launcher, and run each rank as a job of its own. It cannot
/// make sense of one of these variables, so it fails instead, and most quote the value. Keel reads none of them,
/// nor may a library that it loads: Intel's libfabric takes `I_MPI_OFI_PROVIDER` as a filter of its providers.
const TRIPWIRES: [&str; 5] =
    ["OMPI_MCA_ess", "OMPI_MCA_pml", "MPIR_CVAR_BCAST_INTRA_ALGORITHM", "I_MPI_OFI_LIBRARY", "I_MPI_PMI_LIBRARY"];
/// It has no comma or colon, at which they would split it.
const COMPLAINT: &str =
    "(Keel's mpiexec started this program but it loaded another MPI. See OTHER MPIS in man mpiexec)";

/// Makes Open MPI fail, which speaks no PMI-1 and would run each rank as a job of its own.
pub fn refuse_open_mpi(environment: &mut Environment) {
    let complaint = "(Keel's mpiexec --no-drop-in cannot start Open MPI. Leave the option out or use its own mpirun)";
    environment
        .extend(TRIPWIRES.iter().filter(|name| name.starts_with("OMPI_")).map(|name| (name.into(), complaint.into())));
}

/// `executables` gives the program and those of its arguments that it may go on to run, as `valgrind` or `env` does.
pub fn arrange(environment: &mut Environment, executables: impl FnOnce() -> Vec<PathBuf>) {
    let DropIn { folder, auditor, valgrind_option } = DropIn::beside_this_program();
    if !folder.is_dir() {
        return;
    }
    let others = put_first(environment, LIBRARY_PATH, &folder, |each| each == folder);
    if let Some(auditor) = auditor {
        put_first(environment, "LD_AUDIT", &auditor, |each| each.ends_with(DropIn::AUDITOR));
    } else {
        // The loader would split such a path.
        let is_whole = |path: &&PathBuf| !path.as_os_str().as_bytes().iter().any(|byte| b" :".contains(byte));
        // After the user's, which may be a profiler.
        shadowed(&folder, &executables(), &others)
            .iter()
            .filter(is_whole)
            .for_each(|it| add(environment, PRELOAD, ":", it));
    }
    valgrind_option.into_iter().for_each(|option| add(environment, "VALGRIND_OPTS", " ", option));
    environment.extend(TRIPWIRES.map(|name| (name.into(), COMPLAINT.into())));
}

/// Begins a list of paths with `first`, in place of those that it `replaces`. Gives the others.
fn put_first(
    environment: &mut Environment,
    name: &str,
    first: &Path,
    replaces: impl Fn(&Path) -> bool,
) -> Vec<PathBuf> {
    let given = environment.get(OsStr::new(name)).filter(|list| !list.is_empty());
    let others: Vec<_> = given.into_iter().flat_map(env::split_paths).filter(|each| !replaces(each)).collect();
    if let Ok(list) = env::join_paths([first].into_iter().chain(others.iter().map(PathBuf::as_path))) {
        environment.insert(name.into(), list);
    }
    others
}

fn add(environment: &mut Environment, name: &str, separator: &str, item: impl AsRef<OsStr>) {
    let list = environment.entry(name.into()).or_default();
    list.push(if list.is_empty() { "" } else { separator });
    list.push(item);
}

/// Our libraries that the loader would pass over, since it searches an RPATH before the library path.
fn shadowed(folder: &Path, executables: &[PathBuf], library_path: &[PathBuf]) -> Vec<PathBuf> {
    let is_ours = |name: &OsStr| name.as_bytes().starts_with(b"libmpi") && folder.join(name).exists();
    let Linkage { rpath, mut needed } = Linkage::of(executables, library_path, is_ours);
    needed.retain(|name| is_ours(name));
    let is_python = |path: &PathBuf| path.file_name().is_some_and(|name| name.as_bytes().starts_with(b"python"));
    if needed.is_empty() && executables.iter().any(is_python) {
        // It loads MPI later, with a module.
        needed = ["libmpi.so.12", "libmpi.so.40"].map(OsString::from).into();
    }
    let is_shadowed = |name: &&OsString| {
        let found = rpath.iter().find_map(|each| each.join(name).canonicalize().ok());
        found.is_some_and(|found| folder.join(name).canonicalize().is_ok_and(|ours| ours != found))
    };
    needed.iter().filter(is_shadowed).map(|name| folder.join(name)).collect()
}
