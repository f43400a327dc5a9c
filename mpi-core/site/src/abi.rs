//! Which ABI of MPI a library's name stands for, and how the loader is made to take Keel's library for it.

use std::path::{Path, PathBuf};

use crate::libraries::{Library, c_library_version};

/// An ABI, as people and the loader know it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Abi {
    /// The value of `mpicc --abi`.
    pub option: &'static str,
    /// Its name in a sentence.
    pub name: &'static str,
    /// How the names of its libraries end.
    ending: &'static str,
}

impl Abi {
    /// The standard's, MPICH's and Open MPI's.
    pub const ALL: [Self; 3] = [
        Self { option: "standard", name: "the standard ABI", ending: "_abi.so.1" },
        Self { option: "mpich", name: "MPICH's ABI", ending: ".so.12" },
        Self { option: "openmpi", name: "Open MPI's ABI", ending: ".so.40" },
    ];

    /// That of a library of MPI, by its name or path.
    pub fn of(library: impl AsRef<Path>) -> Option<Self> {
        let name = library.as_ref().file_name()?.to_str().filter(|name| name.starts_with("libmpi"))?;
        Self::ALL.into_iter().find(|abi| name.ends_with(abi.ending) || name.contains(&format!("{}.", abi.ending)))
    }

    /// Lists the first files that need it, or else names its library, which the program has then opened by itself.
    pub fn users(self, all: &[Library]) -> Option<String> {
        let name = |library: &Library| library.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let needs_it = |library: &&Library| {
            Self::of(&library.path).is_none() && library.needed.iter().any(|name| Self::of(name) == Some(self))
        };
        let mut names: Vec<_> = all.iter().filter(needs_it).take(4).map(name).collect();
        let opened = all.iter().find(|library| Self::of(&library.path) == Some(self)).filter(|_| names.is_empty());
        names.extend(opened.map(|library| format!("what has opened {}", name(library))));
        (!names.is_empty()).then(|| names.join(", "))
    }
}

/// The folder of an installation that holds a library for each name that the programs of other MPIs load.
pub struct DropIn {
    /// The folder, for `LD_LIBRARY_PATH`.
    pub folder: PathBuf,
    /// The library for `LD_AUDIT`. Before glibc 2.35, any auditor slows down every call between libraries.
    pub auditor: Option<PathBuf>,
    /// The option that keeps valgrind quiet about the auditor, if `VALGRIND_OPTS` can hold it.
    pub valgrind_option: Option<String>,
}

impl DropIn {
    /// The name of the auditor's file.
    pub const AUDITOR: &str = "libkeel_audit.so";

    /// That of the installation that this program belongs to. It may not exist.
    pub fn beside_this_program() -> Self {
        let program = std::env::current_exe().unwrap_or_default();
        let folder = program.ancestors().nth(2).unwrap_or(&program).join("lib/keel");
        let auditor = Some(folder.join(Self::AUDITOR)).filter(|path| {
            c_library_version().is_some_and(|version| version >= (2, 35))
                && !path.to_string_lossy().contains(':')
                && path.exists()
        });
        let suppressions = auditor.as_ref().and(folder.to_str()).filter(|path| !path.contains(char::is_whitespace));
        Self {
            valgrind_option: suppressions.map(|path| format!("--suppressions={path}/valgrind.supp")),
            auditor,
            folder,
        }
    }
}
