//! A device, and its context.

use std::ffi::{CStr, c_int};
use std::sync::Arc;

use crate::driver::Driver;
use crate::error::Result;
use crate::table::{Handle, Table, Vendor, call};

/// A device's primary context, which is the one that the vendor's runtime uses too.
///
/// Each call makes it current for its own length, and leaves the thread's current context as it was.
#[derive(Clone)]
pub struct Context(Arc<Retained>);

struct Retained {
    driver: Driver,
    device: c_int,
    /// HIP needs none: there, a thread has a current device.
    handle: Option<Handle>,
}

impl Drop for Retained {
    fn drop(&mut self) {
        if self.handle.is_some() {
            // SAFETY: it has been retained, and all that was made in it has gone. It fails only as the process exits.
            _ = unsafe { call!(self.driver.0, cuda_release(self.device)) };
        }
    }
}

impl Driver {
    /// The context of the device with this number.
    #[doc(alias = "cuDevicePrimaryCtxRetain")]
    pub fn context(&self, number: u32) -> Result<Context> {
        let (mut device, mut handle) = (0, Handle::NULL);
        let is_cuda = self.vendor() == Vendor::Cuda;
        // SAFETY: each writes one value, and checks the number.
        unsafe {
            call!(self.0, device(&mut device, number.cast_signed()))?;
            if is_cuda {
                call!(self.0, cuda_retain(&mut handle, device))?;
            }
        }
        Ok(Context(Arc::new(Retained { driver: self.clone(), device, handle: is_cuda.then_some(handle) })))
    }
}

impl Context {
    /// Its driver.
    pub fn driver(&self) -> &Driver {
        &self.0.driver
    }

    /// The name of the device's model.
    #[doc(alias = "cuDeviceGetName", alias = "hipDeviceGetName")]
    pub fn name(&self) -> Result<String> {
        let mut name = [0; 256];
        // SAFETY: it writes no more than it is told, so the last byte stays null.
        unsafe { call!(self.0.driver.0, device_name(name.as_mut_ptr(), 255, self.0.device)) }?;
        Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into())
    }

    /// What names the device in every process. Its number does not: `CUDA_VISIBLE_DEVICES` changes that.
    #[doc(alias = "cuDeviceGetUuid", alias = "hipDeviceGetUuid")]
    pub fn uuid(&self) -> Result<[u8; 16]> {
        let mut uuid = [0; 16];
        // SAFETY: it writes 16 bytes.
        unsafe { call!(self.0.driver.0, device_uuid(&mut uuid, self.0.device)) }.map(|()| uuid)
    }

    /// Whether both are that of one device.
    pub(crate) fn is(&self, other: &Self) -> bool {
        (self.driver().vendor(), self.0.device) == (other.driver().vendor(), other.0.device)
    }

    /// Does some work while the context is current. The work does not panic.
    pub(crate) fn within<T>(&self, work: impl FnOnce(&Table) -> Result<T>) -> Result<T> {
        const RELAXED: c_int = 2;
        let Retained { driver: Driver(table), device, handle } = &*self.0;
        let (mut popped, mut before) = (Handle::NULL, 0);
        // SAFETY: the context is retained, and each call writes one value at most. Going back to what was current
        // fails only where the work has, and the caller must hear of what that has made.
        unsafe {
            match *handle {
                Some(handle) => call!(table, cuda_push(handle))?,
                None => {
                    call!(table, hip_get_device(&mut before)).and_then(|()| call!(table, hip_set_device(*device)))?
                }
            }
            // In its default mode, a graph that another thread is capturing would forbid most calls, and be spoilt.
            let mut mode = RELAXED;
            let is_relaxed = call!(table, exchange_capture_mode(&mut mode)).is_ok();
            let result = work(table);
            if is_relaxed {
                _ = call!(table, exchange_capture_mode(&mut mode));
            }
            _ = match handle {
                Some(_) => call!(table, cuda_pop(&mut popped)),
                None => call!(table, hip_set_device(before)),
            };
            result
        }
    }
}
