//! Ownership of one native object.

use std::any::Any;
use std::fmt;
use std::mem;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::error::check;
use crate::{Code, Error, Result, sys};

/// Serialises the control calls on a fabric or within a domain.
pub(crate) type Gate = Arc<Mutex<()>>;

/// An open object, which keeps open all that it depends on. `T` starts with a `struct fid`.
pub(crate) struct OwnedFid<T> {
    raw: NonNull<T>,
    gate: Gate,
    /// Released once the object has closed, and never if it refuses to close.
    needs: Vec<Box<dyn Any + Send + Sync>>,
    /// What `fi_close` said, if [`OwnedFid::close_together`] has called it ahead of the drop.
    closed: Option<i32>,
}

// SAFETY: libfabric's objects are not tied to a thread, and every call through the pointer is made under the gate, or
// on a domain that needs none.
unsafe impl<T> Send for OwnedFid<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for OwnedFid<T> {}

impl<T> OwnedFid<T> {
    /// Runs `open` under the gate.
    ///
    /// # Safety
    /// When `open` succeeds, it has stored a new object that nothing else closes and that `parent` keeps valid.
    pub(crate) unsafe fn open(
        call: &'static str,
        gate: &Gate,
        parent: impl Any + Send + Sync,
        open: impl FnOnce(*mut *mut T) -> i32,
    ) -> Result<Self> {
        let mut raw = ptr::null_mut();
        let status = {
            let _gate = lock(gate);
            open(&mut raw)
        };
        check(call, status)?;
        let raw = NonNull::new(raw).ok_or(Error::Native { call, code: Code(sys::FI_EOTHER) })?;
        Ok(Self { raw, gate: gate.clone(), needs: vec![Box::new(parent)], closed: None })
    }

    /// Keeps `value` until this object has closed. Values are released last first, so the parent goes last.
    pub(crate) fn keep(&mut self, value: impl Any + Send + Sync) {
        self.needs.push(Box::new(value));
    }

    /// Leaves open an object that its provider cannot close.
    pub(crate) fn abandon(self)
    where
        T: 'static,
    {
        keep_for_ever(self);
    }

    /// Closes objects of one domain with no other call in between.
    pub(crate) fn close_together(mut objects: Vec<Self>) {
        let Some(gate) = objects.first().map(|first| first.gate.clone()) else { return };
        let held = lock(&gate);
        for object in &mut objects {
            // SAFETY: as in `drop`, which follows at once and does not close the object again.
            object.closed = Some(unsafe { sys::fi_close(object.as_fid()) });
        }
        // What the objects need takes the gate to close.
        drop(held);
    }

    #[inline]
    pub(crate) fn as_ptr(&self) -> *mut T {
        self.raw.as_ptr()
    }

    pub(crate) fn as_fid(&self) -> *mut sys::fid {
        self.as_ptr().cast()
    }

    /// Makes a control call on this object, under the gate.
    pub(crate) fn with<R>(&self, call: impl FnOnce(*mut T) -> R) -> R {
        let _gate = lock(&self.gate);
        call(self.as_ptr())
    }

    /// # Safety
    /// `arg` is what `command` takes.
    pub(crate) unsafe fn control<A>(&self, call: &'static str, command: u32, arg: *mut A) -> Result<()> {
        // SAFETY: the object is open, and the caller answers for the argument.
        check(call, self.with(|raw| unsafe { sys::fi_control(raw.cast(), command as i32, arg.cast()) }))
    }

    pub(crate) fn enable(&self, call: &'static str) -> Result<()> {
        // SAFETY: `FI_ENABLE` takes no argument.
        unsafe { self.control(call, sys::FI_ENABLE, ptr::null_mut::<()>()) }
    }
}

impl<T> Drop for OwnedFid<T> {
    fn drop(&mut self) {
        // SAFETY: the object is open, this is its only owner, and its children have kept it until now.
        if self.closed.unwrap_or_else(|| self.with(|raw| unsafe { sys::fi_close(raw.cast()) })) != 0 {
            // The provider may still use the parents and the memory.
            keep_for_ever(mem::take(&mut self.needs));
        }
        while self.needs.pop().is_some() {}
    }
}

impl<T> fmt::Debug for OwnedFid<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.raw.fmt(f)
    }
}

/// For what a provider may never let go of. Unlike `mem::forget`, it shows a leak checker that this is meant.
pub(crate) fn keep_for_ever(value: impl Any + Send) {
    static KEPT: Mutex<Vec<Box<dyn Any + Send>>> = Mutex::new(Vec::new());
    lock(&KEPT).push(Box::new(value));
}

/// The program's code runs under this crate's locks only between whole steps, so a poisoned one guards nothing broken.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Tells objects apart for the life of the process, which their addresses do not.
pub(crate) fn unique_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
