//! Windows and their synchronisation.

use std::ffi::c_int;

use mpi_base::{Result, ensure};
use mpi_chapters::binding::observe::Synchronization::{self, Complete, Fence, Flush, Free, Post, Start, Wait};
use mpi_chapters::binding::{Flavor, Lock, Window};

use super::{Comm, GivenGroup, Hints, NewGroup, NewHints, NewWin, Win};
use crate::abi;
use crate::argument::{Address, Number, Slot};
use crate::object::{Resolve, WINDOWS, WindowEntry, group_handle, info_handle};
use crate::watch::Tool;

/// Whether the assertions include `wanted`.
fn asserts(assertions: c_int, wanted: c_int) -> Result<bool> {
    let known = abi::MODE_NOCHECK | abi::MODE_NOPRECEDE | abi::MODE_NOPUT | abi::MODE_NOSTORE | abi::MODE_NOSUCCEED;
    ensure!(
        assertions & !known == 0,
        Assert,
        "assert is {assertions}, which is not made of a window's MPI_MODE_ constants"
    );
    Ok(assertions & wanted != 0)
}

/// Makes a call that begins or ends an epoch, or completes accesses.
#[inline(always)]
fn synchronize(
    win: Win,
    sync: Synchronization<'_>,
    mut tool: impl Tool,
    perform: impl FnOnce(&Window) -> Result<()>,
) -> Result<()> {
    let window = win.get()?;
    match tool.call() {
        Some(call) => call.synchronize(window, sync, || perform(window).map(|()| true)).map(drop),
        None => perform(window),
    }
}

pub fn win_allocate(
    size: Number,
    unit: Number,
    info: Hints,
    comm: Comm,
    base: Address,
    win: NewWin,
    flavor: Flavor,
) -> Result<()> {
    let store = base.place()?;
    let window = Window::allocate(comm.get()?, flavor, size.value, unit.value, &info.hints()?)?;
    store(window.own().base.expose_provenance());
    hand_over(window, win)
}

pub fn win_create(base: Address, size: Number, unit: Number, info: Hints, comm: Comm, win: NewWin) -> Result<()> {
    // A negative size is refused on all ranks together.
    let memory = base.bytes(size.value.max(0) as usize)?;
    hand_over(Window::create(comm.get()?, &memory, size.value, unit.value, &info.hints()?)?, win)
}

pub fn win_create_dynamic(info: Hints, comm: Comm, win: NewWin) -> Result<()> {
    hand_over(Window::dynamic(comm.get()?, &info.hints()?)?, win)
}

pub fn win_attach(win: Win, base: Address, size: Number) -> Result<()> {
    let regions = win.get()?.regions()?;
    ensure!(size.value >= 0, Size, "size is {}, which is negative", size.value);
    regions.attach(&base.bytes(size.value as usize)?)
}

pub fn win_detach(win: Win, base: Address) -> Result<()> {
    win.get()?.regions()?.detach(base.value())
}

fn hand_over(window: Window, win: NewWin) -> Result<()> {
    let flavor = match window.flavor {
        Flavor::Created => abi::WIN_FLAVOR_CREATE,
        Flavor::Shared => abi::WIN_FLAVOR_SHARED,
        Flavor::Dynamic => abi::WIN_FLAVOR_DYNAMIC,
        _ => abi::WIN_FLAVOR_ALLOCATE,
    };
    let size = window.own().size as isize;
    let unit = window.own().unit.try_into().unwrap_or(abi::UNDEFINED);
    let handle = abi::Win(WINDOWS.insert(WindowEntry { window, size, unit, flavor })?);
    handle.resolve("win")?.reporter.label.set(handle.0 as u32);
    win.set(handle)
}

pub fn win_free(win: NewWin, tool: impl Tool) -> Result<()> {
    synchronize(win.handle(), Free, tool, Window::close)?;
    WINDOWS.release(win.handle().raw.0);
    win.set(abi::WIN_NULL)
}

pub fn win_shared_query(win: Win, rank: c_int, size: Slot, unit: Slot, base: Address) -> Result<()> {
    let memory = win.get()?.shared(rank)?;
    base.place()?(memory.base.expose_provenance());
    size.set(memory.size).and(unit.set(memory.unit))
}

pub fn win_get_group(win: Win, group: NewGroup) -> Result<()> {
    group.set(group_handle(win.get()?.group().clone())?)
}

pub fn win_get_info(win: Win, info: NewHints) -> Result<()> {
    info.set(info_handle(win.get()?.hints())?)
}

pub fn win_set_info(win: Win, info: Hints) -> Result<()> {
    win.get()?.set_hints(&info.hints()?);
    Ok(())
}

pub fn win_fence(assertions: c_int, win: Win, tool: impl Tool) -> Result<()> {
    let (no_precede, no_succeed) =
        (asserts(assertions, abi::MODE_NOPRECEDE)?, asserts(assertions, abi::MODE_NOSUCCEED)?);
    synchronize(win, Fence { no_precede, no_succeed }, tool, |window| window.fence(no_succeed))
}

pub fn win_post(group: GivenGroup, assertions: c_int, win: Win, tool: impl Tool) -> Result<()> {
    let group = group.get()?;
    synchronize(win, Post(group), tool, |window| window.post(group, asserts(assertions, abi::MODE_NOCHECK)?))
}

pub fn win_start(group: GivenGroup, assertions: c_int, win: Win, tool: impl Tool) -> Result<()> {
    synchronize(win, Start, tool, |window| window.start(group.get()?, asserts(assertions, abi::MODE_NOCHECK)?))
}

pub fn win_complete(win: Win, tool: impl Tool) -> Result<()> {
    synchronize(win, Complete, tool, Window::complete)
}

pub fn win_wait(win: Win, tool: impl Tool) -> Result<()> {
    synchronize(win, Wait, tool, |window| window.end_exposure(true).map(drop))
}

pub fn win_test(win: Win, flag: Slot, mut tool: impl Tool) -> Result<()> {
    let window = win.get()?;
    let test = || window.end_exposure(false);
    flag.set(tool.call().map_or_else(test, |call| call.synchronize(window, Wait, test))?)
}

pub fn win_lock(lock_type: c_int, rank: c_int, assertions: c_int, win: Win, tool: impl Tool) -> Result<()> {
    let lock = win.get().and_then(|_| abi::lock(lock_type))?;
    let lock = if asserts(assertions, abi::MODE_NOCHECK)? { Lock::Unchecked } else { lock };
    synchronize(win, Synchronization::Lock { is_exclusive: lock == Lock::Exclusive }, tool, |window| {
        window.lock(lock, rank)
    })
}

pub fn win_unlock(rank: c_int, win: Win, tool: impl Tool) -> Result<()> {
    synchronize(win, Flush { rank: Some(rank), is_local: false }, tool, |window| window.unlock(rank))
}

pub fn win_lock_all(assertions: c_int, win: Win, tool: impl Tool) -> Result<()> {
    let lock = |window: &Window| window.lock_all(asserts(assertions, abi::MODE_NOCHECK)?);
    synchronize(win, Synchronization::Lock { is_exclusive: false }, tool, lock)
}

pub fn win_unlock_all(win: Win, tool: impl Tool) -> Result<()> {
    synchronize(win, Flush { rank: None, is_local: false }, tool, Window::unlock_all)
}

#[inline(always)]
pub fn win_flush(rank: c_int, win: Win, is_local: bool, tool: impl Tool) -> Result<()> {
    synchronize(win, Flush { rank: Some(rank), is_local }, tool, |window| window.flush(Some(rank), is_local))
}

pub fn win_flush_all(win: Win, is_local: bool, tool: impl Tool) -> Result<()> {
    synchronize(win, Flush { rank: None, is_local }, tool, |window| window.flush(None, is_local))
}

pub fn win_sync(win: Win) -> Result<()> {
    win.get().map(Window::synchronize)
}
