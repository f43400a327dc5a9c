//! Serves PMI-1 to programs that have an MPICH of their own: lines of `key=value` words, on a socket for each rank.

use std::collections::HashMap;
use std::os::fd::OwnedFd;

use mpi_roster::Seating;
use rustix::io::Errno;
use rustix::net::{SendFlags, send};

use crate::message::Pairs;

const LONGEST_VALUE: usize = 1024;
/// No request is longer.
const LONGEST_LINE: usize = 1 << 16;

/// What a request means beyond its answer.
pub enum Deed {
    Enters,
    Leaves,
    Aborts(i32),
    /// All ranks of the host wait in a barrier, and have put these values since the last.
    Completes(Pairs),
}

struct Client {
    socket: OwnedFd,
    program: u32,
    unread: Vec<u8>,
}

#[derive(Default)]
pub struct Server {
    name: String,
    clients: HashMap<u32, Client>,
    values: HashMap<String, String>,
    fresh: Pairs,
    waiting: Vec<u32>,
    seats: usize,
    universe: usize,
}

/// Where the ranks are, as `(vector,(first host,hosts,ranks on each),...)`. A reader repeats the blocks.
fn mapping(seating: &Seating) -> String {
    let mut blocks = Vec::<[usize; 3]>::new();
    for run in seating.hosts.chunk_by(|one, next| one == next) {
        match blocks.last_mut() {
            Some([first, hosts, each]) if *first + *hosts == run[0] as usize && *each == run.len() => *hosts += 1,
            _ => blocks.push([run[0] as usize, 1, run.len()]),
        }
    }
    if blocks.iter().all(|block| *block == blocks[0]) {
        blocks = vec![blocks.first().copied().unwrap_or([0, 1, seating.size()])];
    }
    let blocks: Vec<_> = blocks.iter().map(|[first, hosts, each]| format!("({first},{hosts},{each})")).collect();
    format!("(vector,{})", blocks.join(","))
}

impl Server {
    pub fn new(seating: &Seating, name: String) -> Self {
        // With none, MPICH compares the names of the hosts.
        let mapping = Some(mapping(seating)).filter(|mapping| mapping.len() < LONGEST_VALUE);
        Self {
            values: mapping.map(|mapping| ("PMI_process_mapping".into(), mapping)).into_iter().collect(),
            name,
            seats: seating.ranks.len(),
            universe: seating.size().max(seating.universe.unwrap_or(0) as usize),
            ..Self::default()
        }
    }

    pub fn add(&mut self, rank: u32, program: u32, socket: OwnedFd) {
        self.clients.insert(rank, Client { socket, program, unread: Vec::new() });
    }

    /// Answers all that a rank has sent. Also gives its socket, if that has ended.
    pub fn serve(&mut self, rank: u32) -> (Vec<Deed>, Option<OwnedFd>) {
        let Some(Client { socket, unread, .. }) = self.clients.get_mut(&rank) else { return (Vec::new(), None) };
        let mut bytes = [0; 4096];
        let is_open = loop {
            match rustix::io::read(&*socket, &mut bytes) {
                Ok(len @ 1..) if unread.len() < LONGEST_LINE => unread.extend(&bytes[..len]),
                outcome => break outcome == Err(Errno::AGAIN),
            }
        };
        let whole = unread.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        let lines = String::from_utf8_lossy(unread.drain(..whole).as_slice()).into_owned();
        let deeds = lines.lines().filter_map(|line| self.answer(rank, line)).collect();
        (deeds, (!is_open).then(|| self.clients.remove(&rank)).flatten().map(|client| client.socket))
    }

    fn say(&self, rank: u32, answer: &str) {
        // A client waits for each answer, so there is room. One that has gone needs none.
        self.clients
            .get(&rank)
            .inspect(|it| _ = send(&it.socket, format!("cmd={answer}\n").as_bytes(), SendFlags::NOSIGNAL));
    }

    fn answer(&mut self, rank: u32, line: &str) -> Option<Deed> {
        let field =
            |key| line.split(' ').find_map(|word| word.strip_prefix(key)?.strip_prefix('=')).unwrap_or_default();
        let refusal = |command| format!("{command} rc=-1 msg=not_supported");
        let (answer, deed) = match field("cmd") {
            "init" if field("pmi_version") == "1" => {
                ("response_to_init pmi_version=1 pmi_subversion=1 rc=0".into(), Some(Deed::Enters))
            }
            "init" => (refusal("response_to_init pmi_version=1 pmi_subversion=1"), None),
            "get_maxes" => (format!("maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max={LONGEST_VALUE}"), None),
            "get_appnum" => (format!("appnum rc=0 appnum={}", self.clients.get(&rank)?.program), None),
            "get_my_kvsname" => (format!("my_kvsname rc=0 kvsname={}", self.name), None),
            "get_universe_size" => (format!("universe_size rc=0 size={}", self.universe), None),
            "put" => {
                self.values.insert(field("key").into(), field("value").into());
                self.fresh.push((field("key").into(), field("value").into()));
                ("put_result rc=0 msg=success".into(), None)
            }
            "get" => match self.values.get(field("key")) {
                Some(value) => (format!("get_result rc=0 msg=success value={value}"), None),
                None => ("get_result rc=-1 msg=key_not_found value=unknown".into(), None),
            },
            "barrier_in" => {
                self.waiting.push(rank);
                return (self.waiting.len() == self.seats).then(|| Deed::Completes(std::mem::take(&mut self.fresh)));
            }
            "finalize" => ("finalize_ack rc=0".into(), Some(Deed::Leaves)),
            "abort" => return Some(Deed::Aborts(field("exitcode").parse().unwrap_or(1))),
            "" if line == "endcmd" => (refusal("spawn_result"), None),
            // The other lines of a spawn.
            "" => return None,
            other => (refusal(&format!("{}_result", other.trim_end_matches("_name"))), None),
        };
        self.say(rank, &answer);
        deed
    }

    /// Takes in what all hosts have put, and ends the barrier.
    pub fn release(&mut self, pairs: Pairs) {
        self.values.extend(pairs);
        std::mem::take(&mut self.waiting).into_iter().for_each(|rank| self.say(rank, "barrier_out rc=0"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mapping_has_a_block_for_each_run_of_like_hosts() {
        let of =
            |hosts: &[u32]| mapping(&Seating { ranks: vec![(0, 0); 3], hosts: hosts.into(), ..Seating::default() });
        assert_eq!(of(&[]), "(vector,(0,1,3))");
        assert_eq!(of(&[0, 0, 1, 1, 2]), "(vector,(0,2,2),(2,1,1))");
        assert_eq!(of(&[0, 1, 0, 1]), "(vector,(0,2,1))");
    }
}
