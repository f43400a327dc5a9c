//! Starting other jobs, and meeting those that run.

use std::ffi::{OsStr, OsString};
use std::marker::PhantomData;
use std::os::fd::{AsFd, AsRawFd};

use mpi_base::{Result, error};
use mpi_chapters::binding::{self, take_parents};

use crate::call::call;
use crate::communicator::{Communicator, Untyped, World};
use crate::info::Info;
use crate::rank::rank_argument;

/// One of the programs of a new job.
#[derive(Clone, Debug)]
pub struct Program {
    path: OsString,
    count: usize,
    arguments: Vec<OsString>,
    hints: Info,
}

impl Program {
    /// So many processes of a program.
    pub fn new(path: impl AsRef<OsStr>, count: usize) -> Self {
        Self { path: path.as_ref().into(), count, arguments: Vec::new(), hints: Info::new() }
    }

    /// Adds arguments.
    #[must_use]
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(|argument| argument.as_ref().into()));
        self
    }

    /// Sets a hint: `wdir`, `path`, `host`, or `env` with a line of `NAME=VALUE` for each variable.
    #[must_use]
    pub fn hint(mut self, key: &str, value: &str) -> Self {
        self.hints.set(key, value);
        self
    }

    fn untyped(&self) -> Result<binding::Program> {
        let count = self.count.try_into().map_err(|_| error!(Arg, "no job has {} processes", self.count))?;
        let arguments: Vec<_> = self.arguments.iter().map(|argument| argument.as_encoded_bytes().into()).collect();
        binding::Program::new(self.path.as_encoded_bytes(), &arguments, count, &self.hints.untyped())
    }
}

/// A place at which another job can [`connect`](Communicator::connect) to this one. Dropping it closes it, and takes
/// back the names that it has been published under.
#[doc(alias = "MPI_Close_port")]
#[derive(Debug)]
pub struct Port<'job> {
    name: String,
    services: Vec<String>,
    job: PhantomData<&'job ()>,
}

impl Port<'_> {
    /// What the other job needs to know. It holds a key, so whoever has it can connect.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Lets other jobs [look its name up](Communicator::lookup_port) by that of a service.
    #[doc(alias = "MPI_Publish_name")]
    #[track_caller]
    pub fn publish(&mut self, service: &str) -> Result<()> {
        call("publish", || binding::publish_name(service.as_bytes(), self.name.as_bytes()))?;
        self.services.push(service.into());
        Ok(())
    }

    /// Takes that back.
    #[doc(alias = "MPI_Unpublish_name")]
    #[track_caller]
    pub fn unpublish(&mut self, service: &str) -> Result<()> {
        self.services.retain(|each| each != service);
        call("unpublish", || binding::unpublish_name(service.as_bytes(), self.name.as_bytes()))
    }
}

impl Drop for Port<'_> {
    fn drop(&mut self) {
        // Either fails only for what is gone already.
        self.services.iter().for_each(|service| _ = binding::unpublish_name(service.as_bytes(), self.name.as_bytes()));
        _ = binding::close_port(self.name.as_bytes());
    }
}

/// # Other jobs
///
/// Each way to another job gives an intercommunicator. Only the root's arguments are used.
impl<'job> Communicator<'job> {
    /// Starts a job of some programs, through the `mpiexec` that has started this one, or else Keel's on the `PATH`. All
    /// ranks call it.
    #[doc(alias = "MPI_Comm_spawn", alias = "MPI_Comm_spawn_multiple")]
    #[track_caller]
    pub fn spawn(&self, programs: &[Program], root: usize) -> Result<Self> {
        self.construct("spawn", || {
            self.inner.spawn_job(rank_argument(root)?, || programs.iter().map(Program::untyped).collect()).1
        })
    }

    /// The way to the job that has spawned this one. Only the first call gets it.
    #[doc(alias = "MPI_Comm_get_parent")]
    pub fn take_parents(&self) -> Option<Self> {
        take_parents().map(Self::new)
    }

    /// Opens a port, on this rank alone. Other hosts reach it if the job has several, or with the hint `ip_port`.
    #[doc(alias = "MPI_Open_port")]
    #[track_caller]
    pub fn open_port(&self, hints: &Info) -> Result<Port<'job>> {
        call("open_port", || {
            Ok(Port { name: binding::open_port(&hints.untyped())?, services: Vec::new(), job: PhantomData })
        })
    }

    /// The name of the port that has been published for a service.
    #[doc(alias = "MPI_Lookup_name")]
    #[track_caller]
    pub fn lookup_port(&self, service: &str) -> Result<String> {
        call("lookup_port", || Ok(String::from_utf8_lossy(&binding::lookup_name(service.as_bytes())?).into_owned()))
    }

    /// Waits until another job connects to the root's port. All ranks call it.
    #[doc(alias = "MPI_Comm_accept")]
    #[track_caller]
    pub fn accept(&self, port: Option<&Port<'_>>, root: usize) -> Result<Self> {
        let name =
            || port.map(|port| port.name.clone().into()).ok_or_else(|| error!(Port, "the root has given no port"));
        self.construct("accept", || self.inner.accept(rank_argument(root)?, name))
    }

    /// Connects to the port of a name. The hint `timeout` limits the wait, in seconds. All ranks call it.
    #[doc(alias = "MPI_Comm_connect")]
    #[track_caller]
    pub fn connect(&self, port: &str, hints: &Info, root: usize) -> Result<Self> {
        self.construct("connect", || self.inner.connect(rank_argument(root)?, || Ok((port.into(), hints.untyped()))))
    }
}

/// Joins this process to the one at the other end of a connected socket, which calls this too. It starts MPI as
/// [`world`](crate::world) does.
#[doc(alias = "MPI_Comm_join")]
#[track_caller]
pub fn join_by_socket(socket: impl AsFd) -> Result<World> {
    crate::life::comm_self()?.construct("join_by_socket", || Untyped::join_by_socket(socket.as_fd().as_raw_fd()))
}
