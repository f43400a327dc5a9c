//! Our own `mpiexec`.

use mpi_base::{Error, Peer, Result, ensure, error};
use mpi_roster::{Query, Seat};
use rustix::process::{PTracer, Pid, set_ptracer};
use rustix::thread::sched_getaffinity;

use super::{Bootstrap, Exchange, FENCE_NAP, Topic};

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
        Ok(self.hosts())
    }

    fn announce(&self, card: Option<&[u8]>, leader: u32) -> Result<Vec<u8>> {
        card.map_or(Ok(()), |card| self.publish(card)).and_then(|()| self.card(leader)).map_err(explain)
    }

    fn program(&self) -> Option<std::path::PathBuf> {
        std::fs::read_link(format!("/proc/{}/exe", self.launcher_pid())).ok()
    }

    fn is_own(&self) -> bool {
        true
    }

    fn tolerant_seat(&self) -> Option<&Seat> {
        self.tolerates_faults().then_some(self)
    }

    fn exchange(&self) -> Option<&dyn Exchange> {
        self.is_spread().then_some(self)
    }

    fn universe_size(&self) -> Option<u32> {
        // The ranks may be bound to fewer CPUs than `mpiexec` has.
        let cpus = || Some(sched_getaffinity(Some(Pid::from_raw(self.launcher_pid() as i32)?)).ok()?.count());
        self.universe().or_else(cpus)
    }

    fn spans_hosts(&self, _: bool) -> bool {
        self.universe().is_some()
    }

    fn publish(&self, key: &str, value: &[u8]) -> Result<()> {
        let before = self.ask(&Query::Publish(key.into(), value.into()));
        ensure!(
            before.is_none(),
            Service,
            "a rank on another host, or of another job, has published that name already"
        );
        Ok(())
    }

    fn unpublish(&self, key: &str) -> Result<()> {
        self.ask(&Query::Unpublish(key.into()));
        Ok(())
    }

    fn lookup(&self, key: &str) -> Option<Vec<u8>> {
        self.ask(&Query::Lookup(key.into()))
    }

    fn is_first_to_say(&self, key: u64) -> bool {
        !self.is_spread() || self.ask(&Query::Publish(format!("keel-said-{key:016x}"), Vec::new())).is_none()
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

impl Exchange for Seat {
    fn put(&self, topic: Topic, value: &[u8]) -> Result<()> {
        self.post(topic.notice(), value);
        Ok(())
    }

    fn get(&self, rank: Peer, topic: Topic) -> Result<Vec<u8>> {
        Ok(self.notice(rank, topic.notice()))
    }

    fn fence(&self, meanwhile: Option<&dyn Fn()>) -> Result<()> {
        self.fence(meanwhile.map(|work| (work, FENCE_NAP)));
        Ok(())
    }
}
