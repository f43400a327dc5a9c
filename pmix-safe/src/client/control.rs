//! Controlling jobs and allocations, monitoring, and logging.

use std::ptr;

use pmix_sys as sys;

use super::Request;
use crate::native::{Arguments, on_done, on_info};
use crate::{Client, Error, Info, Key, Proc, Result, Status, Value, keys};

/// What to ask of the scheduler, in [`Client::allocate`].
#[doc(alias = "pmix_alloc_directive_t")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(u8)]
pub enum Allocation {
    /// Resources apart from those that the caller has.
    New = sys::PMIX_ALLOC_NEW as u8,
    /// More time or resources for the caller's allocation.
    Extend = sys::PMIX_ALLOC_EXTEND as u8,
    /// To give some back, or lend them.
    Release = sys::PMIX_ALLOC_RELEASE as u8,
    /// To get back those that were lent.
    Reacquire = sys::PMIX_ALLOC_REAQUIRE as u8,
}

impl Client {
    /// Has the launcher act on `targets`, or with an empty list, on this job. The `JOB_CTRL_` [`keys`] say how, and
    /// [`keys::REGISTER_CLEANUP`] names files to remove. It returns what the launcher reports.
    #[doc(alias = "PMIx_Job_control")]
    pub fn control(&self, targets: &[Proc], directives: &Info) -> Result<Info> {
        self.start_control(targets, directives)?.wait()
    }

    /// Starts [`control`](Self::control).
    #[doc(alias = "PMIx_Job_control_nb")]
    pub fn start_control(&self, targets: &[Proc], directives: &Info) -> Result<Request<Info>> {
        let (native, mut arguments) = (self.native(), Arguments::default());
        // Launchers differ on an empty list: PRRTE takes it for every job that it runs.
        let (procs, proc_count) =
            if targets.is_empty() { arguments.procs(&[self.job()]) } else { arguments.procs(targets) }?;
        let (info, count) = arguments.info(not_empty(directives)?)?;
        // SAFETY: PMIx is initialised, calls back only after a success, and the request keeps the arguments until then.
        let request = unsafe {
            self.start("PMIx_Job_control_nb", arguments, |data| {
                native.PMIx_Job_control_nb(procs, proc_count, info, count, Some(on_info), data)
            })
        }?;
        Ok(request.map(|reply| Ok(reply.info)))
    }

    /// Sends a signal to every process of a job, on whichever node it runs. PRRTE 3.0 sends it to all its jobs.
    #[doc(alias = "PMIX_JOB_CTRL_SIGNAL")]
    pub fn signal(&self, namespace: &str, signal: i32) -> Result<()> {
        self.control(&[Proc::all(namespace)], &Info::new().with(keys::JOB_CTRL_SIGNAL, signal)).map(drop)
    }

    /// Kills `targets`, or with an empty list, this job.
    #[doc(alias = "PMIX_JOB_CTRL_KILL")]
    pub fn kill(&self, targets: &[Proc]) -> Result<()> {
        self.control(targets, &Info::new().with(keys::JOB_CTRL_KILL, true)).map(drop)
    }

    /// Asks the scheduler for what the `ALLOC_` [`keys`] describe, and returns what it grants.
    #[doc(alias = "PMIx_Allocation_request")]
    pub fn allocate(&self, what: Allocation, resources: &Info) -> Result<Info> {
        self.start_allocate(what, resources)?.wait()
    }

    /// Starts [`allocate`](Self::allocate).
    #[doc(alias = "PMIx_Allocation_request_nb")]
    pub fn start_allocate(&self, what: Allocation, resources: &Info) -> Result<Request<Info>> {
        let (native, mut arguments) = (self.native(), Arguments::default());
        let (info, count) = arguments.info(not_empty(resources)?)?;
        // SAFETY: as in `start_control`.
        let request = unsafe {
            self.start("PMIx_Allocation_request_nb", arguments, |data| {
                native.PMIx_Allocation_request_nb(what as u8, info, count, Some(on_info), data)
            })
        }?;
        Ok(request.map(|reply| Ok(reply.info)))
    }

    /// Has the launcher watch this process by [`keys::MONITOR_HEARTBEAT`] or [`keys::MONITOR_FILE`], and send its
    /// peers the event `alarm` when it stalls. The other `MONITOR_` keys are its directives. OpenPMIx sends its
    /// own `PMIX_MONITOR_` code in place of `alarm`.
    #[doc(alias = "PMIx_Process_monitor", alias = "PMIx_Process_monitor_nb")]
    pub fn start_monitor<T: Into<Value>>(
        &self,
        by: Key<'_, T>,
        value: impl Into<T>,
        alarm: Status,
        directives: &Info,
    ) -> Result<Request<Info>> {
        let (native, mut arguments) = (self.native(), Arguments::default());
        let ((monitor, _), (info, count)) =
            (arguments.info(&Info::new().with(by, value))?, arguments.info(directives)?);
        // SAFETY: as in `start_control`.
        let request = unsafe {
            self.start("PMIx_Process_monitor_nb", arguments, |data| {
                native.PMIx_Process_monitor_nb(monitor, alarm.0, info, count, Some(on_info), data)
            })
        }?;
        Ok(request.map(|reply| Ok(reply.info)))
    }

    /// Tells the [monitor](Self::start_monitor) that this process is alive.
    #[doc(alias = "PMIx_Heartbeat")]
    pub fn heartbeat(&self) -> Result<()> {
        let (native, mut arguments) = (self.native(), Arguments::default());
        let beat = arguments.pointer_info(sys::PMIX_SEND_HEARTBEAT, sys::PMIX_POINTER, ptr::null_mut::<()>())?;
        // SAFETY: PMIx is initialised. For a heartbeat, it reads only the key, and before it returns.
        native.check("PMIx_Process_monitor_nb", unsafe {
            native.PMIx_Process_monitor_nb(beat, sys::PMIX_SUCCESS, ptr::null(), 0, None, ptr::null_mut())
        })
    }

    /// Has the launcher write messages to the places that their `LOG_` [`keys`] name.
    #[doc(alias = "PMIx_Log")]
    pub fn log(&self, messages: &Info, directives: &Info) -> Result<()> {
        self.start_log(messages, directives)?.wait()
    }

    /// Starts [`log`](Self::log).
    #[doc(alias = "PMIx_Log_nb")]
    pub fn start_log(&self, messages: &Info, directives: &Info) -> Result<Request<()>> {
        let (native, mut arguments) = (self.native(), Arguments::default());
        let ((texts, text_count), (info, count)) = (arguments.info(not_empty(messages)?)?, arguments.info(directives)?);
        // SAFETY: as in `start_control`.
        let request = unsafe {
            self.start("PMIx_Log_nb", arguments, |data| {
                native.PMIx_Log_nb(texts, text_count, info, count, Some(on_done), data)
            })
        }?;
        Ok(request.map(|_| Ok(())))
    }
}

fn not_empty(info: &Info) -> Result<&Info> {
    if info.entries.is_empty() { Err(Error::invalid(info, "it must say what to do")) } else { Ok(info) }
}
