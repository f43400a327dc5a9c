//! Events. PMIx's thread only copies each into a queue, so no user code can block it or unwind into it.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use pmix_sys::*;

use crate::native::{Arguments, Native, Pending, elements, on_done, on_registered, proc_from_c, proc_to_c, text};
use crate::{Client, Error, Info, Proc, Range, Result, Status};

/// Something that the launcher or a process reports. [`EventHandler`] shows how to get one.
///
/// ```
/// fn describe(event: &pmix_safe::Event) -> pmix_safe::Result<String> {
///     let text = event.info.get(pmix_safe::keys::EVENT_TEXT_MESSAGE)?.unwrap_or_default();
///     Ok(format!("{:?} from {:?}: {text}", event.status, event.source))
/// }
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Event {
    /// What happened.
    pub status: Status,
    /// Who reports it, if PMIx says.
    pub source: Option<Proc>,
    /// The details.
    pub info: Info,
}

/// The queues, by the token that PMIx hands back with each event. A late event finds none, and nothing dangles.
fn queues() -> MutexGuard<'static, BTreeMap<usize, (Native, Sender<Event>)>> {
    static QUEUES: Mutex<BTreeMap<usize, (Native, Sender<Event>)>> = Mutex::new(BTreeMap::new());
    QUEUES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A queue, and the thread that empties it into a handler.
#[derive(Debug)]
struct Worker {
    token: usize,
    thread: Option<JoinHandle<()>>,
}

impl Worker {
    fn start(native: Native, handler: impl FnMut(Event) + Send + 'static) -> Result<Self> {
        static NEXT_TOKEN: AtomicUsize = AtomicUsize::new(1);
        let (sender, events) = mpsc::channel();
        let thread = thread::Builder::new().name("pmix-events".into());
        let thread = thread.spawn(|| events.into_iter().for_each(handler)).map_err(Error::Thread)?;
        let token = NEXT_TOKEN.fetch_add(1, Ordering::Relaxed);
        queues().insert(token, (native, sender));
        Ok(Self { token, thread: Some(thread) })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        queues().remove(&self.token);
        if let Some(thread) = self.thread.take().filter(|thread| thread.thread().id() != thread::current().id()) {
            // The panic hook has already reported a handler that panicked.
            let _ = thread.join();
        }
    }
}

/// A registered handler, from [`Client::on_event`]. It keeps PMIx initialised.
///
/// Dropping it deregisters the handler, and waits for it to finish the events that have arrived. The handler may drop
/// it too.
///
/// ```
#[doc = launched!()]
/// use pmix_safe::{Client, Info, Range, Status};
///
/// const CHECKPOINT: Status = Status::application(0);
/// let client = Client::init()?;
/// let (sender, events) = std::sync::mpsc::channel();
/// let _handler = client.on_event(&[CHECKPOINT], move |event| drop(sender.send(event)))?;
/// client.notify(CHECKPOINT, Range::Process, &Info::new())?;
/// assert_eq!(events.recv().unwrap().source.as_ref(), Some(client.me()));
/// # Ok::<(), pmix_safe::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "dropping it deregisters the handler"]
pub struct EventHandler {
    reference: usize,
    _worker: Worker,
    client: Client,
}

impl Drop for EventHandler {
    fn drop(&mut self) {
        // SAFETY: PMIx is initialised, and this is never its own thread, so the call may wait. It fails only when the
        // server has gone, and the handler is then removed all the same.
        unsafe { self.client.native().PMIx_Deregister_event_handler(self.reference, None, ptr::null_mut()) };
    }
}

impl Client {
    /// Calls `handler` with each event that has one of `codes`, or with an empty list, any code.
    ///
    /// It runs on a thread of its own, in order of arrival, and may make any call of a client. Other handlers get the
    /// same events. PMIx keeps recent events, so it may get some from before it was registered.
    #[doc(alias = "PMIx_Register_event_handler")]
    pub fn on_event(&self, codes: &[Status], handler: impl FnMut(Event) + Send + 'static) -> Result<EventHandler> {
        let (native, mut arguments) = (self.native(), Arguments::default());
        let worker = Worker::start(native, handler)?;
        let token = ptr::without_provenance_mut::<c_void>(worker.token);
        let info = arguments.pointer_info(PMIX_EVENT_RETURN_OBJECT, PMIX_POINTER, token)?;
        let (count, codes) = (codes.len(), arguments.array(codes.iter().map(|code| code.0).collect()));
        // The blocking form would change PMIx's lists on this thread, while its own thread reads them.
        // SAFETY: PMIx is initialised, calls back only after a success, and `Pending` keeps the arguments until then.
        let pending = unsafe {
            Pending::start(native, "PMIx_Register_event_handler", arguments, |data| {
                native.PMIx_Register_event_handler(codes, count, info, 1, Some(deliver), Some(on_registered), data)
            })
        };
        Ok(EventHandler { reference: pending?.wait()?, _worker: worker, client: self.clone() })
    }

    /// Sends an event to the processes in `range`. Its code is usually a [`Status::application`].
    #[doc(alias = "PMIx_Notify_event")]
    pub fn notify(&self, status: Status, range: Range, details: &Info) -> Result<()> {
        if status == Status::LOST_CONNECTION {
            // PMIx would never call back.
            return Err(Error::invalid(status, "only PMIx itself reports a lost connection"));
        }
        let (native, mut arguments) = (self.native(), Arguments::default());
        let (source, (info, count)) = (arguments.array(vec![proc_to_c(self.me())?]), arguments.info(details)?);
        // PMIx 4 files the event on the caller's thread, with no lock of its own.
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _turn = ONE_AT_A_TIME.lock();
        // SAFETY: as in `on_event`.
        let pending = unsafe {
            Pending::start(native, "PMIx_Notify_event", arguments, |data| {
                native.PMIx_Notify_event(status.0, source, range as _, info, count, Some(on_done), data)
            })
        };
        pending?.wait().map(drop)
    }
}

/// # Safety
/// The arguments must be those of a `pmix_notification_fn_t`.
unsafe extern "C" fn deliver(
    _reference: usize,
    status: pmix_status_t,
    source: *const pmix_proc_t,
    info: *mut pmix_info_t,
    count: usize,
    _results: *mut pmix_info_t,
    _result_count: usize,
    done: pmix_event_notification_cbfunc_fn_t,
    data: *mut c_void,
) {
    let token_key = PMIX_EVENT_RETURN_OBJECT.to_string_lossy();
    // SAFETY: PMIx keeps the arguments valid until `done` is called, which happens once and last.
    unsafe {
        let token = elements(info, count)
            .iter()
            .rfind(|entry| i32::from(entry.value.type_) == PMIX_POINTER && text(entry.key.as_ptr()) == token_key);
        let queue = token.and_then(|entry| queues().get(&entry.value.data.ptr.addr()).cloned());
        if let Some((native, queue)) = queue {
            let mut info = native.read_info(info, count);
            info.entries.retain(|entry| entry.name != token_key && !entry.name.is_empty());
            let source = (!source.is_null()).then(|| proc_from_c(source));
            // This fails only if the handler has panicked.
            let _ = queue.send(Event { status: Status(status), source, info });
        }
        if let Some(done) = done {
            done(PMIX_SUCCESS, ptr::null_mut(), 0, None, ptr::null_mut(), data);
        }
    }
}
