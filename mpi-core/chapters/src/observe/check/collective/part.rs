//! One rank's part in a collective: the call, the root, the operation, and what it sends and receives.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use mpi_base::{Peer, digest};
use mpi_memory::{Operation, TypeMap};
use serde::{Deserialize, Serialize};

use super::members::Members;
use crate::collective::{Blocks, Collective, Role};
use crate::observe::check::signature::Signature;
use crate::observe::origin::Origin;

/// The datatype of a block of a buffer argument, or with `None` the one of all its blocks, if they have one.
pub type TypeOf<'a> = &'a dyn Fn(Option<usize>) -> Option<Arc<TypeMap>>;

/// What a [`Collective`] has forgotten of its arguments.
pub struct Arguments<'a> {
    /// The types of the send buffer.
    pub sent: TypeOf<'a>,
    /// Those of the receive buffer.
    pub received: TypeOf<'a>,
    /// That of a reduction.
    pub operation: Option<Operation>,
}

/// The same data, to or from each of some members.
#[derive(Serialize, Deserialize)]
pub(super) struct Flow {
    pub members: Range<usize>,
    pub data: Signature,
}

/// Each `None` is an argument that does not count on this rank.
#[derive(Serialize, Deserialize)]
pub(in crate::observe) struct Part {
    pub(super) origin: Origin,
    /// Its rank in `MPI_COMM_WORLD`.
    pub(super) rank: Peer,
    /// As a member.
    pub(super) root: Option<usize>,
    /// The operation, or whatever else must be the same on all ranks.
    pub(super) detail: Option<Cow<'static, str>>,
    /// A digest of the counts of a reduce-scatter.
    pub(super) counts: Option<u64>,
    /// Both are in the order of their members, and have no empty flows.
    pub(super) sends: Vec<Flow>,
    pub(super) receives: Vec<Flow>,
    /// Whether every rank has the same data to reduce, which is told as a broadcast from the first member.
    pub(super) is_uniform: bool,
    pub(super) may_return_early: bool,
}

fn flow(members: Range<usize>, bytes: usize, type_of: TypeOf<'_>, block: Option<usize>) -> Option<Flow> {
    (bytes > 0).then(|| Flow { members, data: Signature::of(type_of(block).as_deref(), bytes) })
}

fn one(member: usize) -> Range<usize> {
    member..member + 1
}

/// A block for each of some members.
fn flows(members: Range<usize>, blocks: &Blocks, type_of: TypeOf<'_>) -> Vec<Flow> {
    match blocks.even_len() {
        Some(bytes) => flow(members, bytes, type_of, None).into_iter().collect(),
        None => {
            let each = |(index, member)| flow(one(member), blocks.len_of(index), type_of, Some(index));
            members.enumerate().filter_map(each).collect()
        }
    }
}

impl Part {
    /// That of a call which moves none of the program's data.
    pub fn plain(origin: &Origin, detail: &'static str) -> Self {
        Self {
            origin: origin.clone(),
            rank: mpi_base::peer::this().unwrap_or(0),
            root: None,
            detail: Some(detail.into()),
            counts: None,
            sends: Vec::new(),
            receives: Vec::new(),
            is_uniform: false,
            may_return_early: false,
        }
    }

    /// The function, whichever form of counts it has.
    pub(super) fn function(&self) -> &str {
        self.origin.name.trim_end_matches("_c")
    }

    pub(super) fn of(origin: &Origin, members: &Members, collective: &Collective, arguments: &Arguments<'_>) -> Self {
        use Collective::*;
        let Arguments { sent, received, .. } = *arguments;
        let detail = arguments.operation.as_ref().map(|operation| match operation {
            Operation::Builtin(builtin) => builtin.name(),
            Operation::User(_, true) => "an operation of its own that commutes",
            Operation::User(_, false) => "an operation of its own that does not commute",
        });
        let mut part = Self { detail: detail.map(Cow::from), may_return_early: true, ..Self::plain(origin, "") };
        let peers = || members.peers.clone();
        match collective {
            Barrier => part.may_return_early = false,
            Broadcast { data, role } => {
                let whole = |members| flow(members, data.len(), sent, None);
                (part.receives, part.sends) = part.rooted(members, *role, whole, || Vec::from_iter(whole(peers())));
            }
            Reduce { send, receive, role, .. } => {
                let bytes = send.as_ref().or(receive.as_ref()).map_or(0, |buffer| buffer.len());
                let whole = |members| flow(members, bytes, sent, None);
                (part.sends, part.receives) = part.rooted(members, *role, whole, || Vec::from_iter(whole(peers())));
            }
            Gather { own, blocks, role, .. } | Scatter { own, blocks, role, .. } => {
                let gathers = matches!(collective, Gather { .. });
                let (own_type, all_types) = if gathers { (sent, received) } else { (received, sent) };
                let own = |root| match (own, blocks) {
                    (Some(own), _) => flow(root, own.len(), own_type, None),
                    (None, blocks) => flow(root, blocks.as_ref()?.len_of(role.root), all_types, Some(role.root)),
                };
                let all = || blocks.as_ref().map_or_else(Vec::new, |blocks| flows(peers(), blocks, all_types));
                let (own, all) = part.rooted(members, *role, own, all);
                (part.sends, part.receives) = if gathers { (own, all) } else { (all, own) };
            }
            Allgather { send, receive } => {
                part.sends.extend(match send {
                    Some(send) => flow(peers(), send.len(), sent, None),
                    None if members.is_inter() => None,
                    None => flow(peers(), receive.len_of(members.own), received, Some(members.own)),
                });
                part.receives = flows(peers(), receive, received);
                part.may_return_early = receive.even_len().is_none_or(|bytes| bytes == 0);
            }
            Alltoall { send, receive } => {
                part.sends =
                    send.as_ref().map_or_else(|| flows(peers(), receive, received), |it| flows(peers(), it, sent));
                part.receives = flows(peers(), receive, received);
                part.may_return_early = receive.even_len().is_none_or(|bytes| bytes == 0);
            }
            Allreduce { receive, .. } => {
                part.uniform(members, receive.len(), sent);
                part.may_return_early = receive.is_empty();
            }
            Scan { receive, .. } => part.uniform(members, receive.len(), sent),
            ReduceScatter { send, ends, .. } => {
                part.uniform(members, send.len(), sent);
                part.counts = (!members.is_inter()).then(|| digest(ends));
            }
            Transfers { sends, receives } => {
                let listed = |all: &[(usize, mpi_memory::Buffer)], type_of| {
                    let each = all.iter().filter_map(|(rank, buffer)| flow(one(*rank), buffer.len(), type_of, None));
                    let mut flows: Vec<_> = each.collect();
                    flows.sort_by_key(|flow| (flow.members.start, flow.data.bytes));
                    flows
                };
                (part.sends, part.receives) = (listed(sends, sent), listed(receives, received));
            }
        }
        part
    }

    /// Notes the root. Gives this rank's `own` flow with that, and `all` the flows that it has if it is the root.
    fn rooted(
        &mut self,
        members: &Members,
        role: Role,
        own: impl FnOnce(Range<usize>) -> Option<Flow>,
        all: impl FnOnce() -> Vec<Flow>,
    ) -> (Vec<Flow>, Vec<Flow>) {
        let named = role.has_part.then_some(members.peers.start + role.root);
        self.root = named.or(role.is_root.then_some(members.own));
        self.detail.take_if(|_| self.root.is_none());
        (named.map(one).and_then(own).into_iter().collect(), if role.is_root { all() } else { Vec::new() })
    }

    fn uniform(&mut self, members: &Members, bytes: usize, type_of: TypeOf<'_>) {
        self.is_uniform = true;
        self.receives.extend(flow(one(0), bytes, type_of, None));
        self.sends.extend((members.own == 0).then(|| flow(0..members.count, bytes, type_of, None)).flatten());
    }
}
