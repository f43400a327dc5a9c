//! Names for ports.
//!
//! On its host, a name is an abstract Unix socket with a thread that tells each caller the port; so it needs no server
//! and no file, and ends with its process. A launcher that spans hosts keeps the name as well.

use std::io::{self, Read};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use mpi_base::system::{self, is_same_user};
use mpi_base::{Guarded, Result, digest, ensure, error, open_files};
use mpi_fabric::bootstrap::Bootstrap;
use rustix::net::{SendFlags, Shutdown, send, shutdown};

use crate::runtime;

const LONGEST_PORT: u64 = 1024;
/// How long a lookup waits for a publisher that is stopped.
const PATIENCE: Duration = Duration::from_secs(10);

/// Where a name is known. Two jobs of one user may give the same name to different ports, and each finds its own.
#[derive(Hash)]
enum Scope {
    Job(u64),
    User,
}

fn scopes() -> [Scope; 2] {
    [Scope::Job(runtime::job().id), Scope::User]
}

fn address(scope: &Scope, service: &[u8]) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!(
        "keel-name-{:016x}",
        digest((rustix::process::geteuid().as_raw(), scope, service))
    ))
}

/// The launcher, and its key for a name, if it keeps names.
fn registry(service: &[u8]) -> Option<(&'static dyn Bootstrap, String)> {
    let is_spread = |launcher: &&dyn Bootstrap| runtime::job().has_several_hosts() || launcher.spans_hosts(false);
    Some((runtime::launcher().filter(is_spread)?, format!("keel-name-{:016x}", digest(service))))
}

/// Tells callers the port of one name, until it is dropped.
struct Server(Arc<UnixListener>, Option<JoinHandle<()>>);

impl Server {
    fn start(scope: &Scope, service: &[u8], port: &[u8]) -> io::Result<Self> {
        let _prepared = open_files::prepare();
        let listener = Arc::new(UnixListener::bind_addr(&address(scope, service)?)?);
        let (own, port) = (listener.clone(), port.to_vec());
        let serve = move || loop {
            // A blocking `accept` would hold the lowest free number for as long as it waits.
            if !system::is_readable(&[&own], Duration::from_secs(3600)) {
                continue;
            }
            let _prepared = open_files::prepare();
            match own.accept() {
                // A caller that has gone needs no answer.
                Ok((caller, _)) if is_same_user(&caller) => {
                    _ = send(&caller, &port, SendFlags::NOSIGNAL | SendFlags::DONTWAIT)
                }
                Ok(_) => {}
                Err(cause) if cause.kind() == io::ErrorKind::InvalidInput => return,
                // The process is out of descriptors, for now.
                Err(_) => std::thread::sleep(Duration::from_millis(10)),
            }
        };
        Ok(Self(listener, Some(system::start_thread("name", serve)?)))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if shutdown(&self.0, Shutdown::Both).is_ok() {
            self.1.take().map(JoinHandle::join);
        }
    }
}

struct Published {
    service: Vec<u8>,
    port: Vec<u8>,
    _servers: (Server, Option<Server>),
}

static PUBLISHED: Guarded<Vec<Published>> = Guarded::new(Vec::new());

/// Gives a port a name, until it is unpublished or this process ends.
pub fn publish_name(service: &[u8], port: &[u8]) -> Result<()> {
    runtime::world().and_then(|_| runtime::await_ranks())?;
    ensure!(
        !port.is_empty() && port.len() as u64 <= LONGEST_PORT,
        Port,
        "port_name is empty, or longer than any port's"
    );
    let [job, user] = scopes().map(|scope| Server::start(&scope, service, port));
    let job = job.map_err(|cause| match cause.kind() {
        io::ErrorKind::AddrInUse => error!(Service, "\"{}\" is published already", service.escape_ascii()),
        _ => error!(Service, "cannot publish \"{}\": {cause}", service.escape_ascii()),
    })?;
    registry(service).map_or(Ok(()), |(launcher, key)| launcher.publish(&key, port))?;
    PUBLISHED.lock().push(Published { service: service.into(), port: port.into(), _servers: (job, user.ok()) });
    Ok(())
}

/// Takes back what this process has published.
pub fn unpublish_name(service: &[u8], port: &[u8]) -> Result<()> {
    runtime::world().and_then(|_| runtime::await_ranks())?;
    let found = PUBLISHED.lock().extract_if(.., |each| each.service == service && each.port == port).next();
    found.ok_or_else(|| {
        error!(Service, "this process has not published \"{}\" for that port", service.escape_ascii())
    })?;
    registry(service).map_or(Ok(()), |(launcher, key)| launcher.unpublish(&key))
}

/// The port that has a name.
pub fn lookup_name(service: &[u8]) -> Result<Vec<u8>> {
    runtime::world().and_then(|_| runtime::await_ranks())?;
    let _prepared = open_files::prepare();
    let ask = |scope: &Scope| {
        let stream = UnixStream::connect_addr(&address(scope, service).ok()?).ok().filter(|it| is_same_user(it))?;
        let mut port = Vec::new();
        stream.set_read_timeout(Some(PATIENCE)).and_then(|()| stream.take(LONGEST_PORT).read_to_end(&mut port)).ok()?;
        Some(port).filter(|port| !port.is_empty())
    };
    let [job, user] = scopes();
    let kept = || registry(service).and_then(|(launcher, key)| launcher.lookup(&key));
    ask(&job)
        .or_else(kept)
        .or_else(|| ask(&user))
        .ok_or_else(|| error!(Name, "\"{}\" is not published", service.escape_ascii()))
}

/// Has the launcher forget the names of this process, which is about to leave it.
pub(crate) fn leave_registry() {
    for (launcher, key) in PUBLISHED.lock().iter().filter_map(|published| registry(&published.service)) {
        // The job is over, so a launcher that has gone is no failure.
        _ = launcher.unpublish(&key);
    }
}
