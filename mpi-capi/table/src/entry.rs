//! Writes the Rust side of the C interface. An entry point wraps its arguments, calls its body and raises its error.
//!
//! ```text
//! MPI_Send ── jumps by WAY_Send ──┬──> fast_Send ──> keel_Send ──> call::point_to_point::send(.., ())
//!                    under a tool └──> stub_Send ──> watched_Send ──> call::point_to_point::send(.., &mut Call)
//! ```
//!
//! That jump takes the place of a direct one, so the tools cost no instruction while they are off.

use crate::{Abi, Body, Direction, Errors, Function, Kind, Length, Parameter, Shape, Values};

/// The Rust type of one value of a kind, unless C knows that kind only by an untyped address.
fn value_type(kind: Kind, large: bool) -> Option<String> {
    let name = match kind {
        Kind::Int | Kind::Rank | Kind::Tag | Kind::Index | Kind::Logical | Kind::Enum(_) => "c_int",
        Kind::Number(narrow, wide) => match if large { wide } else { narrow } {
            "int" => "c_int",
            "MPI_Aint" => "isize",
            _ => "i64",
        },
        Kind::Double => "f64",
        Kind::Handle(name) => return Some(format!("abi::InC<abi::{name}>")),
        Kind::Status | Kind::FortranStatus(_) => "abi::Status",
        _ => return None,
    };
    Some(name.into())
}

fn rust_type(parameter: &Parameter, large: bool) -> String {
    let is_status = matches!(parameter.kind, Kind::Status | Kind::FortranStatus(_));
    match value_type(parameter.kind, large) {
        Some(value) if is_status || parameter.is_array() || parameter.is_mutable() => format!("*mut {value}"),
        Some(value) => value,
        None => "*mut c_void".into(),
    }
}

/// The expression that gives a parameter to the body. `check` follows the wrapper of a place, which may be null.
fn wrapped(parameter: &Parameter, large: bool, check: &str) -> String {
    let Parameter { name, kind, .. } = *parameter;
    let new = |wrapper: &str| format!("{wrapper}::new(r#{name}, {name:?})");
    let of_ranks = if kind == Kind::Rank { ".of_ranks()" } else { "" };
    match kind {
        Kind::Status | Kind::FortranStatus(_) => new("Statuses"),
        Kind::Text => new("Text"),
        Kind::Callback(..) => format!("Callback::new(r#{name}, {name:?}, {large})"),
        _ if value_type(kind, large).is_none() => new("Address"),
        Kind::Handle(handle) if parameter.is_array() => new(&format!("Handles::<abi::{handle}>")),
        Kind::Handle(handle) if parameter.is_mutable() => new(&format!("HandleSlot::<abi::{handle}>")) + check,
        Kind::Handle(handle) => format!("Handle::new(abi::{handle}::from_c(r#{name}), {name:?})"),
        _ if parameter.is_array() => new("Numbers") + of_ranks,
        _ if parameter.is_mutable() => new("Slot") + check + of_ranks,
        Kind::Number(..) => new("Number"),
        Kind::Logical => format!("r#{name} != 0"),
        Kind::Rank => format!("abi::rank_from_c(r#{name})"),
        Kind::Tag => format!("abi::tag_from_c(r#{name})"),
        _ => format!("r#{name}"),
    }
}

/// A buffer, an array or a string together with the parameters that describe it, whose names it also gives. A length
/// that follows from an array or a communicator is left to the body.
fn combined(whole: &Parameter, function: &Function, check: &str) -> Option<(String, Vec<&'static str>)> {
    let find = |name| function.parameters.iter().find(|each| each.name == name).expect("the reader checks names");
    let wrap = |name| wrapped(find(name), function.large, check);
    let first = wrap(whole.name);
    match whole.shape {
        Shape::Values(Values { count: Length::Constant(count), datatype, .. }) => {
            let count = format!("Number::new({count}, \"count\")");
            Some((format!("Data {{ address: {first}, count: {count}, datatype: {} }}", wrap(datatype)), vec![datatype]))
        }
        Shape::Values(Values { count: Length::Parameter(count), displacements, datatype, .. }) => {
            let fields = format!("address: {first}, count: {}, datatype: {}", wrap(count), wrap(datatype));
            Some(match displacements {
                Some(at) => {
                    (format!("Displaced {{ {fields}, displacements: {} }}", wrap(at)), vec![count, datatype, at])
                }
                None => (format!("Data {{ {fields} }}"), vec![count, datatype]),
            })
        }
        Shape::Array(Length::Parameter(length)) if !find(length).is_mutable() && whole.kind != Kind::Status => {
            Some((format!("Counted {{ array: {first}, length: Number::new(r#{length}, {length:?}) }}"), vec![length]))
        }
        Shape::Bytes(Length::Parameter(room)) if find(room).is_mutable() => {
            Some((format!("({first}, {})", wrap(room)), vec![room]))
        }
        _ => None,
    }
}

/// The name and the expression of each argument. What is part of another is left out, unless it is among the `named`.
fn wrapped_arguments(function: &Function, check: &str, named: &[&str]) -> Vec<(&'static str, String)> {
    let mut arguments = Vec::new();
    let mut all_parts = Vec::new();
    for parameter in &function.parameters {
        let alone = || (wrapped(parameter, function.large, check), Vec::new());
        let (value, parts) = combined(parameter, function, check).unwrap_or_else(alone);
        arguments.push((parameter.name, value));
        all_parts.extend(parts);
    }
    arguments.retain(|(name, _)| named.contains(name) || !all_parts.contains(name));
    arguments
}

/// The expression for the object that a function's errors are raised on.
fn raised_on(function: &Function) -> String {
    match function.object() {
        _ if function.errors == Errors::RaisedOnFileNull => "RaisedOn::File(abi::FILE_NULL)".into(),
        Some((object, handle)) if object.is_mutable() => {
            let place = format!("HandleSlot::new(r#{}, \"\")", object.name);
            format!("{place}.map_or(RaisedOn::Nothing, |it| RaisedOn::{handle}(it.handle().raw))")
        }
        Some((object, handle)) => format!("RaisedOn::{handle}(abi::{handle}::from_c(r#{}))", object.name),
        None => "RaisedOn::Nothing".into(),
    }
}

/// The statements that wrap the arguments and call the body. One that is observed gets `tool`.
fn body_call(function: &Function, tool: &str) -> String {
    let Body { module, function: callee, arguments } = &function.body;
    let check = if function.errors == Errors::Returned { ".ok()" } else { "?" };
    let words: Vec<_> = arguments.split(|letter: char| !letter.is_alphanumeric() && letter != '_').collect();
    let mut bindings = String::new();
    let mut values = Vec::new();
    for (name, value) in wrapped_arguments(function, check, &words) {
        if words.contains(&name) {
            bindings += &format!("let {name} = {value}; ");
        } else {
            values.push(value);
        }
    }
    values.extend((!arguments.is_empty()).then(|| arguments.to_string()));
    values.extend(function.observed.then(|| tool.to_string()));
    format!("{bindings}call::{module}::{callee}({})", values.join(", "))
}

/// The whole call, with the conversion of its result.
fn whole_call(function: &Function, tool: &str) -> String {
    let call = body_call(function, tool);
    match function.returns {
        Some(Kind::Handle(handle)) => format!("abi::{handle}::to_c({call})"),
        Some(_) => call,
        None if function.errors == Errors::Returned => format!("call::tool::code(move || {{ {call} }})"),
        None => code_of(function, &format!("attempt(#[inline(always)] move || {{ {call} }})")),
    }
}

/// The expression that raises the error of a result, and gives the code.
fn code_of(function: &Function, result: &str) -> String {
    let raise = format!("raise(error, {:?}, {})", function.c_name(), raised_on(function));
    format!("match {result} {{ Ok(()) => 0, Err(error) => {raise} }}")
}

/// The handles that a function makes or may free.
fn changed_handles(function: &Function) -> impl Iterator<Item = &Parameter> {
    let is_changed = |it: &&Parameter| match (it.kind, it.direction) {
        // A body that ends a request or receives a message tells the tool itself.
        (Kind::Handle("Message"), _) | (Kind::Handle("Request"), Direction::InOut) => false,
        (Kind::Handle(_), Direction::Out | Direction::InOut) => !it.is_array() && !it.unowned,
        _ => false,
    };
    function.parameters.iter().filter(is_changed)
}

/// Whether the checker and the profiler care about a function.
fn is_watched(function: &Function) -> bool {
    let does_enough =
        function.observed || function.communicates || function.collective || changed_handles(function).count() > 0;
    does_enough && function.returns.is_none() && function.errors != Errors::Returned
}

/// The whole call under a tool. `plain` is the expression for the call with none.
fn watched_call(function: &Function, plain: &str) -> String {
    let (name, communicates) = (function.c_name(), function.observed || function.communicates);
    let mut before = format!("let call = &mut watch::begin({name:?}, caller, {communicates}); ");
    if let Some((comm, _)) = function.object().filter(|_| function.collective) {
        before += &format!("watch::join(call, {}, {}); ", wrapped(comm, function.large, ""), !function.nonblocking);
    }
    for buffer in function.parameters.iter().filter(|_| function.communicates && !function.observed) {
        if let (Shape::Values(Values { blocks: None, .. }), Some((data, _))) =
            (buffer.shape, combined(buffer, function, ""))
        {
            let writes = buffer.direction != Direction::In;
            before += &format!("watch::transfer(call, {data}, {writes}, {}); ", function.nonblocking);
        }
    }
    let mut after = String::new();
    for handle in changed_handles(function) {
        let (name, slot) = (handle.name, wrapped(handle, function.large, ".ok()"));
        match (handle.kind, handle.direction) {
            (Kind::Handle("Request"), _) => {
                after += &format!("if code == 0 {{ watch::made_request(call, {slot}); }}\n")
            }
            (_, Direction::Out) => after += &format!("if code == 0 {{ watch::made(call, {slot}); }}\n"),
            _ => {
                before += &format!("let old_{name} = {slot}.map(|slot| slot.handle().raw); ");
                after += &format!("watch::may_have_freed(call, old_{name}, {slot}); ");
            }
        }
    }
    let body = if function.observed { whole_call(function, "tool") } else { plain.into() };
    format!("{before}let tool = &mut *call; let code = {body}; {after}code")
}

/// The private functions behind an entry point.
struct Symbols {
    whole: String,
    fast: Option<String>,
    watched: Option<String>,
}

impl Symbols {
    fn of(function: &Function) -> Self {
        let name = |prefix| format!("{prefix}_{}", function.name);
        let (fast, watched) = (function.fast_path.map(|_| name("fast")), is_watched(function).then(|| name("watched")));
        Self { whole: name("keel"), fast, watched }
    }
}

fn entry_point(function: &Function) -> String {
    let list =
        |each: &dyn Fn(&Parameter) -> String| function.parameters.iter().map(each).collect::<Vec<_>>().join(", ");
    let declarations = list(&|each| format!("r#{}: {}", each.name, rust_type(each, function.large)));
    let arguments = list(&|each| format!("r#{}", each.name));
    let returns = value_type(function.returns.unwrap_or(Kind::Int), false).expect("a result is a value");
    let head = |name: &str| format!("unsafe extern \"C-unwind\" fn {name}({declarations}) -> {returns}");
    let private = |name: &str, body: &str| format!("#[inline(never)]\n{} {{\n    {body}\n}}\n", head(name));

    let Symbols { whole, fast, watched } = Symbols::of(function);
    let mut text = private(&whole, &whole_call(function, "()"));
    if let (Some(fast), Some(callee)) = (&fast, function.fast_path) {
        let values: Vec<_> = wrapped_arguments(function, ".ok()?", &[]).into_iter().map(|(_, value)| value).collect();
        let call = format!("call::fast_path::{callee}({})", values.join(", "));
        let attempt = format!("attempt(#[inline(always)] move || {call})");
        let code = code_of(function, "call::fast_path::Done::result(done)");
        text += &private(fast, &format!("match {attempt} {{ Some(done) => {code}, None => {whole}({arguments}) }}"));
    }
    let (first, exports) = (fast.unwrap_or(whole.clone()), [function.c_name(), format!("P{}", function.c_name())]);
    if let Some(watched) = watched {
        let (name, types) = (&function.name, list(&|each| rust_type(each, function.large)));
        let (body, comma) =
            (watched_call(function, &format!("{whole}({arguments})")), if types.is_empty() { "" } else { ", " });
        text += &format!(
            "unsafe extern \"C-unwind\" fn {watched}({declarations}{comma}caller: Caller) -> c_int {{\n    {body}\n}}\n"
        );
        text += &format!("with_caller!(stub_{name}({declarations}) => {watched});\n");
        text += &format!("static mut WAY_{name}: unsafe extern \"C-unwind\" fn({types}) -> c_int = {first};\n");
        text.extend(exports.map(|export| format!("export_by!({export}({declarations}) => WAY_{name});\n")));
        return text;
    }
    for name in exports {
        text += &format!("#[unsafe(no_mangle)]\n{} {{ {first}({arguments}) }}\n", head(&name));
    }
    text
}

/// A function from the address of a private function to its MPI name. It is code, since a table would need relocations.
fn name_of(functions: &[Function]) -> String {
    let mut tests = String::new();
    for function in functions {
        let Symbols { whole, fast, watched } = Symbols::of(function);
        for symbol in [whole].into_iter().chain(fast).chain(watched) {
            tests +=
                &format!("if address == {symbol} as *const () as usize {{ return Some({:?}) }}\n", function.c_name());
        }
    }
    format!("#[allow(dead_code)]\npub fn name_of(address: usize) -> Option<&'static str> {{\n{tests}None }}\n")
}

/// The function that leads all later calls past the tools.
fn watch_calls(functions: &[Function]) -> String {
    let watched = functions.iter().filter(|function| is_watched(function));
    let stores: String = watched.map(|Function { name, .. }| format!("WAY_{name} = stub_{name};\n")).collect();
    format!("/// # Safety\n/// No call is under way.\npub unsafe fn watch_calls() {{\n{stores}}}\n")
}

impl Abi {
    /// Every function under its `MPI_` and its `PMPI_` name.
    pub fn rust_entry_points(self) -> String {
        let functions = self.functions();
        functions.iter().map(entry_point).chain([name_of(&functions), watch_calls(&functions)]).collect()
    }
}
