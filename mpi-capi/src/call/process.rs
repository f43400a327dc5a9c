//! Spawned and connected jobs.

use std::ffi::{c_int, c_void};
use std::sync::{Arc, OnceLock, Weak};

use mpi_base::{Result, ensure};
use mpi_chapters::binding::{self, Communicator, Program};

use super::{Comm, Hints, NewComm};
use crate::abi;
use crate::argument::{Address, Counted, Handles, Numbers, Text};
use crate::object::{Resolve, communicator_handle};

pub fn comm_get_parent(parent: NewComm) -> Result<()> {
    static PARENT: OnceLock<(Result<abi::Comm>, Weak<Communicator>)> = OnceLock::new();
    binding::world()?;
    let (handle, comm) = PARENT.get_or_init(|| {
        let comm = binding::take_parents();
        (communicator_handle(comm.clone()), comm.as_ref().map(Arc::downgrade).unwrap_or_default())
    });
    // Once it is freed, its handle may come to stand for another communicator.
    let is_live = |handle: &abi::Comm| handle.resolve("parent").is_ok_and(|it| Arc::as_ptr(it) == comm.as_ptr());
    parent.set(Some(handle.clone()?).filter(is_live).unwrap_or(abi::COMM_NULL))
}

pub fn open_port(info: Hints, port: Text) -> Result<()> {
    // A null pointer is refused before there is a port to lose.
    port.write("", 1)?;
    port.write(binding::open_port(&info.hints()?)?, abi::MAX_PORT_NAME as usize).map(drop)
}

pub fn close_port(port: Text) -> Result<()> {
    binding::close_port(port.read()?)
}

pub fn comm_accept(port: Text, info: Hints, root: c_int, comm: Comm, new: NewComm) -> Result<()> {
    new.hold(comm.get()?.accept(root, || info.hints().and(port.read().map(Vec::from))))
}

pub fn comm_connect(port: Text, info: Hints, root: c_int, comm: Comm, new: NewComm) -> Result<()> {
    new.hold(comm.get()?.connect(root, || Ok((port.read()?.into(), info.hints()?))))
}

pub fn comm_join(descriptor: c_int, new: NewComm) -> Result<()> {
    new.hold(Communicator::join_by_socket(descriptor))
}

pub fn comm_disconnect(comm: NewComm) -> Result<()> {
    super::communicator::release(comm, Communicator::disconnect)
}

pub fn publish_name(service: Text, info: Hints, port: Text) -> Result<()> {
    info.hints().and_then(|_| binding::publish_name(service.read()?, port.read()?))
}

pub fn unpublish_name(service: Text, info: Hints, port: Text) -> Result<()> {
    info.hints().and_then(|_| binding::unpublish_name(service.read()?, port.read()?))
}

pub fn lookup_name(service: Text, info: Hints, port: Text) -> Result<()> {
    let found = info.hints().and_then(|_| binding::lookup_name(service.read()?))?;
    port.write(found, abi::MAX_PORT_NAME as usize).map(drop)
}

/// An element of an array of pointers; null if the array is.
///
/// # Safety
/// The array is null, or has that element.
unsafe fn element(array: *mut c_void, index: usize) -> *mut c_void {
    // SAFETY: the caller vouches for it.
    if array.is_null() { array } else { unsafe { array.cast::<*mut c_void>().add(index).read() } }
}

/// The strings of an array, up to a null pointer and at `most` so many.
///
/// # Safety
/// The array is null, or holds strings up to there.
pub(super) unsafe fn arguments(argv: *mut c_void, most: usize) -> Result<Vec<Vec<u8>>> {
    // SAFETY: it reads no further than the null pointer, and each element before that is a string.
    let words = (0..most).map(|index| unsafe { Text::new(element(argv, index), "argv") });
    words.take_while(|word| !word.is_null()).map(|word| word.read().map(Vec::from)).collect()
}

fn spawn(
    comm: Comm,
    root: c_int,
    new: NewComm,
    codes: Numbers,
    programs: impl FnOnce() -> Result<Vec<Program>>,
) -> Result<()> {
    let (count, children) = comm.get()?.spawn_job(root, programs);
    if !codes.is(abi::ERRCODES_IGNORE) {
        codes.write(std::iter::repeat_n(if children.is_ok() { abi::SUCCESS } else { abi::ERR_SPAWN }, count))?;
    }
    new.hold(children)
}

pub fn comm_spawn(
    command: Text,
    argv: Address,
    info: Hints,
    root: c_int,
    comm: Comm,
    new: NewComm,
    codes: Counted,
    count: c_int,
) -> Result<()> {
    spawn(comm, root, new, codes.array, || {
        let command = command.read()?;
        // SAFETY: on the root, the standard asks just that of `argv`.
        let arguments = unsafe { arguments(argv.pointer(), usize::MAX) }?;
        Ok(vec![Program::new(command, &arguments, count, &info.hints()?)?])
    })
}

pub fn comm_spawn_multiple(
    commands: Counted<Address>,
    argvs: Counted<Address>,
    counts: Counted,
    infos: Counted<Handles<abi::Info>>,
    root: c_int,
    comm: Comm,
    new: NewComm,
    codes: Numbers,
) -> Result<()> {
    let program = |index: usize| {
        // SAFETY: on the root, the array has `count` strings.
        let command = unsafe { Text::new(element(commands.array.pointer(), index), "array_of_commands") };
        // SAFETY: on the root, the array is null or has `count` lists of arguments.
        let arguments = unsafe { arguments(element(argvs.array.pointer(), index), usize::MAX) }?;
        let count = counts.array.get(index)?.value as c_int;
        Program::new(command.read()?, &arguments, count, &infos.array.at(index)?.handle().hints()?)
    };
    spawn(comm, root, new, codes, || {
        let count = commands.length.value;
        ensure!(count > 0, Arg, "count is {count}, but must be at least 1");
        (0..count as usize).map(program).collect()
    })
}
