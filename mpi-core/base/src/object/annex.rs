//! State that higher layers keep on an object, which knows nothing of it.

#![allow(unsafe_code)]

use std::any::{Any, TypeId};
use std::sync::OnceLock;

/// At most one value of each type. It is a list that only grows, so reading takes no lock.
#[derive(Default)]
pub struct Annexes(OnceLock<Box<Node<dyn Any + Send + Sync>>>);

struct Node<T: ?Sized> {
    /// That of `value`. Asking the value for it would be a call, and collectives ask on their fast path.
    kind: TypeId,
    next: Annexes,
    value: T,
}

impl Node<dyn Any + Send + Sync> {
    #[inline(always)]
    fn value<T: Any>(&self) -> Option<&T> {
        // SAFETY: the node was made as a `Node<T>` for the `T` that `kind` names.
        (self.kind == TypeId::of::<T>()).then(|| unsafe { &(*std::ptr::from_ref(self).cast::<Node<T>>()).value })
    }
}

impl Annexes {
    /// The value of a type, if it has been made.
    #[inline(always)]
    pub fn find<T: Any>(&self) -> Option<&T> {
        let mut node = self.0.get()?;
        loop {
            match node.value() {
                Some(value) => return Some(value),
                None => node = node.next.0.get()?,
            }
        }
    }

    /// The value of a type, which is made at the first call.
    #[inline(always)]
    pub fn get<T: Any + Default + Send + Sync>(&self) -> &T {
        self.find().unwrap_or_else(|| self.insert())
    }

    #[cold]
    fn insert<T: Any + Default + Send + Sync>(&self) -> &T {
        let make = || Box::new(Node { kind: TypeId::of::<T>(), next: Self::default(), value: T::default() }) as _;
        let node = self.0.get_or_init(make);
        node.value().unwrap_or_else(|| node.next.insert())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

    use super::Annexes;

    #[test]
    fn threads_that_race_get_one_value_of_each_type() {
        let annexes = Annexes::default();
        assert!(annexes.find::<AtomicU8>().is_none());
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| annexes.get::<AtomicU8>().fetch_add(1, Relaxed));
                scope.spawn(|| annexes.get::<AtomicU64>().fetch_add(300, Relaxed));
            }
        });
        assert_eq!(annexes.get::<AtomicU8>().load(Relaxed), 4);
        assert_eq!(annexes.get::<AtomicU64>().load(Relaxed), 1200);
    }
}
