//! The operations that an endpoint has posted, and the contexts that it has lent for them.

use std::ffi::c_void;
use std::mem;
use std::sync::Arc;

use crate::memory::key::Mapping;
use crate::memory::vectors::Vectors;
use crate::storage::Storage;
use crate::{Buffer, Kind, Result, sys};

/// Every operation gets the larger context, which serves `FI_CONTEXT` too.
const CONTEXT: usize = size_of::<sys::fi_context2>();

/// All that must stay alive until an operation ends.
pub(crate) struct Operation<T> {
    pub(crate) kind: Kind,
    pub(crate) tagged: bool,
    /// Tells a receive from the later ones in its slot.
    pub(crate) serial: u64,
    /// The handle that the provider was given, which must stay in the address vector.
    pub(crate) peer: sys::fi_addr_t,
    pub(crate) buffer: Buffer,
    pub(crate) mapping: Option<Arc<Mapping>>,
    pub(crate) token: T,
}

impl<T> Operation<T> {
    #[inline]
    pub(crate) fn new(kind: Kind, peer: sys::fi_addr_t, buffer: Buffer, token: T) -> Self {
        Self { kind, tagged: false, serial: 0, peer, buffer, mapping: None, token }
    }

    #[inline]
    pub(crate) fn receives(&self) -> bool {
        matches!(self.kind, Kind::Receive | Kind::MultiReceive)
    }
}

/// Slot `i` goes with context `i`. The provider writes the contexts, so they lie apart from the slots and never move.
pub(crate) struct InFlight<T> {
    /// The contexts, followed by one [`Vectors`] for all, or one for each if the provider keeps them.
    contexts: Arc<Storage>,
    keeps_vectors: bool,
    slots: Vec<Option<Operation<T>>>,
    free: Vec<usize>,
    capacity: usize,
}

impl<T> InFlight<T> {
    pub(crate) fn new(capacity: usize, keeps_vectors: bool) -> Result<Self> {
        let vectors = size_of::<Vectors>().saturating_mul(if keeps_vectors { capacity } else { 1 });
        let contexts = Arc::new(Storage::heap(capacity.saturating_mul(CONTEXT).saturating_add(vectors))?);
        let (slots, free) = (Vec::with_capacity(capacity), Vec::with_capacity(capacity));
        Ok(Self { contexts, keeps_vectors, slots, free, capacity })
    }

    /// The slot that the next [`InFlight::insert`] fills, unless all are in use.
    #[inline]
    pub(crate) fn vacancy(&self) -> Option<usize> {
        self.free.last().copied().or((self.slots.len() < self.capacity).then_some(self.slots.len()))
    }

    #[inline]
    pub(crate) fn context(&self, slot: usize) -> *mut c_void {
        self.contexts.start().as_ptr().wrapping_add(slot * CONTEXT).cast()
    }

    /// The arrays for the [`InFlight::vacancy`], if there is one. The provider is not using them.
    pub(crate) fn vacant_vectors(&self) -> *mut Vectors {
        let index = if self.keeps_vectors { self.vacancy().unwrap_or(0) } else { 0 };
        self.context(self.capacity).cast::<Vectors>().wrapping_add(index)
    }

    #[inline(always)]
    pub(crate) fn insert(&mut self, operation: Operation<T>) {
        let slot = self.free.pop().unwrap_or_else(|| self.grow());
        // A free slot has nothing to drop.
        mem::forget(self.slots[slot].replace(operation));
    }

    #[cold]
    fn grow(&mut self) -> usize {
        self.slots.push(None);
        self.slots.len() - 1
    }

    pub(crate) fn get(&self, slot: usize) -> Option<&Operation<T>> {
        self.slots.get(slot)?.as_ref()
    }

    /// Gives nothing for a context that is not ours, such as that of an injected operation.
    pub(crate) fn remove(&mut self, context: *mut c_void) -> Option<Operation<T>> {
        self.remove_if(context, |_| true)
    }

    #[inline(always)]
    pub(crate) fn remove_if(
        &mut self,
        context: *mut c_void,
        wanted: impl FnOnce(&Operation<T>) -> bool,
    ) -> Option<Operation<T>> {
        let slot = context.addr().wrapping_sub(self.contexts.start().addr().get()) / CONTEXT;
        let place = self.slots.get_mut(slot).filter(|place| place.as_ref().is_some_and(wanted))?;
        self.free.push(slot);
        place.take()
    }

    pub(crate) fn peers(&self) -> impl Iterator<Item = sys::fi_addr_t> {
        self.slots.iter().flatten().map(|operation| operation.peer)
    }

    pub(crate) fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    pub(crate) fn contexts(&self) -> Arc<Storage> {
        self.contexts.clone()
    }

    pub(crate) fn drain(&mut self) -> impl Iterator<Item = Operation<T>> {
        self.free.clear();
        self.slots.drain(..).flatten()
    }
}
