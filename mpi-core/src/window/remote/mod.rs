//! One-sided calls as messages, for memory that the origin cannot map. This is the origin's side.

mod message;
mod service;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

pub(super) use message::Action;
use message::{DATA, GRANT, MISSED, Order, REPLY};
use service::Desk;

use super::memory::Memory;
use crate::buffer::Buffer;
use crate::collective::Collective;
use crate::collective::census::Word;
use crate::communicator::Communicator;
use crate::datatype::Basic;
use crate::datatype::layout::Run;
use crate::engine::{task, wait};
use crate::matching::ANY_SOURCE;
use crate::object::Guarded;
use crate::point_to_point::SendMode;
use crate::reduction::{Builtin, Reducer};
use crate::request::{Outcome, Request};
use crate::{Result, error, runtime};

/// Longer data is sent from the user's buffer, and received straight into the window.
const MOST_COPIED: usize = 16 << 10;
/// With more transfers than this under way to one target, the origin waits for the oldest.
const MOST_PENDING: u64 = 1024;
/// Up to this many ranks, a fence sums a count for each. More of them confirm their orders, and meet in a barrier.
pub(super) const MOST_COUNTING: usize = 128;

/// The transfers to and from one target.
#[derive(Default)]
struct Ledger {
    pending: VecDeque<Request>,
    finished: u64,
    /// How many orders have been sent, wrapping.
    orders: u32,
    /// Whether an order may be undone at the target though its transfers are complete.
    unconfirmed: bool,
}

/// A point in a target's ledger: how many transfers had been started.
type Mark = (usize, u64);

/// What an order is made of: an action, the runs that it acts on, and its operands.
type Parts<'a> = (Action, &'a [Run], &'a [&'a Buffer]);

pub(super) struct Remote {
    comm: Arc<Communicator>,
    /// Replies match in order, so a receive is posted under the same hold of this lock as its order is sent.
    ledgers: Guarded<BTreeMap<usize, Ledger>>,
    /// Room for an order, while no send is using it.
    spare: Guarded<Option<Buffer>>,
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
        Ok(Arc::new(Self {
            comm: comm.clone(),
            ledgers: Guarded::default(),
            spare: Guarded::default(),
            counts,
            service,
            desk,
        }))
    }

    fn send(&self, target: usize, tag: i32, data: &Buffer) -> Result<Request> {
        self.comm.start_send(SendMode::Standard, data, target as i32, tag)
    }

    fn send_order(&self, target: usize, (action, runs, operands): Parts<'_>) -> Result<Request> {
        let (len, mut spare) = (Order::len(runs, operands), self.spare.lock());
        let room = spare.take().filter(|room| room.len() >= len).map_or_else(|| Buffer::scratch(len), Ok)?;
        let message = room.slice(0, len);
        Order::encode(action, runs, operands, &message);
        let request = self.send(target, self.desk.tag(), &message)?;
        *spare = (request == Request::COMPLETE).then_some(room);
        Ok(request)
    }

    fn issue(
        &self,
        target: usize,
        order: Parts<'_>,
        data: Option<&Buffer>,
        reply: Option<(&Buffer, i32)>,
    ) -> Result<Mark> {
        let mut ledgers = self.ledgers.lock();
        let ledger = ledgers.entry(target).or_default();
        let mut note = |request: Request| ledger.pending.extend(Some(request).filter(|&it| it != Request::COMPLETE));
        if let Some((buffer, tag)) = reply {
            note(self.comm.start_receive(buffer.clone(), target as i32, tag)?);
        }
        note(self.send_order(target, order)?);
        ledger.orders = ledger.orders.wrapping_add(1);
        if let Some(data) = data {
            note(self.send(target, DATA, data)?);
        }
        // A reply shows that all earlier orders are done.
        ledger.unconfirmed = reply.is_none();
        Ok((target, ledger.finished + ledger.pending.len() as u64))
    }

    fn has_reached(&self, (target, count): Mark) -> Option<()> {
        let mut ledgers = self.ledgers.lock();
        let ledger = ledgers.entry(target).or_default();
        while ledger.pending.front().is_some_and(|oldest| oldest.try_finish().is_some()) {
            ledger.pending.pop_front();
            ledger.finished += 1;
        }
        (ledger.finished >= count).then_some(())
    }

    fn reach(&self, marks: impl IntoIterator<Item = Result<Mark>>) -> Result<()> {
        // All orders are sent before the first wait.
        let marks: Vec<_> = marks.into_iter().collect::<Result<_>>()?;
        marks.into_iter().for_each(|mark| wait::until(|| self.has_reached(mark)));
        Ok(())
    }

    /// Starts an access to these runs of a target's memory. Its result, if it has one, goes to `result`.
    pub fn access(
        &self,
        target: usize,
        action: Action,
        runs: &[Run],
        operands: &[&Buffer],
        result: Option<&Buffer>,
    ) -> Result<()> {
        let (action, operands, data) = match (action, operands) {
            (Action::Put { .. }, &[data]) if data.len() > MOST_COPIED => {
                (Action::Put { follows: true }, &[][..], Some(data))
            }
            _ => (action, operands, None),
        };
        let (_, started) = self.issue(target, (action, runs, operands), data, result.map(|it| (it, REPLY)))?;
        if started > MOST_PENDING {
            wait::until(|| self.has_reached((target, started - MOST_PENDING)));
        }
        Ok(())
    }

    fn ask(&self, target: usize, action: Action, answer: i32) -> Result<Mark> {
        self.issue(target, (action, &[], &[]), None, Some((&Buffer::EMPTY, answer)))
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
        let mark = |(&target, ledger): (_, &Ledger)| {
            ((target, ledger.finished + ledger.pending.len() as u64), ledger.unconfirmed)
        };
        self.ledgers.lock().range(targets).map(mark).collect()
    }

    /// Completes the accesses to some targets: here and, unless it is only `local`, there.
    pub fn flush(&self, targets: impl std::ops::RangeBounds<usize>, local: bool) -> Result<()> {
        self.reach(self.marks(targets).into_iter().map(|(mark, unconfirmed)| {
            if unconfirmed && !local { self.ask(mark.0, Action::Flush { unlocks: false }, REPLY) } else { Ok(mark) }
        }))
    }

    /// Completes the accesses from this rank and to it, with one collective: each rank learns how many orders it is due.
    pub fn fence(&self) -> Result<()> {
        if self.ledgers.lock().values().any(|ledger| !ledger.pending.is_empty()) {
            self.flush(.., true)?;
        }
        let due = &self.counts;
        due.write(&[0; MOST_COUNTING * 4][..due.len()]);
        for (&target, ledger) in self.ledgers.lock().iter_mut() {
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
            task::when(|| remote.has_reached(mark)).await;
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
        self.send_order(self.comm.rank(), (Action::Stop, &[], &[]))?.free()?;
        self.service.finish().into_result().map(drop)
    }
}
