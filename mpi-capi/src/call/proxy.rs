//! MPICH's C++ bindings register a callback through the C function, and straight after name the *proxies* through which
//! it is to be called. A proxy makes C++ objects of the handles.

use std::cell::Cell;
use std::sync::{Arc, OnceLock, Weak};

/// The address of one function, or of those for copying and for deleting an attribute.
type Addresses = [usize; 2];

thread_local! {
    static LAST: Cell<Weak<OnceLock<Addresses>>> = const { Cell::new(Weak::new()) };
}

/// Those of one callback, which has none unless it is written in C++.
#[derive(Clone)]
pub struct Proxies(Arc<OnceLock<Addresses>>);

impl Proxies {
    /// For the callback that this thread is registering.
    pub fn expect() -> Self {
        let proxies = Self(Arc::default());
        // It fails in a thread that is ending.
        _ = LAST.try_with(|last| last.set(Arc::downgrade(&proxies.0)));
        proxies
    }

    /// Names those of the callback that this thread has last registered.
    ///
    /// # Safety
    /// They are functions of the types that MPICH gives the proxies of that kind of callback.
    #[cfg(abi = "mpich")]
    pub unsafe fn name(addresses: Addresses) {
        if let Some(proxies) = LAST.try_with(Cell::take).ok().and_then(|last| last.upgrade()) {
            proxies.get_or_init(|| addresses);
        }
    }

    /// # Safety
    /// `F` is the type of function pointer that MPICH gives this proxy.
    pub unsafe fn get<F: Copy>(&self, index: usize) -> Option<F> {
        const { assert!(size_of::<F>() == size_of::<usize>()) };
        // SAFETY: the caller vouches for the type.
        self.0.get().map(|addresses| unsafe {
            std::mem::transmute_copy(&std::ptr::with_exposed_provenance::<()>(addresses[index]))
        })
    }
}
