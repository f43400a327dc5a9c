//! In the place of `ofi`, without the feature `libfabric`.

use mpi_base::settings::OfiOverrides;

use super::fault::Fault;
use super::wire::{Offer, Wire};
use crate::bootstrap::Bootstrap;
use crate::job::Job;
use crate::left_out::left_out;

pub(super) fn with_defaults<T>(_key: u64, work: impl FnOnce() -> T) -> T {
    work()
}

pub(super) fn offers(_several_hosts: bool) -> Result<Vec<Offer>, String> {
    Err(left_out("libfabric"))
}

/// The first rank may be another program, which has proposed a provider.
pub(super) fn open(
    _provider: &str,
    _fabric: &str,
    _overrides: OfiOverrides,
    _job: &Job,
    _launcher: Option<&dyn Bootstrap>,
) -> Result<Box<dyn Wire>, Fault> {
    Err(Fault::new(None, left_out("libfabric")))
}
