//! The target's side: a task that carries out orders in turn, whenever the process makes progress.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::*};
use std::time::Instant;

use super::message::{Action, DATA, FIRST_ORDER, GRANT, MISSED, Order, REPLY};
use crate::buffer::Buffer;
use crate::communicator::Communicator;
use crate::datatype::Basic;
use crate::engine::{task, wait};
use crate::matching::ANY_SOURCE;
use crate::point_to_point::SendMode;
use crate::reduction::Builtin;
use crate::request::{Outcome, Request};
use crate::window::atomic::Update;
use crate::window::epoch::HOLD_BACK;
use crate::window::memory::Memory;
use crate::{Result, ensure, error, runtime};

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
}

async fn finish(request: Request) -> Result<()> {
    task::when(|| request.try_finish()).await.into_result().map(drop)
}

pub(super) async fn serve(comm: Arc<Communicator>, memory: Arc<Memory>, desk: Arc<Desk>) -> Outcome {
    if let Err(error) = (Service { desk, comm, memory, lock: Lock::default() }).run().await {
        // No call of this rank's is at fault, so there is no error handler to tell.
        runtime::abort(1, &format!("{} cannot serve its window: {error}.", runtime::whereabouts()));
    }
    Outcome::EMPTY
}

impl Service {
    async fn run(mut self) -> Result<()> {
        loop {
            let message = task::when(|| {
                self.grant().and_then(|()| self.comm.take_message(ANY_SOURCE, self.desk.tag())).transpose()
            })
            .await?;
            let (origin, (bytes, receiving)) = (message.status().source, message.start_receive_anew()?);
            finish(receiving).await?;
            match Order::decode(&bytes).ok_or_else(|| error!(Other, "rank {origin} has sent a garbled order"))? {
                Order { action: Action::Stop, .. } => return Ok(()),
                order => self.carry_out(origin, order).await?,
            }
            self.desk.orders_done.fetch_add(1, Release);
            // Another thread may be asleep in a fence.
            runtime::job().host.wake_own();
        }
    }

    fn reply(&self, origin: i32, tag: i32, data: &Buffer) -> Result<()> {
        self.comm.start_send(SendMode::Standard, data, origin, tag)?.free()
    }

    async fn carry_out(&mut self, origin: i32, Order { action, runs, operands }: Order) -> Result<()> {
        let element =
            if let Action::Accumulate { basic, .. } | Action::Swap(basic) = action { basic } else { Basic::Byte };
        let Some(place) = self.memory.own_runs(&runs, element)? else { return self.refuse(origin, action).await };
        let update = |operation| Update::new(operation, element, &self.memory.control(self.comm.rank()).updating);
        match action {
            Action::Put { follows: false } => operands.copy_to(&place),
            Action::Put { follows: true } => finish(self.comm.start_receive(place, origin, DATA)?).await?,
            Action::Get => self.reply(origin, REPLY, &place)?,
            Action::Accumulate { operation, fetches, .. } => {
                let result = fetches.then(|| Buffer::scratch(place.len())).transpose()?;
                update(operation)?.apply(&place, &operands, result.as_ref(), true)?;
                result.map_or(Ok(()), |result| self.reply(origin, REPLY, &result))?;
            }
            Action::Swap(basic) => {
                let (size, old) = (basic.size(), Buffer::scratch(basic.size())?);
                ensure!(size <= 16 && place.len() == size && operands.len() == 2 * size, Other, "a swap is garbled");
                update(Builtin::Replace)?.swap_if(
                    &place,
                    &operands.slice(0, size),
                    &operands.slice(size, size),
                    &old,
                    true,
                );
                self.reply(origin, REPLY, &old)?;
            }
            Action::Lock { exclusive } => self.lock.waiting.push_back((origin, exclusive, Instant::now())),
            Action::Flush { unlocks } => {
                self.lock.holders = self.lock.holders.saturating_sub(unlocks.into());
                self.reply(origin, REPLY, &Buffer::EMPTY)?;
            }
            Action::Stop => {}
        }
        Ok(())
    }

    /// Tells the origin of an access that misses the attached memory, and ends its transfers with no data.
    async fn refuse(&self, origin: i32, action: Action) -> Result<()> {
        self.reply(origin, MISSED, &Buffer::EMPTY)?;
        match action {
            // The data does not fit, which is the point.
            Action::Put { follows: true } => _ = finish(self.comm.start_receive(Buffer::EMPTY, origin, DATA)?).await,
            Action::Get | Action::Swap(_) | Action::Accumulate { fetches: true, .. } => {
                self.reply(origin, REPLY, &Buffer::EMPTY)?
            }
            _ => {}
        }
        Ok(())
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
            self.reply(origin, GRANT, &Buffer::EMPTY)?;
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
