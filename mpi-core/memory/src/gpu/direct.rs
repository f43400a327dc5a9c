//! What the direct paths keep on a GPU. Each part is made at its first use, and a path does without one that cannot be.

#![allow(unsafe_code)]

use std::collections::HashMap;
use std::sync::Arc;

use gpu_safe::{Context, DeviceMemory, Kernel, Memory, SharedHandle};
use mpi_base::Peer;

use super::copier::Copier;
use super::sizes::{SLOT, SLOTS};

/// So many copies of a GPU go on by themselves at a time. Any other is waited for.
const MOST_COPIERS: usize = 2 * SLOTS;
/// Freeing a GPU's memory waits for all its work, so this much of the reductions' is kept.
const MOST_SPARE_BYTES: usize = 256 << 20;
const MOST_SPARES: usize = 3;

/// The memory through which this process sends.
struct Slots {
    memory: DeviceMemory,
    /// The bytes of its handle, and then the number of its GPU.
    key: Box<[u8]>,
    free: Vec<u8>,
}

/// A peer's slots.
struct Opened {
    handle: SharedHandle,
    /// `None` if this GPU cannot reach them.
    memory: Option<Arc<DeviceMemory>>,
}

#[derive(Default)]
pub struct Direct {
    /// By the numbers of the operation and the type that each reduces. That which copies has none.
    kernels: HashMap<Option<[u8; 2]>, Option<Arc<Kernel>>>,
    idle_copiers: Vec<Copier>,
    lent_copiers: usize,
    /// The shortest first.
    spares: Vec<DeviceMemory>,
    slots: Option<Slots>,
    /// Whether the driver has refused to share memory, as it will again.
    cannot_share: bool,
    /// By the peer, and the number of its GPU.
    opened: HashMap<(Peer, u8), Opened>,
}

impl Direct {
    /// The entry `keel` of some PTX text, which is asked for only once. HIP has none.
    pub fn kernel(
        &mut self,
        context: &Context,
        reduction: Option<[u8; 2]>,
        text: impl FnOnce() -> Option<String>,
    ) -> Option<Arc<Kernel>> {
        self.kernels.entry(reduction).or_insert_with(|| context.kernel(&text()?, "keel").ok().map(Arc::new)).clone()
    }

    pub fn lend_copier(&mut self, context: &Context) -> Option<Copier> {
        let new = || (self.lent_copiers < MOST_COPIERS).then(|| Copier::new(context).ok()).flatten();
        let copier = self.idle_copiers.pop().or_else(new)?;
        self.lent_copiers += 1;
        Some(copier)
    }

    /// Takes back a copier that is idle.
    pub fn take_back_copier(&mut self, copier: Copier) {
        self.lent_copiers -= 1;
        self.idle_copiers.push(copier);
    }

    /// At least `len` bytes.
    pub fn lend_spare(&mut self, context: &Context, len: usize) -> Option<DeviceMemory> {
        let fitting = self.spares.iter().position(|spare| spare.size() >= len);
        fitting.map(|index| self.spares.remove(index)).or_else(|| context.allocate(len).ok())
    }

    pub fn take_back_spare(&mut self, spare: DeviceMemory) {
        if spare.size() <= MOST_SPARE_BYTES {
            self.spares.insert(self.spares.partition_point(|each| each.size() < spare.size()), spare);
        }
        while self.spares.len() > MOST_SPARES || self.spares.iter().map(Memory::size).sum::<usize>() > MOST_SPARE_BYTES
        {
            self.spares.remove(0);
        }
    }

    /// What a peer [opens](Self::open_slots) the slots by.
    pub fn key(&mut self, context: &Context, device: u32) -> Option<Box<[u8]>> {
        if self.slots.is_none() && !self.cannot_share {
            let memory = context.allocate(SLOTS * SLOT).ok()?;
            let handle = memory.share().inspect_err(|_| self.cannot_share = true).ok()?;
            let key = handle.to_bytes().into_iter().chain([device as u8]).collect();
            self.slots = Some(Slots { memory, key, free: (0..SLOTS as u8).rev().collect() });
        }
        self.slots.as_ref().map(|slots| slots.key.clone())
    }

    /// The number and the address of a free slot.
    pub fn lend_slot(&mut self) -> Option<(u8, *mut u8)> {
        let Slots { memory, free, .. } = self.slots.as_mut()?;
        free.pop().map(|number| (number, memory.address().wrapping_add(usize::from(number) * SLOT)))
    }

    pub fn take_back_slot(&mut self, number: u8) {
        self.slots.iter_mut().for_each(|slots| slots.free.push(number));
    }

    /// The slots of another process of this host, if this GPU can reach them.
    pub fn open_slots(&mut self, context: &Context, peer: Peer, key: &[u8]) -> Option<Arc<DeviceMemory>> {
        let (&device, handle) = key.split_last()?;
        let handle = SharedHandle::from_bytes(handle.try_into().ok()?);
        if self.opened.get(&(peer, device)).is_none_or(|opened| opened.handle != handle) {
            self.opened.remove(&(peer, device));
            // SAFETY: the key is from the peer's `key`, and it frees its slots only once all ranks have closed them.
            let memory = unsafe { context.open_shared(handle) }.ok().filter(|memory| memory.size() == SLOTS * SLOT);
            self.opened.insert((peer, device), Opened { handle, memory: memory.map(Arc::new) });
        }
        self.opened[&(peer, device)].memory.clone()
    }

    pub fn close_peers(&mut self) {
        self.opened.clear();
    }

    /// Gives back all but the slots. True if it has any.
    pub fn keep_only_slots(&mut self) -> bool {
        *self = Self { slots: self.slots.take(), lent_copiers: self.lent_copiers, ..Self::default() };
        self.slots.is_some()
    }

    /// No peer has them open.
    pub fn free_slots(&mut self) {
        self.slots.take_if(|slots| slots.free.len() == SLOTS);
    }
}
