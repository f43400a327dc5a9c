//! What the collectives keep on a communicator.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;

use super::algorithm::levels::Levels;
use super::area::Area;
use super::cohort::Cohorts;
use crate::communicator::Communicator;

#[derive(Default)]
pub(super) struct State {
    /// Its area, once its ranks have agreed on one or on none.
    pub area: OnceLock<Option<Area>>,
    /// How many calls could have used one until then.
    pub calls_without_area: AtomicU32,
    /// How many collective operations of each lifetime have been begun.
    pub begun: [AtomicU32; 3],
    pub cohorts: Cohorts,
    levels: OnceLock<Option<Levels>>,
}

impl Communicator {
    #[inline(always)]
    pub(super) fn collectives(&self) -> &State {
        self.annexes.get()
    }

    /// How its group lies on hosts, if collectives gain from knowing.
    pub(super) fn levels(&self) -> Option<&Levels> {
        let job = self.job();
        let find = || Levels::new(self.rank(), self.group.peers().map(|peer| job.host_of(peer)));
        (job.has_several_hosts() && !self.spans_jobs()).then(|| self.collectives().levels.get_or_init(find).as_ref())?
    }
}
