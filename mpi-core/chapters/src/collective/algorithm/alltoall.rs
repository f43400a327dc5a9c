//! All-to-all, among all ranks or among neighbours.

use mpi_base::Result;
use mpi_memory::Buffer;

use super::{copy_own, distances, shared};
use crate::collective::Blocks;
use crate::collective::team::Team;

/// Among this many ranks, blocks this short go faster in few large messages, though each is sent several times.
pub(crate) const MANY_RANKS: usize = 32;
pub(crate) const SHORT_BLOCK: usize = 256;
/// How many ranks one rank is sending to, and receiving from, at a time.
const WINDOW: usize = 64;

/// With no `send`, the blocks are swapped in place.
pub(crate) async fn alltoall(team: &impl Team, send: Option<&Blocks>, receive: &Blocks) -> Result<()> {
    if shared::alltoall(team, send, receive).await {
        return send.map_or(Ok(()), |send| copy_own(&send.block(team.rank()), &receive.block(team.rank())));
    }
    match (send, receive.even_len()) {
        (_, Some(len)) if team.size() >= MANY_RANKS && len <= SHORT_BLOCK && fits(send, len) => {
            bruck(team, send.unwrap_or(receive), receive).await
        }
        (Some(send), _) => direct(team, send, receive).await,
        (None, _) => swapping(team, receive).await,
    }
}

fn fits(send: Option<&Blocks>, len: usize) -> bool {
    send.is_none_or(|send| send.even_len() == Some(len))
}

pub(super) async fn direct(team: &impl Team, send: &Blocks, receive: &Blocks) -> Result<()> {
    let (rank, size, mut own) = (team.rank(), team.size(), Ok(()));
    // Only a message can show that the other rank takes an empty block for empty too.
    let travels = |len: usize| len > 0 || team.checksum() != 0;
    for first in (0..size).step_by(WINDOW) {
        let steps = first.max(1)..size.min(first + WINDOW);
        let mut requests = Vec::with_capacity(2 * steps.len());
        for to in steps.clone().map(|step| (rank + step) % size).filter(|&to| travels(send.len_of(to))) {
            requests.push(team.start_send(to, &send.block(to)));
        }
        for from in steps.map(|step| (rank + size - step) % size).filter(|&from| travels(receive.len_of(from))) {
            requests.push(team.start_receive(from, receive.block(from).into()));
        }
        if first == 0 {
            own = copy_own(&send.block(rank), &receive.block(rank));
        }
        team.wait_all(requests).await;
    }
    own
}

/// In round k, the ranks that add up to k swap their blocks, so one block of extra memory is enough.
pub(super) async fn swapping(team: &impl Team, blocks: &Blocks) -> Result<()> {
    let (rank, size) = (team.rank(), team.size());
    for other in (0..size).map(|round| (round + size - rank) % size) {
        if other != rank && blocks.len_of(other) > 0 {
            let block = blocks.block(other);
            team.exchange(other, &block.duplicate_beside()?, other, &block).await;
        }
    }
    Ok(())
}

/// A block that has k ranks to go makes one hop for each bit of k.
pub(super) async fn bruck(team: &impl Team, send: &Blocks, receive: &Blocks) -> Result<()> {
    let (rank, size, len) = (team.rank(), team.size(), receive.len_of(0));
    let packed = send.rotated(rank)?;
    let (outgoing, incoming) = (Buffer::scratch(size.div_ceil(2) * len)?, Buffer::scratch(size.div_ceil(2) * len)?);
    for distance in distances(size) {
        let for_each_run = |message: &Buffer, copy: fn(&Buffer, &Buffer)| {
            (distance..size).step_by(2 * distance).fold(0, |done, first| {
                let run = packed.slice(first * len, distance.min(size - first) * len);
                copy(&run, &message.slice(done, run.len()));
                done + run.len()
            })
        };
        let bytes = for_each_run(&outgoing, |run, place| run.copy_to(place));
        let (to, from) = ((rank + distance) % size, (rank + size - distance) % size);
        team.exchange(to, &outgoing.slice(0, bytes), from, &incoming.slice(0, bytes)).await;
        for_each_run(&incoming, |run, place| place.copy_to(run));
    }
    (0..size).for_each(|hops| packed.slice(hops * len, len).copy_to(&receive.block((rank + size - hops) % size)));
    Ok(())
}

/// Sends each buffer to its rank and receives each from its rank. Those of one pair of ranks match in their order.
pub(crate) async fn transfers(team: &impl Team, sends: &[(usize, Buffer)], receives: &[(usize, Buffer)]) {
    let mut requests = Vec::with_capacity(sends.len() + receives.len());
    requests.extend(sends.iter().map(|(to, data)| team.start_send(*to, data)));
    requests.extend(receives.iter().map(|(from, buffer)| team.receive_or_start(*from, buffer.clone().into())));
    team.wait_all(requests).await;
}
