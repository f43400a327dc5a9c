//! Compiling the test programs.

use crate::{checkout, installed, output_of};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The compilation of a file under `programs/`.
pub fn program(source: &str) -> Compiler {
    Compiler::new(checkout("tests/programs").join(source))
}

/// The compilation of one C, C++ or Fortran file by the installation's wrapper.
pub struct Compiler {
    source: PathBuf,
    options: Vec<String>,
    included: Vec<PathBuf>,
    peer: Option<PathBuf>,
}

impl Compiler {
    /// Compiles `source` with every warning as an error.
    pub fn new(source: PathBuf) -> Self {
        let options = ["-O1", "-g", "-Wall", "-Wextra", "-Werror", "-pthread", "-lm"];
        let compiler = Self { source, options: options.map(String::from).into(), included: Vec::new(), peer: None };
        let lenient = ["-Wno-unused-parameter", "-Wno-unused-dummy-argument", "-Wno-compare-reals"];
        if compiler.is_fortran() { lenient.into_iter().fold(compiler, Self::option) } else { compiler }
    }

    /// Compiles with another MPI's wrapper.
    pub fn by(self, wrapper: impl Into<PathBuf>) -> Self {
        Self { peer: Some(wrapper.into()), ..self }
    }

    fn is_fortran(&self) -> bool {
        self.source.extension().is_some_and(|extension| ["f", "f90", "F90"].iter().any(|each| extension == *each))
    }

    pub(crate) fn mentions(&self, word: &str) -> bool {
        fs::read_to_string(&self.source).unwrap().contains(word)
    }

    /// Links another program's object into this one.
    pub fn linking(mut self, object: &Path) -> Self {
        self.included.push(object.into());
        self.option(object.display().to_string())
    }

    /// Adds a word to the command.
    pub fn option(mut self, option: impl Into<String>) -> Self {
        self.options.push(option.into());
        self
    }

    /// Makes `#include NAME` read `file`.
    pub fn including(mut self, name: &str, file: &Path) -> Self {
        self.included.push(file.into());
        self.option(format!("-D{name}=\"{}\"", file.display()))
    }

    /// Gives the executable, which is compiled again only if something that it is made from has changed.
    pub fn build(&self) -> PathBuf {
        let is_cpp = self.source.extension().is_some_and(|extension| extension == "cpp");
        let (wrapper, interface) = match (self.is_fortran(), is_cpp) {
            (true, _) => ("bin/mpifort", "include/mpi_f08.mod"),
            (_, true) => ("bin/mpicxx", "include/mpi.h"),
            _ => ("bin/mpicc", "include/mpi.h"),
        };
        let wrapper = self.peer.clone().unwrap_or_else(|| installed(wrapper));
        let headers = checkout("tests/programs");
        let executable = self.place(&wrapper);
        // Of the tests that want the same program, the first compiles it for all.
        let lock = fs::File::create(executable.with_extension("lock")).unwrap();
        lock.lock().unwrap();

        let own_folder = self.source.parent().expect("a source is in a folder");
        let inputs = [self.source.clone(), wrapper.clone(), installed(interface)];
        let mut inputs =
            inputs.into_iter().chain(self.included.clone()).chain(headers_in(&headers)).chain(headers_in(own_folder));
        let changed = |path: &Path| fs::metadata(path).and_then(|metadata| metadata.modified()).ok();
        if changed(&executable).is_none() || inputs.any(|input| changed(&input) >= changed(&executable)) {
            // Another test may be running the same program.
            let draft = executable.with_extension("draft");
            let mut command = Command::new(wrapper);
            // A Fortran compiler leaves the program's modules in the folder that it runs in.
            let modules = tempfile::tempdir().unwrap();
            command.current_dir(modules.path());
            output_of(command.arg("-I").arg(headers).arg(&self.source).args(&self.options).arg("-o").arg(&draft));
            fs::rename(draft, &executable).unwrap();
        }
        executable
    }

    /// A place in cargo's target folder, of its own for each installation and set of options.
    fn place(&self, wrapper: &Path) -> PathBuf {
        let key = BuildHasherDefault::<DefaultHasher>::default().hash_one((wrapper, &self.source, &self.options));
        let folder = env::current_exe().unwrap().with_file_name("mpi-programs");
        fs::create_dir_all(&folder).unwrap();
        folder.join(format!("{}-{key:x}", self.source.file_stem().expect("a source has a name").display()))
    }
}

fn headers_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|extension| extension == "h" || extension == "inc"))
}
