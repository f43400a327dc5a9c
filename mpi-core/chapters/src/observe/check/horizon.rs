//! What this rank can know of the others.
//!
//! The *horizon* is a time on the host's clock. Nothing that another rank has done after it can be ordered before what
//! this rank does next, since no news of it has come. A message moves it to the time of its send, and a collective to the
//! time at which the last rank joined. Any other call that may bring news moves it to the present.
//!
//! So a race is found even in a run in which it happens to do no harm. Hosts have clocks of their own, so that holds only
//! within a job on one host.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use mpi_base::system;

use crate::communicator::Communicator;

/// The bits of a time. They are ordered as the times are, since those are positive.
static HORIZON: AtomicU64 = AtomicU64::new(0);

static NEWS: AtomicU64 = AtomicU64::new(0);

/// How often news has come, whether or not that has moved the horizon.
pub(super) fn news() -> u64 {
    NEWS.load(SeqCst)
}

pub(super) fn get() -> f64 {
    f64::from_bits(HORIZON.load(SeqCst))
}

pub(super) fn advance_to(time: f64) {
    NEWS.fetch_add(1, SeqCst);
    HORIZON.fetch_max(time.to_bits(), SeqCst);
}

pub(in crate::observe) fn advance_to_now() {
    advance_to(system::time());
}

/// Whether the times of a communicator's ranks can be compared.
pub(super) fn has_one_clock(comm: &Communicator) -> bool {
    !comm.job().has_several_hosts() && !comm.spans_jobs()
}
