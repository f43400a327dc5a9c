//! `keel-info --check`: what a program will load under `mpiexec`, as the loader itself tells.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use mpi_chapters::binding::{Abi, DropIn, Library};

/// How the symbols of the MPI libraries begin, in lower case.
const OF_MPI: [&str; 9] = ["mpi", "pmpi", "ompi", "opal_", "orte_", "mca_", "mpl_", "__mpi", "__ompi"];
/// What MPICH and Open MPI leave in a program that they are linked into, even a stripped one.
const OF_STATIC_MPI: [&str; 2] = ["MPIR_CVAR_", "ompi_mpi_init"];

/// What has been found out, and what stands in the way of a run.
pub struct Findings {
    pub report: String,
    pub problems: Vec<String>,
}

/// The lines of `ldd -r`, with the libraries that `mpiexec` would arrange.
fn trace(program: &Path, drop_in: &DropIn) -> Result<String, String> {
    let given = env::var_os("LD_LIBRARY_PATH").filter(|list| !list.is_empty());
    let folders = [drop_in.folder.clone()].into_iter().chain(given.iter().flat_map(env::split_paths));
    let mut ldd = Command::new("ldd");
    ldd.arg("-r").arg(program).env("LC_ALL", "C");
    ldd.env("LD_LIBRARY_PATH", env::join_paths(folders).map_err(|error| error.to_string())?);
    ldd.envs(drop_in.auditor.iter().map(|auditor| ("LD_AUDIT", auditor)));
    // The auditor cannot start `ldd` again, should the libraries need more.
    ldd.env("GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=0x4000000");
    let output = ldd.output().map_err(|error| format!("cannot run ldd: {error}; install the C library's tools"))?;
    Ok(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}

/// The file in a line such as `libm.so.6 => /lib/libm.so.6 (0x7f00)`.
fn loaded(line: &str) -> Option<PathBuf> {
    let named = line.trim_start().rsplit_once(" (0x")?.0;
    Some(named.split_once(" => ").map_or(named, |(_, path)| path)).filter(|path| path.contains('/')).map(PathBuf::from)
}

/// The symbol of MPI and the file in a line such as `undefined symbol: MPI_Foo\t(./a.out)`.
fn lacking(line: &str) -> Option<String> {
    let (symbol, file) = line.strip_prefix("undefined symbol: ")?.split_once('\t')?;
    let is_of_mpi = OF_MPI.iter().any(|start| symbol.to_lowercase().starts_with(start));
    is_of_mpi.then(|| format!("{} needs {symbol}, which Keel lacks", file.trim_matches(['(', ')'])))
}

/// A name without a slash is looked for on the `PATH` first, as `mpiexec` does.
pub fn check(name: &Path) -> Result<Findings, String> {
    let folders = env::var_os("PATH").filter(|_| name.parent() == Some(Path::new(""))).unwrap_or_default();
    let on_path = env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.is_file());
    let refusal = |error| format!("cannot read {}: {error}", name.display());
    let program = on_path.as_deref().unwrap_or(name).canonicalize().map_err(refusal)?;
    let (contents, shown) = (fs::read(&program).map_err(refusal)?, program.display());
    if !contents.starts_with(b"\x7fELF") {
        return Err(format!("{shown} is no compiled program; check the program or the module that it runs"));
    }
    let drop_in = DropIn::beside_this_program();
    let trace = trace(&program, &drop_in)?;
    let files = [program.clone()].into_iter().chain(trace.lines().filter_map(loaded));
    let all: Vec<_> = files.map(Library::read).collect();
    let abis: Vec<_> = Abi::ALL.into_iter().filter_map(|abi| Some((abi, abi.users(&all)?))).collect();

    let (mut report, mut problems) = (format!("{shown}\n"), Vec::new());
    for (abi, users) in &abis {
        _ = writeln!(report, "  built for  {} ({users})", abi.name);
    }
    for Library { path, .. } in all.iter().skip(1).filter(|library| Abi::of(&library.path).is_some()) {
        _ = writeln!(report, "  loads      {}", path.display());
        let name = path.file_name().unwrap_or_default();
        if !path.starts_with(&drop_in.folder) && drop_in.folder.join(name).exists() {
            _ = writeln!(report, "             for which mpiexec preloads Keel's, unless a script hides the program");
        }
    }
    match abis[..] {
        [] if OF_STATIC_MPI.iter().any(|sign| memchr::memmem::find(&contents, sign.as_bytes()).is_some()) => {
            problems.push("it has another MPI linked in statically; link it again, with Keel's mpicc".into());
        }
        [] => report += "  needs no library of MPI to start; if it opens one later, check the module that does\n",
        [_] => {}
        [.., (other, _)] => {
            problems.push(format!("it mixes ABIs; build all parts for one, as with `mpicc --abi={}`", other.option));
        }
    }
    let absent = trace.lines().filter_map(|line| line.trim().strip_suffix(" => not found"));
    problems
        .extend(absent.map(|name| format!("{name} is not found; install it, or add its folder to LD_LIBRARY_PATH")));
    problems.extend(trace.lines().filter_map(lacking));
    problems.dedup();
    if problems.is_empty() && !abis.is_empty() {
        report += "  lacks      nothing\n";
    }
    Ok(Findings { report, problems })
}
