//! From a typed call to the core's collective, and to the checksum of what its ranks must agree on.

#![allow(unsafe_code)]

use mpi_base::{Result, ensure};
use mpi_chapters::collective::{Blocks, Collective, Role, Verified};
use mpi_memory::Buffer;

use super::parts::{Parts, require_len};
use super::reduction::Operation;
use crate::communicator::Untyped;
use crate::data::layout::mix;
use crate::data::message::{Message, size_of_item};
use crate::rank::Root;

/// A collective without its buffers. With no parts, those are equal. It borrows parts for `'a`, and a closure for `'f`.
pub(crate) enum Form<'a, 'f, T> {
    /// It works in place.
    Broadcast(Root),
    Gather(Root, Option<Parts<'a, T>>),
    /// With the items that this rank gets.
    Scatter(Root, Option<Parts<'a, T>>, usize),
    AllGather(Option<Parts<'a, T>>),
    AllToAll(Option<[Parts<'a, T>; 2]>),
    Reduce(Root, Operation<'f, T>),
    AllReduce(Operation<'f, T>),
    /// With the items that each rank gets.
    ReduceScatter(Option<&'a [usize]>, Operation<'f, T>),
    /// Whether it includes this rank's items.
    Scan(bool, Operation<'f, T>),
    NeighborAllGather(Option<Parts<'a, T>>),
    NeighborAllToAll(Option<[Parts<'a, T>; 2]>),
}

/// The items in each of so many equal parts.
#[inline(always)]
fn share(name: &str, len: usize, parts: usize) -> Result<usize> {
    ensure!(len.is_multiple_of(parts), Count, "{name} has {len} items, which make no {parts} equal parts");
    Ok(len.checked_div(parts).unwrap_or(0))
}

/// That of a call with so many items for each rank, or with a digest of its counts.
#[inline(always)]
pub(super) fn checksum<T: Message>(comm: &Untyped, bytes: u64, operation: u64) -> u32 {
    comm.checksum(mix(mix(u64::from(T::LAYOUT.checksum) << 8 | operation, bytes), 0))
}

/// The blocks of a buffer: its parts, or else equal ones of `each` items.
#[inline(always)]
fn cut<T: Message>(
    name: &str,
    whole: Buffer,
    parts: Option<Parts<'_, T>>,
    blocks: usize,
    each: usize,
) -> Result<Blocks> {
    match parts {
        Some(parts) => parts.cut(name, &whole, blocks),
        None => require_len(name, whole.len() / size_of_item::<T>(), each.saturating_mul(blocks))
            .map(|()| Blocks::even(whole, blocks)),
    }
}

/// This rank's own part must be as long as the parts say, where it is among them.
fn require_own<T: Message>(comm: &Untyped, name: &str, len: usize, parts: Option<Parts<'_, T>>) -> Result<()> {
    let own = parts.and_then(|parts| parts.counts().nth(comm.rank())).filter(|_| !comm.is_inter());
    own.map_or(Ok(()), |own| require_len(name, len, own))
}

impl<T: Message> Form<'_, '_, T> {
    /// The items of a result that the call makes itself, from those of its data.
    pub fn result_len(&self, comm: &Untyped, len: usize) -> Result<usize> {
        let all = |parts: Option<Parts<'_, T>>, ranks: usize| parts.map_or(len.saturating_mul(ranks), Parts::reach);
        let at_root = |root: Root, len| Ok(if comm.role(root.argument())?.is_root { len } else { 0 });
        match *self {
            Self::Broadcast(_) | Self::AllReduce(_) | Self::Scan(..) | Self::AllToAll(None) => Ok(len),
            Self::Gather(root, parts) => at_root(root, all(parts, comm.peer_count())),
            Self::Scatter(root, _, count) => Ok(if comm.role(root.argument())?.has_part { count } else { 0 }),
            Self::AllGather(parts) => Ok(all(parts, comm.peer_count())),
            Self::AllToAll(Some([_, parts])) | Self::NeighborAllToAll(Some([_, parts])) => Ok(parts.reach()),
            Self::Reduce(root, _) => at_root(root, len),
            Self::ReduceScatter(counts, _) => {
                Ok(counts.map_or(len / comm.size(), |all| all.get(comm.rank()).copied().unwrap_or(0)))
            }
            Self::NeighborAllGather(parts) => Ok(all(parts, comm.neighbors()?.sources.len())),
            Self::NeighborAllToAll(None) => {
                let neighbors = comm.neighbors()?;
                Ok(share("data", len, neighbors.destinations.len())?.saturating_mul(neighbors.sources.len()))
            }
        }
    }

    /// With no `data`, it works in place.
    ///
    /// # Safety
    /// The result is dropped within `'f`, and the memory of the buffers outlasts its use.
    #[inline(always)]
    pub unsafe fn with(&self, comm: &Untyped, data: Option<Buffer>, result: Buffer) -> Result<Verified> {
        let (size, ranks) = (size_of_item::<T>(), comm.peer_count());
        let (len, room) = (data.as_ref().unwrap_or(&result).len() / size, result.len() / size);
        let role = |root: Root| comm.role(root.argument());
        let own = |role: Role, buffer| Some(buffer).filter(|_| role.has_part);
        let bytes = |count: usize| (count * size) as u64;
        // Only the root knows all counts, so each message shows its own.
        let unless_varying = |parts: Option<Parts<'_, T>>, count| if parts.is_some() { u64::MAX } else { bytes(count) };
        // SAFETY: the caller drops it in time.
        let reducer = |operation: &Operation<'_, T>| unsafe { operation.reducer() };
        let sent = || data.clone().unwrap_or(Buffer::EMPTY);
        let (collective, counts, operation) = match *self {
            Self::Broadcast(root) => (Collective::Broadcast { data: result, role: role(root)? }, bytes(len), 0),
            Self::Gather(root, parts) => {
                let role = role(root)?;
                let each = if role.has_part { len } else { room / ranks };
                require_own(comm, "data", len, parts.filter(|_| role.is_root))?;
                let blocks = role.is_root.then(|| cut("result", result, parts, ranks, each)).transpose()?;
                (
                    Collective::Gather { own: own(role, sent()), blocks, even: parts.is_none(), role },
                    unless_varying(parts, each),
                    0,
                )
            }
            Self::Scatter(root, parts, _) => {
                let role = role(root)?;
                let each = if role.has_part { room } else { len / ranks };
                require_own(comm, "result", room, parts.filter(|_| role.is_root))?;
                let blocks = role.is_root.then(|| cut("data", sent(), parts, ranks, each)).transpose()?;
                (
                    Collective::Scatter { own: own(role, result), blocks, even: parts.is_none(), role },
                    unless_varying(parts, each),
                    0,
                )
            }
            Self::AllGather(parts) => {
                require_own(comm, "data", len, parts)?;
                let counts = parts.filter(|_| !comm.is_inter()).map_or(unless_varying(parts, len), Parts::digest);
                (
                    Collective::Allgather { send: Some(sent()), receive: cut("result", result, parts, ranks, len)? },
                    counts,
                    0,
                )
            }
            Self::AllToAll(parts) => {
                let [out, back] = parts.map_or([None; 2], |both| both.map(Some));
                let each = if parts.is_some() { 0 } else { share("data", len, ranks)? };
                let (send, receive) =
                    (cut("data", sent(), out, ranks, each)?, cut("result", result, back, ranks, each)?);
                require_own(
                    comm,
                    "this rank's own part",
                    out.and_then(|it| it.counts().nth(comm.rank())).unwrap_or(0),
                    back,
                )?;
                (Collective::Alltoall { send: Some(send), receive }, unless_varying(out, each), 0)
            }
            Self::Reduce(root, ref operation) => {
                let role = role(root)?;
                let len = if role.has_part { len } else { room };
                if role.is_root {
                    require_len("result", room, len)?;
                }
                let (send, receive) = (own(role, sent()), role.is_root.then_some(result));
                (
                    Collective::Reduce { send, receive, reducer: reducer(operation)?, role },
                    bytes(len),
                    operation.number(),
                )
            }
            Self::AllReduce(ref operation) => {
                require_len("result", room, len)?;
                (
                    Collective::Allreduce { send: data, receive: result, reducer: reducer(operation)? },
                    bytes(len),
                    operation.number(),
                )
            }
            Self::ReduceScatter(counts, ref operation) => {
                let even = vec![len / comm.size(); if counts.is_none() { comm.size() } else { 0 }];
                let parts = Parts::<T>::Counts(counts.unwrap_or(&even));
                parts.require_count("counts", comm.size())?;
                require_len("data", len, parts.reach())?;
                require_len("result", room, parts.counts().nth(comm.rank()).unwrap_or(0))?;
                let ends = parts.counts().scan(0, |end, count| Some(std::mem::replace(end, *end + count) + count));
                let ends = ends.map(|end| end * size).collect();
                let collective = Collective::ReduceScatter {
                    send: sent(),
                    ends,
                    receive: result,
                    in_place: false,
                    reducer: reducer(operation)?,
                };
                (collective, if comm.is_inter() { bytes(len) } else { parts.digest() }, operation.number())
            }
            Self::Scan(inclusive, ref operation) => {
                require_len("result", room, len)?;
                let collective =
                    Collective::Scan { send: data, receive: result, reducer: reducer(operation)?, inclusive };
                (collective, bytes(len), operation.number() << 1 | u64::from(inclusive))
            }
            Self::NeighborAllGather(parts) => {
                let neighbors = comm.neighbors()?;
                let each = if neighbors.destinations.is_empty() { room / neighbors.sources.len().max(1) } else { len };
                (
                    neighbors.allgather(&sent(), &cut("result", result, parts, neighbors.sources.len(), each)?),
                    u64::MAX,
                    0,
                )
            }
            Self::NeighborAllToAll(parts) => {
                let ([out, back], neighbors) = (parts.map_or([None; 2], |both| both.map(Some)), comm.neighbors()?);
                let (to, from) = (neighbors.destinations.len(), neighbors.sources.len());
                let each = len.checked_div(to).or(room.checked_div(from)).unwrap_or(0);
                (
                    neighbors.alltoall(&cut("data", sent(), out, to, each)?, &cut("result", result, back, from, each)?),
                    u64::MAX,
                    0,
                )
            }
        };
        Ok(Verified { collective, checksum: checksum::<T>(comm, counts, operation) })
    }
}
