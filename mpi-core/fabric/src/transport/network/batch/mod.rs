//! Joins the short frames of a burst into one, for a wire on which each send is a system call.
//!
//! A frame is held only where the program's earlier bursts foretell more calls at once, and then for no longer than
//! batches have gained. If the program computes instead, a thread sends the batch, so it never waits for a call of MPI.

pub(super) mod alarm;
pub(super) mod pace;

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use alarm::Alarm;
use mpi_base::Guarded;
use mpi_base::peer::Peer;
use mpi_memory::Buffer;
use pace::Pace;

use super::directory::Directory;
use super::fault::Fault;
use super::wire::{Event, Operation, Properties, Purpose, Wire};
use crate::transport::ExposedMemory;
use crate::transport::direct::{Direction, Start};

/// How long a batch waits for a program that has not gone on as foretold.
pub(super) const PATIENCE: Duration = Duration::from_micros(75);
/// The longest that a batch takes in frames. That leaves time to send it before the alarm rings.
pub(super) const LONGEST_OPEN: Duration = Duration::from_micros(25);
/// A batch has room for at least so many frames.
const FEWEST_FRAMES: usize = 8;

/// What the alarm's thread shares.
struct Batch<W> {
    wire: W,
    peer: Peer,
    frames: Vec<u8>,
}

impl<W: Wire> Batch<W> {
    fn hold(&mut self, len: usize, fill: &mut dyn FnMut(&mut [u8])) {
        let start = self.frames.len();
        self.frames.resize(start + len, 0);
        fill(&mut self.frames[start..]);
    }

    /// True if nothing is held any more.
    #[inline]
    fn flush(&mut self) -> Result<bool, Fault> {
        let Self { wire, peer, frames } = self;
        if !frames.is_empty() && wire.try_send(*peer, frames.len(), &mut |to| to.copy_from_slice(frames))? {
            frames.clear();
        }
        Ok(frames.is_empty())
    }
}

pub(super) struct Batching<W> {
    /// From the first batch on; `Some(None)` if it could not be made.
    alarm: Option<Option<Alarm>>,
    batch: Arc<Guarded<Batch<W>>>,
    /// Until when the last batch takes in frames.
    closes: Instant,
    pace: Pace,
    properties: Properties,
}

impl<W: Wire + 'static> Batching<W> {
    pub fn new(wire: W) -> Self {
        let properties = wire.properties();
        let batch = Arc::new(Guarded::new(Batch { wire, peer: 0, frames: Vec::new() }));
        Self { alarm: None, batch, closes: Instant::now(), pace: Pace::default(), properties }
    }

    /// Sets the alarm for a new batch, and gives the time until which that takes in frames.
    fn open(alarm: &mut Option<Option<Alarm>>, batch: &Arc<Guarded<Batch<W>>>, pace: &Pace) -> Option<Instant> {
        let start = || {
            let batch = batch.clone();
            // A fault leaves the frames, so the next call meets it again and reports it.
            Alarm::new(move || matches!(batch.lock().flush(), Ok(false)).then_some(20 * PATIENCE)).ok()
        };
        let (alarm, open) = (alarm.get_or_insert_with(start).as_mut()?, pace.slack().min(LONGEST_OPEN));
        // Ringing takes the program's core for as long as several sends, so it must not happen within a burst.
        alarm.ring_between(Instant::now(), open + 2 * pace.cost, PATIENCE).then(|| Instant::now() + open)
    }
}

impl<W: Wire + 'static> Wire for Batching<W> {
    fn properties(&self) -> Properties {
        self.properties
    }

    fn address(&self) -> Result<Vec<u8>, Fault> {
        self.batch.lock().wire.address()
    }

    fn connect(&mut self, directory: Directory) -> Result<(), Fault> {
        self.batch.lock().wire.connect(directory)
    }

    fn try_send(&mut self, peer: Peer, len: usize, fill: &mut dyn FnMut(&mut [u8])) -> Result<bool, Fault> {
        let mut batch = self.batch.lock();
        let now = Instant::now();
        let may_wait = if len <= self.properties.longest_frame / FEWEST_FRAMES {
            self.pace.send(peer, now)
        } else {
            self.pace.end(|| now);
            false
        };
        let is_open = batch.peer == peer && now <= self.closes;
        if may_wait && is_open && (1..=self.properties.longest_frame - len).contains(&batch.frames.len()) {
            batch.hold(len, fill);
            return Ok(true);
        }
        if !batch.flush()? {
            return Ok(false);
        }
        // An alarm that rings from here on waits for the lock, and so finds this frame.
        if may_wait
            && batch.wire.has_room()
            && let Some(closes) = Self::open(&mut self.alarm, &self.batch, &self.pace)
        {
            (batch.peer, self.closes) = (peer, closes);
            self.pace.sent(Instant::now(), None);
            batch.hold(len, fill);
            return Ok(true);
        }
        let (sent, end) = (batch.wire.try_send(peer, len, fill)?, Instant::now());
        self.pace.sent(end, sent.then(|| end - now));
        Ok(sent)
    }

    fn patience(&self) -> Duration {
        self.batch.lock().wire.patience()
    }

    fn poll(&mut self, take: &mut dyn FnMut(Event<'_>)) -> Result<bool, Fault> {
        let mut batch = self.batch.lock();
        self.pace.end(Instant::now);
        if batch.flush()? {
            self.alarm.iter_mut().flatten().for_each(Alarm::clear);
        }
        batch.wire.poll(take)
    }

    fn descriptors(&self) -> Vec<OwnedFd> {
        self.batch.lock().wire.descriptors()
    }

    fn may_sleep(&mut self) -> bool {
        self.batch.lock().wire.may_sleep()
    }

    fn lose(&mut self, peer: Peer) {
        let mut batch = self.batch.lock();
        if batch.peer == peer {
            batch.frames.clear();
        }
        batch.wire.lose(peer);
    }

    fn expose(&mut self, memory: &Buffer, purpose: Purpose) -> Option<ExposedMemory> {
        self.batch.lock().wire.expose(memory, purpose)
    }

    fn start(&mut self, operation: Operation<'_>, data: &Buffer, id: u64) -> Result<Start, Fault> {
        let mut batch = self.batch.lock();
        // A head that passed its RTS would stop the stream before that.
        if matches!(operation, Operation::Tagged(Direction::Outward, ..)) && !batch.flush()? {
            return Ok(Start::NoRoom);
        }
        batch.wire.start(operation, data, id)
    }
}
