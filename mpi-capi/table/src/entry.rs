//! Writes the Rust side of the C interface. An entry point wraps its arguments, calls its body and raises its error.

use crate::{Abi, Function, Kind, Parameter};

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
        Kind::Handle(name) => format!("abi::InC<abi::{name}>"),
        Kind::Status | Kind::FortranStatus(_) => "abi::Status".into(),
        Kind::Other("double ", _) => "f64".into(),
        Kind::Other(before, _) if before.starts_with("MPI_T_") => "c_int".into(),
        _ => "*mut c_void".into(),
    }
}

fn rust_type(parameter: &Parameter, large: bool) -> String {
    let value = value_type(parameter.kind, large);
    let by_address = parameter.array || parameter.written || value == "abi::Status";
    if by_address && !value.starts_with('*') { format!("*mut {value}") } else { value }
}

/// The expression that gives a parameter to the body.
fn wrapped(&Parameter { name, kind, written, array }: &Parameter, function: &Function) -> String {
    let large = function.large;
    // The fields of a status keep the ABI's values.
    let converts = function.chapter != "status";
    // The tool interface lets a caller leave most results out.
    let check = if function.chapter == "tool" { ".ok()" } else { "?" };
    let (wrapper, checked) = match kind {
        Kind::Other(before, _) if before.starts_with("MPI_T_") => {
            return wrapped(&Parameter { kind: Kind::Int("int"), name, written, array }, function);
        }
        Kind::Status | Kind::FortranStatus(_) => ("Statuses", false),
        Kind::Buffer | Kind::Pointer | Kind::Other(..) => ("Address", false),
        Kind::Text => ("Text", false),
        Kind::Callback(..) => return format!("Callback::new(r#{name}, {name:?}, {large})"),
        Kind::Handle(handle) if array => return format!("Handles::<abi::{handle}>::new(r#{name}, {name:?})"),
        Kind::Handle(handle) if written => {
            return format!("HandleSlot::<abi::{handle}>::new(r#{name}, {name:?}){check}");
        }
        Kind::Handle(handle) => return format!("Handle::new(abi::{handle}::from_c(r#{name}), {name:?})"),
        _ if array => ("Numbers", false),
        _ if written => ("Slot", true),
        Kind::Number(..) => ("Number", false),
        Kind::Logical => return format!("r#{name} != 0"),
        Kind::Int(word @ ("rank" | "tag")) if converts => return format!("abi::{word}_from_c(r#{name})"),
        Kind::Int(_) => return format!("r#{name}"),
    };
    let of_ranks = if kind == Kind::Int("rank") && converts { ".of_ranks()" } else { "" };
    format!("{wrapper}::new(r#{name}, {name:?}){}{of_ranks}", if checked { check } else { "" })
}

/// The object that a function's errors are raised on: the first of those with a handler that it is given.
fn culprit(function: &Function) -> String {
    let is_given = |parameter: &&Parameter| {
        !parameter.written
            || ["_free", "_close", "_finalize", "_disconnect"].iter().any(|end| function.name.ends_with(end))
    };
    let found = function.parameters.iter().filter(is_given).find_map(|&Parameter { name, kind, written, .. }| {
        let Kind::Handle(handle @ ("Comm" | "Win" | "File" | "Session")) = kind else { return None };
        Some(match written {
            true => {
                format!(
                    "HandleSlot::new(r#{name}, \"\").map_or(Culprit::None, |it| Culprit::{handle}(it.handle().raw))"
                )
            }
            false => format!("Culprit::{handle}(abi::{handle}::from_c(r#{name}))"),
        })
    });
    let of_no_file = function.name.starts_with("File_open")
        || function.name.starts_with("File_delete")
        || function.name.starts_with("Register_datarep");
    found
        .filter(|_| !of_no_file)
        .unwrap_or_else(|| if of_no_file { "Culprit::File(abi::FILE_NULL)" } else { "Culprit::None" }.into())
}

fn work(function: &Function) -> String {
    let (name, culprit) = (function.c_name(), culprit(function));
    let body = function.body.as_ref().expect("every function has a body");
    let (head, tail) = body.split_once("..").expect("a body passes on its parameters");
    let is_named = |parameter: &&Parameter| tail.split(|c: char| !c.is_alphabetic()).any(|word| word == parameter.name);
    let wrap = |parameter| wrapped(parameter, function);
    let (named, rest): (Vec<&Parameter>, Vec<_>) = function.parameters.iter().partition(is_named);
    let bindings: String = named.iter().map(|each| format!("let {} = {}; ", each.name, wrap(each))).collect();
    let arguments = rest.into_iter().map(wrap).collect::<Vec<_>>().join(", ");
    let call = format!("{bindings}call::{}::{head}{arguments}{tail}", function.chapter);
    match function.returns {
        Some(Kind::Handle(handle)) => return format!("abi::{handle}::to_c({call})"),
        Some(_) => return call,
        None => {}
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
    let arguments = list(&|each| format!("r#{}", each.name));
    let forward = format!("{{ {}_{name}({arguments}) }}", if function.shortcut.is_some() { "short" } else { "keel" });
    let shortcut = function.shortcut.map(|shortcut| {
        let call =
            format!("call::shortcut::{shortcut}({})", list(&|each| wrapped(each, function).replace(")?", ").ok()?")));
        format!(
            "#[inline(never)]\nunsafe extern \"C-unwind\" fn short_{name}{signature} {{\n    \
             if attempt(#[inline(always)] move || {call}).is_some() {{ 0 }} else {{ keel_{name}({arguments}) }}\n}}\n"
        )
    });
    let c_name = function.c_name();
    let export =
        |prefix| format!("#[unsafe(no_mangle)]\nunsafe extern \"C-unwind\" fn {prefix}{c_name}{signature} {forward}\n");
    let shared = format!(
        "#[inline(never)]\nunsafe extern \"C-unwind\" fn keel_{name}{signature} {{\n    {}\n}}\n",
        work(function)
    );
    shared + &shortcut.unwrap_or_default() + &export("") + &export("P")
}

/// A function from the address of a shared body to its name. It is code, since a table would need relocations.
fn name_of(functions: &[Function]) -> String {
    let test = |each: &Function| {
        let (name, bodies) = (&each.name, ["keel"].into_iter().chain(each.shortcut.map(|_| "short")));
        let test = |body| {
            format!("if address == {body}_{name} as *const () as usize {{ return Some({:?}) }}\n", each.c_name())
        };
        bodies.map(test).collect::<String>()
    };
    let tests: String = functions.iter().map(test).collect();
    format!("#[allow(dead_code)]\npub fn name_of(address: usize) -> Option<&'static str> {{\n{tests}None }}\n")
}

impl Abi {
    /// Every function under its `MPI_` and its `PMPI_` name.
    pub fn rust_entry_points(self) -> String {
        let functions = self.functions();
        functions.iter().map(entry_point).chain([name_of(&functions)]).collect()
    }
}
