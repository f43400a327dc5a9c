//! The tool interface. It works at any time, also before MPI starts and after it ends, and from any thread.

mod category;
mod control;
mod event;
mod performance;

use std::collections::BTreeMap;

pub use category::Category;
pub use control::ControlVariable;
pub use event::{DroppedFn, EventFn, EventInstance, EventType, FreedFn, deliver_events};
pub use performance::{PerformanceVariable, VariableClass};

use mpi_base::Guarded;

/// Why a call of the tool interface failed. Each is the `MPI_T_ERR_` code of that name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the standard defines each")]
pub enum ToolError {
    NotInitialized,
    Invalid,
    InvalidIndex,
    InvalidName,
    InvalidHandle,
    InvalidSession,
    SetNever,
    NoStartStop,
    NoWrite,
    Memory,
}

impl From<mpi_base::Error> for ToolError {
    fn from(error: mpi_base::Error) -> Self {
        if error.class() == mpi_base::ErrorClass::NoMem { Self::Memory } else { Self::Invalid }
    }
}

/// The result of a call of the tool interface.
pub type ToolResult<T> = Result<T, ToolError>;

/// The number of a handle. None is used twice, and all lie above the constants of every ABI.
pub type ToolHandle = usize;

/// A variable, event type or category: one of a fixed list, with a name.
pub trait Listed: Sized + 'static {
    /// All of the kind, in the order of their indices.
    fn all() -> &'static [Self];
    /// Its name.
    fn name(&self) -> &str;
    /// What it is.
    fn description(&self) -> &str;

    /// The one with this index.
    fn at(index: i32) -> ToolResult<&'static Self> {
        Self::all().get(index as usize).ok_or(ToolError::InvalidIndex)
    }

    /// The index of the one with this name.
    fn index_of(name: &[u8]) -> ToolResult<usize> {
        Self::all().iter().position(|each| each.name().as_bytes() == name).ok_or(ToolError::InvalidName)
    }
}

/// What tools hold. No callback runs under its lock.
#[derive(Default)]
struct Holdings {
    controls: BTreeMap<ToolHandle, &'static ControlVariable>,
    sessions: BTreeMap<ToolHandle, BTreeMap<ToolHandle, performance::Probe>>,
    registrations: BTreeMap<ToolHandle, event::Registration>,
    /// The event whose callback is running.
    instance: Option<(ToolHandle, EventInstance)>,
}

/// The tool interface of this process.
pub struct Tools {
    /// How many times it has been initialised and not finalised.
    users: usize,
    last_handle: ToolHandle,
    held: Option<Holdings>,
}

static TOOLS: Guarded<Tools> = Guarded::new(Tools { users: 0, last_handle: 1 << 16, held: None });

/// Borrows what tools hold, with a number that a new handle may have.
fn with<T>(work: impl FnOnce(&mut Holdings, ToolHandle) -> ToolResult<T>) -> ToolResult<T> {
    let tools = &mut *TOOLS.lock();
    tools.last_handle += 1;
    work(tools.held.as_mut().ok_or(ToolError::NotInitialized)?, tools.last_handle)
}

impl Tools {
    /// Opens the interface, or counts one more user.
    pub fn initialize() {
        let mut tools = TOOLS.lock();
        tools.users += 1;
        tools.held.get_or_insert_default();
    }

    /// Counts one user less. With the last, all handles end.
    pub fn finalize() -> ToolResult<()> {
        deliver_events();
        let mut tools = TOOLS.lock();
        tools.users = tools.users.checked_sub(1).ok_or(ToolError::NotInitialized)?;
        if tools.users == 0 {
            tools.held = None;
            mpi_engine::events::want_events(0);
        }
        Ok(())
    }

    /// Refuses a call while the interface is closed.
    pub fn require_open() -> ToolResult<()> {
        with(|_, _| Ok(()))
    }
}
