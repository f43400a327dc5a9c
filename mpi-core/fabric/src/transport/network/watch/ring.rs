//! The TCP connections that join the first ranks of the hosts in a ring.
//!
//! They are plain sockets, since a NIC may have no context to spare. Each rank calls the next host, shows a password
//! and sends a byte now and then. A host is watched only once its call has come, so a site that filters such
//! connections loses the watch and not the job.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::mpsc;
use std::thread::JoinHandle;
use std::time::Duration;

use mpi_base::{open_files, system};
use rustix::net::{SendFlags, send};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// How long the start of a job waits for its call to get through.
const HEAD_START: Duration = Duration::from_millis(100);
/// With more callers than this that have not shown the password, the oldest is hung up on.
const MOST_STRANGERS: usize = 8;

pub(super) type Password = [u8; 8];

/// The end at which the previous host calls.
pub(in crate::transport::network) enum Inbound {
    Listening { listener: TcpListener, strangers: Vec<TcpStream> },
    Joined(TcpStream),
    Ended,
}

/// What has come from the previous host since the last look.
#[derive(PartialEq, Eq)]
pub(super) enum Heard {
    NoCallYet,
    Sign,
    Silence,
    End,
}

impl Inbound {
    /// Listens on the address that the job's messages use, if they use one. Also gives what a caller needs.
    pub fn open(ip: Option<IpAddr>) -> io::Result<(Self, String)> {
        let any = [Ipv6Addr::UNSPECIFIED.into(), Ipv4Addr::UNSPECIFIED.into()];
        let ips = ip.as_ref().map_or(&any[..], std::slice::from_ref);
        let listener = TcpListener::bind(&ips.iter().map(|&ip| SocketAddr::new(ip, 0)).collect::<Vec<_>>()[..])?;
        listener.set_nonblocking(true)?;
        let own = listener.local_addr()?;
        let address = if ip.is_some() { own.to_string() } else { format!("{}:{}", system::host_name(), own.port()) };
        Ok((Self::Listening { listener, strangers: Vec::new() }, address))
    }

    pub(super) fn listen(&mut self, password: Password) -> Heard {
        match self {
            Self::Listening { listener, strangers } => {
                if system::is_readable(&[&*listener], Duration::ZERO) && open_files::make_room() {
                    let caller = listener.accept().and_then(|(it, _)| it.set_nonblocking(true).map(|()| it));
                    strangers.extend(caller.ok());
                }
                let knows = |stream: &TcpStream| {
                    let mut shown = Password::default();
                    stream.peek(&mut shown).is_ok_and(|len| shown[..len] == password)
                };
                let Some(index) = strangers.iter().position(knows) else {
                    strangers.drain(..strangers.len().saturating_sub(MOST_STRANGERS));
                    return Heard::NoCallYet;
                };
                *self = Self::Joined(strangers.swap_remove(index));
                self.listen(password)
            }
            Self::Joined(stream) => match stream.read(&mut [0; 256]) {
                Ok(1..) => Heard::Sign,
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => Heard::Silence,
                _ => {
                    *self = Self::Ended;
                    Heard::End
                }
            },
            Self::Ended => Heard::End,
        }
    }
}

/// The end that calls the next host. A thread makes the call, since looking up a name may take long.
pub(super) struct Outbound {
    call: Option<JoinHandle<Option<TcpStream>>>,
    stream: Option<TcpStream>,
}

impl Outbound {
    pub fn call(address: String, password: Password) -> io::Result<Self> {
        let (calling, ended) = mpsc::channel::<()>();
        let call = system::start_thread("call", move || {
            let _calling = calling;
            let mut addresses = address.to_socket_addrs().ok()?;
            let mut stream = addresses.find_map(|each| TcpStream::connect_timeout(&each, CONNECT_TIMEOUT).ok())?;
            stream.write_all(&password).ok().map(|()| stream)
        })?;
        let mut outbound = Self { call: Some(call), stream: None };
        if ended.recv_timeout(HEAD_START) == Err(mpsc::RecvTimeoutError::Disconnected) {
            outbound.end_call();
        }
        Ok(outbound)
    }

    fn end_call(&mut self) {
        self.stream = self.call.take().and_then(|call| call.join().ok()).flatten();
    }

    /// A failure is left to show as silence at the other end.
    pub fn send_sign(&mut self) {
        if self.call.as_ref().is_some_and(JoinHandle::is_finished) {
            self.end_call();
        }
        if let Some(stream) = &self.stream {
            _ = send(stream, &[0], SendFlags::DONTWAIT | SendFlags::NOSIGNAL);
        }
    }
}
