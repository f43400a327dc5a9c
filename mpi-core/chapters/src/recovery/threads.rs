//! The two threads by which a rank hears of deaths, in a job that tolerates faults. Both sleep until there is one.
//!
//! The first only notes what `mpiexec` says. It must never wait for an engine, whose holder may be waiting for just that
//! news: at the lock of an inbox, in the middle of a record, or after an error of the network.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use mpi_base::{Result, error, system};
use mpi_engine::Engine;
use mpi_fabric::deaths::{self, End};
use mpi_roster::Seat;

/// How long the collectives that are under way may go on after a member has died, unless they wait for that very member.
/// One that it had come through then mostly ends well on all.
const GRACE: Duration = Duration::from_millis(4);

pub(super) fn start(seat: &'static Seat) -> Result<()> {
    let started = system::start_thread("deaths", || listen(seat)).and_then(|_| system::start_thread("recovery", act));
    started.map(drop).map_err(|cause| error!(Other, "cannot start a thread: {cause}; raise `ulimit -u`"))
}

fn listen(seat: &Seat) {
    let (job, mut known) = (Engine::first().job(), 0);
    loop {
        for rank in seat.await_deaths(known) {
            known += 1;
            deaths::note(rank, End::Died);
            job.neighbors.rank_of(rank).into_iter().for_each(|index| job.host.note_death(index));
        }
    }
}

fn act() {
    // When the grace of the first so many deaths ends.
    let (mut known, mut graces) = (0, VecDeque::<(Instant, usize)>::new());
    loop {
        let time = graces.front().map_or(Duration::MAX, |(end, _)| end.saturating_duration_since(Instant::now()));
        deaths::await_more(known, time);
        if deaths::count() > known {
            known = deaths::count();
            Engine::all().for_each(Engine::take_in_deaths);
            Engine::rouse_recovery();
            graces.push_back((Instant::now() + GRACE, known));
        }
        while let Some(&(end, count)) = graces.front()
            && end <= Instant::now()
        {
            graces.pop_front();
            let dead = deaths::settle(count);
            Engine::all().for_each(|engine| engine.break_collectives(&dead));
            Engine::first().wake_threads();
        }
    }
}
