//! Writes the named constants and the types of handles, for `mpif.h` and the modules.

use mpi_table::{Abi, Constant, HANDLES};

use crate::rules::predefined_callbacks;

fn number(constant: &Constant, all: &[Constant]) -> i64 {
    match (constant.value.strip_prefix("0x"), all.iter().find(|other| other.name == constant.value)) {
        (_, Some(other)) => number(other, all),
        (Some(digits), _) => i64::from_str_radix(digits, 16).expect("a constant is a number"),
        _ => constant.value.parse().expect("a constant is a number"),
    }
}

/// The constants that are default integers in every binding.
fn integers(abi: Abi) -> Vec<(String, i64)> {
    let all = abi.constants();
    let integer = |constant: &Constant| {
        let name = constant.name;
        let value = number(constant, &all);
        match name.strip_prefix("MPI_F_") {
            Some("STATUS_SIZE") => Some(("MPI_STATUS_SIZE".into(), value)),
            Some(field) => Some((format!("MPI_{field}"), value + 1)),
            None if name.starts_with("MPI_T_") || abi != Abi::Standard && name.starts_with("MPI_ABI_") => None,
            // C counts the null at the end of a string.
            None => Some((name.into(), value - i64::from(name.starts_with("MPI_MAX_")))),
        }
    };
    all.iter().filter(|each| each.c_type == "int").filter_map(integer).collect()
}

/// The type, name and value of each predefined handle.
pub fn handles(abi: Abi) -> Vec<(&'static str, &'static str, i32)> {
    let all = abi.constants();
    let is_handle = |each: &&Constant| HANDLES.contains(&each.c_type.trim_start_matches("MPI_"));
    all.iter().filter(is_handle).map(|each| (each.c_type, each.name, number(each, &all) as i32)).collect()
}

/// Statements that both source forms take.
fn parameter(type_name: &str, name: &str, value: impl std::fmt::Display) -> String {
    format!("      {type_name} {name}\n      PARAMETER ({name}={value})\n")
}

/// The constants that are the same in every binding.
pub fn shared(abi: Abi) -> String {
    let all = abi.constants();
    let offsets = all.iter().filter(|each| each.c_type == "MPI_Offset");
    let offsets = offsets.map(|each| parameter("INTEGER(MPI_OFFSET_KIND)", each.name, each.value));
    integers(abi).iter().map(|(name, value)| parameter("INTEGER", name, value)).chain(offsets).collect()
}

pub fn integer_handles(abi: Abi) -> String {
    handles(abi).iter().map(|(_, name, value)| parameter("INTEGER", name, value)).collect()
}

pub fn typed_handles(abi: Abi) -> String {
    handles(abi).iter().map(|(of, name, value)| format!("type({of}), parameter :: {name} = {of}({value})\n")).collect()
}

const COMPARISONS: [(&str, &str); 2] = [("==", "equal"), ("/=", "unequal")];

/// The types of handles, and the interfaces of their operators.
pub fn handle_types() -> String {
    let declaration = |handle| {
        let operator = |(sign, word)| {
            let name = format!("{handle}_{word}");
            format!("private :: {name}\ninterface operator({sign})\n  module procedure {name}\nend interface\n")
        };
        format!("type, bind(C) :: MPI_{handle}\n  integer(c_int) :: MPI_VAL\nend type\n")
            + &COMPARISONS.map(operator).concat()
    };
    HANDLES.map(declaration).concat()
}

pub fn handle_operators() -> String {
    let function = |handle: &str, (sign, word)| {
        format!(
            "elemental logical function {handle}_{word}(left, right)\n  type(MPI_{handle}), intent(in) :: left, right\n  \
             {handle}_{word} = left%MPI_VAL {sign} right%MPI_VAL\nend function\n"
        )
    };
    HANDLES.iter().flat_map(|handle| COMPARISONS.map(|comparison| function(handle, comparison))).collect()
}

/// The text of `mpif.h`.
pub fn header(abi: Abi) -> String {
    let opening =
        "! Keel MPI: the constants of MPI-5.0 for Fortran, in either source form.\n! This file is generated.\n";
    let callbacks = predefined_callbacks().filter(|each| !each.is_large());
    let callbacks: String = callbacks.map(|each| format!("      EXTERNAL MPI_{}\n", each.name)).collect();
    let kinds = [("INTEGER", 9), ("ADDRESS", 18), ("COUNT", 18), ("OFFSET", 18)];
    let kind =
        |(name, digits)| parameter("INTEGER", &format!("MPI_{name}_KIND"), format!("SELECTED_INT_KIND({digits})"));
    let commons = match abi {
        Abi::Mpich => include_str!("../modules/mpich/commons.inc"),
        _ => include_str!("../modules/standard/commons.inc"),
    };
    let written = include_str!("../modules/mpif.inc");
    [opening, &kinds.map(kind).concat(), &shared(abi), &integer_handles(abi), &callbacks, written, commons].concat()
}
