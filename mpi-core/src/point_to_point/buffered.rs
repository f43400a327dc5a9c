//! Room for the copies of buffered sends.

use std::fmt;

use mpi_base::Result;
use mpi_chapters::life::session::Session;
use mpi_chapters::point_to_point::buffered::{Attachment, BufferPool};

use crate::call::{RustCall, call, resume, without_unwinding};
use crate::communicator::{Communicator, Untyped};
use crate::request::flight::Fate;
use crate::request::pending::Pending;

#[derive(Clone, Copy)]
pub(crate) enum Owner<'a> {
    Process,
    Session(&'a Session),
    Communicator(&'a std::sync::Arc<Untyped>),
}

/// The allowance of memory for sends in [`SendMode::Buffered`](crate::SendMode::Buffered). A send uses that of its
/// communicator if one is attached, or else its session's, or else that of the process.
///
/// ```
/// let world = mpi_core::world()?;
/// world.send_buffer().attach(1 << 20)?;
/// world.send_with(mpi_core::SendMode::Buffered, &vec![0.5; 100_000], world.rank(), 0)?;
/// assert_eq!(world.receive_vec::<f64>(world.rank(), 0)?.0.len(), 100_000);
/// world.send_buffer().detach();
/// # Ok::<(), mpi_core::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct SendBuffer<'a>(pub(crate) Owner<'a>);

impl Communicator<'_> {
    /// Its own.
    pub fn send_buffer(&self) -> SendBuffer<'_> {
        SendBuffer(Owner::Communicator(&self.inner))
    }

    /// That of the process, for all communicators that have none.
    pub fn process_send_buffer(&self) -> SendBuffer<'_> {
        SendBuffer(Owner::Process)
    }
}

impl<'a> SendBuffer<'a> {
    fn pool(self) -> &'a BufferPool {
        match self.0 {
            Owner::Process => BufferPool::of_process(),
            Owner::Session(session) => session.buffer(),
            Owner::Communicator(comm) => comm.buffer(),
        }
    }

    /// Allows so many bytes of messages that have yet to be received; with `None`, any number.
    #[doc(alias = "MPI_Buffer_attach", alias = "MPI_Comm_attach_buffer", alias = "MPI_Session_attach_buffer")]
    #[track_caller]
    pub fn attach(self, bytes: impl Into<Option<usize>>) -> Result<()> {
        let size = bytes.into();
        call("attach", || self.pool().attach(Attachment { address: 0, size }))
    }

    /// Waits until its messages have gone, and allows no more.
    #[doc(alias = "MPI_Buffer_detach", alias = "MPI_Comm_detach_buffer", alias = "MPI_Session_detach_buffer")]
    #[track_caller]
    pub fn detach(self) {
        RustCall::here("detach").during(|| without_unwinding(|| self.pool().detach()));
    }

    /// Waits until the messages that it has now have gone.
    #[doc(alias = "MPI_Buffer_flush", alias = "MPI_Comm_flush_buffer", alias = "MPI_Session_flush_buffer")]
    #[track_caller]
    pub fn flush(self) {
        RustCall::here("flush").during(|| without_unwinding(|| self.pool().flush()));
    }

    /// Starts a [`flush`](Self::flush).
    #[doc(alias = "MPI_Buffer_iflush", alias = "MPI_Comm_iflush_buffer", alias = "MPI_Session_iflush_buffer")]
    #[track_caller]
    pub fn start_flush(self) -> Result<Pending<'a, ()>> {
        let here = RustCall::here("start_flush");
        let request = resume(here, || match self.0 {
            Owner::Process => BufferPool::start_flush((), |()| BufferPool::of_process()),
            Owner::Session(session) => session.start_flush(),
            Owner::Communicator(comm) => BufferPool::start_flush(comm.clone(), |comm| comm.buffer()),
        });
        Ok(Pending::plain(request?, Fate::Local, here))
    }
}

impl fmt::Debug for SendBuffer<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SendBuffer").finish_non_exhaustive()
    }
}
