//! Loom's atomics are neither constant nor valid when they are zero, so they cannot lie in a segment. These can.
//!
//! Each has the size of what it stands for, and holds the number of its *shadow*: one of loom's, from a pool, which it
//! gets at its first use. The pools are made before any thread starts, so that a first use orders nothing.

use std::ops::Deref;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{self, Relaxed};

use loom::cell::UnsafeCell;
use loom::sync::atomic;

struct Pool<T> {
    shadows: Vec<T>,
    used: AtomicU8,
}

impl<T: Default> Pool<T> {
    fn new(count: usize) -> Self {
        Self { shadows: (0..count).map(|_| T::default()).collect(), used: AtomicU8::new(0) }
    }

    /// Loom changes threads only within its own operations, so nothing races here.
    fn shadow_of(&self, number: &AtomicU8) -> &T {
        if number.load(Relaxed) == 0 {
            number.store(self.used.fetch_add(1, Relaxed) + 1, Relaxed);
        }
        self.shadows.get(usize::from(number.load(Relaxed)) - 1).expect("the model needs a larger pool")
    }
}

macro_rules! shadowed {
    ($($(#[$about:meta])* $name:ident($value:ty) in $pool:ident: [$shadow:ty; $count:literal];)+) => {
        loom::lazy_static! {
            $(static ref $pool: Pool<$shadow> = Pool::new($count);)+
        }

        /// Makes the pools of one run of a model.
        pub fn prepare() {
            $(_ = &*$pool;)+
        }
    $(
        $(#[$about])*
        #[derive(Default)]
        #[repr(C)]
        pub struct $name {
            number: AtomicU8,
            alignment: [$value; 0],
        }

        impl $name {
            pub const fn new(value: $value) -> Self {
                assert!(value as u64 == 0, "every shadow starts at zero");
                Self { number: AtomicU8::new(0), alignment: [] }
            }
        }

        impl Deref for $name {
            type Target = $shadow;

            fn deref(&self) -> &$shadow {
                $pool.shadow_of(&self.number)
            }
        }
    )+};
}

shadowed! {
    AtomicU32(u32) in U32S: [atomic::AtomicU32; 12];
    AtomicU64(u64) in U64S: [atomic::AtomicU64; 76];
    AtomicUsize(usize) in USIZES: [atomic::AtomicUsize; 6];
    /// Data that a protocol protects. Loom fails the test if a write to it is not ordered with every other access.
    Payload(u32) in PAYLOADS: [UnsafeCell<u32>; 6];
}

impl AtomicU32 {
    /// Loom does not order a swap before a store that comes later, so a spin lock would see its own for ever. Here, one
    /// that changes nothing writes nothing.
    pub fn swap(&self, new: u32, ordering: Ordering) -> u32 {
        let (Ok(old) | Err(old)) = self.fetch_update(ordering, Relaxed, |old| (old != new).then_some(new));
        old
    }
}

impl AtomicUsize {
    /// As [`AtomicU32::swap`]. It begins with a guess, since loom would try each old value that a load could give.
    pub fn fetch_or(&self, bits: usize, ordering: Ordering) -> usize {
        let mut old = 0;
        while old & bits != bits
            && let Err(found) = self.compare_exchange(old, old | bits, ordering, Relaxed)
        {
            old = found;
        }
        old
    }
}

impl Payload {
    /// # Safety
    /// The address is aligned, lies in the model's segment, and has nothing else.
    pub unsafe fn at(address: *const u8) -> &'static Self {
        // SAFETY: the segment is zero at first, which is a value, and outlasts the model's threads.
        unsafe { &*address.cast() }
    }

    pub fn read(&self) -> u32 {
        // SAFETY: loom checks that nothing writes to the cell.
        self.with(|value| unsafe { *value })
    }

    pub fn write(&self, new: u32) {
        // SAFETY: loom checks that nothing else is at the cell.
        self.with_mut(|value| unsafe { *value = new });
    }
}
