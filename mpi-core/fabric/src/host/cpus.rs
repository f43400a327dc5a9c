//! How much processor time this process may have.

use std::fs::read_to_string;
use std::path::Path;

use rustix::thread::{CpuSet, sched_getaffinity};

pub(super) const MASK_WORDS: usize = CpuSet::MAX_CPU / 64;

/// The CPUs that this thread may run on; all of them if the kernel has more than the mask can hold.
pub(super) fn affinity() -> [u64; MASK_WORDS] {
    let Ok(set) = sched_getaffinity(None) else { return [u64::MAX; MASK_WORDS] };
    std::array::from_fn(|word| (0..64).fold(0, |bits, bit| bits | u64::from(set.is_set(64 * word + bit)) << bit))
}

/// The whole CPUs that the control groups of this process allow, if they set a limit.
pub(super) fn quota() -> Option<u32> {
    quota_under(Path::new("/sys/fs/cgroup"), &read_to_string("/proc/self/cgroup").ok()?)
}

fn quota_under(root: &Path, memberships: &str) -> Option<u32> {
    let cpus = |time: &str, period: &str| time.trim().parse::<u64>().ok()?.checked_div(period.trim().parse().ok()?);
    let limit = |controllers: &str, group: &Path| {
        if controllers.is_empty() {
            let both = read_to_string(root.join(group).join("cpu.max")).ok()?;
            both.split_once(' ').and_then(|(time, period)| cpus(time, period))
        } else {
            let read = |file| read_to_string(root.join("cpu").join(group).join(file)).ok();
            cpus(&read("cpu.cfs_quota_us")?, &read("cpu.cfs_period_us")?)
        }
    };
    memberships
        .lines()
        .filter_map(|line| line.split_once(':')?.1.split_once(":/"))
        .filter(|(controllers, _)| controllers.split(',').any(|name| name.is_empty() || name == "cpu"))
        .flat_map(|(controllers, group)| Path::new(group).ancestors().filter_map(move |each| limit(controllers, each)))
        .min()
        .map(|cpus| cpus.clamp(1, u32::MAX.into()) as u32)
}

#[cfg(test)]
mod tests {
    use super::quota_under;

    #[test]
    fn the_tightest_limit_of_any_ancestor_counts_in_both_cgroup_versions() {
        let root = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("job/cpu.max", "350000 100000\n"),
            ("job/step/cpu.max", "max 100000\n"),
            ("cpu/old/cpu.cfs_quota_us", "50000\n"),
            ("cpu/old/cpu.cfs_period_us", "100000\n"),
            ("cpu/free/cpu.cfs_quota_us", "-1\n"),
            ("cpu/free/cpu.cfs_period_us", "100000\n"),
        ] {
            let path = root.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        assert_eq!(quota_under(root.path(), "0::/job/step\n"), Some(3));
        assert_eq!(quota_under(root.path(), "4:cpu,cpuacct:/old\n2:memory:/job\n"), Some(1));
        assert_eq!(quota_under(root.path(), "4:cpu,cpuacct:/free\n0::/\n"), None);
    }
}
