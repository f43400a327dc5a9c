//! Posting and polling allocate nothing.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use ofi_safe::*;

struct Counting;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

// SAFETY: it hands each call to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise is the same.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn the_hot_path_allocates_nothing() -> Result<()> {
    let mut memory = [0u8; 8];
    let domain = Hints::new().provider("sockets").source("127.0.0.1").caps(Caps::TAGGED | Caps::RMA).first()?.open()?;
    let mut ep = domain.endpoint(&domain.address_vector(1)?, domain.completion_queue(4, Wait::Poll)?, &[])?;
    let me = ep.peers().insert(&ep.address()?)?;
    let (region, mut buffer) = (ep.region(8, Access::REMOTE)?, ep.buffer(8)?);

    let before = ALLOCATIONS.get();
    for tag in 0..10 {
        ep.recv(Filter::tag(tag), buffer, ())?;
        ep.inject(Envelope::to(me).tag(tag).data(tag), b"hello")?;
        buffer = ep.next_completion()?.buffer;

        let remote = ep.remote(me, &RegionKey::from_bytes(region.key().as_bytes())?)?;
        // SAFETY: the memory is left alone until the read has completed, or the endpoint has dropped.
        let borrowed = unsafe { ep.borrow_memory(std::ptr::NonNull::from(&mut memory).cast(), 8, Access::READ) }?;
        ep.read(&remote, 0, borrowed, ())?;
        ep.next_completion()?;
    }
    assert_eq!(ALLOCATIONS.get(), before);
    Ok(())
}
