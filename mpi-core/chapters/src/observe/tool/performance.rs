//! Performance variables. The engine counts all the time, and a handle keeps the difference while it is started.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use mpi_engine::Engine;
use mpi_fabric::transport::{Traffic, Way};

use super::{Holdings, Listed, ToolError, ToolHandle, ToolResult, Tools, with};

/// The category of the variables and events of matching.
pub(super) const QUEUES: &str = "queues";

/// The counts of this process. All are zero before MPI starts.
#[derive(Clone, Copy, Default)]
struct Reading {
    /// In the order of [`Way::ALL`].
    traffic: [Traffic; Way::ALL.len()],
    posted_receives: usize,
    unexpected_messages: usize,
    unexpected_bytes: usize,
}

impl Reading {
    fn now() -> Self {
        let mut reading = Self { traffic: Engine::traffic(), ..Self::default() };
        for (posted, unexpected, bytes) in Engine::all().map(|engine| engine.inspect(|it| it.queue_lengths())) {
            reading.posted_receives += posted;
            reading.unexpected_messages += unexpected;
            reading.unexpected_bytes += bytes;
        }
        reading
    }
}

/// What a performance variable tells.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum VariableClass {
    /// How much of something there is now. It is always on, and cannot be written.
    Level,
    /// How often something has happened.
    Counter,
    /// The sum of the sizes of what has happened.
    Aggregate,
}

/// A performance variable, whose value is a `u64`.
pub struct PerformanceVariable {
    name: String,
    description: String,
    /// What it tells.
    pub class: VariableClass,
    pub(super) category: &'static str,
    value: Box<dyn Fn(&Reading) -> u64 + Send + Sync>,
}

fn levels() -> [PerformanceVariable; 3] {
    let level = |name: &str, description: &str, value: fn(&Reading) -> usize| PerformanceVariable {
        name: name.into(),
        description: description.into(),
        class: VariableClass::Level,
        category: QUEUES,
        value: Box::new(move |reading| value(reading) as u64),
    };
    [
        level("posted_receives", "the length of the queue of receives that wait for a message", |it| {
            it.posted_receives
        }),
        level("unexpected_messages", "the length of the queue of messages that wait for a receive", |it| {
            it.unexpected_messages
        }),
        level("unexpected_bytes", "the memory that holds the data of unexpected messages", |it| it.unexpected_bytes),
    ]
}

fn traffic((index, way): (usize, Way)) -> [PerformanceVariable; 4] {
    [(true, true), (true, false), (false, true), (false, false)].map(|(counts_bytes, is_sent)| {
        let (transport, direction) = (way.name(), if is_sent { "sent" } else { "received" });
        let (unit, class, note) = match counts_bytes {
            true => ("bytes", VariableClass::Aggregate, "data that a receiver fetches counts only there"),
            false => ("messages", VariableClass::Counter, "each step and chunk of a long message counts as one"),
        };
        let value = move |reading: &Reading| {
            let volume = if is_sent { reading.traffic[index].sent } else { reading.traffic[index].received };
            if counts_bytes { volume.bytes } else { volume.packets }
        };
        PerformanceVariable {
            name: format!("{transport}_{unit}_{direction}"),
            description: format!("{unit} {direction} through the transport {transport}; {note}"),
            class,
            category: transport,
            value: Box::new(value),
        }
    })
}

impl Listed for PerformanceVariable {
    fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<PerformanceVariable>> =
            LazyLock::new(|| levels().into_iter().chain(Way::ALL.into_iter().enumerate().flat_map(traffic)).collect());
        &ALL
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn description(&self) -> &str {
        &self.description
    }
}

/// What a handle of a performance variable stands for.
pub(super) struct Probe {
    variable: &'static PerformanceVariable,
    /// Its value when it was last stopped or written.
    kept: u64,
    /// The engine's count at that moment, or when it was started since; `None` while it is stopped.
    since: Option<u64>,
}

impl Probe {
    fn is_level(&self) -> bool {
        self.variable.class == VariableClass::Level
    }

    fn value(&self, count: u64) -> u64 {
        if self.is_level() { count } else { self.kept.wrapping_add(self.since.map_or(0, |since| count - since)) }
    }

    /// Gives it a value, and gives its old one.
    fn replace(&mut self, count: u64, value: u64) -> u64 {
        let old = self.value(count);
        (self.kept, self.since) = (value, self.since.map(|_| count));
        old
    }
}

impl Holdings {
    fn session(&mut self, session: ToolHandle) -> ToolResult<&mut BTreeMap<ToolHandle, Probe>> {
        self.sessions.get_mut(&session).ok_or(ToolError::InvalidSession)
    }
}

/// Calls `change` with a probe and the engine's count; with no handle, with each probe that is no level. A level that
/// is named gets `refusal`, if there is one. Gives the last result.
fn visit(
    session: ToolHandle,
    handle: Option<ToolHandle>,
    refusal: Option<ToolError>,
    change: impl Fn(&mut Probe, u64) -> u64,
) -> ToolResult<u64> {
    with(|held, _| {
        let (probes, reading) = (held.session(session)?, Reading::now());
        let change = |probe: &mut Probe| change(probe, (probe.variable.value)(&reading));
        let Some(handle) = handle else {
            return Ok(probes.values_mut().filter(|probe| !probe.is_level()).map(change).fold(0, |_, last| last));
        };
        let probe = probes.get_mut(&handle).ok_or(ToolError::InvalidHandle)?;
        refusal.filter(|_| probe.is_level()).map_or_else(|| Ok(change(probe)), Err)
    })
}

impl Tools {
    /// A new session of performance variables.
    pub fn open_session() -> ToolResult<ToolHandle> {
        with(|held, session| {
            held.sessions.insert(session, BTreeMap::new());
            Ok(session)
        })
    }

    /// Ends a session, and its handles.
    pub fn close_session(session: ToolHandle) -> ToolResult<()> {
        with(|held, _| held.sessions.remove(&session).map(drop).ok_or(ToolError::InvalidSession))
    }

    /// A handle of a performance variable. Unless that is a level, it is stopped and 0.
    pub fn open_probe(session: ToolHandle, index: i32) -> ToolResult<ToolHandle> {
        with(|held, handle| {
            held.session(session)?.insert(handle, Probe { variable: Listed::at(index)?, kept: 0, since: None });
            Ok(handle)
        })
    }

    /// Ends the handle of a performance variable.
    pub fn close_probe(session: ToolHandle, handle: ToolHandle) -> ToolResult<()> {
        with(|held, _| held.session(session)?.remove(&handle).map(drop).ok_or(ToolError::InvalidHandle))
    }

    /// Starts or stops a handle, or all that can be.
    pub fn switch_probes(session: ToolHandle, handle: Option<ToolHandle>, on: bool) -> ToolResult<()> {
        let switch = |probe: &mut Probe, count| {
            (probe.kept, probe.since) = (probe.value(count), on.then_some(count));
            probe.kept
        };
        visit(session, handle, Some(ToolError::NoStartStop), switch).map(drop)
    }

    /// The value of a handle.
    pub fn read_probe(session: ToolHandle, handle: ToolHandle) -> ToolResult<u64> {
        visit(session, Some(handle), None, |probe, count| probe.value(count))
    }

    /// Gives a value to a handle, or to all that take one. Gives the handle's old value.
    pub fn write_probes(session: ToolHandle, handle: Option<ToolHandle>, value: u64) -> ToolResult<u64> {
        visit(session, handle, Some(ToolError::NoWrite), |probe, count| probe.replace(count, value))
    }
}
