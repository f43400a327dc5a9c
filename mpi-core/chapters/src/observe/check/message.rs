//! Sends and receives. Each message carries a note, which is compared with the receive that it has matched.

use std::sync::Arc;

use mpi_base::{Guarded, Reporter, Result, error, peer, system};
use mpi_engine::{Completes, Engine, Expectation, NotedMessage, OwnedRequest, wait};
use mpi_memory::TypeMap;
use serde::{Deserialize, Serialize};

use super::finding::Finding;
use super::signature::Signature;
use super::{hold, horizon};
use crate::communicator::Communicator;
use crate::observe::data::Typed;
use crate::observe::origin::Origin;
use crate::point_to_point::probe::Message;
use crate::point_to_point::{EAGER_LIMIT, SendMode};
use crate::runtime;

#[derive(Serialize, Deserialize)]
struct Note {
    origin: Origin,
    data: Signature,
    /// When the send has started, unless the receiver has another clock.
    time: Option<f64>,
    /// Of a ready send: its sender's horizon.
    ready_by: Option<f64>,
}

struct Receive {
    origin: Origin,
    map: Option<Arc<TypeMap>>,
    room: usize,
    time: f64,
    /// Where its errors go, if that is known.
    reporter: Option<Arc<Reporter>>,
}

/// Whether a send would complete with no receive if there were no checker.
pub(in crate::observe) fn is_held(mode: SendMode, bytes: usize) -> bool {
    matches!(mode, SendMode::Standard | SendMode::Ready) && bytes <= EAGER_LIMIT
}

/// As [`Communicator::start_send`]. If it [`is_held`], the caller makes a `Hold` for it.
pub(in crate::observe) fn start_send(
    origin: &Origin,
    comm: &Communicator,
    mode: SendMode,
    Typed { buffer, map }: &Typed,
    (rank, tag): (i32, i32),
) -> Result<OwnedRequest> {
    let Some(to) = comm.destination(rank, tag)? else { return Ok(OwnedRequest::COMPLETE) };
    let note = Note {
        origin: origin.clone(),
        data: Signature::of(map.as_deref(), buffer.len()),
        time: horizon::has_one_clock(comm).then(system::time),
        ready_by: (mode == SendMode::Ready).then(horizon::get),
    };
    let note = postcard::to_allocvec(&note).map_err(|cause| error!(Intern, "cannot write a note: {cause}"))?;
    let completion = match mode {
        SendMode::Buffered => return comm.send_buffered(to, buffer, Some(&note)).map(|()| OwnedRequest::COMPLETE),
        _ if !is_held(mode, buffer.len()) => Completes::OnMatch,
        _ if hold::applies_to(origin, buffer.len()) => Completes::OnMatchOrRelease,
        _ => Completes::Already,
    };
    comm.engine_for(tag).send_noted(to, &buffer.clone().fallible(), &note, completion)
}

fn expectation(origin: &Origin, data: &Typed, reporter: Option<Arc<Reporter>>) -> Expectation {
    let (map, room) = (data.map.clone(), data.buffer.len());
    Box::new(Receive { origin: origin.clone(), map, room, time: system::time(), reporter })
}

/// As [`Communicator::start_receive`].
pub(in crate::observe) fn start_receive(
    origin: &Origin,
    comm: &Communicator,
    data: &Typed,
    (source, tag): (i32, i32),
) -> Result<OwnedRequest> {
    let Some(pattern) = comm.pattern(source, tag)? else { return comm.start_receive(data.buffer.clone(), source, tag) };
    if !horizon::has_one_clock(comm) {
        // A ready send that has come by now is then seen to be unexpected. The first round may stop at the last posted receive.
        (0..2).for_each(|_| _ = wait::progress(comm.engine_for(tag)));
    }
    let expectation = expectation(origin, data, Some(comm.reporter.clone()));
    comm.engine_for(tag).receive_expecting(pattern, None, data.buffer.clone().fallible(), expectation)
}

/// As [`Message::start_receive`].
pub(in crate::observe) fn start_matched(origin: &Origin, message: Message, data: &Typed) -> Result<OwnedRequest> {
    let Some((engine, envelope, arrival)) = message.0 else { return message.start_receive(data.buffer.clone()) };
    engine.receive_expecting(envelope, Some(arrival), data.buffer.clone(), expectation(origin, data, None))
}

impl Note {
    fn of(message: &NotedMessage) -> Option<Self> {
        postcard::from_bytes(&message.note).ok()
    }

    /// A finding that begins with the send.
    fn finding(&self, headline: &'static str, message: &NotedMessage) -> Finding {
        let (rank, tag) = (peer::this().unwrap_or(0), message.envelope.tag);
        let deed = format!("sends {} to rank {rank} with tag {tag}", self.data);
        if message.sender < runtime::job().size {
            return Finding::new(headline).by(message.sender, &self.origin, &deed);
        }
        Finding::new(headline).about(&self.origin).saying(&format!("\n      another job: {} {deed}", self.origin))
    }

    fn compare(&self, message: &NotedMessage, receive: &Receive) {
        let map = receive.map.as_deref();
        let with_both = |headline| {
            let deed = format!("receives {}", Signature::of(map, receive.room));
            self.finding(headline, message).by_this_rank(&receive.origin, &deed)
        };
        if self.data.bytes > receive.room {
            // A program that handles its errors is told of this one anyway.
            if receive.reporter.as_ref().is_some_and(|reporter| reporter.ends_job()) {
                with_both("a message is longer than its receive buffer, and is truncated")
                    .end_job("Give the receive a larger count. MPI_Probe tells the length.");
            }
        } else if !self.data.begins(map) {
            with_both("a message and its receive differ in their types")
                .report("Use the same sequence of predefined types on both sides.");
        }
        // A rank knows of its own receives with no message.
        let is_from_other = peer::this() != Some(message.sender);
        let is_unordered = |known: f64| is_from_other && self.time.is_some() && receive.time > known;
        if self.ready_by.is_some_and(|known| message.was_unexpected || is_unordered(known)) {
            self.finding("a ready send may start before its receive is posted", message)
                .by_this_rank(&receive.origin, "is that receive")
                .report("Have the receiver say that it has posted the receive, or use a standard send.");
        }
    }
}

/// Looks at the messages that have been matched since the last call.
pub(in crate::observe) fn inspect_matches() {
    // No thread returns from its receive until another that has taken the note has moved the horizon.
    static TURN: Guarded<()> = Guarded::new(());
    let _turn = TURN.lock();
    for message in Engine::all().flat_map(Engine::take_matched_notes) {
        let note = Note::of(&message);
        horizon::advance_to(note.as_ref().and_then(|note| note.time).unwrap_or_else(system::time));
        let receive = message.expectation.as_ref().and_then(|it| it.downcast_ref());
        note.zip(receive).iter().for_each(|(note, receive)| note.compare(&message, receive));
    }
}

/// For the end of MPI.
pub(super) fn report_unreceived() {
    for message in Engine::all().flat_map(Engine::take_unmatched_notes) {
        if let Some(note) = Note::of(&message) {
            note.finding("a message is never received", &message)
                .report("Receive it. If there is a receive for it, compare their ranks, tags and communicators.");
        }
    }
}
