//! Where a datatype's bytes lie, as nested strided loops that can be entered at any byte.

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
            [] => Self::block(0),
            [(_, only)] => only.clone(),
            [(_, first), (_, second), ..] => {
                let stride = second.offset.wrapping_sub(first.offset);
                let regular = list.windows(2).all(|pair| {
                    let (left, right) = (&pair[0].1, &pair[1].1);
                    left.is_shaped_like(right) && right.offset.wrapping_sub(left.offset) == stride
                });
                if regular {
                    first.repeated(list.len(), stride)
                } else {
                    Self { offset: 0, size, shape: Shape::List(list.into()) }
                }
            }
        }
    }

    fn runs_into(&self, next: &Self) -> bool {
        self.as_block().is_some_and(|offset| next.as_block() == Some(offset.wrapping_add(self.size as isize)))
    }

    fn is_shaped_like(&self, other: &Self) -> bool {
        self.size == other.size && self.as_block().is_some() && other.as_block().is_some()
    }

    /// Visits, in order, `len` bytes from byte `start` on of an endless row of values that lie `stride` bytes apart.
    pub fn visit_row(&self, origin: isize, stride: isize, start: usize, mut len: usize, visit: &mut impl FnMut(Run)) {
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
        if let Some(offset) = self.as_block().filter(|_| len >= self.size) {
            let count = len / self.size;
            visit(Run { offset: origin.wrapping_add(offset), len: self.size, count, stride });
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
    fn visit(&self, origin: isize, start: usize, len: usize, visit: &mut impl FnMut(Run)) {
        let origin = origin.wrapping_add(self.offset);
        match &self.shape {
            Shape::Block => visit(Run { offset: origin.wrapping_add(start as isize), len, count: 1, stride: 0 }),
            Shape::Loop { stride, body, .. } => body.visit_row(origin, *stride, start, len, visit),
            Shape::List(parts) => Self::visit_list(parts, origin, start, len, visit),
        }
    }

    fn visit_list(parts: &[(usize, Self)], origin: isize, start: usize, mut len: usize, visit: &mut impl FnMut(Run)) {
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
