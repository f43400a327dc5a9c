//! From handles to the core's objects, and back.

mod extra;
mod integer;
pub mod keyval;
pub mod table;

use std::ffi::c_int;
use std::sync::{Arc, LazyLock};

use integer::{ByIndex, OfRequests};
use mpi_base::{Error, ErrorClass, Result};
use mpi_chapters::binding::{
    self, Attributes, Communicator, Datatype, ErrorHandler, Group, Guarded, Info, Kind, Label,
};
use mpi_chapters::binding::{Builtin, File, Message, Name, Operation, Reporter, Request, Session, Window};
use table::Table;

use crate::abi::{self, MARK};

/// A window, with the values that its predefined attributes point to.
pub struct WindowEntry {
    pub window: Window,
    pub size: isize,
    pub unit: c_int,
    pub flavor: c_int,
}

pub static COMMUNICATORS: Table<Arc<Communicator>> = Table::new();
pub static DATATYPES: Table<Arc<Datatype>> = Table::new();
pub static FILES: Table<Arc<File>> = Table::new();
pub static GROUPS: Table<Group> = Table::new();
pub static HANDLERS: Table<Arc<ErrorHandler>> = Table::new();
pub static INFOS: Table<Guarded<Info>> = Table::new();
pub static MESSAGES: Table<Message> = Table::new();
pub static OPERATIONS: Table<Operation> = Table::new();
pub static SESSIONS: Table<Session> = Table::new();
pub static WINDOWS: Table<WindowEntry> = Table::new();

/// A type of handle.
pub trait Raw: abi::Passed + Send + Sync + 'static {
    /// That of the type in C.
    const NAME: &str;

    fn from_raw(raw: usize) -> Self;
    fn raw(self) -> usize;

    /// Its Fortran handle.
    fn to_integer(self) -> c_int;
    fn from_integer(integer: c_int) -> Self;
}

macro_rules! raw {
    ($($name:ident $numbering:expr;)*) => {$(
        impl Raw for abi::$name {
            const NAME: &str = concat!("MPI_", stringify!($name));

            fn from_raw(raw: usize) -> Self {
                Self(raw)
            }

            fn raw(self) -> usize {
                self.0
            }

            #[inline(always)]
            fn to_integer(self) -> c_int {
                $numbering.integer(self.0 as u32) as c_int
            }

            #[inline(always)]
            fn from_integer(integer: c_int) -> Self {
                Self($numbering.handle(integer as u32) as usize)
            }
        }
    )*};
}
raw! {
    Comm ByIndex::in_open_mpi(&COMMUNICATORS);
    Datatype ByIndex::in_open_mpi(&DATATYPES);
    Errhandler ByIndex::in_open_mpi(&HANDLERS);
    File ByIndex::everywhere(&FILES);
    Group ByIndex::in_open_mpi(&GROUPS);
    Info ByIndex::in_open_mpi(&INFOS);
    Message ByIndex::in_open_mpi(&MESSAGES);
    Op ByIndex::in_open_mpi(&OPERATIONS);
    Request OfRequests;
    Session ByIndex::in_open_mpi(&SESSIONS);
    Win ByIndex::in_open_mpi(&WINDOWS);
}

/// A handle that stands for an object.
pub trait Resolve: Raw {
    type Object;

    /// The object, or an error that calls the handle by this name.
    fn resolve(self, name: &str) -> Result<Self::Object>;
}

#[cold]
#[inline(never)]
pub fn invalid(class: ErrorClass, name: &str, null: Option<&str>) -> Error {
    Error::lazily(class, || match null {
        Some(null) => format!("{name} is {null}"),
        None => format!("{name} is not a valid handle; it may have been freed, or never set"),
    })
}

/// Implements `Resolve` from an expression that gives the object, if there is one.
macro_rules! resolve {
    ($type:ident, $class:ident, $null:ident, $object:ty, |$handle:ident| $find:expr) => {
        impl Resolve for abi::$type {
            type Object = $object;

            #[inline(always)]
            fn resolve(self, name: &str) -> Result<$object> {
                let $handle = self;
                let null = concat!("MPI_", stringify!($null));
                $find.ok_or_else(|| invalid(ErrorClass::$class, name, (self == abi::$null).then_some(null)))
            }
        }
    };
}

resolve!(Comm, Comm, COMM_NULL, &'static Arc<Communicator>, |handle| match handle {
    abi::COMM_WORLD => Some(&binding::world_model()?.comm_world),
    abi::COMM_SELF => Some(&binding::world_model()?.comm_self),
    _ => binding::world().map(|_| COMMUNICATORS.get(handle.0))?,
});

resolve!(Datatype, Type, DATATYPE_NULL, &'static Arc<Datatype>, |handle| {
    abi::basic_of(handle).map(Datatype::predefined).or_else(|| DATATYPES.get(handle.0)).or_else(|| extra::find(handle))
});

resolve!(Group, Group, GROUP_NULL, &'static Group, |handle| {
    static EMPTY: LazyLock<Group> = LazyLock::new(Group::default);
    if handle == abi::GROUP_EMPTY { Some(&*EMPTY) } else { GROUPS.get(handle.0) }
});

resolve!(Info, Info, INFO_NULL, &'static Guarded<Info>, |handle| {
    static ENVIRONMENT: LazyLock<Guarded<Info>> = LazyLock::new(|| Guarded::new(fitted(binding::environment(None))));
    if handle == abi::INFO_ENV { Some(&*ENVIRONMENT) } else { INFOS.get(handle.0) }
});

resolve!(Op, Op, OP_NULL, &'static Operation, |handle| {
    static PREDEFINED: LazyLock<Vec<Operation>> =
        LazyLock::new(|| Builtin::ALL.iter().copied().map(Operation::Builtin).collect());
    abi::builtin_of(handle).map(|builtin| &PREDEFINED[builtin as usize]).or_else(|| OPERATIONS.get(handle.0))
});

resolve!(Errhandler, Errhandler, ERRHANDLER_NULL, &'static Arc<ErrorHandler>, |handle| {
    predefined_handlers().into_iter().find(|(each, _)| *each == handle).map(|(_, it)| it).or(HANDLERS.get(handle.0))
});

resolve!(Win, Win, WIN_NULL, &'static Window, |handle| {
    binding::world()?;
    WINDOWS.get(handle.0).map(|entry| &entry.window)
});

resolve!(Request, Request, REQUEST_NULL, Request, |handle| {
    binding::world()?;
    request_of(handle)
});

resolve!(Session, Session, SESSION_NULL, &'static Session, |handle| SESSIONS.get(handle.0));

impl Resolve for abi::File {
    type Object = &'static Arc<File>;

    fn resolve(self, name: &str) -> Result<Self::Object> {
        let null = (self == abi::FILE_NULL).then_some("MPI_FILE_NULL");
        // An error of a handle that stands for no file is that of `MPI_FILE_NULL`.
        let origin = || abi::FILE_NULL.reporter(name).ok().cloned();
        FILES.get(self.0).ok_or_else(|| invalid(ErrorClass::File, name, null).with_origin(origin()))
    }
}

/// The request that a handle stands for, unless it is not shaped as a request's is.
#[inline(always)]
pub fn request_of(handle: abi::Request) -> Option<Request> {
    // SAFETY: C knows only the requests that it has started, and the standard forbids it to use one that has ended.
    (handle.0 >> 30 == MARK as usize >> 30).then(|| unsafe { Request::from_handle(handle.0 as u32) })
}

#[inline(always)]
pub fn request_handle(request: Request) -> abi::Request {
    abi::Request((MARK | request.to_bits()) as usize)
}

pub fn predefined_handlers() -> impl IntoIterator<Item = (abi::Errhandler, &'static Arc<ErrorHandler>)> {
    [
        (abi::ERRORS_ARE_FATAL, ErrorHandler::fatal()),
        (abi::ERRORS_ABORT, ErrorHandler::abort()),
        (abi::ERRORS_RETURN, ErrorHandler::returning()),
        #[cfg(abi = "mpich")]
        (abi::Errhandler(0x5400_0002), ErrorHandler::throwing()),
    ]
}

/// A handle of an object that may have one already, or has had one.
pub fn shared_handle<T: Send + Sync>(table: &Table<Arc<T>>, object: &Arc<T>, label: &Label) -> Result<usize> {
    let known = label.get() as usize;
    if known != 0 && table.share(known, |held| Arc::ptr_eq(held, object)) {
        return Ok(known);
    }
    let handle = table.insert(object.clone())?;
    label.set(handle as u32);
    Ok(handle)
}

pub fn datatype_handle(datatype: &Arc<Datatype>) -> Result<abi::Datatype> {
    match datatype.basic() {
        Some(basic) => Ok(abi::handle_of(basic)),
        None if datatype.is_named() => Ok(abi::Datatype(datatype.label.get() as usize)),
        None => shared_handle(&DATATYPES, datatype, &datatype.label).map(abi::Datatype),
    }
}

/// The handle of a new communicator, or `MPI_COMM_NULL`.
pub fn communicator_handle(comm: Option<Arc<Communicator>>) -> Result<abi::Comm> {
    comm.map_or(Ok(abi::COMM_NULL), |comm| shared_handle(&COMMUNICATORS, &comm, &comm.reporter.label).map(abi::Comm))
}

pub fn group_handle(group: Group) -> Result<abi::Group> {
    if group.size() == 0 { Ok(abi::GROUP_EMPTY) } else { GROUPS.insert(group).map(abi::Group) }
}

/// Hints from the core, with just the values that a buffer of `MPI_MAX_INFO_VAL` holds.
pub fn fitted(info: Info) -> Info {
    info.within(abi::MAX_INFO_VAL as usize - 1)
}

pub fn info_handle(info: Info) -> Result<abi::Info> {
    INFOS.insert(Guarded::new(info)).map(abi::Info)
}

/// A handle of an object that has a name and attributes.
pub trait Caching: Raw {
    const KIND: Kind;
    fn cache(self, name: &str) -> Result<(&'static Name, &'static Attributes)>;
}

macro_rules! caching {
    ($($type:ident => $kind:ident),*) => {$(
        impl Caching for abi::$type {
            const KIND: Kind = Kind::$kind;

            fn cache(self, name: &str) -> Result<(&'static Name, &'static Attributes)> {
                self.resolve(name).map(|object| (&object.name, &object.attributes))
            }
        }
    )*};
}
caching!(Comm => Communicator, Datatype => Datatype, Win => Window);

/// A handle of an object that has an error handler.
pub trait Reporting: Raw {
    const KIND: Kind;
    fn reporter(self, name: &str) -> Result<&'static Arc<Reporter>>;
}

macro_rules! reporting {
    ($($type:ident => $kind:ident),*) => {$(
        impl Reporting for abi::$type {
            const KIND: Kind = Kind::$kind;

            fn reporter(self, name: &str) -> Result<&'static Arc<Reporter>> {
                self.resolve(name).map(|object| &object.reporter)
            }
        }
    )*};
}
reporting!(Comm => Communicator, Session => Session, Win => Window);

impl Reporting for abi::File {
    const KIND: Kind = Kind::File;

    fn reporter(self, name: &str) -> Result<&'static Arc<Reporter>> {
        if self == abi::FILE_NULL {
            File::null_reporter().label.set(self.0 as u32);
            return Ok(File::null_reporter());
        }
        self.resolve(name).map(|file| &file.reporter)
    }
}
