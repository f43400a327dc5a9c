//! Rank files, in Open MPI's syntax: `rank 0=node1 slot=1:0-2`.

use std::path::Path;

use super::Host;
use crate::binding::Spot;
use crate::text_file;

/// Where a line puts its rank.
pub enum Site {
    Named(String),
    /// `+n2` is the third of the hosts that the job has otherwise.
    Relative(usize),
}

/// The host and the cores of each rank, in their order.
pub fn read(path: &Path) -> Result<Vec<(Site, Spot)>, String> {
    let form = "Write one rank on each line, as in \"rank 0=node1 slot=0-3\", or \"slot=1:0-3\" for cores of a socket.";
    let mut lines = text_file::entries("rank file", path, form, parse_line)?;
    lines.sort_by_key(|&(rank, ..)| rank);
    match lines.iter().enumerate().find(|&(due, &(rank, ..))| rank != due) {
        Some((due, &(rank, ..))) if rank < due => Err(format!("the rank file {path:?} has rank {rank} twice.")),
        Some((due, _)) => Err(format!("the rank file {path:?} has no line for rank {due}.")),
        None => Ok(lines.into_iter().map(|(_, site, spot)| (site, spot)).collect()),
    }
}

fn parse_line(line: &str) -> Result<(usize, Site, Spot), String> {
    let line = line.split(',').map(str::trim).collect::<Vec<_>>().join(",");
    let words: Vec<_> = line.split_whitespace().collect();
    let (place, cores) = match words[..] {
        [rank, place, cores] if rank.eq_ignore_ascii_case("rank") => (place, cores),
        _ => return Err(format!("{line:?} is not a rank with its host and its slot")),
    };
    let (rank, host) = place.split_once('=').ok_or_else(|| format!("{place:?} is not RANK=HOST"))?;
    let site = match host.strip_prefix("+n").and_then(|nth| nth.parse().ok()) {
        Some(nth) => Site::Relative(nth),
        None => Site::Named(Host::parse(host)?.name),
    };
    let list = cores.split_once('=').filter(|(key, _)| ["slot", "slots"].iter().any(|it| key.eq_ignore_ascii_case(it)));
    let spot = list.and_then(|(_, list)| Spot::parse(list)).ok_or_else(|| format!("{cores:?} is not slot=CORES"))?;
    Ok((rank.parse().map_err(|_| format!("{rank:?} is not a rank"))?, site, spot))
}
