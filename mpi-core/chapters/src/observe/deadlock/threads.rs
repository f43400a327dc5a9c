//! Whether a thread of this process may yet call MPI.

use std::collections::BTreeSet;
use std::fs;

use mpi_base::Guarded;
use mpi_engine::Engine;

use crate::runtime::{self, ThreadLevel};

pub(super) type Tid = i32;

const OWN_NAMES: [&str; 7] =
    ["keel-progress", "keel-batch", "keel-lifeline", "keel-watch", "keel-name", "keel-deaths", "keel-recovery"];

/// Those that native libraries have started as MPI did.
static NATIVE: Guarded<BTreeSet<Tid>> = Guarded::new(BTreeSet::new());

pub(super) fn this() -> Tid {
    rustix::thread::gettid().as_raw_pid()
}

fn all() -> Option<BTreeSet<Tid>> {
    fs::read_dir("/proc/self/task").ok()?.map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect()
}

fn is_alone() -> bool {
    // The folder has a link for itself, one for its parent, and one for each thread.
    rustix::fs::stat("/proc/self/task").is_ok_and(|folder| folder.st_nlink == 3)
}

/// Notes the threads that `start` starts, where no other thread could have.
pub(crate) fn noting_native<T>(start: impl FnOnce() -> T) -> T {
    let (was_alone, started) = (is_alone(), start());
    if was_alone && !is_alone() {
        discount_other_threads();
    }
    started
}

/// Notes that the other threads which the process has now will never call MPI, nor end a wait.
pub fn discount_other_threads() {
    NATIVE.lock().extend(all().into_iter().flatten().filter(|&thread| thread != this()));
}

/// Whether a line of `/proc/TID/syscall` is a wait that only another thread of this process can end.
///
/// Joining one is. Any other wait for a private futex could end by a signal handler's hand, so it counts only if the
/// program has said that it has no threads that call MPI.
fn is_parked(call: &str, threads: &BTreeSet<Tid>, may_call: bool) -> bool {
    let mut words = call.split(' ');
    let is_futex = words.next() == Some(&libc::SYS_futex.to_string());
    let arguments: Vec<_> =
        words.take(4).filter_map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok()).collect();
    let [_, operation, expected, 0] = arguments[..] else { return false };
    let is_wait = [libc::FUTEX_WAIT, libc::FUTEX_WAIT_BITSET].contains(&(operation as i32 & libc::FUTEX_CMD_MASK));
    let is_private = operation as i32 & libc::FUTEX_PRIVATE_FLAG != 0;
    is_futex && is_wait && if is_private { !may_call } else { threads.contains(&(expected as Tid)) }
}

/// The threads that must all be waiting in MPI; `None` if that cannot be told.
fn callers() -> Option<BTreeSet<Tid>> {
    let level = runtime::highest_thread_level();
    let is_one_at_a_time =
        matches!(level, ThreadLevel::Funneled | ThreadLevel::Serialized) && !Engine::has_had_threads();
    if is_one_at_a_time || is_alone() {
        return Some([this()].into());
    }
    let (threads, native) = (all()?, NATIVE.lock());
    let may_call = level == ThreadLevel::Multiple || Engine::has_had_threads();
    let is_caller = |thread: &Tid| {
        let read = |file| fs::read_to_string(format!("/proc/self/task/{thread}/{file}")).unwrap_or_default();
        let is_ours = || native.contains(thread) || OWN_NAMES.contains(&read("comm").trim());
        *thread == this() || !(is_ours() || is_parked(&read("syscall"), &threads, may_call))
    };
    Some(threads.iter().copied().filter(is_caller).collect())
}

pub(super) struct Sleepers {
    callers: BTreeSet<Tid>,
    /// Those that have looked for work in this round.
    looked: BTreeSet<Tid>,
}

impl Sleepers {
    pub const fn new() -> Self {
        Self { callers: BTreeSet::new(), looked: BTreeSet::new() }
    }

    /// Whether this thread's look ends a round. `None` if threads have come or gone, and so may have done anything.
    pub fn note_look(&mut self) -> Option<bool> {
        let callers = callers()?;
        if callers != self.callers {
            *self = Self { callers, looked: BTreeSet::new() };
            return None;
        }
        self.looked.insert(this());
        let has_ended = self.callers.is_subset(&self.looked);
        self.looked.retain(|_| !has_ended);
        Some(has_ended)
    }
}
