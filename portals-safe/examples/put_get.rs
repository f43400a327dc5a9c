//! Put and get between two processes. Rank 0 starts rank 1, writes a greeting into its memory and reads the answer.
//!
//! ```sh
//! PORTALS4_LIBRARY=$(portals-safe/double/build) cargo run -p portals-safe --example put_get
//! ```

use std::error::Error;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Command, ExitCode};
use std::{env, str};

use portals_safe::*;

const PORTAL: u32 = 0;
const INBOX: u64 = 1;
const OUTBOX: u64 = 2;

type Fallible<T = ()> = Result<T, Box<dyn Error>>;

/// Portals does not say how processes meet. These two have a socket between them.
fn exchange<const N: usize>(mut peer: &UnixStream, mut bytes: [u8; N]) -> io::Result<[u8; N]> {
    peer.write_all(&bytes)?;
    peer.read_exact(&mut bytes).map(|()| bytes)
}

fn barrier(peer: &UnixStream) -> io::Result<()> {
    exchange(peer, [0]).map(drop)
}

fn join(portals: &Portals, rank: usize, peer: &UnixStream) -> Fallible<Interface<Matching>> {
    let unmapped = portals.interface(Device::Default)?;
    let mut map = [unmapped.physical_id(); 2];
    map[1 - rank] = PhysicalId::from_bytes(exchange(peer, map[rank].to_bytes())?);
    Ok(unmapped.set_map(&map)?)
}

fn initiator(portals: &Portals) -> Fallible {
    let (peer, theirs) = UnixStream::pair()?;
    let mut child = Command::new(env::current_exe()?).arg("target").stdin(OwnedFd::from(theirs)).spawn()?;
    let queue = join(portals, 0, &peer)?.event_queue(16)?;

    barrier(&peer)?;
    queue.bind("hello, portals")?.put(.., Target::new(1, PORTAL).match_bits(INBOX))?.wait()?;
    barrier(&peer)?;
    let reply = queue.bind([0; 64])?.get(.., Target::new(1, PORTAL).match_bits(OUTBOX))?.wait()?;
    println!("rank 0 got {:?}", str::from_utf8(&reply.descriptor[..reply.length])?);
    barrier(&peer)?;
    if child.wait()?.success() { Ok(()) } else { Err("rank 1 has failed".into()) }
}

fn target(portals: &Portals) -> Fallible {
    let peer = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let interface = join(portals, 1, &peer)?;
    let queue = interface.event_queue(16)?;
    let portal = interface.portal(&queue, PortalOptions::new().index(PORTAL))?;

    let _inbox = portal.append(&Region::zeroed(64), Match::bits(INBOX), EntryOptions::new(Access::Put).use_once())?;
    barrier(&peer)?;
    let Event::Arrived(arrival) = queue.wait()? else { return Err("no greeting has come".into()) };
    let greeting = arrival.to_vec();
    println!("rank 1 was sent {:?} by rank {}", str::from_utf8(&greeting)?, arrival.initiator);

    let answer = Region::from(&*greeting.to_ascii_uppercase());
    let _outbox = portal.append(&answer, Match::bits(OUTBOX), EntryOptions::new(Access::Get))?;
    barrier(&peer)?;
    // The get needs nothing of this process but that it stays.
    Ok(barrier(&peer)?)
}

fn main() -> ExitCode {
    let role = if env::args().nth(1).is_some_and(|role| role == "target") { target } else { initiator };
    let Err(error) = Portals::open().map_err(Box::from).and_then(|portals| role(&portals)) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("put_get: {error}");
    ExitCode::FAILURE
}
