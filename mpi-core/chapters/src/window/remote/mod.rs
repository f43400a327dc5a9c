//! One-sided calls as messages, for memory that the origin cannot map. This is the origin's side.

mod message;
mod piece;
mod service;
mod transfers;

use std::collections::BTreeMap;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

pub(super) use message::Action;
use message::{DATA, GRANT, MISSED, Order, REPLY};
use mpi_base::lock::Guarded;
use mpi_base::{Result, error};
use mpi_engine::matching::ANY_SOURCE;
use mpi_engine::request::Request;
use mpi_engine::status::Outcome;
use mpi_engine::task::{self, Trigger};
use mpi_engine::wait;
use mpi_memory::buffer::Buffer;
use mpi_memory::datatype::Basic;
use mpi_memory::datatype::layout::Run;
use mpi_memory::reduction::{Builtin, Reducer};
use piece::Piece;
pub(super) use piece::Span;
use service::Desk;
use transfers::{MOST_HELD, Transfers};

use super::memory::Memory;
use crate::collective::Collective;
use crate::collective::census::Word;
use crate::communicator::Communicator;
use crate::point_to_point::SendMode;
use crate::runtime;

/// Longer operands are sent from the user's buffer. Those of a put are received straight into the window.
const MOST_COPIED: usize = 16 << 10;
/// The bytes of an accumulate that one order covers. The target needs that much for operands, and for old values.
const MOST_ACCUMULATED: usize = 1 << 20;
/// With more transfers than this under way to one target, the origin waits for the oldest.
const MOST_PENDING: u64 = 1024;
/// Up to this many ranks, a fence sums a count for each. More of them confirm their orders, and meet in a barrier.
pub(super) const MOST_COUNTING: usize = 128;

/// The transfers to and from one target.
#[derive(Default)]
struct Ledger {
    transfers: Transfers,
    /// How many orders have been sent, wrapping.
    orders: u32,
    /// Whether an order may be undone at the target though its transfers are complete.
    unconfirmed: bool,
}

#[derive(Default)]
struct Ledgers {
    by_target: BTreeMap<usize, Ledger>,
    /// The bytes of the orders that have yet to leave.
    held: usize,
    /// Room for an order, while no send is using it.
    spare: Option<Buffer>,
}

/// A point in a target's ledger: how many transfers had been started.
type Mark = (usize, u64);

/// What an order is made of: an action, the runs that it acts on, and its operands.
type Parts<'a> = (Action, &'a [Run], &'a [&'a Buffer]);

pub(super) struct Remote {
    comm: Arc<Communicator>,
    /// Replies match in order, so a receive is posted under the same hold of this lock as its order is sent.
    ledgers: Guarded<Ledgers>,
    /// Room for the counts of a fence.
    counts: Buffer,
    service: Request,
    desk: Arc<Desk>,
}

impl Remote {
    /// Starts to serve this rank's memory.
    pub fn start(comm: &Arc<Communicator>, memory: &Arc<Memory>) -> Result<Arc<Self>> {
        let (desk, counts) = (Arc::<Desk>::default(), Buffer::scratch(comm.size().min(MOST_COUNTING) * 4)?);
        let service = task::spawn(service::serve(comm.clone(), memory.clone(), desk.clone()))?;
        Ok(Arc::new(Self { comm: comm.clone(), ledgers: Guarded::default(), counts, service, desk }))
    }

    fn send(&self, target: usize, tag: i32, data: &Buffer) -> Result<Request> {
        self.comm.start_send(SendMode::Standard, data, target as i32, tag)
    }

    /// Sends an order and any operands that follow it, and expects a reply with some tag. It also tells how many bytes
    /// the window's orders then hold.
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
        let Ledgers { by_target, held, spare } = &mut *self.ledgers.lock();
        let len = Order::len(runs, enclosed);
        let room = spare.take().filter(|room| room.len() >= len).map_or_else(|| Buffer::scratch(len), Ok)?;
        let message = room.slice(0, len);
        Order::encode(action, runs, enclosed, following.map_or(0, Buffer::len), &message);

        let Ledger { transfers, orders, unconfirmed } = by_target.entry(target).or_default();
        // A reply shows that all earlier orders are done.
        *unconfirmed = reply.is_none();
        if let Some((buffer, tag)) = reply {
            transfers.add(self.comm.start_receive(buffer, target as i32, tag)?, 0, held);
        }
        let sending = self.send(target, self.desk.tag(), &message)?;
        transfers.add(sending, room.len(), held);
        *spare = (sending == Request::COMPLETE).then_some(room);
        *orders = orders.wrapping_add(1);
        if let Some(data) = following {
            transfers.add(self.send(target, DATA, data)?, if data.is_owned() { data.len() } else { 0 }, held);
        }
        Ok(((target, transfers.started()), *held))
    }

    fn has_reached(&self, (target, count): Mark) -> Option<()> {
        let Ledgers { by_target, held, .. } = &mut *self.ledgers.lock();
        (by_target.entry(target).or_default().transfers.reap(held) >= count).then_some(())
    }

    /// As [`has_reached`](Self::has_reached), for a task. Each sleeps on its own last transfer, so that a round of
    /// progress does not cost more with each request that is outstanding.
    fn approach(&self, mark @ (target, count): Mark) -> ControlFlow<(), Trigger> {
        if self.has_reached(mark).is_some() {
            return Break(());
        }
        let last = self.ledgers.lock().by_target.get(&target).and_then(|ledger| ledger.transfers.last_of(count));
        Continue(last.map_or(Trigger::Round, Trigger::Completion))
    }

    /// Whether the orders that have yet to leave hold little memory.
    fn has_room(&self) -> Option<()> {
        let Ledgers { by_target, held, .. } = &mut *self.ledgers.lock();
        by_target.values_mut().for_each(|ledger| _ = ledger.transfers.reap(held));
        (*held <= MOST_HELD / 2).then_some(())
    }

    fn reach(&self, marks: impl IntoIterator<Item = Result<Mark>>) -> Result<()> {
        // All orders are sent before the first wait.
        let marks: Vec<_> = marks.into_iter().collect::<Result<_>>()?;
        marks.into_iter().for_each(|mark| wait::until(|| self.has_reached(mark)));
        Ok(())
    }

    /// Starts an access to a target's memory, whose result, if it has one, goes to `result`. The operands may end
    /// before the span does.
    pub fn access(
        &self,
        target: usize,
        action: Action,
        span: Span<'_>,
        operands: &Buffer,
        result: Option<&Buffer>,
    ) -> Result<()> {
        let unit = action.element().size();
        let len = if result.is_some() { span.len } else { span.len.min(operands.len().next_multiple_of(unit)) };
        let longest = if matches!(action, Action::Accumulate { .. }) { MOST_ACCUMULATED } else { usize::MAX };
        Span { len, ..span }.try_for_each_piece(unit, longest, |Piece { start, len, runs }| {
            let first = start.min(operands.len());
            let operands = operands.slice(first, len.min(operands.len() - first));
            self.issue_paced(target, (action, runs, &[&operands]), result.map(|result| result.slice(start, len)))
        })
    }

    /// Starts a compare-and-swap of the element at `offset` in a target's memory.
    pub fn swap(&self, target: usize, basic: Basic, offset: isize, [new, compare, result]: [&Buffer; 3]) -> Result<()> {
        let run = Run { offset, len: basic.size(), count: 1, stride: 0 };
        self.issue_paced(target, (Action::Swap(basic), &[run], &[compare, new]), Some(result.clone()))
    }

    /// Issues an access, and waits while too much is under way.
    fn issue_paced(&self, target: usize, order: Parts<'_>, result: Option<Buffer>) -> Result<()> {
        let (mark @ (_, started), held) = self.issue(target, order, result.map(|result| (result, REPLY)))?;
        if held > MOST_HELD {
            // If this target keeps up, the access adds nothing to what slower ones hold, and need not wait for them.
            wait::until(|| self.has_room().or_else(|| self.has_reached(mark)));
        }
        if started > MOST_PENDING {
            wait::until(|| self.has_reached((target, started - MOST_PENDING)));
        }
        Ok(())
    }

    fn ask(&self, target: usize, action: Action, answer: i32) -> Result<Mark> {
        self.issue(target, (action, &[], &[]), Some((Buffer::EMPTY, answer))).map(|(mark, _)| mark)
    }

    /// Takes the locks of some targets.
    pub fn lock(&self, targets: std::ops::Range<usize>, exclusive: bool) -> Result<()> {
        self.reach(targets.map(|target| self.ask(target, Action::Lock { exclusive }, GRANT)))
    }

    /// Completes the accesses to some targets, and releases their locks.
    pub fn unlock(&self, targets: std::ops::Range<usize>) -> Result<()> {
        self.reach(targets.map(|target| self.ask(target, Action::Flush { unlocks: true }, REPLY)))
    }

    /// Where the ledgers of some targets stand, and whether each has orders that are unconfirmed.
    fn marks(&self, targets: impl std::ops::RangeBounds<usize>) -> Vec<(Mark, bool)> {
        let mark = |(&target, ledger): (_, &Ledger)| ((target, ledger.transfers.started()), ledger.unconfirmed);
        self.ledgers.lock().by_target.range(targets).map(mark).collect()
    }

    /// Completes the accesses to some targets: here and, unless it is only `local`, there.
    pub fn flush(&self, targets: impl std::ops::RangeBounds<usize>, local: bool) -> Result<()> {
        self.reach(self.marks(targets).into_iter().map(|(mark, unconfirmed)| {
            if unconfirmed && !local { self.ask(mark.0, Action::Flush { unlocks: false }, REPLY) } else { Ok(mark) }
        }))
    }

    /// Completes the accesses from this rank and to it, with one collective: each rank learns how many orders it is due.
    pub fn fence(&self) -> Result<()> {
        if self.ledgers.lock().by_target.values().any(|ledger| !ledger.transfers.is_empty()) {
            self.flush(.., true)?;
        }
        let due = &self.counts;
        due.write(&[0; MOST_COUNTING * 4][..due.len()]);
        for (&target, ledger) in self.ledgers.lock().by_target.iter_mut() {
            // Whatever follows at the target now waits for these.
            ledger.unconfirmed = false;
            ledger.orders.store(due, target);
        }
        let reducer = Reducer::builtin(Builtin::Sum, Basic::Uint32)?;
        self.comm.run(Collective::Allreduce { send: None, receive: due.clone(), reducer })?;
        let due = u32::load(due, self.comm.rank());
        wait::until(|| (self.desk.orders_done.load(Acquire) == due).then_some(()));
        self.desk.fences.fetch_add(1, Release);
        runtime::job().host.wake_own();
        Ok(())
    }

    /// A request that is complete once the accesses so far to a target are complete here.
    pub fn request(self: &Arc<Self>, target: usize) -> Result<Request> {
        let Some((mark, _)) = self.marks(target..=target).pop().filter(|(mark, _)| self.has_reached(*mark).is_none())
        else {
            return Ok(Request::COMPLETE);
        };
        let remote = self.clone();
        task::spawn(async move {
            task::on(|| remote.approach(mark)).await;
            Outcome::EMPTY
        })
    }

    /// Fails if a target has refused an access. Its notice comes before any later reply.
    pub fn take_misses(&self) -> Result<()> {
        let mut result = Ok(());
        while let Some(notice) = self.comm.take_message(ANY_SOURCE, MISSED)? {
            let target = notice.status().source;
            notice.start_receive(Buffer::EMPTY)?.free()?;
            result = Err(error!(RmaRange, "an access has missed the memory that rank {target} has attached"));
        }
        result
    }

    /// Stops serving, once no rank can send an order.
    pub fn stop(&self) -> Result<()> {
        self.reach([self.issue(self.comm.rank(), (Action::Stop, &[], &[]), None).map(|(mark, _)| mark)])?;
        self.service.finish().into_result().map(drop)
    }
}
