//! Generates the sources of the Fortran libraries. `build.mk` compiles them with the files in `runtime` and `modules`.
//!
//! Each procedure is a C function that converts its arguments and calls the C library. The modules only declare them.
//!
//! The modules, in the order in which to read them:
//!
//! | Module | What it holds |
//! |---|---|
//! | `rules` | Reads `procedures.table` |
//! | `procedure` | Each procedure as Fortran has it, from the table of the C functions and those rules |
//! | `constant` | Writes the constants, the types of handles and `mpif.h` |
//! | `interface` | Writes the interfaces of the modules `mpi` and `mpi_f08` |
//! | `body` | Writes the C function behind a procedure |
//! | `export` | The names under which each ABI exports those functions |
//! | `compatibility` | Writes what programs take from the modules of MPICH and Open MPI beside the procedures |

#![forbid(unsafe_code)]

mod body;
mod compatibility;
mod constant;
mod export;
mod interface;
mod procedure;
mod rules;

use std::path::Path;
use std::process::ExitCode;
use std::{env, fs, io};

use export::Unit;
use interface::Linkage;
use mpi_table::Abi;

/// The name and text of each file of an ABI.
fn files(abi: Abi) -> Vec<(&'static str, String)> {
    let procedures = procedure::procedures();
    let unit = |prefixes, callee| Unit { abi, prefixes, callee };
    // A profiler that is written in C sees Fortran's calls through our own ABI, and not those by `PMPI_` names. Through
    // another library's ABI, it sees what it would see with that library.
    let units = match abi {
        Abi::Mpich => vec![unit(&["MPI", "PMPI"], "MPI_")],
        Abi::OpenMpi => vec![unit(&["MPI", "PMPI"], "PMPI_")],
        _ => vec![unit(&["MPI"], "MPI_"), unit(&["PMPI"], "PMPI_")],
    };
    let mut files = vec![("mpi.h", abi.c_header()), ("conversions.c", export::conversions(&units))];
    files.extend(["procedures.c", "profiling.c"].into_iter().zip(units.iter().map(|unit| unit.source(&procedures))));
    files.extend([
        ("mpif.h", constant::header(abi)),
        ("constants.inc", constant::shared(abi)),
        ("handle_types.inc", constant::handle_types()),
        ("handle_operators.inc", constant::handle_operators()),
        ("integer_handles.inc", constant::integer_handles(abi)),
        ("typed_handles.inc", constant::typed_handles(abi)),
        ("mpi.inc", interface::mpi(&procedures)),
        ("mpi_f08_native.inc", interface::mpi_f08(&procedures, Linkage::Native)),
        ("mpi_f08_bind_c.inc", interface::mpi_f08(&procedures, Linkage::BindC)),
        ("bind_c.c", export::bind_c(&procedures)),
    ]);
    files.extend((abi != Abi::Standard).then(|| ("modules.c", compatibility::modules(abi))));
    files
}

/// Leaves a file that is up to date alone, so that make does not compile it again.
fn write(folder: &Path, abi: Abi) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let is_stale = |(name, text): &(&str, String)| fs::read_to_string(folder.join(name)).ok().as_ref() != Some(text);
    files(abi).into_iter().filter(is_stale).try_for_each(|(name, text)| fs::write(folder.join(name), text))
}

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let (Some(abi), [_, folder]) = (arguments.first().and_then(|name| Abi::named(name)), &arguments[..]) else {
        eprintln!("usage: mpi-fortran standard|mpich|openmpi FOLDER");
        return ExitCode::from(2);
    };
    match write(Path::new(folder), abi) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("mpi-fortran: cannot write the sources in {folder}: {error}");
            ExitCode::FAILURE
        }
    }
}
