//! A rank's side of the roster.

use std::os::fd::AsFd;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, fence};
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use rustix::thread::futex;

use crate::desk::Query;
use crate::error::{Error, failed_to};
use crate::link::{Link, SPAWNED, pid_namespace};
use crate::table::{ABORTED, CRASHED, MAX_CARD, Occupancy, await_count, wake_all};
use crate::{MAX_STATEMENT, Statement, lifeline};

/// This process's place in a job of `mpiexec`.
///
/// Dropping a seat does not leave it: a process that ends without [`leave`](Self::leave) fails the job.
#[derive(Debug)]
pub struct Seat {
    link: Link,
    occupancy: Occupancy,
    published: AtomicBool,
}

impl Seat {
    /// Marks this rank as inside MPI. Gives `None` in a process that Keel's `mpiexec` did not start.
    ///
    /// A rank's second program waits here until every rank has left its first. From now on the process does not
    /// survive `mpiexec`; under a wrapper script that takes one sleeping thread, named `keel-lifeline`.
    pub fn take() -> Result<Option<Self>, Error> {
        let Some(link) = Link::from_environment()? else { return Ok(None) };
        let header = link.table.header();
        let wrapped = !lifeline::is_child_of(link.launcher);
        let shares_pids = !wrapped || pid_namespace() == header.pid_namespace.load(Relaxed);
        let holder = if shares_pids { std::process::id() } else { 0 };

        let next = |before: Occupancy| Occupancy { round: before.round + 1, inside: true, holder };
        let enter = |word| Some(Occupancy::unpack(word)).filter(|now| !now.inside).map(|now| next(now).pack());
        let occupancy = match link.slot().occupancy.fetch_update(SeqCst, SeqCst, enter) {
            Ok(word) => next(Occupancy::unpack(word)),
            Err(word) => {
                let holder = Occupancy::unpack(word).holder;
                let pid = i32::try_from(holder).ok().and_then(Pid::from_raw);
                let dead = shares_pids && pid.is_some_and(|pid| test_kill_process(pid) == Err(Errno::SRCH));
                return Err(if dead { Error::Abandoned(link.rank) } else { Error::Taken { rank: link.rank, holder } });
            }
        };
        let opens_round = header.round.fetch_max(occupancy.round, SeqCst) < occupancy.round;
        if opens_round || wrapped {
            link.ring();
        }
        if wrapped {
            lifeline::attach(link.bell.as_fd()).map_err(failed_to("start the thread that watches mpiexec"))?;
        }
        await_count(&header.admission, 1);
        // Until then a slow rank may still need the card that this round replaces.
        await_count(&header.departures, (occupancy.round - 1).saturating_mul(link.table.slots().len() as u32));
        Ok(Some(Self { link, occupancy, published: AtomicBool::new(false) }))
    }

    /// This process's rank in `MPI_COMM_WORLD`.
    pub fn rank(&self) -> u32 {
        self.link.rank
    }

    /// The number of ranks in the job.
    pub fn size(&self) -> u32 {
        self.link.table.size()
    }

    /// How many of them are on this host.
    fn seats(&self) -> u32 {
        self.link.table.slots().len() as u32
    }

    /// Whether some are on other hosts.
    pub fn is_spread(&self) -> bool {
        self.seats() < self.size()
    }

    /// A number for the host of each rank; none unless the job [`is_spread`](Self::is_spread).
    pub fn hosts(&self) -> Vec<u32> {
        self.link.table.hosts().iter().map(|host| host.load(Relaxed)).collect()
    }

    /// The slots of all hosts, if `mpiexec` knows of other hosts than this one. It then keeps names for them all.
    pub fn universe(&self) -> Option<u32> {
        self.link.universe()
    }

    /// Which of the programs on the command line this rank runs, from 0.
    #[doc(alias = "MPI_APPNUM")]
    pub fn app_number(&self) -> u32 {
        self.link.slot().app_number.load(Relaxed)
    }

    /// The process id of `mpiexec` or its agent, whose affinity mask holds all the CPUs that the job has on this host.
    pub fn launcher_pid(&self) -> u32 {
        self.link.launcher
    }

    /// Shows `card`, of at most [`MAX_CARD`] bytes, to the ranks of this host. A seat publishes once.
    pub fn publish(&self, card: &[u8]) -> Result<(), Error> {
        if card.len() > MAX_CARD {
            return Err(Error::CardTooLong { length: card.len(), room: MAX_CARD });
        }
        let slot = self.link.slot();
        if slot.occupancy.load(SeqCst) != self.occupancy.pack() {
            return Err(Error::Left(self.rank()));
        }
        if self.published.swap(true, Relaxed) {
            return Err(Error::AlreadyPublished);
        }
        // A reader from an earlier round that sees any of the new bytes also sees the new round.
        slot.card_round.store(self.occupancy.round, Relaxed);
        fence(SeqCst);
        slot.card.store(card);
        self.settle();
        Ok(())
    }

    /// The card of a rank of this host. Sleeps until that rank has published, or has left without a card.
    pub fn card(&self, rank: u32) -> Result<Vec<u8>, Error> {
        let slot = self.link.table.slot(rank).ok_or(Error::NoSuchRank { rank, size: self.size() })?;
        await_count(&slot.settled_round, self.occupancy.round);
        let card = slot.card.load();
        fence(SeqCst);
        if slot.card_round.load(Relaxed) == self.occupancy.round { Ok(card) } else { Err(Error::Left(rank)) }
    }

    /// In a job that is spread, sets one of this rank's [`NOTICES`](crate::NOTICES) to at most
    /// [`MAX_NOTICE`](crate::MAX_NOTICE) bytes. All ranks see it after the next [`fence`](Self::fence).
    pub fn post(&self, which: usize, bytes: &[u8]) {
        if let Some(notice) = self.link.table.notice(self.rank(), which) {
            notice.store(bytes);
            self.link.slot().posted.fetch_or(1 << which, SeqCst);
        }
    }

    /// What a rank has last posted. It must not post that notice again while others read it.
    pub fn notice(&self, rank: u32, which: usize) -> Vec<u8> {
        self.link.table.notice(rank, which).map(|notice| notice.load()).unwrap_or_default()
    }

    /// Waits for the living ranks of all hosts. It may call a function meanwhile, once in some time.
    pub fn fence(&self, meanwhile: Option<(&dyn Fn(), Duration)>) {
        let header = self.link.table.header();
        let own = self.link.slot().arrivals.fetch_add(1, SeqCst) + 1;
        let is_last = (header.arrivals.fetch_add(1, SeqCst) + 1).is_multiple_of(self.seats());
        if is_last || self.tolerates_faults() {
            self.link.ring();
        }
        let nap = meanwhile.and_then(|(_, nap)| futex::Timespec::try_from(nap).ok());
        while let seen = header.fences.load(SeqCst)
            && seen < own
        {
            meanwhile.inspect(|(work, _)| work());
            // Each way that this can end means "look again".
            _ = futex::wait(&header.fences, futex::Flags::empty(), seen, nap.as_ref());
        }
    }

    /// Has `mpiexec` do something with a name, and gives the value that it had.
    pub fn ask(&self, query: &Query) -> Option<Vec<u8>> {
        self.link.ask(Some(self.rank()), query)
    }

    /// Whether the job outlives its ranks.
    pub fn tolerates_faults(&self) -> bool {
        self.link.tolerates_faults()
    }

    /// In such a job, says that no rank needs another in order to start MPI any more. Until then a death ends the job.
    pub fn note_started(&self) {
        if self.link.table.header().started_round.fetch_max(self.occupancy.round, SeqCst) < self.occupancy.round {
            self.link.ring();
        }
    }

    /// Sleeps until more ranks have died than are `known`, and gives the further ones.
    pub fn await_deaths(&self, known: usize) -> Vec<u32> {
        let count = &self.link.table.header().deaths;
        await_count(count, known as u32 + 1);
        let dead = self.link.table.dead().iter().take(count.load(SeqCst) as usize);
        dead.skip(known).map(|rank| rank.load(Relaxed)).collect()
    }

    /// In such a job, has `mpiexec` print a message and end some other ranks once this one has exited.
    pub fn abort_part(&self, ranks: impl Iterator<Item = u32>, code: i32, message: &str) {
        ranks.filter_map(|rank| self.link.table.doomed().get(rank as usize)).for_each(|word| word.store(1, Relaxed));
        let slot = self.link.slot();
        slot.abort_code.store(code.cast_unsigned(), Relaxed);
        slot.statement.store(message.as_bytes());
        slot.answered.store(ABORTED, SeqCst);
    }

    /// Records that `MPI_Finalize` is done, so that the process may exit. Further calls do nothing.
    pub fn leave(&self) {
        let left = Occupancy { inside: false, ..self.occupancy };
        if self.link.slot().occupancy.compare_exchange(self.occupancy.pack(), left.pack(), SeqCst, SeqCst).is_err() {
            return;
        }
        if !self.published.swap(true, Relaxed) {
            self.settle();
        }
        let departures = &self.link.table.header().departures;
        if (departures.fetch_add(1, SeqCst) + 1).is_multiple_of(self.seats()) {
            wake_all(departures);
        }
    }

    /// Has `mpiexec` end the job, print the first 16 KiB of `message`, and exit with `code`.
    ///
    /// Only the first call in a job counts. The caller then exits by itself, and has a second to flush its output.
    pub fn abort(&self, code: i32, message: &str) {
        self.link.abort(code, message);
    }

    /// How many times `mpiexec` has asked what the ranks wait for.
    pub fn inquiry(&self) -> u32 {
        self.link.table.header().inquiry.load(SeqCst)
    }

    /// Answers an [`inquiry`](Self::inquiry).
    pub fn testify(&self, inquiry: u32, statement: &Statement) {
        self.link.slot().statement.store(&statement.encode());
        self.link.slot().answered.store(inquiry, SeqCst);
    }

    /// Leaves the lines that `mpiexec` is to print with this rank's death. A signal handler may call it.
    pub fn leave_backtrace(&self, mut lines: &[u8]) {
        while lines.len() > MAX_STATEMENT {
            lines = &lines[..lines.iter().rposition(|&byte| byte == b'\n').unwrap_or(0)];
        }
        self.link.slot().statement.store(lines);
        self.link.slot().answered.store(CRASHED, SeqCst);
    }

    /// Has `mpiexec` fail the job once that has run to its end, since a mistake has been reported.
    pub fn count_mistake(&self) {
        self.link.table.header().mistakes.fetch_add(1, SeqCst);
    }

    fn settle(&self) {
        let settled = &self.link.slot().settled_round;
        settled.fetch_max(self.occupancy.round, SeqCst);
        wake_all(settled);
    }
}

/// [`Seat::abort`] for a process that has no seat. Gives `false` if there is no `mpiexec` to print the message.
pub fn abort_unseated(code: i32, message: &str) -> bool {
    Link::from_environment().ok().flatten().map(|link| link.abort(code, message)).is_some()
}

/// The job whose rank has spawned the one that this process is to run.
#[derive(Debug)]
pub struct Parent(Link);

impl Parent {
    /// `None` if Keel's `mpiexec` has not started that job.
    pub fn find() -> Option<Self> {
        Link::from_environment().ok()?.map(Self)
    }

    /// Has its `mpiexec` wait for a process that it is about to adopt, and gives the process id of that `mpiexec`.
    pub fn report_spawned(&self, pid: u32) -> u32 {
        self.0.ring_with(SPAWNED | pid);
        self.0.launcher
    }

    /// As [`Seat::universe`].
    pub fn universe(&self) -> Option<u32> {
        self.0.universe()
    }

    /// As [`Seat::ask`].
    pub fn ask(&self, query: &Query) -> Option<Vec<u8>> {
        self.0.ask(None, query)
    }

    /// As [`Seat::tolerates_faults`].
    pub fn tolerates_faults(&self) -> bool {
        self.0.tolerates_faults()
    }
}
