//! The side of the roster that `mpiexec` holds.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustix::fs::{MemfdFlags, OFlags, SealFlags, fcntl_add_seals, fcntl_setfl, fstat, ftruncate, memfd_create};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::rand::{GetRandomFlags, getrandom};
use serde::{Deserialize, Serialize};

use crate::Statement;
use crate::desk::Query;
use crate::error::{Error, failed_to};
use crate::link::{SPAWNED, Ticket, pid_namespace};
use crate::table::{ABORT_WRITTEN, ABORTED, CRASHED, NOTICES, Occupancy, Slot, Table, VERSION, wake_all};

/// Who sits where.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Seating {
    /// The ranks of this host in their order, each with the number of its program.
    pub ranks: Vec<(u32, u32)>,
    /// A number for the host of each rank of the job; empty if all are on this one.
    pub hosts: Arc<[u32]>,
    /// What [`Seat::universe`](crate::Seat::universe) gives.
    pub universe: Option<u32>,
    /// Whether the job outlives its ranks.
    pub tolerates_faults: bool,
}

impl Seating {
    /// The number of ranks in the job.
    pub fn size(&self) -> usize {
        self.hosts.len().max(self.ranks.len())
    }
}

/// What a rank has [posted](crate::Seat::post).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Notice {
    rank: u32,
    which: usize,
    bytes: Vec<u8>,
}

/// The roster of one job on one host. Every process that is started while it exists inherits two descriptors.
#[derive(Debug)]
pub struct Roster {
    table: Table,
    ticket: Ticket,
    bell: OwnedFd,
    _inherited: [OwnedFd; 2],
    spawned: Mutex<Vec<u32>>,
}

/// Where a rank stands.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Attendance {
    /// How many times the rank has entered MPI.
    pub round: u32,
    /// Whether it is inside MPI now.
    pub inside: bool,
    /// The process that entered last, if that is in the launcher's PID namespace.
    pub holder: Option<u32>,
}

/// A rank's request to end the job.
#[derive(Debug)]
#[non_exhaustive]
pub struct Abort {
    /// The rank that asked first.
    pub rank: u32,
    /// Its error code.
    pub code: i32,
    /// What it wants the user to read.
    pub message: String,
}

/// What a rank has asked for by [`Seat::abort_part`](crate::Seat::abort_part).
#[derive(Debug)]
#[non_exhaustive]
pub struct PartialAbort {
    /// Its error code.
    pub code: i32,
    /// What it wants the user to read.
    pub message: String,
    /// The ranks that it wants ended, and those that others of its host do.
    pub ranks: Vec<u32>,
}

impl Roster {
    /// Makes the roster.
    pub fn new(seating: &Seating) -> Result<Self, Error> {
        let (size, seats) = (seating.size(), seating.ranks.len());
        let memory = memfd_create("keel-roster", MemfdFlags::ALLOW_SEALING).map_err(failed_to("make the roster"))?;
        ftruncate(&memory, Table::length_for(size, seats) as u64).map_err(failed_to("size the roster"))?;
        fcntl_add_seals(&memory, SealFlags::SHRINK | SealFlags::GROW).map_err(failed_to("seal the roster"))?;
        let mut table = Table::map(memory.as_fd())?;
        table.header().size.store(size as u32, Relaxed);
        table.header().seats.store(seats as u32, Relaxed);
        table.lay_out()?;

        let (bell, pull) = pipe_with(PipeFlags::CLOEXEC).map_err(failed_to("make the roster's pipe"))?;
        fcntl_setfl(&bell, OFlags::NONBLOCK)
            .and_then(|()| fcntl_setfd(&pull, FdFlags::empty()))
            .map_err(failed_to("set up the roster's pipe"))?;

        let mut cookie = [0; 8];
        getrandom(&mut cookie, GetRandomFlags::empty()).map_err(failed_to("draw the job's cookie"))?;
        let inode = |file: &OwnedFd| fstat(file).map(|stat| stat.st_ino).map_err(failed_to("identify the roster"));
        let ticket = Ticket {
            launcher: std::process::id(),
            descriptor: memory.as_raw_fd().cast_unsigned(),
            inode: inode(&memory)?,
            cookie: u64::from_ne_bytes(cookie),
        };

        let header = table.header();
        header.cookie.store(ticket.cookie, Relaxed);
        header.version.store(VERSION, Relaxed);
        header.bell_descriptor.store(pull.as_raw_fd().cast_unsigned(), Relaxed);
        header.bell_inode.store(inode(&pull)?, Relaxed);
        header.pid_namespace.store(pid_namespace(), Relaxed);
        header.admission.store(1, Relaxed);
        header.universe.store(seating.universe.unwrap_or(0), Relaxed);
        header.tolerates_faults.store(seating.tolerates_faults.into(), Relaxed);
        for (slot, &(rank, app_number)) in table.slots().iter().zip(&seating.ranks) {
            slot.rank.store(rank, Relaxed);
            slot.app_number.store(app_number, Relaxed);
        }
        table.hosts().iter().zip(&*seating.hosts).for_each(|(place, &host)| place.store(host, Relaxed));
        Ok(Self { table, ticket, bell, _inherited: [memory, pull], spawned: Mutex::default() })
    }

    /// The value that ranks need in [`TICKET_VARIABLE`](crate::TICKET_VARIABLE).
    pub fn ticket(&self) -> String {
        self.ticket.to_string()
    }

    /// Has ranks wait in [`Seat::take`](crate::Seat::take), or lets them go on.
    pub fn hold_ranks(&self, holds: bool) {
        let admission = &self.table.header().admission;
        admission.store((!holds).into(), SeqCst);
        wake_all(admission);
    }

    /// Becomes readable when a rank opens a round, enters MPI under a wrapper, completes a fence, has a query, or aborts.
    pub fn bell(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }

    /// Takes some of the ranks that have rung; the bell stays readable if there are more. Never sleeps.
    pub fn answer(&self) -> Vec<u32> {
        let mut rings = [0; 1024];
        let length = rustix::io::read(&self.bell, &mut rings).unwrap_or(0);
        let ranks = rings[..length].as_chunks().0.iter().map(|&ring| u32::from_ne_bytes(ring));
        self.spawned().extend(ranks.clone().filter_map(|ring| ring.checked_sub(SPAWNED)));
        ranks.filter(|&rank| self.table.slot(rank).is_some()).collect()
    }

    /// The processes that [`answer`](Self::answer) has heard of from [`Parent::report_spawned`](crate::Parent::report_spawned).
    pub fn spawned(&self) -> MutexGuard<'_, Vec<u32>> {
        self.spawned.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The latest round that any rank has entered; 0 while none has.
    pub fn round(&self) -> u32 {
        self.table.header().round.load(SeqCst)
    }

    /// Where `rank` stands.
    ///
    /// # Panics
    /// If this host has no such rank.
    pub fn attendance(&self, rank: u32) -> Attendance {
        let word = self.table.slot(rank).expect("the rank is on this host").occupancy.load(SeqCst);
        let Occupancy { round, inside, holder } = Occupancy::unpack(word);
        Attendance { round, inside, holder: (holder != 0).then_some(holder) }
    }

    /// Notes that a rank has entered or left another MPI, which takes no seat.
    pub fn stand_in(&self, rank: u32, inside: bool) {
        let round = self.attendance(rank).round + u32::from(inside);
        let word = Occupancy { round, inside, holder: 0 }.pack();
        self.table.slot(rank).into_iter().for_each(|slot| slot.occupancy.store(word, SeqCst));
        self.table.header().round.fetch_max(round, SeqCst);
    }

    /// Whether the job tolerates faults, and a rank of this host [has started](crate::Seat::note_started) its latest round.
    pub fn has_started(&self) -> bool {
        self.table.header().started_round.load(SeqCst) >= self.round().max(1)
    }

    /// Tells the ranks of this host that some of any host have died. None may be named twice.
    pub fn announce_deaths(&self, ranks: &[u32]) {
        let header = self.table.header();
        let known = header.deaths.load(SeqCst) as usize;
        for (place, &rank) in self.table.dead().iter().skip(known).zip(ranks) {
            place.store(rank, Relaxed);
            self.table.slot(rank).into_iter().for_each(|slot| slot.is_dead.store(1, SeqCst));
        }
        header.deaths.store((known + ranks.len()) as u32, SeqCst);
        wake_all(&header.deaths);
        header.clear_desk(|rank| self.is_dead(rank));
    }

    /// Whether the death of a rank of this host has been announced.
    pub fn is_dead(&self, rank: u32) -> bool {
        self.table.slot(rank).is_some_and(|slot| slot.is_dead.load(SeqCst) != 0)
    }

    /// Whether this host has living ranks, and all wait in a [fence](crate::Seat::fence).
    pub fn is_at_fence(&self) -> bool {
        let fences = self.table.header().fences.load(SeqCst);
        let mut living = self.table.slots().iter().filter(|slot| slot.is_dead.load(SeqCst) == 0).peekable();
        living.peek().is_some() && living.all(|slot| slot.arrivals.load(SeqCst) > fences)
    }

    /// What they have posted since the last call.
    pub fn take_notices(&self) -> Vec<Notice> {
        let of_slot = |slot: &Slot| {
            let (rank, posted) = (slot.rank.load(Relaxed), slot.posted.swap(0, SeqCst));
            let notice = move |which| Some(Notice { rank, which, bytes: self.table.notice(rank, which)?.load() });
            (0..NOTICES).filter(move |which| posted >> which & 1 == 1).filter_map(notice)
        };
        self.table.slots().iter().flat_map(of_slot).collect()
    }

    /// Shows them the notices of all hosts, and ends their fence.
    pub fn end_fence(&self, notices: &[Notice]) {
        for Notice { rank, which, bytes } in notices {
            self.table.notice(*rank, *which).into_iter().for_each(|notice| notice.store(bytes));
        }
        self.table.header().fences.fetch_add(1, SeqCst);
        wake_all(&self.table.header().fences);
    }

    /// Which rank has [asked](crate::Seat::ask) what. There is no other query until this one has its [`reply`](Self::reply).
    pub fn take_query(&self) -> Option<(Option<u32>, Query)> {
        self.table.header().take_query()
    }

    /// Gives the value that the name of the query had.
    pub fn reply(&self, answer: Option<&[u8]>) {
        self.table.header().reply(answer);
        self.table.header().clear_desk(|rank| self.is_dead(rank));
    }

    /// Asks the ranks what they wait for. Those that wait in MPI answer within a sleep.
    pub fn inquire(&self) {
        self.table.header().inquiry.fetch_add(1, SeqCst);
    }

    /// The answer of each rank of this host to the last [`inquire`](Self::inquire), if it has given one.
    pub fn statements(&self) -> Vec<Option<Statement>> {
        let inquiry = self.table.header().inquiry.load(SeqCst);
        let answer =
            |slot: &Slot| (slot.answered.load(SeqCst) == inquiry).then(|| Statement::decode(&slot.statement.load()));
        self.table.slots().iter().map(answer).collect()
    }

    /// The lines that a rank has left as it crashed.
    pub fn backtrace(&self, rank: u32) -> Option<String> {
        let slot = self.table.slot(rank).filter(|slot| slot.answered.load(SeqCst) == CRASHED)?;
        Some(String::from_utf8_lossy(&slot.statement.load()).into_owned())
    }

    /// What a rank has asked for as it ended a part of the job.
    pub fn partial_abort(&self, rank: u32) -> Option<PartialAbort> {
        let slot = self.table.slot(rank).filter(|slot| slot.answered.load(SeqCst) == ABORTED)?;
        let doomed = (0..).zip(self.table.doomed()).filter(|(_, word)| word.load(Relaxed) != 0);
        Some(PartialAbort {
            code: slot.abort_code.load(Relaxed).cast_signed(),
            message: String::from_utf8_lossy(&slot.statement.load()).into_owned(),
            ranks: doomed.map(|(rank, _)| rank).collect(),
        })
    }

    /// How many mistakes the ranks' checkers have reported.
    pub fn mistakes(&self) -> u32 {
        self.table.header().mistakes.load(SeqCst)
    }

    /// The first request to end the job, if there is one.
    pub fn abort(&self) -> Option<Abort> {
        let header = self.table.header();
        (header.abort_stage.load(SeqCst) == ABORT_WRITTEN).then(|| Abort {
            rank: header.abort_rank.load(Relaxed),
            code: header.abort_code.load(Relaxed).cast_signed(),
            message: String::from_utf8_lossy(&header.abort_message.load()).into_owned(),
        })
    }
}
