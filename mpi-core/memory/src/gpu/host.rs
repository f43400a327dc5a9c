//! Memory that is sure to be the host's, so that no driver need be asked: the heap, and the thread's own stack.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static HEAP_START: AtomicUsize = AtomicUsize::new(usize::MAX);

thread_local! {
    static STACK: Range<usize> = own_stack();
}

fn heap_end() -> usize {
    // SAFETY: with 0 it only tells where the heap ends.
    unsafe { libc::sbrk(0) }.addr()
}

/// What the heap gains from now on counts as known.
pub(super) fn note_heap() {
    HEAP_START.store(heap_end(), Relaxed);
}

/// Empty if the C library cannot tell.
fn own_stack() -> Range<usize> {
    let (mut attributes, mut start, mut len) = (MaybeUninit::uninit(), std::ptr::null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only once the first call has made them.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut len);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    start.addr()..start.addr() + len
}

pub(super) fn is_heap_or_stack(address: usize) -> bool {
    // Other mappings may lie where the main thread's stack has not grown yet, so only the part in use counts.
    let here = (&raw const address).addr();
    let is_on_stack = STACK.with(|stack| stack.contains(&here) && (here..stack.end).contains(&address));
    is_on_stack || (HEAP_START.load(Relaxed)..heap_end()).contains(&address)
}
