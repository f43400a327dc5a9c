//! The files that the process has loaded, and the libraries that each needs.

#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use elf::ElfStream;
use elf::abi::{DT_NEEDED, SHT_DYNAMIC};
use elf::endian::NativeEndian;

/// The executable, or a shared library.
pub struct Library {
    /// Its file.
    pub path: PathBuf,
    /// The names in its dynamic section; none if the file is gone.
    pub needed: Vec<String>,
}

fn needed(path: &std::path::Path) -> Option<Vec<String>> {
    let mut file = ElfStream::<NativeEndian, _>::open_stream(std::fs::File::open(path).ok()?).ok()?;
    let names = file.section_headers().iter().find(|section| section.sh_type == SHT_DYNAMIC)?.sh_link;
    let names = *file.section_headers().get(names as usize)?;
    let places: Vec<_> = file.dynamic().ok()??.iter().filter(|it| it.d_tag == DT_NEEDED).map(|it| it.d_val()).collect();
    let names = file.section_data_as_strtab(&names).ok()?;
    places.into_iter().map(|place| Some(names.get(place as usize).ok()?.into())).collect()
}

impl Library {
    /// Reads its file.
    pub fn read(path: PathBuf) -> Self {
        Self { needed: needed(&path).unwrap_or_default(), path }
    }
}

/// The files of all, from the executable on.
pub fn loaded_files() -> Vec<PathBuf> {
    unsafe extern "C" fn note(library: *mut libc::dl_phdr_info, _: usize, paths: *mut c_void) -> c_int {
        // SAFETY: the loader passes a record with a name, and the pointer that it was given below.
        let (name, paths) = unsafe { (CStr::from_ptr((*library).dlpi_name), &mut *paths.cast::<Vec<PathBuf>>()) };
        paths.push(OsStr::from_bytes(name.to_bytes()).into());
        0
    }
    let mut paths = Vec::<PathBuf>::new();
    // SAFETY: the vector outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut paths).cast()) };
    paths.iter_mut().take(1).for_each(|unnamed| *unnamed = std::env::current_exe().unwrap_or_default());
    paths
}

/// That of glibc, as `(2, 36)`.
pub fn c_library_version() -> Option<(u32, u32)> {
    #[cfg(target_env = "gnu")]
    // SAFETY: it returns a constant string.
    let version = unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) };
    #[cfg(not(target_env = "gnu"))]
    let version = c"";
    let mut numbers = version.to_str().ok()?.split('.').map(str::parse);
    numbers.next()?.ok().zip(numbers.next()?.ok())
}
