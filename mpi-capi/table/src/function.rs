//! What the tables say of a function and of each parameter. Each item names the words that stand for it there.

/// One form of a function: the one with `int` counts, or the one with large counts.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Function {
    /// Its name without `MPI_`. That of an extension begins with `X_`, for `MPIX_`.
    pub name: String,
    /// The name that both forms share, which is without `_c`.
    pub generic_name: &'static str,
    /// Its parameters.
    pub parameters: Vec<Parameter>,
    /// Whether more arguments may follow.
    pub variadic: bool,
    /// Whether it has large counts.
    pub large: bool,
    /// What it returns, unless that is an error code.
    pub returns: Option<Kind>,
    /// Where its errors go.
    pub errors: Errors,
    /// `nonblocking`, which a new request implies: it may use its buffers and arrays after it has returned.
    pub nonblocking: bool,
    /// `c_only`: Fortran lacks it.
    pub c_only: bool,
    /// `always_large`: MPICH, Open MPI and Fortran give it large counts without a `_c`.
    pub always_large: bool,
    /// `openmpi_extension`: Open MPI 4 has it under the prefix `MPIX_`.
    pub openmpi_extension: bool,
    /// `observed`: its body gets one more argument, the `Tool` that watches the call, and tells that what it does.
    pub observed: bool,
    /// `communicates`: it may make progress, wait for other ranks, or learn how far they have come.
    pub communicates: bool,
    /// `collective`: all ranks of its first communicator call it. One that is `observed` need not say so.
    pub collective: bool,
    /// The call that does its work.
    pub body: Body,
    /// The function of `call::fast_path` that is tried before the body, with all the parameters.
    pub fast_path: Option<&'static str>,
}

impl Function {
    /// Its name in C.
    pub fn c_name(&self) -> String {
        match self.name.strip_prefix("X_") {
            Some(extension) => format!("MPIX_{extension}"),
            None => format!("MPI_{}", self.name),
        }
    }

    /// The first object with an error handler that it is given. Its errors are raised on that.
    pub fn object(&self) -> Option<(&Parameter, &'static str)> {
        let mut given = self.parameters.iter().filter(|parameter| parameter.direction != Direction::Out);
        given.find_map(|parameter| match parameter.kind {
            Kind::Handle(handle @ ("Comm" | "Win" | "File" | "Session")) => Some((parameter, handle)),
            _ => None,
        })
    }

    /// The buffers that a parameter is the count, the displacements or the datatype of.
    pub fn buffers_of(&self, parameter: &Parameter) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter().filter(|buffer| match buffer.shape {
            Shape::Values(Values { count, displacements, datatype, .. }) => {
                let name = parameter.name;
                count == Length::Parameter(name) || displacements == Some(name) || datatype == name
            }
            _ => false,
        })
    }
}

/// A call into a module of `mpi-capi/src/call`: `function(.., arguments)`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Body {
    /// The heading that it stands under.
    pub module: &'static str,
    /// What is called. It first gets the parameters that `arguments` does not name. A buffer, an array or a string comes
    /// as one value with the parameters that its shape names.
    pub function: String,
    /// The Rust expressions that follow those.
    pub arguments: &'static str,
}

/// Where the errors of a function go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Errors {
    /// To the error handler of its [object](Function::object).
    Raised,
    /// `errors=file_null`: to that of `MPI_FILE_NULL`.
    RaisedOnFileNull,
    /// `errors=returned`: only to the caller, as in the tool interface, where most results may also be left out.
    Returned,
}

/// A parameter of a function.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name in C.
    pub name: &'static str,
    /// Its type, or that of its elements.
    pub kind: Kind,
    /// Whether the function reads it, writes it, or both.
    pub direction: Direction,
    /// How much it holds.
    pub shape: Shape,
    /// `by_address`: C declares a pointer without `const`, although the function only reads it.
    pub by_address: bool,
    /// `unowned`: it gets a handle that the program need not free.
    pub unowned: bool,
    /// `in_place`: it may be `MPI_IN_PLACE`.
    pub in_place: bool,
    /// `at=root`: it is significant only at the rank that this parameter names. So is what only describes it.
    pub root: Option<&'static str>,
}

impl Parameter {
    /// Whether C passes a pointer that could be written through.
    pub fn is_mutable(&self) -> bool {
        self.direction != Direction::In || self.by_address
    }

    /// Whether it is an array.
    pub fn is_array(&self) -> bool {
        matches!(self.shape, Shape::Array(_))
    }
}

/// The standard's IN, OUT and INOUT. Of a handle, it tells only whether the handle itself changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// No word.
    In,
    /// `out`.
    Out,
    /// `inout`.
    InOut,
}

/// The type of a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `int`.
    Int,
    /// `rank`: an `int` whose special values differ between ABIs.
    Rank,
    /// `tag`: the same.
    Tag,
    /// `index`: an `int` that Fortran counts from 1.
    Index,
    /// `logical`.
    Logical,
    /// `count`, `disp`, `bytes`, `Aint`, `Count` or `Offset`, with its C types without and with large counts.
    Number(&'static str, &'static str),
    /// `double`.
    Double,
    /// `void`, as a result.
    Void,
    /// `buffer`: the address of data that is read or written.
    Buffer,
    /// `memory`: contiguous memory that MPI keeps.
    Memory,
    /// `location`: a buffer of which only the address counts.
    Location,
    /// `pointer`: a value that MPI keeps for the user, or the place for one.
    Pointer,
    /// `string`.
    Text,
    /// `word`: a string of a command line, in an array.
    Word,
    /// `word_list`: words up to a null pointer, in an array.
    WordList,
    /// `argument_count`: the address of `main`'s `argc`.
    ArgumentCount,
    /// `command_line`: the address of `main`'s `argv`.
    CommandLine,
    /// `range`: a first rank, a last rank and a stride, in an array.
    Range,
    /// `Status`.
    Status,
    /// `F_status` or `F08_status`: a Fortran status as C sees it, with its C type.
    FortranStatus(&'static str),
    /// A type of handle, without its `MPI_`.
    Handle(&'static str),
    /// An enumeration, without its `MPI_`.
    Enum(&'static str),
    /// A line of `callbacks.table`, and whether it has a `_c` form.
    Callback(&'static str, bool),
}

/// How much a parameter holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// One value, or a string that ends in a null.
    Single,
    /// `int[length]`.
    Array(Length),
    /// `memory[length]`, `buffer[length]` or `out string[length]`: room for so many bytes.
    Bytes(Length),
    /// `buffer[count of datatype]`.
    Values(Values),
}

/// The data of a buffer: `count of datatype`, `blocks * count of datatype` or `counts at displacements of datatype`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Values {
    /// How many equal blocks follow each other, if there are several.
    pub blocks: Option<Length>,
    /// The number of values in a block. With displacements, it names an array.
    pub count: Length,
    /// The array that says where each block begins.
    pub displacements: Option<&'static str>,
    /// The datatype. With displacements it may be an array, and those then count bytes.
    pub datatype: &'static str,
}

/// The number of elements of an array, a string or a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    /// The value of a parameter.
    Parameter(&'static str),
    /// A number, or the name of a constant.
    Constant(&'static str),
    /// `measure(parameter)`.
    Of(Measure, &'static str),
    /// `null`: up to a null pointer.
    Terminated,
    /// `?`: no argument tells it.
    Unstated,
}

/// A length that follows from an array or a communicator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// `sum`: that of an array's elements.
    Sum,
    /// `last`: an array's last element.
    Last,
    /// `own`: an array's element at the caller's rank.
    Own,
    /// `size`: that of the local group.
    Size,
    /// `peers`: the size of the remote group, or of an intracommunicator.
    Peers,
    /// `indegree`: the number of neighbours that the caller receives from.
    Indegree,
    /// `outdegree`: the number that it sends to.
    Outdegree,
    /// `ndims`: the number of dimensions of a Cartesian topology.
    Dimensions,
}
