//! Starting jobs, and connecting them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, PathBuf};

use pmix_sys::{pmix_app_t, pmix_info_t, pmix_nspace_t, pmix_proc_t, pmix_status_t};

use crate::native::{Arguments, text};
use crate::{Client, Error, Info, Proc, Result};

/// One program of a job that [`Client::spawn`] starts.
///
/// ```
#[doc = launched!()]
/// use pmix_safe::{App, Client, Info};
///
/// let client = Client::init()?;
/// let workers = App::new("sh").args(["-c", "test $ROLE = worker"]).env("ROLE", "worker").count(2);
/// let job = client.spawn(&[workers], &Info::new())?;
/// assert_ne!(job, client.job());
/// # Ok::<(), pmix_safe::Error>(())
/// ```
#[doc(alias = "pmix_app_t")]
#[derive(Clone, Debug)]
#[must_use]
pub struct App {
    /// Starts with the program. PMIx reallocates a list that does not.
    argv: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    folder: PathBuf,
    count: u32,
    directives: Info,
}

impl App {
    /// One process of `program`, which the launcher looks for, in this process's working folder.
    pub fn new(program: impl Into<OsString>) -> Self {
        Self { argv: vec![program.into()], env: Vec::new(), folder: ".".into(), count: 1, directives: Info::new() }
    }

    /// Adds arguments.
    pub fn args(mut self, arguments: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.argv.extend(arguments.into_iter().map(Into::into));
        self
    }

    /// Adds a variable to the environment that the launcher gives.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Sets the working folder.
    pub fn current_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), ..self }
    }

    /// Sets how many processes run the program.
    pub fn count(self, count: u32) -> Self {
        Self { count, ..self }
    }

    /// Sets the directives for this program alone, such as [`keys::HOST`](crate::keys::HOST).
    pub fn directives(self, directives: Info) -> Self {
        Self { directives, ..self }
    }

    fn to_c(&self, arguments: &mut Arguments) -> Result<pmix_app_t> {
        let program = &self.argv[0];
        if program.is_empty() {
            return Err(Error::invalid(program, "a program must have a name"));
        }
        let count = i32::try_from(self.count).ok().filter(|&count| count > 0);
        let maxprocs = count.ok_or_else(|| Error::invalid(self.count, "a count is from 1 to 2147483647"))?;
        if let Some((name, _)) = self.env.iter().find(|(name, _)| name.is_empty() || name.as_bytes().contains(&b'=')) {
            return Err(Error::invalid(name, "a variable's name must not be empty or hold `=`"));
        }
        let folder = path::absolute(&self.folder)
            .map_err(|_| Error::invalid(&self.folder, "it has no absolute path; give one to `current_dir`"))?;
        let (info, ninfo) = arguments.info(&self.directives)?;
        Ok(pmix_app_t {
            cmd: arguments.string(program.as_bytes())?,
            argv: arguments.strings(self.argv.iter().map(|argument| argument.as_bytes()))?,
            env: arguments
                .strings(self.env.iter().map(|(name, value)| [name.as_bytes(), value.as_bytes()].join(&b'=')))?,
            cwd: arguments.string(OsStr::as_bytes(folder.as_ref()))?,
            maxprocs,
            info,
            ninfo,
        })
    }
}

type Collective = unsafe extern "C" fn(*const pmix_proc_t, usize, *const pmix_info_t, usize) -> pmix_status_t;

impl Client {
    /// Starts a job, and returns the name of all its processes. They find this one under
    /// [`keys::PARENT_ID`](crate::keys::PARENT_ID).
    #[doc(alias = "PMIx_Spawn")]
    pub fn spawn(&self, apps: &[App], directives: &Info) -> Result<Proc> {
        if apps.is_empty() {
            return Err(Error::invalid(apps, "a job must have a program"));
        }
        let (native, mut arguments) = (self.native(), Arguments::default());
        let mut apps = apps.iter().map(|app| app.to_c(&mut arguments)).collect::<Result<Vec<_>>>()?;
        let (info, count) = arguments.info(directives)?;
        let mut namespace: pmix_nspace_t = [0; size_of::<pmix_nspace_t>()];
        // SAFETY: PMIx is initialised, and the arguments outlive the call. It would allocate into an app that lacked
        // a folder or the program in `argv[0]`, but each has both.
        unsafe {
            let status = native.PMIx_Spawn(info, count, apps.as_mut_ptr(), apps.len(), namespace.as_mut_ptr());
            native.check("PMIx_Spawn", status).map(|()| Proc::all(text(namespace.as_ptr())))
        }
    }

    /// Joins `procs`, so that each can read the others' job data and hears of their failures.
    ///
    /// It waits for all of them, and all must give the same list, with this process in it.
    #[doc(alias = "PMIx_Connect")]
    pub fn connect(&self, procs: &[Proc], directives: &Info) -> Result<()> {
        self.collective("PMIx_Connect", self.native().PMIx_Connect, procs, directives)
    }

    /// Undoes a [`connect`](Self::connect) of the same list, and waits likewise.
    ///
    /// It is not left to `Drop`, since that would wait for other processes. Finalising ends a connection too.
    #[doc(alias = "PMIx_Disconnect")]
    pub fn disconnect(&self, procs: &[Proc], directives: &Info) -> Result<()> {
        self.collective("PMIx_Disconnect", self.native().PMIx_Disconnect, procs, directives)
    }

    fn collective(&self, call: &'static str, function: Collective, procs: &[Proc], directives: &Info) -> Result<()> {
        if !procs.contains(self.me()) && !procs.contains(&self.job()) {
            return Err(Error::invalid(procs, "the list must include this process or its job"));
        }
        let mut arguments = Arguments::default();
        let ((procs, proc_count), (info, info_count)) = (arguments.procs(procs)?, arguments.info(directives)?);
        // SAFETY: PMIx is initialised, and the arguments outlive the call.
        self.native().check(call, unsafe { function(procs, proc_count, info, info_count) })
    }
}
