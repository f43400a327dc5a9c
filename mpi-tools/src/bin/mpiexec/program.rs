//! A program of the job, checked and converted for `exec` before any rank starts.

mod drop_in;
mod linkage;

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::{env, fs, io};

use mpi_roster::RANK_VARIABLE;
use rustix::fs::{Access, access};

use crate::options::{App, Variable};
use crate::verdict::{BAD_USAGE, CANNOT_RUN, NOT_FOUND, Verdict};

/// Among this many arguments, one may be the program that a wrapper runs.
const MOST_WRAPPED: usize = 16;
/// The number of ranks of a rank's own program, which `MPI_Info_create_env` needs before MPI has started.
pub const COUNT_VARIABLE: &str = "MPIEXEC_MAXPROCS";

pub struct Program {
    pub path: CString,
    pub arguments: Vec<CString>,
    /// All but the rank's number.
    pub environment: Vec<CString>,
    pub directory: Option<CString>,
}

impl Program {
    /// `shared` is what the user set for all programs, and `reserved` is what `mpiexec` sets itself.
    pub fn prepare(
        app: &App,
        inherited: impl Iterator<Item = Variable>,
        shared: &[Variable],
        reserved: &[Variable],
    ) -> Result<Self, Verdict> {
        let directory = app.directory.as_deref().map(enterable).transpose()?;
        let mut environment: BTreeMap<OsString, OsString> = inherited.collect();
        environment.extend(directory.clone().map(|directory| ("PWD".into(), directory.into())));
        environment.extend(shared.iter().chain(&app.environment).chain(reserved).cloned());
        environment.remove(OsStr::new(RANK_VARIABLE));

        let search_path = environment.get(OsStr::new("PATH")).map_or(OsStr::new("/usr/bin:/bin"), |path| path);
        let path = find(&app.command[0], search_path, directory.as_deref())?;
        if !app.keeps_its_mpi {
            let others = app.command[1..].iter().filter(|word| !word.as_bytes().starts_with(b"-"));
            let others =
                others.take(MOST_WRAPPED).filter_map(|word| find(word, search_path, directory.as_deref()).ok());
            let executables: Vec<_> = [path.clone()].into_iter().chain(others).collect();
            drop_in::arrange(&mut environment, &executables);
            // PyTorch, if it was built for MPICH, passes a GPU's buffers only if this is set.
            environment.entry("MPICH_GPU_SUPPORT_ENABLED".into()).or_insert("1".into());
        }
        Ok(Self {
            path: c_string(path),
            arguments: app.command.iter().map(c_string).collect(),
            environment: environment
                .iter()
                .map(|(name, value)| c_string([&**name, value].join("=".as_ref())))
                .collect(),
            directory: directory.map(c_string),
        })
    }

    /// What has Python print its lines to a pipe at once, unless the user has set that variable.
    pub fn unbuffering(&self) -> Option<CString> {
        let is_set = self.environment.iter().any(|variable| variable.as_bytes().starts_with(b"PYTHONUNBUFFERED="));
        (!is_set).then(|| c"PYTHONUNBUFFERED=1".into())
    }

    /// Explains why `exec` has failed.
    pub fn refusal(&self, error: &io::Error) -> Verdict {
        // The program itself was there a moment ago.
        let hint = if error.kind() == io::ErrorKind::NotFound { " Check the interpreter in its #! line." } else { "" };
        Verdict::new(CANNOT_RUN, format_args!("cannot run {:?}: {error}.{hint}", self.path))
    }
}

/// Looks on the `PATH` of `mpiexec` alone.
pub fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(|path| is_executable(path))
}

fn is_executable(path: &Path) -> bool {
    path.is_file() && access(path, Access::EXEC_OK).is_ok()
}

pub fn c_string(text: impl AsRef<OsStr>) -> CString {
    CString::new(text.as_ref().as_bytes()).expect("arguments, variables and paths come from C strings")
}

fn enterable(directory: &Path) -> Result<PathBuf, Verdict> {
    let real = fs::canonicalize(directory).and_then(|real| Ok(access(real.join("."), Access::EXEC_OK).map(|()| real)?));
    real.map_err(|error| Verdict::new(BAD_USAGE, format_args!("cannot start in -wdir {directory:?}: {error}.")))
}

/// Looks on the `PATH`, then in the rank's directory, then in that of `mpiexec`.
fn find(name: &OsStr, search_path: &OsStr, directory: Option<&Path>) -> Result<PathBuf, Verdict> {
    let is_bare = !name.as_bytes().contains(&b'/');
    let start = directory.unwrap_or(Path::new(""));
    let folders = env::split_paths(search_path).filter(|_| is_bare).map(|folder| start.join(folder));
    let folders = folders.chain([start.to_owned(), PathBuf::new()]);
    let mut unusable = None;
    for candidate in folders.filter_map(|folder| path::absolute(folder.join(name)).ok()) {
        if is_executable(&candidate) {
            return Ok(candidate);
        }
        unusable = unusable.or(candidate.exists().then_some(candidate));
    }
    Err(match unusable {
        Some(path) => Verdict::new(CANNOT_RUN, format_args!("cannot run {path:?}: it is not an executable file.")),
        None => {
            let places = if is_bare { " on the PATH or in the working directory" } else { "" };
            Verdict::new(NOT_FOUND, format_args!("cannot find the program {name:?}{places}."))
        }
    })
}
