//! The buffers that operations are using: none may overlap one that is written, and the program must leave them alone.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::sync::LazyLock;

use iset::IntervalMap;
use mpi_base::{Guarded, settings, system};
use mpi_engine::Engine;
use mpi_memory::Buffer;
use twox_hash::XxHash3_64;

use super::finding::Finding;
use crate::observe::data::{Use, blocks_of};
use crate::observe::origin::Origin;
use crate::runtime::{self, ThreadLevel};

/// Overlaps are looked for among so many blocks of each buffer.
pub(super) const MOST_BLOCKS: usize = 1024;
/// Each call looks at the starts of the newest buffers that are being written.
const MOST_SEALS: usize = 16;
const SEALED_BYTES: usize = 1024;
/// `free` may give a block of this size back to the kernel, and reading it would then crash.
const MAY_BE_UNMAPPED: usize = 64 << 10;

/// The start of a buffer that is being written, as it was when the last call returned.
struct Seal {
    buffer: Buffer,
    digest: Option<u64>,
}

#[derive(Default)]
struct Ledger {
    next: u64,
    origins: HashMap<u64, Origin>,
    /// The loans that have overlapped another. That explains any change in their buffers.
    reported: BTreeSet<u64>,
    /// The loans of each block that is read, and of each that is written.
    blocks: [IntervalMap<usize, BTreeSet<u64>>; 2],
    /// By their loans, and their places in those.
    seals: BTreeMap<(u64, usize), Seal>,
}

static LEDGER: LazyLock<Guarded<Ledger>> = LazyLock::new(Guarded::default);

/// The buffers of one operation, from its start to its end.
pub(in crate::observe) struct Loan {
    id: u64,
    origin: Origin,
    /// Each with whether it is written.
    blocks: Vec<(Range<usize>, bool)>,
    /// Those that are only read, each with a digest of what it held at the start.
    sources: Vec<(Buffer, Option<u64>)>,
}

/// That of the first `len` bytes; `None` if the buffer is gone.
fn digest_of(buffer: &Buffer, len: usize) -> Option<u64> {
    if buffer.len() >= MAY_BE_UNMAPPED && buffer.address().is_some_and(|first| !system::is_mapped(first.addr())) {
        return None;
    }
    let mut piece = vec![0; len.min(64 << 10)];
    Some((0..len).step_by(piece.len().max(1)).fold(0, |digest, start| {
        let piece = &mut piece[..(len - start).min(64 << 10)];
        buffer.read_at(start, piece);
        XxHash3_64::oneshot_with_seed(digest, piece)
    }))
}

/// Whether MPI writes to the program's memory only during that program's one call at a time.
fn writes_only_in_calls() -> bool {
    static HAS_THREAD: LazyLock<bool> = LazyLock::new(|| settings::has_progress_thread().unwrap_or(true));
    let has_others = Engine::has_had_threads() || Engine::all().any(Engine::has_network);
    !has_others && !*HAS_THREAD && runtime::highest_thread_level() != ThreadLevel::Multiple
}

impl Ledger {
    /// Adds a block, and gives a call that it is in conflict with, and whether that writes.
    fn add(&mut self, id: u64, block: Range<usize>, writes: bool) -> Option<(Origin, bool)> {
        let user =
            |written: bool| Some((*self.blocks[usize::from(written)].values(block.clone()).next()?.first()?, written));
        let conflict = user(true).or_else(|| user(false).filter(|_| writes));
        self.blocks[usize::from(writes)].entry(block).or_default().insert(id);
        let (other, written) = conflict?;
        self.reported.extend([id, other]);
        Some((self.origins[&other].clone(), written))
    }
}

impl Loan {
    /// With `outlasts_call`, the program gets the chance to change the buffers, so that is watched too.
    pub fn take(origin: &Origin, buffers: &[(Buffer, Use)], outlasts_call: bool) -> Self {
        let used = || buffers.iter().filter(|(buffer, _)| !buffer.is_empty());
        let each_block = |(buffer, how): &(Buffer, Use)| {
            let writes = *how != Use::Read;
            blocks_of(buffer, MOST_BLOCKS).into_iter().map(move |block| (block, writes))
        };
        let blocks: Vec<_> = used().flat_map(each_block).collect();
        let sources = used().filter(|(_, how)| outlasts_call && *how == Use::Read);
        let sources = sources.map(|(buffer, _)| (buffer.clone(), digest_of(buffer, buffer.len()))).collect();
        let written = used().filter(|(buffer, how)| *how != Use::Read && !buffer.is_on_gpu());
        let written = written.take(if outlasts_call && writes_only_in_calls() { MOST_SEALS } else { 0 });

        let mut ledger = LEDGER.lock();
        let id = ledger.next;
        ledger.next += 1;
        ledger.origins.insert(id, origin.clone());
        let mut conflict = None;
        for (block, writes) in &blocks {
            let other = ledger.add(id, block.clone(), *writes);
            conflict = conflict.or(other.map(|other| (other, block.start, *writes)));
        }
        let seal = |(index, (buffer, _)): (usize, &(Buffer, Use))| {
            ((id, index), Seal { buffer: buffer.clone(), digest: None })
        };
        ledger.seals.extend(written.enumerate().map(seal));
        while ledger.seals.len() > MOST_SEALS {
            ledger.seals.pop_first();
        }
        drop(ledger);
        if let Some(((other, other_writes), address, writes)) = conflict {
            let verb = |writes| if writes { "writes" } else { "reads" };
            Finding::new("two buffers overlap while they are in use")
                .by_this_rank(&other, &format!("{} the one", verb(other_writes)))
                .by_this_rank(origin, &format!("{} the other, at {address:#x}", verb(writes)))
                .report("Give each its own memory, or complete the first operation before the second starts.");
        }
        Self { id, origin: origin.clone(), blocks, sources }
    }

    /// Ends it, since a call completes its operation.
    pub fn end(self, completer: &Origin) {
        let has_changed = self.sources.iter().any(|(buffer, before)| digest_of(buffer, buffer.len()) != *before);
        if has_changed && !LEDGER.lock().reported.contains(&self.id) {
            Finding::new("a buffer has changed while MPI was reading it")
                .by_this_rank(&self.origin, "starts to read it")
                .by_this_rank(completer, "completes that, and finds other data")
                .report("Leave the buffer alone until the operation is complete, or pass a copy.");
        }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let mut ledger = LEDGER.lock();
        for (block, writes) in self.blocks.drain(..) {
            let blocks = &mut ledger.blocks[usize::from(writes)];
            if blocks.get_mut(block.clone()).is_some_and(|loans| loans.remove(&self.id) && loans.is_empty()) {
                blocks.remove(block);
            }
        }
        ledger.origins.remove(&self.id);
        ledger.reported.remove(&self.id);
        ledger.seals.retain(|&(id, _), _| id != self.id);
    }
}

impl Seal {
    fn read(&self) -> Option<u64> {
        digest_of(&self.buffer, self.buffer.len().min(SEALED_BYTES))
    }
}

/// As a call returns: notes what the buffers hold that operations are writing.
pub(super) fn seal() {
    let mut ledger = LEDGER.lock();
    if !ledger.seals.is_empty() && !writes_only_in_calls() {
        ledger.seals.clear();
    }
    ledger.seals.values_mut().for_each(|seal| seal.digest = seal.read());
}

/// As the next call begins: only the program can have changed those since.
pub(super) fn inspect_seals(next: &Origin) {
    let ledger = LEDGER.lock();
    let broken = ledger.seals.iter().filter(|(_, seal)| seal.digest.is_some() && seal.read() != seal.digest);
    let broken: Vec<_> = broken.map(|((id, _), _)| ledger.origins[id].clone()).collect();
    drop(ledger);
    for origin in broken {
        Finding::new("a buffer has changed while MPI was writing it")
            .by_this_rank(&origin, "starts to write it")
            .by_this_rank(next, "is the first call after the program's change")
            .report("Leave the buffer alone until the operation is complete.");
    }
}
