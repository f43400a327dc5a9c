//! Partitioned communication.
//!
//! A send tells its receive, once, under which tag the data will come. Each run of partitions that becomes ready then
//! goes as two messages: where it lies, and its bytes. The two sides may cut the data differently.

use std::collections::VecDeque;
use std::ops::ControlFlow::{Break, Continue};
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use mpi_base::{Error, Guarded, Result, ensure, error};
use mpi_engine::task::{self, Trigger};
use mpi_engine::{ContextOffset, Destination, Envelope, Outcome, OwnedRequest, Persistent, Request, Status, wait};
use mpi_memory::Buffer;

use super::{FROM_NOBODY, SendTag};
use crate::communicator::Communicator;

/// Three numbers: a tag, the bytes and the partitions of a whole send; or the offset, bytes and partitions of a run.
type Note = [usize; 3];

/// Gives the checksum of its message too.
async fn read_note(request: OwnedRequest, note: &Buffer) -> Result<(Note, u32)> {
    request.await.into_result().map(|status| (note.load(0), status.checksum))
}

/// One use of a request.
#[derive(Default)]
struct Round {
    is_active: bool,
    /// For each partition: of a send, whether it has yet to be ready; of a receive, the bytes that have yet to come.
    missing: Vec<usize>,
    /// Of a send, how many partitions have yet to be ready.
    unready: usize,
    /// The messages under way, each with the bytes of the buffer that it fills.
    pending: VecDeque<(OwnedRequest, Range<usize>)>,
    /// Of a send, its request. That gets a task once all the partitions are ready.
    request: Option<Request>,
    /// The first error of any of its messages.
    failure: Option<Error>,
}

impl Round {
    /// Ends the message at a place among those under way, if it is complete. Each partition has `each` bytes.
    fn reap(&mut self, place: usize, each: usize) -> bool {
        let Some((request, bytes)) = self.pending.get_mut(place) else { return false };
        let Some(outcome) = request.try_finish() else { return false };
        self.failure = self.failure.take().or(outcome.error.filter(Error::is_fault));
        let mut start = bytes.start;
        while start < bytes.end {
            let partition = start / each;
            let end = bytes.end.min((partition + 1) * each);
            self.missing[partition] = self.missing[partition].saturating_sub(end - start);
            start = end;
        }
        self.pending.swap_remove_front(place);
        true
    }
}

enum Side {
    Send(Option<Destination>),
    Receive(Option<Pairing>),
}

struct Pairing {
    pattern: Envelope,
    /// Until its note has been read. It stays posted if it is dropped, or the next receive would pair with this one's send.
    receive: Guarded<Option<OwnedRequest>>,
    note: Buffer,
    terms: OnceLock<(Note, u32)>,
}

/// What a partitioned request knows beyond any other persistent one.
pub struct Partitions {
    comm: Arc<Communicator>,
    data: Buffer,
    count: usize,
    side: Side,
    round: Guarded<Round>,
}

impl Communicator {
    /// Makes a partitioned send of data that is cut into `count` equal parts.
    pub fn plan_partitioned_send(
        self: &Arc<Self>,
        data: Buffer,
        count: usize,
        rank: i32,
        tag: impl Into<SendTag>,
    ) -> Result<Request> {
        let SendTag { tag, checksum } = tag.into();
        static CHANNELS: AtomicU32 = AtomicU32::new(0);
        let channel = CHANNELS.fetch_add(1, Relaxed) & i32::MAX as u32;
        let to = |offset, tag| self.routes().map(|routes| routes.across.to(rank as usize, offset, self.rank(), tag));
        let pair = |_| {
            // The note owns its memory, so it goes on by itself.
            drop(self.engine().send(
                to(ContextOffset::Pairing, tag)?.with_checksum(checksum),
                &Buffer::holding(&[channel as usize, data.len(), count])?,
                false,
            )?);
            to(ContextOffset::Partitions, channel as i32)
        };
        let side = Side::Send(self.destination(rank, tag)?.map(pair).transpose()?);
        Request::persistent(
            self.engine(),
            Arc::new(Partitions { comm: self.clone(), data, count, side, round: Guarded::default() }),
        )
    }

    /// Makes a partitioned receive into a buffer that is cut into `count` equal parts.
    pub fn plan_partitioned_receive(
        self: &Arc<Self>,
        data: Buffer,
        count: usize,
        source: i32,
        tag: i32,
    ) -> Result<Request> {
        ensure!(
            source != mpi_engine::ANY_SOURCE,
            Rank,
            "source is MPI_ANY_SOURCE, which a partitioned receive cannot take"
        );
        ensure!(tag >= 0, Tag, "tag is {tag}, but that of a partitioned receive must be at least 0");
        let pair = |pattern: Envelope| -> Result<Pairing> {
            let (pattern, note) = (
                Envelope { context: self.context(ContextOffset::Pairing), ..pattern },
                Buffer::scratch(size_of::<Note>())?,
            );
            let receive = Guarded::new(Some(self.engine().receive(pattern, note.clone().into())?));
            Ok(Pairing { pattern, receive, note, terms: OnceLock::new() })
        };
        let side = Side::Receive(self.pattern(source, tag)?.map(pair).transpose()?);
        Request::persistent(
            self.engine(),
            Arc::new(Partitions { comm: self.clone(), data, count, side, round: Guarded::default() }),
        )
    }
}

impl Persistent for Partitions {
    fn start(self: Arc<Self>) -> Result<OwnedRequest> {
        // An empty partition has arrived only once all have.
        let missing = vec![if matches!(self.side, Side::Send(_)) { 1 } else { self.each().max(1) }; self.count];
        let request = task::reserve(self.comm.engine())?;
        let pending = VecDeque::new();
        *self.round.lock() = Round {
            is_active: true,
            missing,
            unready: self.count,
            pending,
            request: Some(request.id()),
            failure: None,
        };
        if matches!(self.side, Side::Receive(_)) || self.count == 0 {
            self.carry_on(request.id());
        }
        Ok(request)
    }

    fn is_partitioned(&self) -> bool {
        true
    }
}

impl Partitions {
    /// Those of a partitioned request.
    pub fn of(request: Request) -> Result<Arc<Self>> {
        request.plan().ok_or_else(|| error!(Request, "the request is not a partitioned one"))
    }

    /// What a receive will report of the send that it is paired with, once that is known.
    pub fn counterpart(&self) -> Option<Status> {
        let Side::Receive(Some(pairing)) = &self.side else { return None };
        pairing.terms.get().map(|&([_, len, _], checksum)| Status { checksum, ..pairing.pattern.status(len) })
    }

    /// The bytes of one partition.
    fn each(&self) -> usize {
        self.data.len().checked_div(self.count).unwrap_or(0)
    }

    /// Leaves the rest of a round to a task.
    fn carry_on(self: Arc<Self>, request: Request) {
        task::spawn_as(request, async move {
            let outcome = match &self.side {
                Side::Send(_) => {
                    self.drain().await;
                    Outcome::EMPTY
                }
                Side::Receive(None) => FROM_NOBODY,
                Side::Receive(Some(pairing)) => {
                    let outcome = self.receive(pairing).await;
                    // After an error, some messages may still be filling the buffer.
                    self.drain().await;
                    outcome.unwrap_or_else(|error| self.comm.ending(Err(error)))
                }
            };
            let mut round = self.round.lock();
            round.is_active = false;
            round.failure = round.failure.take().or_else(|| outcome.error.clone().filter(Error::is_fault));
            round.failure.clone().map_or(outcome, |error| self.comm.ending(Err(error)))
        });
    }

    /// Waits for the messages that are under way.
    fn drain(&self) -> impl Future<Output = ()> {
        task::on(|| {
            let mut round = self.round.lock();
            while round.reap(0, self.each()) {}
            round.pending.front().map_or(Break(()), |(request, _)| Continue(Trigger::Completion(request.id())))
        })
    }

    async fn receive(&self, pairing: &Pairing) -> Result<Outcome> {
        let unread = pairing.receive.lock().take();
        if let Some(request) = unread {
            let terms = read_note(request, &pairing.note).await?;
            pairing.terms.get_or_init(|| terms);
        }
        let unpaired = || self.comm.condition().check().and(Err(error!(Other, "the send was never paired")));
        let &([channel, len, mut left], checksum) = pairing.terms.get().map_or_else(unpaired, Ok)?;
        let pattern =
            Envelope { context: self.comm.context(ContextOffset::Partitions), tag: channel as i32, ..pairing.pattern };
        let room = self.data.len();
        while left > 0 {
            let ([start, bytes, partitions], _) =
                read_note(self.comm.engine().receive(pattern, pairing.note.clone().into())?, &pairing.note).await?;
            let place = start.min(room)..start.saturating_add(bytes).min(room);
            let request = self.comm.engine().receive(pattern, self.data.slice(place.start, place.len()).into())?;
            self.round.lock().pending.push_back((request, place));
            left = left.saturating_sub(partitions);
        }
        self.drain().await;
        let Envelope { source, tag, .. } = pairing.pattern;
        ensure!(
            len == room,
            Truncate,
            "the partitions from rank {source} have {len} bytes, but the receive buffer holds {room}; the two must be equal"
        );
        Ok(Outcome { status: Status { source, tag, bytes: len, cancelled: false, checksum }, error: None })
    }

    fn index(&self, partition: i32) -> Result<usize> {
        let count = self.count;
        ensure!((partition as usize) < count, Arg, "there is no partition {partition} in a request with {count}");
        Ok(partition as usize)
    }

    /// Sends the partitions from `first` to `last`.
    pub fn ready(self: &Arc<Self>, first: i32, last: i32) -> Result<()> {
        let send = || {
            let Side::Send(to) = self.side else { return Err(error!(Request, "the request is not that of a send")) };
            ensure!(first <= last, Arg, "partition_low is {first}, which is above partition_high, {last}");
            let (run, mut round) = (self.index(first)?..self.index(last)? + 1, self.round.lock());
            ensure!(round.is_active, Request, "the request is not active; call MPI_Start first");
            ensure!(
                !round.missing[run.clone()].contains(&0),
                Arg,
                "a partition from {first} to {last} is ready already"
            );
            if let Some(error) =
                to.filter(|_| !self.comm.condition().is_sound()).and_then(|to| self.comm.engine().obstacle_to_send(to))
            {
                round.failure.get_or_insert(error);
            } else if let Some(to) = to {
                let data = self.data.slice(run.start * self.each(), run.len() * self.each());
                for message in [Buffer::holding(&[run.start * self.each(), data.len(), run.len()])?, data] {
                    let request = self.comm.engine().send(to, &message, false)?;
                    round.pending.extend((!request.has_ended()).then_some((request, 0..0)));
                }
            }
            round.unready -= run.len();
            round.missing[run].fill(0);
            Ok(round.request.filter(|_| round.unready == 0))
        };
        if let Some(request) = send().map_err(|error| self.comm.blame(error))? {
            self.clone().carry_on(request);
        }
        self.comm.engine().wake_threads();
        Ok(())
    }

    /// Makes progress, and tells whether a partition has come.
    pub fn has_arrived(&self, partition: i32) -> Result<bool> {
        let index = match self.side {
            Side::Receive(_) => self.index(partition),
            Side::Send(_) => Err(error!(Request, "the request is not that of a receive")),
        };
        let index = index.map_err(|error| self.comm.blame(error))?;
        let has_come = || {
            let (mut round, mut place) = (self.round.lock(), 0);
            while round.missing.get(index).is_some_and(|&bytes| bytes > 0) && place < round.pending.len() {
                place += usize::from(!round.reap(place, self.each()));
            }
            round.failure.clone().map(Err).or((!round.is_active || round.missing[index] == 0).then_some(Ok(())))
        };
        Ok(wait::once(self.comm.engine(), has_come).transpose().map_err(|error| self.comm.blame(error))?.is_some())
    }
}
