//! Streams, events, and copies that are under way.

use crate::context::Context;
use crate::error::{Error, Result, code};
use crate::kernel::{Grid, Kernel};
use crate::memory::Memory;
use crate::table::{Copy2d, Handle, Side, Vendor, call};

/// `hipMemcpyDefault`: the driver finds out what memory each side is.
const ANY_DIRECTION: i32 = 4;

/// A queue of work for a device. It never waits for the default stream, nor that for it.
pub struct Stream {
    handle: Handle,
    context: Context,
}

/// A point in the work of a stream.
pub struct Event {
    handle: Handle,
    context: Context,
}

/// Rows that lie at equal distances.
#[derive(Clone, Copy)]
pub struct Rows {
    /// The address of the first.
    pub first: *mut u8,
    /// From the start of one to that of the next.
    pub pitch: usize,
}

fn is_ready(answer: Result<()>) -> Result<bool> {
    match answer {
        Err(error) if error.code() == Some(code::NOT_READY) => Ok(false),
        answer => answer.map(|()| true),
    }
}

impl Context {
    /// A new stream.
    #[doc(alias = "cuStreamCreate", alias = "hipStreamCreateWithFlags")]
    pub fn stream(&self) -> Result<Stream> {
        const NON_BLOCKING: u32 = 1;
        let mut handle = Handle::NULL;
        // SAFETY: it writes one handle.
        self.within(|table| unsafe { call!(table, stream_create(&mut handle, NON_BLOCKING)) })?;
        Ok(Stream { handle, context: self.clone() })
    }
}

impl Stream {
    fn require(&self, vendor: Vendor) -> Result<()> {
        let is_same = vendor == self.context.driver().vendor();
        if is_same { Ok(()) } else { Err(Error::InvalidArgument("the objects belong to different drivers")) }
    }

    /// Starts to copy all of `from` to the start of `to`. The transfer gives both back.
    #[doc(alias = "cuMemcpyAsync", alias = "hipMemcpyAsync")]
    pub fn copy<F: Memory, T: Memory>(&self, from: F, to: T) -> Result<Transfer<'_, F, T>> {
        self.require(from.block().vendor()).and(self.require(to.block().vendor()))?;
        if from.size() > to.size() {
            return Err(Error::InvalidArgument("the target of a copy is shorter than its source"));
        }
        // SAFETY: both have that many bytes, and the transfer owns them until it has ended. Forgetting it leaks them.
        unsafe { self.start_copy(from.address(), to.address(), from.size()) }?;
        Ok(Transfer { stream: self, ends: Some((from, to)) })
    }

    /// Starts to copy between any two addresses.
    ///
    /// # Safety
    /// Both are valid for `len` bytes, in the host's memory or in this driver's, and lie apart. Until the stream is
    /// idle, nothing else writes to the source or touches the target.
    pub unsafe fn start_copy(&self, from: *const u8, to: *mut u8, len: usize) -> Result<()> {
        // SAFETY: the caller vouches for the memory.
        self.context.within(|table| unsafe {
            match table.vendor {
                Vendor::Cuda => call!(table, cuda_copy(to, from, len, self.handle)),
                Vendor::Hip => call!(table, hip_copy(to, from, len, ANY_DIRECTION, self.handle)),
            }
        })
    }

    /// Starts to copy `height` rows of `width` bytes. Each pitch is from `width` to `i32::MAX`.
    ///
    /// # Safety
    /// As for [`start_copy`](Self::start_copy), for each row.
    #[doc(alias = "cuMemcpy2DAsync", alias = "hipMemcpy2DAsync")]
    pub unsafe fn start_copy_2d(&self, from: Rows, to: Rows, width: usize, height: usize) -> Result<()> {
        let side = |rows: Rows| Side::unified(rows.first, rows.pitch);
        let (copy, stream) = (Copy2d { from: side(from), to: side(to), width, height }, self.handle);
        // SAFETY: the caller vouches for the memory, and the driver has read the description when it returns.
        self.context.within(|table| unsafe {
            match table.vendor {
                Vendor::Cuda => call!(table, cuda_copy_2d(&copy, stream)),
                Vendor::Hip => call!(
                    table,
                    hip_copy_2d(to.first, to.pitch, from.first, from.pitch, width, height, ANY_DIRECTION, stream)
                ),
            }
        })
    }

    /// Starts a kernel of its own context. Each argument gives the low bytes of one parameter.
    ///
    /// # Safety
    /// The kernel has as many parameters, of up to 8 bytes each. Until the stream is idle, the kernel lives, all memory
    /// that it uses is valid, and nothing else writes to what it reads or touches what it writes.
    #[doc(alias = "cuLaunchKernel")]
    pub unsafe fn launch(&self, kernel: &Kernel, grid: Grid, arguments: &[u64]) -> Result<()> {
        if !kernel.is_of(&self.context) {
            return Err(Error::InvalidArgument("the kernel belongs to another device"));
        }
        // SAFETY: the caller's promise passes on, and the stream lives in this context.
        self.context.within(|table| unsafe { kernel.launch(table, self.handle, grid, arguments) })
    }

    /// Whether all its work is done. Once a kernel has failed in the context, this fails too.
    #[doc(alias = "cuStreamQuery", alias = "hipStreamQuery")]
    pub fn is_idle(&self) -> Result<bool> {
        // SAFETY: the stream lives.
        is_ready(self.context.within(|table| unsafe { call!(table, stream_query(self.handle)) }))
    }

    /// Waits until all its work is done.
    #[doc(alias = "cuStreamSynchronize", alias = "hipStreamSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream lives.
        self.context.within(|table| unsafe { call!(table, stream_synchronize(self.handle)) })
    }

    /// An event that occurs when the work that it has now is done.
    #[doc(alias = "cuEventRecord", alias = "hipEventRecord")]
    pub fn record(&self) -> Result<Event> {
        const NO_TIMING: u32 = 2;
        let mut handle = Handle::NULL;
        // SAFETY: it writes one handle.
        self.context.within(|table| unsafe { call!(table, event_create(&mut handle, NO_TIMING)) })?;
        let event = Event { handle, context: self.context.clone() };
        // SAFETY: both live, in one context.
        self.context.within(|table| unsafe { call!(table, event_record(event.handle, self.handle)) }).map(|()| event)
    }

    /// Has its later work wait for an event.
    #[doc(alias = "cuStreamWaitEvent", alias = "hipStreamWaitEvent")]
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        self.require(event.context.driver().vendor())?;
        // SAFETY: both live, and are this driver's.
        self.context.within(|table| unsafe { call!(table, stream_wait_event(self.handle, event.handle, 0)) })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the stream lives, and the driver lets its work end first. It fails only once the context is lost.
        _ = self.context.within(|table| unsafe { call!(table, stream_destroy(self.handle)) });
    }
}

impl Event {
    /// Whether it has occurred.
    #[doc(alias = "cuEventQuery", alias = "hipEventQuery")]
    pub fn has_occurred(&self) -> Result<bool> {
        // SAFETY: the event lives.
        is_ready(self.context.within(|table| unsafe { call!(table, event_query(self.handle)) }))
    }

    /// Waits until it has.
    #[doc(alias = "cuEventSynchronize", alias = "hipEventSynchronize")]
    pub fn wait(&self) -> Result<()> {
        // SAFETY: the event lives.
        self.context.within(|table| unsafe { call!(table, event_synchronize(self.handle)) })
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event lives, and may go before it occurs. It fails only once the context is lost.
        _ = self.context.within(|table| unsafe { call!(table, event_destroy(self.handle)) });
    }
}

/// A copy that is under way, and the memory at its two ends. Dropping it waits for the stream.
#[must_use]
pub struct Transfer<'a, F: Memory, T: Memory> {
    stream: &'a Stream,
    ends: Option<(F, T)>,
}

impl<F: Memory, T: Memory> Transfer<'_, F, T> {
    /// Waits for the stream, and gives back the source and the target.
    pub fn wait(mut self) -> Result<(F, T)> {
        self.stream.synchronize()?;
        Ok(self.ends.take().expect("only this takes them"))
    }
}

impl<F: Memory, T: Memory> Drop for Transfer<'_, F, T> {
    fn drop(&mut self) {
        // Nothing says that the copy has stopped, so its memory is left to the context.
        if self.ends.is_some() && self.stream.synchronize().is_err() {
            std::mem::forget(self.ends.take());
        }
    }
}
