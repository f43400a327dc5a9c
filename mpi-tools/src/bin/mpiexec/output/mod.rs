//! Relays the ranks' output in whole lines.
//!
//! It runs on a thread of its own: a write sleeps for as long as the reader likes (`| less`), which slows the ranks as it
//! should, and meanwhile the main thread still answers signals and deaths.

mod forward;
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
use rustix::io::{Errno, read, write};

use crate::poller::{Address, Mailbox, Poller};
pub use forward::{Allowance, Forwarder};
pub use lines::Lines;
pub use sink::{Sink, Source};

/// How long a process that outlives its rank may still write, such as `tee` in a wrapper's `exec > >(tee log)`.
const LINGER: Duration = Duration::from_millis(100);
/// The capacity of a pipe, so that one read takes all that is there.
const READ_SIZE: usize = 64 << 10;
/// The most that a rank can make a pipe hold without privileges. A terminal holds less.
const MOST_BACKLOG: usize = 1 << 20;
/// The poller's token for the mail; any other is a [`Source`].
const MAIL: u64 = u64::MAX;

/// Where the output goes.
pub trait Outlet: Send + 'static {
    /// It may sleep.
    fn feed(&mut self, source: Source, chunk: &[u8]);

    /// A source has ended.
    fn release(&mut self, source: Source);

    /// When [`release_overdue`](Self::release_overdue) next has work.
    fn deadline(&self) -> Option<Instant> {
        None
    }

    /// `now` is a moment up to which the pipes have been read, so that a slow reader does not pass for slow ranks.
    fn release_overdue(&mut self, _now: Instant) {}

    /// Why output has been lost, if it has since the last call.
    fn take_error(&mut self) -> Option<Errno> {
        None
    }

    /// Nothing more will come. True if a message on stderr would now continue an unfinished line.
    fn finish(&mut self) -> bool {
        false
    }
}

enum Mail {
    /// What an agent has read, and what to do once it is written.
    Chunk(Source, Vec<u8>, Box<dyn FnOnce() + Send>),
    /// All ranks have ended.
    Finish,
}

struct Shared {
    poller: Poller,
    /// An eventfd: `error` or `ends_mid_line` has been set.
    news: OwnedFd,
    error: Mutex<Option<Errno>>,
    ends_mid_line: OnceLock<bool>,
}

pub struct Relay {
    shared: Arc<Shared>,
    arrivals: mpsc::Sender<(Source, Arc<OwnedFd>)>,
    mail: Address<Mail>,
}

impl Relay {
    pub fn start(outlet: impl Outlet) -> io::Result<Self> {
        let shared = Arc::new(Shared {
            poller: Poller::new()?,
            news: eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?,
            error: Mutex::default(),
            ends_mid_line: OnceLock::new(),
        });
        let ((arrivals, inbox), mailbox) = (mpsc::channel(), Mailbox::new()?);
        shared.poller.add(mailbox.as_fd(), MAIL)?;
        let (mail, chunks) = (mailbox.address(), [(); 2].map(|()| Vec::with_capacity(READ_SIZE)));
        let pump = Pump { shared: shared.clone(), inbox, mailbox, pipes: HashMap::new(), outlet, chunks };
        thread::Builder::new().spawn(move || pump.run())?;
        Ok(Self { shared, arrivals, mail })
    }

    /// Takes what an agent has read. No bytes are the end of the source.
    pub fn pass(&self, source: Source, chunk: Vec<u8>, when_written: impl FnOnce() + Send + 'static) {
        self.mail.send(Mail::Chunk(source, chunk, Box::new(when_written)));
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
        self.mail.send(Mail::Finish);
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

/// The thread's side.
struct Pump<O> {
    shared: Arc<Shared>,
    inbox: mpsc::Receiver<(Source, Arc<OwnedFd>)>,
    mailbox: Mailbox<Mail>,
    pipes: HashMap<Source, Arc<OwnedFd>>,
    outlet: O,
    /// One for each stream.
    chunks: [Vec<u8>; 2],
}

impl<O: Outlet> Pump<O> {
    fn run(mut self) {
        let mut end = None;
        while end.is_none_or(|end| !self.pipes.is_empty() && Instant::now() < end) {
            let polled_at = Instant::now();
            let ready = self.shared.poller.wait(end.or(self.outlet.deadline()));
            self.pipes.extend(self.inbox.try_iter());
            for token in ready {
                if token != MAIL {
                    self.pump(Source(token));
                } else if self.read_mail() {
                    end.get_or_insert(Instant::now() + LINGER);
                }
            }
            self.outlet.release_overdue(polled_at);
            self.report_error();
        }
        // Take what the pipes can hold and no more, since a stray process could write for ever.
        for source in self.pipes.keys().copied().collect::<Vec<_>>() {
            for _ in 0..MOST_BACKLOG / READ_SIZE {
                if self.pump(source) < READ_SIZE {
                    break;
                }
            }
            self.outlet.release(source);
        }
        let ends_mid_line = self.outlet.finish();
        self.report_error();
        let _ = self.shared.ends_mid_line.set(ends_mid_line);
        raise(&self.shared.news);
    }

    /// True if it was the last.
    fn read_mail(&mut self) -> bool {
        match self.mailbox.take() {
            Some(Mail::Chunk(source, chunk, _)) if chunk.is_empty() => self.outlet.release(source),
            Some(Mail::Chunk(source, chunk, when_written)) => {
                self.outlet.feed(source, &chunk);
                when_written();
            }
            mail => return mail.is_some(),
        }
        false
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
            self.outlet.feed(source, &self.chunks[source.stream()]);
        }
        if !is_open {
            self.shared.poller.remove(pipe.as_fd());
            self.pipes.remove(&source);
            self.outlet.release(source);
        }
        length
    }

    fn report_error(&mut self) {
        if let Some(error) = self.outlet.take_error()
            && let Ok(mut slot) = self.shared.error.lock()
        {
            slot.get_or_insert(error);
            raise(&self.shared.news);
        }
    }
}
