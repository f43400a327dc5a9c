//! Sessions: uses of MPI that start and end apart from each other, and from `MPI_Init`.

use std::sync::Arc;

use mpi_base::{Annexes, Group, Info, Reporter, Result, error};
use mpi_engine::OwnedRequest;

use crate::memory_kinds;
use crate::point_to_point::buffered::BufferPool;
use crate::runtime::{self, ThreadLevel};

const THREAD_LEVEL: &str = "thread_level";
const LEVELS: [(&str, ThreadLevel); 4] = [
    ("MPI_THREAD_SINGLE", ThreadLevel::Single),
    ("MPI_THREAD_FUNNELED", ThreadLevel::Funneled),
    ("MPI_THREAD_SERIALIZED", ThreadLevel::Serialized),
    ("MPI_THREAD_MULTIPLE", ThreadLevel::Multiple),
];

/// A session.
pub struct Session {
    level: &'static str,
    asked_kinds: String,
    /// Its groups and communicators share them.
    annexes: Arc<Annexes>,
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
        super::open_session(level)?;
        Ok(Self { level: name, asked_kinds: memory_kinds::asked_in(info), annexes: Arc::default(), reporter })
    }

    /// The buffer for the buffered sends of its communicators.
    pub fn buffer(&self) -> &BufferPool {
        self.annexes.get()
    }

    /// Starts to flush that.
    pub fn start_flush(&self) -> Result<OwnedRequest> {
        BufferPool::start_flush(self.annexes.clone(), |annexes| annexes.get())
    }

    /// The hints in use.
    pub fn hints(&self) -> Info {
        let mut hints = Info::default();
        hints.set(THREAD_LEVEL, self.level);
        memory_kinds::tell(&mut hints, &self.asked_kinds);
        hints
    }

    /// The group of a process set.
    pub fn group(&self, name: &[u8]) -> Result<Group> {
        Ok(runtime::process_set(name)?.in_session(Some(self.annexes.clone())))
    }

    /// Ends it, once its messages no longer need this process.
    pub fn close(self) {
        self.buffer().flush();
        super::close_session();
    }
}
