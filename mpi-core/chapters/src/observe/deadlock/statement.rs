//! Puts into words what a thread waits for.

use std::sync::{Arc, OnceLock};

use mpi_base::{Peer, report};
use mpi_engine::{ANY_SOURCE, ANY_TAG, ContextOffset, Engine, Envelope, Pending, Protocol, Request};
use mpi_fabric::deaths;
use mpi_roster::Statement;
use mpi_site::{RustCall, Site};

use crate::collective::Signature;
use crate::communicator::Communicator;
use crate::runtime;

/// The names that a language binding knows.
#[derive(Clone, Copy)]
pub struct Witness {
    /// That of the MPI function whose code begins at an address.
    pub call: fn(usize) -> Option<&'static str>,
    /// That of the communicator with a label.
    pub communicator: fn(u32) -> Option<String>,
}

static WITNESS: OnceLock<Witness> = OnceLock::new();

impl Witness {
    /// Has reports use it. Only the first counts.
    pub fn install(self) {
        WITNESS.get_or_init(|| self);
    }
}

/// A communicator, as far as the engine knows it.
struct Place {
    label: u32,
    size: usize,
    is_world: bool,
    /// The same on all its members.
    key: u64,
    /// The same for all its tracks in this process.
    address: usize,
}

impl Place {
    fn of(engine: &Engine, protocol: &Protocol, context: u32) -> Option<Self> {
        let (reporter, route) = protocol.communicator(context)?;
        let first = route.to(0, ContextOffset::PointToPoint, 0, 0);
        let key = (engine.number() as u64) << 60 | u64::from(first.peer) << 32 | u64::from(first.envelope.context);
        let address = Arc::as_ptr(&reporter).addr();
        Some(Self { label: reporter.label.get(), size: route.size(), is_world: key == 0, key, address })
    }

    fn name(&self) -> String {
        let given =
            WITNESS.get().and_then(|witness| (witness.communicator)(self.label)).filter(|name| !name.is_empty());
        match given {
            Some(name) => name,
            None if self.is_world => "MPI_COMM_WORLD".into(),
            None => format!("an unnamed communicator of size {}", self.size),
        }
    }
}

/// A message that is awaited or has come, with what the engine knows of it.
struct Sighting {
    engine: usize,
    envelope: Envelope,
    place: Option<Place>,
    peer: Option<Peer>,
}

impl Sighting {
    fn of(engine: &Engine, protocol: &Protocol, envelope: Envelope) -> Self {
        let names_rank =
            !matches!(ContextOffset::from(envelope.context), ContextOffset::WithinGroup | ContextOffset::Creation);
        let route = protocol.communicator(envelope.context).map(|(_, route)| route).filter(|_| names_rank);
        let peer = route.and_then(|route| route.peer(envelope.source));
        Self { engine: engine.number(), envelope, place: Place::of(engine, protocol, envelope.context), peer }
    }

    fn is_collective(&self) -> bool {
        matches!(ContextOffset::from(self.envelope.context), ContextOffset::Collective | ContextOffset::WithinGroup)
    }

    /// A window or a file has a communicator of its own, whose messages mean nothing to the user.
    fn is_users(&self) -> bool {
        self.place
            .as_ref()
            .is_some_and(|place| place.label != 0 || WITNESS.get().is_none() || RustCall::current().is_some())
    }

    fn on(&self) -> String {
        self.place.as_ref().filter(|_| self.is_users()).map_or(String::new(), |place| format!(" on {}", place.name()))
    }

    fn rank(&self) -> String {
        let rank = self.envelope.source;
        match self.peer {
            _ if rank == ANY_SOURCE => "any rank".into(),
            Some(peer) if peer != rank as Peer && peer < runtime::job().size => {
                format!("rank {rank} (world rank {peer})")
            }
            _ => format!("rank {rank}"),
        }
    }

    fn signature(&self) -> Option<Signature> {
        Signature::of_tag(self.envelope.tag, self.place.as_ref()?.size).filter(|_| self.is_collective())
    }

    /// What follows the name of the call.
    fn arguments(&self, way: &str) -> String {
        match (ContextOffset::from(self.envelope.context), self.envelope.tag) {
            _ if self.is_collective() => {
                self.signature().and_then(|it| it.root).map_or(String::new(), |root| format!(" with root {root}"))
                    + &self.on()
            }
            (ContextOffset::Creation, _) => String::new(),
            (ContextOffset::Check, _) => format!(", waiting for {}", self.rank()),
            (ContextOffset::Partitions, _) => format!(", {way} {}{}", self.rank(), self.on()),
            _ if !self.is_users() => format!(", waiting for {}", self.rank()),
            (_, ANY_TAG) => format!(", {way} {} with any tag{}", self.rank(), self.on()),
            (_, tag) => format!(", {way} {} with tag {tag}{}", self.rank(), self.on()),
        }
    }

    fn as_unexpected(&self) -> String {
        match self.signature() {
            Some(signature) => format!("a message from {} for {signature}{}", self.rank(), self.on()),
            None => format!("a message from {} with tag {}{}", self.rank(), self.envelope.tag, self.on()),
        }
    }
}

/// How a message differs from what a receive waits for, if in one way alone.
fn difference(wanted: &Sighting, came: &Sighting) -> Option<&'static str> {
    let (pattern, message) = (wanted.envelope, came.envelope);
    if wanted.is_collective() || came.is_collective() {
        let is_same_context = (wanted.engine, pattern.context) == (came.engine, message.context);
        let differs = wanted.signature().zip(came.signature()).is_some_and(|(one, other)| one != other);
        return (is_same_context && differs).then_some("the call or the root");
    }
    let is_source = pattern.source == ANY_SOURCE || (wanted.peer.is_some() && wanted.peer == came.peer);
    let is_same_place = wanted.place.as_ref().zip(came.place.as_ref()).is_some_and(|(a, b)| a.address == b.address);
    match (is_same_place, is_source, [ANY_TAG, message.tag].contains(&pattern.tag)) {
        _ if ContextOffset::from(pattern.context) != ContextOffset::from(message.context) || !came.is_users() => None,
        (true, true, false) => Some("the tag"),
        (true, false, true) => Some("the source"),
        (false, true, true) => Some("the communicator"),
        _ => None,
    }
}

/// What `pick` makes of the first unexpected message that it wants, on any engine.
fn find_unexpected<T>(pick: impl Fn(&Protocol, Sighting) -> Option<T>) -> Option<T> {
    Engine::all().find_map(|engine| {
        engine
            .inspect(|protocol| protocol.unexpected().find_map(|it| pick(protocol, Sighting::of(engine, protocol, it))))
    })
}

/// The statement for the call that this thread is in, or is polling with, on the engine of some number.
///
/// It must be called with no lock held, as [`Site::of_call`] must.
pub(super) fn of_this_thread(engine: usize, verb: &str) -> Statement {
    let (call, site) = match RustCall::current() {
        Some(call) => (call.name, Some(call.place())),
        None => {
            let name = WITNESS.get().and_then(|witness| mpi_site::find_function(witness.call));
            (name.unwrap_or("an MPI call"), Site::of_call().map(|site| site.marked().into()))
        }
    };
    let site = site.map_or(String::new(), |site| format!(", called from {site}"));
    let engine = Engine::if_started(engine).unwrap_or_else(Engine::first);
    let request = engine.inspect(Protocol::awaited_request);
    let engine = request.map_or(engine, Request::engine);
    let pending = engine.inspect(|protocol| {
        request.map_or_else(|| protocol.awaited_message(), |it| protocol.pending(it)).map(|pending| match pending {
            Pending::Receive(pattern) => ("receiving from", Sighting::of(engine, protocol, pattern)),
            Pending::Send(envelope) => ("sending to", Sighting::of(engine, protocol, envelope)),
        })
    });
    let near =
        pending.as_ref().and_then(|(_, wanted)| find_unexpected(|_, came| Some((difference(wanted, &came)?, came))));
    let Some((way, sighting)) = pending else { return Statement::new(format!("{verb} {call}{site}")) };
    let mut statement = Statement::new(format!("{verb} {call}{}{site}", sighting.arguments(way)));
    statement.awaited = sighting.peer;
    let is_plain = ContextOffset::from(sighting.envelope.context) == ContextOffset::Collective && sighting.is_users();
    statement.collective = sighting.place.as_ref().filter(|_| is_plain).map(|place| (place.key, place.size as u32));
    if let Some((what, came)) = near.filter(|_| way != "sending to" || sighting.is_collective()) {
        statement.remark = format!("has {}; only {what} differs", came.as_unexpected());
    }
    statement
}

/// Warns of a collective that others have joined and this rank never has. A root that only sends does not wait, so
/// the end of MPI is the first time that this can be seen. Where errors return, a failed call explains it, and so may a
/// death.
pub(crate) fn warn_of_unjoined_collective(comm_world: &Communicator) {
    if deaths::are_tolerated() {
        return;
    }
    if comm_world.reporter.ends_job() && !comm_world.agrees_on_roots() {
        let deed = "has named another root on MPI_COMM_WORLD than the first rank of its host, or only one of them has made such a call";
        report::warn(&format!("mismatched collectives: {} {deed}.", report::whereabouts()));
    }
    let left = find_unexpected(|protocol, came| {
        let is_fatal = protocol.communicator(came.envelope.context).is_some_and(|(reporter, _)| reporter.ends_job());
        (is_fatal && came.is_users() && came.signature().is_some()).then_some(came)
    });
    if let Some(came) = left {
        let place = report::whereabouts();
        report::warn(&format!(
            "mismatched collectives: {place} ends with {}, which it has not called.",
            came.as_unexpected()
        ));
    }
}
