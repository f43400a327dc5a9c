//! Which host each rank runs on. `mpiexec` decides this itself, so that it is the same under every launcher.

use std::collections::HashMap;
use std::fmt::Write;

use crate::binding::Cores;
use crate::hosts::{self, Host};
use crate::options::{App, Options};
use crate::preview::{quote, ranges};

/// Far more than any launcher starts. It bounds the tables that have an entry for each rank.
const MOST_RANKS: u64 = 1 << 24;

/// Some ranks of one program on one host: the host's number, and how many.
pub type Share = (usize, u32);

pub struct Placement {
    /// Those with a rank, in the order of their first.
    pub hosts: Vec<String>,
    pub layout: Layout,
}

pub struct Layout {
    /// For each program, at most one share for each host.
    pub programs: Vec<Vec<Share>>,
    /// Ranks are dealt to the shares in turn. Otherwise each share is consecutive.
    pub by_node: bool,
}

impl Layout {
    pub fn counts(&self) -> Vec<u32> {
        self.programs.iter().map(|shares| shares.iter().map(|&(_, count)| count).sum()).collect()
    }

    /// The program and the host of each rank.
    pub fn ranks(&self) -> Result<Vec<(usize, usize)>, String> {
        let size: u64 = self.counts().into_iter().map(u64::from).sum();
        if size > MOST_RANKS {
            return Err(format!("{size} ranks are too many; the most is {MOST_RANKS}."));
        }
        let mut ranks = Vec::new();
        for (program, shares) in self.programs.iter().enumerate() {
            let turns = shares.iter().flat_map(|&(host, count)| (0..count).map(move |turn| (turn, host)));
            let mut turns: Vec<_> = turns.collect();
            if self.by_node {
                turns.sort_by_key(|&(turn, _)| turn);
            }
            ranks.extend(turns.into_iter().map(|(_, host)| (program, host)));
        }
        Ok(ranks)
    }
}

/// A host that one program may use.
struct Offer {
    name: String,
    slots: u64,
    most: u64,
    /// Ranks of earlier programs.
    before: u64,
    taken: u64,
}

impl Offer {
    fn room(&self, limit: u64) -> u64 {
        limit.min(self.most).saturating_sub(self.before + self.taken)
    }
}

impl Placement {
    pub fn decide(options: &Options, allocation: &[Host], cores: &Cores) -> Result<Self, String> {
        let file = options.hostfile.as_deref().map(hosts::file::read).transpose()?.unwrap_or_default();
        let here = [Host::new(hosts::own_name(), Some((cores.count() / options.binding.width.unwrap_or(1)).max(1)))];
        let per_host = options.per_host.or(options.binding.ranks_per_host(cores));
        // All names of this host stand for one, which the other hosts can resolve.
        let mut own_name = None;
        let mut canonical = |name: &str| match hosts::is_this_host(name) {
            true if hosts::is_loopback(name) => own_name.get_or_insert_with(hosts::own_name).clone(),
            true => own_name.get_or_insert_with(|| name.to_owned()).clone(),
            false => name.to_owned(),
        };
        let known: HashMap<_, _> = allocation.iter().chain(&file).map(|host| (&host.name, host)).collect();

        let mut placement =
            Self { hosts: Vec::new(), layout: Layout { programs: Vec::new(), by_node: options.by_node } };
        let mut loads = HashMap::<String, (usize, u64)>::new();
        for app in &options.apps {
            let lists = [&app.hosts, &file, &options.apps[0].hosts, allocation];
            let list = lists.into_iter().find(|list| !list.is_empty()).unwrap_or(&here);
            let mut offers = Vec::<Offer>::new();
            let mut places = HashMap::new();
            for host in list {
                // A bare name after -host takes its counts from the hostfile or the allocation.
                let picks = host.slots.is_none() && !std::ptr::eq(list, &*file);
                let host = known.get(&host.name).filter(|_| picks).unwrap_or(&host);
                let place = *places.entry(canonical(&host.name)).or_insert_with_key(|name| {
                    let before = loads.get(name).map_or(0, |&(_, load)| load);
                    offers.push(Offer { name: name.clone(), slots: 0, most: 0, before, taken: 0 });
                    offers.len() - 1
                });
                let offer = &mut offers[place];
                offer.slots = per_host.map_or(offer.slots + u64::from(host.slots.unwrap_or(1)), u64::from);
                offer.most += u64::from(host.most.unwrap_or(u32::MAX));
            }
            if options.within_slots {
                offers.iter_mut().for_each(|offer| offer.most = offer.most.min(offer.slots));
            }
            deal(&mut offers, app, options)?;
            let shares = offers.into_iter().filter(|offer| offer.taken > 0).map(|offer| {
                let (host, load) = loads.entry(offer.name).or_insert_with_key(|name| {
                    placement.hosts.push(name.clone());
                    (placement.hosts.len() - 1, 0)
                });
                *load += offer.taken;
                (*host, offer.taken as u32)
            });
            let shares = shares.collect();
            placement.layout.programs.push(shares);
        }
        Ok(placement)
    }

    /// A line for each program on each host.
    pub fn describe(&self, apps: &[App]) -> Result<String, String> {
        let mut runs = HashMap::<_, Vec<(usize, usize)>>::new();
        for (rank, place) in self.layout.ranks()?.into_iter().enumerate() {
            let runs = runs.entry(place).or_default();
            match runs.last_mut() {
                Some((_, last)) if *last + 1 == rank => *last = rank,
                _ => runs.push((rank, rank)),
            }
        }
        let mut text = String::new();
        for (program, shares) in self.layout.programs.iter().enumerate() {
            let command = quote(&apps[program].command);
            for &(host, count) in shares {
                let (noun, ranks) = (if count == 1 { "rank" } else { "ranks" }, ranges(&runs[&(program, host)]));
                _ = writeln!(text, "{}: {noun} {ranks}: {command}", self.hosts[host]);
            }
        }
        Ok(text)
    }
}

/// Fills the free slots, and then goes round the hosts again for as long as ranks are left.
fn deal(offers: &mut [Offer], app: &App, options: &Options) -> Result<(), String> {
    let free: u64 = offers.iter().map(|offer| offer.room(offer.slots)).sum();
    let default = if options.apps.len() == 1 { free.clamp(1, u32::MAX.into()) } else { 1 };
    let wanted = app.count.map_or(default, u64::from);
    let mut left = wanted;
    for within_slots in [true, false] {
        let room = |offer: &Offer| offer.room(if within_slots { offer.slots } else { u64::MAX });
        let turn = |offer: &Offer| if options.by_node { 1 } else { offer.slots }.min(room(offer));
        while let (1.., round @ 1..) = (left, offers.iter().map(turn).sum::<u64>()) {
            let rounds = (left / round).max(1);
            for offer in offers.iter_mut() {
                let count = (turn(offer) * rounds).min(room(offer)).min(left);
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
