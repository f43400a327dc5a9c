//! The requests that the program has, each with the call that has made it.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use mpi_base::{Guarded, Result};
use mpi_engine::{Completion, Engine, Outcome, OwnedRequest, Request};

use super::Call;
use super::operation::{Activity, Operation};
use crate::observe::check::finding::Finding;
use crate::observe::check::hold::Hold;
use crate::observe::check::{horizon, objects};

const KIND: &str = "MPI_Request";

struct Record {
    operation: Operation,
    /// `None` once it has been found complete, and while a persistent one is inactive.
    activity: Option<Activity>,
    is_persistent: bool,
}

static RECORDS: LazyLock<Guarded<HashMap<Request, Record>>> = LazyLock::new(Guarded::default);

impl Call {
    /// What to give the program in place of [`Request::COMPLETE`], which many operations share, if the checker has to
    /// tell them apart.
    pub fn distinct_request(&self) -> Option<OwnedRequest> {
        self.tools.checks().then(|| Request::finished(Engine::nearest(), Outcome::EMPTY).ok()).flatten()
    }

    /// Notes the request that the call gives.
    pub fn made_request(&mut self, request: Request) {
        if request == Request::COMPLETE {
            return;
        }
        let operation = std::mem::replace(&mut self.operation, Operation::new(self.origin.clone()));
        let is_persistent = request.is_persistent();
        let activity = Some(std::mem::take(&mut self.activity)).filter(|_| !is_persistent);
        if is_persistent {
            self.made(KIND, request.to_bits());
        }
        let stale = RECORDS.lock().insert(request, Record { operation, activity, is_persistent });
        drop(stale);
    }

    /// Has `start` start a persistent request.
    pub fn start(&mut self, request: Request, start: impl FnOnce() -> Result<()>) -> Result<()> {
        self.learns = false;
        // It is taken out, since starting may run a user's operation.
        let Some(mut record) = RECORDS.lock().remove(&request) else { return start() };
        let Record { operation, activity, .. } = &mut record;
        let begun = activity.is_none().then(|| operation.begin(self.tools, self.is_outer, true));
        let started = start();
        if let Some(begun) = begun.filter(|_| started.is_ok()) {
            let held = request.current_use().filter(|_| operation.is_held);
            *activity = Some(Activity { hold: held.map(|send| Hold::of_send(&operation.origin, send)), ..begun });
            self.sample.bytes += operation.bytes;
        }
        RECORDS.lock().insert(request, record);
        started
    }

    /// For a call that tests or waits. It brings only the news of the requests that it ends.
    pub fn looks_at_requests(&mut self) {
        self.learns = false;
    }

    /// Notes that such a call has found a request complete.
    pub fn request_ended(&mut self, request: Request, completion: &Completion) {
        self.explain(&completion.outcome);
        let mut records = RECORDS.lock();
        let Some(record) = records.get_mut(&request) else { return };
        let (activity, learns) = (record.activity.take(), record.operation.learns);
        let ended = activity.as_ref().map(|_| record.operation.end(self.tools, completion.outcome.status));
        let freed = completion.freed.then(|| records.remove(&request));
        drop((records, freed));
        let Some((activity, (peer, received))) = activity.zip(ended) else { return };
        activity.end(&self.origin);
        if self.tools.checks() && (learns || completion.outcome.status.cancelled) {
            horizon::advance_to_now();
        }
        self.sample.bytes += received;
        self.blame(peer);
    }

    /// For `MPI_Cancel` and `MPI_Request_free`.
    pub fn abandons(&self, request: Request) {
        let records = RECORDS.lock();
        let record = records.get(&request).filter(|it| it.operation.is_collective && it.activity.is_some());
        if let Some(record) = record.filter(|_| self.tools.checks()) {
            Finding::new("the request of a collective is cancelled or freed while it is active")
                .by_this_rank(&record.operation.origin, "makes it")
                .by_this_rank(&self.origin, "")
                .report("Complete it with a wait or a test.");
        }
    }

    /// Notes that the program has let go of a request.
    pub fn freed_request(&self, request: Request) {
        let record = RECORDS.lock().remove(&request);
        if record.is_some_and(|record| record.is_persistent) {
            self.freed(KIND, request.to_bits());
        }
    }
}

/// For the end of MPI. A persistent request that is inactive is only a leak.
pub(in crate::observe) fn report_unfinished() {
    let mut counts = BTreeMap::new();
    let records = std::mem::take(&mut *RECORDS.lock());
    for (request, record) in records.into_iter().filter(|(request, _)| request.current_use().is_some()) {
        if record.is_persistent {
            objects::note_freed(KIND, request.to_bits());
        }
        *counts.entry(record.operation.origin).or_insert(0usize) += 1;
    }
    for (origin, count) in counts {
        let deed = if count == 1 { "makes it".into() } else { format!("makes {count} of them") };
        Finding::new("a request is never completed")
            .by_this_rank(&origin, &deed)
            .report("Complete it with MPI_Wait, or with a test that succeeds, before MPI ends.");
    }
}
