//! Each kind of collective, with buffers that a few numbers decide.

use mpi_memory::{Basic, Buffer, Builtin, Reducer};

use super::Member;
use crate::collective::team::Team;
use crate::collective::{Blocks, Collective, Role};

pub const KINDS: usize = 12;

/// One collective. Lengths count doubles.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub kind: usize,
    pub count: usize,
    pub root: usize,
    pub even: bool,
    pub in_place: bool,
}

/// Doubles whose sums round differently in each order.
pub fn values(seed: usize, count: usize) -> Buffer {
    let value = |index: usize| ((seed << 24 | index) as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) as i64 as f64;
    Buffer::holding(&(0..count).map(|index| value(index).to_bits()).collect::<Vec<_>>()[..]).unwrap()
}

impl Call {
    fn between(self, one: usize, other: usize) -> usize {
        if self.even { self.count } else { (one + other) % 4 * self.count / 2 }
    }

    /// The collective on a rank, and the buffer that holds all that it receives.
    pub fn on(self, rank: usize, size: usize) -> (Collective, Buffer) {
        let Self { count, even, .. } = self;
        let role = Role { is_root: rank == self.root % size, has_part: true, root: self.root % size };
        let blocks = |seed, partner| {
            let whole = values(seed, (0..size).map(|other| self.between(other, partner)).sum());
            let mut start = 0;
            let block = |other| {
                start += 8 * self.between(other, partner);
                whole.slice(start - 8 * self.between(other, partner), 8 * self.between(other, partner))
            };
            (
                if even { Blocks::even(whole.clone(), size) } else { Blocks::uneven((0..size).map(block).collect()) },
                whole,
            )
        };
        let apart = |data| (!self.in_place).then_some(data);
        let reducer = Reducer::builtin(Builtin::Sum, Basic::Double).unwrap();
        let (input, output, own) =
            (values(rank, count), values(size + rank, count), values(rank, self.between(rank, 0)));
        let at_root = |data| (!(role.is_root && self.in_place)).then_some(data);
        match self.kind {
            0 => (Collective::Barrier, Buffer::EMPTY),
            1 => (Collective::Broadcast { data: input.clone(), role }, input),
            2 | 3 => {
                let (all, whole) = role.is_root.then(|| blocks(size, 0)).unzip();
                let (result, own, blocks) =
                    (whole.filter(|_| self.kind == 2).unwrap_or(own.clone()), at_root(own), all);
                let gather = Collective::Gather { own: own.clone(), blocks: blocks.clone(), even, role };
                (if self.kind == 2 { gather } else { Collective::Scatter { own, blocks, even, role } }, result)
            }
            4 => {
                let (receive, whole) = blocks(size + rank, 0);
                (Collective::Allgather { send: apart(own), receive }, whole)
            }
            5 => {
                let (receive, whole) = blocks(size + rank, rank);
                (Collective::Alltoall { send: (!self.in_place).then(|| blocks(rank, rank).0), receive }, whole)
            }
            6 => {
                let receive = role.is_root.then(|| output.clone());
                (Collective::Reduce { send: at_root(input), receive, reducer, role }, output)
            }
            7 | 8 => (Collective::Allreduce { send: apart(input), receive: output.clone(), reducer }, output),
            11 => {
                let end = |ranks| (0..ranks).map(|other| 8 * self.between(other, 0)).sum::<usize>();
                let (ends, send) = ((1..=size).map(end).collect(), values(rank, end(size) / 8));
                (Collective::ReduceScatter { send, ends, receive: own.clone(), in_place: false, reducer }, own)
            }
            _ => {
                let inclusive = self.kind == 9;
                (Collective::Scan { send: apart(input), receive: output.clone(), reducer, inclusive }, output)
            }
        }
    }

    pub async fn run(self, team: &Member<'_>) -> Vec<u8> {
        let (collective, result) = self.on(team.rank(), team.size());
        collective.among(team).await.unwrap();
        result.to_vec().unwrap()
    }
}
