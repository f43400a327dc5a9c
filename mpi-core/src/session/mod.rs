//! Sessions: uses of MPI that start and end apart from each other, and from `MPI_Init`.

use std::sync::Arc;

use crate::communicator::MEMORY_KINDS;
use crate::error::handler::Reporter;
use crate::group::Group;
use crate::object::info::Info;
use crate::point_to_point::buffered::BufferPool;
use crate::runtime::{self, ThreadLevel};
use crate::{Result, error};

const THREAD_LEVEL: &str = "thread_level";
const LEVELS: [(&str, ThreadLevel); 4] = [
    ("MPI_THREAD_SINGLE", ThreadLevel::Single),
    ("MPI_THREAD_FUNNELED", ThreadLevel::Funneled),
    ("MPI_THREAD_SERIALIZED", ThreadLevel::Serialized),
    ("MPI_THREAD_MULTIPLE", ThreadLevel::Multiple),
];

/// The names of the process sets. The last has the job's ranks on this host.
pub const PROCESS_SETS: [&str; 3] = ["mpi://WORLD", "mpi://SELF", "keel://HOST"];

pub(crate) fn process_set(name: &[u8]) -> Result<Group> {
    let job = runtime::job();
    match PROCESS_SETS.iter().position(|each| each.as_bytes().eq_ignore_ascii_case(name)) {
        Some(0) => Ok(Group::consecutive(0, job.size)),
        Some(1) => Ok(Group::consecutive(job.rank, 1)),
        Some(_) => Ok(job.neighbors.clone()),
        None => Err(error!(
            Arg,
            "there is no process set \"{}\"; there are {}",
            name.escape_ascii(),
            PROCESS_SETS.join(", ")
        )),
    }
}

/// A session.
pub struct Session {
    level: &'static str,
    /// The buffer for the buffered sends of its communicators.
    pub buffer: Arc<BufferPool>,
    /// Its handle and its error handler.
    pub reporter: Arc<Reporter>,
}

impl Session {
    /// Opens a session. It is a local call.
    pub fn open(info: &Info, reporter: Arc<Reporter>) -> Result<Self> {
        let asked = info.get(THREAD_LEVEL).map_or(LEVELS[3].0.as_bytes(), <[u8]>::trim_ascii);
        let (name, level) = LEVELS.into_iter().find(|(name, _)| name.as_bytes() == asked).ok_or_else(|| {
            error!(InfoValue, "{THREAD_LEVEL} is \"{}\", which is no MPI_THREAD_ constant", asked.escape_ascii())
        })?;
        runtime::open_session(level)?;
        Ok(Self { level: name, buffer: Arc::new(BufferPool::new()), reporter })
    }

    /// The hints in use.
    pub fn hints(&self) -> Info {
        let mut hints = Info::default();
        hints.set(THREAD_LEVEL, self.level);
        hints.set(MEMORY_KINDS.0, MEMORY_KINDS.1);
        hints
    }

    /// The group of a process set.
    pub fn group(&self, name: &[u8]) -> Result<Group> {
        Ok(process_set(name)?.in_session(Some(self.buffer.clone())))
    }

    /// Ends it, once its messages no longer need this process.
    pub fn close(self) {
        self.buffer.flush();
        runtime::close_session();
    }
}
