//! The processes that ranks start. When a job fails, none of them is left running.

use std::fs;

use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions, WaitOptions};

pub struct Descendants {
    /// What tells the job's processes from children that `mpiexec` inherited, such as `tee` in `mpiexec > >(tee log)`.
    /// `None` if it inherited none.
    mark: Option<String>,
}

impl Descendants {
    /// Makes `mpiexec` the parent of every orphan of the job, all of which have `variable` in their environment.
    pub fn adopt(variable: String) -> Self {
        let adopted = Self::adopt_marked(variable);
        if has_children() { adopted } else { Self { mark: None } }
    }

    /// The same, for an `mpiexec` that is going to have other children too.
    pub fn adopt_marked(variable: String) -> Self {
        // Where this is denied, ranks and MPI processes still end; only their other children may stay.
        let _ = process::set_child_subreaper(Some(process::getpid()));
        Self { mark: Some(variable) }
    }

    /// Kills one generation after another: each is adopted when its parents die.
    pub fn kill_all(&self) {
        while has_children() {
            let mut generation = children();
            generation.retain(|&pid| self.includes(pid) && process::kill_process(pid, Signal::KILL).is_ok());
            if generation.is_empty() {
                return;
            }
            for pid in generation {
                let _ = process::waitpid(Some(pid), WaitOptions::empty());
            }
        }
    }

    fn includes(&self, pid: Pid) -> bool {
        let Some(mark) = &self.mark else { return true };
        let environment = fs::read(format!("/proc/{}/environ", pid.as_raw_nonzero())).unwrap_or_default();
        environment.split(|&byte| byte == 0).any(|variable| variable == mark.as_bytes())
    }
}

fn has_children() -> bool {
    exists(WaitId::All)
}

pub fn is_child(pid: Pid) -> bool {
    exists(WaitId::Pid(pid))
}

fn exists(children: WaitId<'_>) -> bool {
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    !matches!(process::waitid(children, peek), Err(Errno::CHILD))
}

/// Not every kernel has `/proc/PID/task/TID/children`, so this asks each process for its parent.
fn children() -> Vec<Pid> {
    let own = std::process::id().to_string();
    let as_child = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        (String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(1)? == own).then_some(pid)
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(as_child).collect()
}
