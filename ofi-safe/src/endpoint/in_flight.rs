//! The operations that an endpoint has posted, and the contexts that it has lent for them.

use std::ffi::c_void;
use std::sync::Arc;

use crate::memory::key::Mapping;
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
    pub(crate) buffer: Buffer,
    pub(crate) mapping: Option<Arc<Mapping>>,
    pub(crate) token: T,
}

impl<T> Operation<T> {
    #[inline]
    pub(crate) fn new(kind: Kind, buffer: Buffer, token: T) -> Self {
        Self { kind, tagged: false, serial: 0, buffer, mapping: None, token }
    }
}

/// Slot `i` goes with context `i`. The provider writes the contexts, so they lie apart from the slots and never move.
pub(crate) struct InFlight<T> {
    contexts: Arc<Storage>,
    slots: Vec<Option<Operation<T>>>,
    free: Vec<usize>,
    capacity: usize,
}

impl<T> InFlight<T> {
    pub(crate) fn new(capacity: usize) -> Result<Self> {
        let contexts = Arc::new(Storage::heap(capacity.saturating_mul(CONTEXT))?);
        Ok(Self { contexts, slots: Vec::with_capacity(capacity), free: Vec::with_capacity(capacity), capacity })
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

    #[inline]
    pub(crate) fn insert(&mut self, operation: Operation<T>) {
        match self.free.pop() {
            Some(slot) => self.slots[slot] = Some(operation),
            None => self.slots.push(Some(operation)),
        }
    }

    pub(crate) fn get(&self, slot: usize) -> Option<&Operation<T>> {
        self.slots.get(slot)?.as_ref()
    }

    /// Gives nothing for a context that is not ours, such as that of an injected operation.
    #[inline]
    pub(crate) fn remove(&mut self, context: *mut c_void) -> Option<Operation<T>> {
        let slot = context.addr().wrapping_sub(self.contexts.start().addr().get()) / CONTEXT;
        let operation = self.slots.get_mut(slot)?.take()?;
        self.free.push(slot);
        Some(operation)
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
