//! Tools: processes that no launcher started, and that attach to one.

use std::ops::Deref;
use std::path::PathBuf;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use pmix_sys::{PMIX_ERR_UNREACH, pmix_proc_t};

use super::topology::Loan;
use super::{Session, State, default_library, settle_environment, state};
use crate::native::{Arguments, Native, elements, free_later, proc_from_c, proc_to_c};
use crate::{Client, Error, Info, Proc, Result, keys};

/// How to find a launcher's server. The first three are looked for in the temporary folder.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Server {
    /// The one that this user runs on this node. It is an error if there are several.
    Only,
    /// The one with this process id, such as that of `prterun`.
    Pid(u32),
    /// The one with this namespace.
    Namespace(String),
    /// The one with this URI, as `prterun --report-uri` writes it.
    Uri(String),
    /// The one that wrote this contact file.
    File(PathBuf),
}

impl Server {
    /// The directives that choose this server, to which others can be added.
    pub fn directives(&self) -> Result<Info> {
        let info = Info::new();
        Ok(match self {
            Self::Only => info.with(keys::CONNECT_TO_SYSTEM, false),
            Self::Pid(pid) => info.with(keys::SERVER_PIDINFO, pid.cast_signed()),
            Self::Namespace(name) => info.with(keys::SERVER_NSPACE, name),
            Self::Uri(uri) if uri.starts_with("file:") => return Err(Error::invalid(uri, "give it as Server::File")),
            Self::Uri(uri) => info.with(keys::SERVER_URI, uri),
            // PMIx would wait for the file, and when it attaches, would do so for ever.
            Self::File(path) if !path.is_file() => return Err(Error::invalid(path, "there is no such contact file")),
            Self::File(path) => {
                let path = path.to_str().ok_or_else(|| Error::invalid(path, "it is not UTF-8"))?;
                info.with(keys::TOOL_ATTACHMENT_FILE, path)
            }
        })
    }
}

/// A debugger, monitor or workflow manager. It dereferences to a [`Client`], whose calls go to its current server.
///
/// PMIx lets a process start as a tool once, and only if it has not been a client, even if that start fails. To try
/// several servers, start [`detached`](Self::detached) and [`attach`](Self::attach) to each.
///
/// ```no_run
/// use pmix_safe::{Info, Server, Tool, keys};
///
/// let tool = Tool::connect(&Server::Only)?;
/// for job in tool.query(keys::QUERY_NAMESPACES, &Info::new())? {
///     println!("{job} is running");
/// }
/// # Ok::<(), pmix_safe::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Tool {
    client: Client,
    /// PMIx keeps the last URI, and prefers it to any other way of finding a server.
    has_given_uri: Arc<AtomicBool>,
}

impl Tool {
    /// Starts as a tool of `server`.
    pub fn connect(server: &Server) -> Result<Self> {
        Self::init(&server.directives()?)
    }

    /// Starts as a tool of no server.
    pub fn detached() -> Result<Self> {
        Self::init(&Info::new().with(keys::TOOL_DO_NOT_CONNECT, true))
    }

    /// Starts with any directives. It changes the environment, as [`Client::init`] does.
    #[doc(alias = "PMIx_tool_init")]
    pub fn init(directives: &Info) -> Result<Self> {
        let (native, mut arguments) = (Native(default_library()?), Arguments::default());
        let (info, count) = arguments.info(directives)?;
        let mut state = state();
        if !matches!(*state, State::Fresh) {
            return Err(Error::ToolNotAlone);
        }
        *state = State::Spent;
        let (loan, mut me) = (Loan::first(native), pmix_proc_t::default());
        settle_environment();
        // SAFETY: the name is writable, the array has `count` entries, and the lock keeps out any other start.
        native.check("PMIx_tool_init", unsafe { native.PMIx_tool_init(&mut me, info, count) })?;
        // SAFETY: PMIx has filled in the name.
        let client = state.open(native, unsafe { proc_from_c(&me) }, loan, true);
        let is_uri = |(name, _): (&str, _)| [keys::SERVER_URI, keys::TCP_URI].iter().any(|key| key.name() == name);
        let tool = Self { client, has_given_uri: Arc::new(directives.iter().any(is_uri).into()) };
        // Dropping the tool takes this lock.
        drop(state);
        tool.keep_first_server().map(|()| tool)
    }

    /// PMIx 4's `PMIx_tool_finalize` frees the server that `PMIx_tool_init` connected to, and then reads it. Making a
    /// server the current one again counts one more reference to it.
    fn keep_first_server(&self) -> Result<()> {
        let native = self.native();
        let Some(server) = self.servers()?.pop() else { return Ok(()) };
        // SAFETY: PMIx is initialised as a tool, and the names outlive the calls.
        [proc_to_c(self.me())?, proc_to_c(&server)?].iter().try_for_each(|name| unsafe {
            native.check("PMIx_tool_set_server", native.PMIx_tool_set_server(name, ptr::null_mut(), 0))
        })
    }

    /// Connects to one more server, makes it the current one, and returns its name.
    #[doc(alias = "PMIx_tool_attach_to_server")]
    pub fn attach(&self, server: &Server) -> Result<Proc> {
        let (native, mut arguments) = (self.native(), Arguments::default());
        // With `PMIX_PRIMARY_SERVER`, PMIx 4 would count one reference too few, and free the connection twice.
        let (info, count) = arguments.info(&server.directives()?)?;
        let is_uri = matches!(server, Server::Uri(_));
        if self.has_given_uri.fetch_or(is_uri, Relaxed) && !is_uri {
            return Err(Error::invalid(server, "once a tool has named a server by URI, it must name every server so"));
        }
        let mut name = pmix_proc_t::default();
        // SAFETY: PMIx is initialised as a tool, and the arguments outlive the call, which fills in the name.
        let name = unsafe {
            let status = native.PMIx_tool_attach_to_server(ptr::null_mut(), &mut name, info, count);
            native.check("PMIx_tool_attach_to_server", status).map(|()| proc_from_c(&name))
        }?;
        self.set_server(&name).map(|()| name)
    }

    /// The servers that this tool is connected to, the current one first.
    #[doc(alias = "PMIx_tool_get_servers")]
    pub fn servers(&self) -> Result<Vec<Proc>> {
        servers(&self.client.0)
    }

    /// Makes one of the [`servers`](Self::servers) the current one.
    #[doc(alias = "PMIx_tool_set_server")]
    pub fn set_server(&self, server: &Proc) -> Result<()> {
        let (native, server) = (self.native(), self.connected(server)?);
        // SAFETY: PMIx is initialised as a tool, and the name outlives the call.
        native.check("PMIx_tool_set_server", unsafe { native.PMIx_tool_set_server(&server, ptr::null_mut(), 0) })
    }

    /// Leaves one of the [`servers`](Self::servers). If it was the current one, another becomes so, if there is one.
    #[doc(alias = "PMIx_tool_disconnect")]
    pub fn detach(&self, server: &Proc) -> Result<()> {
        let (native, server) = (self.native(), self.connected(server)?);
        // SAFETY: as in `set_server`.
        native.check("PMIx_tool_disconnect", unsafe { native.PMIx_tool_disconnect(&server) })?;
        self.servers()?.first().map_or(Ok(()), |next| self.set_server(next))
    }

    /// As [`Client::finalize`].
    #[doc(alias = "PMIx_tool_finalize")]
    pub fn finalize(self) -> Result<()> {
        self.client.finalize()
    }

    /// PMIx would take the tool's own name too, and then free its own state twice.
    fn connected(&self, server: &Proc) -> Result<pmix_proc_t> {
        if !self.servers()?.contains(server) {
            return Err(Error::invalid(server, "it is not among `Tool::servers`; attach to it first"));
        }
        proc_to_c(server)
    }
}

impl Deref for Tool {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

fn servers(session: &Session) -> Result<Vec<Proc>> {
    let (native, mut procs, mut count) = (session.native, ptr::null_mut(), 0);
    // SAFETY: PMIx is initialised as a tool. The array is null or ours, and has `count` names.
    unsafe {
        let status = native.PMIx_tool_get_servers(&mut procs, &mut count);
        let _block = free_later(procs);
        // This is how PMIx says that there is none.
        if status != PMIX_ERR_UNREACH {
            native.check("PMIx_tool_get_servers", status)?;
        }
        // A tool that started detached is listed as its own server.
        let servers = elements(procs, count).iter().map(|proc| proc_from_c(proc));
        Ok(servers.filter(|server| !["", &session.me.namespace].contains(&&*server.namespace)).collect())
    }
}

/// With no server there is nobody to tell, and PMIx would use memory that it has freed. It is left as it is then.
///
/// # Safety
/// The session must be a tool's, and must not be used again.
pub(super) unsafe fn finalize(session: &Session) -> Result<()> {
    if servers(session)?.is_empty() {
        return Ok(());
    }
    // SAFETY: the caller vouches that this is the end.
    session.native.check("PMIx_tool_finalize", unsafe { session.native.PMIx_tool_finalize() })
}
