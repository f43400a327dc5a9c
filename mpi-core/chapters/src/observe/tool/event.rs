//! Events. The engine queues them, and one thread at a time takes them to their callbacks, outside the engine.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::*};

use mpi_base::Guarded;
use mpi_engine::Engine;
use mpi_engine::events::{self, Event, Events, Happening};
use mpi_memory::Basic;

use super::{Holdings, Listed, ToolError, ToolHandle, ToolResult, Tools, with};

/// A callback for an event. It gets the handles of the instance and of the registration, and the user's value.
pub type EventFn = Arc<dyn Fn(ToolHandle, ToolHandle, usize) + Send + Sync>;
/// A callback for events that found no room. It gets their number, and the rest as the missed callback would.
pub type DroppedFn = Arc<dyn Fn(u64, ToolHandle, usize) + Send + Sync>;
/// A callback for the end of a registration.
pub type FreedFn = Box<dyn FnOnce() + Send>;

/// A type of event.
pub struct EventType {
    name: &'static str,
    description: &'static str,
    happening: Happening,
}

impl EventType {
    /// The name, the type and the displacement of each element of an event. All types have the same.
    pub const ELEMENTS: [(&str, Basic, usize); 3] =
        [("source", Basic::Int, 0), ("tag", Basic::Int, 4), ("bytes", Basic::UnsignedLongLong, 8)];
}

impl Listed for EventType {
    fn all() -> &'static [Self] {
        &[
            Self {
                name: "message_unexpected",
                description: "a message has come before its receive",
                happening: Happening::Unexpected,
            },
            Self {
                name: "transfer_begun",
                description: "a long or synchronous message has met its receive, and its data begins to move",
                happening: Happening::TransferBegun,
            },
            Self {
                name: "transfer_ended",
                description: "the data of a long or synchronous message has come",
                happening: Happening::TransferEnded,
            },
        ]
    }

    fn name(&self) -> &str {
        self.name
    }

    fn description(&self) -> &str {
        self.description
    }
}

/// One event.
#[derive(Clone, Copy)]
pub struct EventInstance {
    /// Its elements, as [`EventType::ELEMENTS`] places them.
    pub data: [u8; 16],
    /// When it happened, by [`Tools::now`].
    pub time: i64,
}

fn ticks(seconds: f64) -> i64 {
    (seconds * Tools::TICKS_A_SECOND as f64) as i64
}

impl From<&Event> for EventInstance {
    fn from(event: &Event) -> Self {
        let (source, tag) = (u128::from(event.envelope.source as u32), u128::from(event.envelope.tag as u32));
        Self { data: (source | tag << 32 | (event.bytes as u128) << 64).to_le_bytes(), time: ticks(event.time) }
    }
}

/// Calls the user when the last callback of a freed registration has returned.
#[derive(Default)]
struct Farewell(Guarded<Option<FreedFn>>);

impl Drop for Farewell {
    fn drop(&mut self) {
        let freed = self.0.lock().take();
        freed.into_iter().for_each(|freed| freed());
    }
}

#[derive(Clone)]
pub(super) struct Registration {
    happening: Happening,
    /// By the level of safety that each has, from the lowest, with the user's value.
    callbacks: BTreeMap<usize, (EventFn, usize)>,
    dropped: Option<DroppedFn>,
    farewell: Arc<Farewell>,
}

impl Holdings {
    fn registration(&mut self, handle: ToolHandle) -> ToolResult<&mut Registration> {
        self.registrations.get_mut(&handle).ok_or(ToolError::InvalidHandle)
    }

    fn tell_engine(&self) {
        let wanted = self.registrations.values().filter(|each| !each.callbacks.is_empty());
        events::want_events(wanted.fold(0, |bits, each| bits | each.happening.bit()));
    }
}

/// Calls `call` with each registration for a happening, as it is when its turn comes.
fn for_each_registration(happening: Happening, call: impl Fn(ToolHandle, &Registration)) {
    let next = |after: ToolHandle| {
        with(|held, _| {
            let found = held.registrations.range(after + 1..).find(|(_, each)| each.happening == happening);
            found.map(|(&handle, each)| (handle, each.clone())).ok_or(ToolError::InvalidHandle)
        })
    };
    let mut last = 0;
    while let Ok((handle, registration)) = next(last) {
        call(handle, &registration);
        last = handle;
    }
}

/// Runs the callbacks of the events that have happened. The caller does not hold the engine.
pub fn deliver_events() {
    Engine::all().filter(|engine| engine.has_events()).for_each(deliver_events_of);
}

fn deliver_events_of(engine: &Engine) {
    static IS_BUSY: AtomicBool = AtomicBool::new(false);
    if IS_BUSY.swap(true, Acquire) {
        return;
    }
    scopeguard::defer! {
        _ = with(|held, _| Ok(held.instance.take()));
        IS_BUSY.store(false, Release);
    }
    let Events { kept, dropped } = engine.take_events();
    for event in &kept {
        let shown = with(|held, handle| Ok(held.instance.insert((handle, event.into())).0));
        let Ok(instance) = shown else { return };
        // No lock is held and no other callback runs, so the least safe callback will do.
        for_each_registration(event.happening, |handle, registration| {
            registration.callbacks.values().take(1).for_each(|(callback, data)| callback(instance, handle, *data));
        });
    }
    for kind in EventType::all().iter().filter(|kind| dropped[kind.happening as usize] > 0) {
        for_each_registration(kind.happening, |handle, registration| {
            if let Some((callback, (_, data))) =
                registration.dropped.as_ref().zip(registration.callbacks.values().next())
            {
                callback(dropped[kind.happening as usize], handle, *data);
            }
        });
    }
}

impl Tools {
    /// The rate of the clock of events.
    pub const TICKS_A_SECOND: i64 = 1_000_000_000;

    /// The time by the clock of events, which is that of `MPI_Wtime`.
    pub fn now() -> i64 {
        ticks(mpi_base::system::time())
    }

    /// A new registration for a type of event, with no callback.
    pub fn open_registration(index: i32) -> ToolResult<ToolHandle> {
        with(|held, handle| {
            let (happening, callbacks) = (EventType::at(index)?.happening, BTreeMap::new());
            held.registrations
                .insert(handle, Registration { happening, callbacks, dropped: None, farewell: <_>::default() });
            Ok(handle)
        })
    }

    /// Refuses a handle that is no registration's.
    pub fn require_registration(handle: ToolHandle) -> ToolResult<()> {
        with(|held, _| held.registration(handle).map(drop))
    }

    /// Sets or removes the callback of a level of safety.
    pub fn set_callback(handle: ToolHandle, safety: usize, callback: Option<(EventFn, usize)>) -> ToolResult<()> {
        with(|held, _| {
            let callbacks = &mut held.registration(handle)?.callbacks;
            callbacks.remove(&safety);
            callbacks.extend(callback.map(|callback| (safety, callback)));
            held.tell_engine();
            Ok(())
        })
    }

    /// Sets or removes the callback for dropped events.
    pub fn set_dropped_callback(handle: ToolHandle, callback: Option<DroppedFn>) -> ToolResult<()> {
        with(|held, _| held.registration(handle).map(|registration| registration.dropped = callback))
    }

    /// Ends a registration. `freed` is called once none of its callbacks runs.
    pub fn close_registration(handle: ToolHandle, freed: Option<FreedFn>) -> ToolResult<()> {
        let removed = with(|held, _| {
            let removed = held.registrations.remove(&handle).ok_or(ToolError::InvalidHandle)?;
            held.tell_engine();
            Ok(removed)
        })?;
        *removed.farewell.0.lock() = freed;
        Ok(())
    }

    /// The event of a handle that a running callback has been given.
    pub fn instance(handle: ToolHandle) -> ToolResult<EventInstance> {
        with(|held, _| {
            held.instance.filter(|shown| shown.0 == handle).map(|shown| shown.1).ok_or(ToolError::InvalidHandle)
        })
    }
}
