//! The engines that the messages of one communicator are spread over.
//!
//! Only a receive of any tag makes messages with different tags compete. If all ranks assert that they make none, each
//! tag keeps to one *track*: a context on a side engine. Threads with a tag each then share no lock.

use std::sync::Arc;

use mpi_base::{Group, Reporter};
use mpi_engine::{ContextId, Engine, Lease, Route, Routes};
use mpi_fabric::host::layout::MOST_ENGINES;

/// The ids that a rank has chosen, from its first track on.
pub(crate) type TrackIds = [ContextId; MOST_ENGINES - 1];

pub(crate) struct Track {
    pub engine: &'static Engine,
    pub lease: Lease,
    pub route: Route,
}

impl Track {
    /// Few communicators have any, so this is laid out of the way of the fast paths.
    #[cold]
    #[inline(always)]
    pub fn of_tag(tracks: &[Self], tag: i32) -> Option<&Self> {
        tracks.get((tag as u32).checked_rem(tracks.len() as u32)? as usize)
    }
}

/// Tracks that can already be sent to: one on each side engine.
pub(crate) struct Unrouted(Vec<(&'static Engine, Lease)>);

impl Unrouted {
    pub fn new(count: usize, reporter: &Arc<Reporter>) -> Self {
        Self((1..=count).map(Engine::side).map(|engine| (engine, engine.lease(reporter.clone()))).collect())
    }

    pub fn ids(&self) -> TrackIds {
        std::array::from_fn(|index| self.0.get(index).map_or([0; 2], |(_, lease)| lease.context_id()))
    }

    /// From the ids of each member of a group.
    pub fn route(self, group: &Group, ids: &[TrackIds]) -> Box<[Track]> {
        let track = |(index, (engine, lease)): (usize, (&'static Engine, Lease))| {
            let route = Route::with_ids(group.clone(), ids.iter().map(|ids| ids[index]));
            let routes = Routes::new(lease.context_id(), route, None);
            engine.note_routes(&lease, routes.clone());
            Track { engine, lease, route: routes.across }
        };
        self.0.into_iter().enumerate().map(track).collect()
    }
}
