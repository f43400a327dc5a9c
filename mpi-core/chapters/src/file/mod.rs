//! Files. Every access is made by the thread that calls or that makes progress; there is no helper thread.

mod access;
mod coverage;
mod datarep;
mod hints;
mod lock;
mod mode;
mod pointer;
mod region;
mod sidecar;
mod sieve;
mod storage;
mod stored;
mod striping;
#[cfg(test)]
mod tests;
mod two_phase;
mod view;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

pub use access::{Transfer, Whence};
pub use datarep::{ConversionFn, Datarep, ExtentFn, UserDatarep, Values};
pub use mode::AccessMode;
pub use view::View;

use crate::collective::agreement::{agree, require_same};
use crate::collective::census::gather;
use crate::communicator::Communicator;
use hints::Hints;
use mpi_base::{ErrorHandler, Group, Guarded, Info, Kind, Reporter, Result, digest, ensure, error, unless_fault};
use mpi_engine::{Status, wait};
use pointer::SharedPointer;
use storage::Storage;

/// A file that the ranks of a communicator have opened together.
pub struct File {
    /// Its own copy, so that its messages meet no others.
    comm: Arc<Communicator>,
    storage: Storage,
    /// Where the file was when it was opened, whatever the working directory is now.
    path: PathBuf,
    /// The ranks in the order in which they are made aggregators: the first of each host, then the second, and so on.
    aggregators: Vec<usize>,
    hosts: usize,
    shared: SharedPointer,
    atomic: AtomicBool,
    state: Guarded<State>,
    /// How it was opened.
    pub mode: AccessMode,
    /// Its handle and its error handler.
    pub reporter: Arc<Reporter>,
}

struct State {
    view: Arc<View>,
    /// The individual pointer, in etypes.
    position: i64,
    hints: Hints,
    /// The split collective that has begun, and how it went.
    split: Option<(Transfer, Status)>,
    /// How many non-blocking collectives are under way.
    pending: usize,
}

/// The path in a file name, without the prefix by which other libraries let a user name the file system.
fn path_of(name: &[u8]) -> Result<&Path> {
    use std::os::unix::ffi::OsStrExt;
    let prefixes = ["ufs:", "nfs:", "xfs:", "lustre:", "gpfs:", "panfs:", "beegfs:"];
    let name = prefixes.iter().find_map(|prefix| name.strip_prefix(prefix.as_bytes())).unwrap_or(name);
    ensure!(!name.is_empty(), BadFile, "filename is empty");
    Ok(Path::new(std::ffi::OsStr::from_bytes(name)))
}

/// The ranks in the order of their places on their hosts, and the number of hosts.
fn spread_over_hosts(hosts: impl Iterator<Item = i64>) -> (Vec<usize>, usize) {
    let mut seen = std::collections::HashMap::new();
    let places: Vec<usize> = hosts.map(|host| *seen.entry(host).and_modify(|place| *place += 1).or_insert(0)).collect();
    let mut ranks: Vec<usize> = (0..places.len()).collect();
    ranks.sort_by_key(|&rank| places[rank]);
    (ranks, seen.len())
}

impl File {
    /// Where the errors of no open file are raised. A new file takes over its handler.
    pub fn null_reporter() -> &'static Arc<Reporter> {
        static REPORTER: LazyLock<Arc<Reporter>> =
            LazyLock::new(|| Reporter::new(Kind::File, ErrorHandler::returning().clone()));
        &REPORTER
    }

    /// Opens a file. If that fails on one rank, or one gives an error for its arguments, it fails on all.
    pub fn open(comm: &Communicator, arguments: Result<(&[u8], AccessMode, Info)>) -> Result<Arc<Self>> {
        comm.require_intra()?;
        let comm = comm.duplicate_privately()?;
        let is_first = comm.rank() == 0;
        let checked = arguments.and_then(|(name, mode, info)| Ok((path_of(name)?, mode.checked()?, info)));
        let (path, mode, info) = agree(&comm, checked)?;
        let ranks = gather(&comm, [mode.bits(), digest(mpi_base::system::host_name()) as i64])?;
        require_same(ranks.iter().map(|&[mode, _]| mode), "amode")?;
        let (aggregators, hosts) = spread_over_hosts(ranks.iter().map(|&[_, host]| host));

        // One rank goes first, since only one can create the file exclusively.
        let first = agree(&comm, is_first.then(|| Storage::open(path, mode, &info, true)).transpose())?;
        let opened = first.map_or_else(|| Storage::open(path, mode, &info, false), Ok).and_then(|storage| {
            let position = if mode.append { storage.size()? } else { 0 };
            Ok((storage, position))
        });
        let (storage, position) = agree(&comm, opened)?;
        let shared = SharedPointer::new(&comm, path, &storage)?;
        let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
        if mode.append {
            shared.reset(&comm, position)?;
        }
        let mut hints = Hints::new(storage.is_local);
        storage.striping.into_iter().for_each(|it| hints.follow(it.unit as usize, it.factor.into(), hosts));
        hints.adopt(&info);
        comm.asserted_kinds.adopt(&info);
        Ok(Arc::new(Self {
            comm,
            storage,
            path,
            aggregators,
            hosts,
            shared,
            atomic: AtomicBool::new(false),
            state: Guarded::new(State { view: Arc::new(View::of_bytes()), position, hints, split: None, pending: 0 }),
            mode,
            reporter: Reporter::new(Kind::File, Self::null_reporter().handler()),
        }))
    }

    /// Deletes a file.
    pub fn delete(name: &[u8]) -> Result<()> {
        storage::delete(path_of(name)?)
    }

    /// Does what must be done before its handle goes. After an error the file is still open.
    ///
    /// After a death each rank closes it by itself.
    pub fn close(&self) -> Result<()> {
        let deletes = self.mode.delete_on_close;
        let agree = |own: Result<()>| unless_fault(agree(&self.comm, own.clone())).and(own);
        agree(self.settle().and_then(|()| if deletes { Ok(()) } else { self.storage.sync() }))?;
        if deletes {
            // If the file has been renamed, another may have its name by now.
            let is_first = self.comm.rank() == 0 || !self.comm.condition().is_sound();
            let is_due = is_first && self.storage.is_at(rustix::fs::CWD, &self.path) != Ok(false);
            let deleted = if is_due { storage::delete(&self.path) } else { Ok(()) };
            let is_gone = deleted.as_ref().is_err_and(|error| error.class() == mpi_base::ErrorClass::NoSuchFile);
            agree(if is_gone { Ok(()) } else { deleted })?;
        }
        unless_fault(self.shared.close(&self.comm))
    }

    /// Puts what the ranks have written on the disk, and lets each see it.
    pub fn sync(&self) -> Result<()> {
        agree(&self.comm, self.settle().and_then(|()| self.storage.sync()))?;
        self.storage.revalidate();
        Ok(())
    }

    fn require_no_split(&self) -> Result<()> {
        ensure!(self.state.lock().split.is_none(), Io, "a split collective has begun on the file; end it first");
        Ok(())
    }

    /// Lets the non-blocking collectives end. The user should have, but other libraries do not insist.
    fn settle(&self) -> Result<()> {
        wait::until(self.comm.engine(), || (self.state.lock().pending == 0).then_some(()));
        self.require_no_split()
    }

    /// Its ranks.
    pub fn group(&self) -> &Group {
        self.comm.group()
    }

    /// Its size in bytes.
    pub fn size(&self) -> Result<i64> {
        self.storage.size()
    }

    /// Cuts it off or extends it.
    pub fn set_size(&self, size: i64) -> Result<()> {
        self.change_size(size, Storage::set_size)
    }

    /// Reserves room for its first `size` bytes.
    pub fn preallocate(&self, size: i64) -> Result<()> {
        self.change_size(size, Storage::preallocate)
    }

    fn change_size(&self, size: i64, change: fn(&Storage, i64) -> Result<()>) -> Result<()> {
        self.mode.require_writing().and(self.mode.require_seeking())?;
        let sizes = gather(&self.comm, [size])?.into_flattened();
        let negative = sizes.iter().find(|&&size| size < 0);
        negative.map_or(Ok(()), |size| Err(error!(Arg, "size is {size}, which is negative")))?;
        require_same(sizes.into_iter(), "size")?;
        let changed =
            self.settle().and_then(|()| if self.comm.rank() == 0 { change(&self.storage, size) } else { Ok(()) });
        agree(&self.comm, changed)
    }

    /// Whether each access is atomic.
    pub fn is_atomic(&self) -> bool {
        self.atomic.load(Relaxed)
    }

    /// Turns atomic mode on or off.
    pub fn set_atomic(&self, atomic: bool) -> Result<()> {
        require_same(gather(&self.comm, [atomic.into()])?.into_iter().flatten(), "flag")?;
        agree(&self.comm, if atomic { self.storage.require_locks() } else { Ok(()) })?;
        self.atomic.store(atomic, Relaxed);
        Ok(())
    }

    /// The hints in use.
    pub fn hints(&self) -> Info {
        let hints = self.state.lock().hints;
        let mut info = hints.to_info(self.aggregator_count(hints));
        self.storage.describe(&mut info);
        self.comm.asserted_kinds.tell(&mut info);
        info
    }

    /// Takes on the hints that it knows among these.
    pub fn set_hints(&self, info: &Info) {
        self.state.lock().hints.adopt(info);
        self.comm.asserted_kinds.adopt(info);
    }

    fn aggregator_count(&self, hints: Hints) -> usize {
        hints.aggregators.unwrap_or(self.hosts * hints::AGGREGATORS_A_HOST).min(self.comm.size())
    }

    /// Its view.
    pub fn view(&self) -> Arc<View> {
        self.state.lock().view.clone()
    }

    /// Changes the view, and sets both pointers to 0. With no `displacement`, the view begins at the shared pointer.
    /// If one rank gives an error, all keep the view that they have.
    pub fn set_view(&self, displacement: Option<i64>, view: Result<(View, Info)>) -> Result<()> {
        let checked = self.settle().and(view).and_then(|(view, info)| {
            let wants_current = displacement.is_none();
            ensure!(
                wants_current == self.mode.sequential,
                Arg,
                "disp must be MPI_DISPLACEMENT_CURRENT on a file opened with MPI_MODE_SEQUENTIAL, and on no other"
            );
            Ok((view.checked(self.mode.writes())?.placed(displacement.unwrap_or(0))?, info))
        });
        let (mut view, info) = agree(&self.comm, checked)?;
        require_same(gather(&self.comm, [digest(view.datarep.name()) as i64])?.into_iter().flatten(), "datarep")?;
        if self.mode.sequential {
            let current = self.shared.get().and_then(|position| self.view().byte_offset(position));
            view = view.placed(agree(&self.comm, current)?)?;
        }
        self.shared.reset(&self.comm, 0)?;
        let mut state = self.state.lock();
        (state.view, state.position) = (Arc::new(view), 0);
        state.hints.adopt(&info);
        self.comm.asserted_kinds.adopt(&info);
        Ok(())
    }
}
