//! The target's side: a task that carries out active messages in turn.
//!
//! The engine wakes it when a message arrives in the window's context, so an idle window costs progress nothing. While it
//! is idle, the [server](super::server) takes the simple ones.

use std::collections::{BTreeMap, VecDeque};
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::time::Instant;

use mpi_base::{Result, ensure, error, report, unless_fault};
use mpi_engine::task::{self, Trigger};
use mpi_engine::{ANY_SOURCE, ContextOffset, Envelope, Outcome, OwnedRequest};
use mpi_fabric::transport::ExposedMemory;
use mpi_memory::{Buffer, Builtin};

use super::counters::Counters;
use super::message::{Action, ActiveMessage, BlockMessage};
use super::server::BlockServer;
use super::transfers::{MOST_HELD, Transfers};
use crate::communicator::Communicator;
use crate::point_to_point::probe::Message;
use crate::window::atomic::Update;
use crate::window::lock::Lock;
use crate::window::memory::Memory;
use crate::window::tag::{COMPLETED, DATA, FIRST_ACTIVE, GRANT, MISSED, REPLY, send, signal};
use crate::window::updating::Updating;

/// What a reply that has yet to leave holds for each run that it names, near enough: its request, and its map.
const HELD_PER_RUN: usize = 256;

/// A message of up to so many bytes needs no memory of its own.
const SHORT: usize = 256;

struct Service {
    counters: Arc<Counters>,
    comm: Arc<Communicator>,
    /// Declared before the memory, so that it closes first.
    _exposed: Option<ExposedMemory>,
    memory: Arc<Memory>,
    /// The origins that wait for this rank's lock, oldest first.
    waiting: VecDeque<(i32, Lock, Instant)>,
    /// By origin, the replies with data that have yet to leave. That of a get reads the window until then.
    replies: BTreeMap<i32, Transfers>,
    /// The bytes that those hold.
    held: usize,
}

async fn finish(request: OwnedRequest) -> Result<()> {
    request.await.into_result().map(drop)
}

pub(super) async fn serve(
    comm: Arc<Communicator>,
    memory: Arc<Memory>,
    exposed: Option<ExposedMemory>,
    counters: Arc<Counters>,
) -> Outcome {
    let mut service = Service {
        counters,
        comm,
        _exposed: exposed,
        memory,
        waiting: VecDeque::new(),
        replies: BTreeMap::new(),
        held: 0,
    };
    let result = service.run().await;
    service.comm.engine().set_server(service.comm.context(ContextOffset::PointToPoint), None);
    service.hold_at_most(0).await;
    if let Err(error) = unless_fault(result) {
        // No call of this rank's is at fault, so there is no error handler to tell.
        report::abort(1, &format!("{} cannot serve its window: {error}.", report::whereabouts()));
    }
    Outcome::EMPTY
}

impl Service {
    async fn run(&mut self) -> Result<()> {
        let (comm, room) = (&self.comm, Buffer::scratch(SHORT)?);
        let server = BlockServer {
            counters: self.counters.clone(),
            memory: self.memory.clone(),
            condition: comm.lease.condition.clone(),
            route: comm.routes()?.across.clone(),
            rank: comm.rank(),
        };
        comm.engine().set_server(comm.context(ContextOffset::PointToPoint), Some(Box::new(server)));
        loop {
            let arrival = task::on(|| self.next_message()).await?;
            if let Some(BlockMessage { action: Action::Put, offset, len, operands }) =
                arrival.bytes().and_then(BlockMessage::decode)
                && let Some(place) = self.memory.own_block(offset, len).filter(|_| operands.len() == len)
            {
                place.write(operands);
                self.count_served();
                continue;
            }
            let origin = arrival.status().source;
            let message = match arrival.bytes().filter(|bytes| bytes.len() <= room.len()) {
                Some(bytes) => {
                    room.write(bytes);
                    ActiveMessage::decode(&room, bytes.len())
                }
                None => {
                    let (bytes, receiving) = arrival.start_receive_anew()?;
                    finish(receiving).await?;
                    ActiveMessage::decode(&bytes, bytes.len())
                }
            };
            let garbled = || error!(Other, "rank {origin} has sent a garbled active message");
            let message = message.ok_or_else(garbled)?;
            if let Action::Stop = message.action {
                return Ok(());
            }
            self.carry_out(origin, message).await?;
            self.count_served();
        }
    }

    fn count_served(&self) {
        self.counters.count_served();
        // Another thread may be asleep in a fence.
        self.comm.job().host.wake_own();
    }

    /// The next active message, or else what to wait for. An origin may get the lock by time alone.
    fn next_message(&mut self) -> ControlFlow<Result<Message>, Trigger> {
        if self.comm.condition().is_broken() {
            return Break(Err(self.comm.condition().error()));
        }
        match self.grant().and_then(|()| self.comm.take_message(ANY_SOURCE, self.counters.tag())).transpose() {
            Some(message) => Break(message),
            None if self.waiting.is_empty() => Continue(Trigger::Arrival {
                context: self.comm.context(ContextOffset::PointToPoint),
                least_tag: FIRST_ACTIVE,
            }),
            None => Continue(Trigger::Round),
        }
    }

    /// Sends data that holds `bytes` of memory until it has left.
    async fn reply(&mut self, origin: i32, data: &Buffer, bytes: usize) -> Result<()> {
        let request = send(&self.comm, data, origin, REPLY)?;
        if !request.has_ended() {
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
    async fn unlock(&mut self, origin: i32, lock: Lock) {
        if let Some(mut replies) = self.replies.remove(&origin) {
            task::when(|| (replies.reap(&mut self.held) == replies.started()).then_some(())).await;
        }
        lock.release(self.memory.own_control());
    }

    async fn carry_out(&mut self, origin: i32, message: ActiveMessage) -> Result<()> {
        let Some(place) = self.memory.own_runs(&message.runs, message.action.element())? else {
            return self.refuse(origin, &message).await;
        };
        let ActiveMessage { action, runs, mut operands, follows } = message;
        match action {
            Action::Put if follows == 0 => operands.copy_to(&place),
            Action::Put => finish(self.comm.start_receive(place, origin, DATA)?).await?,
            Action::Get => self.reply(origin, &place, HELD_PER_RUN * runs.len().max(1)).await?,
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
                let size = basic.size();
                let old = Buffer::scratch(size)?;
                ensure!(size <= 16 && place.len() == size && operands.len() == 2 * size, Other, "a swap is garbled");
                let (compare, new) = (operands.slice(0, size), operands.slice(size, size));
                Update::new(Builtin::Replace, basic, self.updating())?.swap_if(&place, &compare, &new, &old, true)?;
                self.reply(origin, &old, HELD_PER_RUN).await?;
            }
            Action::Lock(lock) => self.waiting.push_back((origin, lock, Instant::now())),
            Action::Unlock(lock) => {
                self.unlock(origin, lock).await;
                signal(&self.comm, origin, REPLY)?;
            }
            Action::Flush => signal(&self.comm, origin, REPLY)?,
            Action::Complete => {
                let context = self.comm.context(ContextOffset::PointToPoint);
                self.comm.engine().deliver_empty(Envelope::new(context, origin, COMPLETED));
            }
            Action::Stop => {}
        }
        Ok(())
    }

    fn updating(&self) -> Updating<'_> {
        Updating { memory: &self.memory, target: self.comm.rank(), condition: self.comm.condition() }
    }

    /// Tells the origin of an access that misses the attached memory, and ends its transfers with no data.
    async fn refuse(&self, origin: i32, message: &ActiveMessage) -> Result<()> {
        signal(&self.comm, origin, MISSED)?;
        if message.follows > 0 {
            // The data does not fit, which is the point.
            _ = finish(self.comm.start_receive(Buffer::EMPTY, origin, DATA)?).await;
        }
        if message.action.fetches() { signal(&self.comm, origin, REPLY) } else { Ok(()) }
    }

    /// Gives the lock to each waiting rank that can have it, oldest first.
    fn grant(&mut self) -> Result<()> {
        let mut index = 0;
        while let Some(&(origin, lock, since)) = self.waiting.get(index) {
            if lock.retry(self.memory.own_control(), since, index > 0) {
                self.waiting.remove(index);
                signal(&self.comm, origin, GRANT)?;
            } else {
                index += 1;
            }
        }
        Ok(())
    }
}
