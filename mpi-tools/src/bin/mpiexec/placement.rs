//! Which host each rank runs on. `mpiexec` decides this itself, so that it is the same under every launcher.

use std::collections::HashMap;
use std::fmt::Write;

use crate::binding::{Cores, Spot};
use crate::hosts::batch::Allocation;
use crate::hosts::claim::Claim;
use crate::hosts::ranks::Site;
use crate::hosts::{self, Host};
use crate::options::{App, Options};
use crate::preview::{quote, ranges};

/// Far more than any launcher starts. It bounds the tables that have an entry for each rank.
const MOST_RANKS: u64 = 1 << 24;

/// So many hosts with free slots fit in a variable.
const MOST_SPARE: usize = 256;

/// Where one rank runs, and what.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub program: u32,
    pub host: u32,
}

#[derive(Default)]
pub struct Placement {
    /// Those with a rank, in the order of their first.
    pub hosts: Vec<String>,
    pub ranks: Vec<Place>,
    /// The cores of each rank, if a rank file gives them.
    pub spots: Vec<Spot>,
    /// The slots of all hosts that the job might have used.
    pub slots: u64,
    /// Some of those that it leaves free, for the jobs that it spawns.
    pub spare: Vec<Host>,
    /// By host, how many slots other jobs of the allocation have before those of this one.
    pub earlier: HashMap<String, u64>,
    numbers: HashMap<String, u32>,
    _claim: Option<Claim>,
}

/// A host that one program may use.
struct Offer {
    name: String,
    slots: u64,
    most: u64,
    /// Ranks of earlier programs and jobs.
    before: u64,
    taken: u64,
}

impl Offer {
    fn room(&self, limit: u64) -> u64 {
        limit.min(self.most).saturating_sub(self.before + self.taken)
    }
}

/// Gives each host one name, in whatever way it is spelt.
#[derive(Default)]
struct Spellings {
    first: HashMap<String, String>,
    /// That of this host, which the others can resolve.
    own: Option<String>,
}

impl Spellings {
    fn of(&mut self, name: &str) -> String {
        match hosts::is_this_host(name) {
            true if hosts::is_loopback(name) => self.own.get_or_insert_with(hosts::own_name).clone(),
            true => self.own.get_or_insert_with(|| name.to_owned()).clone(),
            false => self.first.entry(name.to_ascii_lowercase()).or_insert_with(|| name.to_owned()).clone(),
        }
    }
}

/// The lists of hosts that programs choose from.
struct Sources<'a> {
    options: &'a Options,
    allocation: &'a Allocation,
    file: Vec<Host>,
    here: [Host; 1],
    per_host: Option<u32>,
    spellings: Spellings,
}

impl Sources<'_> {
    fn offers(&mut self, app: &App) -> Result<Vec<Offer>, String> {
        let Self { options, allocation, file, .. } = self;
        let lists = [&app.hosts, file, &options.apps[0].hosts, &allocation.hosts];
        let list = lists.into_iter().find(|list| !list.is_empty()).map_or(&self.here[..], |list| list);
        let allocated = allocation.hosts.iter().map(|host| (host, allocation.cpus_per_slot.unwrap_or(1)));
        let known = allocated.chain(file.iter().map(|host| (host, 1)));
        let known: HashMap<_, _> = known.map(|it| (it.0.name.to_ascii_lowercase(), it)).collect();
        let (mut offers, mut places) = (Vec::<Offer>::new(), HashMap::new());
        for host in list.iter().filter(|host| !(options.avoids_this_host && hosts::is_this_host(&host.name))) {
            // A bare name after -host takes its counts from the hostfile or the allocation.
            let picks =
                std::ptr::eq(list, &*allocation.hosts) || (host.slots.is_none() && !std::ptr::eq(list, &**file));
            let (host, cpus) =
                known.get(&host.name.to_ascii_lowercase()).copied().filter(|_| picks).unwrap_or((host, 1));
            let place = *places.entry(self.spellings.of(&host.name)).or_insert_with_key(|name| {
                offers.push(Offer { name: name.clone(), slots: 0, most: 0, before: 0, taken: 0 });
                offers.len() - 1
            });
            let cpus = u64::from(if options.slots_each.is_some() { cpus } else { 1 });
            offers[place].slots += u64::from(host.slots.unwrap_or(1)) * cpus;
            offers[place].most += u64::from(host.most.unwrap_or(u32::MAX));
        }
        let each = u64::from(options.slots_each.unwrap_or(1));
        for offer in &mut offers {
            offer.slots = self.per_host.map_or((offer.slots / each).max(1), u64::from);
            offer.most = if options.within_slots { offer.slots } else { u64::MAX }.min(offer.most / each);
        }
        if offers.is_empty() { Err("--nolocal leaves no host.".into()) } else { Ok(offers) }
    }
}

impl Placement {
    /// `cores` are those that the job has on this host.
    pub fn decide(options: &Options, allocation: &Allocation, cores: &Cores) -> Result<Self, String> {
        let mut sources = Sources {
            options,
            allocation,
            file: options.hostfile.as_deref().map(hosts::file::read).transpose()?.unwrap_or_default(),
            here: [Host::new(hosts::own_name(), Some(cores.count()))],
            per_host: options.per_host.or(options.binding.ranks_per_host(cores)),
            spellings: Spellings::default(),
        };
        // A batch system knows its hosts by its own spelling.
        allocation.hosts.iter().for_each(|host| _ = sources.spellings.of(&host.name));
        let offers = sources.offers(&options.apps[0])?;
        let mut placement = Self { slots: offers.iter().map(|offer| offer.slots).sum(), ..Self::default() };
        if let Some(path) = &options.rankfile {
            return placement.follow(hosts::ranks::read(path)?, &offers, &mut sources).map(|()| placement);
        }
        let is_open = options.hostfile.is_none() && options.apps.iter().all(|app| app.hosts.is_empty());
        if let Some(id) = allocation.id.as_ref().filter(|_| is_open && !options.by_node) {
            placement.claim(id, &offers, options);
        }
        let mut loads = placement.earlier.clone();
        for (program, app) in (0..).zip(&options.apps) {
            let mut offers = sources.offers(app)?;
            offers.iter_mut().for_each(|offer| offer.before = loads.get(&offer.name).copied().unwrap_or(0));
            deal(&mut offers, app, options, MOST_RANKS - placement.ranks.len() as u64)?;
            let mut turns = Vec::new();
            for offer in offers.into_iter().filter(|offer| offer.taken > 0) {
                let place = Place { program, host: placement.number(&offer.name) };
                turns.extend((0..offer.taken).map(|turn| (turn, place)));
                *loads.entry(offer.name).or_default() += offer.taken;
            }
            if options.numbers_by_node.unwrap_or(options.by_node) {
                turns.sort_by_key(|&(turn, _)| turn);
            }
            placement.ranks.extend(turns.into_iter().map(|(_, place)| place));
        }
        let free = |offer: Offer| {
            let slots = offer.slots.checked_sub(loads.get(&offer.name).copied().unwrap_or(0))?.try_into().ok()?;
            (slots > 0).then(|| Host::new(offer.name, Some(slots)))
        };
        placement.spare = offers.into_iter().filter_map(free).take(MOST_SPARE).collect();
        Ok(placement)
    }

    fn number(&mut self, host: &str) -> u32 {
        *self.numbers.entry(host.into()).or_insert_with(|| {
            self.hosts.push(host.into());
            self.hosts.len() as u32 - 1
        })
    }

    /// Passes over the slots that other jobs of the allocation have now.
    fn claim(&mut self, allocation: &str, offers: &[Offer], options: &Options) {
        let default = if options.apps.len() == 1 { self.slots } else { 1 };
        let count = options.apps.iter().map(|app| app.count.map_or(default, u64::from)).sum();
        self._claim = Claim::take(allocation, self.slots, count);
        let mut left = self._claim.as_ref().map_or(0, |claim| claim.first);
        for offer in offers {
            self.earlier.insert(offer.name.clone(), left.min(offer.slots));
            left = left.saturating_sub(offer.slots);
        }
    }

    /// Places the ranks as the lines of a rank file say.
    fn follow(&mut self, lines: Vec<(Site, Spot)>, offers: &[Offer], sources: &mut Sources<'_>) -> Result<(), String> {
        let (apps, listed) = (&sources.options.apps, lines.len());
        let mut lines = lines.into_iter();
        for (program, app) in (0..).zip(apps) {
            for _ in 0..app.count.map_or(if apps.len() == 1 { listed } else { 1 }, |count| count as usize) {
                let (site, spot) =
                    lines.next().ok_or_else(|| format!("the rank file has no line for rank {listed}."))?;
                let name = match site {
                    Site::Named(name) => sources.spellings.of(&name),
                    Site::Relative(nth) => offers.get(nth).map(|offer| offer.name.clone()).ok_or_else(|| {
                        format!("the rank file names +n{nth}, and the job's hosts are +n0 to +n{}.", offers.len() - 1)
                    })?,
                };
                let host = self.number(&name);
                self.ranks.push(Place { program, host });
                self.spots.push(spot);
            }
        }
        Ok(())
    }

    /// A line for each program on each host.
    pub fn describe(&self, apps: &[App]) -> String {
        let mut runs = std::collections::BTreeMap::<_, Vec<(usize, usize)>>::new();
        for (rank, place) in self.ranks.iter().enumerate() {
            let runs = runs.entry(place).or_default();
            match runs.last_mut() {
                Some((_, last)) if *last + 1 == rank => *last = rank,
                _ => runs.push((rank, rank)),
            }
        }
        let mut text = String::new();
        for (place, runs) in runs {
            let noun = if matches!(runs[..], [(first, last)] if first == last) { "rank" } else { "ranks" };
            let (host, command) = (&self.hosts[place.host as usize], quote(&apps[place.program as usize].command));
            _ = writeln!(text, "{host}: {noun} {}: {command}", ranges(&runs));
        }
        text
    }
}

/// Fills the free slots, and then goes round the hosts again for as long as ranks are left.
fn deal(offers: &mut [Offer], app: &App, options: &Options, most: u64) -> Result<(), String> {
    let free: u64 = offers.iter().map(|offer| offer.room(offer.slots)).sum();
    let wanted = app.count.map_or(if options.apps.len() == 1 { free.max(1) } else { 1 }, u64::from);
    if wanted > most {
        return Err(format!("{wanted} ranks are too many; the most for a job is {MOST_RANKS}."));
    }
    let mut left = wanted;
    for within_slots in [true, false] {
        let room = |offer: &Offer| offer.room(if within_slots { offer.slots } else { u64::MAX });
        let turn = |offer: &Offer| if options.by_node { 1 } else { offer.slots }.min(room(offer));
        while let (1.., round @ 1..) = (left, offers.iter().map(turn).sum::<u64>()) {
            // What is left over for a last round goes one by one, so that no host is crowded more than it must be.
            let (rounds, is_last) = ((left / round).max(1), !within_slots && left < round);
            for offer in offers.iter_mut() {
                let count = if is_last { 1 } else { turn(offer) * rounds }.min(room(offer)).min(left);
                offer.taken += count;
                left -= count;
            }
        }
    }
    if left > 0 {
        let fit = wanted - left;
        return Err(format!(
            "{wanted} ranks are asked for, and max_slots or --nooversubscribe leaves room for {fit}.\n      \
             Run fewer ranks, or name more hosts."
        ));
    }
    Ok(())
}
