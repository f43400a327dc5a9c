//! Uses of MPI that start and end apart from the program's own.

use std::fmt;
use std::sync::Once;

use mpi_base::{Error, ErrorHandler, Kind, Reporter, Result};
use mpi_chapters::life::{self, session};
use mpi_chapters::runtime::PROCESS_SETS;

use crate::call::{RustCall, call};
use crate::communicator::{Communicator, Untyped};
use crate::group::Group;
use crate::info::Info;
use crate::point_to_point::buffered::{Owner, SendBuffer};
use crate::rank::rank_argument;
use crate::request::dropped;

/// A library's own use of MPI, from [`session()`].
#[doc(alias = "MPI_Session")]
pub struct Session(session::Session);

/// Opens a session, calls `program` with it, and closes it. A process can do this any number of times, and beside
/// [`run`](crate::run) or [`world`](crate::world). A failure is as in `run`.
///
/// ```
/// mpi_core::session(|session| {
///     let all = session.communicator(&session.group("mpi://WORLD")?, "org.example.solver")?;
///     all.expect("this rank is in the group").barrier()
/// })?;
/// # Ok::<(), mpi_core::Error>(())
/// ```
///
/// Nothing that comes from it outlasts it:
///
/// ```compile_fail
/// let pending = mpi_core::session(|session| session.send_buffer().start_flush());
/// ```
#[doc(alias = "MPI_Session_init", alias = "MPI_Session_finalize")]
#[track_caller]
pub fn session<T, E: From<Error>>(program: impl FnOnce(&Session) -> Result<T, E>) -> Result<T, E> {
    super::prepare();
    let reporter = Reporter::new(Kind::Session, ErrorHandler::returning().clone());
    let session = Session(call("session", || session::Session::open(&Default::default(), reporter))?);
    static ONCE: Once = Once::new();
    ONCE.call_once(life::allow_abort_in_exit);
    let value = program(&session)?;
    RustCall::here("the end of session").during(|| {
        if !life::has_other_users() {
            dropped::finish_collectives();
        }
        session.0.close();
    });
    Ok(value)
}

impl Session {
    /// The names of the process sets: all ranks, this one, and those of this host.
    #[doc(alias = "MPI_Session_get_num_psets", alias = "MPI_Session_get_nth_pset")]
    pub fn process_sets(&self) -> &[&str] {
        &PROCESS_SETS
    }

    /// The group of a process set, which also tells its size.
    #[doc(alias = "MPI_Group_from_session_pset", alias = "MPI_Session_get_pset_info")]
    #[track_caller]
    pub fn group(&self, process_set: &str) -> Result<Group> {
        call("group", || self.0.group(process_set.as_bytes()).map(Group))
    }

    /// The communicator of a group, whose members all call this with the same name. An empty group gives `None`.
    #[doc(alias = "MPI_Comm_create_from_group")]
    #[track_caller]
    pub fn communicator(&self, group: &Group, name: &str) -> Result<Option<Communicator<'_>>> {
        call("communicator", || Ok(Untyped::of_group(&group.0, name.as_bytes())?.map(Communicator::new)))
    }

    /// The intercommunicator of two groups, each given with the rank of its leader. The members of both call this with
    /// the same name. An empty group gives `None`.
    #[doc(alias = "MPI_Intercomm_create_from_groups")]
    #[track_caller]
    pub fn intercommunicator(
        &self,
        local: (&Group, usize),
        remote: (&Group, usize),
        name: &str,
    ) -> Result<Option<Communicator<'_>>> {
        call("intercommunicator", || {
            let (local, remote) = ((&local.0.0, rank_argument(local.1)?), (Ok(&remote.0.0), rank_argument(remote.1)?));
            Ok(Untyped::of_groups(local, remote, name.as_bytes())?.map(Communicator::new))
        })
    }

    /// The hints in use.
    #[doc(alias = "MPI_Session_get_info")]
    pub fn hints(&self) -> Info {
        Info::of(&self.0.hints())
    }

    /// The allowance for the buffered sends of its communicators.
    pub fn send_buffer(&self) -> SendBuffer<'_> {
        SendBuffer(Owner::Session(&self.0))
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Session").finish_non_exhaustive()
    }
}
