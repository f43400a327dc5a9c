//! The cores of this host.

use std::collections::BTreeSet;
use std::fs;
use std::sync::LazyLock;

use rustix::thread::{CpuSet, sched_getaffinity};
use serde::{Deserialize, Serialize};

/// A kind of group of cores.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Domain {
    Core,
    Cache,
    Numa,
    Package,
}

impl Domain {
    /// What a CPU has in common with exactly the others of its domain.
    pub(super) fn of(self, cpu: usize) -> Option<String> {
        let folder = format!("/sys/devices/system/cpu/cpu{cpu}");
        let file = match self {
            Self::Core => return Some(folder),
            Self::Cache => "cache/index3/shared_cpu_list",
            Self::Package => "topology/core_siblings_list",
            Self::Numa => {
                let mut names = fs::read_dir(folder).ok()?.filter_map(|it| it.ok()?.file_name().into_string().ok());
                return names.find(|name| name.starts_with("node"));
            }
        };
        fs::read_to_string(format!("{folder}/{file}")).ok()
    }
}

/// The cores that `mpiexec` may use, package by package. Each is the list of its allowed hardware threads.
#[derive(Clone, Default)]
pub struct Cores(pub(super) Vec<Vec<usize>>);

impl Cores {
    /// They are read once, since that takes a file for each core.
    pub fn own() -> &'static Self {
        static OWN: LazyLock<Cores> = LazyLock::new(Cores::discover);
        &OWN
    }

    /// Finds none where the affinity mask cannot be read, and then no rank is bound.
    fn discover() -> Self {
        let Ok(mask) = sched_getaffinity(None) else { return Self::default() };
        let allowed = (0..CpuSet::MAX_CPU).filter(|&cpu| mask.is_set(cpu)).collect();
        Self::group(allowed, |cpu, file| {
            fs::read_to_string(format!("/sys/devices/system/cpu/cpu{cpu}/topology/{file}")).ok()
        })
    }

    /// A CPU of which `topology` says nothing is a core of its own.
    fn group(mut allowed: BTreeSet<usize>, topology: impl Fn(usize, &str) -> Option<String>) -> Self {
        let list = |cpu, file| topology(cpu, file).and_then(|text| parse_list(&text)).unwrap_or_default();
        let mut cores = Vec::new();
        while let Some(first) = allowed.first().copied() {
            // Despite its name, this file lists the whole package.
            for cpu in std::iter::once(first).chain(list(first, "core_siblings_list")) {
                if allowed.contains(&cpu) {
                    let threads = std::iter::once(cpu).chain(list(cpu, "thread_siblings_list"));
                    cores.push(threads.filter(|thread| allowed.remove(thread)).collect());
                }
            }
        }
        Self(cores)
    }

    pub fn count(&self) -> u32 {
        self.0.len().max(1) as u32
    }

    /// One part for each value of `key`, which is asked about each core's first CPU.
    pub(super) fn split(&self, key: impl Fn(usize) -> Option<String>) -> Vec<Self> {
        let mut parts: Vec<(_, Self)> = Vec::new();
        for core in &self.0 {
            let key = key(core[0]);
            match parts.iter_mut().find(|(known, _)| *known == key) {
                Some((_, part)) => part.0.push(core.clone()),
                None => parts.push((key, Self(vec![core.clone()]))),
            }
        }
        parts.into_iter().map(|(_, part)| part).collect()
    }

    /// With each hardware thread as a core.
    pub(super) fn threads(&self) -> Self {
        Self(self.0.iter().flatten().map(|&cpu| vec![cpu]).collect())
    }

    /// Some of them, by their order.
    pub(super) fn pick(&self, list: &[usize]) -> Result<Self, String> {
        let lack = |nth| format!("has no core {nth} for the job, whose cores there are 0 to {}", self.count() - 1);
        list.iter().map(|&nth| self.0.get(nth).cloned().ok_or_else(|| lack(nth))).collect::<Result<_, _>>().map(Self)
    }

    /// An equal share for each rank; none if they do not fit, or if one has all.
    pub(super) fn shares(&self, ranks: usize) -> Vec<Vec<usize>> {
        let cores = &self.0;
        match ranks {
            _ if ranks <= 1 || ranks > cores.iter().map(Vec::len).sum() => Vec::new(),
            _ if ranks > cores.len() => self.one_thread_each(ranks),
            // Left-over cores fall between the shares, which spreads the ranks over all packages.
            _ => (0..ranks).map(|rank| cores[rank * cores.len() / ranks..][..cores.len() / ranks].concat()).collect(),
        }
    }

    /// Every core gets one rank before any gets a second; then neighbouring ranks go on neighbouring CPUs.
    pub(super) fn one_thread_each(&self, ranks: usize) -> Vec<Vec<usize>> {
        let places = self.0.iter().enumerate().flat_map(|(core, cpus)| (0..cpus.len()).map(move |nth| (nth, core)));
        let mut places: Vec<_> = places.collect();
        places.sort_unstable();
        places.truncate(ranks);
        places.sort_unstable_by_key(|&(nth, core)| (core, nth));
        places.into_iter().map(|(nth, core)| vec![self.0[core][nth]]).cycle().take(ranks).collect()
    }
}

/// Reads the kernel's `0-3,8,10-11`.
pub fn parse_list(text: &str) -> Option<Vec<usize>> {
    let mut cpus = Vec::new();
    for range in text.trim().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let range = first.trim().parse::<u16>().ok()?..=last.trim().parse().ok()?;
        cpus.extend(Some(range).filter(|range| !range.is_empty())?.map(usize::from));
    }
    Some(cpus)
}

pub fn mask(cpus: &[usize]) -> CpuSet {
    let mut mask = CpuSet::new();
    cpus.iter().for_each(|&cpu| mask.set(cpu));
    mask
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// Two packages with interleaved numbers, two cores each; CPUs `k` and `k + 4` are the threads of one core.
    pub fn server(allowed: impl IntoIterator<Item = usize>) -> Cores {
        Cores::group(allowed.into_iter().collect(), |cpu, file| match file {
            "thread_siblings_list" => Some(format!("{},{}\n", cpu % 4, cpu % 4 + 4)),
            _ => Some(["0,2,4,6\n", "1,3,5,7\n"][cpu % 2].into()),
        })
    }

    #[test]
    fn ranks_get_equal_shares_within_packages() {
        assert_eq!(server(0..8).shares(2), [[0, 4, 2, 6], [1, 5, 3, 7]]);
        assert_eq!(server(0..8).shares(3), [[0, 4], [2, 6], [1, 5]]);
    }

    #[test]
    fn sibling_threads_come_after_cores() {
        assert_eq!(server(0..8).shares(5), [[0], [4], [2], [1], [3]]);
    }

    #[test]
    fn a_crowd_gets_no_shares() {
        assert!(server(0..8).shares(9).is_empty());
    }

    #[test]
    fn only_allowed_cpus_are_used() {
        assert_eq!(server([1, 4, 5]).0, [vec![1, 5], vec![4]]);
    }

    #[test]
    fn without_sysfs_each_cpu_is_a_core() {
        assert_eq!(Cores::group([3, 7].into(), |_, _| None).0, [[3], [7]]);
    }

    #[test]
    fn lists_have_ranges() {
        assert_eq!(parse_list("0-2,8,10-11\n"), Some(vec![0, 1, 2, 8, 10, 11]));
        assert_eq!(parse_list(""), None);
    }
}
