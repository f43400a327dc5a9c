//! PMIx: `srun --mpi=pmix`, `prterun` and Open MPI's `mpirun`.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use mpi_base::{Error, Guarded, Peer, Result, error};
use pmix_safe::{App, Client, Info, Key, Range, Scope, Status, keys};

use super::{Bootstrap, Exchange, FENCE_NAP, Program, Topic, announce_by};

struct Pmix {
    /// Until the process leaves.
    client: Guarded<Option<Client>>,
    rank: Peer,
    size: u32,
}

fn explain(cause: pmix_safe::Error) -> Error {
    error!(Other, "cannot talk to the PMIx launcher: {cause}")
}

/// The launcher gives a new job its own environment, so the variables that choose libraries and transports go along.
fn app(program: &Program, default_host: Option<&String>) -> App {
    let is_passed = |name: &OsStr| {
        ["KEEL_", "FI_", "PORTALS4_", "PTL_", "LD_LIBRARY_PATH", "LD_AUDIT", "PATH", "PYTHONPATH"]
            .iter()
            .any(|it| name.as_bytes().starts_with(it.as_bytes()))
    };
    let mut variables: HashMap<_, _> = std::env::vars_os().filter(|(name, _)| is_passed(name)).collect();
    for variable in &program.environment {
        let mut parts =
            variable.as_bytes().splitn(2, |&byte| byte == b'=').map(|part| OsStr::from_bytes(part).to_owned());
        variables.extend(parts.next().zip(parts.next()));
    }
    let name =
        std::fs::canonicalize(&program.command[0]).ok().filter(|_| program.command[0].as_bytes().starts_with(b"."));
    let app = App::new(name.map_or_else(|| program.command[0].clone(), Into::into))
        .args(&program.command[1..])
        .count(program.count);
    let app = app.current_dir(program.folder.clone().unwrap_or_else(|| ".".into()));
    let app = app.directives(
        program
            .hosts
            .iter()
            .chain(default_host)
            .take(1)
            .fold(Info::new(), |info, hosts| info.with(keys::HOST, hosts.as_str())),
    );
    variables.into_iter().fold(app, |app, (name, value)| app.env(name, value))
}

/// Slurm's plugin neither spawns nor keeps names.
fn is_unsupported(cause: &pmix_safe::Error) -> bool {
    cause.status() == Some(Status::NOT_SUPPORTED)
}

pub(super) fn is_launched() -> bool {
    Client::is_launched()
}

pub(super) fn connect() -> Result<Box<dyn Bootstrap>> {
    let client = Client::init().map_err(explain)?;
    let (rank, size) = (client.me().rank, client.job_size().map_err(explain)?);
    Ok(Box::new(Pmix { rank, size, client: Guarded::new(Some(client)) }))
}

impl Pmix {
    fn client(&self) -> Option<Client> {
        self.client.lock().clone()
    }

    fn ask<T>(&self, ask: impl FnOnce(&Client) -> pmix_safe::Result<T>) -> Result<T> {
        ask(&self.client().ok_or_else(|| error!(Other, "the process has left its job"))?).map_err(explain)
    }
}

impl Bootstrap for Pmix {
    fn rank(&self) -> Peer {
        self.rank
    }

    fn size(&self) -> u32 {
        self.size
    }

    fn app_number(&self) -> Option<u32> {
        self.ask(|client| client.get_cached(client.me(), keys::APPNUM)).ok()?
    }

    fn hosts(&self) -> Result<Vec<u32>> {
        self.ask(|client| {
            if client.local_ranks()?.len() == self.size as usize {
                return Ok(Vec::new());
            }
            let mut first_on = HashMap::<String, Peer>::new();
            let host = |rank| Ok(*first_on.entry(client.get(&client.peer(rank), keys::HOSTNAME)?).or_insert(rank));
            (0..self.size).map(host).collect()
        })
    }

    fn announce(&self, card: Option<&[u8]>, leader: Peer) -> Result<Vec<u8>> {
        announce_by(self, card, leader)
    }

    fn exchange(&self) -> Option<&dyn Exchange> {
        Some(self)
    }

    fn lend_topology(&self, visit: &mut dyn FnMut(&hwloc_safe::TopologyView)) {
        _ = self.ask(|client| client.topology().map(|topology| visit(&topology)));
    }

    fn universe_size(&self) -> Option<u32> {
        self.ask(|client| client.get_cached(&client.job(), keys::UNIV_SIZE)).ok()?
    }

    fn spans_hosts(&self, is_spread: bool) -> bool {
        // The hosts that the launcher has beyond those of this job are not known, but its spare slots are.
        is_spread || self.universe_size().is_some_and(|slots| slots > self.size)
    }

    fn spawn(&self, programs: &[Program]) -> Result<bool> {
        // PRRTE 3 can garble the map of a job in which only some programs have hosts.
        let default_host = programs.iter().find_map(|program| program.hosts.as_ref());
        let apps: Vec<_> =
            programs.iter().filter(|program| program.count > 0).map(|it| app(it, default_host)).collect();
        let placing = Info::new().with(keys::MAPBY, "slot:OVERSUBSCRIBE").with(keys::BINDTO, "none");
        match self.ask(|client| Ok(client.spawn(&apps, &placing)))? {
            Err(cause) if !is_unsupported(&cause) => {
                Err(error!(Spawn, "the launcher cannot start the programs: {cause}"))
            }
            spawned => Ok(spawned.is_ok()),
        }
    }

    fn publish(&self, key: &str, value: &[u8]) -> Result<()> {
        let data = Info::new().with(Key::<Vec<u8>>::new(key), value.to_vec()).with(keys::RANGE, Range::Session);
        match self.ask(|client| Ok(client.publish(&data)))? {
            Err(cause) if !is_unsupported(&cause) => Err(error!(Service, "the launcher refuses the name: {cause}")),
            _ => Ok(()),
        }
    }

    fn unpublish(&self, key: &str) -> Result<()> {
        let range = Info::new().with(keys::RANGE, Range::Session);
        self.ask(|client| {
            client
                .unpublish(Key::<Vec<u8>>::new(key), &range)
                .or_else(|cause| if is_unsupported(&cause) { Ok(()) } else { Err(cause) })
        })
    }

    fn lookup(&self, key: &str) -> Option<Vec<u8>> {
        let range = Info::new().with(keys::RANGE, Range::Session);
        self.ask(|client| client.lookup(Key::new(key), &range)).ok()?.map(|(_, value)| value)
    }

    fn leave(&self) {
        drop(self.client.lock().take());
    }

    fn abort(&self, code: i32) {
        if let Some(client) = self.client() {
            // The exit that follows flushes the program's files, and ends the job if the launcher has not.
            let (done, answer) = std::sync::mpsc::channel();
            _ = std::thread::Builder::new().spawn(move || done.send(client.abort_procs(&[], code, "")));
            _ = answer.recv_timeout(std::time::Duration::from_secs(2));
        }
    }
}

impl Exchange for Pmix {
    fn put(&self, topic: Topic, value: &[u8]) -> Result<()> {
        self.ask(|client| {
            client.put(Scope::Global, Key::<Vec<u8>>::new(&topic.key(self.rank)), value.to_vec())?;
            client.commit()
        })
    }

    fn get(&self, rank: Peer, topic: Topic) -> Result<Vec<u8>> {
        self.ask(|client| client.get(&client.peer(rank), Key::new(&topic.key(rank))))
    }

    fn fence(&self, meanwhile: Option<&dyn Fn()>) -> Result<()> {
        let Some(work) = meanwhile else { return self.ask(|client| client.fence(true)) };
        let fence = self.ask(|client| client.start_fence(&[], &Info::new()))?;
        while !fence.is_done() {
            work();
            std::thread::sleep(FENCE_NAP);
        }
        fence.wait().map_err(explain)
    }
}
