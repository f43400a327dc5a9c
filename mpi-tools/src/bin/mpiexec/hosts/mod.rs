//! Where ranks may run: hosts from the command line, a file or a batch system.

pub mod batch;
pub mod claim;
pub mod file;
pub mod ranks;
mod slurm;

use std::net::{IpAddr, UdpSocket};

use crate::verdict;

#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    pub name: String,
    /// How many ranks it takes before the next host gets any.
    pub slots: Option<u32>,
    /// How many it takes at all.
    pub most: Option<u32>,
}

impl Host {
    pub fn new(name: impl Into<String>, slots: Option<u32>) -> Self {
        Self { name: name.into(), slots, most: None }
    }

    /// Reads `NAME` or `NAME:SLOTS`.
    pub fn parse(word: &str) -> Result<Self, String> {
        if word.parse::<IpAddr>().is_ok() {
            return Ok(Self::new(word, None));
        }
        let (name, slots) = word.split_once(':').map_or((word, None), |(name, slots)| (name, Some(slots)));
        // A name goes on to ssh's command line, where it must not pass for an option.
        let is_name = name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.@".contains(letter));
        if !is_name {
            return Err(format!("{name:?} is not a host's name"));
        }
        Ok(Self::new(name, slots.map(slot_count).transpose()?))
    }
}

fn slot_count(text: &str) -> Result<u32, String> {
    text.parse().ok().filter(|&count| count > 0).ok_or_else(|| format!("{text:?} is not a positive number of slots"))
}

/// The name of this host, without its domain.
pub fn own_name() -> String {
    verdict::host().split('.').next().unwrap_or_default().into()
}

pub fn is_loopback(name: &str) -> bool {
    ["localhost", "localhost.localdomain"].iter().any(|known| name.eq_ignore_ascii_case(known))
        || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// Asks no name server, since a slow one would delay every job. An alias that is missed only costs a login.
pub fn is_this_host(name: &str) -> bool {
    if let Ok(address) = name.parse::<IpAddr>() {
        return address.is_loopback() || UdpSocket::bind((address, 0)).is_ok();
    }
    let full = verdict::host();
    let adds_domain = !full.contains('.') && name.split('.').next().is_some_and(|it| it.eq_ignore_ascii_case(&full));
    is_loopback(name) || adds_domain || name.eq_ignore_ascii_case(&full) || name.eq_ignore_ascii_case(&own_name())
}
