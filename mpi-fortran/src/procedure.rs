//! MPI's procedures as Fortran has them: the C table, changed as `procedures.table` says.

use mpi_table::{Direction, Function, Kind, Length, Measure, Shape};

use crate::rules::{Amendment, amendments, lists, section};

/// What a buffer argument is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Its data is read or written, so it may be any array section.
    Data,
    /// MPI keeps it, so it must be contiguous.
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
    /// The number of characters that this string may get.
    Limit(&'static str),
    /// The size of this string's buffer, in which C counts the final null.
    Room(&'static str),
    /// Strings, as many as the length says.
    Commands,
    /// Strings, up to a blank one.
    Arguments,
    /// As many lists of `Arguments` as this parameter says.
    ArgumentLists(&'static str),
    /// A place in an array, counted from 1.
    Position,
    Ranges,
    Weights,
    ErrorCodes,
    /// Addresses that MPI-1 had as default integers.
    NarrowAddresses,
    /// A procedure of an abstract interface, and whether of its `_c` form.
    Callback(&'static str, bool),
    /// A parameter that only C has.
    Omitted,
}

#[derive(Clone)]
pub struct Parameter {
    /// Its keyword.
    pub name: &'static str,
    pub of: Type,
    pub intent: Direction,
    pub array: bool,
    pub asynchronous: bool,
    /// Whether C takes its address although it is only read.
    pub by_address: bool,
    /// Whether the module `mpi` takes any argument for it.
    pub unchecked: bool,
    /// The C expression for the number of elements that count on this rank, where the runtime can tell it.
    pub length: Option<String>,
}

#[derive(Clone)]
pub struct Procedure {
    /// Without `MPI_` and `_c`.
    pub name: &'static str,
    /// Whether this is the form with large counts.
    pub large: bool,
    pub parameters: Vec<Parameter>,
    /// The result, if it is a function.
    pub returns: Option<Type>,
    /// Whether it calls the runtime and not MPI's C function.
    pub own: bool,
    /// Whether it calls C's `_c` form, although it is not one itself.
    pub always_large: bool,
    /// Whether Open MPI 4 has it under the prefix `MPIX_`.
    pub openmpi_extension: bool,
}

fn type_named(word: &'static str) -> Type {
    match word {
        "int" => Type::Integer("int"),
        "logical" => Type::Logical,
        "Comm" | "Datatype" | "Errhandler" => Type::Handle(word),
        "status_type" => Type::TypedStatus,
        "status_array" => Type::StatusArray,
        "location" => Type::Choice(Purpose::Location),
        "base" => Type::Base,
        "detached" => Type::Detached,
        "name" => Type::Text { exact: true },
        "weights" => Type::Weights,
        "error_codes" => Type::ErrorCodes,
        "addresses" => Type::NarrowAddresses,
        "procedure" => Type::Callback("", false),
        "omitted" => Type::Omitted,
        _ => panic!("procedures.table has an unknown word: {word}"),
    }
}

fn type_of(kind: Kind, shape: Shape, large: bool) -> Type {
    match (kind, shape) {
        (Kind::Int | Kind::Rank | Kind::Tag, _) => Type::Integer("int"),
        (Kind::Index, _) => Type::Position,
        (Kind::Number(narrow, wide), _) => Type::Integer(if large { wide } else { narrow }),
        (Kind::Logical, _) => Type::Logical,
        (Kind::Double, _) => Type::Double,
        (Kind::Buffer, _) => Type::Choice(Purpose::Data),
        (Kind::Memory, _) => Type::Choice(Purpose::Memory),
        (Kind::Location, _) => Type::Choice(Purpose::Location),
        (Kind::Pointer, _) => Type::Integer("MPI_Aint"),
        (Kind::Text, _) => Type::Text { exact: false },
        (Kind::Word, Shape::Array(Length::Terminated)) => Type::Arguments,
        (Kind::Word, _) => Type::Commands,
        (Kind::WordList, Shape::Array(Length::Parameter(count))) => Type::ArgumentLists(count),
        (Kind::Range, _) => Type::Ranges,
        (Kind::Status, _) => Type::Status,
        (Kind::Handle(name), _) => Type::Handle(name),
        (Kind::Callback(name, grows), _) => Type::Callback(name, grows && large),
        (Kind::ArgumentCount | Kind::CommandLine | Kind::Void, _) => Type::Omitted,
        _ => panic!("Fortran has no type for {kind:?}"),
    }
}

/// See [`Parameter::length`]. The functions are those of `runtime/array.c`.
fn length_of(array: &mpi_table::Parameter, function: &Function) -> Option<String> {
    let Shape::Array(length) = array.shape else { return None };
    let is_root = array.root.map(|root| {
        let (comm, _) = function.object().expect("a root is a rank of a communicator");
        format!("is_root(*{},*{root})", comm.name)
    });
    let count = match length {
        Length::Parameter(count) => format!("*{count}"),
        Length::Of(Measure::Peers, comm) => format!("peer_count(*{comm})"),
        Length::Of(Measure::Indegree, comm) => format!("neighbor_count(*{comm},INWARD)"),
        Length::Of(Measure::Outdegree, comm) => format!("neighbor_count(*{comm},OUTWARD)"),
        // The array shows its own end, so the runtime needs to know only whether to read it.
        Length::Terminated => return is_root,
        _ => return None,
    };
    let count = match function.buffers_of(array).find(|buffer| buffer.in_place) {
        Some(buffer) => format!("is_in_place({})?0:{count}", buffer.name),
        None => count,
    };
    match is_root {
        Some(is_root) => Some(format!("{is_root}?{count}:0")),
        None => Some(count),
    }
}

impl Parameter {
    fn new(name: &'static str, of: Type) -> Self {
        Self {
            name,
            of,
            intent: Direction::In,
            array: false,
            asynchronous: false,
            by_address: false,
            unchecked: false,
            length: None,
        }
    }

    fn of(parameter: &mpi_table::Parameter, function: &Function) -> Self {
        let mpi_table::Parameter { name, kind, direction, shape, by_address, .. } = *parameter;
        let is_sized_by_it = |each: &&mpi_table::Parameter| each.shape == Shape::Bytes(Length::Parameter(name));
        let of = match function.parameters.iter().find(is_sized_by_it).filter(|each| each.kind == Kind::Text) {
            Some(text) if direction == Direction::In => Type::Limit(text.name),
            Some(text) => Type::Room(text.name),
            None => type_of(kind, shape, function.large || function.always_large),
        };
        let array = parameter.is_array();
        let asynchronous = match kind {
            Kind::Memory | Kind::Location => true,
            _ => function.nonblocking && (array || kind == Kind::Buffer),
        };
        let length = length_of(parameter, function);
        Self { intent: direction, array, asynchronous, by_address, length, ..Self::new(name, of) }
    }

    fn apply(&mut self, words: &'static str) {
        for word in words.split(' ') {
            if let Some(name) = word.strip_prefix("name=") {
                self.name = name;
            } else if let Some((element, count)) = word.strip_suffix(']').and_then(|word| word.split_once('[')) {
                self.of = type_named(element);
                self.array = true;
                self.length = Some(format!("*{count}"));
            } else {
                match word {
                    "out" => self.intent = Direction::Out,
                    "inout" => self.intent = Direction::InOut,
                    "asynchronous" => self.asynchronous = true,
                    "by_address" => self.by_address = true,
                    "unchecked" => self.unchecked = true,
                    _ => self.of = type_named(word),
                }
            }
        }
    }
}

impl Procedure {
    /// A function or callback, just as the C table has it.
    pub fn of(function: &Function) -> Self {
        let name = function.generic_name;
        Self {
            name,
            large: function.large,
            parameters: function.parameters.iter().map(|each| Parameter::of(each, function)).collect(),
            returns: function.returns.map(|kind| type_of(kind, Shape::Single, false)),
            own: lists("own", name) || lists("native", name),
            always_large: function.always_large,
            openmpi_extension: function.openmpi_extension,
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
        Self { name, large: false, parameters, returns: None, own: true, always_large: false, openmpi_extension: false }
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
        self.returns.is_none() && !lists("without ierror", self.name)
    }

    pub fn keeps_integer_handles(&self) -> bool {
        lists("native", self.name)
    }

    pub fn is_removed(&self) -> bool {
        lists("removed", self.name)
    }

    pub fn is_in_f08(&self) -> bool {
        !self.is_removed() && !lists("deprecated", self.name)
    }
}

/// A name with a prefix such as `PMPI_`. That of an extension, which begins with `X_`, gets `PMPIX_`.
pub fn prefixed(prefix: &str, name: &str) -> String {
    format!("{}{name}", if name.starts_with("X_") { prefix.trim_end_matches('_') } else { prefix })
}

/// Every form of every procedure. A large form follows the other.
pub fn procedures() -> Vec<Procedure> {
    let mut functions = [mpi_table::functions(), mpi_table::recovery()].concat();
    functions.retain(|function| !(function.c_only || function.always_large && function.large));
    let mut all: Vec<_> = functions.iter().map(Procedure::of).collect();
    for Amendment { procedure, parameter, words } in amendments() {
        let forms = all.iter_mut().filter(|form| form.name == procedure);
        let found: Vec<_> = forms.flat_map(|form| &mut form.parameters).filter(|each| each.name == parameter).collect();
        assert!(!found.is_empty(), "procedures.table names {parameter} of {procedure}, which the C table lacks");
        for each in found {
            each.apply(words);
        }
    }
    all.extend(section("procedure").map(Procedure::parse));
    all
}
