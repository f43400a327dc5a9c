//! Ports, and joining two groups that share no communicator.

use std::collections::VecDeque;
use std::io;
use std::ops::ControlFlow::{Break, Continue};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mpi_base::{ErrorClass, Guarded, Info, Result, error, open_files, system};
use mpi_engine::wait;
use mpi_fabric::foreign::address::{Address, Listener};
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, recv, send};

use super::connection::Connection;
use crate::communicator::Communicator;
use crate::runtime;

/// With more callers than this that have not shown the key, the oldest is hung up on.
const MOST_STRANGERS: usize = 64;

pub(super) struct Port {
    listener: Listener,
    /// Copies of the listener's sockets, to wait on.
    sockets: Vec<Arc<OwnedFd>>,
    strangers: Guarded<VecDeque<OwnedFd>>,
}

static PORTS: Guarded<Vec<Arc<Port>>> = Guarded::new(Vec::new());

/// Whether another job may yet call.
pub(crate) fn is_any_open() -> bool {
    !PORTS.lock().is_empty()
}

impl Port {
    /// With `far`, other hosts reach it too, on that TCP port or, for zero, on any.
    pub fn open(far: Option<u16>) -> Result<Self> {
        let open = || -> io::Result<Self> {
            let mut listener = Listener::open()?;
            far.map(|port| listener.reach_far(port).map(drop)).transpose()?;
            let sockets =
                listener.sockets().map(|it| it.try_clone_to_owned().map(Arc::new)).collect::<Result<_, _>>()?;
            Ok(Self { listener, sockets, strangers: Guarded::default() })
        };
        open().map_err(|cause| error!(Port, "cannot open a port: {}", open_files::explain(&cause)))
    }

    pub fn name(&self) -> String {
        self.listener.address.to_string()
    }

    fn try_answer(&self) -> io::Result<Option<OwnedFd>> {
        let mut strangers = self.strangers.lock();
        loop {
            for _ in 0..strangers.len() {
                let (Some(caller), mut key) = (strangers.pop_front(), [0; 8]) else { break };
                match recv(&caller, &mut key, RecvFlags::DONTWAIT | RecvFlags::PEEK) {
                    Err(Errno::AGAIN | Errno::INTR) | Ok((1..8, _)) => strangers.push_back(caller),
                    Ok((8, _)) if key == self.listener.address.key.to_le_bytes() => {
                        return Ok(recv(&caller, &mut key, RecvFlags::DONTWAIT).map(|_| Some(caller))?);
                    }
                    _ => {}
                }
            }
            let Some(caller) = self.listener.accept()? else { return Ok(None) };
            strangers.push_back(caller);
            let excess = strangers.len().saturating_sub(MOST_STRANGERS);
            strangers.drain(..excess);
        }
    }

    /// Waits for a caller that knows the key, until `give_up` has a reason not to.
    pub fn answer(&self, class: ErrorClass, mut give_up: impl FnMut() -> Result<()>) -> Result<Connection> {
        let caller = wait::beside(|| match self.try_answer() {
            Ok(Some(caller)) => Break(Ok(caller)),
            Ok(None) => give_up().map_or_else(|error| Break(Err(error)), |()| Continue(self.sockets.clone())),
            Err(cause) => Break(Err(error!(Port, "cannot take a call at the port: {}", open_files::explain(&cause)))),
        })?;
        Ok(Connection { socket: caller.into(), class })
    }
}

/// Opens a port, and gives its name. Other hosts reach it if the job has several, or if the hint `ip_port` is set.
pub fn open_port(info: &Info) -> Result<String> {
    let number = |text: &[u8]| {
        let number = str::from_utf8(text).ok().and_then(|text| text.trim().parse().ok());
        number.ok_or_else(|| error!(InfoValue, "ip_port is \"{}\", but must be from 0 to 65535", text.escape_ascii()))
    };
    let is_spread = !runtime::world()?.is_on_one_host() || runtime::launcher().is_some_and(|it| it.spans_hosts(false));
    let port = Port::open(info.get("ip_port").map(number).transpose()?.or(is_spread.then_some(0)))?;
    let name = port.name();
    PORTS.lock().push(port.into());
    Ok(name)
}

fn find(name: &[u8]) -> Result<Arc<Port>> {
    let address = Address::parse(name);
    let port = PORTS.lock().iter().find(|port| Some(&port.listener.address) == address.as_ref()).cloned();
    port.ok_or_else(|| error!(Port, "this process has no open port \"{}\"", name.escape_ascii()))
}

/// Closes a port. Those that wait there get an error.
pub fn close_port(name: &[u8]) -> Result<()> {
    let port = find(name)?;
    PORTS.lock().retain(|each| !Arc::ptr_eq(each, &port));
    Ok(())
}

pub(super) fn dial(name: &[u8], info: &Info) -> Result<Connection> {
    let shown = name.escape_ascii();
    let address =
        Address::parse(name).ok_or_else(|| error!(Port, "\"{shown}\" is no name that MPI_Open_port gives"))?;
    let socket = address
        .connect()
        .and_then(|socket| Ok(send(&socket, &address.key.to_le_bytes(), SendFlags::NOSIGNAL).map(|_| socket)?));
    let socket = Arc::new(socket.map_err(|cause| {
        error!(Port, "cannot reach the port, which may be closed: {}", open_files::explain(&cause))
    })?);
    let seconds = info.get("timeout").and_then(|text| str::from_utf8(text).ok()?.trim().parse().ok());
    if let Some(limit) = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()) {
        // The side that accepts speaks without being spoken to.
        let began = Instant::now();
        wait::beside(|| match system::is_readable(&[&socket], Duration::ZERO) {
            true => Break(Ok(())),
            false if began.elapsed() > limit => {
                Break(Err(error!(Port, "nobody has accepted at the port within {limit:?}")))
            }
            false => Continue(vec![socket.clone()]),
        })?;
    }
    Ok(Connection { socket, class: ErrorClass::Port })
}

impl Communicator {
    /// Joins this group to the one whose leader is at the other end of the connection that the root makes or takes.
    pub(super) fn meet_on(&self, root: i32, mut begin: impl FnMut() -> Result<Connection>) -> Result<Arc<Self>> {
        self.require_intra()?;
        self.role(root)?;
        let mut connection = None;
        self.unite(root, &mut |bytes| {
            if bytes.is_empty() && connection.is_none() {
                // This group has failed, and there is nobody to tell yet.
                return Ok(Vec::new());
            }
            match &connection {
                Some(open) => Connection::swap(open, bytes),
                // The other side may not come for a long time. If this group fails meanwhile, it hangs up.
                None => begin().and_then(|open| {
                    let answer = open.swap_beside(bytes, &|| self.condition().check())?;
                    connection = Some(open);
                    Ok(answer)
                }),
            }
        })
    }

    /// Waits until a group connects to the port that the root names.
    pub fn accept(&self, root: i32, name: impl Fn() -> Result<Vec<u8>>) -> Result<Arc<Self>> {
        self.meet_on(root, || {
            let name = name()?;
            find(&name)?.answer(ErrorClass::Port, || find(&name).and_then(|_| self.condition().check()))
        })
    }

    /// Connects to the port that the root names, with the root's hints.
    pub fn connect(&self, root: i32, port: impl Fn() -> Result<(Vec<u8>, Info)>) -> Result<Arc<Self>> {
        self.meet_on(root, || port().and_then(|(name, info)| dial(&name, &info)))
    }

    /// Joins this process to the one at the other end of a socket, which stays the user's.
    pub fn join_by_socket(descriptor: i32) -> Result<Arc<Self>> {
        runtime::world()?.comm_self.meet_on(0, || {
            let socket = descriptor.try_into().ok().and_then(system::copy_of_socket);
            let socket = socket.ok_or_else(|| error!(Arg, "fd is {descriptor}, which is no socket"))?;
            Ok(Connection { socket: socket.into(), class: ErrorClass::Other })
        })
    }
}
