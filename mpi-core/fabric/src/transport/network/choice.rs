//! How the ranks agree on one network.
//!
//! The first rank proposes its candidates in turn. All ranks try each, and publish an address or the cause of their
//! failure. The first one that opens everywhere is taken, and a candidate that loses is simply dropped.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use mpi_base::settings::{self, OfiOverrides, Rendezvous, Transports};
use mpi_base::{Error, Result, error, open_files, report, standard_streams, system};

use super::directory::{Card, Directory};
use super::fault::Fault;
use super::interface::Interfaces;
use super::tcp::Tcp;
use super::watch::{Inbound, Rules, Watch};
use super::wire::{Offer, Wire};
use super::wired::Wired;
use super::{Carrier, Network, ofi, portals};
use crate::bootstrap::{Bootstrap, Exchange, Topic};
use crate::job::Job;

/// A way to connect the ranks.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Candidate {
    /// A provider, and the network that the first rank would use it on.
    Ofi { provider: String, fabric: String },
    /// Portals; `forced` also allows a library that the user has not named.
    Portals { forced: bool },
    /// Our own transport.
    Tcp,
}

impl fmt::Display for Candidate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ofi { provider, .. } => write!(formatter, "provider {provider}"),
            Self::Portals { .. } => formatter.write_str("Portals 4"),
            Self::Tcp => formatter.write_str("TCP"),
        }
    }
}

/// The candidates of this host, best first: network hardware, and then TCP. With none, why that is.
///
/// libfabric's providers over sockets come only in the place of TCP, or if the user has named providers.
pub(crate) fn candidates(allowed: Transports, several_hosts: bool) -> Result<Vec<Candidate>, String> {
    let names_providers = std::env::var("FI_PROVIDER").is_ok_and(|names| !names.is_empty() && !names.starts_with('^'));
    let has_tcp = allowed.tcp && !(allowed.ofi && names_providers);
    let providers = if allowed.ofi { ofi::offers(several_hosts) } else { Ok(Vec::new()) };
    let (software, hardware): (Vec<_>, _) = providers.iter().flatten().partition(|offer| !offer.is_hardware);
    let candidate = |offer: &Offer| Candidate::Ofi { provider: offer.provider.clone(), fabric: offer.fabric.clone() };
    let mut all: Vec<_> = hardware.into_iter().map(candidate).collect();
    let forced = !allowed.ofi && !allowed.tcp;
    all.extend((allowed.portals && (forced || portals::is_configured())).then_some(Candidate::Portals { forced }));
    all.extend(if has_tcp { vec![Candidate::Tcp] } else { software.into_iter().map(candidate).collect() });
    match providers {
        _ if !all.is_empty() => Ok(all),
        Err(cause) => Err(cause),
        Ok(_) => Err(format!(
            "{} leaves no transport that reaches all the ranks; allow tcp, ofi or portals",
            Transports::reasons()
        )),
    }
}

/// What the first rank decides for the whole job.
#[derive(Clone, Copy)]
struct Terms {
    key: u64,
    shares_memory: bool,
    /// That of the watches.
    timeout: Duration,
    overrides: OfiOverrides,
}

/// What the first rank tells the others.
enum Verdict {
    Try(Candidate, Terms),
    /// Portals can yet fail once it has the addresses, so that step has a round of its own.
    Connect,
    Accept {
        do_all_verify: bool,
    },
    GiveUp,
}

impl Verdict {
    fn encode(&self) -> String {
        let (candidate, Terms { key, shares_memory, timeout, overrides }) = match self {
            Self::Try(candidate, terms) => (candidate, terms),
            Self::Connect => return "connect".into(),
            Self::Accept { do_all_verify } => return format!("accept\n{do_all_verify}"),
            Self::GiveUp => return "give up".into(),
        };
        let terms = format!("{key}\n{shares_memory}\n{}", timeout.as_millis() as u64);
        let rendezvous = overrides.rendezvous.map_or("", Rendezvous::name);
        let rma = overrides.rma.map_or(String::new(), |rma| rma.to_string());
        match candidate {
            Candidate::Ofi { provider, fabric } => format!("{terms}\nofi\n{provider}\n{fabric}\n{rendezvous}\n{rma}"),
            Candidate::Portals { forced } => format!("{terms}\nportals\n{forced}"),
            Candidate::Tcp => format!("{terms}\ntcp"),
        }
    }

    fn decode(text: &str) -> Option<Self> {
        let lines: Vec<_> = text.split('\n').collect();
        let mut overrides = OfiOverrides::default();
        let candidate = match lines[..] {
            ["connect"] => return Some(Self::Connect),
            ["accept", all] => return Some(Self::Accept { do_all_verify: all.parse().ok()? }),
            [_, _, _, "ofi", provider, fabric, rendezvous, rma] => {
                overrides = OfiOverrides { rendezvous: Rendezvous::named(rendezvous), rma: rma.parse().ok() };
                Candidate::Ofi { provider: provider.into(), fabric: fabric.into() }
            }
            [_, _, _, "portals", forced] => Candidate::Portals { forced: forced.parse().ok()? },
            [_, _, _, "tcp"] => Candidate::Tcp,
            _ => return None,
        };
        let timeout = Duration::from_millis(lines[2].parse().ok()?);
        Some(Self::Try(
            candidate,
            Terms { key: lines[0].parse().ok()?, shares_memory: lines[1].parse().ok()?, timeout, overrides },
        ))
    }
}

/// The first rank's side.
struct Proposer {
    key: u64,
    untried: std::vec::IntoIter<Candidate>,
    current: Option<Candidate>,
    connected: bool,
    /// Each candidate that has lost, with where and why.
    failures: Vec<(Option<Candidate>, String)>,
}

impl Proposer {
    fn new(job: &Job, allowed: Transports) -> Self {
        let key = RandomState::new().hash_one(job.size);
        let found = ofi::with_defaults(key, || candidates(allowed, job.has_several_hosts()));
        let (untried, failures) = match found {
            Ok(all) => (all, Vec::new()),
            Err(cause) => (Vec::new(), vec![(None, format!("on {}: {cause}", system::host_name()))]),
        };
        Self { key, untried: untried.into_iter(), current: None, connected: false, failures }
    }

    /// Judges the last round, if there was one.
    fn decide(&mut self, job: &Job, last: Option<Directory>) -> Result<Verdict> {
        if let Some((directory, candidate)) = last.zip(self.current.take()) {
            let mut do_all_verify = true;
            let mut cards = (0..job.size).map(|peer| {
                let card = directory.card(peer).map_err(unreachable_peer)?;
                do_all_verify &= card.verifies;
                Ok::<_, Error>(card)
            });
            let Some(card) = cards.find(|card| !card.as_ref().is_ok_and(|card| card.failure.is_empty())).transpose()?
            else {
                if matches!(candidate, Candidate::Portals { .. }) && !std::mem::replace(&mut self.connected, true) {
                    self.current = Some(candidate);
                    return Ok(Verdict::Connect);
                }
                // Portals that is merely there, and does not work, is not worth a line.
                if let Some((Some(lost), why)) =
                    self.failures.iter().find(|(lost, _)| matches!(lost, Some(Candidate::Ofi { .. })))
                {
                    let why = why.lines().next().unwrap_or(why);
                    report::warn(&format!("using {candidate}, since {lost} cannot be opened {why}"));
                }
                return Ok(Verdict::Accept { do_all_verify });
            };
            self.failures.push((Some(candidate), format!("on {}: {}", card.host, card.failure)));
        }
        self.current = self.untried.next();
        let timeout = settings::network_timeout()?.unwrap_or_default();
        let overrides = settings::ofi_overrides()?;
        let Some(candidate) = self.current.clone() else { return Ok(Verdict::GiveUp) };
        Ok(Verdict::Try(candidate, Terms { key: self.key, shares_memory: job.shares_memory, timeout, overrides }))
    }

    fn complaint(&self) -> Error {
        let describe = |(candidate, why): &(Option<Candidate>, String)| {
            format!("cannot open {} {why}", candidate.as_ref().map_or("the network".into(), Candidate::to_string))
        };
        error!(Other, "{}", self.failures.iter().map(describe).collect::<Vec<_>>().join(";\n      "))
    }
}

fn unreachable_peer(fault: Fault) -> Error {
    let whom = fault.peer.map_or(String::new(), |peer| format!(" to rank {peer}"));
    error!(Other, "cannot set up the network{whom}: {}", fault.cause)
}

/// A transport that knows no peer yet.
enum Opened {
    Tcp(Box<Tcp>),
    Wire(Box<dyn Wire>),
}

fn open(candidate: &Candidate, job: &Job, launcher: Option<&dyn Bootstrap>, terms: Terms) -> Result<Opened, Fault> {
    let Terms { key, overrides, .. } = terms;
    open_files::make_room();
    match candidate {
        Candidate::Portals { forced } => portals::open(*forced).map(Opened::Wire),
        Candidate::Ofi { provider, fabric } => {
            ofi::with_defaults(key, || ofi::open(provider, fabric, overrides, job, launcher).map(Opened::Wire))
        }
        Candidate::Tcp => {
            let interfaces = Interfaces::for_job(job.has_several_hosts()).map_err(|cause| Fault::new(None, cause))?;
            let tcp = Tcp::open(interfaces, key, job.rank, job.size).map_err(|cause| Fault::new(None, cause))?;
            Ok(Opened::Tcp(Box::new(tcp)))
        }
    }
}

/// A candidate that this rank has opened.
struct Trial {
    opened: Opened,
    /// For the first rank of a host.
    watch: Option<(Inbound, Interfaces)>,
    card: Card,
    terms: Terms,
}

impl Trial {
    fn new(opened: Opened, job: &Job, terms: Terms) -> Result<Self, Fault> {
        let (address, ip) = match &opened {
            Opened::Tcp(tcp) => (tcp.address.clone().into(), None),
            Opened::Wire(wire) => (wire.address()?, wire.properties().ip),
        };
        // It uses the address of the job's messages, if they have one. A host that cannot listen costs only the watch.
        let listen = || {
            let interfaces = ip.map(Interfaces::only).or_else(|| Interfaces::for_job(true).ok())?;
            Inbound::open(&interfaces).ok().map(|(inbound, address)| ((inbound, interfaces), address))
        };
        let (watch, place) = (job.has_several_hosts() && job.host.index == 0).then(listen).flatten().unzip();
        let (host, verifies) = (system::host_name(), job.host.do_all_verify());
        let card = Card { host, failure: String::new(), address, watch: place.unwrap_or_default(), verifies };
        Ok(Self { opened, watch, card, terms })
    }

    fn connect(&mut self, directory: Directory) -> Result<(), Fault> {
        match &mut self.opened {
            Opened::Tcp(tcp) => tcp.directory = Some(directory),
            Opened::Wire(wire) => wire.connect(directory)?,
        }
        Ok(())
    }

    fn into_network(mut self, job: &Job, directory: Directory, has_own_launcher: bool) -> Result<(Network, bool)> {
        let Terms { key, shares_memory, timeout, .. } = self.terms;
        open_files::make_room();
        job.host.listen_for_knocks()?;
        self.connect(directory).map_err(unreachable_peer)?;
        let carrier = match self.opened {
            Opened::Tcp(tcp) => Carrier::Tcp(tcp),
            Opened::Wire(wire) => Carrier::Wired(Box::new(Wired::new(wire, directory, job.rank, key))),
        };
        let rules = Rules { key, timeout, has_own_launcher };
        let watch = self.watch.map(|ends| Watch::start(ends, directory, job, rules));
        let watch = watch.transpose().map_err(unreachable_peer)?;
        Ok((Network { carrier, directory, key, watch, _reservation: standard_streams::reserve() }, shares_memory))
    }
}

/// Opens the network that all ranks can. Also tells whether the ranks of a host still use shared memory.
pub fn agree(
    job: &Job,
    allowed: Transports,
    exchange: &'static dyn Exchange,
    launcher: Option<&dyn Bootstrap>,
) -> Result<(Network, bool)> {
    open_files::make_room();
    let mut proposer = (job.rank == 0).then(|| Proposer::new(job, allowed));
    let (mut last, mut trial) = (None, None::<Trial>);
    for round in 0.. {
        if let Some(proposer) = &mut proposer {
            exchange.put(Topic::Verdict(round), proposer.decide(job, last)?.encode().as_bytes())?;
        }
        exchange.fence(None)?;
        let verdict = Verdict::decode(&String::from_utf8_lossy(&exchange.get(0, Topic::Verdict(round))?));
        let outcome = match (verdict, trial.take().zip(last)) {
            (Some(Verdict::Try(candidate, terms)), loser) => {
                drop(loser);
                open(&candidate, job, launcher, terms).and_then(|opened| Trial::new(opened, job, terms))
            }
            (Some(Verdict::Connect), Some((mut trial, directory))) => {
                let connected = trial.connect(directory);
                // No card may change while a rank still reads it.
                exchange.fence(None)?;
                connected.map(|()| trial)
            }
            (Some(Verdict::Accept { do_all_verify }), Some((trial, directory))) => {
                if !do_all_verify {
                    job.host.note_unverified();
                }
                return trial.into_network(job, directory, launcher.is_some_and(Bootstrap::is_own));
            }
            _ => break,
        };
        let failed = |Fault { cause, .. }: &Fault| {
            let failure =
                if open_files::is_tight() { format!("{cause}; {}", open_files::advice()) } else { cause.clone() };
            Card { host: system::host_name(), failure, ..Card::default() }
        };
        let card = outcome.as_ref().map_or_else(|fault| failed(fault).encode(), |trial| trial.card.encode());
        exchange.put(Topic::Card(round), &card)?;
        exchange.fence(None)?;
        (last, trial) = (Some(Directory { exchange, round, ranks: job.size }), outcome.ok());
    }
    let Some(proposer) = proposer else {
        report::leave_report_to_rank_0();
        return Err(error!(Other, "the ranks have no network in common; rank 0 tells why"));
    };
    Err(proposer.complaint())
}
