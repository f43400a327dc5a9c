//! The header and the library against the standard ABI, as MPICH 5 has it.

use mpi_table::{Errors, Function, Kind, Parameter};
use mpi_tests::{Compiler, Job, checkout, installed, output_of, program};
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// MPICH gives these an `MPI_Count`, and the standard gives them an `int` and `_c` forms.
const DISPUTED: [&str; 2] = ["MPI_Psend_init", "MPI_Precv_init"];

fn reference() -> PathBuf {
    let prefix = output_of(Command::new(checkout(".ci/conda-env")).args(["mpich", "mpich=5"]));
    Path::new(prefix.trim_end()).join("include/mpi_abi.h")
}

fn scratch(name: &str, text: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::write(&path, text).unwrap();
    path
}

fn preprocess(header: &Path, option: &str) -> String {
    output_of(Command::new("cc").args(["-E", "-P", option]).arg(header))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The names of a header's macros and enumerators.
fn constants_in(header: &Path) -> BTreeSet<String> {
    let text = preprocess(header, "-dD");
    let lines = text.lines().filter_map(|line| line.strip_prefix("#define ").or(line.contains('=').then_some(line)));
    let names = lines.filter_map(|line| words(line).next()).filter(|name| name.starts_with("MPI_"));
    let markers = ["MPI_H_ABI", "MPI_ABI_Aint", "MPI_ABI_Offset", "MPI_ABI_Count"];
    let is_alias = |name: &str| name.ends_with("_c2f") || name.ends_with("_f2c");
    names.filter(|name| !markers.contains(name) && !is_alias(name)).map(String::from).collect()
}

/// The names of a header's functions, with their declarations.
fn functions_in(header: &Path) -> Vec<(String, String)> {
    let text = preprocess(header, "-w");
    let declarations =
        text.split(';').map(str::trim).filter(|text| !text.starts_with("typedef") && !text.contains("static "));
    let named = declarations.filter_map(|text| Some((words(text.split_once('(')?.0).last()?, text)));
    let standard = named.filter(|(name, _)| name.trim_start_matches('P').starts_with("MPI_"));
    standard.map(|(name, text)| (name.into(), text.into())).collect()
}

fn function_names(header: &Path) -> BTreeSet<String> {
    functions_in(header).into_iter().map(|(name, _)| name).collect()
}

#[track_caller]
fn assert_same(ours: &BTreeSet<String>, wanted: &BTreeSet<String>) {
    let (extra, missing): (Vec<_>, Vec<_>) = (ours.difference(wanted).collect(), wanted.difference(ours).collect());
    assert!(extra.is_empty() && missing.is_empty(), "extra: {extra:#?}\nmissing: {missing:#?}");
}

#[test]
fn constants_and_layouts_are_those_of_mpich() {
    let names = constants_in(&reference());
    assert!(names.len() > 300);
    assert_same(&constants_in(&installed("include/mpi.h")), &names);

    let list = scratch("constants.list", &names.iter().map(|name| format!("CONSTANT({name})\n")).collect::<String>());
    let [ours, theirs] = [installed("include/mpi.h"), reference()].map(|header| {
        let describe = program("abi/describe.c").including("HEADER", &header).including("CONSTANTS", &list);
        output_of(&mut Command::new(describe.build())).lines().map(String::from).collect()
    });
    assert_same(&ours, &theirs);
}

/// C allows a function or a type to be declared again only with the same type.
#[test]
fn prototypes_are_those_of_mpich() {
    let is_agreed = |name: &str| !DISPUTED.iter().any(|disputed| name.contains(disputed));
    let agreed = |header: &Path| function_names(header).into_iter().filter(|name| is_agreed(name)).collect();
    assert_same(&agreed(&installed("include/mpi.h")), &agreed(&reference()));

    let text = preprocess(&reference(), "-w");
    let callbacks =
        text.split(';').filter(|text| text.contains("typedef") && text.contains("(MPI_") && !text.contains("MPIX_"));
    let functions = functions_in(&reference()).into_iter().filter(|(name, _)| is_agreed(name)).map(|(_, text)| text);
    let again: String = callbacks.map(String::from).chain(functions).map(|text| text + ";\n").collect();
    Compiler::new(scratch("prototypes.c", &format!("#include <mpi.h>\n{again}"))).option("-c").build();
}

#[test]
fn the_header_suits_old_and_new_languages() {
    for (file, standard) in [("c99.c", "c99"), ("c17.c", "c17"), ("cpp11.cpp", "c++11"), ("cpp20.cpp", "c++20")] {
        let source = scratch(file, "#include <mpi.h>\nint main(void) { return MPI_Barrier(MPI_COMM_WORLD); }\n");
        Compiler::new(source).option(format!("-std={standard}")).option("-pedantic").build();
    }
}

#[test]
fn the_library_exports_every_function_twice_and_nothing_else() {
    let library = installed("lib/libmpi_abi.so.1");
    let symbols = output_of(Command::new("nm").args(["--dynamic", "--defined-only"]).arg(&library));
    let names = symbols.lines().filter_map(|line| line.split(' ').next_back());
    let exported = names.filter(|name| !name.starts_with("keel_fortran_")).map(String::from).collect();
    let both = |name: &str| [format!("MPI_{name}"), format!("PMPI_{name}")];
    let wanted: BTreeSet<_> = mpi_table::functions().iter().flat_map(|function| both(&function.name)).collect();
    assert_eq!(wanted.len(), 2 * 664);
    assert_same(&function_names(&installed("include/mpi.h")), &wanted);
    let queries = ["Query_cuda", "Query_hip", "Query_rocm", "Query_ze", "GPU_query"];
    let recovery = mpi_table::recovery().into_iter().map(|function| function.c_name());
    let extensions = queries.iter().map(|name| format!("MPIX_{name}_support")).chain(recovery);
    assert_same(&exported, &wanted.into_iter().chain(extensions.flat_map(|name| [format!("P{name}"), name])).collect());
    assert!(output_of(Command::new("readelf").arg("-d").arg(&library)).contains("soname: [libmpi_abi.so.1]"));
}

/// Whether an argument of zero explains an error of this class.
fn explains(parameter: &Parameter, class: &str) -> bool {
    let is_pointer = parameter.is_mutable() || parameter.is_array();
    match (parameter.kind, class) {
        (Kind::Handle("Datatype"), "MPI_ERR_TYPE") | (Kind::Handle("Message"), "MPI_ERR_REQUEST") => true,
        (Kind::Handle(handle), _) if class == format!("MPI_ERR_{}", handle.to_uppercase()) => true,
        (Kind::Int | Kind::Rank | Kind::Tag | Kind::Index, "MPI_ERR_ARG") => is_pointer,
        (Kind::Handle(_) | Kind::Logical | Kind::Number(..), "MPI_ERR_ARG") => is_pointer,
        (_, "MPI_ERR_ARG") => true,
        _ => false,
    }
}

/// Zero is no handle and no address. A function that took it for one would crash, succeed, or name some other fault.
#[test]
fn every_function_refuses_zeros_with_the_class_of_one_of_its_parameters() {
    const END_MPI: [&str; 2] = ["Abort", "Finalize"];
    const OTHERWISE: [(&str, &str); 14] = [
        ("Init", "MPI_ERR_OTHER"),
        ("Remove_error_class", "MPI_ERR_ARG"),
        ("Remove_error_code", "MPI_ERR_ARG"),
        ("Remove_error_string", "MPI_ERR_ARG"),
        ("Pcontrol", "MPI_SUCCESS"),
        ("Free_mem", "MPI_SUCCESS"),
        ("Buffer_attach", "MPI_SUCCESS"),
        ("Buffer_attach_c", "MPI_ERR_BUFFER"),
        ("Buffer_flush", "MPI_SUCCESS"),
        ("Waitall", "MPI_SUCCESS"),
        ("Startall", "MPI_SUCCESS"),
        ("T_init_thread", "MPI_SUCCESS"),
        ("T_pvar_get_info", "MPI_SUCCESS"),
        ("T_source_get_info", "MPI_SUCCESS"),
    ];
    let mut functions = mpi_table::functions();
    functions.retain(|function| function.returns.is_none() && !END_MPI.contains(&&*function.name));
    let call = |it: &Function| format!("CALL({}, ({}))\n", it.name, vec!["0"; it.parameters.len()].join(", "));
    let calls = scratch("calls.list", &functions.iter().map(call).collect::<String>());
    let outcome = Job::new(program("abi/every_function.c").option("-w").including("CALLS", &calls).build(), 1).run();

    let classes: Vec<_> = outcome.succeeds().lines().filter_map(|line| words(line).next()).collect();
    assert_eq!(classes.len(), functions.len());
    let is_right = |function: &Function, class: &str| match OTHERWISE.iter().find(|(name, _)| *name == function.name) {
        Some(&(_, wanted)) => class == wanted,
        None if function.errors == Errors::Returned => class.starts_with("MPI_T_ERR_"),
        None => function.parameters.iter().any(|parameter| explains(parameter, class)),
    };
    let wrong = functions.iter().zip(classes).filter(|(function, class)| !is_right(function, class));
    assert_eq!(wrong.map(|(function, class)| format!("{}: {class}", function.name)).collect::<Vec<_>>(), [""; 0]);
}
