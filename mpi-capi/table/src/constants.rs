//! Writes the handle types and the constants of an ABI in Rust.

use crate::{Abi, Constant, all_handles};

fn definition(&Constant { name, c_type, value, .. }: &Constant) -> String {
    let name = name.trim_start_matches("MPI_");
    let handle = c_type.trim_start_matches("MPI_");
    let word = if value.starts_with('-') { format!("{value}isize as usize") } else { value.into() };
    match value.strip_prefix("MPI_") {
        Some(_) => String::new(),
        // Datatypes are found by name in `DATATYPES`, and some of their names begin with a digit.
        None if handle == "Datatype" && name != "DATATYPE_NULL" => String::new(),
        None if all_handles().any(|each| each == handle) => format!("pub const {name}: {handle} = {handle}({word});\n"),
        None if c_type.ends_with('*') => format!("pub const {name}: usize = {word};\n"),
        None if c_type == "MPI_Offset" => format!("pub const {name}: i64 = {value};\n"),
        None => format!("pub const {name}: std::ffi::c_int = {value};\n"),
    }
}

/// Conversions of a handle that is a number in C too.
fn numbered(name: &str, in_c: &str) -> String {
    format!(
        "impl super::Passed for {name} {{ type InC = {in_c};
        #[inline(always)] fn from_c(handle: {in_c}) -> Self {{ Self(handle as _) }}
        #[inline(always)] fn to_c(self) -> {in_c} {{ self.0 as _ }} }}\n"
    )
}

/// The exported objects and the conversions of a handle that is an address in C.
fn addressed(name: &str, predefined: &[(usize, &'static str)]) -> String {
    let object = |symbol| format!("#[unsafe(no_mangle)] static mut {symbol}: Object<{}> = Object::NEW;\n", words(name));
    let symbols = || predefined.iter().flat_map(|&(value, symbols)| symbols.split(' ').map(move |each| (value, each)));
    let objects: String = symbols().map(|(_, symbol)| object(symbol)).collect();
    let usual = |value| symbols().find(|each| each.0 == value).map(|each| each.1);
    let place =
        |symbol: Option<&str>| symbol.map_or("Place::NONE,".into(), |it| format!("Place::of(&raw const {it}),"));
    let count = predefined.iter().map(|each| each.0 + 1).max().unwrap_or(0);
    let places: String = (0..count).map(|value| place(usual(value))).collect();
    let synonyms = symbols().filter(|&(value, symbol)| usual(value) != Some(symbol));
    let synonyms: String = synonyms.map(|(value, symbol)| format!("({}{value}),", place(Some(symbol)))).collect();
    format!(
        "{objects}static {name}_OBJECTS: Predefined = Predefined {{ places: &[{places}], synonyms: &[{synonyms}] }};
        impl super::Passed for {name} {{ type InC = usize;
        #[inline(always)] fn from_c(handle: usize) -> Self {{ Self({name}_OBJECTS.integer(handle)) }}
        #[inline(always)] fn to_c(self) -> usize {{ {name}_OBJECTS.address(self.0) }} }}\n"
    )
}

/// The size of Open MPI's predefined objects, in words. Programs hold copies of them, so it is part of the ABI.
fn words(handle: &str) -> usize {
    match handle {
        "Op" => 256,
        "File" => 192,
        "Errhandler" => 128,
        "Comm" | "Datatype" | "Session" | "Win" => 64,
        _ => 32,
    }
}

impl Abi {
    /// The handle types and the constants, without their `MPI_`.
    pub fn rust_constants(self) -> String {
        let all = self.constants();
        let of_type =
            |c_type: String| all.iter().filter(move |each| each.c_type == c_type && !each.value.starts_with("MPI_"));
        let handle = |name: &str| {
            let object = |each: &Constant| Some((each.value.parse().ok()?, each.symbols?));
            let objects: Vec<_> = of_type(format!("MPI_{name}")).filter_map(object).collect();
            let conversions = match (objects.is_empty(), self.has_int_handle(name)) {
                (false, _) => addressed(name, &objects),
                (true, true) => numbered(name, "u32"),
                (true, false) => numbered(name, "usize"),
            };
            format!("#[derive(Clone, Copy, PartialEq, Eq)]\npub struct {name}(pub usize);\n{conversions}")
        };
        let lookup = |(c_type, table, rust_type): (&str, _, _)| {
            let rows: String =
                of_type(c_type.into()).map(|each| format!("({:?}, {}),", each.name, each.value)).collect();
            format!("pub const {table}: &[(&str, {rust_type})] = &[{rows}];\n")
        };
        let tables = [("MPI_Datatype", "DATATYPES", "usize"), ("MPI_Op", "OPS", "usize"), ("int", "INTEGERS", "i32")];
        all_handles().map(handle).chain(all.iter().map(definition)).chain(tables.map(lookup)).collect()
    }
}
