//! Kernels, which the driver compiles from PTX text.

use std::ffi::{CString, c_void};
use std::ptr;

use crate::context::Context;
use crate::error::{Error, Result};
use crate::table::{Handle, Table, Vendor, call};

/// A function for a device. Only CUDA's driver has any.
pub struct Kernel {
    function: Handle,
    module: Module,
}

struct Module {
    handle: Handle,
    context: Context,
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: it is loaded, and whoever has launched its kernel has waited. It fails only once the context is lost.
        _ = self.context.within(|table| unsafe { call!(table, cuda_unload(self.handle)) });
    }
}

/// The threads of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// How many blocks there are.
    pub blocks: u32,
    /// The threads of each.
    pub threads: u32,
}

impl Context {
    /// Compiles PTX text, and gives its entry of this name. The driver may first wait for all work in the context.
    #[doc(alias = "cuModuleLoadData", alias = "cuModuleGetFunction")]
    pub fn kernel(&self, ptx: &str, name: &str) -> Result<Kernel> {
        if self.driver().vendor() != Vendor::Cuda {
            return Err(Error::InvalidArgument("only CUDA's driver compiles PTX"));
        }
        let text = |text: String| CString::new(text).map_err(|_| Error::InvalidArgument("the text has a null byte"));
        // After a space it cannot be taken for a binary, whose header would say how far to read.
        let (ptx, name) = (text(format!(" {ptx}"))?, text(name.into())?);
        let (mut handle, mut function) = (Handle::NULL, Handle::NULL);
        // SAFETY: it reads a string, and writes one handle.
        self.within(|table| unsafe { call!(table, cuda_load(&mut handle, ptx.as_ptr())) })?;
        let module = Module { handle, context: self.clone() };
        // SAFETY: the same, and the module is loaded.
        self.within(|table| unsafe { call!(table, cuda_function(&mut function, module.handle, name.as_ptr())) })?;
        Ok(Kernel { function, module })
    }
}

impl Kernel {
    /// # Safety
    /// As for [`Stream::launch`](crate::Stream::launch), on a stream that lives in the current context.
    pub(crate) unsafe fn launch(&self, table: &Table, stream: Handle, grid: Grid, arguments: &[u64]) -> Result<()> {
        let places: Vec<*const c_void> = arguments.iter().map(|argument| ptr::from_ref(argument).cast()).collect();
        let (Grid { blocks, threads }, places) = (grid, places.as_ptr());
        // SAFETY: the caller vouches for the arguments, which the driver has copied when it returns.
        unsafe { call!(table, cuda_launch(self.function, blocks, 1, 1, threads, 1, 1, 0, stream, places, ptr::null())) }
    }

    pub(crate) fn is_of(&self, context: &Context) -> bool {
        self.module.context.is(context)
    }
}
