//! What Keel holds of a GPU, from its first buffer on. The pinned memory through which its data goes is bounded.

use std::sync::{Arc, MutexGuard};

use gpu_safe::{Allocation, Context, DeviceMemory, Driver, Error, Memory, MemoryKind, PinnedMemory, Vendor};
use mpi_base::Guarded;

use super::copier::Copier;
use super::direct::Direct;

/// The bytes of a block: enough that a copy's start costs little beside it.
pub const BLOCK: usize = 512 << 10;
/// So many long transfers of a GPU overlap their copies at a time. Any others take turns at the reserve.
const MOST_PAIRS: usize = 8;

static OPEN: Guarded<Vec<Arc<Gpu>>> = Guarded::new(Vec::new());

/// Pinned memory, and the copier that copies to and from it. That is idle unless the block is in use.
pub struct Block {
    pub copier: Copier,
    pub memory: PinnedMemory,
}

impl Block {
    fn new(context: &Context) -> Result<Self, Error> {
        Ok(Self { copier: Copier::new(context)?, memory: context.pinned(BLOCK)? })
    }
}

#[derive(Default)]
struct Pairs {
    idle: Vec<[Block; 2]>,
    lent: usize,
}

/// What lives in a GPU's context.
struct Resources {
    context: Context,
    /// It is there from the start, so a transfer that has begun never lacks memory.
    reserve: Guarded<Block>,
    pairs: Guarded<Pairs>,
    direct: Guarded<Direct>,
    /// A reset of HIP spares pinned memory, so there this tells of one.
    _byte: Option<DeviceMemory>,
}

/// A GPU that has held a buffer.
pub struct Gpu {
    driver: &'static Driver,
    /// Its number in this process.
    pub device: u32,
    /// An address that a reset would free, and what the driver first said of that.
    witness: (usize, Option<Allocation>),
    /// `None` only as it is dropped.
    resources: Option<Resources>,
}

impl Gpu {
    /// Fails if an earlier kernel has spoilt the context: now the error can still be returned.
    pub fn open(driver: &'static Driver, device: u32) -> Result<Arc<Self>, Error> {
        let mut open = OPEN.lock();
        let is_it = |gpu: &Arc<Self>| gpu.device == device && gpu.driver.vendor() == driver.vendor();
        open.retain(|gpu| !is_it(gpu) || !gpu.was_reset());
        let gpu = match open.iter().find(|gpu| is_it(gpu)) {
            Some(gpu) => gpu.clone(),
            None => {
                let gpu = Arc::new(Self::new(driver, device)?);
                open.push(gpu.clone());
                gpu
            }
        };
        drop(open);
        gpu.reserve().copier.stream.is_idle()?;
        Ok(gpu)
    }

    fn new(driver: &'static Driver, device: u32) -> Result<Self, Error> {
        let context = driver.context(device)?;
        let reserve = Block::new(&context)?;
        let byte = (driver.vendor() == Vendor::Hip).then(|| context.allocate(1)).transpose()?;
        let address = byte.as_ref().map_or(reserve.memory.address(), Memory::address).addr();
        let witness = (address, driver.allocation_at(address)?);
        let (reserve, pairs, direct) = (Guarded::new(reserve), Guarded::default(), Guarded::default());
        let resources = Resources { context, reserve, pairs, direct, _byte: byte };
        Ok(Self { driver, device, witness, resources: Some(resources) })
    }

    /// Whether the program has destroyed the context, as `cudaDeviceReset` does, or the driver has ended.
    fn was_reset(&self) -> bool {
        let (address, first) = self.witness;
        self.driver.allocation_at(address).is_ok_and(|now| now != first)
    }

    fn resources(&self) -> &Resources {
        self.resources.as_ref().expect("they go only with the GPU")
    }

    pub fn vendor(&self) -> Vendor {
        self.driver.vendor()
    }

    pub fn context(&self) -> &Context {
        &self.resources().context
    }

    pub fn direct(&self) -> MutexGuard<'_, Direct> {
        self.resources().direct.lock()
    }

    /// Whether two addresses lie in one allocation of its own.
    pub fn has_in_one_allocation(&self, first: *mut u8, last: *mut u8) -> bool {
        let [first, last] = [first, last].map(|address| self.driver.allocation_at(address.addr()).ok().flatten());
        first == last && first.is_some_and(|it| it.kind != MemoryKind::Pinned && it.device == self.device)
    }

    /// The block for a copy that is waited for at once.
    pub fn reserve(&self) -> MutexGuard<'_, Block> {
        self.resources().reserve.lock()
    }

    /// Two blocks for a long transfer, unless too many are out or memory is short.
    pub fn lend_pair(&self) -> Option<[Block; 2]> {
        let Resources { context, pairs, .. } = self.resources();
        let mut pairs = pairs.lock();
        let pair = match pairs.idle.pop() {
            Some(pair) => pair,
            None if pairs.lent < MOST_PAIRS => [Block::new(context).ok()?, Block::new(context).ok()?],
            None => return None,
        };
        pairs.lent += 1;
        Some(pair)
    }

    /// Takes back a pair whose streams are idle.
    pub fn take_back(&self, pair: [Block; 2]) {
        let mut pairs = self.resources().pairs.lock();
        pairs.lent -= 1;
        pairs.idle.push(pair);
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // Their handles are stale, and may be those of newer objects.
        if self.was_reset() {
            std::mem::forget(self.resources.take());
        }
    }
}

/// The GPUs that are open, without those whose handles are stale.
fn working() -> MutexGuard<'static, Vec<Arc<Gpu>>> {
    let mut open = OPEN.lock();
    open.retain(|gpu| !gpu.was_reset());
    open
}

/// Closes the slots of other processes. No receive is under way.
pub fn close_peers() {
    working().iter().for_each(|gpu| gpu.direct().close_peers());
}

/// Frees the slots of this process, once all ranks have closed those of their peers.
pub fn free_slots() {
    working().iter().for_each(|gpu| gpu.direct().free_slots());
}

/// Gives back what MPI holds of each GPU, once no request needs it. One whose slots a peer may have open stays.
pub fn close_all() {
    working().retain(|gpu| {
        gpu.resources().pairs.lock().idle.clear();
        gpu.direct().keep_only_slots()
    });
}
