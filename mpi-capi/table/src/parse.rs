//! Reads the tables. They are part of the source, so a mistake in one stops the build.
//!
//! ```text
//! [module] words
//! Name(parameter: direction kind[shape] words, parameter: kind) -> kind words => function(.., arguments) | fast_path
//! ```
//!
//! Only the name, the parentheses and each parameter's kind are needed. The module `function` explains each part.
//!
//! - The words of a heading apply to every function under it.
//! - Every array, every buffer and every string that is written has a shape.
//! - `..Other` stands for the parameters of an earlier function, and `...` for C's variable arguments.
//! - A function with a `count`, `disp` or `bytes` parameter, or a callback that has one, also has a `_c` form. One
//!   that differs by more than its types has a line of its own.
//! - The default body is `name(..)`, in lower case.

use std::sync::LazyLock;

use crate::{Body, Constant, Direction, ENUMS, Errors, Function, Kind, Length, Measure, Parameter, Shape, Values};

/// The lines of a table, each with the name and the words of the heading above it.
fn rows(table: &'static str) -> impl Iterator<Item = ((&'static str, &'static str), &'static str)> {
    let mut heading = ("", "");
    table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).filter_map(move |line| {
        let Some(new) = line.strip_prefix('[') else { return Some((heading, line)) };
        heading = new.split_once(']').unwrap_or_else(|| panic!("the heading `{line}` is open"));
        None
    })
}

/// The text before a separator, and the text after it if there is one.
fn cut(text: &'static str, separator: &str) -> (&'static str, Option<&'static str>) {
    text.split_once(separator).map_or((text, None), |(head, tail)| (head, Some(tail)))
}

fn kind(word: &'static str) -> Kind {
    match word {
        "int" => Kind::Int,
        "rank" => Kind::Rank,
        "tag" => Kind::Tag,
        "index" => Kind::Index,
        "logical" => Kind::Logical,
        "count" => Kind::Number("int", "MPI_Count"),
        "disp" => Kind::Number("int", "MPI_Aint"),
        "bytes" => Kind::Number("MPI_Aint", "MPI_Count"),
        "Aint" => Kind::Number("MPI_Aint", "MPI_Aint"),
        "Count" => Kind::Number("MPI_Count", "MPI_Count"),
        "Offset" => Kind::Number("MPI_Offset", "MPI_Offset"),
        "double" => Kind::Double,
        "void" => Kind::Void,
        "buffer" => Kind::Buffer,
        "memory" => Kind::Memory,
        "location" => Kind::Location,
        "pointer" => Kind::Pointer,
        "string" => Kind::Text,
        "word" => Kind::Word,
        "word_list" => Kind::WordList,
        "argument_count" => Kind::ArgumentCount,
        "command_line" => Kind::CommandLine,
        "range" => Kind::Range,
        "Status" => Kind::Status,
        "F_status" => Kind::FortranStatus("MPI_Fint"),
        "F08_status" => Kind::FortranStatus("MPI_F08_status"),
        _ if ENUMS.contains(&word) => Kind::Enum(word),
        _ if crate::all_handles().any(|handle| handle == word) => Kind::Handle(word),
        _ => match callbacks().iter().rfind(|callback| callback.generic_name == word) {
            Some(last_form) => Kind::Callback(word, last_form.large),
            None => panic!("the table has an unknown kind: {word}"),
        },
    }
}

/// `names` are those of the function's parameters.
fn known(name: &'static str, names: &[&str]) -> &'static str {
    assert!(names.contains(&name), "`{name}` is none of the parameters {names:?}");
    name
}

fn length(text: &'static str, names: &[&str]) -> Length {
    let (word, Some(operand)) = cut(text.trim_end_matches(')'), "(") else {
        return match text {
            "null" => Length::Terminated,
            "?" => Length::Unstated,
            _ if text.starts_with("MPI_") || text.parse::<u32>().is_ok() => Length::Constant(text),
            _ => Length::Parameter(known(text, names)),
        };
    };
    let measure = match word {
        "sum" => Measure::Sum,
        "last" => Measure::Last,
        "own" => Measure::Own,
        "size" => Measure::Size,
        "peers" => Measure::Peers,
        "indegree" => Measure::Indegree,
        "outdegree" => Measure::Outdegree,
        "ndims" => Measure::Dimensions,
        _ => panic!("the table has an unknown length: {text}"),
    };
    Length::Of(measure, known(operand, names))
}

fn shape(kind: Kind, text: &'static str, names: &[&str]) -> Shape {
    match (kind, cut(text, " of ")) {
        (Kind::Buffer, (counts, Some(datatype))) => {
            let (counts, displacements) = cut(counts, " at ");
            let (first, second) = cut(counts, " * ");
            Shape::Values(Values {
                blocks: second.map(|_| length(first, names)),
                count: length(second.unwrap_or(first), names),
                displacements: displacements.map(|name| known(name, names)),
                datatype: known(datatype, names),
            })
        }
        (Kind::Buffer | Kind::Memory | Kind::Text, _) => Shape::Bytes(length(text, names)),
        _ => Shape::Array(length(text, names)),
    }
}

fn parameter(text: &'static str, names: &[&str]) -> Parameter {
    let (name, Some(rest)) = cut(text, ": ") else { panic!("the parameter `{text}` has no kind") };
    let (direction, rest) = match cut(rest, " ") {
        ("out", Some(rest)) => (Direction::Out, rest),
        ("inout", Some(rest)) => (Direction::InOut, rest),
        _ => (Direction::In, rest),
    };
    let (word, rest) = rest.split_at(rest.find(['[', ' ']).unwrap_or(rest.len()));
    let kind = kind(word);
    let (shape, words) = match rest.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((text, words)) => (shape(kind, text, names), words),
        None => (Shape::Single, rest),
    };
    let needs_shape = match kind {
        Kind::Text => direction != Direction::In,
        _ => matches!(kind, Kind::Buffer | Kind::Memory | Kind::Word | Kind::WordList | Kind::Range),
    };
    assert!(!needs_shape || shape != Shape::Single, "the parameter `{text}` has no length");

    let mut parameter =
        Parameter { name, kind, direction, shape, by_address: false, unowned: false, in_place: false, root: None };
    for word in words.split_whitespace() {
        match cut(word, "=") {
            ("by_address", None) => parameter.by_address = true,
            ("unowned", None) => parameter.unowned = true,
            ("in_place", None) => parameter.in_place = true,
            ("at", Some(root)) => parameter.root = Some(known(root, names)),
            _ => panic!("the parameter `{text}` has an unknown word: {word}"),
        }
    }
    parameter
}

fn parameters(list: &'static str, earlier: &[Function]) -> Vec<Parameter> {
    let names: Vec<_> = list.split(", ").map(|text| cut(text, ": ").0).collect();
    let mut all = Vec::new();
    for text in list.split(", ").filter(|text| !matches!(*text, "" | "...")) {
        if let Some(name) = text.strip_prefix("..") {
            let other = earlier.iter().find(|function| function.name == name);
            all.extend(&other.unwrap_or_else(|| panic!("no earlier function is named {name}")).parameters);
        } else {
            all.push(parameter(text, &names));
        }
    }
    all
}

fn function((module, common_words): (&'static str, &str), line: &'static str, earlier: &[Function]) -> Function {
    let (signature, fast_path) = cut(line, " | ");
    let (signature, body) = cut(signature, " => ");
    let (name, Some(rest)) = cut(signature, "(") else { panic!("`{line}` has no parameter list") };
    let (list, words) = rest.rsplit_once(')').unwrap_or_else(|| panic!("`{line}` has an open parameter list"));
    let (callee, arguments) = match body.map(|body| body.strip_suffix(')').and_then(|body| body.split_once("(.."))) {
        Some(Some((callee, arguments))) => (callee.to_owned(), arguments.trim_start_matches(", ")),
        Some(None) => panic!("the body of {name} does not begin with its parameters"),
        None => (name.to_lowercase(), ""),
    };
    let parameters = parameters(list, earlier);
    let is_new_request = |each: &Parameter| each.kind == Kind::Handle("Request") && each.direction == Direction::Out;
    let generic_name = name.strip_suffix("_c").unwrap_or(name);
    let mut function = Function {
        name: name.into(),
        generic_name,
        variadic: list.ends_with("..."),
        large: generic_name != name,
        returns: None,
        errors: Errors::Raised,
        nonblocking: parameters.iter().any(is_new_request),
        c_only: false,
        always_large: false,
        openmpi_extension: false,
        observed: false,
        communicates: false,
        collective: false,
        parameters,
        body: Body { module, function: callee, arguments },
        fast_path,
    };
    let words = match words.strip_prefix(" -> ").map(|rest| cut(rest, " ")) {
        Some((returns, words)) => {
            function.returns = Some(kind(returns));
            words.unwrap_or("")
        }
        None => words,
    };
    for word in common_words.split_whitespace().chain(words.split_whitespace()) {
        match word {
            "errors=file_null" => function.errors = Errors::RaisedOnFileNull,
            "errors=returned" => function.errors = Errors::Returned,
            "nonblocking" => function.nonblocking = true,
            "c_only" => function.c_only = true,
            "always_large" => function.always_large = true,
            "openmpi_extension" => function.openmpi_extension = true,
            "observed" => function.observed = true,
            "communicates" => function.communicates = true,
            "collective" => function.collective = true,
            _ => panic!("the function {name} has an unknown word: {word}"),
        }
    }
    function
}

/// Every form of the functions of one table. A `_c` form follows the other.
pub(crate) fn forms(table: &'static str) -> Vec<Function> {
    let mut all = Vec::new();
    for (heading, line) in rows(table) {
        let function = function(heading, line, &all);
        let grows = function.parameters.iter().any(|parameter| match parameter.kind {
            Kind::Number(small, large) => small != large,
            kind => matches!(kind, Kind::Callback(_, true)),
        });
        let large = grows.then(|| Function { name: format!("{}_c", function.name), large: true, ..function.clone() });
        all.push(function);
        all.extend(large);
    }
    all
}

/// Every form of every function.
pub fn functions() -> Vec<Function> {
    let tables = [
        include_str!("../functions/environment.table"),
        include_str!("../functions/object.table"),
        include_str!("../functions/attribute.table"),
        include_str!("../functions/point_to_point.table"),
        include_str!("../functions/datatype.table"),
        include_str!("../functions/communicator.table"),
        include_str!("../functions/collective.table"),
        include_str!("../functions/window.table"),
        include_str!("../functions/file.table"),
        include_str!("../functions/tool.table"),
        include_str!("../functions/fortran.table"),
    ];
    tables.into_iter().flat_map(forms).collect()
}

/// Every type of callback. None takes another.
pub fn callbacks() -> &'static [Function] {
    static CALLBACKS: LazyLock<Vec<Function>> = LazyLock::new(|| forms(include_str!("../callbacks.table")));
    &CALLBACKS
}

pub(crate) fn constants_of(table: &'static str) -> Vec<Constant> {
    let constant = |((c_type, _), line)| {
        let (name, Some(rest)) = cut(line, " = ") else { panic!("the constant `{line}` has no value") };
        let (value, symbols) = cut(rest, " at ");
        Constant { name, c_type, value, symbols }
    };
    rows(table).map(constant).collect()
}

/// Every constant of the standard ABI.
pub fn constants() -> Vec<Constant> {
    constants_of(include_str!("../constants.table"))
}
