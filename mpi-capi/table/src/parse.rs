//! Reads the tables. They are part of the source, so a mistake in one stops the build.

use crate::{Constant, Function, HANDLES, Kind, Parameter};

/// The lines of a table, each with the heading above it.
fn rows(table: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    let mut heading = "";
    table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).filter_map(move |line| {
        let Some(new) = line.strip_prefix('[') else { return Some((heading, line)) };
        heading = new.trim_end_matches(']');
        None
    })
}

fn kind(word: &'static str) -> Kind {
    match word {
        "int" | "rank" | "tag" | "index" => Kind::Int(word),
        "logical" => Kind::Logical,
        "count" => Kind::Number("int", "MPI_Count"),
        "disp" => Kind::Number("int", "MPI_Aint"),
        "bytes" => Kind::Number("MPI_Aint", "MPI_Count"),
        "Aint" => Kind::Number("MPI_Aint", "MPI_Aint"),
        "Count" => Kind::Number("MPI_Count", "MPI_Count"),
        "Offset" => Kind::Number("MPI_Offset", "MPI_Offset"),
        "buffer" => Kind::Buffer,
        "pointer" => Kind::Pointer,
        "string" => Kind::Text,
        "Status" => Kind::Status,
        "F_status" => Kind::FortranStatus("MPI_Fint"),
        "F08_status" => Kind::FortranStatus("MPI_F08_status"),
        "double" => Kind::Other("double ", ""),
        "void" => Kind::Other("void ", ""),
        "ranges" => Kind::Other("int ", "[][3]"),
        "strings" => Kind::Other("char *", "[]"),
        "string_lists" => Kind::Other("char **", "[]"),
        "argument_count" => Kind::Other("int *", ""),
        "command_line" => Kind::Other("char ***", ""),
        "T_cb_safety" => Kind::Other("MPI_T_cb_safety ", ""),
        "T_source_order" => Kind::Other("MPI_T_source_order ", ""),
        _ if HANDLES.contains(&word) => Kind::Handle(word),
        _ if word.ends_with("_function") => {
            Kind::Callback(word, matches!(word, "User_function" | "Datarep_conversion_function"))
        }
        _ => panic!("the table has an unknown kind: {word}"),
    }
}

fn parameter(text: &'static str) -> Parameter {
    let (name, rest) = text.split_once(": ").unwrap_or_else(|| panic!("the parameter `{text}` has no kind"));
    let output = rest.strip_prefix("out ").or(rest.strip_prefix("inout "));
    let word = output.unwrap_or(rest);
    Parameter { name, kind: kind(word.trim_end_matches("[]")), written: output.is_some(), array: word.ends_with("[]") }
}

pub(crate) fn forms(table: &'static str) -> Vec<Function> {
    let mut all = Vec::new();
    for (chapter, line) in rows(table) {
        let (line, shortcut) = line.split_once(" | ").map_or((line, None), |(head, name)| (head, Some(name)));
        let (signature, body) = line.split_once(" => ").map_or((line, None), |(head, body)| (head, Some(body)));
        let (name, rest) = signature.split_once('(').unwrap_or_else(|| panic!("`{line}` has no parameter list"));
        let (list, returns) = rest.split_once(')').unwrap_or_else(|| panic!("`{line}` has an open parameter list"));
        let function = Function {
            name: name.into(),
            chapter,
            parameters: list.split(", ").filter(|text| !matches!(*text, "" | "...")).map(parameter).collect(),
            variadic: list.ends_with("..."),
            large: name.ends_with("_c"),
            returns: returns.strip_prefix(" -> ").map(kind),
            body: Some(body.map_or(name.to_lowercase() + "(..)", str::to_owned)),
            shortcut,
        };
        let grows = function.parameters.iter().any(|parameter| match parameter.kind {
            Kind::Number(plain, large) => plain != large,
            kind => matches!(kind, Kind::Callback(_, true)),
        });
        let large = grows.then(|| Function { name: format!("{name}_c"), large: true, ..function.clone() });
        all.extend([function].into_iter().chain(large));
    }
    all
}

/// Every form of every function.
pub fn functions() -> Vec<Function> {
    macro_rules! tables {
($($name:literal)*) => { [$(include_str!(concat!("../functions/", $name, ".table"))),*] };
}
    let tables = tables!("environment" "object" "attribute" "point_to_point" "datatype" "communicator" "collective" "window" "file" "tool" "fortran");
    tables.into_iter().flat_map(forms).collect()
}

/// Every type of callback.
pub fn callbacks() -> Vec<Function> {
    forms(include_str!("../callbacks.table"))
}

/// The calls that MPI-3.0 removed, which the two compatibility ABIs still have.
pub fn removed_functions() -> Vec<Function> {
    let narrow = |function: &Function| !function.large;
    forms(include_str!("../abi/removed.table")).into_iter().filter(narrow).collect()
}

pub(crate) fn constants_of(table: &'static str) -> Vec<Constant> {
    let constant = |(c_type, line): (_, &'static str)| {
        let (name, rest) = line.split_once(" = ").unwrap_or_else(|| panic!("the constant `{line}` has no value"));
        let (value, symbols) = rest.split_once(" at ").map_or((rest, None), |(value, symbols)| (value, Some(symbols)));
        Constant { name, c_type, value, symbols }
    };
    rows(table).map(constant).collect()
}

/// Every constant of the standard ABI.
pub fn constants() -> Vec<Constant> {
    constants_of(include_str!("../constants.table"))
}
