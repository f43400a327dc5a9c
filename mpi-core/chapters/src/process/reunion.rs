//! Lets the ranks of several hosts find each other again after `MPI_Finalize`, for a session that follows it.
//!
//! The launcher cannot help: Hydra and Slurm hang up on a process that has left, and a PMIx 5 server may count it as
//! dead. So rank 0 leaves a port open, and all learn its name. If they come back they call there, and each fence passes
//! their values through rank 0.

use std::collections::HashMap;

use mpi_base::{ErrorClass, Guarded, Info, Peer, Result, error};
use mpi_fabric::bootstrap::{Exchange, Topic};
use mpi_fabric::transport::framing::{push_field, take_field};

use super::connection::Connection;
use super::port::{Port, dial};
use crate::communicator::Communicator;
use crate::runtime;

/// Where the ranks would meet.
pub(crate) struct MeetingPoint {
    name: Vec<u8>,
    /// On rank 0.
    port: Option<Port>,
}

impl MeetingPoint {
    /// All ranks call it. If it fails, it does on all.
    pub fn arrange(comm_world: &Communicator) -> Result<Self> {
        let mut port = None;
        let name = comm_world.tell(comm_world.role(0)?, || Ok(port.insert(Port::open(Some(0))?).name().into()))?;
        Ok(Self { name, port })
    }

    /// All ranks call it.
    pub fn meet(self) -> Result<Reunion> {
        let connections = match &self.port {
            Some(port) => (1..runtime::job().size).map(|_| port.answer(ErrorClass::Other, || Ok(()))).collect(),
            None => dial(&self.name, &Info::default()).map(|connection| vec![connection]),
        };
        Ok(Reunion { connections: connections?, unsent: Guarded::default(), values: Guarded::default() })
    }
}

/// A store of values with no launcher.
pub(crate) struct Reunion {
    /// On rank 0, one to each other rank. On those, the one to rank 0.
    connections: Vec<Connection>,
    /// What has been put since the last fence: keys and values, each a field.
    unsent: Guarded<Vec<u8>>,
    values: Guarded<HashMap<Vec<u8>, Vec<u8>>>,
}

impl Exchange for Reunion {
    fn put(&self, topic: Topic, value: &[u8]) -> Result<()> {
        let mut unsent = self.unsent.lock();
        push_field(&mut unsent, topic.key(runtime::job().rank).as_bytes());
        push_field(&mut unsent, value);
        Ok(())
    }

    fn get(&self, rank: Peer, topic: Topic) -> Result<Vec<u8>> {
        let value = self.values.lock().get(topic.key(rank).as_bytes()).cloned();
        value.ok_or_else(|| error!(Other, "rank {rank} has not said how to reach it"))
    }

    fn fence(&self, meanwhile: Option<&dyn Fn()>) -> Result<()> {
        let work = || {
            meanwhile.inspect(|work| work());
            Ok(())
        };
        let swap = |connection: &Connection, bytes: &[u8]| connection.swap_beside(bytes, &work);
        let mut all = std::mem::take(&mut *self.unsent.lock());
        if runtime::job().rank == 0 {
            for connection in &self.connections {
                all.extend(swap(connection, &[])?);
            }
            self.connections.iter().try_for_each(|connection| swap(connection, &all).map(drop))?;
        } else {
            swap(&self.connections[0], &all)?;
            all = swap(&self.connections[0], &[])?;
        }
        let mut unread = &all[..];
        self.values.lock().extend(std::iter::from_fn(|| take_field(&mut unread).zip(take_field(&mut unread))));
        Ok(())
    }
}
