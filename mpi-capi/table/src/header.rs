//! Writes `mpi.h`.

use crate::abi::{conversions, recovery};
use crate::{Abi, Constant, ENUMS, Function, Kind, Parameter, all_handles, callbacks, functions};

const OPENING: &str = "
#include <stdint.h>

#ifdef __cplusplus
extern \"C\" {
#endif

typedef intptr_t MPI_Aint;
typedef int MPI_Fint;
";

/// What Fortran programs pass for the statuses that they ignore.
const FORTRAN_STATUSES: &str = "\
typedef MPI_F08_status MPI_F08_Status;
extern MPI_Fint *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE;
extern MPI_F08_status *MPI_F08_STATUS_IGNORE, *MPI_F08_STATUSES_IGNORE;
";

/// The standard ABI leaves out what C needs to meet Fortran. It is added with no symbol of the C library, so that a
/// program that uses it keeps to the ABI.
const STATUS_COPY: &str = "
static __inline__ int keel_copy_status(const void *from, void *to) {
    if (!from || !to) return MPI_ERR_ARG;
    __builtin_memmove(to, from, sizeof(MPI_Status));
    return MPI_SUCCESS;
}
";

/// What programs test before they call the queries about GPUs, and what they pass to MPICH's.
const GPU_MACROS: &str = "\
#define MPIX_CUDA_AWARE_SUPPORT 1
#define MPIX_ROCM_AWARE_SUPPORT 1
#define MPIX_GPU_SUPPORT_CUDA 0
#define MPIX_GPU_SUPPORT_ZE 1
#define MPIX_GPU_SUPPORT_HIP 2
";

/// What programs test before they use the extension for fault tolerance.
const RECOVERY_MACROS: &str = "\
#define OMPI_HAVE_MPI_EXT_FTMPI 1
#define OMPI_HAVE_MPIX_COMM_GET_FAILED 1
#define OMPI_HAVE_MPIX_COMM_ACK_FAILED 1
#define OMPI_HAVE_MPIX_COMM_ISHRINK 1
";

const CLOSING: &str = "
#ifdef __cplusplus
}
#endif

#endif
";

/// The C type of a kind, as it stands before a name.
fn c_type(kind: Kind, large: bool) -> String {
    match kind {
        Kind::Int | Kind::Rank | Kind::Tag | Kind::Index | Kind::Logical | Kind::Range => "int ".into(),
        Kind::Number(narrow, wide) => format!("{} ", if large { wide } else { narrow }),
        Kind::Double => "double ".into(),
        Kind::Void | Kind::Buffer | Kind::Memory | Kind::Location | Kind::Pointer => "void ".into(),
        Kind::Text => "char ".into(),
        Kind::Word => "char *".into(),
        Kind::WordList => "char **".into(),
        Kind::ArgumentCount => "int *".into(),
        Kind::CommandLine => "char ***".into(),
        Kind::Status => "MPI_Status ".into(),
        Kind::FortranStatus(name) => format!("{name} "),
        Kind::Handle(name) | Kind::Enum(name) => format!("MPI_{name} "),
        Kind::Callback(name, grows) => format!("MPI_{name}{} *", if grows && large { "_c" } else { "" }),
    }
}

fn declaration(parameter: &Parameter, large: bool) -> String {
    let name = parameter.name;
    let c_type = c_type(parameter.kind, large);
    let constant = if parameter.is_mutable() { "" } else { "const " };
    match parameter.kind {
        // The standard has no `const` on these, since C would not convert a program's arguments to it.
        Kind::Range => format!("{c_type}{name}[][3]"),
        Kind::Word | Kind::WordList => format!("{c_type}{name}[]"),
        Kind::Pointer => format!("{c_type}*{name}"),
        // GCC warns when a null pointer, as MPI_STATUSES_IGNORE is, meets a parameter that is declared as an array.
        Kind::Status | Kind::FortranStatus(_) => format!("{constant}{c_type}*{name}"),
        Kind::Buffer | Kind::Memory | Kind::Location | Kind::Text => format!("{constant}{c_type}*{name}"),
        _ if parameter.is_array() => format!("{constant}{c_type}{name}[]"),
        _ if parameter.is_mutable() => format!("{c_type}*{name}"),
        _ => format!("{c_type}{name}"),
    }
}

/// The head of a function, whose name gets a prefix.
fn head(function: &Function, prefix: &str) -> String {
    let mut list: Vec<_> = function.parameters.iter().map(|each| declaration(each, function.large)).collect();
    list.extend(function.variadic.then(|| "...".to_owned()));
    let list = if list.is_empty() { "void".to_owned() } else { list.join(", ") };
    let returns = c_type(function.returns.unwrap_or(Kind::Int), false);
    format!("{returns}{prefix}{}({list})", function.c_name())
}

fn definition(&Constant { name, c_type, value, symbols }: &Constant) -> String {
    match (c_type, symbols.and_then(|symbols| symbols.split(' ').next())) {
        (_, Some(symbol)) if c_type.ends_with('*') => {
            format!("extern {}{symbol};\n#define {name} {symbol}\n", c_type.trim_end_matches('*'))
        }
        (_, Some(symbol)) => format!("extern void *{symbol}[];\n#define {name} (({c_type})(void *){symbol})\n"),
        ("int", _) if value.starts_with('-') => format!("#define {name} ({value})\n"),
        _ if c_type == "int" || value.starts_with("MPI") => format!("#define {name} {value}\n"),
        _ => format!("#define {name} (({c_type}){value})\n"),
    }
}

/// A handle's integer is its Fortran handle, and a status has one layout in both languages.
fn fortran_conversions() -> String {
    let standard = functions();
    let mut text = STATUS_COPY.to_owned();
    for conversion in conversions() {
        let does_the_same = |other: &&Function| {
            other.body == conversion.body
                && other.returns == conversion.returns
                && other.parameters[0].kind == conversion.parameters[0].kind
        };
        for prefix in ["", "P"] {
            text += &match standard.iter().find(does_the_same) {
                Some(other) => format!("#define {prefix}{} {prefix}{}\n", conversion.c_name(), other.c_name()),
                None => format!(
                    "static __inline__ {} {{ return keel_copy_status(from, to); }}\n",
                    head(&conversion, prefix)
                ),
            };
        }
    }
    text
}

/// mpi4py looks for that extension only in Open MPI's header, unless it is told. A module that is built here may be
/// loaded with a library of the same ABI that lacks it, so its references are weak.
fn recovery_for_python() -> String {
    let classes =
        ["PROC_FAILED", "PROC_FAILED_PENDING", "REVOKED"].map(|it| format!("#define PyMPI_HAVE_MPIX_ERR_{it} 1\n"));
    let function = |name: String| {
        let call = format!("({name} ? {name}(__VA_ARGS__) : MPI_ERR_UNSUPPORTED_OPERATION)");
        format!("#define PyMPI_HAVE_{name} 1\n#pragma weak {name}\n#define {name}(...) {call}\n")
    };
    let functions: String = recovery().iter().map(Function::c_name).map(function).collect();
    format!("#ifdef Py_PYTHON_H\n{}{functions}#endif\n", classes.concat())
}

impl Abi {
    /// The name of the struct behind a type, which is a part of the symbols of C++ libraries.
    fn tag(self, name: &str) -> String {
        match (self, name) {
            (Self::Mpich, "File") => "ADIOI_FileD".into(),
            (Self::Mpich, "Status") => "MPI_Status".into(),
            (Self::OpenMpi, "Comm") => "ompi_communicator_t".into(),
            (Self::OpenMpi, "Session") => "ompi_instance_t".into(),
            (Self::OpenMpi, "Status") => "ompi_status_public_t".into(),
            (Self::OpenMpi, _) => format!("ompi_{}_t", name.to_lowercase()),
            _ => format!("MPI_ABI_{name}"),
        }
    }

    fn header_types(self) -> String {
        let public = "    int MPI_SOURCE;\n    int MPI_TAG;\n    int MPI_ERROR;\n";
        let hidden = |count| format!("    int MPI_internal[{count}];\n");
        let (name, guard, fields) = match self {
            Self::Standard => ("the standard ABI", "MPI_H_ABI", public.to_owned() + &hidden(5)),
            Self::Mpich => ("MPICH's ABI", "MPI_INCLUDED", hidden(2) + public),
            Self::OpenMpi => ("Open MPI's ABI", "OMPI_MPI_H", public.to_owned() + &hidden(3)),
        };
        let handle = |name| match self.has_int_handle(name) {
            true => format!("typedef int MPI_{name};\n"),
            false => format!("typedef struct {} *MPI_{name};\n", self.tag(name)),
        };
        let status = |name| {
            let tag = if self == Self::Standard { String::new() } else { self.tag(name) + " " };
            format!("\ntypedef struct {tag}{{\n{fields}}} MPI_{name};\n")
        };
        let (identity, wide) = match self {
            Self::Standard => ("", "int64_t"),
            Self::Mpich => (include_str!("../abi/mpich.h"), "int64_t"),
            Self::OpenMpi => (include_str!("../abi/openmpi.h"), "long long"),
        };
        let opening = format!("{identity}{OPENING}typedef {wide} MPI_Offset;\ntypedef {wide} MPI_Count;\n");
        let title = format!("/* Keel MPI: the C interface of MPI-5.0, with {name}. This file is generated. */");
        let statuses = ["Status", "F08_status"].map(status).concat();
        let handles: String = all_handles().map(handle).collect();
        format!("{title}\n#ifndef {guard}\n#define {guard}\n{opening}{statuses}{FORTRAN_STATUSES}\n{handles}")
    }

    /// The text of `mpi.h`.
    pub fn c_header(self) -> String {
        let functions = self.functions();
        let mut constants = self.constants();
        // Programs take these two macros as the sign of the standard ABI.
        constants.retain(|each| self == Self::Standard || !each.name.starts_with("MPI_ABI_"));
        let is_of = |constant: &Constant, name: &str| constant.c_type.strip_prefix("MPI_") == Some(name);
        let enumeration = |name: &&str| {
            let members = constants.iter().filter(|each| is_of(each, name));
            let members: Vec<_> = members.map(|each| format!("    {} = {}", each.name, each.value)).collect();
            format!("typedef enum MPI_{name} {{\n{}\n}} MPI_{name};\n", members.join(",\n"))
        };
        let older_name = |kind| format!("typedef MPI_{kind}_errhandler_function MPI_{kind}_errhandler_fn;\n");
        let prototypes = |prefix| functions.iter().map(|each| head(each, prefix) + ";\n").collect();
        let sections: [String; 10] = [
            self.header_types(),
            ENUMS.iter().map(enumeration).collect(),
            callbacks().iter().map(|each| format!("typedef {};\n", head(each, ""))).collect(),
            ["Comm", "File", "Win", "Session"].map(older_name).concat(),
            constants.iter().filter(|each| !ENUMS.iter().any(|name| is_of(each, name))).map(definition).collect(),
            [GPU_MACROS, RECOVERY_MACROS].concat(),
            prototypes(""),
            prototypes("P"),
            if self == Self::Standard { fortran_conversions() } else { String::new() },
            if self == Self::OpenMpi { String::new() } else { recovery_for_python() },
        ];
        sections.join("\n") + CLOSING
    }
}
