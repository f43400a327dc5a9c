//! Temporary memory. Large blocks are kept for reuse, since fresh pages cost more than the copy that fills them.

use std::alloc::{self, Layout};
use std::hint::black_box;
use std::ptr::NonNull;

use mpi_base::{Error, Guarded, Result, error};

/// Enough for any C type, and no more than `calloc` gives.
const ALIGNMENT: usize = 16;
const WORTH_KEEPING: std::ops::RangeInclusive<usize> = 32 << 10..=32 << 20;
const MOST_KEPT: usize = 4;
/// Up to this size, glibc's `malloc` takes no lock, where its `calloc` does.
const IN_THREAD_CACHE: usize = 1024;

static KEPT: Guarded<Vec<Block>> = Guarded::new(Vec::new());

/// An allocation whose bytes are all initialised.
struct Block {
    base: NonNull<u8>,
    layout: Layout,
}

// SAFETY: a block owns plain bytes, and lends no reference to them.
unsafe impl Send for Block {}
// SAFETY: as for `Send`.
unsafe impl Sync for Block {}

impl Block {
    fn zeroed(layout: Layout) -> Option<Self> {
        assert!(layout.size() > 0);
        // SAFETY: the size is not zero, and it writes just the new block.
        let base = unsafe {
            if layout.size() > IN_THREAD_CACHE {
                NonNull::new(alloc::alloc_zeroed(layout))?
            } else {
                // The compiler would make a `calloc` of the two.
                let base = NonNull::new(black_box(alloc::alloc(layout)))?;
                base.write_bytes(0, layout.size());
                base
            }
        };
        Some(Self { base, layout })
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: the global allocator gave it for this layout.
        unsafe { alloc::dealloc(self.base.as_ptr(), self.layout) }
    }
}

pub(super) struct Scratch(Option<Block>);

pub(super) fn exhausted(len: usize) -> Error {
    error!(NoMem, "cannot allocate {len} bytes of temporary memory; use smaller messages or fewer ranks a host")
}

impl Scratch {
    pub fn new(len: usize) -> Result<Self> {
        if WORTH_KEEPING.contains(&len) {
            let mut kept = KEPT.lock();
            if let Some(index) = kept.iter().rposition(|block| (len..=4 * len).contains(&block.layout.size())) {
                return Ok(Self(Some(kept.remove(index))));
            }
        }
        let layout = Layout::from_size_align(len.max(ALIGNMENT), ALIGNMENT).map_err(|_| exhausted(len))?;
        Block::zeroed(layout).map(|block| Self(Some(block))).ok_or_else(|| exhausted(len))
    }

    /// `None` for no bytes, which are no allocation.
    pub fn adopting(bytes: Box<[u8]>) -> Option<Self> {
        let layout = Some(Layout::for_value(&*bytes)).filter(|layout| layout.size() > 0)?;
        Some(Self(Some(Block { base: NonNull::from(Box::leak(bytes)).cast(), layout })))
    }

    pub fn base(&self) -> *mut u8 {
        self.0.as_ref().map_or(std::ptr::null_mut(), |block| block.base.as_ptr())
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let suits = |block: &Block| WORTH_KEEPING.contains(&block.layout.size()) && block.layout.align() == ALIGNMENT;
        if let Some(block) = self.0.take().filter(suits) {
            let mut kept = KEPT.lock();
            if kept.len() == MOST_KEPT {
                kept.remove(0);
            }
            kept.push(block);
        }
    }
}
