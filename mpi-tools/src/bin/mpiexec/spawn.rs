//! Starts one process the way `posix_spawn` does, on the parent's memory, with the steps that it does not offer.

use std::convert::Infallible;
use std::ffi::{CString, c_char, c_int, c_void};
use std::os::fd::BorrowedFd;
use std::{io, ptr};

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{self, Pid, Resource, Signal, WaitOptions};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};
use rustix::thread::{CpuSet, sched_setaffinity};

use crate::descriptors::Descriptors;
use crate::program::Program;
use crate::signals::Mask;

/// What a process is to `mpiexec`.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// It is killed when `mpiexec` ends.
    Rank,
    /// It is asked to end then, and has ranks to end first.
    Agent,
    /// As an agent, and with no terminal: a Ctrl-C must reach the ranks, and not cut the way to them. A question that it
    /// would ask there fails at once.
    Launcher,
}

/// What differs between the ranks of one program.
pub struct Particulars<'a> {
    pub role: Role,
    /// They follow the program's environment.
    pub variables: &'a [CString],
    /// `None` inherits that of `mpiexec`.
    pub stdin: Option<BorrowedFd<'a>>,
    pub stdout: BorrowedFd<'a>,
    pub stderr: BorrowedFd<'a>,
    /// One more that it keeps, under the same number.
    pub inherited: Option<BorrowedFd<'a>>,
    pub cpus: Option<CpuSet>,
}

pub enum Failure {
    /// No process could be made.
    Clone(io::Error),
    /// The process could not become the program.
    Exec(io::Error),
}

/// Starts the ranks of one program.
pub struct Spawner<'a> {
    program: &'a Program,
    descriptors: &'a Descriptors,
    mask: &'a Mask,
    parent: Pid,
    arguments: Vec<*const c_char>,
    /// The program's variables, and then those of the rank that is being started.
    environment: Vec<*const c_char>,
}

struct Attempt<'a> {
    spawner: &'a Spawner<'a>,
    particulars: &'a Particulars<'a>,
    error: Option<io::Error>,
}

impl<'a> Spawner<'a> {
    pub fn new(program: &'a Program, descriptors: &'a Descriptors, mask: &'a Mask) -> Self {
        let pointers = |texts: &'a [CString]| texts.iter().map(|text| text.as_ptr()).chain([ptr::null()]);
        let arguments = pointers(&program.arguments).collect();
        let environment = pointers(&program.environment).collect();
        Self { program, descriptors, mask, parent: process::getpid(), arguments, environment }
    }

    /// The process is killed when the calling thread ends, so call this on the main one.
    pub fn spawn(&mut self, particulars: &Particulars<'_>) -> Result<Pid, Failure> {
        self.environment.truncate(self.program.environment.len());
        self.environment.extend(particulars.variables.iter().map(|text| text.as_ptr()).chain([ptr::null()]));
        // For a script with no `#!` line, `execvpe` copies the argument pointers to the stack.
        let mut stack = Vec::<u128>::with_capacity(4096 + self.arguments.len());
        let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
        let mut attempt = Attempt { spawner: self, particulars, error: None };
        let share_table = if self.descriptors.fence.is_some() { libc::CLONE_FILES } else { 0 };
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | share_table | libc::SIGCHLD;
        // SAFETY: `CLONE_VFORK` suspends this thread until the child has called `exec` or exited, so the child has the
        // stack, `attempt` and this thread's `errno` to itself. It neither allocates, locks nor unwinds, and `mpiexec`
        // has no handler for an asynchronous signal that could run in it.
        let pid = unsafe { libc::clone(child, top.cast(), flags, (&raw mut attempt).cast()) };
        let pid = Pid::from_raw(pid.max(0)).ok_or_else(|| Failure::Clone(io::Error::last_os_error()))?;
        let Some(error) = attempt.error else { return Ok(pid) };
        let _ = process::waitpid(Some(pid), WaitOptions::empty());
        Err(Failure::Exec(error))
    }

    fn become_rank(&self, particulars: &Particulars<'_>) -> io::Result<Infallible> {
        if let Some(fence) = self.descriptors.fence {
            // SAFETY: This gives the child a table of its own before it closes anything, so the parent loses nothing.
            if unsafe { libc::syscall(libc::SYS_close_range, fence, u32::MAX, libc::CLOSE_RANGE_UNSHARE) } != 0 {
                return Err(io::Error::last_os_error());
            }
        }
        process::set_parent_process_death_signal(Some(if particulars.role == Role::Rank {
            Signal::KILL
        } else {
            Signal::TERM
        }))?;
        if process::getppid() != Some(self.parent) {
            return Err(io::Error::from_raw_os_error(libc::ESRCH));
        }
        if particulars.role == Role::Launcher {
            process::setsid()?;
        }
        particulars.inherited.map(|file| fcntl_setfd(file, FdFlags::empty())).transpose()?;
        particulars.stdin.map(dup2_stdin).transpose()?;
        dup2_stdout(particulars.stdout)?;
        dup2_stderr(particulars.stderr)?;
        self.program.directory.as_deref().map(process::chdir).transpose()?;
        process::setrlimit(Resource::Nofile, self.descriptors.original_limit)?;
        if let Some(cpus) = &particulars.cpus {
            // Some sandboxes deny this, and a rank is still correct unbound.
            let _ = sched_setaffinity(None, cpus);
        }
        self.mask.restore_for_child();
        // SAFETY: Both arrays end with a null pointer, and point to strings that `program` and `particulars` keep.
        unsafe { libc::execvpe(self.program.path.as_ptr(), self.arguments.as_ptr(), self.environment.as_ptr()) };
        Err(io::Error::last_os_error())
    }
}

extern "C" fn child(attempt: *mut c_void) -> c_int {
    // SAFETY: `spawn` passes its `Attempt`, and is suspended while this runs.
    let attempt = unsafe { &mut *attempt.cast::<Attempt<'_>>() };
    let Err(error) = attempt.spawner.become_rank(attempt.particulars);
    attempt.error = Some(error);
    crate::verdict::CANNOT_RUN.into()
}
