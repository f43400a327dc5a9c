//! Where a datatype's bytes lie, as nested strided loops that can be entered at any byte.

use std::ops::Range;
use std::sync::Arc;

use zerocopy::{FromBytes, Immutable, IntoBytes};

/// `count` blocks of `len` bytes each; the first is at `offset`, and the others follow `stride` bytes apart.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Run {
    /// That of the first block.
    pub offset: isize,
    /// The bytes of each block.
    pub len: usize,
    /// How many blocks there are.
    pub count: usize,
    /// From the start of one to that of the next.
    pub stride: isize,
}

/// The bytes of one value, in the order in which they are sent.
///
/// The constructors merge neighbouring blocks and loops. Their callers have checked that the bounds do not overflow.
#[derive(Clone, Debug)]
pub struct Layout {
    offset: isize,
    size: usize,
    shape: Shape,
}

#[derive(Clone, Debug)]
enum Shape {
    Block,
    Loop {
        count: usize,
        stride: isize,
        body: Arc<Layout>,
    },
    /// Each part comes with the number of bytes before it.
    List(Arc<[(usize, Layout)]>),
    /// A list whose parts are all blocks, as most structs and indexed types are.
    Blocks(Arc<[Block]>),
}

/// Contiguous bytes in a list of such.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Block {
    pub offset: isize,
    pub len: usize,
    /// The number of bytes in those before it.
    before: usize,
}

/// What a walk through a layout hands its bytes to, in their order.
pub(crate) trait Visitor {
    fn run(&mut self, run: Run);

    /// Takes `count` copies of a run, `stride` bytes apart.
    #[inline(always)]
    fn runs(&mut self, mut run: Run, count: usize, stride: isize) {
        for _ in 0..count {
            self.run(run);
            run.offset = run.offset.wrapping_add(stride);
        }
    }

    /// Takes `count` copies of a list, of which the first counts from `origin`.
    #[inline(always)]
    fn lists(&mut self, blocks: &[Block], mut origin: isize, count: usize, stride: isize) {
        for _ in 0..count {
            for block in blocks {
                self.run(Run { offset: origin.wrapping_add(block.offset), len: block.len, count: 1, stride: 0 });
            }
            origin = origin.wrapping_add(stride);
        }
    }
}

impl<F: FnMut(Run)> Visitor for F {
    #[inline(always)]
    fn run(&mut self, run: Run) {
        self(run);
    }
}

impl Layout {
    /// So many contiguous bytes.
    pub fn block(size: usize) -> Self {
        Self { offset: 0, size, shape: Shape::Block }
    }

    /// The bytes of its data.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The offset of the data, if it is all in one block.
    #[inline]
    pub fn as_block(&self) -> Option<isize> {
        matches!(self.shape, Shape::Block).then_some(self.offset)
    }

    /// The same, some bytes further on.
    pub fn shifted(mut self, by: isize) -> Self {
        self.offset = self.offset.wrapping_add(by);
        self
    }

    /// `count` copies, `stride` bytes apart.
    #[inline(always)]
    pub fn repeated(&self, count: usize, stride: isize) -> Self {
        let size = self.size * count;
        let shape = match &self.shape {
            _ if size == 0 => return Self::block(0),
            _ if count == 1 => return self.clone(),
            Shape::Block if stride == self.size as isize => Shape::Block,
            Shape::Loop { count: inner, stride: step, body } if step.checked_mul(*inner as isize) == Some(stride) => {
                Shape::Loop { count: count * inner, stride: *step, body: body.clone() }
            }
            _ => Shape::Loop { count, stride, body: Arc::new(Self { offset: 0, ..self.clone() }) },
        };
        Self { offset: self.offset, size, shape }
    }

    /// One part after another.
    pub fn joined(parts: impl IntoIterator<Item = Self>) -> Self {
        let (mut list, mut size) = (Vec::<(usize, Self)>::new(), 0);
        for part in parts.into_iter().filter(|part| part.size > 0) {
            let before = size;
            size += part.size;
            match list.last_mut() {
                Some((_, last)) if last.runs_into(&part) => last.size += part.size,
                _ => list.push((before, part)),
            }
        }
        match &list[..] {
            [(_, only)] => only.clone(),
            _ if list.iter().all(|(_, part)| part.as_block().is_some()) => {
                Self::of_blocks(list.iter().map(|(_, part)| (part.offset, part.size)))
            }
            _ => Self { offset: 0, size, shape: Shape::List(list.into()) },
        }
    }

    /// The same for blocks, each with its offset and a length that is not zero.
    pub fn of_blocks(blocks: impl Iterator<Item = (isize, usize)>) -> Self {
        let (mut list, mut size) = (Vec::<Block>::with_capacity(blocks.size_hint().1.unwrap_or(0)), 0);
        for (offset, len) in blocks {
            match list.last_mut() {
                Some(last) if last.offset.wrapping_add(last.len as isize) == offset => last.len += len,
                _ => list.push(Block { offset, len, before: size }),
            }
            size += len;
        }
        let Some(first) = list.first() else { return Self::block(0) };
        let stride = list.get(1).map_or(0, |second| second.offset.wrapping_sub(first.offset));
        let is_alike =
            |pair: &[Block]| pair[1].len == first.len && pair[1].offset.wrapping_sub(pair[0].offset) == stride;
        if list.windows(2).all(is_alike) {
            return Self::block(first.len).shifted(first.offset).repeated(list.len(), stride);
        }
        Self { offset: 0, size, shape: Shape::Blocks(list.into()) }
    }

    /// Whether a visitor takes a row of whole values at once.
    #[inline(always)]
    fn is_flat(&self) -> bool {
        match &self.shape {
            Shape::Block | Shape::Blocks(_) => true,
            Shape::Loop { body, .. } => body.as_block().is_some(),
            Shape::List(_) => false,
        }
    }

    fn runs_into(&self, next: &Self) -> bool {
        self.as_block().is_some_and(|offset| next.as_block() == Some(offset.wrapping_add(self.size as isize)))
    }

    /// Visits, in order, `len` bytes from byte `start` on of an endless row of values that lie `stride` bytes apart.
    #[inline(always)]
    pub fn visit_row(&self, origin: isize, stride: isize, start: usize, len: usize, visit: &mut impl FnMut(Run)) {
        self.walk_row(origin, stride, start, len, visit);
    }

    /// The same for any visitor.
    pub(crate) fn walk_row(
        &self,
        origin: isize,
        stride: isize,
        start: usize,
        mut len: usize,
        visit: &mut impl Visitor,
    ) {
        if len == 0 {
            return;
        }
        let (skipped, within) = if start == 0 { (0, 0) } else { (start / self.size, start % self.size) };
        let mut origin = origin.wrapping_add(stride.wrapping_mul(skipped as isize));
        if within > 0 {
            let head = len.min(self.size - within);
            self.visit(origin, within, head, visit);
            (origin, len) = (origin.wrapping_add(stride), len - head);
        }
        if len >= self.size && self.is_flat() {
            let (offset, count) = (origin.wrapping_add(self.offset), len / self.size);
            match &self.shape {
                Shape::Blocks(blocks) => visit.lists(blocks, offset, count, stride),
                &Shape::Loop { count: blocks, stride: step, ref body } => {
                    let offset = offset.wrapping_add(body.offset);
                    visit.runs(Run { offset, len: body.size, count: blocks, stride: step }, count, stride);
                }
                _ => visit.run(Run { offset, len: self.size, count, stride }),
            }
            (origin, len) = (origin.wrapping_add(stride.wrapping_mul(count as isize)), len % self.size);
        }
        while len > 0 {
            let step = len.min(self.size);
            self.visit(origin, 0, step, visit);
            (origin, len) = (origin.wrapping_add(stride), len - step);
        }
    }

    /// Visits a range, not empty, of the bytes of one value.
    #[inline(always)]
    fn visit(&self, origin: isize, start: usize, len: usize, visit: &mut impl Visitor) {
        let origin = origin.wrapping_add(self.offset);
        match &self.shape {
            Shape::Block => visit.run(Run { offset: origin.wrapping_add(start as isize), len, count: 1, stride: 0 }),
            Shape::Loop { stride, body, .. } => body.walk_row(origin, *stride, start, len, visit),
            Shape::List(parts) => Self::visit_list(parts, origin, start, len, visit),
            Shape::Blocks(blocks) => Self::visit_blocks(blocks, origin, start..start + len, visit),
        }
    }

    fn visit_blocks(blocks: &[Block], origin: isize, bytes: Range<usize>, visit: &mut impl Visitor) {
        let [first, last] = [bytes.start, bytes.end - 1].map(|byte| blocks.partition_point(|it| it.before <= byte) - 1);
        let clipped = |Block { offset, len, before }| {
            let (start, end) = (bytes.start.max(before) - before, len.min(bytes.end - before));
            let offset = origin.wrapping_add(offset).wrapping_add(start as isize);
            Run { offset, len: end - start, count: 1, stride: 0 }
        };
        visit.run(clipped(blocks[first]));
        if first < last {
            visit.lists(&blocks[first + 1..last], origin, 1, 0);
            visit.run(clipped(blocks[last]));
        }
    }

    fn visit_list(parts: &[(usize, Self)], origin: isize, start: usize, mut len: usize, visit: &mut impl Visitor) {
        let first = if start == 0 { 0 } else { parts.partition_point(|(before, _)| *before <= start) - 1 };
        let mut within = start - parts[first].0;
        for (_, part) in &parts[first..] {
            let step = len.min(part.size - within);
            part.visit(origin, within, step, visit);
            (within, len) = (0, len - step);
            if len == 0 {
                break;
            }
        }
    }
}
