//! Buffers in a GPU's memory. They have no address that the CPU may touch, so all code treats them as it does scattered
//! ones. `pipe` stages their bytes through the host, and `direct` keeps them on GPUs.
//!
//! What can fail is tried when the buffer is made. A copy that fails after that ends the job, since other ranks may
//! already count on its data; unless the buffer is [fallible](Buffer::fallible).

mod direct;
mod pipe;

use std::ops::Range;
use std::ptr;
use std::sync::{Arc, OnceLock};

pub use direct::Copying;
use gpu_safe::{Error, Kernel, Vendor};
use mpi_base::{Guarded, Result, error, report, settings};
use pipe::Pipe;

use super::{Buffer, Keep};
use crate::gpu;
use crate::gpu::copier::{self, Copier};
use crate::gpu::staging::{BLOCK, Gpu};

/// The memory behind a buffer and its slices.
pub(super) struct OnGpu {
    /// Where the bytes lie. It is only asked for addresses.
    shape: Buffer,
    /// What packs them, if they are scattered and it reaches them all.
    kernel: Option<Arc<Kernel>>,
    /// With one, bytes are read ahead and written late.
    pipe: Option<Guarded<Pipe>>,
    /// Where a fallible buffer keeps its first failure.
    failure: Option<Arc<OnceLock<Error>>>,
    /// It gives back memory that is not the user's.
    owner: Option<Arc<dyn Send + Sync>>,
    gpu: Arc<Gpu>,
}

impl Buffer {
    /// The same buffer, made fit for a GPU's memory if it lies there. Every address of the user's passes through this,
    /// or through [`is_host_memory`](gpu::is_host_memory).
    #[inline(always)]
    pub fn located(self) -> Result<Self> {
        if gpu::may_be_in_use() && !self.is_empty() { self.locate() } else { Ok(self) }
    }

    #[inline(never)]
    fn locate(self) -> Result<Self> {
        let holder_of = |byte| {
            let mut address = ptr::null_mut();
            self.for_each_run(byte, 1, |first, _| address = first);
            gpu::holder(address)
        };
        let holder = match holder_of(0)? {
            // A datatype may join a header on the host to data on a GPU. The driver copies either.
            None if self.address().is_none() => holder_of(self.len - 1)?,
            holder => holder,
        };
        let Some(gpu) = holder else { return Ok(self) };
        let (kernel, mut memory) = (self.kernel_on(&gpu), OnGpu::new(self, gpu));
        memory.kernel = kernel;
        Ok(memory.into())
    }

    /// A kernel that left its GPU's memory would spoil the program's context, so all blocks must be in one allocation.
    fn kernel_on(&self, gpu: &Gpu) -> Option<Arc<Kernel>> {
        let Some(Keep::Scattered { map, start }) = self.keep.as_ref().filter(|_| settings::has_direct_gpu_paths())
        else {
            return None;
        };
        let (low, high) = map.footprint((start + self.len).div_ceil(map.size()))?;
        let is_whole = gpu.has_in_one_allocation(self.base.wrapping_offset(low), self.base.wrapping_offset(high - 1));
        is_whole.then(|| gpu.direct().kernel(gpu.context(), None, || Some(copier::COPY.into()))).flatten()
    }

    #[inline(always)]
    fn on_gpu(&self) -> Option<(&OnGpu, usize)> {
        if let Some(Keep::Device { memory, start }) = &self.keep { Some((memory, *start)) } else { None }
    }

    /// Whether its bytes are in a GPU's memory.
    #[inline]
    pub fn is_on_gpu(&self) -> bool {
        self.on_gpu().is_some()
    }

    /// The number of that GPU, if it is NVIDIA's.
    pub fn cuda_device(&self) -> Option<u32> {
        self.on_gpu().map(|(memory, _)| &memory.gpu).filter(|gpu| gpu.vendor() == Vendor::Cuda).map(|gpu| gpu.device)
    }

    /// The same bytes, for a send or a receive of the program's, which can end with an error. A GPU's failure to write
    /// them, or to [prepare](Self::prepare) them, is kept for [`settle`](Self::settle).
    #[inline]
    pub fn fallible(self) -> Self {
        let Some((memory, start)) = self.on_gpu() else { return self };
        let mut memory = memory.part(start, self.len);
        memory.failure = Some(Arc::default());
        memory.into()
    }

    /// The same bytes, for one transfer that only reads them or only writes them, mostly in order. A GPU's are then
    /// read ahead, and all are written once the result has been settled, or it and its slices have been dropped.
    #[inline]
    pub fn pipelined(&self) -> Self {
        self.on_gpu().map_or_else(|| self.clone(), |(memory, start)| memory.pipelined(start, self.len))
    }

    /// Gets some bytes of a pipelined buffer from `start` on ready, so that reading them cannot fail. Gives how many.
    #[inline]
    pub fn prepare(&self, start: usize) -> Result<usize> {
        let Some((memory, skipped)) = self.on_gpu() else { return Ok(usize::MAX) };
        let ready = memory.prepare(skipped + start);
        memory.verdict().map(|()| ready)
    }

    /// Ends the writes to a GPU, and tells whether all copies have worked.
    #[inline]
    pub fn settle(&self) -> Result<()> {
        self.on_gpu().map_or(Ok(()), |(memory, _)| {
            memory.drain();
            memory.verdict()
        })
    }

    /// As [`copy_to`](Self::copy_to), where one is on a GPU and neither has an address.
    #[inline(never)]
    pub(super) fn copy_on_gpu(&self, other: &Self, len: usize) {
        if len == 0 || self.is(other) || self.slice(0, len).start_copy_to(other).is_some() {
            return;
        }
        let spare = self.is_beside(other).then(|| self.scratch_on_gpu(len)).flatten();
        if let Some(spare) = spare {
            self.copy_on_gpu(&spare, len);
            return spare.copy_on_gpu(other, len);
        }
        let mut bounce = vec![0; len.min(BLOCK)];
        for start in (0..len).step_by(BLOCK) {
            let piece = &mut bounce[..BLOCK.min(len - start)];
            self.read_at(start, piece);
            other.write_at(start, piece);
        }
    }
}

impl From<OnGpu> for Buffer {
    fn from(memory: OnGpu) -> Self {
        let Buffer { base, len, .. } = memory.shape;
        Self { base, len, keep: Some(Keep::Device { memory: Arc::new(memory), start: 0 }) }
    }
}

impl OnGpu {
    fn new(shape: Buffer, gpu: Arc<Gpu>) -> Self {
        Self { shape, kernel: None, pipe: None, failure: None, owner: None, gpu }
    }

    /// Some of its bytes, with no pipe.
    #[inline(never)]
    fn part(&self, start: usize, len: usize) -> Self {
        let (kernel, failure, owner) = (self.kernel.clone(), self.failure.clone(), self.owner.clone());
        Self { shape: self.shape.slice(start, len), kernel, pipe: None, failure, owner, gpu: self.gpu.clone() }
    }

    pub fn is_contiguous(&self) -> bool {
        self.shape.address().is_some()
    }

    fn give_up(&self, cause: &Error) -> ! {
        let (device, place) = (self.gpu.device, report::whereabouts());
        report::abort(1, &format!("{place} has lost GPU {device} in the middle of a transfer: {cause}."));
    }

    fn require(&self, outcome: Result<(), Error>) {
        match (outcome, &self.failure) {
            (Ok(()), _) => {}
            (Err(cause), Some(failure)) => _ = failure.set(cause),
            (Err(cause), None) => self.give_up(&cause),
        }
    }

    fn cause_of_failure(&self) -> Option<&Error> {
        self.failure.as_ref()?.get()
    }

    #[inline(never)]
    fn verdict(&self) -> Result<()> {
        let (Some(cause), device) = (self.cause_of_failure(), self.gpu.device) else { return Ok(()) };
        Err(match cause.is_invalid_value() {
            true => {
                error!(Buffer, "cannot copy a buffer on GPU {device}: {cause}; it may be shorter than the count says")
            }
            false => error!(Other, "cannot copy a buffer on GPU {device}: {cause}; an earlier kernel may be at fault"),
        })
    }

    /// Starts to copy between a range of the bytes and packed ones. `INWARD` is from those.
    ///
    /// # Safety
    /// `packed` is pinned or on this GPU, and is valid for the range's bytes. It is left alone, and the buffer's
    /// operation goes on, until the copier has been waited for.
    unsafe fn start<const INWARD: bool>(
        &self,
        copier: &mut Copier,
        range: &Range<usize>,
        mut packed: *mut u8,
    ) -> Result<(), Error> {
        let (mut batch, mut added) = (copier.batch(self.gpu.context(), self.kernel.as_deref())?, Ok(()));
        self.shape.for_each_run(range.start, range.len(), |first, run| {
            if added.is_ok() {
                // SAFETY: the blocks are the buffer's, which has a kernel only if that reaches them. The GPU keeps
                // that, all runs together fit `packed`, and the caller waits for them.
                added = unsafe { batch.add::<INWARD>(first, run, packed) };
            }
            packed = packed.wrapping_add(run.len * run.count);
        });
        added.and_then(|()| batch.start())
    }
}
