//! The connection between `mpiexec` and an agent. A thread at each end reads and another writes, so no side ever waits.
//!
//! The agent begins with a line that gives its version. A frame is a length and a message. An empty one is a sign of life.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::Serialize;
use serde::de::DeserializeOwned;

const GREETING: &str = "keel-agent ";
/// The number counts the changes to the messages.
const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "/1\n");
/// What a login may print before the agent starts.
const MOST_CHATTER: u64 = 1 << 20;
const BEAT: Duration = Duration::from_secs(1);

enum Outgoing {
    Frame(Arc<[u8]>),
    /// Is dropped once all before it has been written.
    Receipt(#[expect(dead_code)] mpsc::Sender<()>),
}

/// The sending side. What it is given waits until there is a connection.
#[derive(Clone)]
pub struct Link {
    queue: mpsc::Sender<Outgoing>,
    /// How many seconds the other side may keep silent.
    patience: Arc<AtomicU64>,
}

/// What a link needs in order to be connected.
pub struct Plug {
    queue: mpsc::Receiver<Outgoing>,
    patience: Arc<AtomicU64>,
}

/// Counts silence in beats, so that a job that is suspended as a whole does not take that for it.
pub struct Reader {
    stream: File,
    patience: Arc<AtomicU64>,
}

impl Read for Reader {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let (beat, mut silence) = (Timespec::try_from(BEAT).ok(), 0);
        while !poll(&mut [PollFd::new(&self.stream, PollFlags::IN)], beat.as_ref()).is_ok_and(|ready| ready > 0) {
            silence += 1;
            if silence > self.patience.load(Relaxed) {
                return Err(io::Error::new(io::ErrorKind::TimedOut, format!("it has been silent for {silence} s")));
            }
        }
        self.stream.read(bytes)
    }
}

/// The next message, or why there will be none.
pub fn receive<T: DeserializeOwned>(stream: &mut impl Read) -> io::Result<T> {
    let (mut len, mut bytes) = ([0; 4], Vec::new());
    while len == [0; 4] {
        stream.read_exact(&mut len).map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => io::Error::other("the connection has ended"),
            _ => cause,
        })?;
    }
    stream.take(u32::from_le_bytes(len).into()).read_to_end(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}

/// A message as it is sent. Many links can share one.
pub fn frame(message: &impl Serialize) -> Arc<[u8]> {
    let mut frame = postcard::to_extend(message, vec![0; 4]).expect("each message has a known length");
    let len = frame.len() as u32 - 4;
    frame[..4].copy_from_slice(&len.to_le_bytes());
    frame.into()
}

pub fn greet(stream: &mut File) -> io::Result<()> {
    stream.write_all(format!("\n{GREETING}{VERSION}").as_bytes())
}

/// Reads up to the greeting of an agent of this version.
pub fn await_greeting(stream: &mut impl BufRead) -> io::Result<()> {
    let mut lines = stream.take(MOST_CHATTER).split(b'\n');
    let version = lines.find_map(|line| line.map(|it| it.strip_prefix(GREETING.as_bytes()).map(Vec::from)).transpose());
    match version.ok_or(io::ErrorKind::UnexpectedEof)?? {
        version if version == VERSION.trim_end().as_bytes() => Ok(()),
        other => Err(io::Error::new(io::ErrorKind::InvalidData, format!("it has version {}", other.escape_ascii()))),
    }
}

pub fn start_thread(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new().stack_size(256 << 10).spawn(work).map(drop)
}

impl Link {
    pub fn new() -> (Self, Plug) {
        let ((sender, queue), patience) = (mpsc::channel(), Arc::new(AtomicU64::new(u64::MAX)));
        (Self { queue: sender, patience: patience.clone() }, Plug { queue, patience })
    }

    /// If the connection has ended, its reader says so.
    pub fn send(&self, message: &impl Serialize) {
        self.send_frame(frame(message));
    }

    pub fn send_frame(&self, frame: Arc<[u8]>) {
        _ = self.queue.send(Outgoing::Frame(frame));
    }

    /// What is disconnected once all that has been sent is written, or never can be.
    pub fn receipt(&self) -> mpsc::Receiver<()> {
        let (sender, receipt) = mpsc::channel();
        _ = self.queue.send(Outgoing::Receipt(sender));
        receipt
    }

    /// With `None` the other side may keep silent for ever, as it may at first.
    pub fn bear_silence(&self, limit: Option<Duration>) {
        self.patience.store(limit.map_or(u64::MAX, |limit| limit.as_secs().saturating_add(2)), Relaxed);
    }
}

impl Plug {
    /// The reading side of a connection.
    pub fn reader(&self, stream: OwnedFd) -> BufReader<Reader> {
        BufReader::new(Reader { stream: stream.into(), patience: self.patience.clone() })
    }

    /// Writes all that the link is given, from now on.
    pub fn write_to(self, stream: impl AsFd) -> io::Result<()> {
        let mut stream = File::from(stream.as_fd().try_clone_to_owned()?);
        start_thread(move || {
            while match self.queue.recv_timeout(BEAT) {
                Ok(Outgoing::Frame(frame)) => stream.write_all(&frame).is_ok(),
                Ok(Outgoing::Receipt(_)) => true,
                Err(mpsc::RecvTimeoutError::Timeout) => stream.write_all(&[0; 4]).is_ok(),
                Err(mpsc::RecvTimeoutError::Disconnected) => false,
            } {}
        })
    }
}
