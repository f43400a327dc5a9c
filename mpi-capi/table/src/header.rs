//! Writes `mpi.h`.

use crate::{Constant, ENUMS, Function, HANDLES, Kind, Parameter, callbacks, constants, functions};

const OPENING: &str = "\
/* Keel MPI: the C interface of MPI-5.0, with the standard ABI. This file is generated. */
#ifndef MPI_H_ABI
#define MPI_H_ABI

#include <stdint.h>

#ifdef __cplusplus
extern \"C\" {
#endif

typedef intptr_t MPI_Aint;
typedef int64_t MPI_Offset;
typedef int64_t MPI_Count;

typedef struct {
    int MPI_SOURCE;
    int MPI_TAG;
    int MPI_ERROR;
    int MPI_internal[5];
} MPI_Status;

/* The ABI leaves out what C needs to meet Fortran. These add no symbol, so a program that uses them keeps to the ABI. */
typedef int MPI_Fint;
typedef struct {
    MPI_Fint MPI_SOURCE;
    MPI_Fint MPI_TAG;
    MPI_Fint MPI_ERROR;
    MPI_Fint MPI_internal[5];
} MPI_F08_status;
typedef MPI_F08_status MPI_F08_Status;
";

const CLOSING: &str = "
#ifdef __cplusplus
}
#endif

#endif
";

/// What stands before and after a name of this kind.
fn declarator(kind: Kind, large: bool) -> (String, &'static str) {
    let plain = |name: &str| (format!("{name} "), "");
    match kind {
        Kind::Int(_) | Kind::Logical => plain("int"),
        Kind::Number(narrow, wide) => plain(if large { wide } else { narrow }),
        Kind::Buffer | Kind::Pointer => plain("void"),
        Kind::Text => plain("char"),
        Kind::Status => plain("MPI_Status"),
        Kind::Handle(name) => plain(&format!("MPI_{name}")),
        Kind::Callback(name, grows) => (format!("MPI_{name}{} *", if grows && large { "_c" } else { "" }), ""),
        Kind::Other(before, after) => (before.into(), after),
    }
}

fn declaration(&Parameter { name, kind, written, array }: &Parameter, large: bool) -> String {
    let (before, after) = declarator(kind, large);
    let by_address = matches!(kind, Kind::Buffer | Kind::Pointer | Kind::Text | Kind::Status);
    let constant = if !written && kind != Kind::Pointer && (array || by_address) { "const " } else { "" };
    // GCC warns when a null pointer, as MPI_STATUSES_IGNORE is, meets a parameter that is declared as an array.
    if array && kind != Kind::Status {
        format!("{constant}{before}{name}[]")
    } else {
        format!("{constant}{before}{}{name}{after}", if written || by_address { "*" } else { "" })
    }
}

fn prototype(function: &Function, name: &str) -> String {
    let mut list: Vec<_> = function.parameters.iter().map(|each| declaration(each, function.large)).collect();
    list.extend(function.variadic.then(|| "...".to_owned()));
    let returns = declarator(function.returns.unwrap_or(Kind::Int("int")), false).0;
    format!("{returns}{name}({});\n", if list.is_empty() { "void".to_owned() } else { list.join(", ") })
}

fn definition(&Constant { name, c_type, value }: &Constant) -> String {
    match c_type {
        "int" if value.starts_with('-') => format!("#define {name} ({value})\n"),
        _ if c_type == "int" || value.starts_with("MPI") => format!("#define {name} {value}\n"),
        _ => format!("#define {name} (({c_type}){value})\n"),
    }
}

/// `c2f` and `f2c`, as other names of `toint` and `fromint`: a handle's integer is its Fortran handle.
fn handle_conversions(functions: &[Function]) -> String {
    let alias = |function: &Function| {
        let (handle, direction) = function.name.split_once('_')?;
        let older = [("toint", "c2f"), ("fromint", "f2c")].into_iter().find(|(new, _)| *new == direction)?.1;
        Some(["MPI", "PMPI"].map(|prefix| format!("#define {prefix}_{handle}_{older} {prefix}_{}\n", function.name)))
    };
    functions.iter().filter_map(alias).flatten().collect()
}

/// The text of `mpi.h`.
pub fn c_header() -> String {
    let (constants, functions) = (constants(), functions());
    let is_of = |constant: &Constant, name: &str| constant.c_type.strip_prefix("MPI_") == Some(name);
    let enumeration = |name: &&str| {
        let members = constants.iter().filter(|each| is_of(each, name));
        let members: Vec<_> = members.map(|each| format!("    {} = {}", each.name, each.value)).collect();
        format!("typedef enum MPI_{name} {{\n{}\n}} MPI_{name};\n", members.join(",\n"))
    };
    let older_name = |kind| format!("typedef MPI_{kind}_errhandler_function MPI_{kind}_errhandler_fn;\n");
    let prototypes = |prefix| functions.iter().map(|each| prototype(each, &format!("{prefix}{}", each.name))).collect();
    let sections: [String; 9] = [
        OPENING.into(),
        HANDLES.iter().map(|name| format!("typedef struct MPI_ABI_{name} *MPI_{name};\n")).collect(),
        ENUMS.iter().map(enumeration).collect(),
        callbacks().iter().map(|each| format!("typedef {}", prototype(each, &format!("MPI_{}", each.name)))).collect(),
        ["Comm", "File", "Win", "Session"].map(older_name).concat(),
        constants.iter().filter(|each| !ENUMS.iter().any(|name| is_of(each, name))).map(definition).collect(),
        prototypes("MPI_"),
        prototypes("PMPI_"),
        handle_conversions(&functions),
    ];
    sections.join("\n") + CLOSING
}
