//! The executable or shared library that an address lies in.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::sync::LazyLock;

/// The loader has no name for the executable.
static EXECUTABLE: LazyLock<CString> = LazyLock::new(|| {
    let path = std::env::current_exe().unwrap_or_default();
    CString::new(path.into_os_string().into_vec()).unwrap_or_default()
});

/// The public start of glibc's `struct link_map`.
#[repr(C)]
struct LinkMap {
    bias: usize,
    name: *const c_char,
}

/// A file that is loaded.
#[derive(Clone, Copy)]
pub struct Module<'a> {
    pub path: &'a CStr,
    /// What the loader has added to the addresses that the file gives.
    pub bias: usize,
}

impl Module<'_> {
    /// After this, [`of`](Self::of) allocates nothing.
    pub fn prepare() {
        LazyLock::force(&EXECUTABLE);
    }

    /// That of the code at an address.
    ///
    /// # Safety
    /// The code stays loaded while the result lives, as that of a frame on this thread's stack does.
    pub unsafe fn of(address: usize) -> Option<Self> {
        const RTLD_DL_LINKMAP: i32 = 2;
        let (mut info, mut map) = (MaybeUninit::uninit(), std::ptr::null_mut());
        let address = std::ptr::without_provenance::<c_void>(address);
        // SAFETY: the loader only compares the address. On success it gives its own record of the file, whose name is a
        // C string, and which lives until the file is unloaded.
        unsafe {
            if libc::dladdr1(address, info.as_mut_ptr(), &mut map, RTLD_DL_LINKMAP) == 0 {
                return None;
            }
            let LinkMap { bias, name } = map.cast::<LinkMap>().read();
            let name = CStr::from_ptr(name);
            Some(Self { path: if name.is_empty() { &EXECUTABLE } else { name }, bias })
        }
    }

    fn file(&self) -> &Path {
        Path::new(OsStr::from_bytes(self.path.to_bytes()))
    }

    fn name(&self) -> &[u8] {
        self.file().file_name().unwrap_or_default().as_bytes()
    }

    /// The bytes of the file, or zero if it is gone.
    pub fn size(&self) -> u64 {
        let mut status = MaybeUninit::<libc::stat>::zeroed();
        // SAFETY: the path is a C string, and zeros are a valid status if the call fails.
        unsafe {
            libc::stat(self.path.as_ptr(), status.as_mut_ptr());
            status.assume_init().st_size as u64
        }
    }

    pub fn is_c_library(&self) -> bool {
        self.name().starts_with(b"libc.so")
    }

    /// That of this very code, unless it is linked into the executable.
    pub fn own_library() -> Option<Self> {
        // SAFETY: whoever uses the result runs this code.
        unsafe { Self::of(Self::prepare as *const () as usize) }.filter(|own| own.path != EXECUTABLE.as_c_str())
    }

    /// Whether it is this library, or one of its language bindings, which lie beside it.
    pub fn is_ours(&self) -> bool {
        let Some(own) = Self::own_library() else { return false };
        let folder = |module: &Self| module.file().parent()?.canonicalize().ok();
        own.bias == self.bias || (self.name().starts_with(b"libmpi") && folder(self) == folder(&own))
    }

    pub fn is_python_extension(&self) -> bool {
        let name = String::from_utf8_lossy(self.name());
        name.contains(".cpython-") || name.contains(".abi3.")
    }
}
