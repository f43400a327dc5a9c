//! Finding and loading a driver, and asking it what an address is.

use std::ffi::{OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_NOW};

use crate::error::{Error, Result, code};
use crate::table::{Table, Vendor, call};

impl Vendor {
    /// The names that its library goes by, the newest first.
    fn sonames(self) -> &'static [&'static str] {
        match self {
            Self::Cuda => &["libcuda.so.1"],
            Self::Hip => &["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"],
        }
    }

    /// Whose library a file is, by its name. Python's packages add a hash to the names of their copies.
    pub fn of_library(path: &Path) -> Option<Self> {
        let stem = path.file_name()?.as_bytes().split(|byte| b".-".contains(byte)).next()?;
        match stem {
            b"libcuda" => Some(Self::Cuda),
            b"libamdhip64" => Some(Self::Hip),
            _ => None,
        }
    }

    /// Whether the process has its library, or could load it. This loads nothing.
    pub fn is_installed(self) -> bool {
        // The loader searches for the file all the same, and has a message only if it finds none.
        let is_found = |name| matches!(open_loaded(name), Ok(_) | Err(libloading::Error::DlOpenUnknown));
        self.sonames().iter().map(OsStr::new).any(is_found)
    }
}

fn open_loaded(name: &OsStr) -> std::result::Result<Library, libloading::Error> {
    // SAFETY: nothing is loaded, so no code runs that would not have.
    unsafe { Library::open(Some(name), RTLD_LAZY | libc::RTLD_NOLOAD) }
}

/// What memory an allocation is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    /// The host's, which the driver has pinned.
    Pinned,
    /// A device's, from any allocator. The CPU may not touch it.
    Device,
    /// Memory that moves to whichever side touches it.
    Managed,
}

/// What the driver knows of an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Allocation {
    /// What memory it is.
    pub kind: MemoryKind,
    /// The number, in this process, of the device that it was made for.
    pub device: u32,
    /// Tells it from an earlier allocation at the same address.
    pub id: u64,
}

/// A driver's library. It stays loaded for as long as the process lives.
#[derive(Clone)]
pub struct Driver(pub(crate) Arc<Table>);

impl Driver {
    /// Loads a driver, and starts it.
    #[doc(alias = "cuInit", alias = "hipInit")]
    pub fn load(vendor: Vendor) -> Result<Self> {
        let mut causes = Vec::new();
        for name in vendor.sonames() {
            // SAFETY: a library of this name is the vendor's, whose initialisers may run at any time.
            match unsafe { Library::open(Some(name), RTLD_NOW).map(|library| Table::new(library, vendor)) } {
                // SAFETY: it takes no pointer.
                Ok(table) => return unsafe { call!(table, init(0)) }.map(|()| Self(Arc::new(table))),
                Err(cause) => causes.push(cause.to_string()),
            }
        }
        Err(Error::Load(causes.join("; ")))
    }

    /// The driver with this path or name, if the process has loaded it. This neither loads nor starts one.
    pub fn if_loaded(library: &Path) -> Option<Self> {
        let vendor = Vendor::of_library(library)?;
        // SAFETY: a library of this name is the vendor's.
        open_loaded(library.as_os_str()).ok().map(|library| Self(Arc::new(unsafe { Table::new(library, vendor) })))
    }

    /// Whose it is.
    pub fn vendor(&self) -> Vendor {
        self.0.vendor
    }

    /// How many devices the process can see.
    #[doc(alias = "cuDeviceGetCount", alias = "hipGetDeviceCount")]
    pub fn device_count(&self) -> Result<u32> {
        let mut count = 0;
        // SAFETY: it writes one `int`.
        unsafe { call!(self.0, device_count(&mut count)) }.map(|()| count.cast_unsigned())
    }

    /// The allocation that holds an address. `None` for ordinary memory, as all is while the driver does not run.
    /// Like any call, this starts HIP; it does not start CUDA's driver.
    #[doc(alias = "cuPointerGetAttributes", alias = "hipDrvPointerGetAttributes")]
    pub fn allocation_at(&self, address: usize) -> Result<Option<Allocation>> {
        // HIP writes fewer bytes of some than CUDA does, and the low ones come first.
        let (mut device, mut memory_type, mut id, mut is_managed) = (-1i32, 0u32, 0u64, 0u32);
        let places: [*mut c_void; 4] = [
            (&raw mut device).cast(),
            (&raw mut memory_type).cast(),
            (&raw mut id).cast(),
            (&raw mut is_managed).cast(),
        ];
        let is_cuda = self.vendor() == Vendor::Cuda;
        // SAFETY: each place has room for its attribute. HIP 5 reads through an address that it does not know if it is
        // asked for the type, so it is first asked for the device alone.
        let is_known = unsafe {
            (is_cuda || (self.ask(&places[..1], address)? && places[0].cast::<i32>().read() >= 0))
                && self.ask(&places, address)?
        };
        if !is_known || (is_cuda && memory_type == 0) {
            return Ok(None);
        }
        let pinned = u32::from(is_cuda || self.is_hip_6()?);
        let kind = match memory_type {
            _ if is_managed != 0 => MemoryKind::Managed,
            _ if memory_type == pinned => MemoryKind::Pinned,
            _ => MemoryKind::Device,
        };
        Ok(Some(Allocation { kind, device: device.max(0).cast_unsigned(), id }))
    }

    /// Asks for the first few of an address's device, type, id and whether it is managed. False if the driver does not
    /// run, or disowns the address.
    ///
    /// # Safety
    /// There are at most four places, each with room for its attribute. HIP 5 is asked for a type only where it has one.
    unsafe fn ask(&self, places: &[*mut c_void], address: usize) -> Result<bool> {
        use code::*;
        const ATTRIBUTES: [c_int; 4] = [9, 2, 7, 8];
        const HARMLESS: [i32; 7] =
            [INVALID_VALUE, NOT_INITIALIZED, DEINITIALIZED, STUB_LIBRARY, NO_DEVICE, INVALID_DEVICE, INVALID_CONTEXT];
        // SAFETY: the caller's promise passes on.
        match unsafe { call!(self.0, attributes(places.len() as u32, ATTRIBUTES.as_ptr(), places.as_ptr(), address)) } {
            Err(error) if error.code().is_none_or(|code| HARMLESS.contains(&code)) => Ok(false),
            answer => answer.map(|()| true),
        }
    }

    /// Whether it is HIP 6 or later, which has renumbered some constants.
    pub(crate) fn is_hip_6(&self) -> Result<bool> {
        let mut version = 0;
        // SAFETY: it writes one `int`.
        unsafe { call!(self.0, hip_version(&mut version)) }.map(|()| version >= 60_000_000)
    }
}
