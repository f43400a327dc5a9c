//! Lets the other ranks of the host fetch messages from this one under Yama, which allows that only to the descendants of
//! one process that this one names. Keel's own launcher is named as the rank takes its seat.

use std::fs;

use rustix::process::{PTracer, Pid, getpid, set_ptracer};

use super::Host;

fn parent_of(process: &Pid) -> Option<Pid> {
    let status = fs::read(format!("/proc/{process}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    Pid::from_raw(status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()?)
}

fn common_ancestor(one: Pid, others: impl Iterator<Item = Pid>) -> Option<Pid> {
    let line = |process| std::iter::successors(Some(process), parent_of);
    let others: Vec<Vec<_>> = others.map(|other| line(other).collect()).collect();
    line(one).find(|ancestor| others.iter().all(|line| line.contains(ancestor)))
}

/// Names the launcher's daemon, through whatever wrappers. The first two ranks and the last stand for all.
pub(crate) fn admit_neighbors(host: &Host) {
    if host.ranks() > 1 && fs::read("/proc/sys/kernel/yama/ptrace_scope").is_ok_and(|scope| scope == b"1\n") {
        let others = [0, 1, host.ranks() - 1].into_iter().filter_map(|rank| host.pid(rank));
        // Where this fails, messages take two copies.
        _ = common_ancestor(getpid(), others).map(|daemon| set_ptracer(PTracer::ProcessID(daemon)));
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn wrapped_processes_have_the_one_that_started_the_wrappers_in_common() {
        let mut wrappers = [(); 2].map(|()| {
            let script = ["-c", "sh -c 'echo $$; exec cat'; true"];
            Command::new("sh").args(script).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
        });
        let pids = wrappers.each_mut().map(|wrapper| {
            let line = BufReader::new(wrapper.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
            Pid::from_raw(line.parse().unwrap()).unwrap()
        });
        assert_eq!(common_ancestor(pids[0], pids.into_iter()), Some(getpid()));
        wrappers.iter_mut().for_each(|wrapper| assert!(wrapper.wait().unwrap().success()));
    }
}
