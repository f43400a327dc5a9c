//! What the table of requests holds for each.

use std::pin::Pin;
use std::sync::Arc;

use mpi_base::Error;
use mpi_fabric::transport::ExposedMemory;
use mpi_fabric::transport::shm::EAGER_LIMIT;
use mpi_memory::Buffer;

use super::claim::Ticket;
use super::outbox::Place;
use super::stream::Stream;
use super::target::Target;
use super::wire::{Lead, Offer, Rts};
use crate::matching::{Envelope, Posting};
use crate::request::{GeneralRequest, Persistent, Request};
use crate::route::Destination;
use crate::status::Outcome;

pub(crate) type Task = Pin<Box<dyn Future<Output = Outcome> + Send>>;

/// What has a pending task polled again.
#[derive(Clone, Copy)]
pub enum Trigger {
    /// Every round of progress. That suits a short wait, or one for a timer.
    Round,
    /// As `Round`, for a change in shared memory.
    Watch {
        /// What a report names.
        awaited: Envelope,
        /// Whether the task has got further since it was last pending.
        has_moved: bool,
    },
    /// The end of a request's operation.
    Completion(Request),
    /// An unexpected message in a context. One with a lower tag may fire it too, but not by lying there.
    Arrival {
        /// The context.
        context: u32,
        /// The lowest tag that is of use to the task.
        least_tag: i32,
    },
}

pub(crate) enum State {
    /// Not a request; it holds the index of the slot that was freed next.
    Free(u32),
    Posted(Posting),
    /// Posted for any source, while a possible sender has died and the program has not acknowledged that.
    Stalled(Posting, Error),
    /// With its future, unless that is being polled or has yet to begin.
    Task(Option<Task>),
    Done(Outcome),
    Receiving(Box<Incoming>),
    Sending(Box<Outgoing>),
    General {
        callbacks: Arc<dyn GeneralRequest>,
        complete: bool,
    },
    Persistent {
        plan: Arc<dyn Persistent>,
        active: Option<Request>,
    },
}

/// Where a request stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Readiness {
    /// Persistent, and not started.
    Inactive,
    Pending,
    Complete,
}

/// What a wait has last found unfinished.
#[derive(Clone, Copy)]
pub enum Awaited {
    /// Nothing that a report could name.
    Nothing,
    /// A request.
    Request(Request),
    /// A message that a probe looks for, or what stands for a rank's part in a collective in shared memory.
    Message(Envelope),
}

/// A send that could not complete at once.
pub struct Outgoing {
    pub(super) to: Destination,
    /// Declared before the data, so that it ends first.
    pub(super) exposure: Option<ExposedMemory>,
    pub(super) data: Buffer,
    pub(super) ticket: Option<Ticket>,
    /// What its RTS has offered.
    pub(super) offer: Option<Offer>,
    /// The bytes that have gone as its lead.
    pub(super) lead: usize,
    /// What its RTS has said of that. There may have been room for none of it.
    pub(super) announced: Option<Lead>,
    /// The tagged sends that use its data, or the pieces whose slots have not been returned.
    pub(super) parts: u8,
    pub(super) step: Step,
    /// In the outbox, while it is queued or streaming.
    pub(super) place: Place,
    pub(super) noted: Option<Box<Noted>>,
    /// What it ends with if it is cancelled, since its context has been closed or its GPU has failed.
    pub(super) failure: Option<Error>,
}

/// What a checker has added to a send.
pub(super) struct Noted {
    pub note: Box<[u8]>,
    pub completion: Completes,
}

/// When a send with a note is complete for its owner.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Completes {
    /// When it has been matched, and its data has gone.
    OnMatch,
    /// Then, or when it is [released](Request::release). It goes from a copy of the data.
    OnMatchOrRelease,
    /// It has been released, and goes on as a buffered one would.
    Already,
}

impl Outgoing {
    pub(crate) fn is_released(&self) -> bool {
        self.noted.as_ref().is_some_and(|noted| noted.completion == Completes::Already)
    }
}

#[derive(Clone)]
pub(super) enum Step {
    Queued {
        synchronous: bool,
    },
    AwaitingCts,
    /// A synchronous message that has gone whole.
    AwaitingFin,
    /// An RTS with no claim word, which the receiver has been asked to give back.
    Cancelling,
    Streaming(Stream),
    /// The same, from GPU to GPU. It is in no queue.
    Relaying {
        receive: Request,
        sent: usize,
        len: usize,
    },
    /// It is settled, and ends with the last of its parts.
    Ending {
        is_cancelled: bool,
    },
}

/// A receive that has matched an RTS, and waits for the data.
pub struct Incoming {
    pub(super) envelope: Envelope,
    pub(super) rts: Rts,
    pub(super) enclosure: Box<[u8]>,
    pub(super) target: Target,
    pub(super) received: usize,
    /// Those of them that have come as chunks from the start on. Any other chunks have come from the end on.
    pub(super) front: usize,
    /// The tagged receives that it waits for, or the pieces that are being unpacked.
    pub(super) parts: u8,
    /// Whether its sender has broken it off.
    pub(super) is_broken: bool,
    /// Whether its sender takes the claim before it ends, so that the rest may be fetched while that is away.
    pub(super) may_fetch: bool,
}

impl Incoming {
    pub(super) fn new(envelope: Envelope, rts: Rts, enclosure: Box<[u8]>, target: Target) -> Self {
        Self { envelope, rts, enclosure, target, received: 0, front: 0, parts: 0, is_broken: false, may_fetch: false }
    }

    pub(super) fn wanted(&self) -> usize {
        self.rts.len.min(self.target.len())
    }

    /// Whether it is a long one within the host, and a plain copy from one block of memory to another.
    pub(super) fn suits_kernel(&self) -> bool {
        self.rts.ticket.is_some()
            && self.rts.address != 0
            && self.wanted() > EAGER_LIMIT
            && self.target.plain().is_some()
    }
}
