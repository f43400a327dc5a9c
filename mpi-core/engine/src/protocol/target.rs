//! Where the data of a receive goes.

use mpi_fabric::transport::Payload;
use mpi_memory::{Buffer, Contiguous, Kernel};

/// Bounded, so that data that is fetched in order to be unpacked or combined is still in the cache by then.
const BOUNCE: usize = 128 << 10;

/// Combines data with local data as it comes, which saves a reduction one pass over memory.
#[derive(Clone)]
pub struct Merge {
    /// Its unit is a power of two, so no value is split between two pieces.
    pub kernel: Kernel,
    /// As long as the target; both are contiguous.
    pub local: Buffer,
    /// Whether the data that comes is the left operand.
    pub arrived_is_left: bool,
}

/// A buffer, and what happens to data on its way there.
#[derive(Clone)]
pub struct Target {
    /// Where the result goes.
    pub buffer: Buffer,
    /// Without one, the data is only copied.
    pub merge: Option<Box<Merge>>,
}

impl From<Buffer> for Target {
    #[inline(always)]
    fn from(buffer: Buffer) -> Self {
        Self { buffer, merge: None }
    }
}

/// What a blocking receive can take a whole message into: a buffer, or a target of either kind.
pub trait Landing {
    /// Where the result goes.
    fn buffer(&self) -> &Buffer;
    /// Takes in a payload that fits.
    fn land(&self, payload: &impl Payload);
    /// The same, for a receive that is posted.
    fn to_target(&self) -> Target;
}

impl Landing for Buffer {
    #[inline(always)]
    fn buffer(&self) -> &Buffer {
        self
    }

    #[inline(always)]
    fn land(&self, payload: &impl Payload) {
        payload.deliver_to(self);
    }

    fn to_target(&self) -> Target {
        self.clone().into()
    }
}

/// A target that combines, with no allocation.
pub struct Merging(Merge, Buffer);

impl Merging {
    /// As the fields of a [`Merge`], and where the result goes.
    #[inline(always)]
    pub fn new(kernel: Kernel, local: Contiguous, out: Contiguous, arrived_is_left: bool) -> Self {
        Self(Merge { kernel, local: local.into(), arrived_is_left }, out.into())
    }
}

impl Landing for Merging {
    #[inline(always)]
    fn buffer(&self) -> &Buffer {
        &self.1
    }

    #[inline(always)]
    fn land(&self, payload: &impl Payload) {
        let Self(Merge { kernel, local, arrived_is_left }, out) = self;
        payload.for_each_piece(
            #[inline(always)]
            |start, piece| kernel.merge(piece, *arrived_is_left, local, out, start),
        );
    }

    fn to_target(&self) -> Target {
        Target { buffer: self.1.clone(), merge: Some(Box::new(self.0.clone())) }
    }
}

impl Landing for Target {
    #[inline(always)]
    fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    #[inline(always)]
    fn land(&self, payload: &impl Payload) {
        self.take(0, payload);
    }

    fn to_target(&self) -> Target {
        self.clone()
    }
}

#[allow(clippy::len_without_is_empty, reason = "no bytes are nothing special")]
impl Target {
    /// The bytes that it has room for.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.buffer.len()
    }

    /// Its buffer, if `len` bytes need only be copied there, and nothing need be dropped afterwards.
    #[inline(always)]
    pub fn contiguous_for(&self, len: usize) -> Option<Contiguous> {
        self.buffer.as_contiguous().filter(|buffer| self.merge.is_none() && len <= buffer.len())
    }

    /// Its buffer, if data can be written straight there.
    pub(crate) fn plain(&self) -> Option<&Buffer> {
        (self.merge.is_none() && self.buffer.address().is_some()).then_some(&self.buffer)
    }

    /// The same, but also on a GPU.
    pub(crate) fn contiguous(&self) -> Option<&Buffer> {
        (self.merge.is_none() && self.buffer.location().is_some()).then_some(&self.buffer)
    }

    /// Takes in a contiguous buffer that fits from `start` on.
    pub(crate) fn take_buffer(&self, start: usize, piece: &Buffer) {
        let out = self.buffer.slice(start, piece.len());
        match self.merge.as_deref() {
            None => piece.copy_to(&out),
            Some(Merge { kernel, local, arrived_is_left }) => {
                let local = local.slice(start, piece.len());
                let (left, right) = if *arrived_is_left { (piece, &local) } else { (&local, piece) };
                kernel.apply(left, right, &out);
            }
        }
    }

    /// Takes in a payload from `start` on. What does not fit is dropped.
    #[inline(always)]
    pub fn take(&self, start: usize, payload: &impl Payload) {
        payload.for_each_piece(
            #[inline(always)]
            |offset, piece| {
                let start = (start + offset).min(self.len());
                let piece = &piece[..piece.len().min(self.len() - start)];
                match &self.merge {
                    None => self.buffer.deliver(start, piece, payload.is_written_next()),
                    Some(merge) => merge.kernel.merge(piece, merge.arrived_is_left, &merge.local, &self.buffer, start),
                }
            },
        );
    }

    /// Takes in a buffer of this process. What does not fit is dropped. False for want of memory.
    pub(crate) fn copy_from(&self, data: &Buffer) -> bool {
        if self.merge.is_none() {
            data.copy_to(&self.buffer);
            return true;
        }
        self.fill(0, data.len().min(self.len()), |start, into| {
            data.slice(start, into.len()).copy_to(into);
            true
        })
    }

    /// Takes in the bytes from `first` to `end` that `pull` writes, from the offset that it is given, into buffers that are contiguous.
    ///
    /// It can be done again if it fails: data is combined in one step, or into other memory than its source.
    pub fn fill(&self, first: usize, end: usize, mut pull: impl FnMut(usize, &Buffer) -> bool) -> bool {
        let len = end.saturating_sub(first);
        if len == 0 || self.plain().is_some() {
            return len == 0 || pull(first, &self.buffer.slice(first, len));
        }
        let in_place = self.merge.as_ref().is_some_and(|merge| merge.local.is(&self.buffer));
        let step = if in_place { len } else { BOUNCE.min(len) };
        let Ok(bounce) = Buffer::scratch(step) else { return false };
        (first..end).step_by(step).all(|start| {
            let piece = bounce.slice(0, step.min(end - start));
            if !pull(start, &piece) {
                return false;
            }
            self.take_buffer(start, &piece);
            true
        })
    }
}
