//! The ranks' addresses, which stay with the launcher until one is needed.

use std::time::{Duration, Instant};

use mpi_base::peer::Peer;
use mpi_base::{open_files, settings};

use super::fault::{Fault, end_rank};
use crate::bootstrap::{Exchange, MOST_EXCHANGED, Topic};
use crate::deaths;
use crate::transport::WIRE_VERSION;
use crate::transport::framing::{push_field, take_field};

/// How a card begins. The first version had the length of a name there, and takes this for one that is too long.
const MAGIC: [u8; 3] = [0xff, 0xff, WIRE_VERSION];

/// How long a death is left to the launcher, which knows its cause.
const LAUNCHER_GRACE: Duration = Duration::from_secs(1);

/// What one rank publishes in a round of choosing the network.
#[derive(Default)]
pub(super) struct Card {
    pub host: String,
    /// Why it could not open the network; empty if it could.
    pub failure: String,
    pub address: Vec<u8>,
    /// Where it listens for the previous host's signs of life; empty if it does not.
    pub watch: String,
    /// Whether the ranks of its host verify their collectives.
    pub verifies: bool,
}

impl Card {
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = [&MAGIC[..], &[self.verifies.into()]].concat();
        for field in [self.host.as_bytes(), &self.address, self.watch.as_bytes()] {
            push_field(&mut bytes, field);
        }
        bytes.extend(self.failure.bytes());
        bytes.truncate(MOST_EXCHANGED);
        bytes
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (&verifies, mut bytes) = bytes.strip_prefix(&MAGIC)?.split_first()?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let host = text(&take_field(&mut bytes)?);
        let address = take_field(&mut bytes)?;
        let watch = text(&take_field(&mut bytes)?);
        Some(Self { host, address, watch, verifies: verifies != 0, failure: text(bytes) })
    }
}

#[derive(Clone, Copy)]
pub(super) struct Directory {
    pub exchange: &'static dyn Exchange,
    pub round: u32,
    pub ranks: u32,
}

impl Directory {
    pub fn card(&self, peer: Peer) -> Result<Card, Fault> {
        let bytes = (peer < self.ranks).then(|| self.exchange.get(peer, Topic::Card(self.round))).transpose();
        let card = bytes.map_err(|error| Fault::new(peer, error))?.and_then(|bytes| Card::decode(&bytes));
        card.ok_or_else(|| {
            Fault::new(
                peer,
                "it has published no address, or runs another version of Keel MPI; give all hosts the same one",
            )
        })
    }

    /// The one way to a peer's address.
    pub fn address(&self, peer: Peer) -> Result<Vec<u8>, Fault> {
        self.card(peer).map(|card| card.address)
    }

    pub fn describe(&self, peer: Peer) -> String {
        self.card(peer).map_or_else(|_| format!("rank {peer}"), |card| format!("rank {peer} ({})", card.host))
    }
}

impl Fault {
    /// Waits until the launcher confirms that a death has caused it, in a job that tolerates those. Gives the rank that
    /// has died, if the fault names it. Any other fault ends this rank.
    #[cold]
    pub fn outlive(self, directory: Option<Directory>) -> Option<Peer> {
        let is_explained = || self.peer.map_or(deaths::count() > 0, deaths::is_dead);
        // The launcher waits as long for a host that has fallen silent.
        let silence = self.peer.and_then(|_| settings::network_timeout().ok()?).unwrap_or_default();
        let (began, may_be_death) = (Instant::now(), deaths::are_tolerated() && open_files::make_room());
        while may_be_death && began.elapsed() < silence + 3 * LAUNCHER_GRACE {
            if is_explained() {
                return self.peer;
            }
            std::thread::sleep(Duration::from_micros(200).max(began.elapsed() / 100));
        }
        self.give_up(directory)
    }

    /// A network that fails ends the rank: the messages in it are lost.
    #[cold]
    pub fn give_up(self, directory: Option<Directory>) -> ! {
        let whom = directory.zip(self.peer).map_or("the network".into(), |(directory, peer)| directory.describe(peer));
        let advice = if open_files::make_room() {
            std::thread::sleep(LAUNCHER_GRACE);
            "That rank may have died, or the network between the hosts may be down or filtered. \
             KEEL_INTERFACE chooses another."
                .into()
        } else {
            format!("This rank has too many open files, and needs one for each peer: {}.", open_files::advice())
        };
        end_rank(&format!("cannot reach {whom}: {}.\n      {advice}", self.cause))
    }
}

#[cfg(test)]
mod tests {
    use super::{Card, MAGIC};

    #[test]
    fn the_card_of_another_version_is_refused() {
        let mut bytes = Card { host: "here".into(), ..Card::default() }.encode();
        assert_eq!(Card::decode(&bytes).map(|card| card.host).as_deref(), Some("here"));
        assert!(Card::decode(&bytes[MAGIC.len()..]).is_none());
        bytes[MAGIC.len() - 1] += 1;
        assert!(Card::decode(&bytes).is_none());
    }
}
