//! Writes the C function behind a procedure: it converts the arguments, calls C's MPI, and converts the results.

use mpi_table::Direction;

use crate::procedure::{Parameter, Procedure, Purpose, Type, prefixed};

/// The C for one parameter.
#[derive(Default)]
struct Passing {
    before: String,
    argument: String,
    after: String,
    /// Whether `before` takes memory from the `struct call`, or can otherwise fail.
    may_fail: bool,
}

fn given(argument: String) -> Passing {
    Passing { argument, ..Passing::default() }
}

/// Passes a local variable, of a type and with a first value, which may be stored afterwards.
fn local(name: &str, c_type: &str, first: String, after: String) -> Passing {
    Passing { before: format!("{c_type} c_{name} = {first};"), argument: format!("c_{name}"), after, may_fail: false }
}

fn by_address(passing: Passing) -> Passing {
    Passing { argument: format!("&{}", passing.argument), ..passing }
}

/// How the conversion functions name a type of handle.
fn converter(handle: &str) -> String {
    format!("PMPI_{}", if handle == "Datatype" { "Type" } else { handle })
}

fn handle_passing(parameter: &Parameter, handle: &str) -> Passing {
    let &Parameter { name, intent, .. } = parameter;
    let c_type = format!("MPI_{handle}");
    let convert = converter(handle);
    let load = format!("{convert}_fromint(*{name})");
    let store = format!("*{name} = {convert}_toint(c_{name});");
    match intent {
        Direction::In if parameter.by_address => by_address(local(name, &c_type, load, String::new())),
        Direction::In => given(load),
        Direction::InOut => by_address(local(name, &c_type, load, store)),
        Direction::Out => by_address(local(name, &c_type, format!("MPI_{}_NULL", handle.to_uppercase()), store)),
    }
}

fn passing(parameter: &Parameter, f08: bool) -> Passing {
    let &Parameter { name, of, intent, array, .. } = parameter;
    let length =
        || parameter.length.as_deref().unwrap_or_else(|| panic!("the runtime cannot tell the length of {name}"));
    let convert = |c_type: &str, function: &str, arguments: &str, store: String| Passing {
        may_fail: true,
        ..local(name, c_type, format!("{function}(&call, {arguments})"), store)
    };
    let input = |c_type, function, arguments: &str| convert(c_type, function, arguments, String::new());
    let strings = |c_type, function| input(c_type, function, &format!("{name}, {name}_length, {}", length()));
    match of {
        Type::Omitted => given("0".into()),
        Type::Integer(_) | Type::Logical if intent == Direction::In && !array && !parameter.by_address => {
            given(format!("*{name}"))
        }
        Type::Integer(_) | Type::Logical | Type::Double | Type::Base | Type::Callback(..) => given(name.into()),
        Type::Ranges => given(format!("(int (*)[3]){name}")),
        Type::Weights => given(format!("c_weights({name})")),
        Type::ErrorCodes => given(format!("c_error_codes({name})")),
        Type::Status | Type::TypedStatus | Type::StatusArray => given(format!("c_status({name})")),
        Type::Choice(Purpose::Memory) => input("void *", "c_memory", name),
        Type::Choice(_) => given(format!("c_buffer({name})")),
        Type::Detached => {
            let store =
                if f08 { format!("*(void **){name} = fortran_buffer(c_{name});") } else { format!("(void){name};") };
            by_address(local(name, "void *", "NULL".into(), store))
        }
        Type::Handle(handle) if array => {
            let source = if intent == Direction::Out { "NULL" } else { name };
            let store = match intent {
                Direction::In => String::new(),
                _ => format!("store_{handle}_array({name}, c_{name}, {});", length()),
            };
            convert(&format!("MPI_{handle} *"), &format!("c_{handle}_array"), &format!("{source}, {}", length()), store)
        }
        Type::Handle(handle) => handle_passing(parameter, handle),
        Type::Text { exact } if intent == Direction::In => {
            input("char *", "c_text", &format!("{name}, {name}_length, {exact}"))
        }
        Type::Text { .. } => {
            let store = format!("store_text({name}, {name}_length, c_{name});");
            convert("char *", "text_room", &format!("{name}_length"), store)
        }
        Type::Limit(text) => given(format!("c_limit(*{name}, {text}_length)")),
        Type::Room(text) => {
            let store = format!("store_room({name}, {text}_length, c_{name});");
            by_address(local(name, "int", format!("c_room(*{name}, {text}_length)"), store))
        }
        Type::Commands => strings("char **", "c_commands"),
        Type::Arguments => strings("char **", "c_arguments"),
        Type::ArgumentLists(_) => strings("char ***", "c_argument_lists"),
        Type::NarrowAddresses => input("MPI_Aint *", "c_addresses", &format!("{name}, {}", length())),
        // A call that fails may leave its results as they are.
        Type::Position => Passing {
            before: format!("{} = MPI_UNDEFINED;", if array { length().into() } else { format!("*{name}") }),
            after: format!("count_from_one({name}, {});", if array { length() } else { "1" }),
            ..given(name.into())
        },
    }
}

fn is_text(parameter: &&Parameter) -> bool {
    matches!(parameter.of, Type::Text { .. } | Type::Commands | Type::Arguments | Type::ArgumentLists(_))
}

fn c_type(of: Type) -> &'static str {
    match of {
        Type::Integer(c_type) => c_type,
        Type::Double => "double",
        Type::Choice(_) | Type::Base | Type::Detached => "void",
        Type::Text { .. } | Type::Commands | Type::Arguments | Type::ArgumentLists(_) => "char",
        Type::Callback(..) => "procedure",
        _ => "int",
    }
}

/// The type and name of each argument that a Fortran compiler passes. The lengths of strings come last.
fn arguments(procedure: &Procedure) -> Vec<(String, String)> {
    let declared = procedure.dummies().map(|each| (format!("{} *", c_type(each.of)), each.name.into()));
    let ierror = procedure.has_ierror().then(|| ("int *".into(), "ierror".into()));
    let lengths = procedure.dummies().filter(is_text).map(|each| ("size_t ".into(), format!("{}_length", each.name)));
    declared.chain(ierror).chain(lengths).collect()
}

fn definition(procedure: &Procedure, name: &str, statements: impl IntoIterator<Item = String>) -> String {
    let list: Vec<_> = arguments(procedure).into_iter().map(|(c_type, name)| c_type + &name).collect();
    let list = if list.is_empty() { "void".into() } else { list.join(", ") };
    let lines: String = statements.into_iter().filter(|it| !it.is_empty()).map(|it| format!("    {it}\n")).collect();
    format!("BODY {} {name}({list}) {{\n{lines}}}\n", procedure.returns.map_or("void", c_type))
}

/// The arguments of `refuse` that name the object on which an error is raised.
fn raised_on(procedure: &Procedure) -> String {
    let object = procedure.dummies().filter(|each| each.intent == Direction::In).find_map(|each| match each.of {
        Type::Handle(handle @ ("Comm" | "Win" | "File" | "Session")) => {
            Some(format!("ON_{}, *{}", handle.to_uppercase(), each.name))
        }
        _ => None,
    });
    object.unwrap_or("ON_NOTHING, 0".into())
}

/// The function `name`, which takes the addresses of buffers and calls the C function that begins with `prefix`.
pub fn body(procedure: &Procedure, name: &str, prefix: &str, f08: bool) -> String {
    let pass = |each: &Parameter| match each.of {
        Type::Handle(_) if procedure.keeps_integer_handles() => {
            passing(&Parameter { of: Type::Integer("int"), ..each.clone() }, f08)
        }
        _ => passing(each, f08),
    };
    let passings: Vec<_> = procedure.parameters.iter().map(pass).collect();
    let list: Vec<_> = passings.iter().map(|each| each.argument.as_str()).collect();
    let prefix = if procedure.own { "keel_fortran_" } else { prefix };
    let callee = prefixed(prefix, &procedure.c_name()) + if procedure.always_large { "_c" } else { "" };
    let call = format!("{callee}({})", list.join(", "));
    if !procedure.has_ierror() {
        return definition(procedure, name, [format!("{}{call};", procedure.returns.map_or("", |_| "return "))]);
    }

    let may_fail = passings.iter().any(|each| each.may_fail);
    let only_then = |text: String| if may_fail { text } else { String::new() };
    let full_name = prefixed("MPI_", procedure.name);
    let refusal = format!("call.error ? refuse(&call, \"{full_name}\", {}) : ", raised_on(procedure));
    let mut statements = vec![only_then("CALL(call);".into())];
    statements.extend(passings.iter().map(|each| each.before.clone()));
    statements.push(format!("int c_error = {}{call};", only_then(refusal)));
    statements.extend(passings.iter().map(|each| each.after.clone()));
    statements.extend([only_then("release(&call);".into()), "if (ierror) *ierror = c_error;".into()]);
    definition(procedure, name, statements)
}

/// The function `name`, which takes the descriptors of buffers and calls the body `inner`.
pub fn descriptor_body(procedure: &Procedure, name: &str, inner: &str) -> String {
    let address = |each: &Parameter| match each.of {
        Type::Choice(Purpose::Location) => Some(format!("{0} = first_element({0});", each.name)),
        Type::Choice(_) => Some(format!("struct section c_{0};\n    {0} = locate({0}, &c_{0});", each.name)),
        _ => None,
    };
    let list: Vec<_> = arguments(procedure).into_iter().map(|(_, name)| name).collect();
    let call = format!("{inner}({});", list.join(", "));
    definition(procedure, name, procedure.dummies().filter_map(address).chain([call]))
}

/// The function `name`, which takes the descriptors of a `BIND(C)` call and passes gfortran's own to `inner`.
pub fn bind_c_body(procedure: &Procedure, name: &str, inner: &str) -> String {
    assert!(!procedure.dummies().any(|each| is_text(&each)), "BIND(C) changes how {name} gets its strings");
    let buffers = procedure.dummies().filter(|each| matches!(each.of, Type::Choice(_)));
    let conversions =
        buffers.map(|each| format!("struct descriptor c_{0};\n    {0} = native_descriptor({0}, &c_{0});", each.name));
    let (types, names): (Vec<_>, Vec<_>) = arguments(procedure).into_iter().unzip();
    let declaration = format!("EXPORTED void {inner}({});\n", types.join(", "));
    declaration + &definition(procedure, name, conversions.chain([format!("{inner}({});", names.join(", "))]))
}
