//! The blocks that `MPI_Alloc_mem` gives on request, in memory that the other ranks of the host can map. A message from
//! there takes one copy.

#![allow(unsafe_code)]

use std::os::fd::OwnedFd;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::*;

use mpi_base::Guarded;
use rustix::process::{Resource, getrlimit};

use super::space::Space;
use crate::host::handover::Name;
use crate::host::layout::RankState;
use crate::host::segment::Segment;
use crate::job::Job;

/// Blocks that do not fit come from the C library.
const BYTES: usize = 1 << 30;
/// Of contiguous free memory, this much is kept, since fresh pages are slow. The rest goes back to the system.
const MOST_KEPT: usize = 64 << 20;

struct Heap {
    segment: Segment,
    /// Others open it through `/proc`.
    _file: OwnedFd,
    space: Guarded<Space>,
}

static HEAP: OnceLock<Option<Heap>> = OnceLock::new();

/// Where the address space is limited, it is the program's.
fn may_map() -> bool {
    getrlimit(Resource::As).current.is_none()
}

impl Heap {
    fn open(state: &RankState) -> Option<Self> {
        let (segment, file) = may_map().then(|| Segment::create(BYTES))?.ok()?;
        segment.hide_from_dumps();
        state.heap_name.iter().zip(Name::of(&file).ok()?.0).for_each(|(word, value)| word.store(value, Relaxed));
        state.heap_address.store(segment.address(0, 0).expose_provenance() as u64, Release);
        Some(Self { segment, _file: file, space: Guarded::new(Space::new(BYTES)) })
    }
}

/// A block that other ranks of this host can read directly, unless it is too short to gain, or there is no room.
pub fn allocate_shared(job: &Job, len: usize, alignment: usize) -> Option<*mut u8> {
    let page = rustix::param::page_size();
    if len <= super::EAGER_LIMIT || alignment > page || !job.shares_memory || job.host.ranks() == 1 {
        return None;
    }
    let heap = HEAP.get_or_init(|| Heap::open(&job.host.layout.rank_states[job.host.index])).as_ref()?;
    let block = heap.space.lock().take(len.checked_next_multiple_of(page)?)?;
    heap.segment.show_in_dumps(block.end);
    Some(heap.segment.address(block.start, len))
}

/// Frees the block at an address. False if [`allocate_shared`] has given none there.
///
/// # Safety
/// Nothing uses the block any more.
pub unsafe fn free_shared(address: usize) -> bool {
    let Some(heap) = HEAP.get().and_then(Option::as_ref) else { return false };
    let mut space = heap.space.lock();
    let Some(unused) = space.give_back(address.wrapping_sub(heap.segment.address(0, 0).addr())) else { return false };
    let unused = unused.start + MOST_KEPT..unused.end;
    if !unused.is_empty() {
        space.note_clean(&unused);
        // SAFETY: no block lies in the range, and none can be taken while the lock is held.
        unsafe { heap.segment.discard(unused) };
    }
    true
}

/// Another rank's heap, as this one maps it.
#[derive(Clone, Copy)]
pub(super) struct View(&'static Segment);

impl View {
    /// Where a rank's heap has the bytes at one of its addresses, if they are in it.
    pub fn offset(state: &RankState, address: u64, len: usize) -> Option<usize> {
        let base = Some(state.heap_address.load(Acquire)).filter(|&base| base != 0)?;
        Some(address.checked_sub(base)? as usize).filter(|&offset| offset <= BYTES && len <= BYTES - offset)
    }

    /// Maps the heap of a rank that has one, for the life of the process.
    pub fn open(state: &RankState) -> Option<Self> {
        let name = Name(state.heap_name.each_ref().map(|word| word.load(Relaxed)));
        let segment = Segment::map(may_map().then(|| name.open())??, BYTES).ok()?;
        segment.hide_from_dumps();
        Some(Self(Box::leak(Box::new(segment))))
    }

    /// Lends the bytes of a message whose RTS has come.
    pub fn read(self, offset: usize, len: usize, take: impl FnOnce(&[u8])) {
        // SAFETY: the range is mapped, and a sender leaves its buffer alone until the receiver has answered.
        take(unsafe { std::slice::from_raw_parts(self.0.address(offset, len), len) });
    }
}
