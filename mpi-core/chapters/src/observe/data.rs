//! The data of a call, as the tools see it.

use std::ops::Range;
use std::sync::Arc;

use mpi_memory::{Buffer, Run, TypeMap};

/// A buffer with the type of its values.
#[derive(Clone)]
pub struct Typed {
    /// The bytes.
    pub buffer: Buffer,
    /// `None` if there are none, and the datatype is null.
    pub map: Option<Arc<TypeMap>>,
}

/// What an operation does to a buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    /// It only reads it.
    Read,
    /// It writes all of it.
    Write,
    /// It writes as much as its message has.
    Receive,
}

/// The places of a run's blocks, if the first is at `first`.
pub(super) fn blocks_of_run(first: usize, run: Run) -> impl Iterator<Item = Range<usize>> {
    let start = move |index: usize| first.wrapping_add_signed(run.stride.wrapping_mul(index as isize));
    (0..run.count).map(start).map(move |start| start..start.saturating_add(run.len)).filter(|block| !block.is_empty())
}

/// The addresses of a buffer's first blocks. A GPU's count only if they are contiguous.
pub(super) fn blocks_of(buffer: &Buffer, most: usize) -> Vec<Range<usize>> {
    let mut blocks = Vec::new();
    let mut add = |first: *mut u8, run| blocks.extend(blocks_of_run(first.addr(), run).take(most - blocks.len()));
    match buffer.location() {
        Some(first) => add(first, Run { offset: 0, len: buffer.len(), count: 1, stride: 0 }),
        None if buffer.is_on_gpu() => {}
        None => buffer.for_each_run(0, buffer.len(), add),
    }
    blocks
}
