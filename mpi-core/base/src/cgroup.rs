//! The limits that the control groups of this process set, in either version.

use std::fs::read_to_string;
use std::path::Path;

struct Groups<'a> {
    root: &'a Path,
    /// As in `/proc/self/cgroup`.
    memberships: &'a str,
}

fn own<T>(ask: impl FnOnce(Groups<'_>) -> Option<T>) -> Option<T> {
    ask(Groups { root: Path::new("/sys/fs/cgroup"), memberships: &read_to_string("/proc/self/cgroup").ok()? })
}

/// The whole CPUs that this process may have, if there is a limit.
pub fn cpus() -> Option<u32> {
    own(|groups| groups.cpus())
}

/// The bytes of memory and swap that it may have on a host with so much swap, if there is a limit.
pub fn memory(swap: u64) -> Option<u64> {
    own(|groups| groups.memory(swap))
}

/// The numbers in a file. It has none where it says that there is no limit.
fn numbers(folder: &Path, file: &str) -> Vec<u64> {
    let text = read_to_string(folder.join(file)).unwrap_or_default();
    text.split_whitespace().map_while(|word| word.parse().ok()).collect()
}

impl Groups<'_> {
    /// The least that `limit` finds in the folder of any group or its ancestors.
    fn tightest(&self, controller: &str, limit: impl Fn(&Path) -> Option<u64>) -> Option<u64> {
        let groups = self.memberships.lines().filter_map(|line| line.split_once(':')?.1.split_once(":/"));
        let folders = groups.filter_map(|(controllers, group)| match controllers {
            "" => Some((self.root.to_owned(), group)),
            _ => controllers.split(',').any(|name| name == controller).then(|| (self.root.join(controller), group)),
        });
        let ancestors = folders.flat_map(|(top, group)| Path::new(group).ancestors().map(move |each| top.join(each)));
        ancestors.filter_map(|folder| limit(&folder)).min()
    }

    fn cpus(&self) -> Option<u32> {
        let limit = |folder: &Path| {
            let all = ["cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"].map(|file| numbers(folder, file)).concat();
            <[u64; 2]>::try_from(all).ok().and_then(|[time, period]| time.checked_div(period))
        };
        self.tightest("cpu", limit).map(|cpus| cpus.clamp(1, u32::MAX.into()) as u32)
    }

    fn memory(&self, swap: u64) -> Option<u64> {
        let least =
            |files: &[&str]| self.tightest("memory", |folder| files.iter().flat_map(|it| numbers(folder, it)).min());
        let swap = swap.min(least(&["memory.swap.max"]).unwrap_or(u64::MAX));
        let both = least(&["memory.max", "memory.limit_in_bytes"])?.saturating_add(swap);
        Some(both.min(least(&["memory.memsw.limit_in_bytes"]).unwrap_or(u64::MAX)))
    }
}

#[cfg(test)]
mod tests {
    use super::Groups;

    #[test]
    fn the_tightest_limit_of_any_ancestor_counts_in_both_versions() {
        let root = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("job/cpu.max", "350000 100000\n"),
            ("job/memory.max", "5000\n"),
            ("job/step/cpu.max", "max 100000\n"),
            ("job/step/memory.max", "max\n"),
            ("job/step/memory.swap.max", "20\n"),
            ("cpu/old/cpu.cfs_quota_us", "50000\n"),
            ("cpu/old/cpu.cfs_period_us", "100000\n"),
            ("cpu/free/cpu.cfs_quota_us", "-1\n"),
            ("cpu/free/cpu.cfs_period_us", "100000\n"),
            ("memory/old/memory.limit_in_bytes", "7000\n"),
            ("memory/old/memory.memsw.limit_in_bytes", "7050\n"),
        ] {
            let path = root.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let limits = |memberships| {
            let groups = Groups { root: root.path(), memberships };
            (groups.cpus(), groups.memory(100))
        };
        assert_eq!(limits("0::/job/step\n"), (Some(3), Some(5020)));
        assert_eq!(limits("4:cpu,cpuacct:/old\n2:memory:/old\n"), (Some(1), Some(7050)));
        assert_eq!(limits("4:cpu,cpuacct:/free\n2:memory:/job\n0::/\n"), (None, None));
    }
}
