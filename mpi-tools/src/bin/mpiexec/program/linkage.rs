//! What the dynamic loader will do for a program, read from the files.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use elf::ElfStream;
use elf::abi::{DT_NEEDED, DT_RPATH, DT_RUNPATH, SHT_DYNAMIC};
use elf::endian::AnyEndian;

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

/// The entries of a file's dynamic section that name libraries and folders. `None` if it is no such file.
fn dynamic_entries(path: &Path) -> Option<Vec<(i64, String)>> {
    let mut file = ElfStream::<AnyEndian, _>::open_stream(File::open(path).ok()?).ok()?;
    let names = file.section_headers().iter().find(|section| section.sh_type == SHT_DYNAMIC)?.sh_link;
    let names = *file.section_headers().get(names as usize)?;
    let entries = file.dynamic().ok()??.into_iter();
    let entries: Vec<_> = entries.filter(|entry| [DT_NEEDED, DT_RPATH, DT_RUNPATH].contains(&entry.d_tag)).collect();
    let names = file.section_data_as_strtab(&names).ok()?;
    entries.into_iter().map(|entry| Some((entry.d_tag, names.get(entry.d_val() as usize).ok()?.to_owned()))).collect()
}
