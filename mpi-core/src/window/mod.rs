//! Typed windows. Their memory is reached only by copies, each element of which is atomic, so no access can race.
//!
//! Every epoch is a lock of the core's, whatever it waits for before and after. So a get can give its data at once.

pub(crate) mod epoch;
mod memory;
pub(crate) mod shared;

use std::fmt;
use std::marker::PhantomData;

use epoch::Epoch;
use memory::Given;
use mpi_base::{Result, ensure};
use mpi_chapters::collective::Collective;
use mpi_chapters::point_to_point::SendMode;
use mpi_chapters::window::lock::Lock;
use mpi_chapters::window::{self, Flavor};
use mpi_engine::OwnedRequest;
use mpi_memory::Buffer;

use crate::call::{RustCall, call, resume};
use crate::collective::reduction::Reduction;
use crate::communicator::Communicator;
use crate::data::message::Element;
use crate::group::Group;
use crate::info::Info;
use crate::rank::rank_argument;
use crate::request::dropped;

/// The tags of the messages that open and close an epoch among some ranks.
const POSTED: i32 = 0;
const COMPLETED: i32 = 1;

/// Elements on each rank that all ranks can read and write, within an [`Epoch`].
///
/// ```
/// mpi_core::run(|world| {
///     let mut window = world.allocate_window::<u64>(2)?;
///     let next = (world.rank() + 1) % world.size();
///     window.fence(|epoch| epoch.put(&[7, 8], next, 0))?;
///     let mut own = [0; 2];
///     window.lock(world.rank(), |epoch| epoch.get(&mut own, world.rank(), 0))?;
///     assert_eq!(own, [7, 8]);
///     window.close()
/// })
/// .unwrap();
/// ```
///
/// Others may write a rank's elements at any time, so even that rank never gets a slice of them. Dropping a window
/// does not wait for the other ranks, and may keep its memory for them until the process ends; [`close`](Self::close)
/// frees it.
#[doc(alias = "MPI_Win")]
pub struct Window<'job, T> {
    inner: window::Window,
    comm: Communicator<'job>,
    last_end: End,
    given: Given<T>,
}

/// What this rank has yet to wait for, of the end of the last epoch.
#[derive(Default)]
struct End(Vec<OwnedRequest>);

impl End {
    fn wait(&mut self) -> Result<()> {
        self.0.drain(..).map(|request| request.finish().into_result().map(drop)).fold(Ok(()), Result::and)
    }
}

impl Drop for End {
    fn drop(&mut self) {
        self.0.drain(..).for_each(|request| dropped::leave_collective(request, Box::new(())));
    }
}

fn bytes_of<T>(len: usize) -> i64 {
    len.saturating_mul(size_of::<T>()).try_into().unwrap_or(i64::MAX)
}

impl<'job> Communicator<'job> {
    /// The communicator of a new window.
    fn for_window<T: Element>(&self, flavor: Flavor) -> Result<Self> {
        self.inner.require_intra()?;
        let comm = self.duplicate()?;
        // Atomic accesses of different widths to the same bytes would race, and so would a put with a shared window's slice.
        let own = [T::BASIC as i32, flavor as i32].map(|it| [it, -it]);
        let [types, flavors] = comm.all_reduce_value(own, Reduction::Max)?;
        ensure!(types[0] == -types[1], Type, "the ranks give the window different types of element");
        ensure!(flavors[0] == -flavors[1], RmaFlavor, "the ranks make different kinds of window");
        Ok(comm)
    }

    /// A window with `len` zeros on this rank. All ranks call it, with the same type.
    #[doc(alias = "MPI_Win_allocate")]
    #[track_caller]
    pub fn allocate_window<T: Element>(&self, len: usize) -> Result<Window<'job, T>> {
        call("allocate_window", || {
            let comm = self.for_window::<T>(Flavor::Allocated)?;
            let inner = window::Window::allocate(
                &comm.inner,
                Flavor::Allocated,
                bytes_of::<T>(len),
                bytes_of::<T>(1),
                &Default::default(),
            )?;
            Ok(Window { inner, comm, last_end: End::default(), given: Given::default() })
        })
    }
}

impl<T: Element> Window<'_, T> {
    /// Runs `accesses` in an epoch that the core `opens` and `closes`.
    fn within<R>(
        &mut self,
        here: RustCall,
        open: impl FnOnce(&window::Window) -> Result<()>,
        accesses: impl FnOnce(&Epoch<'_, T>) -> Result<R>,
        close: impl Fn(&window::Window) -> Result<()>,
    ) -> Result<R> {
        resume(here, || self.last_end.wait().and_then(|()| open(&self.inner)))?;
        let close = || resume(here, || close(&self.inner));
        let unwinding = scopeguard::guard((), |()| _ = close());
        let result = accesses(&Epoch { window: &self.inner, element: PhantomData });
        scopeguard::ScopeGuard::into_inner(unwinding);
        let closed = close();
        result.and_then(|value| closed.map(|()| value))
    }

    /// Runs `accesses`, starts the `end` whatever comes of them, and waits for that if they succeed.
    fn until_end<R>(
        &mut self,
        here: RustCall,
        accesses: impl FnOnce(&Epoch<'_, T>) -> Result<R>,
        end: impl Fn(&mut Self) -> Result<()>,
    ) -> Result<R> {
        let mut unwinding = scopeguard::guard(&mut *self, |window| _ = end(window));
        let result = unwinding.within(here, |window| window.lock_all(false), accesses, window::Window::unlock_all);
        let ended = resume(here, || end(scopeguard::ScopeGuard::into_inner(unwinding)));
        let value = result?;
        ended.and_then(|()| resume(here, || self.last_end.wait())).map(|()| value)
    }

    /// An epoch of all ranks together: it begins once all have come, and ends once the accesses of all are complete.
    ///
    /// If `accesses` fails or panics, this returns without waiting for the other ranks, which may be waiting for this
    /// one. The window's next epoch waits for them instead.
    #[doc(alias = "MPI_Win_fence")]
    #[track_caller]
    pub fn fence<R>(&mut self, accesses: impl FnOnce(&Epoch<'_, T>) -> Result<R>) -> Result<R> {
        let here = RustCall::here("fence");
        resume(here, || self.last_end.wait().and_then(|()| self.comm.barrier()))?;
        self.until_end(here, accesses, |window| {
            window.comm.inner.start(Collective::Barrier).map(|request| window.last_end.0.push(request))
        })
    }

    /// As [`fence`](Self::fence), with only some ranks. It begins once the `targets` that it accesses have come, and ends
    /// once the accesses of the `origins` that name this rank among their targets are complete.
    #[doc(alias = "MPI_Win_post", alias = "MPI_Win_start", alias = "MPI_Win_complete", alias = "MPI_Win_wait")]
    #[track_caller]
    pub fn among<R>(
        &mut self,
        origins: &Group,
        targets: &Group,
        accesses: impl FnOnce(&Epoch<'_, T>) -> Result<R>,
    ) -> Result<R> {
        let (here, comm) = (RustCall::here("among"), self.comm.inner.clone());
        let [origins, targets] = [origins, targets].map(|group| resume(here, || group.0.ranks_in(comm.group())));
        let (origins, targets) = (origins?, targets?);
        let signal = |end: &mut End, to: &[usize], from: &[usize], tag| {
            let sends = to.iter().map(|&rank| comm.start_send(SendMode::Standard, &Buffer::EMPTY, rank as i32, tag));
            let receives = from.iter().map(|&rank| comm.start_receive(Buffer::EMPTY, rank as i32, tag));
            sends.chain(receives).try_for_each(|request| request.map(|request| end.0.push(request)))
        };
        resume(here, || self.last_end.wait().and_then(|()| signal(&mut self.last_end, &origins, &targets, POSTED)))?;
        self.until_end(here, accesses, |window| signal(&mut window.last_end, &targets, &origins, COMPLETED))
    }

    #[track_caller]
    fn locked<R>(
        &mut self,
        name: &'static str,
        lock: Lock,
        rank: usize,
        accesses: impl FnOnce(&Epoch<'_, T>) -> Result<R>,
    ) -> Result<R> {
        let rank = call(name, || rank_argument(rank))?;
        self.within(RustCall::here(name), |window| window.lock(lock, rank), accesses, |window| window.unlock(rank))
    }

    /// An epoch in which no other rank reaches the elements of `rank`, and this one reaches no others. Long slices
    /// move fastest in it.
    #[doc(alias = "MPI_Win_lock", alias = "MPI_Win_unlock")]
    #[track_caller]
    pub fn lock<R>(&mut self, rank: usize, accesses: impl FnOnce(&Epoch<'_, T>) -> Result<R>) -> Result<R> {
        self.locked("lock", Lock::Exclusive, rank, accesses)
    }

    /// An epoch that reaches one rank, and that other ranks may have at the same time.
    #[track_caller]
    pub fn lock_shared<R>(&mut self, rank: usize, accesses: impl FnOnce(&Epoch<'_, T>) -> Result<R>) -> Result<R> {
        self.locked("lock_shared", Lock::Shared, rank, accesses)
    }

    /// An epoch that reaches all ranks, and that other ranks may have at the same time.
    #[doc(alias = "MPI_Win_lock_all", alias = "MPI_Win_unlock_all")]
    #[track_caller]
    pub fn lock_all<R>(&mut self, accesses: impl FnOnce(&Epoch<'_, T>) -> Result<R>) -> Result<R> {
        self.within(RustCall::here("lock_all"), |window| window.lock_all(false), accesses, window::Window::unlock_all)
    }

    /// How many elements this rank has been made with.
    #[doc(alias = "MPI_Win_get_attr")]
    pub fn local_len(&self) -> usize {
        self.inner.own().size / size_of::<T>()
    }

    /// Its ranks.
    #[doc(alias = "MPI_Win_get_group")]
    pub fn group(&self) -> Group {
        self.comm.group()
    }

    /// Its name, which is empty until one is set.
    #[doc(alias = "MPI_Win_get_name")]
    pub fn name(&self) -> String {
        String::from_utf8_lossy(&self.inner.name.lock()).into_owned()
    }

    /// Names it, on this rank.
    #[doc(alias = "MPI_Win_set_name")]
    pub fn set_name(&self, name: &str) {
        mpi_base::rename(&self.inner.name, name.as_bytes());
    }

    /// The hints in use.
    #[doc(alias = "MPI_Win_get_info")]
    pub fn hints(&self) -> Info {
        Info::of(&self.inner.hints())
    }

    /// Takes on the hints that it knows among these. All ranks call it.
    #[doc(alias = "MPI_Win_set_info")]
    pub fn set_hints(&self, hints: &Info) {
        self.inner.set_hints(&hints.untyped());
    }

    /// Frees the window. All ranks call it.
    #[doc(alias = "MPI_Win_free")]
    #[track_caller]
    pub fn close(self) -> Result<()> {
        call("close", || self.into_vectors().map(drop))
    }
}

impl<T> fmt::Debug for Window<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Window").field("comm", &self.comm).finish_non_exhaustive()
    }
}
