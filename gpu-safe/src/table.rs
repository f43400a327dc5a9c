//! The functions of both drivers, and how one is called. HIP mirrors most of CUDA's, down to the arguments.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr;

use libloading::os::unix::Library;

use crate::error::{Error, Result};

/// Whose driver it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    /// NVIDIA's, `libcuda`.
    Cuda,
    /// AMD's, `libamdhip64`.
    Hip,
}

impl Vendor {
    /// Both.
    pub const ALL: [Self; 2] = [Self::Cuda, Self::Hip];
}

/// An object of the driver. Any thread may use one.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Handle(pub *mut c_void);

impl Handle {
    pub const NULL: Self = Self(ptr::null_mut());
}

// SAFETY: both drivers are thread-safe, and only the driver looks behind a handle.
unsafe impl Send for Handle {}
// SAFETY: as for `Send`.
unsafe impl Sync for Handle {}

/// `CUipcMemHandle` and `hipIpcMemHandle_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct IpcHandle(pub [u8; 64]);

/// One side of a `CUDA_MEMCPY2D`.
#[repr(C)]
pub(crate) struct Side {
    x: usize,
    y: usize,
    memory_type: c_uint,
    host: *const c_void,
    device: *mut u8,
    array: *const c_void,
    pitch: usize,
}

impl Side {
    /// The driver finds out what memory it is.
    pub fn unified(first: *mut u8, pitch: usize) -> Self {
        Self { x: 0, y: 0, memory_type: 4, host: ptr::null(), device: first, array: ptr::null(), pitch }
    }
}

/// `CUDA_MEMCPY2D`.
#[repr(C)]
pub(crate) struct Copy2d {
    pub from: Side,
    pub to: Side,
    pub width: usize,
    pub height: usize,
}

const _: () = assert!(size_of::<Copy2d>() == 128);

/// A function that the library may lack.
pub(crate) struct Function<F> {
    pub name: &'static str,
    pub pointer: Option<F>,
}

impl<F: Copy> Function<F> {
    /// # Safety
    /// `F` is the type of the function of that name, and the library is never closed.
    unsafe fn find(library: &Library, name: &'static str) -> Self {
        // SAFETY: the caller vouches for the type, and for the life of the code.
        let symbol = (!name.is_empty()).then(|| unsafe { library.get::<F>(name.as_bytes()) }.ok()).flatten();
        Self { name, pointer: symbol.map(|symbol| *symbol) }
    }
}

macro_rules! functions {
    ($($field:ident($($argument:ty),*) $cuda:literal $hip:literal;)*) => {
        pub(crate) struct Table {
            pub vendor: Vendor,
            $(pub $field: Function<unsafe extern "C" fn($($argument),*) -> c_int>,)*
            hip_error_text: Function<unsafe extern "C" fn(c_int) -> *const c_char>,
        }

        impl Table {
            /// A driver has threads and exit handlers of its own, so its library is never closed.
            ///
            /// # Safety
            /// The library is that vendor's.
            pub unsafe fn new(library: Library, vendor: Vendor) -> Self {
                let library = std::mem::ManuallyDrop::new(library);
                let name = |cuda, hip| if vendor == Vendor::Cuda { cuda } else { hip };
                // SAFETY: the types are those of `cuda.h` and `hip_runtime_api.h`.
                unsafe {
                    Self {
                        vendor,
                        $($field: Function::find(&library, name($cuda, $hip)),)*
                        hip_error_text: Function::find(&library, name("", "hipGetErrorString")),
                    }
                }
            }
        }
    };
}

functions! {
    init(c_uint) "cuInit" "hipInit";
    cuda_error_text(c_int, *mut *const c_char) "cuGetErrorString" "";
    hip_version(*mut c_int) "" "hipRuntimeGetVersion";
    attributes(c_uint, *const c_int, *const *mut c_void, usize)
        "cuPointerGetAttributes" "hipDrvPointerGetAttributes";

    device_count(*mut c_int) "cuDeviceGetCount" "hipGetDeviceCount";
    device(*mut c_int, c_int) "cuDeviceGet" "hipDeviceGet";
    device_name(*mut u8, c_int, c_int) "cuDeviceGetName" "hipDeviceGetName";
    device_uuid(*mut [u8; 16], c_int) "cuDeviceGetUuid_v2" "hipDeviceGetUuid";
    cuda_retain(*mut Handle, c_int) "cuDevicePrimaryCtxRetain" "";
    cuda_release(c_int) "cuDevicePrimaryCtxRelease_v2" "";
    cuda_push(Handle) "cuCtxPushCurrent_v2" "";
    cuda_pop(*mut Handle) "cuCtxPopCurrent_v2" "";
    exchange_capture_mode(*mut c_int) "cuThreadExchangeStreamCaptureMode" "hipThreadExchangeStreamCaptureMode";
    hip_get_device(*mut c_int) "" "hipGetDevice";
    hip_set_device(c_int) "" "hipSetDevice";

    allocate(*mut Handle, usize) "cuMemAlloc_v2" "hipMalloc";
    free(Handle) "cuMemFree_v2" "hipFree";
    allocate_pinned(*mut Handle, usize, c_uint) "cuMemHostAlloc" "hipHostMalloc";
    free_pinned(Handle) "cuMemFreeHost" "hipHostFree";
    export(*mut IpcHandle, Handle) "cuIpcGetMemHandle" "hipIpcGetMemHandle";
    import(*mut Handle, IpcHandle, c_uint) "cuIpcOpenMemHandle_v2" "hipIpcOpenMemHandle";
    close_import(Handle) "cuIpcCloseMemHandle" "hipIpcCloseMemHandle";

    stream_create(*mut Handle, c_uint) "cuStreamCreate" "hipStreamCreateWithFlags";
    stream_destroy(Handle) "cuStreamDestroy_v2" "hipStreamDestroy";
    stream_query(Handle) "cuStreamQuery" "hipStreamQuery";
    stream_synchronize(Handle) "cuStreamSynchronize" "hipStreamSynchronize";
    stream_wait_event(Handle, Handle, c_uint) "cuStreamWaitEvent" "hipStreamWaitEvent";
    event_create(*mut Handle, c_uint) "cuEventCreate" "hipEventCreateWithFlags";
    event_destroy(Handle) "cuEventDestroy_v2" "hipEventDestroy";
    event_record(Handle, Handle) "cuEventRecord" "hipEventRecord";
    event_query(Handle) "cuEventQuery" "hipEventQuery";
    event_synchronize(Handle) "cuEventSynchronize" "hipEventSynchronize";

    cuda_load(*mut Handle, *const c_char) "cuModuleLoadData" "";
    cuda_unload(Handle) "cuModuleUnload" "";
    cuda_function(*mut Handle, Handle, *const c_char) "cuModuleGetFunction" "";
    cuda_launch(
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *const *const c_void, *const c_void
    ) "cuLaunchKernel" "";

    cuda_copy(*mut u8, *const u8, usize, Handle) "cuMemcpyAsync" "";
    cuda_copy_2d(*const Copy2d, Handle) "cuMemcpy2DAsync_v2" "";
    hip_copy(*mut u8, *const u8, usize, c_int, Handle) "" "hipMemcpyAsync";
    hip_copy_2d(*mut u8, usize, *const u8, usize, usize, usize, c_int, Handle) "" "hipMemcpy2DAsync";
}

impl Table {
    pub fn check(&self, call: &'static str, code: c_int) -> Result<()> {
        if code == 0 { Ok(()) } else { Err(Error::Failed { call, code, text: self.text_of(code) }) }
    }

    fn text_of(&self, code: c_int) -> String {
        let mut text = ptr::null();
        // SAFETY: both take any code, and give a null pointer or a string that lasts.
        unsafe {
            match (self.cuda_error_text.pointer, self.hip_error_text.pointer) {
                (Some(ask), _) => _ = ask(code, &mut text),
                (_, Some(ask)) => text = ask(code),
                _ => {}
            }
            if text.is_null() { "unknown error".into() } else { CStr::from_ptr(text).to_string_lossy().into() }
        }
    }
}

/// Calls a function of a [`Table`], and gives a `Result<()>`. It is as unsafe as the function.
macro_rules! call {
    ($table:expr, $field:ident($($argument:expr),*)) => {{
        let table: &$crate::table::Table = &$table;
        match table.$field.pointer {
            Some(function) => table.check(table.$field.name, function($($argument),*)),
            None => Err($crate::Error::Missing(table.$field.name)),
        }
    }};
}

pub(crate) use call;
