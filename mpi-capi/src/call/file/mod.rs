//! Files. A collective call hands the core its arguments or their error, so that all ranks fail together.

mod datarep;

use std::ffi::c_int;

pub use datarep::register_datarep;
use mpi_base::{Result, ensure, error};
use mpi_chapters::binding::{AccessMode, BufferArgument, Datarep, File, Transfer, Values, View, Whence};

use super::{Comm, Hints, NewGroup, NewHints, NewRequest, NewType, Type};
use crate::abi;
use crate::argument::{Address, Data, Handle, HandleSlot, Number, Slot, Statuses, Text};
use crate::object::{FILES, Raw, datatype_handle, group_handle, info_handle};

type Fh = Handle<abi::File>;

pub const READ: Transfer = Transfer::READ;
pub const WRITE: Transfer = Transfer::WRITE;

/// Each flag of a mode, with its constant.
fn flags(mode: &mut AccessMode) -> [(c_int, &mut bool); 9] {
    [
        (abi::MODE_RDONLY, &mut mode.read_only),
        (abi::MODE_RDWR, &mut mode.read_write),
        (abi::MODE_WRONLY, &mut mode.write_only),
        (abi::MODE_CREATE, &mut mode.create),
        (abi::MODE_EXCL, &mut mode.exclusive),
        (abi::MODE_DELETE_ON_CLOSE, &mut mode.delete_on_close),
        (abi::MODE_UNIQUE_OPEN, &mut mode.unique_open),
        (abi::MODE_SEQUENTIAL, &mut mode.sequential),
        (abi::MODE_APPEND, &mut mode.append),
    ]
}

fn amode_of(mut mode: AccessMode) -> c_int {
    flags(&mut mode).into_iter().filter(|(_, set)| **set).fold(0, |amode, (flag, _)| amode | flag)
}

fn mode_of(amode: c_int) -> Result<AccessMode> {
    let mut mode = AccessMode::default();
    flags(&mut mode).into_iter().for_each(|(flag, set)| *set = amode & flag != 0);
    ensure!(amode_of(mode) == amode, Amode, "amode is {amode}, which is not made of a file's MPI_MODE_ constants");
    Ok(mode)
}

fn whence_of(whence: c_int) -> Result<Whence> {
    match whence {
        abi::SEEK_SET => Ok(Whence::Start),
        abi::SEEK_CUR => Ok(Whence::Current),
        abi::SEEK_END => Ok(Whence::End),
        _ => Err(error!(Arg, "whence is {whence}, but must be MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END")),
    }
}

pub fn file_open(comm: Comm, name: Text, amode: c_int, info: Hints, fh: HandleSlot<abi::File>) -> Result<()> {
    fh.set(abi::FILE_NULL)?;
    let file = File::open(comm.get()?, name.read().and_then(|name| Ok((name, mode_of(amode)?, info.hints()?))))?;
    let handle = FILES.insert(file.clone())?;
    file.reporter.label.set(handle as u32);
    fh.set(Raw::from_raw(handle))
}

pub fn file_close(fh: HandleSlot<abi::File>) -> Result<()> {
    fh.handle().get()?.close()?;
    FILES.release(fh.handle().raw.raw());
    fh.set(abi::FILE_NULL)
}

pub fn file_delete(name: Text, info: Hints) -> Result<()> {
    info.hints()?;
    File::delete(name.read()?)
}

pub fn file_sync(fh: Fh) -> Result<()> {
    fh.get()?.sync()
}

pub fn file_get_amode(fh: Fh, amode: Slot) -> Result<()> {
    amode.set(amode_of(fh.get()?.mode))
}

pub fn file_get_group(fh: Fh, group: NewGroup) -> Result<()> {
    group.set(group_handle(fh.get()?.group().clone())?)
}

pub fn file_get_info(fh: Fh, info: NewHints) -> Result<()> {
    info.set(info_handle(crate::object::fitted(fh.get()?.hints()))?)
}

pub fn file_set_info(fh: Fh, info: Hints) -> Result<()> {
    fh.get()?.set_hints(&info.hints()?);
    Ok(())
}

pub fn file_get_atomicity(fh: Fh, flag: Slot) -> Result<()> {
    flag.set(fh.get()?.is_atomic())
}

pub fn file_set_atomicity(fh: Fh, flag: bool) -> Result<()> {
    fh.get()?.set_atomic(flag)
}

pub fn file_get_size(fh: Fh, size: Slot) -> Result<()> {
    size.set(fh.get()?.size()?)
}

pub fn file_set_size(fh: Fh, size: Number) -> Result<()> {
    fh.get()?.set_size(size.value)
}

pub fn file_preallocate(fh: Fh, size: Number) -> Result<()> {
    fh.get()?.preallocate(size.value)
}

pub fn file_set_view(fh: Fh, disp: Number, etype: Type, filetype: Type, datarep: Text, info: Hints) -> Result<()> {
    let view = || {
        let etype = etype.committed()?;
        let filetype = filetype.committed()?;
        let datarep = Datarep::named(datarep.read()?)?;
        let maps = [datarep.stored(etype)?, datarep.stored(filetype)?];
        Ok((View::new([etype.clone(), filetype.clone()], maps, datarep), info.hints()?))
    };
    fh.get()?.set_view(Some(disp.value).filter(|&disp| disp != abi::DISPLACEMENT_CURRENT), view())
}

pub fn file_get_view(fh: Fh, disp: Slot, etype: NewType, filetype: NewType, datarep: Text) -> Result<()> {
    let view = fh.get()?.view();
    datarep.write(view.datarep.name(), abi::MAX_DATAREP_STRING as usize)?;
    etype.set(datatype_handle(&view.etype)?)?;
    filetype.set(datatype_handle(&view.filetype)?)?;
    disp.set(view.displacement)
}

pub fn file_get_type_extent(fh: Fh, datatype: Type, extent: Slot) -> Result<()> {
    let view = fh.get()?.view();
    extent.set(view.datarep.stored(datatype.get()?)?.extent())
}

pub fn file_get_byte_offset(fh: Fh, offset: Number, disp: Slot) -> Result<()> {
    disp.set(fh.get()?.view().byte_offset(offset.value)?)
}

pub fn file_get_position(fh: Fh, offset: Slot) -> Result<()> {
    offset.set(fh.get()?.position()?)
}

pub fn file_get_position_shared(fh: Fh, offset: Slot) -> Result<()> {
    offset.set(fh.get()?.shared_position()?)
}

pub fn file_seek(fh: Fh, offset: Number, whence: c_int) -> Result<()> {
    fh.get()?.seek(offset.value, whence_of(whence)?)
}

pub fn file_seek_shared(fh: Fh, offset: Number, whence: c_int) -> Result<()> {
    fh.get()?.seek_shared(offset.value, whence_of(whence))
}

fn values(buf: Data) -> Result<Values> {
    Ok(Values { buffer: buf.buffer()?, datatype: buf.datatype.get()?.clone(), origin: buf.address.value() })
}

pub fn transfer(fh: Fh, buf: Data, status: Statuses, how: Transfer) -> Result<()> {
    fh.get()?.transfer(how, values(buf)).map(|done| status.set(done))
}

pub fn start(fh: Fh, buf: Data, request: NewRequest, how: Transfer) -> Result<()> {
    request.hold(fh.get()?.start(how, values(buf))?)
}

pub fn begin(fh: Fh, buf: Data, how: Transfer) -> Result<()> {
    fh.get()?.begin(how, values(buf))
}

pub fn end(fh: Fh, _buf: Address, status: Statuses, how: Transfer) -> Result<()> {
    fh.get()?.end(how).map(|done| status.set(done))
}
