//! The target's side: a task that carries out orders in turn, whenever the process makes progress.

use std::collections::{BTreeMap, VecDeque};
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::*};
use std::time::Instant;

use mpi_base::{Result, ensure, error, report};
use mpi_engine::matching::ANY_SOURCE;
use mpi_engine::request::Request;
use mpi_engine::route::ContextOffset;
use mpi_engine::status::Outcome;
use mpi_engine::task::{self, Trigger};
use mpi_engine::wait;
use mpi_memory::buffer::Buffer;
use mpi_memory::reduction::Builtin;

use super::message::{Action, DATA, FIRST_ORDER, GRANT, MISSED, Order, REPLY};
use super::transfers::{MOST_HELD, Transfers};
use crate::communicator::Communicator;
use crate::point_to_point::SendMode;
use crate::point_to_point::probe::Message;
use crate::runtime;
use crate::window::atomic::Update;
use crate::window::epoch::HOLD_BACK;
use crate::window::memory::Memory;

/// What a reply that has yet to leave holds for each run that it names, near enough: its request, and its map.
const HELD_PER_RUN: usize = 256;

/// The passive-target lock of this rank's memory.
#[derive(Default)]
struct Lock {
    holders: usize,
    exclusive: bool,
    /// Ranks, whether each wants it alone, and since when.
    waiting: VecDeque<(i32, bool, Instant)>,
}

/// What the service and the calls of its rank tell each other. The counts wrap.
#[derive(Default)]
pub(super) struct Desk {
    pub fences: AtomicU32,
    pub orders_done: AtomicU32,
}

impl Desk {
    /// That of the orders that this rank now sends and serves. A thread may read it and then lose its CPU for several
    /// fences, so a tag does not come back soon.
    pub fn tag(&self) -> i32 {
        FIRST_ORDER + (self.fences.load(Acquire) % (1 << 30)) as i32
    }
}

struct Service {
    desk: Arc<Desk>,
    comm: Arc<Communicator>,
    memory: Arc<Memory>,
    lock: Lock,
    /// By origin, the replies with data that have yet to leave. That of a get reads the window until then.
    replies: BTreeMap<i32, Transfers>,
    /// The bytes that those hold.
    held: usize,
}

async fn finish(request: Request) -> Result<()> {
    task::finish(request).await.into_result().map(drop)
}

pub(super) async fn serve(comm: Arc<Communicator>, memory: Arc<Memory>, desk: Arc<Desk>) -> Outcome {
    let service = Service { desk, comm, memory, lock: Lock::default(), replies: BTreeMap::new(), held: 0 };
    if let Err(error) = service.run().await {
        // No call of this rank's is at fault, so there is no error handler to tell.
        report::abort(1, &format!("{} cannot serve its window: {error}.", report::whereabouts()));
    }
    Outcome::EMPTY
}

impl Service {
    async fn run(mut self) -> Result<()> {
        loop {
            let message = task::on(|| self.next_order()).await?;
            let (origin, (bytes, receiving)) = (message.status().source, message.start_receive_anew()?);
            finish(receiving).await?;
            match Order::decode(&bytes).ok_or_else(|| error!(Other, "rank {origin} has sent a garbled order"))? {
                Order { action: Action::Stop, .. } => {
                    self.hold_at_most(0).await;
                    return Ok(());
                }
                order => self.carry_out(origin, order).await?,
            }
            self.desk.orders_done.fetch_add(1, Release);
            // Another thread may be asleep in a fence.
            runtime::job().host.wake_own();
        }
    }

    /// The message of the next order, or else what to wait for. A rank that waits for the lock may get it by time alone.
    fn next_order(&mut self) -> ControlFlow<Result<Message>, Trigger> {
        match self.grant().and_then(|()| self.comm.take_message(ANY_SOURCE, self.desk.tag())).transpose() {
            Some(message) => Break(message),
            None if self.lock.waiting.is_empty() => Continue(Trigger::Arrival {
                context: self.comm.context(ContextOffset::PointToPoint),
                least_tag: FIRST_ORDER,
            }),
            None => Continue(Trigger::Round),
        }
    }

    /// Sends a message with no data.
    fn signal(&self, origin: i32, tag: i32) -> Result<()> {
        self.comm.start_send(SendMode::Standard, &Buffer::EMPTY, origin, tag)?.free()
    }

    /// Sends data that holds `bytes` of memory until it has left.
    async fn reply(&mut self, origin: i32, data: &Buffer, bytes: usize) -> Result<()> {
        let request = self.comm.start_send(SendMode::Standard, data, origin, REPLY)?;
        if request != Request::COMPLETE {
            let replies = self.replies.entry(origin).or_default();
            replies.reap(&mut self.held);
            replies.add(request, bytes, &mut self.held);
        }
        if self.held > MOST_HELD {
            self.hold_at_most(MOST_HELD / 2).await;
        }
        Ok(())
    }

    async fn hold_at_most(&mut self, bytes: usize) {
        task::when(|| {
            self.replies.retain(|_, replies| replies.reap(&mut self.held) < replies.started());
            (self.held <= bytes).then_some(())
        })
        .await
    }

    /// Releases an origin's hold on the lock, once no get of its own reads the window any more.
    async fn unlock(&mut self, origin: i32) {
        if let Some(mut replies) = self.replies.remove(&origin) {
            task::when(|| (replies.reap(&mut self.held) == replies.started()).then_some(())).await;
        }
        self.lock.holders = self.lock.holders.saturating_sub(1);
    }

    async fn carry_out(&mut self, origin: i32, order: Order) -> Result<()> {
        let Order { action, ref runs, follows, .. } = order;
        let Some(place) = self.memory.own_runs(runs, action.element())? else {
            return self.refuse(origin, &order).await;
        };
        let (mut operands, bookkeeping) = (order.operands, HELD_PER_RUN * runs.len().max(1));
        match action {
            Action::Put if follows == 0 => operands.copy_to(&place),
            Action::Put => finish(self.comm.start_receive(place, origin, DATA)?).await?,
            Action::Get => self.reply(origin, &place, bookkeeping).await?,
            Action::Accumulate { operation, basic, fetches } => {
                if follows > 0 {
                    operands = Buffer::scratch(follows.min(place.len()))?;
                    finish(self.comm.start_receive(operands.clone(), origin, DATA)?).await?;
                }
                let result = fetches.then(|| Buffer::scratch(place.len())).transpose()?;
                Update::new(operation, basic, self.updating())?.apply(&place, &operands, result.as_ref(), true)?;
                if let Some(result) = result {
                    self.reply(origin, &result, HELD_PER_RUN + result.len()).await?;
                }
            }
            Action::Swap(basic) => {
                let (size, old) = (basic.size(), Buffer::scratch(basic.size())?);
                ensure!(size <= 16 && place.len() == size && operands.len() == 2 * size, Other, "a swap is garbled");
                let (compare, new) = (operands.slice(0, size), operands.slice(size, size));
                Update::new(Builtin::Replace, basic, self.updating())?.swap_if(&place, &compare, &new, &old, true);
                self.reply(origin, &old, HELD_PER_RUN).await?;
            }
            Action::Lock { exclusive } => self.lock.waiting.push_back((origin, exclusive, Instant::now())),
            Action::Flush { unlocks } => {
                if unlocks {
                    self.unlock(origin).await;
                }
                self.signal(origin, REPLY)?;
            }
            Action::Stop => {}
        }
        Ok(())
    }

    fn updating(&self) -> &AtomicU32 {
        &self.memory.control(self.comm.rank()).updating
    }

    /// Tells the origin of an access that misses the attached memory, and ends its transfers with no data.
    async fn refuse(&self, origin: i32, order: &Order) -> Result<()> {
        self.signal(origin, MISSED)?;
        if order.follows > 0 {
            // The data does not fit, which is the point.
            _ = finish(self.comm.start_receive(Buffer::EMPTY, origin, DATA)?).await;
        }
        match order.action {
            Action::Get | Action::Swap(_) | Action::Accumulate { fetches: true, .. } => self.signal(origin, REPLY),
            _ => Ok(()),
        }
    }

    /// Gives the lock to each waiting rank that can have it, oldest first.
    fn grant(&mut self) -> Result<()> {
        loop {
            let Lock { holders, exclusive, waiting } = &mut self.lock;
            if waiting.back().is_some_and(|(.., since)| since.elapsed() <= HOLD_BACK) {
                wait::note_outside_wait();
            }
            let may_share = |index: usize, since: Instant| !*exclusive && (index == 0 || since.elapsed() > HOLD_BACK);
            let next = (0..)
                .zip(&*waiting)
                .position(|(index, &(_, alone, since))| *holders == 0 || (!alone && may_share(index, since)));
            let Some((origin, alone, _)) = next.and_then(|index| waiting.remove(index)) else { return Ok(()) };
            (*holders, *exclusive) = (*holders + 1, alone);
            self.signal(origin, GRANT)?;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Desk;

    #[test]
    fn a_tag_from_some_fences_ago_matches_no_order() {
        let tag = |fences: u32| Desk { fences: fences.into(), ..Desk::default() }.tag();
        assert!((1..1000).all(|later| tag(later) != tag(0) && tag(u32::MAX - later) != tag(0)));
    }
}
