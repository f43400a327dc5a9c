//! Writes the Rust side of the C interface. An entry point wraps its arguments, calls its body and raises its error.

use crate::{Constant, Function, HANDLES, Kind, Parameter, constants, functions};

fn integer_type(c_type: &str) -> &'static str {
    match c_type {
        "int" => "c_int",
        "MPI_Aint" => "isize",
        _ => "i64",
    }
}

/// The Rust type of one value of a kind that is passed by value.
fn value_type(kind: Kind, large: bool) -> String {
    match kind {
        Kind::Int(_) | Kind::Logical => "c_int".into(),
        Kind::Number(narrow, wide) => integer_type(if large { wide } else { narrow }).into(),
        Kind::Handle(name) => format!("abi::{name}"),
        Kind::Status => "abi::Status".into(),
        Kind::Other("double ", _) => "f64".into(),
        Kind::Other(before, _) if before.starts_with("MPI_T_") => "c_int".into(),
        _ => "*mut c_void".into(),
    }
}

fn rust_type(parameter: &Parameter, large: bool) -> String {
    let value = value_type(parameter.kind, large);
    let by_address = parameter.array || parameter.written || parameter.kind == Kind::Status;
    if by_address && !value.starts_with('*') { format!("*mut {value}") } else { value }
}

/// The expression that gives a parameter to the body.
fn wrapped(&Parameter { name, kind, written, array }: &Parameter, large: bool) -> String {
    let (wrapper, checked) = match kind {
        Kind::Status => ("Statuses", false),
        Kind::Buffer | Kind::Pointer | Kind::Other(..) => ("Address", false),
        Kind::Text => ("Text", false),
        Kind::Callback(..) => return format!("Callback::new(r#{name}, {name:?}, {large})"),
        Kind::Handle(_) if array => ("Handles", false),
        Kind::Handle(_) if written => ("HandleSlot", true),
        Kind::Handle(_) => ("Handle", false),
        _ if array => ("Numbers", false),
        _ if written => ("Slot", true),
        Kind::Number(..) => ("Number", false),
        Kind::Logical => return format!("r#{name} != 0"),
        Kind::Int(_) => return format!("r#{name}"),
    };
    format!("{wrapper}::new(r#{name}, {name:?}){}", if checked { "?" } else { "" })
}

/// The object that a function's errors are raised on: the first of those with a handler that it is given.
fn culprit(function: &Function) -> String {
    let is_given = |parameter: &&Parameter| {
        !parameter.written
            || ["_free", "_close", "_finalize", "_disconnect"].iter().any(|end| function.name.ends_with(end))
    };
    let found = function.parameters.iter().filter(is_given).find_map(|&Parameter { name, kind, written, .. }| {
        let Kind::Handle(handle @ ("Comm" | "Win" | "File" | "Session")) = kind else { return None };
        let value = if written { format!("r#{name}.as_ref().copied()") } else { format!("Some(r#{name})") };
        Some(format!("{value}.map_or(Culprit::None, Culprit::{handle})"))
    });
    let of_no_file = function.name.starts_with("File_open")
        || function.name.starts_with("File_delete")
        || function.name.starts_with("Register_datarep");
    found
        .filter(|_| !of_no_file)
        .unwrap_or_else(|| if of_no_file { "Culprit::File(abi::FILE_NULL)" } else { "Culprit::None" }.into())
}

fn work(function: &Function) -> String {
    let (name, culprit) = (format!("MPI_{}", function.name), culprit(function));
    let Some(body) = &function.body else {
        // The tool interface has no error handlers.
        let raised = format!("raise(unbuilt(), {name:?}, {culprit})");
        return if function.chapter == "tool" { "abi::ERR_UNSUPPORTED_OPERATION".into() } else { raised };
    };
    let (head, tail) = body.split_once("..").expect("a body passes on its parameters");
    let is_named = |parameter: &&Parameter| tail.split(|c: char| !c.is_alphabetic()).any(|word| word == parameter.name);
    let wrap = |parameter| wrapped(parameter, function.large);
    let (named, rest): (Vec<&Parameter>, Vec<_>) = function.parameters.iter().partition(is_named);
    let bindings: String = named.iter().map(|each| format!("let {} = {}; ", each.name, wrap(each))).collect();
    let arguments = rest.into_iter().map(wrap).collect::<Vec<_>>().join(", ");
    let call = format!("{bindings}call::{}::{head}{arguments}{tail}", function.chapter);
    if function.returns.is_some() {
        return call;
    }
    if function.chapter == "tool" {
        return format!("call::tool::code(move || {{ {call} }})");
    }
    format!(
        "match attempt(#[inline(always)] move || {{ {call} }}) {{ Ok(()) => 0, Err(error) => raise(error, {name:?}, {culprit}) }}"
    )
}

fn entry_point(function: &Function) -> String {
    let Function { name, parameters, large, .. } = function;
    let list = |each: &dyn Fn(&Parameter) -> String| parameters.iter().map(each).collect::<Vec<_>>().join(", ");
    let returns = function.returns.map_or("c_int".into(), |kind| value_type(kind, false));
    let signature = format!("({}) -> {returns}", list(&|each| format!("r#{}: {}", each.name, rust_type(each, *large))));
    let forward = format!("{{ keel_{name}({}) }}", list(&|each| format!("r#{}", each.name)));
    let export =
        |prefix| format!("#[unsafe(no_mangle)]\nunsafe extern \"C-unwind\" fn {prefix}{name}{signature} {forward}\n");
    let shared = format!(
        "#[inline(never)]\nunsafe extern \"C-unwind\" fn keel_{name}{signature} {{\n    {}\n}}\n",
        work(function)
    );
    shared + &export("MPI_") + &export("PMPI_")
}

/// Every function under its `MPI_` and its `PMPI_` name.
pub fn rust_entry_points() -> String {
    functions().iter().map(entry_point).collect()
}

/// The handle types and the constants, without their `MPI_`.
pub fn rust_constants() -> String {
    let constant = |&Constant { name, c_type, value }: &Constant| {
        let (name, handle) = (name.trim_start_matches("MPI_"), c_type.trim_start_matches("MPI_"));
        match value.strip_prefix("MPI_") {
            Some(_) => String::new(),
            // Datatypes are found by name in `DATATYPES`, and some of their names begin with a digit.
            None if handle == "Datatype" && name != "DATATYPE_NULL" => String::new(),
            None if HANDLES.contains(&handle) => format!("pub const {name}: {handle} = {handle}({value});\n"),
            None if c_type.ends_with('*') => format!("pub const {name}: usize = {value};\n"),
            None if c_type == "MPI_Offset" => format!("pub const {name}: i64 = {value};\n"),
            None => format!("pub const {name}: std::ffi::c_int = {value};\n"),
        }
    };
    let handle =
        |name| format!("#[derive(Clone, Copy, PartialEq, Eq)]\n#[repr(transparent)]\npub struct {name}(pub usize);\n");
    let lookup = |c_type: &str, table: &str, rust_type: &str| {
        let all = constants();
        let rows = all.iter().filter(|each| each.c_type == c_type && !each.value.starts_with("MPI_"));
        let rows: String = rows.map(|each| format!("({:?}, {}),", each.name, each.value)).collect();
        format!("pub const {table}: &[(&str, {rust_type})] = &[{rows}];\n")
    };
    let tables = [("MPI_Datatype", "DATATYPES", "usize"), ("MPI_Op", "OPS", "usize"), ("int", "INTEGERS", "i32")];
    let tables = tables.into_iter().map(|(c_type, table, rust_type)| lookup(c_type, table, rust_type));
    HANDLES.iter().map(handle).chain(constants().iter().map(constant)).chain(tables).collect()
}
