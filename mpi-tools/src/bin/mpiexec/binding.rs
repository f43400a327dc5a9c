//! Which CPUs each rank may run on.

use std::collections::BTreeSet;
use std::fs;

use rustix::thread::{CpuSet, sched_getaffinity};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum BindTo {
    /// An equal share of the cores, if the ranks fit.
    #[default]
    Share,
    Thread,
    Core,
    Domain(Domain),
    None,
}

/// A kind of group of cores.
#[derive(Clone, Copy, PartialEq)]
pub enum Domain {
    Core,
    Cache,
    Numa,
    Package,
}

impl Domain {
    /// What a CPU has in common with exactly the others of its domain.
    fn of(self, cpu: usize) -> Option<String> {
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

/// What the command line says about the ranks within a host.
#[derive(Default)]
pub struct Binding {
    pub to: BindTo,
    /// Ranks go round these domains, one at a time or so many at a time.
    pub spread: Option<(Domain, Option<u32>)>,
    /// Cores for each rank.
    pub width: Option<u32>,
}

impl Binding {
    /// What `ppr:COUNT:socket` comes to on a host like this one.
    pub fn ranks_per_host(&self, cores: &Cores) -> Option<u32> {
        let (domain, count) = self.spread?;
        Some(count?.saturating_mul(cores.split(|cpu| domain.of(cpu)).len().max(1) as u32))
    }

    /// The CPUs of each of a host's ranks in turn; empty if they stay unbound.
    pub fn assign(&self, cores: &Cores, ranks: usize) -> Vec<Vec<usize>> {
        self.assign_by(cores, ranks, Domain::of)
    }

    fn assign_by(&self, cores: &Cores, ranks: usize, of: impl Fn(Domain, usize) -> Option<String>) -> Vec<Vec<usize>> {
        let within = |cores: &Cores, ranks| match (self.to, self.width) {
            (BindTo::Share | BindTo::Core, Some(width)) => cores.in_groups(width as usize).assign(ranks, BindTo::Core),
            (to, _) => cores.assign(ranks, to),
        };
        let (domain, at_a_time) = match (self.spread, self.to) {
            (_, BindTo::None) => return Vec::new(),
            _ if cores.0.is_empty() => return Vec::new(),
            (Some((domain, count)), _) => (domain, count.unwrap_or(1) as usize),
            (None, BindTo::Domain(domain)) => (domain, 1),
            (None, _) => return within(cores, ranks),
        };
        let parts = cores.split(|cpu| of(domain, cpu));
        let homes = (0..ranks).map(|rank| rank / at_a_time % parts.len());
        let share = |part| within(&parts[part], homes.clone().filter(|&home| home == part).count()).into_iter();
        let mut shares: Vec<_> = (0..parts.len()).map(share).collect();
        let cpus = homes.map(|home| shares[home].next().unwrap_or_else(|| parts[home].0.concat()));
        let BindTo::Domain(domain) = self.to else { return cpus.collect() };
        let domains: Vec<_> = cores.split(|cpu| of(domain, cpu)).iter().map(|part| part.0.concat()).collect();
        cpus.map(|cpus| domains.iter().find(|domain| domain.contains(&cpus[0])).cloned().unwrap_or(cpus)).collect()
    }
}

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

    /// One part for each value of `key`, which is asked about each core's first CPU.
    fn split(&self, key: impl Fn(usize) -> Option<String>) -> Vec<Self> {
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

    /// Takes every `width` cores for one.
    fn in_groups(&self, width: usize) -> Self {
        Self(self.0.chunks_exact(width.min(self.0.len())).map(<[_]>::concat).collect())
    }

    fn assign(&self, ranks: usize, bind_to: BindTo) -> Vec<Vec<usize>> {
        let cores = &self.0;
        match bind_to {
            BindTo::None => Vec::new(),
            BindTo::Thread => cores.iter().flatten().cycle().take(ranks).map(|&cpu| vec![cpu]).collect(),
            BindTo::Core | BindTo::Domain(_) => cores.iter().cycle().take(ranks).cloned().collect(),
            BindTo::Share if ranks <= 1 || ranks > cores.iter().map(Vec::len).sum() => Vec::new(),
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
    fn ranks_go_round_the_packages() {
        let assign = |to, spread, width, ranks| {
            Binding { to, spread, width }.assign_by(&server(0..8), ranks, |_, cpu| Some((cpu % 2).to_string()))
        };
        let package = Domain::Package;
        assert_eq!(assign(BindTo::Core, Some((package, None)), None, 3), [[0, 4], [1, 5], [2, 6]]);
        assert_eq!(assign(BindTo::Thread, Some((package, Some(2))), None, 3), [[0], [4], [1]]);
        assert_eq!(assign(BindTo::Domain(package), None, None, 3), [[0, 4, 2, 6], [1, 5, 3, 7], [0, 4, 2, 6]]);
        assert_eq!(assign(BindTo::Share, None, Some(2), 1), [[0, 4, 2, 6]]);
        assert_eq!(assign(BindTo::Share, Some((package, None)), None, 1), [[0, 4, 2, 6]]);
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
