//! PMIx: `srun --mpi=pmix`, `prterun` and Open MPI's `mpirun`.

use std::collections::HashMap;

use pmix_safe::{Client, Info, Key, Scope, keys};

use super::{Bootstrap, Exchange, FENCE_NAP, Topic, announce_by};
use crate::object::Guarded;
use crate::transport::Peer;
use crate::{Error, Result, error};

pub(super) struct Pmix {
    /// Until the process leaves.
    client: Guarded<Option<Client>>,
    rank: Peer,
    size: u32,
}

fn explain(cause: pmix_safe::Error) -> Error {
    error!(Other, "cannot talk to the PMIx launcher: {cause}")
}

impl Pmix {
    pub fn connect() -> Result<Self> {
        let client = Client::init().map_err(explain)?;
        Ok(Self {
            rank: client.me().rank,
            size: client.job_size().map_err(explain)?,
            client: Guarded::new(Some(client)),
        })
    }

    fn ask<T>(&self, ask: impl FnOnce(&Client) -> pmix_safe::Result<T>) -> Result<T> {
        ask(&self.pmix().ok_or_else(|| error!(Other, "the process has left its job"))?).map_err(explain)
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

    fn pmix(&self) -> Option<Client> {
        self.client.lock().clone()
    }

    fn leave(&self) {
        drop(self.client.lock().take());
    }

    fn abort(&self, code: i32) {
        if let Some(client) = self.pmix() {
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
