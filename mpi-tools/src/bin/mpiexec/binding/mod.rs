//! Which CPUs each rank may run on.

mod cores;
mod spot;

pub use cores::{Cores, Domain, mask, parse_list};
use serde::{Deserialize, Serialize};
pub use spot::Spot;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum BindTo {
    /// An equal share of the cores, if the ranks fit.
    #[default]
    Share,
    Thread,
    Core,
    Domain(Domain),
    None,
}

/// What the command line says about the ranks within a host.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Binding {
    pub to: BindTo,
    /// Ranks go round these domains, one at a time or so many at a time.
    pub spread: Option<(Domain, Option<u32>)>,
    /// Once they have their CPUs, they are numbered round these. With cores, that is in the order of the cores.
    pub order: Option<Domain>,
    /// Cores for each rank.
    pub width: Option<u32>,
    /// Whether it may be that there are too few for that.
    pub may_overload: bool,
    /// Each hardware thread counts as a core.
    pub counts_threads: bool,
    /// The only cores to use, by their order among those of the host.
    pub only: Option<Vec<usize>>,
    /// The CPUs of each rank in turn, over and over. They outweigh all else.
    pub spots: Vec<Spot>,
    /// How many ranks of other jobs come before these on the host.
    pub earlier: usize,
}

/// For each rank of a host in turn. It is empty if they stay unbound.
type Assignment = Vec<Vec<usize>>;

impl Binding {
    /// Those of a host's cores that the job has.
    pub fn cores(&self, all: &Cores) -> Result<Cores, String> {
        let all = if self.counts_threads { all.threads() } else { all.clone() };
        self.only.as_ref().map_or_else(|| Ok(all.clone()), |only| all.pick(only))
    }

    /// What `ppr:COUNT:socket` comes to on a host like this one.
    pub fn ranks_per_host(&self, cores: &Cores) -> Option<u32> {
        let (domain, count) = self.spread?;
        Some(count?.saturating_mul(cores.split(|cpu| domain.of(cpu)).len().max(1) as u32))
    }

    /// The CPUs of so many ranks, or why this host cannot give them.
    pub fn assign(&self, all: &Cores, ranks: usize) -> Result<Assignment, String> {
        self.assign_by(all, ranks, Domain::of)
    }

    fn assign_by(
        &self,
        all: &Cores,
        ranks: usize,
        of: impl Fn(Domain, usize) -> Option<String> + Copy,
    ) -> Result<Assignment, String> {
        if all.0.is_empty() || (self.to == BindTo::None && self.only.is_none()) {
            return Ok(Vec::new());
        }
        let cores = self.cores(all)?;
        if !self.spots.is_empty() {
            let packages = cores.split(|cpu| of(Domain::Package, cpu));
            return self.spots.iter().cycle().take(ranks).map(|spot| spot.cpus(&cores, &packages)).collect();
        }
        // Where another job has spread its shares, the kernel is the one that knows the idle cores.
        let is_left_to_kernel = self.earlier > 0 && self.to == BindTo::Share && self.width.is_none();
        let mut assigned = if is_left_to_kernel { Vec::new() } else { self.map(&cores, self.earlier + ranks, of)? };
        assigned.drain(..self.earlier.min(assigned.len()));
        if assigned.is_empty() && self.only.is_some() {
            return Ok(vec![cores.0.concat(); ranks]);
        }
        Ok(match self.order {
            Some(domain) => renumbered(assigned, &cores, &cores.split(|cpu| of(domain, cpu))),
            None => assigned,
        })
    }

    fn map(
        &self,
        cores: &Cores,
        ranks: usize,
        of: impl Fn(Domain, usize) -> Option<String>,
    ) -> Result<Assignment, String> {
        let (domain, at_a_time) = match (self.spread, self.to) {
            (_, BindTo::None) => return Ok(Vec::new()),
            (Some((domain, count)), _) => (domain, count),
            (None, BindTo::Domain(domain)) => (domain, None),
            (None, _) => return self.within(cores, ranks),
        };
        let parts = cores.split(|cpu| of(domain, cpu));
        let homes: Vec<_> = match at_a_time {
            Some(count) => (0..ranks).map(|rank| rank / count as usize % parts.len()).collect(),
            None => {
                // A domain that is full is passed over while others have room.
                let room = |part: &Cores| (part.0.len() / self.width.unwrap_or(1) as usize).max(1);
                let mut turns: Vec<_> = parts
                    .iter()
                    .enumerate()
                    .flat_map(|(home, it)| (0..room(it)).map(move |turn| (turn, home)))
                    .collect();
                turns.sort_unstable();
                turns.iter().map(|&(_, home)| home).cycle().take(ranks).collect()
            }
        };
        let share = |part| self.within(&parts[part], homes.iter().filter(|&&home| home == part).count());
        let shares = (0..parts.len()).map(|part| share(part).map(Vec::into_iter));
        let mut shares = shares.collect::<Result<Vec<_>, _>>()?;
        let cpus = homes.iter().map(|&home| shares[home].next().unwrap_or_else(|| parts[home].0.concat()));
        let BindTo::Domain(domain) = self.to else { return Ok(cpus.collect()) };
        let domains: Vec<_> = cores.split(|cpu| of(domain, cpu)).iter().map(|part| part.0.concat()).collect();
        Ok(cpus.map(|cpus| domains.iter().find(|it| it.contains(&cpus[0])).cloned().unwrap_or(cpus)).collect())
    }

    fn within(&self, cores: &Cores, ranks: usize) -> Result<Assignment, String> {
        let units = match self.to {
            BindTo::Thread if self.width.is_some() => cores.threads(),
            BindTo::Thread => return Ok(cores.one_thread_each(ranks)),
            _ => cores.clone(),
        };
        let (width, have) = (self.width.unwrap_or(1) as usize, units.0.len());
        match (self.width, self.to) {
            (None, BindTo::Share) => Ok(cores.shares(ranks)),
            _ if width == 1 || ranks * width <= have => {
                Ok(units.0.chunks_exact(width).map(<[_]>::concat).cycle().take(ranks).collect())
            }
            _ if self.may_overload => Ok(cores.shares(ranks)),
            _ => Err(format!(
                "has {have} cores where {ranks} ranks want {width} each.\n      \
                 Run fewer ranks there, or give --oversubscribe for equal shares"
            )),
        }
    }
}

/// The same CPUs, in an order that goes round some domains.
fn renumbered(mut assigned: Assignment, cores: &Cores, domains: &[Cores]) -> Assignment {
    assigned.sort_by_key(|cpus| cores.0.iter().position(|core| core.contains(&cpus[0])));
    let mut turns = vec![0; domains.len()];
    let mut turn_of = |cpus: &[usize]| {
        let home = domains.iter().position(|it| it.0.iter().any(|core| core.contains(&cpus[0]))).unwrap_or(0);
        turns[home] += 1;
        turns[home]
    };
    let mut keyed: Vec<_> = assigned.into_iter().map(|cpus| (turn_of(&cpus), cpus)).collect();
    keyed.sort_by_key(|&(turn, _)| turn);
    keyed.into_iter().map(|(_, cpus)| cpus).collect()
}

#[cfg(test)]
mod tests {
    use super::cores::tests::server;
    use super::*;

    fn on(cores: &Cores, binding: Binding, ranks: usize) -> Result<Assignment, String> {
        let key = |domain, cpu: usize| Some(if domain == Domain::Core { cpu } else { cpu % 2 }.to_string());
        binding.assign_by(cores, ranks, key)
    }

    fn assign(binding: Binding, ranks: usize) -> Assignment {
        on(&server(0..8), binding, ranks).unwrap()
    }

    fn to(to: BindTo) -> Binding {
        Binding { to, ..Binding::default() }
    }

    const ROUND_PACKAGES: Option<(Domain, Option<u32>)> = Some((Domain::Package, None));

    #[test]
    fn ranks_go_round_the_packages() {
        assert_eq!(assign(Binding { spread: ROUND_PACKAGES, ..to(BindTo::Core) }, 3), [[0, 4], [1, 5], [2, 6]]);
        let two_each = Binding { spread: Some((Domain::Package, Some(2))), ..to(BindTo::Thread) };
        assert_eq!(assign(two_each, 3), [[0], [2], [1]]);
        assert_eq!(assign(to(BindTo::Domain(Domain::Package)), 3), [[0, 4, 2, 6], [1, 5, 3, 7], [0, 4, 2, 6]]);
        assert_eq!(assign(Binding { spread: ROUND_PACKAGES, ..to(BindTo::Share) }, 1), [[0, 4, 2, 6]]);
    }

    #[test]
    fn no_ranks_share_a_core_while_another_idles() {
        let lopsided = Cores(vec![vec![0], vec![1], vec![3], vec![5]]);
        let binding = Binding { spread: ROUND_PACKAGES, ..to(BindTo::Core) };
        assert_eq!(on(&lopsided, binding, 4).unwrap(), [[0], [1], [3], [5]]);
        assert_eq!(assign(to(BindTo::Thread), 3), [[0], [2], [1]]);
        assert_eq!(assign(Binding { earlier: 2, ..to(BindTo::Core) }, 2), [[1, 5], [3, 7]]);
    }

    #[test]
    fn a_width_is_given_or_refused() {
        let wide = |width| Binding { width: Some(width), ..Binding::default() };
        assert_eq!(assign(wide(2), 1), [[0, 4, 2, 6]]);
        assert_eq!(assign(Binding { to: BindTo::Thread, ..wide(2) }, 2), [[0, 4], [2, 6]]);
        assert!(on(&server(0..8), wide(3), 2).unwrap_err().contains("4 cores where 2 ranks want 3"));
        assert_eq!(assign(Binding { may_overload: true, ..wide(3) }, 2), [[0, 4, 2, 6], [1, 5, 3, 7]]);
    }

    #[test]
    fn ranks_are_numbered_apart_from_their_mapping() {
        let filled = Binding { spread: ROUND_PACKAGES, order: Some(Domain::Core), ..to(BindTo::Core) };
        assert_eq!(assign(filled, 4), [[0, 4], [2, 6], [1, 5], [3, 7]]);
        let round = Binding { order: Some(Domain::Package), ..to(BindTo::Core) };
        assert_eq!(assign(round, 4), [[0, 4], [1, 5], [2, 6], [3, 7]]);
    }

    #[test]
    fn lists_choose_cores() {
        assert_eq!(assign(Binding { only: Some(vec![1, 3]), ..Binding::default() }, 2), [[2, 6], [3, 7]]);
        assert_eq!(assign(Binding { only: Some(vec![1]), ..to(BindTo::None) }, 2), [[2, 6], [2, 6]]);
        assert_eq!(assign(Binding { counts_threads: true, ..to(BindTo::Core) }, 2), [[0], [4]]);
        let spots = |texts: &[&str]| Binding {
            spots: texts.iter().map(|text| Spot::parse(text).unwrap()).collect(),
            ..Binding::default()
        };
        assert_eq!(assign(spots(&["1-2", "1:*", "0:1;1:0"]), 3), [[2, 6, 1, 5], [1, 5, 3, 7], [2, 6, 1, 5]]);
        assert!(["4", "2:0", "1:2"].iter().all(|text| on(&server(0..8), spots(&[text]), 1).is_err()));
    }
}
