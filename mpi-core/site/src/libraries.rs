//! The files that the process has loaded, and the libraries that each needs.

#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use elf::ElfStream;
use elf::abi::{DT_NEEDED, DT_RPATH, DT_RUNPATH, SHT_DYNAMIC};
use elf::endian::AnyEndian;

/// The executable, or a shared library.
pub struct Library {
    /// Its file.
    pub path: PathBuf,
    /// The names in its dynamic section; none if the file is gone.
    pub needed: Vec<String>,
}

/// The entries of a file's dynamic section that name libraries and folders. `None` if it is no such file.
pub fn dynamic_entries(path: &Path) -> Option<Vec<(i64, String)>> {
    let mut file = ElfStream::<AnyEndian, _>::open_stream(File::open(path).ok()?).ok()?;
    let names = file.section_headers().iter().find(|section| section.sh_type == SHT_DYNAMIC)?.sh_link;
    let names = *file.section_headers().get(names as usize)?;
    let entries = file.dynamic().ok()??.into_iter();
    let entries: Vec<_> = entries.filter(|entry| [DT_NEEDED, DT_RPATH, DT_RUNPATH].contains(&entry.d_tag)).collect();
    let names = file.section_data_as_strtab(&names).ok()?;
    entries.into_iter().map(|entry| Some((entry.d_tag, names.get(entry.d_val() as usize).ok()?.to_owned()))).collect()
}

impl Library {
    /// Reads its file.
    pub fn read(path: PathBuf) -> Self {
        let entries = dynamic_entries(&path).unwrap_or_default().into_iter();
        Self { needed: entries.filter(|entry| entry.0 == DT_NEEDED).map(|entry| entry.1).collect(), path }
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
