//! Copies and kernels within a GPU, and buffers in memory of Keel's own there.

use std::sync::Arc;

use gpu_safe::{Error, Grid, Memory};
use mpi_base::{Peer, settings};

use super::{Buffer, OnGpu};
use crate::gpu::SLOT;
use crate::gpu::copier::Copier;

const THREADS: u32 = 256;
/// Enough to fill the largest GPU. Beyond that each thread takes several values.
const MOST_BLOCKS: usize = 2048;

/// A copy that a GPU may still be making. Dropping it waits.
pub struct Copying {
    copier: Option<Copier>,
    /// The one that hears of a failure comes first.
    ends: [Buffer; 2],
}

impl Copying {
    fn memory(&self) -> &OnGpu {
        self.ends[0].on_gpu().expect("both ends are on a GPU").0
    }

    /// Whether it has ended, well or not.
    pub fn has_ended(&self) -> bool {
        // Dropping it meets a failure again.
        self.copier.as_ref().is_none_or(|copier| copier.stream.is_idle() != Ok(false))
    }
}

impl Drop for Copying {
    fn drop(&mut self) {
        if let Some(copier) = self.copier.take() {
            self.memory().require(copier.stream.synchronize());
            self.memory().gpu.direct().take_back_copier(copier);
        }
    }
}

impl Buffer {
    /// Whether both are on one GPU.
    pub fn is_beside(&self, other: &Self) -> bool {
        self.on_gpu().zip(other.on_gpu()).is_some_and(|((one, _), (other, _))| Arc::ptr_eq(&one.gpu, &other.gpu))
    }

    /// Starts to copy all its bytes to the start of `other`. `None` unless both are on one GPU, and one is contiguous.
    pub fn start_copy_to(&self, other: &Self) -> Option<Copying> {
        self.start_copy(other, [other, self])
    }

    /// The same, into a slot. It is this buffer that hears of a failure.
    pub fn start_packing_into(&self, slot: &Self) -> Option<Copying> {
        self.start_copy(slot, [self, slot])
    }

    fn start_copy(&self, other: &Self, ends: [&Self; 2]) -> Option<Copying> {
        assert!(self.len <= other.len);
        let ((source, from), (target, to)) = self.on_gpu().zip(other.on_gpu()).filter(|_| self.is_beside(other))?;
        let places = (self.location(), other.location());
        places.0.or(places.1)?;
        let start = |copier: &mut Copier| -> Result<(), Error> {
            // SAFETY: both have that many bytes on this GPU, which MPI forbids to overlap. The result keeps both, and is
            // dropped before their operation ends.
            unsafe {
                match places {
                    (_, Some(packed)) => source.start::<false>(copier, &(from..from + self.len), packed),
                    (packed, _) => target.start::<true>(copier, &(to..to + self.len), packed.unwrap_or_default()),
                }
            }
        };
        let gpu = &source.gpu;
        let copier = settings::has_direct_gpu_paths().then(|| gpu.direct().lend_copier(gpu.context())).flatten();
        let mut copying = Copying { copier, ends: ends.map(Self::clone) };
        let started = match &mut copying.copier {
            Some(copier) => start(copier),
            None => {
                let copier = &mut gpu.reserve().copier;
                start(copier).and(copier.stream.synchronize())
            }
        };
        copying.memory().require(started);
        Some(copying)
    }

    /// A buffer of memory on the same GPU, which `owner` keeps.
    fn beside(memory: &OnGpu, base: *mut u8, len: usize, owner: Arc<dyn Send + Sync>) -> Self {
        let mut new = OnGpu::new(Self { base, len, keep: None }, memory.gpu.clone());
        new.owner = Some(owner);
        new.into()
    }

    /// Its memory, if that is a GPU's and the direct paths are on.
    fn direct(&self) -> Option<&OnGpu> {
        self.on_gpu().filter(|_| settings::has_direct_gpu_paths()).map(|(memory, _)| memory)
    }

    /// As [`scratch`](Self::scratch), on the GPU of this buffer. `None` if it has none, or that is full.
    pub fn scratch_on_gpu(&self, len: usize) -> Option<Self> {
        let memory = self.direct().filter(|_| len > 0)?;
        let gpu = memory.gpu.clone();
        let spare = gpu.direct().lend_spare(gpu.context(), len)?;
        let base = spare.address();
        let owner = scopeguard::guard(spare, move |spare| gpu.direct().take_back_spare(spare));
        Some(Self::beside(memory, base, len, Arc::new(owner)))
    }

    /// What another process of this host opens the slots of this buffer's GPU by.
    pub fn key_of_slots(&self) -> Option<Box<[u8]>> {
        let gpu = &self.direct()?.gpu;
        gpu.direct().key(gpu.context(), gpu.device)
    }

    /// One of those slots, and its number. It is free again once the buffer has been dropped.
    pub fn lend_slot(&self) -> Option<(u8, Self)> {
        let memory = self.direct()?;
        let (gpu, (number, base)) = (memory.gpu.clone(), memory.gpu.direct().lend_slot()?);
        let owner = scopeguard::guard((), move |()| gpu.direct().take_back_slot(number));
        Some((number, Self::beside(memory, base, SLOT, Arc::new(owner))))
    }

    /// All slots of a peer, one after another, if this buffer's GPU reaches them.
    pub fn slots_of(&self, peer: Peer, key: &[u8]) -> Option<Self> {
        let memory = self.direct()?;
        let slots = memory.gpu.direct().open_slots(memory.gpu.context(), peer, key)?;
        Some(Self::beside(memory, slots.address(), slots.size(), slots))
    }

    /// Whether its GPU has the kernel of a reduction, whose PTX `text` it asks for once.
    pub(crate) fn has_kernel(&self, reduction: [u8; 2], text: impl FnOnce() -> Option<String>) -> bool {
        self.direct()
            .is_some_and(|memory| memory.gpu.direct().kernel(memory.gpu.context(), Some(reduction), text).is_some())
    }

    /// Runs that for `count` values, and waits for it. False if there is none.
    ///
    /// # Safety
    /// It takes these arguments, and touches only memory of this GPU that its operation has.
    pub(crate) unsafe fn run_kernel(
        &self,
        reduction: [u8; 2],
        text: impl FnOnce() -> Option<String>,
        count: usize,
        arguments: &[u64],
    ) -> bool {
        let Some(memory) = self.direct() else { return false };
        let gpu = &memory.gpu;
        let Some(kernel) = gpu.direct().kernel(gpu.context(), Some(reduction), text) else { return false };
        let grid = Grid { blocks: count.div_ceil(THREADS as usize).clamp(1, MOST_BLOCKS) as u32, threads: THREADS };
        let stream = &gpu.reserve().copier.stream;
        // SAFETY: the caller's promise passes on, and the kernel is waited for.
        memory.require(unsafe { stream.launch(&kernel, grid, arguments) }.and_then(|()| stream.synchronize()));
        true
    }
}
