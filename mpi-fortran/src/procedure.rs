//! MPI's procedures as Fortran has them: the C table, changed as `procedures.table` says.

use std::sync::LazyLock;

use mpi_table::{Function, Kind};

use crate::rules::{any_matches, lists, section};

/// What a buffer argument is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Its data is read or written, so it may be any array section.
    Data,
    /// MPI keeps it as one piece of memory.
    Memory,
    /// Only its address counts.
    Location,
}

/// The type of a parameter, or of its elements.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Type {
    /// `INTEGER` of the kind of this C type.
    Integer(&'static str),
    Logical,
    Double,
    Handle(&'static str),
    /// A status as the binding has it.
    Status,
    /// A status that is `TYPE(MPI_Status)` in every binding.
    TypedStatus,
    /// A status that is an array of integers in every binding.
    StatusArray,
    Choice(Purpose),
    /// The address of memory that MPI gives out.
    Base,
    /// The address of a buffer that is detached, which only `mpi_f08` returns.
    Detached,
    /// A string, and whether its leading blanks count.
    Text {
        exact: bool,
    },
    /// The size of a string's buffer, in which C counts the final null.
    Room,
    /// Strings, as many as the length says.
    Commands,
    /// Strings, up to a blank one.
    Arguments,
    /// Rows of `Arguments`.
    ArgumentLists,
    /// A place in an array, counted from 1.
    Position,
    Ranges,
    Weights,
    ErrorCodes,
    /// Addresses that MPI-1 had as default integers.
    NarrowAddresses,
    /// A procedure of this abstract interface.
    Callback(&'static str),
    /// A parameter that only C has.
    Omitted,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    In,
    Out,
    InOut,
}

#[derive(Clone)]
pub struct Parameter {
    /// Its keyword.
    pub name: &'static str,
    pub of: Type,
    pub intent: Intent,
    pub array: bool,
    pub asynchronous: bool,
    /// Whether C takes its address although it is only read.
    pub by_address: bool,
    /// Whether the module `mpi` takes any argument for it.
    pub unchecked: bool,
    /// The C expression for the number of its elements, if they are converted; or for the length of the string whose
    /// size it states.
    pub length: Option<&'static str>,
}

#[derive(Clone)]
pub struct Procedure {
    /// Without `MPI_` and `_c`.
    pub name: String,
    /// Whether this is the form with large counts.
    pub large: bool,
    pub parameters: Vec<Parameter>,
    /// The result, if it is a function.
    pub returns: Option<Type>,
    /// Whether it calls the runtime and not MPI's C function.
    pub own: bool,
}

fn type_named(word: &'static str) -> Type {
    match word {
        "int" => Type::Integer("int"),
        "Aint" => Type::Integer("MPI_Aint"),
        "Count" => Type::Integer("MPI_Count"),
        "logical" => Type::Logical,
        "Comm" | "Datatype" | "Errhandler" => Type::Handle(word),
        "status_type" => Type::TypedStatus,
        "status_array" => Type::StatusArray,
        "memory" => Type::Choice(Purpose::Memory),
        "location" => Type::Choice(Purpose::Location),
        "base" => Type::Base,
        "detached" => Type::Detached,
        "name" => Type::Text { exact: true },
        "room" => Type::Room,
        "arguments" => Type::Arguments,
        "position" => Type::Position,
        "weights" => Type::Weights,
        "error_codes" => Type::ErrorCodes,
        "addresses" => Type::NarrowAddresses,
        "procedure" => Type::Callback(""),
        "omitted" => Type::Omitted,
        _ => panic!("procedures.table has an unknown word: {word}"),
    }
}

fn type_of(kind: Kind, large: bool) -> Type {
    match kind {
        Kind::Int(_) => Type::Integer("int"),
        Kind::Number(narrow, wide) => Type::Integer(if large { wide } else { narrow }),
        Kind::Logical => Type::Logical,
        Kind::Buffer => Type::Choice(Purpose::Data),
        Kind::Pointer => Type::Integer("MPI_Aint"),
        Kind::Text => Type::Text { exact: false },
        Kind::Status => Type::Status,
        Kind::Handle(name) => Type::Handle(name),
        Kind::Callback(name, _) => Type::Callback(name),
        Kind::Other("double ", _) => Type::Double,
        Kind::Other("int ", "[][3]") => Type::Ranges,
        Kind::Other("char *", "[]") => Type::Commands,
        Kind::Other("char **", "[]") => Type::ArgumentLists,
        Kind::Other("int *" | "char ***" | "void ", "") => Type::Omitted,
        _ => panic!("Fortran has no type for {kind:?}"),
    }
}

impl Parameter {
    fn new(name: &'static str, of: Type) -> Self {
        Self {
            name,
            of,
            intent: Intent::In,
            array: false,
            asynchronous: false,
            by_address: false,
            unchecked: false,
            length: None,
        }
    }

    fn apply(&mut self, words: &'static str) {
        for word in words.split(' ') {
            match word.split_once('=').unwrap_or((word, "")) {
                ("in", _) => self.intent = Intent::In,
                ("out", _) => self.intent = Intent::Out,
                ("inout", _) => self.intent = Intent::InOut,
                ("asynchronous", _) => self.asynchronous = true,
                ("by_address", _) => self.by_address = true,
                ("unchecked", _) => self.unchecked = true,
                ("length", length) => self.length = Some(length),
                ("name", name) if !name.is_empty() => self.name = name,
                _ => {
                    self.of = type_named(word.trim_end_matches("[]"));
                    self.array |= word.ends_with("[]");
                }
            }
        }
    }
}

impl Procedure {
    /// A function or callback, just as C has it.
    pub fn of(function: &Function) -> Self {
        let starts = function.parameters.iter().any(|each| each.written && each.kind == Kind::Handle("Request"));
        let starts = starts && function.chapter != "request";
        let parameter = |each: &mpi_table::Parameter| Parameter {
            intent: if each.written { Intent::Out } else { Intent::In },
            array: each.array,
            asynchronous: starts && (each.array || each.kind == Kind::Buffer),
            ..Parameter::new(each.name, type_of(each.kind, function.large))
        };
        Self {
            name: function.name.strip_suffix("_c").unwrap_or(&function.name).into(),
            large: function.large,
            parameters: function.parameters.iter().map(parameter).collect(),
            returns: function.returns.map(|kind| type_of(kind, false)),
            own: lists("own", &function.name) || lists("native", &function.name),
        }
    }

    fn parse(line: &'static str) -> Self {
        let (name, list) = line.trim_end_matches(')').split_once('(').expect("a procedure has parameters");
        let parameter = |text: &'static str| {
            let (name, words) = text.split_once(": ").expect("a parameter has a type");
            let mut parameter = Parameter::new(name, Type::Omitted);
            parameter.apply(words);
            parameter
        };
        let parameters = list.split(", ").map(parameter).collect();
        Self { name: name.into(), large: false, parameters, returns: None, own: true }
    }

    fn amended(mut self) -> Self {
        static RULES: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
            section("parameter").map(|line| line.split_once(": ").expect("a rule has words")).collect()
        });
        for parameter in &mut self.parameters {
            for (patterns, words) in &*RULES {
                if any_matches(patterns, &format!("{}.{}", self.name, parameter.name)) {
                    parameter.apply(words);
                }
            }
        }
        self
    }

    /// The name in C, without `MPI_`.
    pub fn c_name(&self) -> String {
        format!("{}{}", self.name, if self.large { "_c" } else { "" })
    }

    /// The parameters that Fortran has, without `ierror`.
    pub fn dummies(&self) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter().filter(|each| each.of != Type::Omitted)
    }

    pub fn has(&self, of: Type) -> bool {
        self.parameters.iter().any(|each| each.of == of)
    }

    pub fn has_buffer(&self) -> bool {
        self.parameters.iter().any(|each| matches!(each.of, Type::Choice(_)))
    }

    /// Whether a buffer's address matters after the call, so that a copy of the buffer will not do.
    pub fn keeps_buffer(&self) -> bool {
        self.parameters.iter().any(|each| each.asynchronous && matches!(each.of, Type::Choice(_)))
    }

    pub fn has_ierror(&self) -> bool {
        self.returns.is_none() && !lists("without ierror", &self.name)
    }

    pub fn keeps_integer_handles(&self) -> bool {
        lists("native", &self.name)
    }

    pub fn is_removed(&self) -> bool {
        lists("removed", &self.name)
    }

    pub fn is_in_f08(&self) -> bool {
        !self.is_removed() && !lists("deprecated", &self.name)
    }
}

/// Every form of every procedure. A large form follows its plain one.
pub fn procedures() -> Vec<Procedure> {
    let added: Vec<_> = section("procedure").map(Procedure::parse).collect();
    let is_kept = |each: &&Function| !lists("absent", &each.name) && added.iter().all(|it| it.name != each.name);
    let kept: Vec<_> = mpi_table::functions().iter().filter(is_kept).map(Procedure::of).collect();
    kept.into_iter().chain(added).map(Procedure::amended).collect()
}
