//! Which CPUs each rank may run on.

use std::collections::BTreeSet;
use std::fs;

use rustix::thread::{CpuSet, sched_getaffinity};

use crate::options::BindTo;

/// The cores that `mpiexec` may use, package by package. Each is the list of its allowed hardware threads.
#[derive(Default)]
pub struct Cores(Vec<Vec<usize>>);

impl Cores {
    /// Finds none where the affinity mask cannot be read, and then no rank is bound.
    pub fn discover() -> Self {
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

    /// The CPUs of each rank in turn; empty if the ranks stay unbound.
    pub fn assign(&self, ranks: usize, bind_to: BindTo) -> Vec<Vec<usize>> {
        let cores = &self.0;
        match bind_to {
            BindTo::None => Vec::new(),
            BindTo::Core => cores.iter().cycle().take(ranks).cloned().collect(),
            BindTo::Share if ranks == 1 || ranks > cores.iter().map(Vec::len).sum() => Vec::new(),
            BindTo::Share if ranks <= cores.len() => {
                // Left-over cores fall between the shares, which spreads the ranks over all packages.
                let share = |rank| cores[rank * cores.len() / ranks..][..cores.len() / ranks].concat();
                (0..ranks).map(share).collect()
            }
            BindTo::Share => {
                // Every core gets one rank before any gets a second; then neighbouring ranks go on neighbouring CPUs.
                let places =
                    cores.iter().enumerate().flat_map(|(core, cpus)| (0..cpus.len()).map(move |nth| (nth, core)));
                let mut places: Vec<_> = places.collect();
                places.sort_unstable();
                places.truncate(ranks);
                places.sort_unstable_by_key(|&(nth, core)| (core, nth));
                places.into_iter().map(|(nth, core)| vec![cores[core][nth]]).collect()
            }
        }
    }
}

/// Reads the kernel's `0-3,8,10-11`.
fn parse_list(text: &str) -> Option<Vec<usize>> {
    let mut cpus = Vec::new();
    for range in text.trim().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        cpus.extend(first.parse::<usize>().ok()?..=last.parse().ok()?);
    }
    Some(cpus)
}

pub fn mask(cpus: &[usize]) -> CpuSet {
    let mut mask = CpuSet::new();
    cpus.iter().for_each(|&cpu| mask.set(cpu));
    mask
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two packages with interleaved numbers, two cores each; CPUs `k` and `k + 4` are the threads of one core.
    fn server(allowed: impl IntoIterator<Item = usize>) -> Cores {
        Cores::group(allowed.into_iter().collect(), |cpu, file| match file {
            "thread_siblings_list" => Some(format!("{},{}\n", cpu % 4, cpu % 4 + 4)),
            _ => Some(["0,2,4,6\n", "1,3,5,7\n"][cpu % 2].into()),
        })
    }

    #[test]
    fn ranks_get_equal_shares_within_packages() {
        assert_eq!(server(0..8).assign(2, BindTo::Share), [[0, 4, 2, 6], [1, 5, 3, 7]]);
        assert_eq!(server(0..8).assign(3, BindTo::Share), [[0, 4], [2, 6], [1, 5]]);
    }

    #[test]
    fn sibling_threads_come_after_cores() {
        assert_eq!(server(0..8).assign(5, BindTo::Share), [[0], [4], [2], [1], [3]]);
    }

    #[test]
    fn a_crowd_is_bound_only_on_request() {
        assert!(server(0..8).assign(9, BindTo::Share).is_empty());
        assert_eq!(server(0..2).assign(3, BindTo::Core), [[0], [1], [0]]);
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
