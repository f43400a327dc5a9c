//! Listening, and what another process needs in order to call.
//!
//! A caller on the same host comes by a Unix socket with an abstract name, and must be the same user. One on another
//! host comes by TCP. Both must know the key.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self, UnixListener, UnixStream};
use std::sync::LazyLock;
use std::time::Duration;
use std::{fmt, io};

use mpi_base::open_files;
use mpi_base::system::{self, is_same_user};
use rustix::net::sockopt;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

/// The same for just those processes that can reach each other's Unix sockets.
pub fn this_host() -> u64 {
    static HOST: LazyLock<u64> = LazyLock::new(|| {
        let mut hasher = DefaultHasher::new();
        let boot = std::fs::read("/proc/sys/kernel/random/boot_id").ok();
        let namespace = rustix::fs::stat("/proc/self/ns/net").map(|stat| stat.st_ino).ok();
        (system::host_name(), boot, namespace).hash(&mut hasher);
        hasher.finish()
    });
    *HOST
}

/// Where a process listens for those of other jobs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// Of the Unix socket. Any user can list it.
    name: u64,
    /// What a caller must show.
    pub key: u64,
    /// By [`this_host`].
    pub host: u64,
    /// A port and the name of the host.
    far: Option<(u16, String)>,
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "keel:{:x}:{:x}:{:x}", self.name, self.key, self.host)?;
        self.far.iter().try_for_each(|(port, host)| write!(formatter, ":{port}:{host}"))
    }
}

fn unix_name(name: u64) -> io::Result<net::SocketAddr> {
    net::SocketAddr::from_abstract_name(format!("keel-{name:016x}"))
}

impl Address {
    /// No text of an address is longer.
    pub const LONGEST: usize = 128;

    /// Reads what `Display` has written.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let mut fields = str::from_utf8(text).ok()?.trim().strip_prefix("keel:")?.splitn(5, ':');
        let mut number = || u64::from_str_radix(fields.next()?, 16).ok();
        let (name, key, host) = (number()?, number()?, number()?);
        let far = match fields.next() {
            Some(port) => Some((port.parse().ok()?, fields.next()?.to_owned())),
            None => None,
        };
        Some(Self { name, key, host, far })
    }

    /// Connects to the listener.
    pub fn connect(&self) -> io::Result<OwnedFd> {
        let _prepared = open_files::prepare();
        if self.host == this_host() {
            let socket = UnixStream::connect_addr(&unix_name(self.name)?)?;
            return if is_same_user(&socket) { Ok(socket.into()) } else { Err(io::ErrorKind::PermissionDenied.into()) };
        }
        let (port, host) = self.far.as_ref().ok_or_else(|| io::Error::other("it listens only on its own host"))?;
        let mut result = Err(io::Error::other(format!("{host} has no address")));
        for address in (host.as_str(), *port).to_socket_addrs()? {
            result = result.or_else(|earlier| {
                // Another address of the host may only lack a route.
                let telling = |cause| if is_gone(&earlier) { earlier } else { cause };
                TcpStream::connect_timeout(&address, CONNECT_TIMEOUT).map_err(telling)
            });
        }
        result.and_then(prepare)
    }
}

/// Whether a call has failed because nobody listens any more. If the listener ends after its kernel has taken the
/// call, that is reset and not refused.
pub fn is_gone(cause: &io::Error) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionRefused, ConnectionReset};
    matches!(cause.kind(), ConnectionRefused | ConnectionReset | BrokenPipe)
}

fn prepare(stream: TcpStream) -> io::Result<OwnedFd> {
    stream.set_nodelay(true)?;
    sockopt::set_socket_keepalive(&stream, true)?;
    Ok(stream.into())
}

/// The sockets behind an [`Address`].
pub struct Listener {
    /// How others reach it.
    pub address: Address,
    near: UnixListener,
    far: Option<TcpListener>,
}

impl Listener {
    /// One that only this host reaches.
    pub fn open() -> io::Result<Self> {
        let _prepared = open_files::prepare();
        let address = Address { name: system::random()?, key: system::random()?, host: this_host(), far: None };
        let near = UnixListener::bind_addr(&unix_name(address.name)?)?;
        near.set_nonblocking(true)?;
        Ok(Self { address, near, far: None })
    }

    /// Lets other hosts call too, on this port or, for zero, on any. Gives the socket, unless it was open before.
    pub fn reach_far(&mut self, port: u16) -> io::Result<Option<BorrowedFd<'_>>> {
        if self.far.is_some() {
            return Ok(None);
        }
        let _prepared = open_files::prepare();
        let any = [SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)), SocketAddr::from((Ipv4Addr::UNSPECIFIED, port))];
        let far = TcpListener::bind(&any[..])?;
        far.set_nonblocking(true)?;
        // The standard library's queue is too short for the ranks of a large job.
        rustix::net::listen(&far, i32::MAX)?;
        self.address.far = Some((far.local_addr()?.port(), system::host_name()));
        Ok(Some(TcpListener::as_fd(self.far.insert(far))))
    }

    /// What to watch for callers.
    pub fn sockets(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.far.iter().map(AsFd::as_fd).chain([self.near.as_fd()])
    }

    /// A caller, if one waits. It has yet to show the key.
    pub fn accept(&self) -> io::Result<Option<OwnedFd>> {
        let unless_none = |error: io::Error| match error.kind() {
            io::ErrorKind::WouldBlock | io::ErrorKind::ConnectionAborted | io::ErrorKind::Interrupted => Ok(None),
            _ => Err(error),
        };
        // With no descriptor free, `accept` fails even if nobody calls.
        if !system::is_readable(&self.sockets().collect::<Vec<_>>(), Duration::ZERO) {
            return Ok(None);
        }
        let _prepared = open_files::prepare();
        let near = self.near.accept().map(|(it, _)| is_same_user(&it).then(|| it.into())).or_else(unless_none)?;
        match (near, &self.far) {
            (None, Some(far)) => far.accept().map(|(stream, _)| prepare(stream).ok()).or_else(unless_none),
            (near, _) => Ok(near),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Address;

    #[test]
    fn the_longest_address_fits_and_reads_back() {
        let address = Address { name: u64::MAX, key: u64::MAX, host: u64::MAX, far: Some((u16::MAX, "h".repeat(64))) };
        assert!(address.to_string().len() <= Address::LONGEST);
        assert_eq!(Address::parse(address.to_string().as_bytes()), Some(address));
        assert_eq!(Address::parse(b"localhost:27"), None);
    }
}
