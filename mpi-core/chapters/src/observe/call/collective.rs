//! Collectives under a tool.

use std::sync::Arc;

use mpi_base::Result;
use mpi_engine::{OwnedRequest, Request, task};
use mpi_memory::Buffer;

use super::Call;
use crate::collective::{Blocks, Collective};
use crate::communicator::Communicator;
use crate::observe::check::collective::{Arguments, Part};
use crate::observe::data::Use::{self, Read, Write};

/// Each buffer of a collective on one rank, with what happens to it.
fn buffers_of(collective: &Collective, rank: usize) -> Vec<(Buffer, Use)> {
    use Collective::*;
    let each = |blocks: Option<&Blocks>| match blocks {
        None => Vec::new(),
        Some(blocks) => match blocks.whole() {
            Some(whole) => vec![whole.clone()],
            None => (0..blocks.count()).map(|index| blocks.block(index)).collect(),
        },
    };
    let one = |buffer: Option<&Buffer>| Vec::from_iter(buffer.cloned());
    let (read, written) = match collective {
        Barrier => Default::default(),
        Broadcast { data, role } if role.is_root => (one(Some(data)), Vec::new()),
        Broadcast { data, .. } => (Vec::new(), one(Some(data))),
        Gather { own, blocks, .. } => (one(own.as_ref()), each(blocks.as_ref())),
        Scatter { own, blocks, .. } => (each(blocks.as_ref()), one(own.as_ref())),
        Allgather { send, receive } => (one(send.as_ref()), each(Some(receive))),
        Alltoall { send, receive } => (each(send.as_ref()), each(Some(receive))),
        Reduce { send, receive, .. } => (one(send.as_ref()), one(receive.as_ref())),
        // The first rank gets no result.
        Scan { send: None, receive, inclusive: false, .. } if rank == 0 => (one(Some(receive)), Vec::new()),
        Allreduce { send, receive, .. } | Scan { send, receive, .. } => (one(send.as_ref()), one(Some(receive))),
        ReduceScatter { send, in_place: true, .. } => (Vec::new(), one(Some(send))),
        ReduceScatter { send, receive, .. } => (one(Some(send)), one(Some(receive))),
        Transfers { sends, receives } => {
            let buffers = |all: &[(usize, Buffer)]| all.iter().map(|(_, buffer)| buffer.clone()).collect();
            (buffers(sends), buffers(receives))
        }
    };
    read.into_iter().map(|buffer| (buffer, Read)).chain(written.into_iter().map(|buffer| (buffer, Write))).collect()
}

impl Call {
    /// Gives this rank's part, if there is a checker to compare that.
    fn describe_collective(
        &mut self,
        comm: &Arc<Communicator>,
        collective: &Collective,
        arguments: &Arguments<'_>,
    ) -> Result<Option<Part>> {
        comm.admit(collective)?;
        let buffers = buffers_of(collective, comm.rank());
        let bytes =
            |wanted| buffers.iter().filter(|(_, how)| *how == wanted).map(|(buffer, _)| buffer.len()).sum::<usize>();
        self.operation.bytes = bytes(Read).max(bytes(Write));
        (self.operation.buffers, self.operation.is_collective) = (buffers, true);
        Ok(self.tools.checks().then(|| Part::in_collective(&self.origin, comm, collective, arguments)))
    }

    /// As [`Communicator::run`].
    pub fn run(&mut self, comm: &Arc<Communicator>, collective: Collective, arguments: &Arguments<'_>) -> Result<()> {
        let part = self.describe_collective(comm, &collective, arguments)?;
        self.activate(false);
        if let Some(part) = part {
            self.learns = !part.agree(comm)?;
        }
        comm.run(collective)
    }

    /// As [`Communicator::start`].
    pub fn start_collective(
        &mut self,
        comm: &Arc<Communicator>,
        collective: Collective,
        arguments: &Arguments<'_>,
    ) -> Result<OwnedRequest> {
        let part = self.describe_collective(comm, &collective, arguments)?;
        self.learns = false;
        self.activate(true);
        let request = comm.start(collective)?;
        let Some(gate) = part.map(|part| part.start(comm)).transpose()?.flatten() else { return Ok(request) };
        task::spawn(comm.engine(), async move {
            gate.await;
            request.await
        })
    }

    /// As [`Communicator::plan`].
    pub fn plan(
        &mut self,
        comm: &Arc<Communicator>,
        collective: Collective,
        arguments: &Arguments<'_>,
    ) -> Result<Request> {
        self.describe_collective(comm, &collective, arguments)?.map(|part| part.agree(comm)).transpose()?;
        comm.plan(collective)
    }

    /// For any other call that all ranks of a communicator make, such as one that makes a communicator or a window.
    pub fn join(&mut self, comm: &Arc<Communicator>, blocks: bool) -> Result<()> {
        self.operation.is_collective = !blocks;
        match self.tools.checks().then(|| Part::plain(&self.origin, "")) {
            Some(part) if blocks => self.learns |= !part.agree(comm)?,
            Some(part) => part.start_unheld(comm)?,
            None => {}
        }
        Ok(())
    }
}
