//! Which puts and gets go straight to their target's registered memory, and the keys that they go by.

use mpi_base::Result;
use mpi_engine::{Engine, OwnedRequest, wait};
use mpi_fabric::transport::direct::{Direction, ExposedMemory, Remote, Rma, Start};
use mpi_memory::{Basic, Buffer, Datatype, Run};

use crate::collective::census::gather;
use crate::communicator::Communicator;
use crate::window::memory::{Memory, blocks_of};

/// Blocks that are shorter than this on average cost less as parts of an active message than as operations of their own.
const SHORTEST_BLOCK: usize = 16 << 10;
/// The most blocks on either side of an access that goes by RMA.
const MOST_BLOCKS: usize = 16;

/// The length of a key in the first byte, and then the key.
type Card = [u8; 1 + ExposedMemory::LONGEST_KEY];

pub(super) struct Keys {
    rma: Rma,
    /// Empty for a rank whose memory is not registered, or that shared memory reaches.
    by_rank: Box<[Box<[u8]>]>,
}

impl Keys {
    /// Registers this rank's memory, which stays open to the others as long as the second result lives. All ranks of the
    /// window call it, and all or none get keys.
    pub fn exchange(comm: &Communicator, memory: &Memory) -> Result<(Option<Self>, Option<ExposedMemory>)> {
        let has_network = comm.size() > 1 && !comm.is_near() && !comm.spans_jobs();
        let Some(rma) = Engine::first().rma().filter(|_| has_network && memory.regions.is_none()) else {
            return Ok((None, None));
        };
        let (rank, size) = (comm.rank(), memory.of(comm.rank()).size);
        let own = (size > 0).then(|| memory.buffer(rank, 0, size, &Datatype::predefined(Basic::Byte).map).ok());
        let exposed = own.flatten().and_then(|own| Engine::first().expose_window(&own));

        let mut card: Card = [0; _];
        if let Some(ExposedMemory { key, .. }) = &exposed {
            card[0] = key.len() as u8;
            card[1..][..key.len()].copy_from_slice(key);
        }
        let key_of = |(peer, [len, key @ ..]): (_, &Card)| {
            key.get(..usize::from(*len)).filter(|_| comm.job().near(peer).is_none()).unwrap_or_default().into()
        };
        let by_rank = comm.group().peers().zip(&gather(comm, card)?).map(key_of).collect();
        Ok((Some(Self { rma, by_rank }), exposed))
    }

    /// The blocks of an access to some runs of a target, each with its offset there, if it is to go by RMA. Where the
    /// target takes part in the epoch, a short one does better as a message, which no round trip has to confirm.
    pub fn blocks(&self, target: usize, runs: &[Run], data: &Buffer, is_passive: bool) -> Option<Vec<(isize, Buffer)>> {
        let count = runs.iter().map(|run| run.count).sum::<usize>();
        let is_short = data.len() < SHORTEST_BLOCK;
        let most = (data.len() / SHORTEST_BLOCK).clamp(1, MOST_BLOCKS);
        if self.by_rank[target].is_empty() || count > most || (is_short && !is_passive && self.rma != Rma::Always) {
            return None;
        }
        let (mut local, mut rest, mut blocks) = (blocks_of(data, most)?.into_iter(), Buffer::EMPTY, Vec::new());
        for run in runs {
            for mut offset in (0..run.count as isize).map(|block| run.offset + block * run.stride) {
                let end = offset + run.len as isize;
                while offset < end {
                    if rest.is_empty() {
                        rest = local.next()?;
                    }
                    let len = rest.len().min((end - offset) as usize);
                    blocks.push((offset, rest.slice(0, len)));
                    (offset, rest) = (offset + len as isize, rest.slice(len, rest.len() - len));
                }
            }
        }
        Some(blocks)
    }

    /// Starts an access to one block, once the network has room. `None` if it must go as a message.
    pub fn start(
        &self,
        comm: &Communicator,
        (target, offset): (usize, usize),
        direction: Direction,
        data: &Buffer,
    ) -> Result<Option<OwnedRequest>> {
        let place = Remote { peer: comm.group().peer(target), key: &self.by_rank[target], offset };
        wait::until(Engine::first(), || match Engine::first().start_access(place, direction, data) {
            Ok(Start::NoRoom) => None,
            Ok(Start::Started(request)) => Some(Ok(Some(request))),
            Ok(Start::Refused) => Some(Ok(None)),
            Err(error) => Some(Err(error)),
        })
    }
}
