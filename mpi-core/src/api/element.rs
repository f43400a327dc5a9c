//! The types that slices in a message may hold, and how slices become buffers.

#![allow(unsafe_code)]

use mpi_memory::{Basic, Buffer};

mod sealed {
    pub trait Sealed {
        const BASIC: mpi_memory::Basic;
    }
}

/// A primitive number. Any bits are a value of it, so a message of the wrong type can give only wrong numbers.
pub trait Element: sealed::Sealed + Copy + Default + Send + Sync + 'static {}

macro_rules! elements {
    ($($type:ty => $basic:ident),*) => {$(
        impl sealed::Sealed for $type {
            const BASIC: Basic = Basic::$basic;
        }

        impl Element for $type {}

        const _: () = assert!(size_of::<$type>() == Basic::$basic.size());
    )*};
}

elements!(i8 => Int8, i16 => Int16, i32 => Int32, i64 => Int64, isize => Int64, f32 => Float, f64 => Double);
elements!(u8 => Uint8, u16 => Uint16, u32 => Uint32, u64 => Uint64, usize => Uint64);

pub(super) fn basic<T: Element>() -> Basic {
    T::BASIC
}

/// The buffer of a slice that an operation reads.
///
/// # Safety
/// The slice stays as it is until the operation is complete, and the operation does not write to it.
pub(super) unsafe fn source<T: Element>(slice: &[T]) -> Buffer {
    // SAFETY: the caller's promise is the one that this asks for.
    unsafe { Buffer::from_raw(slice.as_ptr().cast_mut().cast(), size_of_val(slice)) }
}

/// The buffer of a slice that an operation writes.
///
/// # Safety
/// Nothing else uses the slice until the operation is complete.
pub(super) unsafe fn sink<T: Element>(slice: *mut [T]) -> Buffer {
    // SAFETY: the caller's promise is the one that this asks for, and any bytes make valid elements.
    unsafe { Buffer::from_raw(slice.cast(), slice.len() * size_of::<T>()) }
}

/// Lends two slices to a blocking operation, which reads the first, and which keeps neither buffer.
pub(super) fn lend<S: Element, R: Element, T>(
    read: &[S],
    written: &mut [R],
    block: impl FnOnce(Buffer, Buffer) -> T,
) -> T {
    // SAFETY: both borrows last until the operation has returned, and so is complete.
    without_unwinding(|| unsafe { block(source(read), sink(written)) })
}

/// A wait that panics may leave a receive posted, into memory that unwinding would free.
#[inline(always)]
pub(super) fn without_unwinding<T>(wait: impl FnOnce() -> T) -> T {
    let guard = scopeguard::guard((), |()| std::process::abort());
    let result = wait();
    scopeguard::ScopeGuard::into_inner(guard);
    result
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::Command;

    #[test]
    fn a_panic_in_a_wait_ends_the_process() {
        const INSIDE: &str = "KEEL_TEST_PANIC";
        if std::env::var_os(INSIDE).is_some() {
            return drop(std::panic::catch_unwind(|| super::without_unwinding(|| panic!("in a wait"))));
        }
        let mut again = Command::new("sh");
        again.args(["-c", "ulimit -c 0; exec \"$0\" a_panic_in_a_wait"]).arg(std::env::current_exe().unwrap());
        assert_eq!(again.env(INSIDE, "1").output().unwrap().status.signal(), Some(libc::SIGABRT));
    }
}
