//! Events. PMIx's thread only copies each into a queue, so no user code can block it or unwind into it.
//!
//! PMIx frees a handler that is deregistered even while an event is passing through it, and then reads it. So each
//! code is registered once, until PMIx is finalised, and handlers come and go on this side.

use std::collections::HashSet;
use std::ffi::c_void;
use std::ptr;
use std::sync::mpsc::{self, Sender};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle, ThreadId};

use pmix_sys::{PMIX_SUCCESS, pmix_event_notification_cbfunc_fn_t, pmix_info_t, pmix_proc_t, pmix_status_t};

use crate::native::{Arguments, Native, Pending, on_done, on_registered, proc_from_c, proc_to_c};
use crate::{Client, Error, Info, Proc, Range, Result, Status, keys};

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

/// The codes that PMIx reports to us, where `None` is all. Its lock also keeps `notify` from racing a registration or
/// itself, since PMIx 4 runs that on the caller's thread.
pub(super) type Registered = Mutex<HashSet<Option<Status>>>;

/// The way to one handler's thread.
struct Queue {
    thread: ThreadId,
    codes: Vec<Option<Status>>,
    native: Native,
    sender: Sender<Event>,
}

fn queues() -> MutexGuard<'static, Vec<Queue>> {
    static QUEUES: Mutex<Vec<Queue>> = Mutex::new(Vec::new());
    QUEUES.lock().unwrap_or_else(PoisonError::into_inner)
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
    thread: Option<JoinHandle<()>>,
    _client: Client,
}

impl Drop for EventHandler {
    fn drop(&mut self) {
        let Some(thread) = self.thread.take() else { return };
        let id = thread.thread().id();
        queues().retain(|queue| queue.thread != id);
        if id != thread::current().id() {
            // The panic hook has already reported a handler that panicked.
            let _ = thread.join();
        }
    }
}

impl Client {
    /// Calls `handler` with each event that has one of `codes`, or with an empty list, any code.
    ///
    /// It runs on a thread of its own, in order of arrival, and may make any call of a client. Other handlers get the
    /// same events. PMIx keeps recent events, so the first handler of a code may get some from before its time.
    #[doc(alias = "PMIx_Register_event_handler")]
    pub fn on_event(&self, codes: &[Status], handler: impl FnMut(Event) + Send + 'static) -> Result<EventHandler> {
        let codes = if codes.is_empty() { vec![None] } else { codes.iter().copied().map(Some).collect() };
        let (sender, events) = mpsc::channel();
        let thread = thread::Builder::new().name("pmix-events".into());
        let thread = thread.spawn(|| events.into_iter().for_each(handler)).map_err(Error::Thread)?;
        queues().push(Queue { thread: thread.thread().id(), codes: codes.clone(), native: self.native(), sender });
        let handler = EventHandler { thread: Some(thread), _client: self.clone() };
        codes.into_iter().try_for_each(|code| self.register(code)).map(|()| handler)
    }

    fn register(&self, code: Option<Status>) -> Result<()> {
        let mut registered = self.0.registered.lock().unwrap_or_else(PoisonError::into_inner);
        if registered.contains(&code) {
            return Ok(());
        }
        let (native, mut arguments) = (self.native(), Arguments::default());
        let (codes, count) = (arguments.array(code.iter().map(|code| code.0).collect()), code.iter().len());
        let deliver = if code.is_some() { deliver::<true> } else { deliver::<false> };
        // The blocking form would change PMIx's lists on this thread, while its own thread reads them.
        // SAFETY: PMIx is initialised, calls back only after a success, and `Pending` keeps the arguments until then.
        let pending = unsafe {
            Pending::start(native, "PMIx_Register_event_handler", arguments, |data| {
                native.PMIx_Register_event_handler(
                    codes,
                    count,
                    ptr::null_mut(),
                    0,
                    Some(deliver),
                    Some(on_registered),
                    data,
                )
            })
        };
        pending?.wait()?;
        registered.insert(code);
        Ok(())
    }

    /// Sends an event to the processes in `range`. Its code is usually a [`Status::application`].
    #[doc(alias = "PMIx_Notify_event")]
    pub fn notify(&self, status: Status, range: Range, details: &Info) -> Result<()> {
        if status == Status::LOST_CONNECTION {
            // PMIx would never call back.
            return Err(Error::invalid(status, "only PMIx itself reports a lost connection"));
        }
        if range == Range::Custom && details.get(keys::EVENT_CUSTOM_RANGE)?.is_none() {
            return Err(Error::invalid(range, "it needs keys::EVENT_CUSTOM_RANGE among the details"));
        }
        let (native, mut arguments) = (self.native(), Arguments::default());
        let (source, (info, count)) = (arguments.array(vec![proc_to_c(self.me())?]), arguments.info(details)?);
        let _turn = self.0.registered.lock();
        // SAFETY: as in `register`.
        let pending = unsafe {
            Pending::start(native, "PMIx_Notify_event", arguments, |data| {
                native.PMIx_Notify_event(status.0, source, range as _, info, count, Some(on_done), data)
            })
        };
        pending?.wait().map(drop)
    }
}

/// `BY_CODE` tells the registration of one code from that of all.
///
/// # Safety
/// The arguments must be those of a `pmix_notification_fn_t`.
unsafe extern "C" fn deliver<const BY_CODE: bool>(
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
    let code = BY_CODE.then_some(Status(status));
    // SAFETY: PMIx keeps the arguments valid until `done` is called, which happens once and last.
    unsafe {
        for queue in queues().iter().filter(|queue| queue.codes.contains(&code)) {
            let mut info = queue.native.read_info(info, count);
            info.entries.retain(|entry| !entry.name.is_empty());
            let source = (!source.is_null()).then(|| proc_from_c(source));
            // This fails only if the handler has panicked.
            let _ = queue.sender.send(Event { status: Status(status), source, info });
        }
        if let Some(done) = done {
            done(PMIX_SUCCESS, ptr::null_mut(), 0, None, ptr::null_mut(), data);
        }
    }
}
