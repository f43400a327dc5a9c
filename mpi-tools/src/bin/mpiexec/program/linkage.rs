//! What the dynamic loader will do for a program, read from the files.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use elf::abi::{DT_NEEDED, DT_RPATH, DT_RUNPATH};
use mpi_site::dynamic_entries;

/// The libraries that some programs need, directly or not, and the folders of their `RPATH`s.
#[derive(Default)]
pub struct Linkage {
    pub needed: Vec<OsString>,
    pub rpath: Vec<PathBuf>,
}

impl Linkage {
    /// It looks into no library that `is_final` names, nor into those of the system's folders, which have no `RPATH`.
    pub fn of(executables: &[PathBuf], library_path: &[PathBuf], is_final: impl Fn(&OsStr) -> bool) -> Self {
        let mut linkage = Self::default();
        let mut pending: Vec<_> = executables.iter().filter_map(|path| path.canonicalize().ok()).collect();
        while let Some(file) = pending.pop() {
            let entries = dynamic_entries(&file).unwrap_or_default();
            let texts = |tag| entries.iter().filter(move |entry| entry.0 == tag).map(|entry| &entry.1);
            let runpath: Vec<_> = texts(DT_RUNPATH).flat_map(|list| folders(list, &file)).collect();
            if runpath.is_empty() {
                for folder in texts(DT_RPATH).flat_map(|list| folders(list, &file)) {
                    if !linkage.rpath.contains(&folder) {
                        linkage.rpath.push(folder);
                    }
                }
            }
            for name in texts(DT_NEEDED).map(OsStr::new) {
                if linkage.needed.iter().any(|known| known == name) {
                    continue;
                }
                linkage.needed.push(name.into());
                let places = linkage.rpath.iter().chain(library_path).chain(&runpath).filter(|_| !is_final(name));
                pending.extend(places.map(|folder| folder.join(name)).find(|path| path.is_file()));
            }
        }
        linkage
    }
}

fn folders(list: &str, file: &Path) -> Vec<PathBuf> {
    let origin = file.parent().unwrap_or(file).as_os_str();
    let expand = |folder: &str| match ["$ORIGIN", "${ORIGIN}"].iter().find_map(|word| folder.strip_prefix(word)) {
        Some(rest) => OsStr::from_bytes(&[origin.as_bytes(), rest.as_bytes()].concat()).into(),
        None => PathBuf::from(folder),
    };
    list.split(':').map(expand).collect()
}
