//! Our own `mpiexec`.

use mpi_base::{Error, Result, error};
use mpi_roster::Seat;
use rustix::process::{PTracer, Pid, set_ptracer};
use rustix::thread::sched_getaffinity;

use super::Bootstrap;

fn explain(cause: mpi_roster::Error) -> Error {
    error!(Other, "{cause}")
}

pub(super) fn connect() -> Result<Option<Seat>> {
    let seat = Seat::take().map_err(explain)?;
    if let Some(launcher) = seat.as_ref().and_then(|seat| Pid::from_raw(seat.launcher_pid() as i32)) {
        // Under Yama this lets the launcher's descendants, which are the other ranks, fetch messages from this one.
        // Without Yama the call fails and is not needed.
        _ = set_ptracer(PTracer::ProcessID(launcher));
    }
    Ok(seat)
}

impl Bootstrap for Seat {
    fn rank(&self) -> u32 {
        self.rank()
    }

    fn size(&self) -> u32 {
        self.size()
    }

    fn app_number(&self) -> Option<u32> {
        Some(self.app_number())
    }

    fn hosts(&self) -> Result<Vec<u32>> {
        Ok(Vec::new())
    }

    fn announce(&self, card: Option<&[u8]>, leader: u32) -> Result<Vec<u8>> {
        card.map_or(Ok(()), |card| self.publish(card)).and_then(|()| self.card(leader)).map_err(explain)
    }

    fn universe_size(&self) -> Option<u32> {
        // The ranks may be bound to fewer CPUs than `mpiexec` has.
        let cpus = sched_getaffinity(Some(Pid::from_raw(self.launcher_pid() as i32)?)).ok()?;
        Some(cpus.count())
    }

    fn inquiry(&self) -> u32 {
        self.inquiry()
    }

    fn testify(&self, inquiry: u32, statement: &mpi_roster::Statement) {
        self.testify(inquiry, statement);
    }

    fn leave_backtrace(&self, lines: &[u8]) -> bool {
        self.leave_backtrace(lines);
        true
    }

    fn count_mistake(&self) -> bool {
        self.count_mistake();
        true
    }

    fn leave(&self) {
        self.leave();
    }

    fn abort_saying(&self, code: i32, message: &str) -> bool {
        self.abort(code, message);
        true
    }
}
