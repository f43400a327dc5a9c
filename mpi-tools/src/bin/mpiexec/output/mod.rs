//! Relays the ranks' output in whole lines.
//!
//! It runs on a thread of its own: a write sleeps for as long as the reader likes (`| less`), which slows the ranks as it
//! should, and meanwhile the main thread still answers signals and deaths.

mod lines;
mod sink;
pub mod terminal;

use std::collections::HashMap;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

use rustix::buffer::spare_capacity;
use rustix::event::{EventfdFlags, eventfd};
use rustix::io::{Errno, ioctl_fionbio, read, write};

use crate::poller::Poller;
use lines::Lines;
use sink::{Sink, Source};

/// How long a process that outlives its rank may still write, such as `tee` in a wrapper's `exec > >(tee log)`.
const LINGER: Duration = Duration::from_millis(100);
/// The capacity of a pipe, so that one read takes all that is there.
const READ_SIZE: usize = 64 << 10;
/// The most that a rank can make a pipe hold without privileges. A terminal holds less.
const MOST_BACKLOG: usize = 1 << 20;
/// The poller's token for [`Shared::finish`]; any other is a [`Source`].
const FINISH: u64 = u64::MAX;

struct Shared {
    poller: Poller,
    /// An eventfd: all ranks have ended.
    finish: OwnedFd,
    /// An eventfd: `error` or `ends_mid_line` has been set.
    news: OwnedFd,
    error: Mutex<Option<Errno>>,
    ends_mid_line: OnceLock<bool>,
}

pub struct Relay {
    shared: Arc<Shared>,
    arrivals: mpsc::Sender<(Source, Arc<OwnedFd>)>,
}

impl Relay {
    pub fn start(tagged: bool) -> io::Result<Self> {
        let event = || eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK);
        let shared = Arc::new(Shared {
            poller: Poller::new()?,
            finish: event()?,
            news: event()?,
            error: Mutex::default(),
            ends_mid_line: OnceLock::new(),
        });
        shared.poller.add(shared.finish.as_fd(), FINISH)?;
        let (arrivals, inbox) = mpsc::channel();
        let for_thread = Arc::clone(&shared);
        thread::Builder::new().spawn(move || Pump::new(&for_thread, inbox, tagged).run())?;
        Ok(Self { shared, arrivals })
    }

    /// Takes over the reading ends of a rank's stdout and stderr.
    pub fn add(&self, rank: u32, pipes: [OwnedFd; 2]) -> io::Result<()> {
        for (source, pipe) in Source::both(rank).into_iter().zip(pipes.map(Arc::new)) {
            // The thread must know the pipe before its first event, and is not woken until then.
            self.arrivals.send((source, Arc::clone(&pipe))).map_err(io::Error::other)?;
            self.shared.poller.add(pipe.as_fd(), source.0)?;
        }
        Ok(())
    }

    /// Asks for all that the ranks have written to be passed on, and then for the end.
    pub fn finish(&self) {
        raise(&self.shared.finish);
    }

    pub fn is_done(&self) -> bool {
        self.shared.ends_mid_line.get().is_some()
    }

    /// Whether a message on stderr would continue a rank's unfinished line.
    pub fn ends_mid_line(&self) -> bool {
        self.shared.ends_mid_line.get() == Some(&true)
    }

    /// Why output has been lost, if it has since the last call.
    pub fn take_error(&self) -> Option<Errno> {
        lower(&self.shared.news);
        self.shared.error.lock().ok()?.take()
    }
}

/// Readable when [`Relay::is_done`] or [`Relay::take_error`] has something new to say.
impl AsFd for Relay {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.shared.news.as_fd()
    }
}

fn raise(event: &OwnedFd) {
    // An eventfd refuses only when it is raised already, or lowered already.
    let _ = write(event, &1u64.to_ne_bytes());
}

fn lower(event: &OwnedFd) {
    let _ = read(event, &mut [0; 8]);
}

/// Fills `chunk` with all that is there, as far as it has room; a terminal gives 4 KiB at a time. Tells whether more may come.
fn drain(pipe: BorrowedFd<'_>, chunk: &mut Vec<u8>) -> bool {
    chunk.clear();
    while chunk.len() < chunk.capacity() {
        match read(pipe, spare_capacity(chunk)) {
            Ok(1..) | Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => break,
            // A terminal's end is `EIO`.
            Ok(0) | Err(_) => return false,
        }
    }
    true
}

/// Relays one source to stdout on this thread, until its last writer or the reader has gone.
pub fn relay_alone(pipe: BorrowedFd<'_>) -> io::Result<()> {
    let (poller, [source, _]) = (Poller::new()?, Source::both(0));
    let (mut lines, mut chunk, mut is_open) = (Lines::new(Sink::new(false)), Vec::with_capacity(READ_SIZE), true);
    ioctl_fionbio(pipe, true)?;
    poller.add(pipe, source.0)?;
    while is_open && lines.sink.error.is_none() {
        let polled_at = Instant::now();
        poller.wait(lines.deadline());
        is_open = drain(pipe, &mut chunk);
        if !chunk.is_empty() {
            lines.feed(source, &chunk);
        }
        lines.release_overdue(polled_at);
    }
    lines.release(source);
    Ok(())
}

/// The thread's side.
struct Pump<'a> {
    shared: &'a Shared,
    inbox: mpsc::Receiver<(Source, Arc<OwnedFd>)>,
    pipes: HashMap<Source, Arc<OwnedFd>>,
    lines: Lines,
    /// One for each stream.
    chunks: [Vec<u8>; 2],
}

impl<'a> Pump<'a> {
    fn new(shared: &'a Shared, inbox: mpsc::Receiver<(Source, Arc<OwnedFd>)>, tagged: bool) -> Self {
        let lines = Lines::new(Sink::new(tagged));
        Self { shared, inbox, pipes: HashMap::new(), lines, chunks: [(); 2].map(|()| Vec::with_capacity(READ_SIZE)) }
    }

    fn run(mut self) {
        let mut end = None;
        while end.is_none_or(|end| !self.pipes.is_empty() && Instant::now() < end) {
            let polled_at = Instant::now();
            let ready = self.shared.poller.wait(end.or(self.lines.deadline()));
            self.pipes.extend(self.inbox.try_iter());
            for token in ready {
                if token == FINISH {
                    lower(&self.shared.finish);
                    end = Some(Instant::now() + LINGER);
                } else {
                    self.pump(Source(token));
                }
            }
            self.lines.release_overdue(polled_at);
            self.report_error();
        }
        // Take what the pipes can hold and no more, since a stray process could write for ever.
        for source in self.pipes.keys().copied().collect::<Vec<_>>() {
            for _ in 0..MOST_BACKLOG / READ_SIZE {
                if self.pump(source) < READ_SIZE {
                    break;
                }
            }
            self.lines.release(source);
        }
        self.report_error();
        let _ = self.shared.ends_mid_line.set(self.lines.sink.stderr_is_mid_line());
        raise(&self.shared.news);
    }

    /// Relays what a source holds, and tells how much that was.
    fn pump(&mut self, source: Source) -> usize {
        let Some(pipe) = self.pipes.get(&source).cloned() else { return 0 };
        let chunk = &mut self.chunks[source.stream()];
        let is_open = drain(pipe.as_fd(), chunk);
        let length = chunk.len();
        // A terminal reports its data later than a pipe, so a complaint would overtake the line that came before it.
        if length > 0 && source != source.stdout() {
            self.pump(source.stdout());
        }
        if length > 0 {
            self.lines.feed(source, &self.chunks[source.stream()]);
        }
        if !is_open {
            self.shared.poller.remove(pipe.as_fd());
            self.pipes.remove(&source);
            self.lines.release(source);
        }
        length
    }

    fn report_error(&mut self) {
        if let Some(error) = self.lines.sink.error.take()
            && let Ok(mut slot) = self.shared.error.lock()
        {
            slot.get_or_insert(error);
            raise(&self.shared.news);
        }
    }
}
