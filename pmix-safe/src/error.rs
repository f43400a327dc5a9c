//! What can go wrong.

use crate::{Status, Value};

/// The result of a call to PMIx.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. The text holds the cause, so printing it once is enough.
///
/// ```
/// match pmix_safe::Client::init() {
///     Ok(client) => println!("rank {}", client.me().rank),
///     Err(pmix_safe::Error::NoLauncher) => println!("running alone"),
///     Err(error) => return Err(error),
/// }
/// # Ok(())
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// PMIx is missing or too old.
    #[error(transparent)]
    Library(#[from] pmix_sys::LoadError),
    /// The environment does not name a PMIx job and rank.
    #[error("no PMIx launcher started this process: run it with `srun --mpi=pmix`, prterun or Open MPI's mpirun")]
    NoLauncher,
    /// A native call failed.
    #[error("{call} failed: {text} ({}){}", status.0, remedy(*status))]
    #[non_exhaustive]
    Call {
        /// The C function.
        call: &'static str,
        /// What it returned.
        status: Status,
        /// PMIx's name for that.
        text: String,
    },
    /// An argument cannot be given to PMIx. Nothing was sent.
    #[error("cannot give {what} to PMIx: {why}")]
    #[non_exhaustive]
    Invalid {
        /// The argument.
        what: String,
        /// The rule that it breaks.
        why: &'static str,
    },
    /// A value does not have its key's type.
    #[error("{key} holds {found:?}, which is not a {expected}")]
    #[non_exhaustive]
    WrongType {
        /// The key's name.
        key: String,
        /// The key's type.
        expected: &'static str,
        /// The value.
        found: Value,
    },
    /// PMIx's topology cannot be read.
    #[error("cannot use PMIx's topology: {0}")]
    Topology(hwloc_safe::Error),
    /// A thread for events or for a request could not be started.
    #[error("cannot start a thread for PMIx: {0}; raise the limit on processes (ulimit -u)")]
    Thread(std::io::Error),
    /// A tool was to start after PMIx had been used, or PMIx was to start again after a tool.
    #[error("a PMIx tool must be its process's only connection: keep the first Tool, and attach it to other servers")]
    ToolNotAlone,
    /// The call needs the launcher's PMIx and this process's to have one major version.
    #[error(
        "PMIx {ours} cannot do this with a launcher on PMIx {theirs}: name the launcher's libpmix in RUST_PMIX_LIBRARY"
    )]
    #[non_exhaustive]
    OtherVersion {
        /// The version that this process has loaded.
        ours: String,
        /// The launcher's.
        theirs: String,
    },
}

impl Error {
    /// What PMIx returned, if the error comes from a native call.
    pub fn status(&self) -> Option<Status> {
        match self {
            Self::Call { status, .. } => Some(*status),
            _ => None,
        }
    }

    pub(crate) fn invalid(what: impl std::fmt::Debug, why: &'static str) -> Self {
        Self::Invalid { what: format!("{what:?}"), why }
    }
}

fn remedy(status: Status) -> &'static str {
    match status {
        Status::UNREACHABLE | Status::LOST_CONNECTION => {
            "; check that the launcher is running, and that its PMIX_* variables reach this process"
        }
        Status::NOT_SUPPORTED => "; this launcher does not offer it",
        _ => "",
    }
}

/// Turns "not found" into `None`.
pub(crate) fn found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.status() == Some(Status::NOT_FOUND) => Ok(None),
        result => result.map(Some),
    }
}
