//! One-sided calls as active messages, for memory that the origin cannot map. This is the origin's side, and
//! [`service`] and [`server`] are the target's.
//!
//! ```text
//! origin                                      target
//!   | -- active message: action, runs, ------> |  carries them out in order
//!   |    and operands of up to 16 KiB          |
//!   | -- DATA: longer operands --------------> |
//!   | <-------------- REPLY: what was read --- |  or with no data, for a flush or an unlock
//!   | <-------------- GRANT ------------------ |  for a lock
//! ```
//!
//! A put or a get may go by [`rma`] instead, which passes the target's queue of messages. Three rules keep it in its epoch:
//! it is complete only once it is at the target, a lock is released only after that, and after a fence it waits until the
//! target is known to have served the messages from before.

mod counters;
mod message;
mod piece;
mod rma;
mod server;
mod service;
mod transfers;

use std::collections::BTreeMap;
use std::ops::ControlFlow::{self, Break, Continue};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

use counters::Counters;
pub(super) use message::Action;
use message::Draft;
use mpi_base::{Guarded, Reporter, Result, error, unless_fault};
use mpi_engine::Engine;
use mpi_engine::task::{self, Trigger};
use mpi_engine::{ANY_SOURCE, OwnedRequest, Request, wait};
use mpi_fabric::transport::direct::Direction;
use mpi_memory::{Basic, Buffer, Builtin, Reducer, Run};
use piece::Piece;
pub(super) use piece::Span;
use rma::Keys;
use smallvec::SmallVec;
use transfers::{MOST_HELD, Transfers};

use super::lock::Lock;
use super::memory::Memory;
use super::tag::{DATA, GRANT, MISSED, REPLY, send, send_bytes};
use crate::collective::Collective;
use crate::communicator::Communicator;

/// Longer operands are sent from the user's buffer. Those of a put are received straight into the window.
const MOST_COPIED: usize = 16 << 10;
/// The bytes of an accumulate that one message covers. The target needs that much for operands, and for old values.
const MOST_ACCUMULATED: usize = 1 << 20;
/// With more transfers than this under way to one target, the origin waits for the oldest.
const MOST_PENDING: u64 = 1024;
/// Up to this many ranks, a fence sums a count for each. For more, a flush and a barrier move less data.
const MOST_COUNTING: usize = 128;

/// The transfers to and from one target.
#[derive(Default)]
struct Target {
    transfers: Transfers,
    /// How many messages have been sent, wrapping.
    sent: u32,
    /// Whether an active message may be undone at the target though its transfers are complete.
    unconfirmed: bool,
    /// How many transfers had been started with the last that went by RMA.
    through_rma: u64,
    /// The same with the first message since the last fence that has a reply. That shows the target to have left the fence.
    through_reply: Option<u64>,
}

impl Target {
    fn standing(&self, target: usize) -> (Mark, bool) {
        (Mark::of(target, &self.transfers), self.unconfirmed)
    }
}

/// What this rank has under way as an origin.
#[derive(Default)]
struct Outstanding {
    by_target: BTreeMap<usize, Target>,
    /// The bytes of the messages that have yet to leave.
    held: usize,
    /// Where an active message is put together.
    room: Vec<u8>,
    /// Whether some rank may still be serving messages from before the last fence.
    is_unsettled: bool,
    /// Whether an access outside a passive epoch has ever suited RMA, so that fences are to leave no rank unsettled.
    wants_settling: bool,
    /// The sum of the messages that all ranks were due at the last fence, wrapping.
    due_before: u32,
}

/// How far the transfers to and from a target had come at some time.
#[derive(Clone, Copy)]
struct Mark {
    target: usize,
    /// How many had been started.
    count: u64,
    /// The last of those, if it was under way and is worth polling for.
    last: Option<Request>,
}

impl Mark {
    fn of(target: usize, transfers: &Transfers) -> Self {
        Self { target, count: transfers.started(), last: transfers.last() }
    }
}

/// What an active message is made of: an action, the runs that it acts on, and its operands.
type Parts<'a> = (Action, &'a [Run], &'a [&'a Buffer]);

pub(super) struct Remote {
    comm: Arc<Communicator>,
    /// Replies match in order, so a receive is posted under the same hold of this lock as its message is sent.
    outstanding: Guarded<Outstanding>,
    /// Room for a fence to sum the messages that each rank is due, and then the ranks that want settling; empty if fences
    /// do not count them.
    due: Buffer,
    keys: Option<Keys>,
    service: Request,
    counters: Arc<Counters>,
}

impl Remote {
    /// Starts to serve this rank's memory.
    pub fn start(comm: &Arc<Communicator>, memory: &Arc<Memory>) -> Result<Arc<Self>> {
        let counters = Arc::<Counters>::default();
        // Only a reply tells that no access to a dynamic window has missed.
        let is_counting = comm.size() <= MOST_COUNTING && memory.regions.is_none();
        let due = if is_counting { Buffer::scratch((comm.size() + 1) * size_of::<u32>())? } else { Buffer::EMPTY };
        let (keys, exposed) = Keys::exchange(comm, memory)?;
        let service = service::serve(comm.clone(), memory.clone(), exposed, counters.clone());
        let service = task::spawn(Engine::first(), service)?;
        // SAFETY: the service keeps allocated memory alive, and any other is lent until `stop` has ended the service.
        #[allow(unsafe_code)]
        let service = unsafe { service.into_raw() };
        Ok(Arc::new(Self { comm: comm.clone(), outstanding: Guarded::default(), due, keys, service, counters }))
    }

    /// Sends an active message and any operands that follow it, and expects a reply with some tag. It also tells how
    /// many bytes the window's unsent messages then hold.
    fn issue(
        &self,
        target: usize,
        (action, runs, operands): Parts<'_>,
        reply: Option<(Buffer, i32)>,
    ) -> Result<(Mark, usize)> {
        let (enclosed, following) = match operands {
            &[data] if data.len() > MOST_COPIED => (&[][..], Some(data)),
            _ => (operands, None),
        };
        let Outstanding { by_target, held, room, .. } = &mut *self.outstanding.lock();
        let draft = Draft::new(action, runs, enclosed, following.map_or(0, Buffer::len));
        let bytes = draft.write_to(room);

        let Target { transfers, sent, unconfirmed, through_reply, .. } = by_target.entry(target).or_default();
        // A reply shows that all earlier messages are done.
        *unconfirmed = reply.is_none();
        if let Some((buffer, tag)) = reply {
            let posted = buffer.as_contiguous().and_then(|buffer| self.comm.post_fast(buffer, target as i32, tag));
            transfers.add(posted.map_or_else(|| self.comm.start_receive(buffer, target as i32, tag), Ok)?, 0, held);
            through_reply.get_or_insert(transfers.started());
        }
        let sending = send_bytes(&self.comm, bytes, target as i32, self.counters.tag())?;
        if !sending.has_ended() {
            transfers.add(sending, bytes.len(), held);
        }
        *sent = sent.wrapping_add(1);
        if let Some(data) = following {
            transfers.add(
                send(&self.comm, data, target as i32, DATA)?,
                if data.is_owned() { data.len() } else { 0 },
                held,
            );
        }
        Ok((Mark::of(target, transfers), *held))
    }

    /// Once the transfers up to a mark have ended: whether all to that target have succeeded so far.
    fn has_reached(&self, Mark { target, count, .. }: Mark) -> Option<Result<()>> {
        let Outstanding { by_target, held, .. } = &mut *self.outstanding.lock();
        let Some(Target { transfers, .. }) = by_target.get_mut(&target) else { return Some(Ok(())) };
        (transfers.reap(held) >= count).then(|| transfers.fault.clone().map_or(Ok(()), Err))
    }

    /// As [`has_reached`](Self::has_reached), for a task. Each sleeps on its own last transfer, so that a round of
    /// progress does not cost more with each request that is outstanding.
    fn approach(&self, mark @ Mark { target, count, .. }: Mark) -> ControlFlow<Result<()>, Trigger> {
        if let Some(result) = self.has_reached(mark) {
            return Break(result);
        }
        let last = self.outstanding.lock().by_target.get(&target).and_then(|state| state.transfers.last_of(count));
        Continue(last.map_or(Trigger::Round, Trigger::Completion))
    }

    /// Whether the messages that have yet to leave hold little memory.
    fn has_room(&self) -> Option<()> {
        let Outstanding { by_target, held, .. } = &mut *self.outstanding.lock();
        by_target.values_mut().for_each(|state| _ = state.transfers.reap(held));
        (*held <= MOST_HELD / 2).then_some(())
    }

    fn reach(&self, marks: impl IntoIterator<Item = Result<Mark>>) -> Result<()> {
        // All messages are sent before the first wait.
        let marks: SmallVec<[_; 4]> = marks.into_iter().collect::<Result<_>>()?;
        marks.into_iter().try_for_each(|mark| self.await_mark(mark))
    }

    fn await_mark(&self, mark: Mark) -> Result<()> {
        mark.last.into_iter().for_each(Request::poll_briefly);
        wait::until(Engine::first(), || self.has_reached(mark))
    }

    /// Waits until all transfers have ended, however they do.
    pub fn await_transfers(&self) {
        self.marks().into_iter().for_each(|(mark, _)| _ = self.await_mark(mark));
    }

    /// Starts an accumulate at a target's memory, whose result, if it has one, goes to `result`. The operands may end
    /// before the span does.
    pub fn accumulate(
        &self,
        target: usize,
        action: Action,
        span: Span<'_>,
        operands: &Buffer,
        result: Option<&Buffer>,
    ) -> Result<()> {
        let unit = action.element().size();
        let len = if result.is_some() { span.len } else { span.len.min(operands.len().next_multiple_of(unit)) };
        Span { len, ..span }.try_for_each_piece(unit, MOST_ACCUMULATED, |Piece { start, len, runs }| {
            let first = start.min(operands.len());
            let operands = operands.slice(first, len.min(operands.len() - first));
            self.issue_paced(target, (action, runs, &[&operands]), result.map(|result| result.slice(start, len)))
        })
    }

    /// Starts a put from `data` or a get into it, by RMA where that suits.
    pub fn copy(
        &self,
        target: usize,
        direction: Direction,
        span: Span<'_>,
        data: &Buffer,
        is_passive: bool,
    ) -> Result<()> {
        let by_message = |runs: &[Run], data: Buffer| match direction {
            Direction::Outward => self.issue_paced(target, (Action::Put, runs, &[&data]), None),
            Direction::Inward => self.issue_paced(target, (Action::Get, runs, &[]), Some(data)),
        };
        let span = Span { len: span.len.min(data.len()), ..span };
        span.try_for_each_piece(1, usize::MAX, |Piece { start, len, runs }| {
            let data = data.slice(start, len);
            let plan = self.keys.as_ref().and_then(|keys| Some((keys, keys.blocks(target, runs, &data, is_passive)?)));
            let Some((keys, blocks)) = plan.filter(|_| self.is_settled(target, is_passive)) else {
                return by_message(runs, data);
            };
            for (offset, block) in blocks {
                match keys.start(&self.comm, (target, offset as usize), direction, &block)? {
                    Some(request) => self.limit_pending(self.add_rma(target, request)),
                    None => by_message(&[Run { offset, len: block.len(), count: 1, stride: 0 }], block)?,
                }
            }
            Ok(())
        })
    }

    /// Whether a target is known to have served all messages from before the last fence.
    fn is_settled(&self, target: usize, is_passive: bool) -> bool {
        let Outstanding { by_target, held, is_unsettled, wants_settling, .. } = &mut *self.outstanding.lock();
        *wants_settling |= !is_passive;
        let has_replied =
            |state: &mut Target| state.through_reply.is_some_and(|count| state.transfers.reap(held) >= count);
        !*is_unsettled || by_target.get_mut(&target).is_some_and(has_replied)
    }

    fn add_rma(&self, target: usize, request: OwnedRequest) -> Mark {
        let Outstanding { by_target, held, .. } = &mut *self.outstanding.lock();
        let Target { transfers, through_rma, .. } = by_target.entry(target).or_default();
        transfers.add(request, 0, held);
        *through_rma = transfers.started();
        Mark::of(target, transfers)
    }

    /// Starts a compare-and-swap of the element at `offset` in a target's memory.
    pub fn swap(&self, target: usize, basic: Basic, offset: isize, [new, compare, result]: [&Buffer; 3]) -> Result<()> {
        let run = Run { offset, len: basic.size(), count: 1, stride: 0 };
        self.issue_paced(target, (Action::Swap(basic), &[run], &[compare, new]), Some(result.clone()))
    }

    /// Issues an access, and waits while too much is under way.
    fn issue_paced(&self, target: usize, parts: Parts<'_>, result: Option<Buffer>) -> Result<()> {
        let (mark, held) = self.issue(target, parts, result.map(|result| (result, REPLY)))?;
        if held > MOST_HELD {
            // If this target keeps up, the access adds nothing to what slower ones hold, and need not wait for them.
            wait::until(Engine::first(), || self.has_room().or_else(|| self.has_reached(mark).map(drop)));
        }
        self.limit_pending(mark);
        Ok(())
    }

    fn limit_pending(&self, mark: Mark) {
        if mark.last.is_some() && mark.count > MOST_PENDING {
            // The next synchronisation tells of a failure.
            _ = self.await_mark(Mark { count: mark.count - MOST_PENDING, last: None, ..mark });
        }
    }

    fn ask(&self, target: usize, action: Action, answer: i32) -> Result<Mark> {
        self.issue(target, (action, &[], &[]), Some((Buffer::EMPTY, answer))).map(|(mark, _)| mark)
    }

    /// Takes the locks of some targets.
    pub fn lock(&self, targets: Range<usize>, lock: Lock) -> Result<()> {
        self.reach(targets.map(|target| self.ask(target, Action::Lock(lock), GRANT)))
    }

    /// Completes the accesses to some targets, and releases their locks.
    pub fn unlock(&self, targets: Range<usize>, lock: Lock) -> Result<()> {
        if self.keys.is_some() {
            let mark = |(&target, state): (_, &Target)| Ok(Mark { target, count: state.through_rma, last: None });
            let marks: Vec<_> = self.outstanding.lock().by_target.range(targets.clone()).map(mark).collect();
            self.reach(marks)?;
        }
        self.reach(targets.map(|target| self.ask(target, Action::Unlock(lock), REPLY)))
    }

    /// Where the transfers of a target stand, if there have been any, and whether it has messages that are unconfirmed.
    fn mark_of(&self, target: usize) -> Option<(Mark, bool)> {
        self.outstanding.lock().by_target.get(&target).map(|state| state.standing(target))
    }

    /// The same for all targets.
    fn marks(&self) -> SmallVec<[(Mark, bool); 4]> {
        self.outstanding.lock().by_target.iter().map(|(&target, state)| state.standing(target)).collect()
    }

    /// The mark that a flush waits for: that of the accesses here and, unless it is only `local`, at their target.
    #[inline(always)]
    fn confirm(&self, (mark, unconfirmed): (Mark, bool), local: bool) -> Result<Mark> {
        if unconfirmed && !local { self.ask(mark.target, Action::Flush, REPLY) } else { Ok(mark) }
    }

    /// Completes the accesses to all targets.
    pub fn flush_all(&self, local: bool) -> Result<()> {
        self.reach(self.marks().into_iter().map(|standing| self.confirm(standing, local)))
    }

    /// Completes those to one. True if any transfer was under way.
    pub fn flush(&self, target: usize, local: bool) -> Result<bool> {
        let Some(standing) = self.mark_of(target) else { return Ok(false) };
        let mark = self.confirm(standing, local)?;
        self.await_mark(mark).map(|()| mark.last.is_some())
    }

    /// Ends an `MPI_Win_start` at a target, whose accesses are complete here. The message follows those, so it takes the
    /// place of a flush's round trip.
    pub fn complete(&self, target: usize) -> Result<()> {
        self.issue_paced(target, (Action::Complete, &[], &[]), None)
    }

    /// Whether [`fence`](Self::fence) serves this window. All ranks get the same answer.
    pub fn counts_messages(&self) -> bool {
        !self.due.is_empty()
    }

    /// Completes the accesses from this rank and to it. In one all-reduce each rank learns how many active messages it
    /// is due, which saves the round trip of a flush.
    pub fn fence(&self) -> Result<()> {
        let is_open = |state: &Target| !state.transfers.is_empty() || state.transfers.fault.is_some();
        if self.outstanding.lock().by_target.values().any(is_open) {
            self.flush_all(true)?;
        }
        let (due, ranks) = (&self.due, self.comm.size());
        due.write(&[0; (MOST_COUNTING + 1) * 4][..due.len()]);
        let mut outstanding = self.outstanding.lock();
        for (&target, state) in outstanding.by_target.iter_mut() {
            // Whatever message follows at the target now waits for these.
            (state.unconfirmed, state.through_reply) = (false, None);
            due.store(target, state.sent);
        }
        due.store(ranks, u32::from(outstanding.wants_settling));
        drop(outstanding);
        let reducer = Reducer::builtin(Builtin::Sum, Basic::Uint32)?;
        self.comm.run(Collective::Allreduce { send: None, receive: due.clone(), reducer })?;
        let own = due.load::<u32>(self.comm.rank());
        let condition = self.comm.condition();
        wait::until(Engine::first(), || match self.counters.served.load(Acquire) == own {
            true => Some(Ok(())),
            false => condition.is_broken().then(|| Err(condition.error())),
        })?;
        self.counters.fences.fetch_add(1, Release);
        self.comm.job().host.wake_own();
        if self.keys.is_some() { self.settle() } else { Ok(()) }
    }

    /// Ends a fence of a window with keys. If its epoch had messages and some rank uses RMA, all wait until those are served.
    fn settle(&self) -> Result<()> {
        let ranks = self.comm.size();
        let all = (0..ranks).fold(0, |sum: u32, rank| sum.wrapping_add(self.due.load(rank)));
        let is_wanted = self.due.load::<u32>(ranks) > 0;
        let mut outstanding = self.outstanding.lock();
        let had_messages = std::mem::replace(&mut outstanding.due_before, all) != all;
        outstanding.is_unsettled = had_messages && !is_wanted;
        drop(outstanding);
        if had_messages && is_wanted { self.comm.barrier() } else { Ok(()) }
    }

    /// A request that is complete once the accesses so far to a target are complete here. It fails on `reporter`.
    pub fn request(self: &Arc<Self>, target: usize, reporter: Arc<Reporter>) -> Result<OwnedRequest> {
        let mark = match self.mark_of(target) {
            Some((mark, _)) if self.has_reached(mark).is_none_or(|result| result.is_err()) => mark,
            _ => return Ok(OwnedRequest::COMPLETE),
        };
        let remote = self.clone();
        task::spawn(Engine::first(), async move {
            task::on(|| remote.approach(mark)).await.map_err(|error| error.with_origin(Some(reporter))).into()
        })
    }

    /// Fails if a target has refused an access. Its notice comes before any later reply.
    pub fn take_misses(&self) -> Result<()> {
        let mut result = Ok(());
        while let Some(notice) = self.comm.take_message(ANY_SOURCE, MISSED)? {
            let target = notice.status().source;
            drop(notice.start_receive(Buffer::EMPTY)?);
            result = Err(error!(RmaRange, "an access has missed the memory that rank {target} has attached"));
        }
        result
    }

    /// Stops serving, once no rank can send an active message.
    pub fn stop(&self) -> Result<()> {
        let (mark, _) = self.issue(self.comm.rank(), (Action::Stop, &[], &[]), None)?;
        // After a death the service ends by itself.
        unless_fault(self.await_mark(mark))?;
        self.service.finish().into_result().map(drop)
    }
}
