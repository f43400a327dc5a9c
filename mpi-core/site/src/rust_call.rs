//! The call that a thread of a Rust program is in. The compiler gives its place, so no stack is walked.

use std::cell::Cell;
use std::panic::Location;

/// A function of the Rust API, and where it has been called.
#[derive(Clone, Copy, Debug)]
pub struct RustCall {
    /// That of the function.
    pub name: &'static str,
    /// That of its caller.
    pub location: &'static Location<'static>,
}

thread_local! {
    static CURRENT: Cell<Option<RustCall>> = const { Cell::new(None) };
}

impl RustCall {
    /// That which the function with `#[track_caller]` above this one is in.
    #[track_caller]
    #[inline(always)]
    pub fn here(name: &'static str) -> Self {
        Self { name, location: Location::caller() }
    }

    /// The outermost one that this thread is [`during`](Self::during).
    pub fn current() -> Option<Self> {
        CURRENT.get()
    }

    /// Does the work of the call.
    #[inline(always)]
    pub fn during<T>(self, work: impl FnOnce() -> T) -> T {
        struct Leave(bool);
        impl Drop for Leave {
            #[inline(always)]
            fn drop(&mut self) {
                if self.0 {
                    CURRENT.set(None);
                }
            }
        }
        let leave = Leave(CURRENT.get().is_none());
        if leave.0 {
            CURRENT.set(Some(self));
        }
        work()
    }

    /// Its file and line.
    pub fn place(self) -> String {
        format!("{}:{}", self.location.file(), self.location.line())
    }
}
