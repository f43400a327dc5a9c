//! Lends the program's data to operations, which know only of bytes.
//!
//! Bytes from another rank go straight to the program's memory only if any bits make a value. Otherwise they go to a
//! *staging* copy, and come home once they have been checked.

use mpi_base::{Result, ensure};
use mpi_memory::Buffer;

use super::layout::Layout;
use super::message::Message;
use super::{Data, DataMut};
use crate::call::without_unwinding;

struct Staged {
    /// It begins as a copy, so what an operation leaves out stays valid, and stays as it is.
    copy: Buffer,
    home: Buffer,
    layout: &'static Layout,
}

/// What remains to be done once an operation has written to a buffer.
#[derive(Default)]
#[must_use = "the data does not come home otherwise"]
pub(crate) struct Staging(Option<Box<Staged>>);

/// The buffer for an operation to write to.
///
/// # Safety
/// `data` stays borrowed until the operation is complete and its staging has been settled or dropped.
#[inline(always)]
pub(crate) unsafe fn sink<D: DataMut + ?Sized>(data: &mut D) -> Result<(Buffer, Staging)> {
    // SAFETY: the borrow is the caller's promise. Unless all bytes are valid, only `settle` writes here.
    let (home, layout) = (unsafe { data.bytes_mut() }?, D::Item::LAYOUT);
    if layout.takes_any_bits {
        return Ok((home, Staging(None)));
    }
    let copy = home.duplicate()?;
    Ok((copy.clone(), Staging(Some(Box::new(Staged { copy, home, layout })))))
}

impl Staging {
    /// Whether the operation writes straight to the program's buffer.
    #[inline(always)]
    pub fn is_none(&self) -> bool {
        self.0.is_none()
    }

    /// Brings the data home, if it is valid. The operation is complete, or is through with the buffer for now.
    #[inline(always)]
    pub fn settle(&self) -> Result<()> {
        self.0.as_ref().map_or(Ok(()), |staged| staged.settle())
    }

    /// Takes in what the program has written since, for an operation that starts again.
    pub fn refresh(&self) {
        self.0.iter().for_each(|staged| staged.home.copy_to(&staged.copy));
    }
}

impl Staged {
    fn settle(&self) -> Result<()> {
        let Some(base) = self.copy.address() else { unreachable!("a copy is contiguous, and on the host") };
        // SAFETY: the copy owns these bytes, which are initialised, and no operation is writing to them.
        let packed = unsafe { std::slice::from_raw_parts(base, self.copy.len()) };
        ensure!(
            self.layout.accepts(packed),
            Type,
            "the data holds an invalid bool, char or enum, so none of it is stored"
        );
        self.copy.copy_to(&self.home);
        Ok(())
    }
}

/// Lends data to a blocking operation, which only reads it, and keeps no buffer.
#[inline(always)]
pub(crate) fn lend<R>(data: &(impl Data + ?Sized), operation: impl FnOnce(Buffer) -> Result<R>) -> Result<R> {
    // SAFETY: the borrow lasts until the operation has returned, and so is complete.
    let buffer = unsafe { data.bytes() }?;
    without_unwinding(
        #[inline(always)]
        || operation(buffer),
    )
}

/// Lends data to a blocking operation, which may write to it, and keeps no buffer.
#[inline(always)]
pub(crate) fn lend_mut<R>(
    data: &mut (impl DataMut + ?Sized),
    operation: impl FnOnce(Buffer) -> Result<R>,
) -> Result<R> {
    // SAFETY: the borrow lasts until the operation has returned, and so is complete.
    let (buffer, staging) = unsafe { sink(data) }?;
    let value = without_unwinding(
        #[inline(always)]
        || operation(buffer),
    )?;
    staging.settle().map(|()| value)
}

/// A packed copy that an operation may keep.
pub(crate) fn copy_of(data: &(impl Data + ?Sized)) -> Result<Buffer> {
    lend(data, |buffer| buffer.duplicate())
}

/// Fills data from packed bytes, if those are valid.
pub(crate) fn copy_from(packed: &Buffer, data: &mut (impl DataMut + ?Sized)) -> Result<()> {
    lend_mut(data, |buffer| {
        packed.copy_to(&buffer);
        Ok(())
    })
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
