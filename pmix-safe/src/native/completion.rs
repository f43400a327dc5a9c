//! Calls that PMIx finishes on its own thread.
//!
//! That thread only copies the reply. A waker is the program's code, and might block, panic or drop the last client,
//! so a thread of ours runs it.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_void};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};
use std::time::Duration;
use std::{panic, ptr, thread};

use pmix_sys::{PMIX_SUCCESS, PMIX_UNDEF, pmix_info_t, pmix_pdata_t, pmix_release_cbfunc_t, pmix_status_t};

use super::memory::{proc_from_c, text};
use super::{Arguments, Native};
use crate::{Error, Info, Key, Proc, Result, Value};

/// What a callback brings, in a form that fits every call.
#[derive(Default)]
pub(crate) struct Reply {
    pub(crate) info: Info,
    /// The publisher of a value, or a new job.
    pub(crate) proc: Option<Proc>,
}

#[derive(Default)]
struct Progress {
    is_done: bool,
    outcome: Option<Result<Reply>>,
    waker: Option<(Waker, Sender<Waker>)>,
}

#[derive(Default)]
struct Completion {
    progress: Mutex<Progress>,
    done: Condvar,
}

impl Completion {
    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn complete(&self, outcome: Result<Reply>) {
        let mut progress = self.progress();
        (progress.is_done, progress.outcome) = (true, Some(outcome));
        if let Some((waker, wakers)) = progress.waker.take() {
            // The waking thread never ends, so this cannot fail.
            let _ = wakers.send(waker);
        }
        self.done.notify_all();
    }
}

/// The way to the thread that runs wakers, which starts when a request is first polled before it is done.
fn wakers() -> Result<Sender<Waker>> {
    static WAKERS: Mutex<Option<Sender<Waker>>> = Mutex::new(None);
    let mut wakers = WAKERS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(sender) = &*wakers {
        return Ok(sender.clone());
    }
    let (sender, queue) = mpsc::channel();
    // The panic hook has reported a waker that panicked, and the others must still run.
    let wake = |waker: Waker| drop(panic::catch_unwind(|| waker.wake()));
    thread::Builder::new()
        .name("pmix-wakers".into())
        .spawn(move || queue.into_iter().for_each(wake))
        .map_err(Error::Thread)?;
    Ok(wakers.insert(sender).clone())
}

/// What is kept until PMIx calls back.
struct Callback {
    native: Native,
    call: &'static str,
    completion: Arc<Completion>,
    /// PMIx may call back before the call has returned, so the caller shares these until then.
    _arguments: Arc<Arguments>,
}

/// The calls in flight. PMIx holds only a ticket as `cbdata`, since it answers some twice, such as a tool's `notify`.
struct Tickets {
    last: usize,
    waiting: BTreeMap<usize, Callback>,
}

fn tickets() -> MutexGuard<'static, Tickets> {
    static TICKETS: Mutex<Tickets> = Mutex::new(Tickets { last: 0, waiting: BTreeMap::new() });
    TICKETS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A call that has been started. Dropping or forgetting it is harmless.
pub(crate) struct Pending(Arc<Completion>);

impl Pending {
    /// # Safety
    /// `start` must pass its argument as the `cbdata` of one of this module's callbacks, to a function that reads
    /// `arguments` only until it has returned and has either failed or called back.
    pub(crate) unsafe fn start(
        native: Native,
        call: &'static str,
        arguments: Arguments,
        start: impl FnOnce(*mut c_void) -> pmix_status_t,
    ) -> Result<Self> {
        let (completion, arguments) = (Arc::<Completion>::default(), Arc::new(arguments));
        let callback = Callback { native, call, completion: completion.clone(), _arguments: arguments.clone() };
        let data = {
            let Tickets { last, waiting } = &mut *tickets();
            *last += 1;
            waiting.insert(*last, callback);
            ptr::without_provenance_mut(*last)
        };
        let status = start(data);
        if status != PMIX_SUCCESS {
            on_done(status, data);
        }
        native.check(call, status).map(|()| Self(completion))
    }

    /// Runs a blocking call on a new thread. What `call` captured is dropped before the result can be seen.
    pub(crate) fn on_thread(call: impl FnOnce() -> Result<Reply> + Send + 'static) -> Result<Self> {
        let completion = Arc::<Completion>::default();
        let theirs = completion.clone();
        thread::Builder::new()
            .name("pmix-call".into())
            .spawn(move || theirs.complete(call()))
            .map_err(Error::Thread)?;
        Ok(Self(completion))
    }

    pub(crate) fn wait_for(&self, limit: Duration) -> bool {
        let waited = self.0.done.wait_timeout_while(self.0.progress(), limit, |progress| !progress.is_done);
        waited.unwrap_or_else(PoisonError::into_inner).0.is_done
    }

    /// # Panics
    /// If the result has been taken.
    pub(crate) fn wait(&self) -> Result<Reply> {
        let waited = self.0.done.wait_while(self.0.progress(), |progress| !progress.is_done);
        waited.unwrap_or_else(PoisonError::into_inner).outcome.take().expect("a request gives its result once")
    }

    pub(crate) fn poll(&self, waker: &Waker) -> Poll<Result<Reply>> {
        if !self.wait_for(Duration::ZERO) {
            let mut other = Some((waker.clone(), wakers()?));
            // The lock goes before the old waker does, whose destructor is the program's code.
            let mut progress = self.0.progress();
            if !progress.is_done {
                std::mem::swap(&mut progress.waker, &mut other);
                return Poll::Pending;
            }
        }
        Poll::Ready(self.wait())
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        let waker = self.0.progress().waker.take();
        drop(waker);
    }
}

/// Only the first answer to a ticket counts, and `read` runs only if that is a success.
fn finish(status: pmix_status_t, ticket: *mut c_void, read: impl FnOnce(Native) -> Reply) {
    let Some(callback) = tickets().waiting.remove(&ticket.addr()) else { return };
    callback.completion.complete(callback.native.check(callback.call, status).map(|()| read(callback.native)));
}

pub(crate) extern "C" fn on_done(status: pmix_status_t, data: *mut c_void) {
    finish(status, data, |_| Reply::default());
}

pub(crate) extern "C" fn on_registered(status: pmix_status_t, _reference: usize, data: *mut c_void) {
    on_done(status, data);
}

/// # Safety
/// The arguments must be those of a `pmix_info_cbfunc_t`.
pub(crate) unsafe extern "C" fn on_info(
    status: pmix_status_t,
    info: *mut pmix_info_t,
    count: usize,
    data: *mut c_void,
    release: pmix_release_cbfunc_t,
    release_data: *mut c_void,
) {
    // SAFETY: PMIx keeps the entries until they are released, which happens once and last.
    unsafe {
        finish(status, data, |native| Reply { info: native.read_info(info, count), proc: None });
        if let Some(release) = release {
            release(release_data);
        }
    }
}

/// # Safety
/// The arguments must be those of a `pmix_spawn_cbfunc_t`.
pub(crate) unsafe extern "C" fn on_spawned(status: pmix_status_t, namespace: *mut c_char, data: *mut c_void) {
    // SAFETY: PMIx keeps the name until this returns.
    unsafe { finish(status, data, |_| Reply { info: Info::new(), proc: Some(Proc::all(text(namespace))) }) }
}

/// # Safety
/// The arguments must be those of a `pmix_lookup_cbfunc_t`.
pub(crate) unsafe extern "C" fn on_found(
    status: pmix_status_t,
    found: *mut pmix_pdata_t,
    count: usize,
    data: *mut c_void,
) {
    // SAFETY: PMIx keeps the `count` entries until this returns.
    unsafe {
        finish(status, data, |native| {
            if count == 0 || found.is_null() || i32::from((*found).value.type_) == PMIX_UNDEF {
                return Reply::default();
            }
            let (name, value) = (text((&raw const (*found).key).cast()), native.read_value(&raw const (*found).value));
            let proc = Some(proc_from_c(&raw const (*found).proc_));
            Reply { info: Info::new().with(Key::<Value>::new(&name), value), proc }
        })
    }
}
