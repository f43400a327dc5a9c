//! A ping-pong between two processes on this host.
//!
//! `pingpong [PROVIDER [BYTES [ROUNDS]]]` starts a copy of itself, and prints the time of half a round trip. The two
//! swap addresses over a socket pair; across hosts, any other channel would do.

use std::error::Error;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Command, ExitCode};
use std::time::Instant;
use std::{env, thread};

use ofi_safe::{Buffer, Caps, Endpoint, Envelope, Event, Failed, Filter, Hints, Kind, Peer, Threading, Wait};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const TAG: u64 = 1;
/// Set in the copy, whose standard input is its end of the socket pair.
const IS_COPY: &str = "PINGPONG_IS_COPY";

struct Player {
    channel: UnixStream,
    polls: u32,
    endpoint: Endpoint,
    peer: Peer,
    inject: bool,
    /// Each buffer is here while no operation has it.
    outgoing: Option<Buffer>,
    incoming: Option<Buffer>,
}

impl Player {
    fn open(provider: &str, bytes: usize, mut channel: UnixStream) -> Result<Self> {
        let hints = Hints::new().provider(provider).caps(Caps::TAGGED).threading(Threading::Safe);
        let info = if provider == "shm" { hints } else { hints.source("127.0.0.1") }.first()?;
        let domain = info.open()?;
        let peers = domain.address_vector(1)?;
        let endpoint = domain.endpoint(&peers, domain.completion_queue(2, Wait::Poll)?, &[])?;

        let address = endpoint.address()?;
        channel.write_all(&address.as_bytes().len().to_ne_bytes())?;
        channel.write_all(address.as_bytes())?;
        let mut len = [0; size_of::<usize>()];
        channel.read_exact(&mut len)?;
        let mut theirs = vec![0; usize::from_ne_bytes(len)];
        channel.read_exact(&mut theirs)?;
        let peer = peers.insert(&theirs[..].into())?;

        channel.set_nonblocking(true)?;
        let (outgoing, incoming) = (Some(endpoint.buffer(bytes)?), Some(endpoint.buffer(bytes)?));
        Ok(Self { channel, polls: 0, endpoint, peer, inject: bytes <= info.limits().inject_size, outgoing, incoming })
    }

    fn hung_up(&mut self) -> bool {
        !self.channel.read(&mut [0]).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
    }

    fn poll(&mut self) -> Result<()> {
        // A receive from a process that has died just never ends.
        self.polls = self.polls.wrapping_add(1);
        if self.polls.is_multiple_of(1 << 20) && self.hung_up() {
            return Err("the other process has gone".into());
        }

        match self.endpoint.poll()? {
            Some(Event::Done(done)) if done.kind == Kind::Send => self.outgoing = Some(done.buffer),
            Some(Event::Done(done)) => self.incoming = Some(done.buffer),
            Some(Event::Failed(failed)) => return Err(failed.into()),
            _ => {}
        }
        Ok(())
    }

    fn send(&mut self) -> Result<()> {
        let envelope = Envelope::to(self.peer).tag(TAG);
        while let Some(buffer) = self.outgoing.take() {
            let result = if self.inject {
                self.endpoint.inject(envelope, self.outgoing.insert(buffer))
            } else {
                self.endpoint.send(envelope, buffer, ()).map_err(|Failed { error, buffer, .. }| {
                    self.outgoing = Some(buffer);
                    error
                })
            };
            match result {
                Ok(()) => break,
                Err(ofi_safe::Error::Again) => self.poll()?,
                Err(error) => return Err(error.into()),
            }
        }
        while self.outgoing.is_none() {
            self.poll()?;
        }
        Ok(())
    }

    fn play(&mut self, serves: bool, rounds: u32) -> Result<()> {
        for _ in 0..rounds {
            let buffer = self.incoming.take().ok_or("the last receive has not ended")?;
            self.endpoint.recv(Filter::tag(TAG), buffer, ())?;
            if serves {
                self.send()?;
            }
            while self.incoming.is_none() {
                self.poll()?;
            }
            if !serves {
                self.send()?;
            }
        }
        Ok(())
    }
}

fn run() -> Result<()> {
    let args: Vec<_> = env::args().skip(1).collect();
    let arg = |index: usize, default| args.get(index).map_or(default, String::as_str);
    let (provider, Ok(bytes), Ok(rounds @ 1..), ..=3) =
        (arg(0, "tcp"), arg(1, "8").parse(), arg(2, "10000").parse::<u32>(), args.len())
    else {
        return Err("usage: pingpong [PROVIDER [BYTES [ROUNDS]]]".into());
    };
    let warm_up = rounds.div_ceil(10);

    if env::var_os(IS_COPY).is_some() {
        let channel = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        let mut player = Player::open(provider, bytes, channel)?;
        player.play(false, warm_up)?;
        player.play(false, rounds)?;
        // The last reply may need polling to leave, until the other process has it and hangs up.
        while !player.hung_up() {
            player.endpoint.progress()?;
            thread::yield_now();
        }
        return Ok(());
    }

    let (channel, theirs) = UnixStream::pair()?;
    let copy = Command::new(env::current_exe()?).args(&args).env(IS_COPY, "1").stdin(OwnedFd::from(theirs)).spawn()?;
    let mut copy = scopeguard::guard(copy, |mut copy| drop(copy.kill().and_then(|()| copy.wait())));
    let mut player = Player::open(provider, bytes, channel)?;
    player.play(true, warm_up)?;
    let start = Instant::now();
    player.play(true, rounds)?;
    let half_trip = start.elapsed().as_secs_f64() / f64::from(rounds) / 2.0;
    player.channel.shutdown(Shutdown::Both)?;
    if !copy.wait()?.success() {
        return Err("the other process failed".into());
    }
    println!("{:.4} us one way, {bytes} bytes, {}", half_trip * 1e6, player.endpoint.domain().info().provider());
    Ok(())
}

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("pingpong: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
