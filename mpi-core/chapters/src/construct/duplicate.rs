//! Duplicating. One exchange tells the context ids; where all ranks allow [tracks](crate::track), a second tells theirs.

use std::sync::Arc;

use mpi_base::{Group, Info, Result};
use mpi_engine::{Engine, OwnedRequest, Route, task};
use mpi_fabric::deaths;

use super::create::Census;
use crate::collective::Lifetime;
use crate::communicator::{Communicator, NO_ANY_TAG};
use crate::track::Unrouted;

/// What a rank tells of its copy: the context id, and whether that may have tracks.
type Offer = [u32; 3];

impl Communicator {
    pub(crate) fn unrouted_copy(&self, engine: &'static Engine) -> Self {
        let mut copy = self.seed_on(engine).unrouted(self.rank(), self.group.clone(), self.remote.clone());
        copy.topology = self.topology.clone();
        copy
    }

    fn unrouted_copy_with(&self, hints: &Info, blocks: bool) -> Self {
        let copy = self.unrouted_copy(self.next_engine(blocks));
        copy.set_hints(hints);
        copy
    }

    /// A track keeps no count of the deaths that the program has acknowledged, so a job that tolerates them has none.
    fn offer(&self) -> Offer {
        let [id, serial] = self.lease.context_id();
        let is_on_side = self.engine().number() > 0;
        [id, serial, (is_on_side && !deaths::are_tolerated() && self.hints.lock().is_true(NO_ANY_TAG)).into()]
    }

    fn open_tracks(&self, offers: &Census<Offer>) -> Option<Unrouted> {
        let are_allowed = offers.local.iter().all(|&[.., is_allowed]| is_allowed != 0);
        are_allowed.then(|| Unrouted::new(self.job().side_engines(), &self.reporter))
    }

    fn route_by(&self, offers: Census<Offer>) {
        let route = |group: &Group, offers: Vec<Offer>| {
            Route::with_ids(group.clone(), offers.into_iter().map(|[id, serial, _]| [id, serial]))
        };
        let remote = self.remote.as_ref().map(|group| route(group, offers.remote));
        self.set_routes(route(&self.group, offers.local), remote);
    }

    /// A copy with no attributes, and with these hints.
    pub fn duplicate(&self, hints: &Info) -> Result<Arc<Self>> {
        self.complete_copy(self.unrouted_copy_with(hints, true))
    }

    /// A copy on the first engine with no hints, such that a death ends all its messages.
    pub(crate) fn duplicate_fragile(&self) -> Result<Arc<Self>> {
        let copy = self.unrouted_copy(Engine::first());
        copy.condition().make_fragile();
        self.complete_copy(copy)
    }

    fn complete_copy(&self, copy: Self) -> Result<Arc<Self>> {
        let offers = self.census(copy.offer())?;
        if let Some(tracks) = copy.open_tracks(&offers) {
            let ids = self.census(tracks.ids())?;
            copy.set_tracks(tracks.route(&self.group, &ids.local));
        }
        copy.route_by(offers);
        Ok(Arc::new(copy))
    }

    /// The same in a task. Both exchanges have one tag, since each rank's messages come in order.
    async fn complete_copy_under(&self, tag: i32, copy: &Self) -> Result<()> {
        let offers = self.census_under(tag, copy.offer()).await?;
        if let Some(tracks) = copy.open_tracks(&offers) {
            let ids = self.census_under(tag, tracks.ids()).await?;
            copy.set_tracks(tracks.route(&self.group, &ids.local));
        }
        copy.route_by(offers);
        Ok(())
    }

    /// As [`duplicate`](Self::duplicate). The copy can be used once the request is complete.
    pub fn start_duplicate(self: &Arc<Self>, hints: &Info) -> Result<(Arc<Self>, OwnedRequest)> {
        let (copy, tag) = (Arc::new(self.unrouted_copy_with(hints, false)), self.next_tag(Lifetime::Once));
        let (original, result) = (self.clone(), copy.clone());
        let task = async move { original.ending(original.complete_copy_under(tag, &copy).await) };
        Ok((result, task::spawn(self.engine(), task)?))
    }
}
