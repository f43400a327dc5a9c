//! Writes `mpi.h`.

use crate::abi::conversions;
use crate::{Abi, Constant, ENUMS, Function, HANDLES, Kind, Parameter, callbacks};

const OPENING: &str = "
#include <stdint.h>

#ifdef __cplusplus
extern \"C\" {
#endif

typedef intptr_t MPI_Aint;
typedef int64_t MPI_Offset;
typedef int64_t MPI_Count;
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
        Kind::FortranStatus(name) => plain(name),
        Kind::Handle(name) => plain(&format!("MPI_{name}")),
        Kind::Callback(name, grows) => (format!("MPI_{name}{} *", if grows && large { "_c" } else { "" }), ""),
        Kind::Other(before, after) => (before.into(), after),
    }
}

fn declaration(&Parameter { name, kind, written, array }: &Parameter, large: bool) -> String {
    let (before, after) = declarator(kind, large);
    let by_address = matches!(kind, Kind::Buffer | Kind::Pointer | Kind::Text | Kind::Status | Kind::FortranStatus(_));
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
    let in_header = |function: &Function| {
        let name = function.c_name();
        let Some((handle, direction)) = name.rsplit_once('_').filter(|(handle, _)| *handle != "MPI_Status") else {
            let definition = |prefix| {
                let head = prototype(function, &format!("{prefix}{name}")).replace(";\n", "");
                format!("static __inline__ {head} {{ return keel_copy_status(from, to); }}\n")
            };
            return ["", "P"].map(definition).concat();
        };
        let newer = if direction == "c2f" { "toint" } else { "fromint" };
        ["", "P"].map(|prefix| format!("#define {prefix}{name} {prefix}{handle}_{newer}\n")).concat()
    };
    STATUS_COPY.to_owned() + &conversions().iter().map(in_header).collect::<String>()
}

impl Abi {
    fn header_types(self) -> String {
        let public = "    int MPI_SOURCE;\n    int MPI_TAG;\n    int MPI_ERROR;\n";
        let hidden = |count| format!("    int MPI_internal[{count}];\n");
        let (name, guard, fields) = match self {
            Self::Standard => ("the standard ABI", "MPI_H_ABI", public.to_owned() + &hidden(5)),
            Self::Mpich => ("MPICH's ABI", "MPI_INCLUDED", hidden(2) + public),
            Self::OpenMpi => ("Open MPI's ABI", "OMPI_MPI_H", public.to_owned() + &hidden(3)),
        };
        let handle = |name: &&str| match self.has_int_handle(name) {
            true => format!("typedef int MPI_{name};\n"),
            false => format!("typedef struct MPI_ABI_{name} *MPI_{name};\n"),
        };
        let status = |name| format!("\ntypedef struct {{\n{fields}}} MPI_{name};\n");
        let title = format!("/* Keel MPI: the C interface of MPI-5.0, with {name}. This file is generated. */");
        let (statuses, handles) = (["Status", "F08_status"].map(status).concat(), HANDLES.iter().map(handle));
        format!("{title}\n#ifndef {guard}\n#define {guard}\n{OPENING}{statuses}{FORTRAN_STATUSES}\n")
            + &handles.collect::<String>()
    }

    /// The text of `mpi.h`.
    pub fn c_header(self) -> String {
        let (mut constants, functions) = (self.constants(), self.functions());
        // Programs take these two macros as the sign of the standard ABI.
        constants.retain(|each| self == Self::Standard || !each.name.starts_with("MPI_ABI_"));
        let is_of = |constant: &Constant, name: &str| constant.c_type.strip_prefix("MPI_") == Some(name);
        let enumeration = |name: &&str| {
            let members = constants.iter().filter(|each| is_of(each, name));
            let members: Vec<_> = members.map(|each| format!("    {} = {}", each.name, each.value)).collect();
            format!("typedef enum MPI_{name} {{\n{}\n}} MPI_{name};\n", members.join(",\n"))
        };
        let older_name = |kind| format!("typedef MPI_{kind}_errhandler_function MPI_{kind}_errhandler_fn;\n");
        let prototypes =
            |prefix| functions.iter().map(|each| prototype(each, &format!("{prefix}{}", each.c_name()))).collect();
        let sections: [String; 8] = [
            self.header_types(),
            ENUMS.iter().map(enumeration).collect(),
            callbacks().iter().map(|each| format!("typedef {}", prototype(each, &each.c_name()))).collect(),
            ["Comm", "File", "Win", "Session"].map(older_name).concat(),
            constants.iter().filter(|each| !ENUMS.iter().any(|name| is_of(each, name))).map(definition).collect(),
            prototypes(""),
            prototypes("P"),
            if self == Self::Standard { fortran_conversions() } else { String::new() },
        ];
        sections.join("\n") + CLOSING
    }
}
