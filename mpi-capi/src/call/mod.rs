//! The bodies of the C functions, a module for each heading of the table.

pub mod attribute;
pub mod buffered;
pub mod collective;
pub mod communicator;
#[cfg(not(abi = "standard"))]
pub mod compatibility;
pub mod datatype;
pub mod environment;
pub mod error;
pub mod fast_path;
pub mod file;
pub mod fortran;
pub mod general_request;
pub mod gpu;
pub mod group;
pub mod handle;
pub mod info;
pub mod memory;
pub mod one_sided;
pub mod operation;
pub mod pack;
pub mod partitioned;
pub mod point_to_point;
pub mod process;
pub mod proxy;
pub mod recovery;
pub mod reduction;
pub mod request;
pub mod session;
pub mod status;
pub mod tool;
pub mod topology;
pub mod type_constructor;
pub mod window;

use std::sync::Arc;

use mpi_base::Result;
use mpi_chapters::binding::observe::Arguments;
use mpi_chapters::binding::{Call, Collective, Communicator, OwnedRequest, Pace};

use crate::abi;
use crate::argument::{Counted, Handle, HandleSlot, Handles};
use crate::object::request_handle;
use crate::watch::{Tool, Typing};

type Comm = Handle<abi::Comm>;
type Errhandler = Handle<abi::Errhandler>;
type GivenGroup = Handle<abi::Group>;
type Hints = Handle<abi::Info>;
type Op = Handle<abi::Op>;
type Type = Handle<abi::Datatype>;
type Types = Counted<Handles<abi::Datatype>>;
type Win = Handle<abi::Win>;
type NewGroup = HandleSlot<abi::Group>;
type NewHints = HandleSlot<abi::Info>;
type NewComm = HandleSlot<abi::Comm>;
type NewType = HandleSlot<abi::Datatype>;
type NewWin = HandleSlot<abi::Win>;
type NewRequest = HandleSlot<abi::Request>;

impl NewRequest {
    #[inline(always)]
    fn hold(self, request: impl Into<OwnedRequest>) -> Result<()> {
        // SAFETY: the caller of MPI keeps the buffers of an operation until that is complete.
        self.set(request_handle(unsafe { request.into().into_raw() }))
    }
}

/// Which form of an operation was called, with the arguments that only that form has.
#[derive(Clone, Copy)]
pub enum Form {
    Blocking,
    Immediate(NewRequest),
    Persistent(Option<Hints>, NewRequest),
}

impl Form {
    /// Tries a fast path, if the call only starts and no tool watches it. A blocking call has tried its own at its entry.
    #[inline(always)]
    fn try_start(
        self,
        comm: &Arc<Communicator>,
        tool: &mut impl Tool,
        path: impl FnOnce(Pace<'_>) -> Option<Result<OwnedRequest>>,
    ) -> Option<Result<()>> {
        let (Self::Immediate(request), None) = (self, tool.call()) else { return None };
        Some(path(Pace::Start(comm))?.and_then(|started| request.hold(started)))
    }

    /// A tool gets the `types` of the send and of the receive buffer too, and the operation of a reduction.
    #[inline(always)]
    fn perform(
        self,
        comm: &Arc<Communicator>,
        collective: Collective,
        (types, op): ((impl Typing, impl Typing), Option<Op>),
        mut tool: impl Tool,
    ) -> Result<()> {
        if let Self::Persistent(Some(info), _) = self {
            info.hints()?;
        }
        if let Some(call) = tool.call() {
            let (sent, received) = (&|block| types.0.type_of(block), &|block| types.1.type_of(block));
            let operation = op.and_then(|op| op.get().ok().cloned());
            return self.perform_watched(call, comm, collective, &Arguments { sent, received, operation });
        }
        match self {
            Self::Blocking => comm.run(&collective),
            Self::Immediate(request) => request.hold(comm.start(collective)?),
            Self::Persistent(_, request) => request.hold(comm.plan(collective)?),
        }
    }

    #[inline(never)]
    fn perform_watched(
        self,
        call: &mut Call,
        comm: &Arc<Communicator>,
        collective: Collective,
        arguments: &Arguments<'_>,
    ) -> Result<()> {
        match self {
            Self::Blocking => call.run(comm, collective, arguments),
            Self::Immediate(request) => request.hold(call.start_collective(comm, collective, arguments)?),
            Self::Persistent(_, request) => request.hold(call.plan(comm, collective, arguments)?),
        }
    }
}
