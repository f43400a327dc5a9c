//! Writes what programs take from the modules of MPICH and Open MPI beside MPI's procedures: constants of derived
//! types, operators and `MPI_Sizeof`, under the names that gfortran gives them.

use mpi_table::{Abi, HANDLES};

use crate::constant::handles;
use crate::export::exports;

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

/// The operators `==` and `/=`, which a module calls by two `words`. `names` gets a type of handle and one of those.
fn operators(module: &str, words: [&str; 2], names: fn(&str, &str) -> Vec<String>) -> String {
    let mut text = String::new();
    for handle in HANDLES {
        for (equal, unequal) in names(handle, words[0]).into_iter().zip(names(handle, words[1])) {
            text += &export(module, &equal, "equal");
            text += &export(module, &unequal, "unequal");
        }
    }
    text
}

/// Defines the functions `size_N` that the names of `MPI_Sizeof` stand for.
fn size_functions(sizes: &[usize]) -> String {
    sizes.iter().map(|size| format!("SIZE_OF({size})\n")).collect()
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
    let mut text = size_functions(&[1, 2, 4, 8, 16]) + &constants(Abi::Mpich, "mpi_f08_compile_constants");
    text += &(derived_types(TYPES) + &derived_types("mpi_constants"));
    text += &operators(TYPES, ["eq", "neq"], |handle, word| {
        vec![format!("mpi_{handle}_{word}"), format!("mpi_{handle}_f08_{word}_f"), format!("mpi_{handle}_f_{word}_f08")]
    });
    text += &operators("mpi_constants", ["eq", "neq"], |handle, word| vec![format!("{handle}{word}")]);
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
    let mut text = size_functions(&[1, 2, 4, 8, 16, 32]) + &constants(Abi::OpenMpi, "mpi_f08_types");
    // Version 5 has moved the types.
    for module in ["mpi_f08_types", "mpi_types"] {
        text += &derived_types(module);
        text += &operators(module, ["eq", "ne"], |handle, word| vec![format!("ompi_{handle}_op_{word}")]);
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
    let ours = exports(&["mpi_sizeof_f08ts_".into()], "size_of_element");
    format!("#include \"module.h\"\n\n{text}{ours}")
}
