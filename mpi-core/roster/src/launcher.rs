//! The side of the roster that `mpiexec` holds.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::fs::{MemfdFlags, OFlags, SealFlags, fcntl_add_seals, fcntl_setfl, fstat, ftruncate, memfd_create};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::rand::{GetRandomFlags, getrandom};

use crate::Statement;
use crate::error::{Error, failed_to};
use crate::link::{SPAWNED, Ticket, pid_namespace};
use crate::table::{ABORT_WRITTEN, CRASHED, Occupancy, Slot, Table, VERSION, wake_all};

/// The roster of one job. Every process that is started while it exists inherits two descriptors.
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

impl Roster {
    /// Makes the roster for a job whose programs have these numbers of ranks.
    pub fn new(counts: &[u32]) -> Result<Self, Error> {
        let size = counts.iter().copied().fold(0, u32::saturating_add);
        let memory = memfd_create("keel-roster", MemfdFlags::ALLOW_SEALING).map_err(failed_to("make the roster"))?;
        ftruncate(&memory, Table::length_for(size)).map_err(failed_to("size the roster"))?;
        fcntl_add_seals(&memory, SealFlags::SHRINK | SealFlags::GROW).map_err(failed_to("seal the roster"))?;
        let table = Table::map(memory.as_fd())?;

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
        let numbers = (0..).zip(counts).flat_map(|(number, &count)| std::iter::repeat_n(number, count as usize));
        table.slots().iter().zip(numbers).for_each(|(slot, number)| slot.app_number.store(number, Relaxed));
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

    /// Becomes readable when a rank opens a round, enters MPI under a wrapper, or aborts.
    pub fn bell(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }

    /// Takes some of the ranks that have rung; the bell stays readable if there are more. Never sleeps.
    pub fn answer(&self) -> Vec<u32> {
        let mut rings = [0; 1024];
        let length = rustix::io::read(&self.bell, &mut rings).unwrap_or(0);
        let ranks = rings[..length].as_chunks().0.iter().map(|&ring| u32::from_ne_bytes(ring));
        self.spawned().extend(ranks.clone().filter_map(|ring| ring.checked_sub(SPAWNED)));
        ranks.filter(|&rank| (rank as usize) < self.table.slots().len()).collect()
    }

    /// The processes that [`answer`](Self::answer) has heard of from [`report_spawned`](crate::report_spawned).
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
    /// If the job has no such rank.
    pub fn attendance(&self, rank: u32) -> Attendance {
        let word = self.table.slots()[rank as usize].occupancy.load(SeqCst);
        let Occupancy { round, inside, holder } = Occupancy::unpack(word);
        Attendance { round, inside, holder: (holder != 0).then_some(holder) }
    }

    /// Asks the ranks what they wait for. Those that wait in MPI answer within a sleep.
    pub fn inquire(&self) {
        self.table.header().inquiry.fetch_add(1, SeqCst);
    }

    /// Each rank's answer to the last [`inquire`](Self::inquire), if it has given one.
    pub fn statements(&self) -> Vec<Option<Statement>> {
        let inquiry = self.table.header().inquiry.load(SeqCst);
        let answer =
            |slot: &Slot| (slot.answered.load(SeqCst) == inquiry).then(|| Statement::decode(&slot.statement.load()));
        self.table.slots().iter().map(answer).collect()
    }

    /// The lines that a rank has left as it crashed.
    pub fn backtrace(&self, rank: u32) -> Option<String> {
        let slot = self.table.slots().get(rank as usize).filter(|slot| slot.answered.load(SeqCst) == CRASHED)?;
        Some(String::from_utf8_lossy(&slot.statement.load()).into_owned())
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
