//! Reaches a Keel `mpiexec` that has handed this job to another launcher.

use std::fs;

use mpi_base::report;
use rustix::process::{Pid, Signal, getpid, kill_process};

fn parent_of(process: Pid) -> Option<Pid> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    Pid::from_raw(status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()?)
}

/// Has that `mpiexec` end its launcher, if it runs on this host. `prterun` would wait for ever for a host that is cut
/// off. The launcher is the ancestor whose environment names its own parent as `MPIEXEC_PID`.
fn interrupt_mpiexec() {
    let is_launcher = |child: Pid, parent: Pid| {
        let mark = format!("MPIEXEC_PID={parent}");
        fs::read(format!("/proc/{child}/environ"))
            .is_ok_and(|all| all.split(|&byte| byte == 0).any(|it| it == mark.as_bytes()))
    };
    let line: Vec<_> = std::iter::successors(Some(getpid()), |&process| parent_of(process)).collect();
    if let Some(pair) = line.windows(2).find(|pair| is_launcher(pair[0], pair[1])) {
        // It fails only if that process has just ended.
        _ = kill_process(pair[1], Signal::TERM);
    }
}

/// Ends a job that has lost a host, and whose launcher may therefore be stuck.
pub(crate) fn abort_cut_off(message: &str) -> ! {
    report::warn(message);
    report::note_reported(std::time::Duration::from_millis(300));
    interrupt_mpiexec();
    report::abort(1, message)
}
