//! The task that reads the letters of recovery, whatever call the program is in.
//!
//! A member may be needed after its own call has returned, and after it has freed the communicator. So the records are
//! the process's, and outlast their communicators for a while.

use std::collections::{BTreeMap, VecDeque};
use std::ops::ControlFlow::Continue;

use mpi_base::{Guarded, Result};
use mpi_engine::task::{self, Trigger};
use mpi_engine::{ANY_SOURCE, ANY_TAG, Engine, Envelope, Membership, OwnedRequest};
use mpi_fabric::deaths;
use mpi_fabric::foreign::Identity;
use mpi_memory::Buffer;

use super::abort;
use super::members::{Heading, Letter};
use super::record::Record;
use crate::point_to_point::probe::Message;

/// How many records of freed communicators are kept.
const MOST_FINISHED: usize = 256;

struct Service {
    /// By the identities of their communicators.
    records: BTreeMap<u64, Record>,
    /// The same keys, the oldest first.
    ages: VecDeque<u64>,
    /// With so many records, it looks for some to drop.
    limit: usize,
    /// How much of the list of deaths they have heard of.
    deaths: usize,
    /// The letters that are being received.
    coming: Vec<(Buffer, OwnedRequest)>,
    /// Those for communicators that this process is still making.
    early: Vec<Letter>,
}

static SERVICE: Guarded<Service> = Guarded::new(Service {
    records: BTreeMap::new(),
    ages: VecDeque::new(),
    limit: 2 * MOST_FINISHED,
    deaths: 0,
    coming: Vec::new(),
    early: Vec::new(),
});

/// Starts it, for the life of the process.
pub(super) fn start() -> Result<()> {
    let serve = || {
        let mut service = SERVICE.lock();
        service.catch_up();
        let arrival = Trigger::Arrival { context: Engine::recovery_context(), least_tag: 0 };
        Continue(if service.coming.is_empty() { arrival } else { Trigger::Round })
    };
    task::spawn_service(Engine::first(), task::on(serve))
}

/// Lends the record of a communicator, once that has heard of all that this process has.
pub(super) fn with_record<T>(membership: Membership, work: impl FnOnce(&mut Record) -> T) -> T {
    let mut service = SERVICE.lock();
    service.catch_up();
    if !service.coming.is_empty() {
        Engine::rouse_recovery();
    }
    work(service.record_of(membership))
}

/// For when the process leaves its job, and can reach nobody any more.
pub(crate) fn forget() {
    let mut service = SERVICE.lock();
    service.records.clear();
    service.ages.clear();
}

impl Service {
    /// What a process has sent is read before its end is acted on.
    fn catch_up(&mut self) {
        let deaths = deaths::count();
        if deaths > self.deaths {
            Engine::all().for_each(Engine::take_in_deaths);
        }
        for letter in std::mem::take(&mut self.early) {
            self.read(letter);
        }
        let (engine, pattern) = (Engine::first(), Envelope::new(Engine::recovery_context(), ANY_SOURCE, ANY_TAG));
        while let Some((envelope, arrival)) = engine.take_message(pattern, false) {
            self.coming.extend(Message(Some((engine, envelope, arrival))).start_receive_anew().ok());
        }
        for (bytes, mut request) in std::mem::take(&mut self.coming) {
            match request.try_finish() {
                None => self.coming.push((bytes, request)),
                // An empty one only rouses the task.
                Some(outcome) => {
                    let bytes = outcome.into_result().and_then(|_| bytes.to_vec()).unwrap_or_default();
                    postcard::from_bytes(&bytes).into_iter().for_each(|letter| self.read_anew(letter));
                }
            }
        }
        if std::mem::replace(&mut self.deaths, deaths) < deaths {
            let ended = &deaths::after(0)[..deaths];
            self.records.values_mut().for_each(|record| record.mourn(ended));
        }
    }

    fn record_of(&mut self, membership: Membership) -> &mut Record {
        let identity = membership.routes.identity();
        if !self.records.contains_key(&identity) {
            self.drop_old_records();
            self.ages.push_back(identity);
        }
        self.records.entry(identity).or_insert_with(|| Record::new(membership, self.deaths))
    }

    fn drop_old_records(&mut self) {
        if self.records.len() < self.limit {
            return;
        }
        let mut excess = self.records.values().filter(|it| it.is_finished()).count().saturating_sub(MOST_FINISHED);
        self.ages.retain(|identity| {
            let goes = excess > 0 && self.records.get(identity).is_some_and(Record::is_finished);
            if goes {
                self.records.remove(identity);
                excess -= 1;
            }
            !goes
        });
        self.limit = 2 * self.records.len().max(MOST_FINISHED);
    }

    /// The record that a letter is for. Without one, it tells whether the communicator may be yet to come.
    fn find(&mut self, heading: Heading) -> Result<&mut Record, bool> {
        if self.records.contains_key(&heading.identity) {
            return self.records.get_mut(&heading.identity).ok_or(false);
        }
        let membership = Engine::if_started(heading.engine).ok_or(false)?.membership(heading.id).ok_or(true)?;
        if membership.routes.identity() == heading.identity { Ok(self.record_of(membership)) } else { Err(false) }
    }

    /// A revocation that this process cannot pass on goes back, even if it will learn of the communicator later.
    fn read_anew(&mut self, letter: Letter) {
        if let Letter::Revoked(heading, (job, rank)) = letter
            && self.find(heading).is_err()
        {
            Letter::Returned(heading).send(Identity { job, rank }.peer(Engine::first().job(), None));
        }
        self.read(letter);
    }

    fn read(&mut self, letter: Letter) {
        let heading = match letter {
            Letter::Revoked(heading, _) | Letter::Note(heading, ..) => heading,
            Letter::Returned(Heading { identity, receiver, .. }) => {
                return self.records.get_mut(&identity).into_iter().for_each(|record| record.pass_over(receiver));
            }
            Letter::Abort(code, processes) => abort::follow(code, &processes),
        };
        match (self.find(heading), letter) {
            (Ok(record), Letter::Note(_, series, note)) => record.hear(heading.sender, series, note),
            (Ok(record), _) => record.revoke(heading.sender),
            (Err(true), letter) => self.early.push(letter),
            (Err(false), _) => {}
        }
    }
}
