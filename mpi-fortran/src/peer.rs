//! Writes what programs take from the modules of MPICH and Open MPI beside MPI's procedures: constants of derived
//! types, operators and `MPI_Sizeof`, under the names that gfortran gives them.

use mpi_table::Abi;

use crate::constant::{HANDLES, handles};
use crate::export::exports;

const SIZES: [usize; 6] = [1, 2, 4, 8, 16, 32];

fn in_module(module: &str, name: &str) -> String {
    format!("__{module}_MOD_{}", name.to_lowercase())
}

fn export(module: &str, name: &str, function: &str) -> String {
    exports(&[in_module(module, name)], function)
}

/// By this number gfortran tells the types of polymorphic values apart.
fn type_hash(module: &str, name: &str) -> u32 {
    let hash =
        format!("{module}_{name}").bytes().fold(0u32, |hash, byte| hash.wrapping_mul(65599).wrapping_add(byte.into()));
    hash % 100_000_000
}

fn derived_types(module: &str) -> String {
    let handles = HANDLES.map(|handle| (handle, "sizeof(int)", "copy_handle"));
    let definition = |(name, size, copier): (&str, &str, &str)| {
        let name = format!("Mpi_{}", name.to_lowercase());
        format!("DERIVED_TYPE({module}, {name}, {}, {size}, {copier})\n", type_hash(module, &name))
    };
    handles.into_iter().chain([("Status", "sizeof(MPI_Status)", "copy_status")]).map(definition).collect()
}

/// The operators `==` and `/=`. In a pattern, `@` stands for the handle's type and `=` for the comparison.
fn operators(module: &str, patterns: &[&str], words: [&str; 2]) -> String {
    let mut text = String::new();
    for (handle, pattern) in HANDLES.iter().flat_map(|handle| patterns.iter().map(move |pattern| (handle, pattern))) {
        for (word, function) in words.into_iter().zip(["equal", "unequal"]) {
            text += &export(module, &pattern.replace('@', handle).replace('=', word), function);
        }
    }
    text
}

fn constants(abi: Abi, module: &str) -> String {
    let constant = |(_, name, value)| format!("EXPORTED const int {} = {value};\n", in_module(module, name));
    handles(abi).into_iter().map(constant).collect()
}

/// The intrinsic types of `MPI_Sizeof` as both libraries name them, with their sizes. A complex type is named for its parts.
fn sized_types() -> impl Iterator<Item = (String, usize)> {
    let named = |family: &'static str, bits: &'static [usize], parts: usize| {
        bits.iter().map(move |bits| (format!("{family}{bits}"), parts * bits / 8))
    };
    let numbers = named("int", &[8, 16, 32, 64], 1).chain(named("real", &[32, 64, 128], 1));
    numbers.chain(named("complex", &[32, 64, 128], 2))
}

fn mpich() -> String {
    const TYPES: &str = "mpi_f08_types";
    let mut text = constants(Abi::Mpich, "mpi_f08_compile_constants");
    text += &(derived_types(TYPES) + &derived_types("mpi_constants"));
    text += &operators(TYPES, &["mpi_@_=", "mpi_@_f08_=_f", "mpi_@_f_=_f08"], ["eq", "neq"]);
    text += &operators("mpi_constants", &["@="], ["eq", "neq"]);
    for name in sized_types().map(|(name, _)| format!("x{name}")).chain(["character".into(), "logical".into()]) {
        text += &export(TYPES, &format!("mpi_sizeof_{name}"), "size_of_element");
    }
    let older = [("ch ch1 i1", 1), ("i2", 2), ("i i4 l l4 r r4", 4), ("cx cx8 d i8 r8", 8), ("cx16", 16)];
    for (name, size) in older.into_iter().flat_map(|(names, size)| names.split(' ').map(move |name| (name, size))) {
        let names = ["", "v"].map(|form| in_module("mpi_sizeofs", &format!("mpi_sizeof_{name}{form}")));
        text += &exports(&names, &format!("size_{size}"));
    }
    for conversion in ["f082f", "f2f08", "f082c", "c2f08"] {
        let names = ["mpi", "pmpi"].map(|prefix| in_module(TYPES, &format!("{prefix}_status_{conversion}")));
        text += &exports(&names, "convert_status");
    }
    text
}

fn open_mpi() -> String {
    let mut text = constants(Abi::OpenMpi, "mpi_f08_types");
    // Version 5 has moved the types.
    for module in ["mpi_f08_types", "mpi_types"] {
        text += &(derived_types(module) + &operators(module, &["ompi_@_op_="], ["eq", "ne"]));
    }
    for (name, size) in sized_types().chain([("character".into(), 1), ("logical".into(), 4)]) {
        for rank in (1..=15).map(|rank| format!("r{rank}")).chain(["scalar".into()]) {
            let names = ["mpi", "pmpi"].map(|prefix| format!("{prefix}_sizeof_{name}_{rank}_"));
            text += &exports(&names, &format!("size_{size}"));
        }
    }
    text
}

/// The text of `modules.c`.
pub fn modules(abi: Abi) -> String {
    let text = if abi == Abi::Mpich { mpich() } else { open_mpi() };
    let sizes = SIZES.iter().filter(|size| text.contains(&format!(" size_{size})")));
    let sizes: String = sizes.map(|size| format!("SIZE_OF({size})\n")).collect();
    format!("#include \"module.h\"\n\n{sizes}{text}")
}
