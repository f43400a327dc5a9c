//! Writes the interfaces of the modules `mpi` and `mpi_f08`.

use mpi_table::Direction;

use crate::procedure::{Parameter, Procedure, Type, prefixed};
use crate::rules::{lists, predefined_callbacks};

/// How a module declares things.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    /// The module `mpi`.
    Integers,
    /// The same, in the form of a procedure that gives a `TYPE(C_PTR)`.
    IntegersAndPointer,
    F08(Linkage),
    /// An abstract interface of `mpi_f08`.
    Callback,
}

impl Style {
    fn is_f08(self) -> bool {
        matches!(self, Self::F08(_))
    }

    /// Whether handles and statuses are derived types.
    fn is_typed(self) -> bool {
        matches!(self, Self::F08(_) | Self::Callback)
    }
}

/// How `mpi_f08` declares the procedures that keep a buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Linkage {
    /// As all the others.
    Native,
    /// With `BIND(C)`. To any other procedure, gfortran passes a copy of a section such as `cells%mass`.
    BindC,
}

/// The binding label of a specific procedure.
pub fn label(specific: &str) -> String {
    format!("keel_{specific}")
}

/// The specific name of a procedure in `mpi_f08`.
pub fn f08_specific(prefix: &str, procedure: &Procedure) -> String {
    prefixed(prefix, &procedure.c_name()) + f08_suffix(procedure)
}

pub const PREFIXES: [&str; 2] = ["MPI_", "PMPI_"];

/// The type of a parameter, and the bounds that one element of it has.
fn type_and_bounds(of: Type, style: Style) -> (String, Option<&'static str>) {
    let is_typed = style.is_typed();
    let (name, bounds) = match of {
        Type::Integer("MPI_Aint") => ("integer(MPI_ADDRESS_KIND)", None),
        Type::Integer("MPI_Count") => ("integer(MPI_COUNT_KIND)", None),
        Type::Integer("MPI_Offset") => ("integer(MPI_OFFSET_KIND)", None),
        Type::Logical => ("logical", None),
        Type::Double => ("double precision", None),
        Type::Handle(name) if is_typed => return (format!("type(MPI_{name})"), None),
        Type::Status if is_typed => ("type(MPI_Status)", None),
        Type::TypedStatus => ("type(MPI_Status)", None),
        Type::Status | Type::StatusArray => ("integer", Some("MPI_STATUS_SIZE")),
        Type::Choice(_) if style == Style::Callback => ("type(c_ptr), value", None),
        Type::Choice(_) if is_typed => ("type(*)", Some("..")),
        Type::Base if style == Style::Integers => ("integer(MPI_ADDRESS_KIND)", None),
        Type::Base => ("type(c_ptr)", None),
        Type::Detached if is_typed => ("type(c_ptr)", None),
        Type::Choice(_) | Type::Detached => ("type(*)", Some("*")),
        Type::Text { .. } | Type::Arguments | Type::Commands => ("character(len=*)", None),
        Type::ArgumentLists(count) => ("character(len=*)", Some(count)),
        Type::Ranges => ("integer", Some("3")),
        Type::Callback(name, large) if is_typed => {
            return (format!("procedure(MPI_{name}{})", if large { "_c" } else { "" }), None);
        }
        Type::Callback(..) => ("external", None),
        _ => ("integer", None),
    };
    (name.into(), bounds)
}

fn intent(&Parameter { of, intent, .. }: &Parameter, style: Style) -> &'static str {
    match (intent, of) {
        (_, Type::Callback(..)) => "",
        _ if style == Style::Callback => "",
        (Direction::In, _) => ", intent(in)",
        // Old code passes one variable as an input and an output, which compilers undefine for INTENT(OUT).
        _ if !style.is_f08() => "",
        // A constant such as MPI_STATUS_IGNORE may stand for these.
        (_, Type::Choice(_) | Type::Status | Type::Weights | Type::ErrorCodes) => "",
        (Direction::Out, _) => ", intent(out)",
        (Direction::InOut, _) => ", intent(inout)",
    }
}

fn declaration(parameter: &Parameter, style: Style) -> String {
    let name = parameter.name;
    let (type_name, bounds) = type_and_bounds(parameter.of, style);
    let bounds: Vec<_> = bounds.into_iter().chain(parameter.array.then_some("*")).collect();
    let bounds = if bounds.is_empty() { String::new() } else { format!("({})", bounds.join(", ")) };
    let asynchronous = if parameter.asynchronous && style.is_f08() { ", asynchronous" } else { "" };
    let line = format!("    {type_name}{}{asynchronous} :: {name}{bounds}\n", intent(parameter, style));
    let takes_any_type = parameter.unchecked || matches!(parameter.of, Type::Choice(_) | Type::Detached);
    if !takes_any_type || style.is_typed() {
        return line;
    }
    // Each compiler knows one of these, and takes the others for comments.
    let unchecked = ["!GCC$ ATTRIBUTES NO_ARG_CHECK ::", "!DEC$ ATTRIBUTES NO_ARG_CHECK ::", "!DIR$ IGNORE_TKR"];
    line + &unchecked.map(|directive| format!("{directive} {name}\n")).concat()
}

fn interface_body(procedure: &Procedure, name: &str, style: Style) -> String {
    // Callbacks that C declares `void` have no `ierror`.
    let returns = procedure.returns.filter(|&it| it != Type::Omitted);
    let ierror = procedure.has_ierror().then_some(match style {
        Style::F08(_) => "    integer, optional, intent(out) :: ierror\n",
        _ => "    integer :: ierror\n",
    });
    let names: Vec<_> = procedure.dummies().map(|each| each.name).chain(ierror.map(|_| "ierror")).collect();
    let list = names.chunks(4).map(|line| line.join(", ")).collect::<Vec<_>>().join(", &\n      ");
    let (unit, result) = match returns {
        Some(of) => ("function", format!("    {} :: {name}\n", type_and_bounds(of, style).0)),
        None => ("subroutine", String::new()),
    };
    let dummies: String = procedure.dummies().map(|each| declaration(each, style)).collect();
    let ierror = ierror.unwrap_or("");
    let is_bound = style == Style::F08(Linkage::BindC) && procedure.keeps_buffer();
    let binding = if is_bound { format!(" &\n      bind(C, name=\"{}\")", label(name)) } else { String::new() };
    let heading = format!("  {unit} {name}( &\n      {list}){binding}\n");
    format!("{heading}    import\n    implicit none\n{dummies}{ierror}{result}  end {unit}\n")
}

fn block(generic: &str, bodies: &str) -> String {
    format!("interface {generic}\n{bodies}end interface\n")
}

/// The procedures and callbacks of the module `mpi`.
pub fn mpi(procedures: &[Procedure]) -> String {
    let interface = |procedure: &Procedure, prefix: &str| {
        let name = prefixed(prefix, procedure.name);
        let plain = interface_body(procedure, &name, Style::Integers);
        if !procedure.has(Type::Base) {
            return block("", &plain);
        }
        block(&name, &(plain + &interface_body(procedure, &format!("{name}_cptr"), Style::IntegersAndPointer)))
    };
    let declared = procedures.iter().filter(|each| !each.large && !each.is_removed());
    let callbacks = predefined_callbacks().filter(|each| !each.is_large());
    let callbacks = callbacks.map(|each| format!("external :: MPI_{}\n", each.name));
    declared.flat_map(|each| PREFIXES.map(|prefix| interface(each, prefix))).chain(callbacks).collect()
}

/// What the standard appends to a procedure's name for its specific one in `mpi_f08`.
pub fn f08_suffix(procedure: &Procedure) -> &'static str {
    if procedure.has_buffer() { "_f08ts" } else { "_f08" }
}

/// Whether a compiler can tell two forms apart. The kinds of addresses and of large counts are the same.
fn are_distinct(plain: &Procedure, large: &Procedure) -> bool {
    let narrow = |it: &Procedure| it.dummies().map(|each| each.of == Type::Integer("int")).collect::<Vec<_>>();
    narrow(plain) != narrow(large)
}

fn f08_generics(forms: &[Procedure], prefix: &str, linkage: Linkage) -> String {
    let body = |form: &Procedure| interface_body(form, &f08_specific(prefix, form), Style::F08(linkage));
    let generic = |form: &Procedure, bodies: String| block(&prefixed(prefix, &form.c_name()), &bodies);
    match forms {
        [plain, large] if are_distinct(plain, large) => generic(plain, body(plain) + &body(large)),
        // Callbacks do not tell forms apart, so the large one has a name of its own.
        [plain, large] if plain.dummies().any(|each| matches!(each.of, Type::Callback(..))) => {
            generic(plain, body(plain)) + &generic(large, body(large))
        }
        _ => generic(&forms[0], body(&forms[0])),
    }
}

/// The abstract interfaces, procedures and callbacks of the module `mpi_f08`.
pub fn mpi_f08(procedures: &[Procedure], linkage: Linkage) -> String {
    let is_in_f08 = |each: &&mpi_table::Function| !each.c_only && !lists("deprecated", each.generic_name);
    let abstract_body = |each: &mpi_table::Function| {
        interface_body(&Procedure::of(each), &format!("MPI_{}", each.name), Style::Callback)
    };
    let abstracts: String = mpi_table::callbacks().iter().filter(is_in_f08).map(abstract_body).collect();
    let callbacks =
        predefined_callbacks().filter_map(|it| Some(format!("procedure(MPI_{}) :: MPI_{}\n", it.interface?, it.name)));
    let families = procedures.chunk_by(|plain, large| plain.name == large.name).filter(|forms| forms[0].is_in_f08());
    let generics = families.flat_map(|forms| PREFIXES.map(|prefix| f08_generics(forms, prefix, linkage)));
    [format!("abstract {}", block("", &abstracts))].into_iter().chain(callbacks).chain(generics).collect()
}
