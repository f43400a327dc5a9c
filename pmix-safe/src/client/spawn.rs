//! Starting jobs, and connecting them.

use std::ffi::{OsStr, OsString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, PathBuf};

use pmix_sys::{PMIX_ERR_NOT_FOUND, pmix_app_t, pmix_info_t, pmix_op_cbfunc_t, pmix_proc_t, pmix_status_t};

use super::Request;
use crate::native::{Arguments, on_done, on_spawned};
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

type Collective = unsafe extern "C" fn(
    *const pmix_proc_t,
    usize,
    *const pmix_info_t,
    usize,
    pmix_op_cbfunc_t,
    *mut c_void,
) -> pmix_status_t;

impl Client {
    /// Starts a job, and returns the name of all its processes. They find this one under
    /// [`keys::PARENT_ID`](crate::keys::PARENT_ID).
    #[doc(alias = "PMIx_Spawn")]
    pub fn spawn(&self, apps: &[App], directives: &Info) -> Result<Proc> {
        self.start_spawn(apps, directives)?.wait()
    }

    /// Starts [`spawn`](Self::spawn).
    #[doc(alias = "PMIx_Spawn_nb")]
    pub fn start_spawn(&self, apps: &[App], directives: &Info) -> Result<Request<Proc>> {
        if apps.is_empty() {
            return Err(Error::invalid(apps, "a job must have a program"));
        }
        let (native, mut arguments) = (self.native(), Arguments::default());
        let programs = apps.iter().map(|app| app.to_c(&mut arguments)).collect::<Result<Vec<_>>>()?;
        let (programs, (info, count)) = (arguments.array(programs), arguments.info(directives)?);
        // SAFETY: PMIx is initialised, calls back only after a success, and the request keeps the arguments until then.
        // It would allocate into an app that lacked a folder or the program in `argv[0]`, but each has both.
        let request = unsafe {
            self.start("PMIx_Spawn_nb", arguments, |data| {
                native.PMIx_Spawn_nb(info, count, programs, apps.len(), Some(on_spawned), data)
            })
        }?;
        Ok(request.map(move |reply| reply.proc.ok_or_else(|| native.error("PMIx_Spawn_nb", PMIX_ERR_NOT_FOUND))))
    }

    /// Joins `procs`, so that each can read the others' job data and hears of their failures.
    ///
    /// It waits for all of them, and all must give the same list, with this process in it.
    #[doc(alias = "PMIx_Connect")]
    pub fn connect(&self, procs: &[Proc], directives: &Info) -> Result<()> {
        self.start_connect(procs, directives)?.wait()
    }

    /// Starts [`connect`](Self::connect).
    #[doc(alias = "PMIx_Connect_nb")]
    pub fn start_connect(&self, procs: &[Proc], directives: &Info) -> Result<Request<()>> {
        self.collective("PMIx_Connect_nb", self.native().PMIx_Connect_nb, procs, directives)
    }

    /// Undoes a [`connect`](Self::connect) of the same list, and waits likewise.
    ///
    /// It is not left to `Drop`, since that would wait for other processes. Finalising ends a connection too.
    #[doc(alias = "PMIx_Disconnect")]
    pub fn disconnect(&self, procs: &[Proc], directives: &Info) -> Result<()> {
        self.start_disconnect(procs, directives)?.wait()
    }

    /// Starts [`disconnect`](Self::disconnect).
    #[doc(alias = "PMIx_Disconnect_nb")]
    pub fn start_disconnect(&self, procs: &[Proc], directives: &Info) -> Result<Request<()>> {
        self.collective("PMIx_Disconnect_nb", self.native().PMIx_Disconnect_nb, procs, directives)
    }

    fn collective(
        &self,
        call: &'static str,
        function: Collective,
        procs: &[Proc],
        directives: &Info,
    ) -> Result<Request<()>> {
        self.check_among(procs)?;
        let mut arguments = Arguments::default();
        let ((procs, proc_count), (info, info_count)) = (arguments.procs(procs)?, arguments.info(directives)?);
        // SAFETY: as in `start_spawn`.
        let request = unsafe {
            self.start(call, arguments, |data| function(procs, proc_count, info, info_count, Some(on_done), data))
        }?;
        Ok(request.map(|_| Ok(())))
    }
}
