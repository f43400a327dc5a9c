//! A program of the job, checked and converted for `exec` before any rank starts.

mod drop_in;
mod linkage;

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::{env, fs, io};

use rustix::fs::{Access, access};

use crate::options::{App, Variable};
use crate::verdict::{BAD_USAGE, CANNOT_RUN, NOT_FOUND, Verdict};

/// Among this many arguments, one may be the program that a wrapper runs.
const MOST_WRAPPED: usize = 16;
/// The number of ranks of a rank's own program, which `MPI_Info_create_env` needs before MPI has started.
pub const COUNT_VARIABLE: &str = "MPIEXEC_MAXPROCS";

type Environment = BTreeMap<OsString, OsString>;

pub struct Program {
    pub path: CString,
    pub arguments: Vec<CString>,
    /// All but the rank's number.
    pub environment: Vec<CString>,
    pub directory: Option<CString>,
}

impl Program {
    /// `shared` is what the user set for all programs. `mpiexec` itself sets `reserved`, and later each of `numbered`.
    pub fn prepare(
        app: &App,
        inherited: impl Iterator<Item = Variable>,
        shared: &[Variable],
        reserved: &[Variable],
        numbered: &[&str],
        has_peers: bool,
    ) -> Result<Self, Verdict> {
        let directory = app.directory.as_deref().map(|directory| enterable(directory.as_ref())).transpose()?;
        let mut environment: Environment = inherited.collect();
        let own_path = environment.get(OsStr::new("PATH")).cloned();
        environment.retain(|name, _| app.inherits.as_ref().is_none_or(|names| names.iter().any(|it| **it == **name)));
        environment.extend(directory.clone().map(|directory| ("PWD".into(), directory.into())));
        environment.extend(shared.iter().chain(&app.environment).chain(reserved).cloned());
        environment.retain(|name, _| !numbered.iter().any(|it| **it == **name));

        let usual = environment.get(OsStr::new("PATH")).cloned().or(own_path).unwrap_or("/usr/bin:/bin".into());
        let search_path = app.search_path.iter().cloned().chain([usual]).collect::<Vec<_>>().join(":".as_ref());
        let path = find(&app.command[0], &search_path, directory.as_deref())?;
        if !app.keeps_its_mpi {
            let others = app.command[1..].iter().filter(|word| !word.as_bytes().starts_with(b"-"));
            let others =
                others.take(MOST_WRAPPED).filter_map(|word| find(word, &search_path, directory.as_deref()).ok());
            drop_in::arrange(&mut environment, || [path.clone()].into_iter().chain(others).collect());
            // PyTorch, if it was built for MPICH, passes a GPU's buffers only if this is set.
            environment.entry("MPICH_GPU_SUPPORT_ENABLED".into()).or_insert("1".into());
        } else if has_peers {
            drop_in::refuse_open_mpi(&mut environment);
        }
        Ok(Self::assemble(path, app, &environment, directory))
    }

    /// One that is no rank, and whose path is known.
    pub fn bare(app: &App, environment: impl Iterator<Item = Variable>) -> Self {
        Self::assemble(app.command[0].clone().into(), app, &environment.collect(), None)
    }

    fn assemble(path: PathBuf, app: &App, environment: &Environment, directory: Option<PathBuf>) -> Self {
        Self {
            path: c_string(path),
            arguments: app.command.iter().map(c_string).collect(),
            environment: environment
                .iter()
                .map(|(name, value)| c_string([&**name, value].join("=".as_ref())))
                .collect(),
            directory: directory.map(c_string),
        }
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
pub fn on_path(name: &OsStr) -> Option<PathBuf> {
    if name.as_bytes().contains(&b'/') {
        return Some(name.into()).filter(|path: &PathBuf| is_executable(path));
    }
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
