//! The client: initialising, counting and finalising. Each other chapter of the standard has a file of its own.

mod control;
mod events;
mod exchange;
mod group;
mod job;
mod publish;
mod query;
mod request;
mod spawn;
mod tool;
mod topology;

use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::{env, process, ptr};

use pmix_sys::{Library, PMIX_SUCCESS, pmix_proc_t, pmix_status_t};

pub use self::control::Allocation;
use self::events::Registered;
pub use self::events::{Event, EventHandler};
pub use self::exchange::Fence;
pub use self::group::Group;
pub use self::request::Request;
pub use self::spawn::App;
pub use self::tool::{Server, Tool};
use self::topology::Loan;
use crate::native::{Arguments, Native, proc_from_c, text};
use crate::{Error, Proc, Result};

/// What the clients of one initialisation share.
#[derive(Debug)]
struct Session {
    native: Native,
    me: Proc,
    loan: Loan,
    registered: Registered,
    is_tool: bool,
}

/// PMIx has one client state for the whole process. The lock keeps an initialisation from racing a finalisation.
enum State {
    Fresh,
    Open {
        session: Arc<Session>,
        clients: usize,
    },
    Closed,
    /// `PMIx_Init` has failed and yet counts as done. `PMIx_Finalize` would follow a null pointer, even if only the
    /// server was missing, and so might `PMIx_Init`.
    Broken(pmix_status_t),
    /// A tool has ended or failed to start. Either leaves global state that a new start would trip over.
    Spent,
}

fn state() -> MutexGuard<'static, State> {
    static STATE: Mutex<State> = Mutex::new(State::Fresh);
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn default_library() -> Result<&'static Library> {
    static LIBRARY: OnceLock<Library> = OnceLock::new();
    match LIBRARY.get() {
        Some(library) => Ok(library),
        None => Ok(Library::find().map(|found| LIBRARY.get_or_init(|| found))?),
    }
}

impl State {
    fn open(&mut self, native: Native, me: Proc, loan: Loan, is_tool: bool) -> Client {
        let session = Arc::new(Session { native, me, loan, registered: Registered::default(), is_tool });
        *self = Self::Open { session: Arc::clone(&session), clients: 1 };
        Client(session)
    }
}

/// A counted guard on this process's connection to its launcher. The first initialises PMIx, and dropping the last
/// finalises it. Clones are cheap, and any thread may use one.
///
/// A launcher takes a process that exits while a client is alive for one that has failed. A process can connect
/// again after its last client has gone, but a PMIx 5.0 server may then count it as dead and never finish a fence.
/// So keep one client for as long as more may be needed.
///
/// ```
#[doc = launched!()]
/// let client = pmix_safe::Client::init()?;
/// let second = client.clone();
/// drop(client);
/// assert!(second.me().rank < second.job_size()?);
/// # Ok::<(), pmix_safe::Error>(())
/// ```
#[derive(Debug)]
pub struct Client(Arc<Session>);

impl Client {
    /// Whether the environment says that a PMIx launcher started this process. It loads nothing.
    pub fn is_launched() -> bool {
        ["PMIX_NAMESPACE", "PMIX_RANK"].into_iter().all(|name| env::var_os(name).is_some_and(|value| !value.is_empty()))
    }

    /// Connects to the launcher, or joins the connection that exists.
    ///
    /// Without a launcher that answers, this is an error. PMIx by itself would go on as a job of one.
    ///
    /// PMIx cannot start without changing the environment. That is kept apart from [`mod@std::env`] on other threads,
    /// but not from `getenv` in C code, so connect before any thread runs such code.
    #[doc(alias = "PMIx_Init")]
    pub fn init() -> Result<Self> {
        if !Self::is_launched() {
            return Err(Error::NoLauncher);
        }
        // SAFETY: the table is as it was loaded, and the callers of `init_with` may use no other PMIx.
        unsafe { Self::init_with(default_library()?) }
    }

    /// Connects through a table that was loaded some other way. If a client exists, its table is used instead.
    ///
    /// # Safety
    /// Every client that the process ever makes must use the same PMIx, and each entry of the table must be that
    /// library's or keep its contract.
    pub unsafe fn init_with(library: &'static Library) -> Result<Self> {
        let native = Native(library);
        let mut state = state();
        let mut arguments = Arguments::default();
        let ((loan, info), count) = match &mut *state {
            State::Open { session, clients } => {
                *clients += 1;
                return Ok(Self(Arc::clone(session)));
            }
            _ if !Self::is_launched() => return Err(Error::NoLauncher),
            State::Broken(status) => return Err(native.error("PMIx_Init", *status)),
            State::Spent => return Err(Error::ToolNotAlone),
            State::Fresh => ((Loan::first(native), ptr::null_mut()), 0),
            State::Closed => (Loan::later(native, &mut arguments)?, 1),
        };
        settle_environment();
        let mut me = pmix_proc_t::default();
        // SAFETY: the name is writable, the array has `count` entries, and the lock keeps out `PMIx_Finalize`.
        let status = unsafe { native.PMIx_Init(&mut me, info, count) };
        if status != PMIX_SUCCESS {
            // SAFETY: the call has no preconditions.
            if unsafe { native.PMIx_Initialized() } != 0 {
                *state = State::Broken(status);
            }
            return Err(native.error("PMIx_Init", status));
        }
        // SAFETY: PMIx has filled in the name.
        Ok(state.open(native, unsafe { proc_from_c(&me) }, loan, false))
    }

    /// Drops this client. If it is the last, the result is that of finalising, which `drop` cannot report.
    #[doc(alias = "PMIx_Finalize")]
    pub fn finalize(self) -> Result<()> {
        let this = ManuallyDrop::new(self);
        // SAFETY: `this` is neither used nor dropped again.
        release(&*unsafe { ptr::read(&this.0) })
    }

    /// This process.
    pub fn me(&self) -> &Proc {
        &self.0.me
    }

    /// Asks the launcher to end `procs` with exit code `code`, or with an empty list, this job. It may return even so.
    #[doc(alias = "PMIx_Abort")]
    pub fn abort_procs(&self, procs: &[Proc], code: i32, message: &str) -> Result<()> {
        let mut arguments = Arguments::default();
        let (procs, count) = arguments.procs(procs)?;
        let message = arguments.string(message.replace('\0', "\u{fffd}"))?;
        // SAFETY: PMIx is initialised, and the arguments outlive the call.
        self.native().check("PMIx_Abort", unsafe { self.native().PMIx_Abort(code, message, procs, count) })
    }

    /// Ends the whole job with exit code `code`. This process exits even if the launcher does not answer.
    pub fn abort(&self, code: i32, message: &str) -> ! {
        if let Err(error) = self.abort_procs(&[], code, message) {
            use std::io::Write;
            // Nobody else will show the message, and there is nowhere to report a failure to write it.
            let _ = writeln!(std::io::stderr(), "{message} ({error})");
        }
        process::exit(code)
    }

    /// The library's name and version, such as `OpenPMIx 4.2.2`, and details after it.
    #[doc(alias = "PMIx_Get_version")]
    pub fn version(&self) -> String {
        // SAFETY: the call returns a static string.
        unsafe { text(self.native().PMIx_Get_version()) }
    }

    /// The function table, for what this crate does not wrap. PMIx stays initialised while this client lives.
    ///
    /// ```
    #[doc = launched!()]
    /// let client = pmix_safe::Client::init()?;
    /// // SAFETY: this is the function's signature, and it returns a static string.
    /// let name = unsafe {
    ///     type ScopeString = unsafe extern "C" fn(u8) -> *const std::ffi::c_char;
    ///     std::ffi::CStr::from_ptr(client.library().symbol::<ScopeString>("PMIx_Scope_string")?(1))
    /// };
    /// assert!(name.to_string_lossy().contains("LOCAL"));
    /// # Ok::<(), pmix_safe::Error>(())
    /// ```
    pub fn library(&self) -> &'static Library {
        self.native().0
    }

    fn native(&self) -> Native {
        self.0.native
    }
}

impl Clone for Client {
    fn clone(&self) -> Self {
        if let State::Open { clients, .. } = &mut *state() {
            *clients += 1;
        }
        Self(Arc::clone(&self.0))
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // Nothing can be done about a failure here; `finalize` reports it.
        let _ = release(&self.0);
    }
}

/// Makes the changes to the environment that `PMIx_Init` would make, so that it finds none left to make.
fn settle_environment() {
    // SAFETY: PMIx would write the same a moment later, past the lock that keeps out Rust's readers on other threads.
    // Its own thread is not running. Nothing can keep out a `getenv` in other C code, as `Client::init` says.
    unsafe {
        if let (Some(mode), None) = (env::var_os("PMIX_SECURITY_MODE"), env::var_os("PMIX_MCA_psec")) {
            env::set_var("PMIX_MCA_psec", mode);
        }
        // PMIx reports this one value as an error, and removes any other.
        if env::var_os("PMIX_MCA_ptl").is_some_and(|transport| transport != "usock") {
            env::remove_var("PMIX_MCA_ptl");
        }
    }
}

/// Gives up one client's count.
fn release(session: &Session) -> Result<()> {
    let (native, mut state) = (session.native, state());
    if let State::Open { clients: clients @ 2.., .. } = &mut *state {
        *clients -= 1;
        return Ok(());
    }
    if session.is_tool {
        *state = State::Spent;
        // SAFETY: this was the last client, and the lock keeps out new ones.
        return unsafe { tool::finalize(session) };
    }
    *state = State::Closed;
    // SAFETY: this was the last client, and the lock keeps out new ones.
    native.check("PMIx_Finalize", unsafe { native.PMIx_Finalize(ptr::null(), 0) })
}
