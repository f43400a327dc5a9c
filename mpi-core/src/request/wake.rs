//! How a future comes to be polled again.
//!
//! Messages move only while some thread is in MPI. So at first a pending future asks to be polled again at once, and
//! each poll makes progress: an answer that comes soon then costs no thread and no system call. After that the future
//! leaves its waker with the engine, and the executor may sleep while the thread for background progress takes over.

use std::cell::Cell;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use mpi_base::Guarded;
use mpi_chapters::life;
use mpi_engine::{Engine, OwnedRequest, wait};

use crate::call::{RustCall, call_back, without_unwinding};

/// The thread takes over once the program has been out of MPI for about this long, so a shorter wait would gain nothing.
const POLLING: Duration = Duration::from_micros(500);

thread_local! {
    /// The waker's data of the [`block_on`] that is polling.
    static DRIVER: Cell<Option<*const ()>> = const { Cell::new(None) };
}

/// Whether [`block_on`] polls a future again after each round of progress. A set of futures or another executor within
/// it has its own waker, and polls only what has woken that.
pub(super) fn is_driven(waker: &Waker) -> bool {
    DRIVER.get() == Some(waker.data())
}

#[derive(Default)]
pub(super) struct Alarm {
    since: Option<Instant>,
    /// It holds a waker for as long as the engine is due to call that.
    waker: Option<Arc<Guarded<Option<Waker>>>>,
}

impl Alarm {
    /// Has a waker woken, no later than the request is complete.
    pub fn set(&mut self, request: &OwnedRequest, waker: &Waker) {
        if self.since.get_or_insert_with(Instant::now).elapsed() < POLLING {
            return waker.wake_by_ref();
        }
        let (slot, new) = (self.waker.get_or_insert_default(), waker.clone());
        let old = slot.lock().replace(new);
        if old.is_some() {
            return;
        }
        let ring = |slot: &Guarded<Option<Waker>>| {
            let waker = slot.lock().take();
            call_back("a waker", || waker.into_iter().for_each(Waker::wake));
        };
        let shared = slot.clone();
        if life::progress_in_background().and_then(|()| request.notify(move || ring(&shared))).is_err() {
            // With no thread to be had, the future goes on polling.
            ring(slot);
        }
    }
}

struct Bell;

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        Engine::if_started(0).into_iter().for_each(Engine::wake_threads);
    }
}

/// Runs a future on this thread, and waits as a blocking call does. So it is the fastest way to await requests, and a
/// deadlock in it is reported. Any other executor works too. Requests in a set with wakers of its own, such as
/// `FuturesUnordered`, are as fast as under those.
///
/// ```
/// use mpi_core::Reduction;
///
/// let world = mpi_core::world()?;
/// let summing = world.start_all_reduce(vec![1], Reduction::Sum)?;
/// assert_eq!(mpi_core::block_on(summing)?, [world.size()]);
/// # Ok::<(), mpi_core::Error>(())
/// ```
#[track_caller]
pub fn block_on<F: IntoFuture>(future: F) -> F::Output {
    let (mut future, call) = (pin!(future.into_future()), RustCall::here("block_on"));
    let waker = Waker::from(Arc::new(Bell));
    let mut poll = || {
        let _outer = scopeguard::guard(DRIVER.replace(Some(waker.data())), |outer| DRIVER.set(outer));
        future.as_mut().poll(&mut Context::from_waker(&waker))
    };
    let mut idle = wait::Stepwise::default();
    loop {
        if let Poll::Ready(output) = poll() {
            return output;
        }
        call.during(|| without_unwinding(|| idle.step()));
    }
}
