//! Joins the short frames of a burst into one, for a wire on which each send is a system call.
//!
//! A frame is held only where the program's earlier bursts foretell more calls at once, and then for about as long as
//! one send takes. If the program computes instead, a thread sends the batch, so it never waits for a call of MPI.

mod alarm;
mod pace;

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use alarm::Alarm;
use pace::Pace;

use super::directory::Directory;
use super::wire::{Event, Fault, Remote, Wire};
use crate::buffer::Buffer;
use crate::object::Guarded;
use crate::transport::{Exposure, Peer, Way};

/// How long a batch waits for a program that has not gone on as foretold.
const PATIENCE: Duration = Duration::from_micros(50);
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
    /// When the last batch was begun.
    begun: Instant,
    pace: Pace,
    longest_frame: usize,
}

impl<W: Wire + 'static> Batching<W> {
    pub fn new(wire: W) -> Self {
        let longest_frame = wire.longest_frame();
        let batch = Arc::new(Guarded::new(Batch { wire, peer: 0, frames: Vec::new() }));
        Self { alarm: None, batch, begun: Instant::now(), pace: Pace::default(), longest_frame }
    }

    /// Has the batch sent within `PATIENCE` from `now`. False if that cannot be promised.
    fn set_alarm(alarm: &mut Option<Option<Alarm>>, batch: &Arc<Guarded<Batch<W>>>, now: Instant) -> bool {
        let start = || {
            let batch = batch.clone();
            // A fault leaves the frames, so the next call meets it again and reports it.
            Alarm::new(move || matches!(batch.lock().flush(), Ok(false)).then_some(20 * PATIENCE)).ok()
        };
        alarm.get_or_insert_with(start).as_mut().is_some_and(|alarm| alarm.ring_within(now, PATIENCE))
    }
}

impl<W: Wire + 'static> Wire for Batching<W> {
    fn way(&self) -> Way {
        self.batch.lock().wire.way()
    }

    fn address(&self) -> Result<Vec<u8>, Fault> {
        self.batch.lock().wire.address()
    }

    fn connect(&mut self, directory: Directory) -> Result<(), Fault> {
        self.batch.lock().wire.connect(directory)
    }

    fn longest_frame(&self) -> usize {
        self.longest_frame
    }

    fn try_send(&mut self, peer: Peer, len: usize, fill: &mut dyn FnMut(&mut [u8])) -> Result<bool, Fault> {
        let (mut batch, now) = (self.batch.lock(), Instant::now());
        let may_wait = if len <= self.longest_frame / FEWEST_FRAMES {
            self.pace.send(peer, now)
        } else {
            self.pace.end(|| now);
            false
        };
        let is_open = batch.peer == peer && now - self.begun <= self.pace.cost;
        if may_wait && is_open && (1..=self.longest_frame - len).contains(&batch.frames.len()) {
            batch.hold(len, fill);
            return Ok(true);
        }
        if !batch.flush()? {
            return Ok(false);
        }
        // An alarm that rings from `now` on waits for the lock, and so finds this frame.
        if may_wait && batch.wire.has_room() && Self::set_alarm(&mut self.alarm, &self.batch, now) {
            (batch.peer, self.begun) = (peer, Instant::now());
            self.pace.sent(self.begun, None);
            batch.hold(len, fill);
            return Ok(true);
        }
        let (sent, end) = (batch.wire.try_send(peer, len, fill)?, Instant::now());
        self.pace.sent(end, sent.then(|| end - now));
        Ok(sent)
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

    fn can_read(&self, len: usize) -> bool {
        self.batch.lock().wire.can_read(len)
    }

    fn best_read(&self) -> usize {
        self.batch.lock().wire.best_read()
    }

    fn expose(&mut self, data: &Buffer) -> Option<Exposure> {
        self.batch.lock().wire.expose(data)
    }

    fn start_read(&mut self, from: Remote<'_>, into: &Buffer, token: u32) -> Result<bool, Fault> {
        self.batch.lock().wire.start_read(from, into, token)
    }
}
