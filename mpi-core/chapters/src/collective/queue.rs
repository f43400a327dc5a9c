//! Has the non-blocking collectives of a communicator use its board one at a time, in the order of their starts.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use mpi_base::Guarded;
use mpi_engine::Request;
use mpi_engine::task::{self, Trigger};

#[derive(Default)]
pub(super) struct Queue {
    /// The request of the last to join.
    last: Guarded<Option<Request>>,
    /// It changes only under that lock.
    joined: AtomicU64,
    served: AtomicU64,
}

#[derive(Clone, Copy)]
pub(super) struct Ticket {
    number: u64,
    /// It is live for as long as this ticket has to wait.
    before: Request,
}

impl Queue {
    /// Whether all that have joined have left.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.served.load(Acquire) == self.joined.load(Relaxed)
    }

    /// A place for the task of a request.
    pub fn join(&self, own: Request) -> Ticket {
        let mut last = self.last.lock();
        let number = self.joined.load(Relaxed);
        self.joined.store(number + 1, Relaxed);
        Ticket { number, before: last.replace(own).unwrap_or(own) }
    }

    /// Waits until those with earlier tickets have left.
    pub fn await_turn(&self, ticket: Ticket) -> impl Future<Output = ()> {
        let is_due = move || self.served.load(Acquire) == ticket.number;
        task::on(move || if is_due() { Break(()) } else { Continue(Trigger::Completion(ticket.before)) })
    }

    pub fn leave(&self, ticket: Ticket) {
        self.served.store(ticket.number + 1, Release);
    }
}
