//! How an agent comes to be connected if its launcher gives it no streams of its own.
//!
//! It calls a port of `mpiexec`, and proves that it knows the job's key. `mpiexec` sends nothing before that, and then
//! proves the same. The key itself is never sent, and is on no command line.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use hmac::{Hmac, Mac};
use rustix::rand::{GetRandomFlags, getrandom};
use sha2::Sha256;

use crate::{link, verdict};

/// How long each step of a call may take.
const PATIENCE: Duration = Duration::from_secs(10);
/// How many more callers are heard at once than the job has hosts. Further ones wait.
const MOST_STRANGERS: usize = 64;
/// An agent's first bytes: who it is, a random number, and the proof.
const IDENTITY: usize = 256;
const NONCE: usize = 16;
const PROOF: usize = 32;

fn random() -> io::Result<[u8; NONCE]> {
    let mut bytes = [0; NONCE];
    getrandom(&mut bytes, GetRandomFlags::empty())?;
    Ok(bytes)
}

pub fn random_text() -> io::Result<String> {
    random().map(|bytes| format!("{:032x}", u128::from_le_bytes(bytes)))
}

/// The address holds a random number, so a proof serves one `mpiexec` even where a key serves several.
fn proof(key: &str, speaker: &str, address: &str, claim: &[u8]) -> Hmac<Sha256> {
    let mac = Hmac::new_from_slice(key.as_bytes()).expect("HMAC takes a key of any length");
    [speaker.as_bytes(), address.as_bytes(), claim].into_iter().fold(mac, Hmac::chain_update)
}

/// Reads within one time limit, however the bytes trickle in.
fn read_all(mut stream: &TcpStream, bytes: &mut [u8]) -> io::Result<()> {
    let (began, mut filled) = (Instant::now(), 0);
    while filled < bytes.len() {
        stream.set_read_timeout(Some(PATIENCE.checked_sub(began.elapsed()).ok_or(io::ErrorKind::TimedOut)?))?;
        filled +=
            Some(stream.read(&mut bytes[filled..])?).filter(|&len| len > 0).ok_or(io::ErrorKind::UnexpectedEof)?;
    }
    stream.set_read_timeout(None).and_then(|()| stream.set_nodelay(true))
}

/// The side of `mpiexec`. Dropping it closes the port.
pub struct Port {
    listener: Arc<TcpListener>,
    /// A random number, the port, and the name and addresses of this host, with commas between them.
    pub address: String,
}

impl Port {
    pub fn open() -> io::Result<Self> {
        let any = [SocketAddr::from((Ipv6Addr::UNSPECIFIED, 0)), SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0))];
        let listener = TcpListener::bind(&any[..])?;
        rustix::net::listen(&listener, i32::MAX)?;
        let interfaces = if_addrs::get_if_addrs()?.into_iter().filter(|it| !it.is_loopback() && it.is_oper_up());
        let mut words = vec![random_text()?, listener.local_addr()?.port().to_string(), verdict::host()];
        words.extend(interfaces.take(8).map(|interface| interface.ip().to_string()));
        Ok(Self { listener: Arc::new(listener), address: words.join(",") })
    }

    /// Gives `take` each caller that knows the key, with who it says that it is, on a thread of its own.
    pub fn serve(
        &self,
        key: String,
        hosts: usize,
        take: impl Fn(&str, TcpStream) + Send + Sync + 'static,
    ) -> io::Result<()> {
        let (listener, address, unproved) =
            (self.listener.clone(), self.address.clone(), Arc::new(AtomicUsize::new(0)));
        let hear = Arc::new(move |mut stream: TcpStream, unproved: &AtomicUsize| {
            let mut bytes = [0; IDENTITY + NONCE + PROOF];
            let has_spoken = read_all(&stream, &mut bytes).is_ok();
            unproved.fetch_sub(1, SeqCst);
            let (claim, shown) = bytes.split_at(IDENTITY + NONCE);
            if has_spoken
                && proof(&key, "agent", &address, claim).verify_slice(shown).is_ok()
                && stream.write_all(&proof(&key, "mpiexec", &address, claim).finalize().into_bytes()).is_ok()
            {
                take(String::from_utf8_lossy(&claim[..IDENTITY]).trim_end_matches('\0'), stream);
            }
        });
        link::start_thread(move || {
            loop {
                match (unproved.load(SeqCst) < hosts + MOST_STRANGERS).then(|| listener.accept()) {
                    Some(Ok((stream, _))) => {
                        unproved.fetch_add(1, SeqCst);
                        let (hear, count) = (hear.clone(), unproved.clone());
                        _ = link::start_thread(move || hear(stream, &count))
                            .inspect_err(|_| _ = unproved.fetch_sub(1, SeqCst));
                    }
                    Some(Err(cause)) if cause.kind() == io::ErrorKind::InvalidInput => return,
                    _ => std::thread::sleep(Duration::from_millis(10)),
                }
            }
        })
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        // This ends the thread's `accept`.
        _ = rustix::net::shutdown(self.listener.as_fd(), rustix::net::Shutdown::Both);
    }
}

/// An agent's side. It tries each address of `mpiexec` in turn.
pub fn call(address: &str, key: &str, identity: &str) -> io::Result<TcpStream> {
    let mut claim = identity.as_bytes().to_vec();
    claim.resize(IDENTITY, 0);
    claim.extend(random()?);
    let try_at = |place: SocketAddr| {
        let mut stream = TcpStream::connect_timeout(&place, PATIENCE / 2)?;
        stream.write_all(&[&claim[..], &proof(key, "agent", address, &claim).finalize().into_bytes()].concat())?;
        let mut shown = [0; PROOF];
        read_all(&stream, &mut shown)?;
        proof(key, "mpiexec", address, &claim).verify_slice(&shown).map_err(|_| io::ErrorKind::PermissionDenied)?;
        Ok(stream)
    };
    let mut words = address.split(',').skip(1);
    let port: u16 = words.next().and_then(|port| port.parse().ok()).ok_or(io::ErrorKind::InvalidInput)?;
    let mut places = words.flat_map(|host| (host, port).to_socket_addrs().into_iter().flatten());
    let first = places.next().map_or(Err(io::ErrorKind::NotFound.into()), try_at);
    first.or_else(|cause: io::Error| places.find_map(|place| try_at(place).ok()).ok_or(cause))
}
