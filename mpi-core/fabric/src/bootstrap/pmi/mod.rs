//! PMI-1 on an inherited socket: Hydra and `srun --mpi=pmi2`.

mod wire;

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;

use mpi_base::{Error, Guarded, Peer, Result, ensure, error, system};

use super::{Bootstrap, Exchange, FENCE_NAP, Topic, announce_by, number};

/// No answer of a launcher is longer.
const LONGEST_LINE: u64 = 1 << 20;

pub(super) struct Pmi {
    /// Held from a request to its answer.
    answers: Guarded<BufReader<UnixStream>>,
    requests: UnixStream,
    store: String,
    rank: Peer,
    size: u32,
}

fn lost(cause: io::Error) -> Error {
    error!(Other, "lost the PMI connection to the launcher: {cause}")
}

impl Pmi {
    pub fn connect() -> Result<Option<Self>> {
        let Some(requests) = number("PMI_FD").and_then(system::inherited_socket) else { return Ok(None) };
        let place = number("PMI_RANK").zip(number("PMI_SIZE"));
        let (rank, size) =
            place.ok_or_else(|| error!(Other, "the launcher has set PMI_FD, but not PMI_RANK and PMI_SIZE"))?;
        let answers = Guarded::new(BufReader::new(requests.try_clone().map_err(lost)?));
        let mut pmi = Self { answers, requests, store: String::new(), rank, size };
        pmi.ask("init pmi_version=1 pmi_subversion=1", "cmd", None)?;
        pmi.store = pmi.ask("get_my_kvsname", "kvsname", None)?;
        Ok(Some(pmi))
    }

    fn tell(&self, command: &str) -> Result<()> {
        (&self.requests).write_all(format!("cmd={command}\n").as_bytes()).map_err(lost)
    }

    /// Sends a command, and gives one field of its answer.
    fn ask(&self, command: &str, wanted: &str, meanwhile: Option<&dyn Fn()>) -> Result<String> {
        let (mut answers, mut line) = (self.answers.lock(), String::new());
        self.tell(command)?;
        while let Some(work) = meanwhile.filter(|_| !system::is_readable(&[&self.requests], FENCE_NAP)) {
            work();
        }
        (&mut *answers).take(LONGEST_LINE).read_line(&mut line).map_err(lost)?;
        ensure!(line.ends_with('\n'), Other, "the launcher has closed its PMI connection");
        let value = wire::field(&line, wanted).filter(|_| wire::field(&line, "rc").is_none_or(|code| code == "0"));
        value
            .map(str::to_owned)
            .ok_or_else(|| error!(Other, "the launcher has answered PMI's `{command}` with `{}`", line.trim()))
    }

    fn value(&self, key: &str) -> Result<String> {
        self.ask(&format!("get kvsname={} key={key}", self.store), "value", None)
    }

    fn store(&self, key: &str, value: &[u8]) -> Result<()> {
        self.ask(&format!("put kvsname={} key={key} value={}", self.store, wire::encode(value)), "cmd", None).map(drop)
    }

    /// For a launcher whose mapping is missing, as it is when it would be too long.
    fn hosts_by_name(&self) -> Result<Vec<u32>> {
        self.store(&format!("keel-host-{}", self.rank), system::host_name().as_bytes())?;
        self.fence(None)?;
        let mut first_on = HashMap::new();
        (0..self.size)
            .map(|rank| Ok(*first_on.entry(self.value(&format!("keel-host-{rank}"))?).or_insert(rank)))
            .collect()
    }
}

impl Bootstrap for Pmi {
    fn rank(&self) -> Peer {
        self.rank
    }

    fn size(&self) -> u32 {
        self.size
    }

    fn app_number(&self) -> Option<u32> {
        self.ask("get_appnum", "appnum", None).ok()?.parse().ok()
    }

    fn hosts(&self) -> Result<Vec<u32>> {
        let mapped = self.value("PMI_process_mapping").ok().and_then(|mapping| wire::hosts(&mapping, self.size));
        mapped.map_or_else(|| self.hosts_by_name(), Ok)
    }

    fn announce(&self, card: Option<&[u8]>, leader: Peer) -> Result<Vec<u8>> {
        announce_by(self, card, leader)
    }

    fn exchange(&self) -> Option<&dyn Exchange> {
        Some(self)
    }

    fn publish(&self, key: &str, value: &[u8]) -> Result<()> {
        let asked = self.ask(&format!("publish_name service={key} port={}", wire::encode(value)), "cmd", None);
        asked.map(drop).map_err(|cause| error!(Service, "{cause}"))
    }

    fn unpublish(&self, key: &str) -> Result<()> {
        self.ask(&format!("unpublish_name service={key}"), "cmd", None).map(drop)
    }

    fn lookup(&self, key: &str) -> Option<Vec<u8>> {
        wire::decode(&self.ask(&format!("lookup_name service={key}"), "port", None).ok()?)
    }

    fn leave(&self) {
        // The job is over, so a launcher that has gone is no failure.
        _ = self.ask("finalize", "cmd", None);
    }

    fn abort(&self, code: i32) {
        // Launchers drop the output that they have not yet read when they hear of an abort.
        std::thread::sleep(std::time::Duration::from_millis(100));
        _ = self.tell(&format!("abort exitcode={code}"));
    }
}

impl Exchange for Pmi {
    fn put(&self, topic: Topic, value: &[u8]) -> Result<()> {
        self.store(&topic.key(self.rank), value)
    }

    fn get(&self, rank: Peer, topic: Topic) -> Result<Vec<u8>> {
        wire::decode(&self.value(&topic.key(rank))?).ok_or_else(|| error!(Other, "the launcher has garbled a value"))
    }

    fn fence(&self, meanwhile: Option<&dyn Fn()>) -> Result<()> {
        self.ask("barrier_in", "cmd", meanwhile).map(drop)
    }
}
