//! A stream, and the ways in which it copies between scattered blocks and packed bytes.
//!
//! Without a kernel, each run of blocks is one copy. With `copy.ptx`, the runs go into a table in pinned memory, and one
//! launch does all of that.

#![allow(unsafe_code)]

use gpu_safe::{Context, Error, Grid, Kernel, Memory, PinnedMemory, Rows, Stream};
use zerocopy::{Immutable, IntoBytes};

use crate::datatype::layout::Run;

/// The text of the kernel that a [`Batch`] takes.
pub const COPY: &str = include_str!("copy.ptx");
const MOST_ENTRIES: usize = 2048;
/// So a long run is spread over the GPU's processors.
const MOST_WORDS: usize = 1024;
const THREADS: std::ops::RangeInclusive<u32> = 32..=256;

/// Rows of equal width, as `copy.ptx` reads them.
#[derive(Clone, Copy, IntoBytes, Immutable)]
#[repr(C)]
struct Entry {
    from: usize,
    to: usize,
    from_pitch: isize,
    to_pitch: isize,
    /// The words of a row.
    width: u32,
    /// Those of all rows.
    words: u32,
    /// The bytes of a word.
    word: u32,
    _unused: u32,
}

const _: () = assert!(size_of::<Entry>() == 48);

pub struct Copier {
    pub stream: Stream,
    /// It is made for the first kernel.
    table: Option<PinnedMemory>,
}

impl Copier {
    pub fn new(context: &Context) -> Result<Self, Error> {
        Ok(Self { stream: context.stream()?, table: None })
    }

    /// Begins a batch. With a kernel, it first waits until no earlier one reads the table.
    pub fn batch<'a>(&'a mut self, context: &Context, kernel: Option<&'a Kernel>) -> Result<Batch<'a>, Error> {
        if kernel.is_some() {
            self.stream.synchronize()?;
            self.table = self.table.take().or_else(|| context.pinned(MOST_ENTRIES * size_of::<Entry>()).ok());
        }
        Ok(Batch { stream: &self.stream, kernel: kernel.zip(self.table.as_mut()), entries: 0, most_words: 0 })
    }
}

/// Copies that start as they are added, or at the latest with [`start`](Self::start).
pub struct Batch<'a> {
    stream: &'a Stream,
    kernel: Option<(&'a Kernel, &'a mut PinnedMemory)>,
    entries: usize,
    most_words: u32,
}

impl Batch<'_> {
    /// Adds the copy between a run of blocks that begins at `first`, and packed bytes. `INWARD` is into the blocks.
    ///
    /// # Safety
    /// As for [`Stream::start_copy`], for the blocks and for `packed`. A kernel is that of [`COPY`], lives as long, and
    /// can reach both.
    pub unsafe fn add<const INWARD: bool>(&mut self, first: *mut u8, run: Run, packed: *mut u8) -> Result<(), Error> {
        if self.kernel.is_none() {
            // SAFETY: the caller's promise passes on.
            return unsafe { self.start_copies::<INWARD>(first, run, packed) };
        }
        let bits = first.addr() | packed.addr() | run.len | if run.count > 1 { run.stride as usize } else { 0 };
        let word = [8, 4].into_iter().find(|&word| bits.is_multiple_of(word)).unwrap_or(1);
        let (width, longest) = (run.len / word, (MOST_WORDS / (run.len / word).max(1)).max(1));
        for row in (0..run.count).step_by(longest) {
            for column in (0..width).step_by(MOST_WORDS) {
                let block = first.wrapping_offset(run.stride.wrapping_mul(row as isize));
                let ends = [(block, run.stride), (packed.wrapping_add(row * run.len), run.len as isize)];
                let [to, from] = if INWARD { ends } else { [ends[1], ends[0]] };
                let (rows, width) = (longest.min(run.count - row), MOST_WORDS.min(width - column));
                let entry = Entry {
                    from: from.0.expose_provenance() + column * word,
                    to: to.0.expose_provenance() + column * word,
                    from_pitch: from.1,
                    to_pitch: to.1,
                    width: width as u32,
                    words: (rows * width) as u32,
                    word: word as u32,
                    _unused: 0,
                };
                self.push(entry)?;
            }
        }
        Ok(())
    }

    fn push(&mut self, entry: Entry) -> Result<(), Error> {
        if self.entries == MOST_ENTRIES {
            self.start().and_then(|()| self.stream.synchronize())?;
        }
        if let Some((_, table)) = &mut self.kernel {
            table[self.entries * size_of::<Entry>()..][..size_of::<Entry>()].copy_from_slice(entry.as_bytes());
        }
        (self.entries, self.most_words) = (self.entries + 1, self.most_words.max(entry.words));
        Ok(())
    }

    /// Starts what has not been started.
    pub fn start(&mut self) -> Result<(), Error> {
        let Some((kernel, table)) = self.kernel.as_ref().filter(|_| self.entries > 0) else { return Ok(()) };
        let threads = std::mem::take(&mut self.most_words).next_power_of_two().clamp(*THREADS.start(), *THREADS.end());
        let grid = Grid { blocks: std::mem::take(&mut self.entries) as u32, threads };
        // SAFETY: `add` vouches for the kernel and for each entry, and the table is written only while the stream is idle.
        unsafe { self.stream.launch(kernel, grid, &[table.address().expose_provenance() as u64]) }
    }

    /// # Safety
    /// As for [`add`](Self::add).
    unsafe fn start_copies<const INWARD: bool>(&self, first: *mut u8, run: Run, packed: *mut u8) -> Result<(), Error> {
        if run.count > 1 && (run.len as isize..=i32::MAX as isize).contains(&run.stride) {
            let (blocks, packed) = (Rows { first, pitch: run.stride as usize }, Rows { first: packed, pitch: run.len });
            let (from, to) = if INWARD { (packed, blocks) } else { (blocks, packed) };
            // SAFETY: the caller's promise passes on.
            match unsafe { self.stream.start_copy_2d(from, to, run.len, run.count) } {
                // The blocks lie in several allocations.
                Err(error) if error.is_invalid_value() => {}
                started => return started,
            }
        }
        (0..run.count).try_for_each(|index| {
            let block = first.wrapping_offset(run.stride.wrapping_mul(index as isize));
            let packed = packed.wrapping_add(index * run.len);
            let (from, to) = if INWARD { (packed, block) } else { (block, packed) };
            // SAFETY: this is one of the blocks, and its place in `packed`.
            unsafe { self.stream.start_copy(from, to, run.len) }
        })
    }
}
