//! Each algorithm against what one rank would compute from all the inputs.

#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use mpi_memory::{Basic, Buffer, Builtin, Datatype, Operation, Reducer};
use proptest::prelude::*;

use super::levels::Levels;
use super::rooted::{self, Parts};
use super::simulation::{one_group, two_groups};
use super::{allgather, allreduce, alltoall, broadcast, direct, inter, reduce, scan};
use crate::collective::team::Team;
use crate::collective::{Blocks, Role, crowded};

/// What one rank has for another, or for all.
fn words(from: usize, to: usize, count: usize) -> Vec<u64> {
    (0..count)
        .map(|index| ((from << 40 | to << 20 | index) as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1 << 32)
        .collect()
}

fn buffer(words: &[u64]) -> Buffer {
    Buffer::holding(words).unwrap()
}

fn blank(count: usize) -> Buffer {
    buffer(&vec![0; count])
}

fn read(buffer: &Buffer) -> Vec<u64> {
    buffer.to_vec().unwrap().as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect()
}

/// Composes two maps `x -> high * x + low`, which is associative and does not commute.
fn compose(first: u64, then: u64) -> u64 {
    let [(a, b), (c, d)] = [first, then].map(|word| ((word >> 32) as u32, word as u32));
    u64::from(a.wrapping_mul(c)) << 32 | u64::from(c.wrapping_mul(b).wrapping_add(d))
}

/// The shape of one trial. Its seed also decides whether ranks are crowded and sends are buffered.
#[derive(Clone, Copy, Debug)]
struct Case {
    size: usize,
    root: usize,
    count: usize,
    seed: u64,
    in_place: bool,
    /// Whether blocks are equal, and whether the operation is a sum.
    plain: bool,
}

impl Case {
    fn length(self, from: usize, to: usize) -> usize {
        if self.plain { self.count } else { (from + to) * 7 % (self.count + 1) }
    }

    fn blocks(self, size: usize, block: impl Fn(usize) -> Vec<u64>) -> Blocks {
        if self.plain {
            Blocks::even(buffer(&(0..size).flat_map(block).collect::<Vec<_>>()), size)
        } else {
            Blocks::uneven((0..size).map(|rank| buffer(&block(rank))).collect())
        }
    }

    fn part(self, from: usize, to: usize) -> Vec<u64> {
        words(from, to, self.length(from, to))
    }

    fn reducer(self) -> Reducer {
        let user = Operation::User(
            Arc::new(|operands| {
                for (input, inout) in (0..operands.count)
                    .map(|at| [operands.input, operands.inout].map(|base| base.cast::<u64>().wrapping_add(at)).into())
                {
                    // SAFETY: both arrays hold `count` aligned words.
                    unsafe { *inout = compose(*input, *inout) };
                }
            }),
            false,
        );
        Reducer::new(
            if self.plain { &Operation::Builtin(Builtin::Sum) } else { &user },
            Datatype::predefined(Basic::Uint64),
        )
        .unwrap()
    }

    fn reduced(self, ranks: std::ops::Range<usize>, count: usize) -> Vec<u64> {
        let combine = if self.plain { u64::wrapping_add } else { compose };
        let both = |left: Vec<u64>, right: Vec<u64>| left.into_iter().zip(right).map(|(a, b)| combine(a, b)).collect();
        ranks.map(|rank| words(rank, 0, count)).reduce(both).unwrap()
    }

    /// The input and the output of a reduction on one rank.
    fn operands(self, rank: usize) -> (Buffer, Buffer) {
        let input = buffer(&words(rank, 0, self.count));
        (input.clone(), if self.in_place { input } else { blank(self.count) })
    }
}

fn case() -> impl Strategy<Value = Case> {
    let (size, count) =
        (prop_oneof![4 => 1..10usize, 1 => 10..70usize], prop_oneof![3 => 0..8usize, 1 => 60..300usize]);
    (size, any::<usize>(), count, any::<(u64, bool, bool)>()).prop_map(
        |(size, root, count, (seed, in_place, plain))| Case { size, root: root % size, count, seed, in_place, plain },
    )
}

fn assert_blocks(blocks: &Blocks, expected: impl Fn(usize) -> Vec<u64>) {
    (0..blocks.count()).for_each(|rank| assert_eq!(read(&blocks.block(rank)), expected(rank)));
}

fn zeros(words: Vec<u64>) -> Vec<u64> {
    vec![0; words.len()]
}

proptest! {
    #![proptest_config(crate::seeded::config(120))]

    #[test]
    fn nobody_leaves_a_barrier_before_all_have_come(case in case()) {
        let come = AtomicUsize::new(0);
        one_group(case.size, case.seed, async |team| {
            come.fetch_add(1, Relaxed);
            super::barrier(team).await;
            assert_eq!(come.load(Relaxed), case.size);
        });
    }

    #[test]
    fn broadcasts(case in case(), algorithm in 0..3) {
        one_group(case.size, case.seed, async |team| {
            let data = buffer(&words(team.rank(), 0, case.count));
            match algorithm {
                0 => direct(team, &data, case.root).await,
                1 => broadcast::binomial(team, &data, case.root).await,
                _ => broadcast::scattered(team, &data, case.root).await,
            }
            assert_eq!(read(&data), words(case.root, 0, case.count));
        });
    }

    #[test]
    fn gathers_and_scatters(case in case()) {
        one_group(case.size, case.seed, async |team| {
            let (rank, is_root) = (team.rank(), team.rank() == case.root);
            let own = (!(is_root && case.in_place)).then(|| buffer(&case.part(rank, 0)));
            let filled = |from| if from == rank && case.in_place { case.part(from, 0) } else { zeros(case.part(from, 0)) };
            let blocks = is_root.then(|| case.blocks(case.size, filled));
            let parts = Parts { own: own.as_ref(), blocks: blocks.as_ref(), even: case.plain, root: case.root };
            rooted::gather(team, parts).await.unwrap();
            blocks.iter().for_each(|blocks| assert_blocks(blocks, |from| case.part(from, 0)));
            own.iter().for_each(|own| own.write(&vec![0; own.len()]));
            rooted::scatter(team, parts).await.unwrap();
            own.iter().for_each(|own| assert_eq!(read(own), case.part(rank, 0)));
        });
    }

    #[test]
    fn all_gathers(case in case(), by_ring: bool) {
        one_group(case.size, case.seed, async |team| {
            let blocks = case.blocks(case.size, |from| if from == team.rank() { case.part(from, 0) } else { zeros(case.part(from, 0)) });
            if by_ring { allgather::ring(team, &blocks, None).await } else { allgather::bruck(team, &blocks).await.unwrap() }
            assert_blocks(&blocks, |from| case.part(from, 0));
        });
    }

    #[test]
    fn all_to_alls(case in case(), by_hops: bool) {
        one_group(case.size, case.seed, async |team| {
            let send = case.blocks(case.size, |to| case.part(team.rank(), to));
            let receive = if case.in_place { send.clone() } else { case.blocks(case.size, |from| zeros(case.part(from, team.rank()))) };
            match (by_hops && case.plain, case.in_place) {
                (true, _) => alltoall::bruck(team, &send, &receive).await,
                (false, true) => alltoall::swapping(team, &receive).await,
                (false, false) => alltoall::direct(team, &send, &receive).await,
            }.unwrap();
            assert_blocks(&receive, |from| case.part(from, team.rank()));
        });
    }

    #[test]
    fn reduces(case in case(), in_shares: bool) {
        one_group(case.size, case.seed, async |team| {
            let ((input, output), reducer) = (case.operands(team.rank()), case.reducer());
            let output = Some(&output).filter(|_| team.rank() == case.root);
            match in_shares && case.size > 1 {
                true => reduce::by_shares(team, &reducer, &input, output, case.root).await,
                false => reduce::by_tree(team, &reducer, &input, output, case.root).await,
            }.unwrap();
            match output {
                Some(output) => assert_eq!(read(output), case.reduced(0..case.size, case.count)),
                None => assert_eq!(read(&input), words(team.rank(), 0, case.count)),
            }
        });
    }

    #[test]
    fn all_reduces(case in case(), in_shares: bool) {
        let expected = case.reduced(0..case.size, case.count);
        one_group(case.size, case.seed, async |team| {
            let (input, output) = case.operands(team.rank());
            allreduce::allreduce_by(team, &case.reducer(), &input, &output, in_shares).await.unwrap();
            assert_eq!(read(&output), expected);
        });
    }

    #[test]
    fn every_all_reduce_rounds_as_the_shared_area_does(case in case(), in_shares: bool) {
        let input = |rank| words(rank, 0, case.count).into_iter().map(|word| (word as i64 as f64).to_bits()).collect::<Vec<_>>();
        let (reducer, len) = (Reducer::builtin(Builtin::Sum, Basic::Double).unwrap(), 8 * case.count);
        let mut folded = buffer(&(0..case.size).flat_map(input).collect::<Vec<_>>()).to_vec().unwrap();
        crowded::fold(reducer.kernel().unwrap(), &mut folded, case.size, len);
        one_group(case.size, case.seed, async |team| {
            let data = buffer(&input(team.rank()));
            allreduce::allreduce_by(team, &reducer, &data, &data, in_shares).await.unwrap();
            assert_eq!(data.to_vec().unwrap(), folded[(case.size - 1) * len..]);
        });
    }

    #[test]
    fn reduce_scatters(case in case(), pairwise: bool) {
        let case = Case { size: case.size.min(20), ..case };
        let ends: Vec<_> = (1..=case.size).map(|ranks| (0..ranks).map(|rank| 8 * case.length(rank, 0)).sum()).collect();
        let total = ends[case.size - 1] / 8;
        let expected = buffer(&case.reduced(0..case.size, total));
        one_group(case.size, case.seed, async |team| {
            let (input, output) = (buffer(&words(team.rank(), 0, total)), blank(case.length(team.rank(), 0)));
            match pairwise {
                true => reduce::pairwise(team, &case.reducer(), &input, &ends, &output).await,
                false => reduce::reduce_scatter(team, &case.reducer(), &input, &ends, &output).await,
            }.unwrap();
            assert_eq!(read(&output), read(&reduce::block(&expected, &ends, team.rank())));
        });
    }

    #[test]
    fn scans(case in case(), inclusive: bool) {
        one_group(case.size, case.seed, async |team| {
            let (input, output) = case.operands(team.rank());
            let (before, ranks) = (read(&output), team.rank() + usize::from(inclusive));
            scan::scan(team, &case.reducer(), &input, &output, inclusive).await.unwrap();
            assert_eq!(read(&output), if ranks == 0 { before } else { case.reduced(0..ranks, case.count) });
        });
    }

    #[test]
    fn scans_in_a_chain(case in case()) {
        one_group(case.size, case.seed, async |team| {
            let (input, output) = case.operands(team.rank());
            scan::chain(team, &case.reducer(), &input, &output, 0).await.unwrap();
            assert_eq!(read(&output), case.reduced(0..team.rank() + 1, case.count));
        });
    }

    #[test]
    fn collectives_in_two_levels(case in case(), mut hosts in prop::collection::vec(0..4u32, 5..14), in_order: bool) {
        hosts[..2].copy_from_slice(&[0, 3]);
        // Only a sum may be combined out of rank order.
        if in_order || !case.plain {
            hosts.sort_unstable();
        }
        let (case, come) = (Case { size: hosts.len(), root: case.root % hosts.len(), ..case }, AtomicUsize::new(0));
        one_group(case.size, case.seed, async |team| {
            let (rank, reducer, expected) = (team.rank(), case.reducer(), case.reduced(0..case.size, case.count));
            let levels = Levels::new(rank, hosts.iter().copied()).unwrap();
            come.fetch_add(1, Relaxed);
            levels.barrier(team).await.unwrap();
            assert_eq!(come.load(Relaxed), case.size);

            let data = buffer(&words(rank, 0, case.count));
            levels.broadcast(team, &data, case.root).await;
            assert_eq!(read(&data), words(case.root, 0, case.count));

            let (input, output) = case.operands(rank);
            let output = Some(&output).filter(|_| rank == case.root);
            levels.reduce(team, &reducer, &input, output, case.root).await.unwrap();
            assert_eq!(read(output.unwrap_or(&input)), output.map_or(words(rank, 0, case.count), |_| expected.clone()));

            let (input, output) = case.operands(rank);
            levels.allreduce(team, &reducer, &input, &output).await.unwrap();
            assert_eq!(read(&output), expected);

            if levels.is_in_order() {
                let blocks = case.blocks(case.size, |from| if from == rank { case.part(from, 0) } else { zeros(case.part(from, 0)) });
                levels.allgather(team, &blocks).await.unwrap();
                assert_blocks(&blocks, |from| case.part(from, 0));
            }
        });
    }

    #[test]
    fn collectives_between_two_groups(case in case(), other in 1..7usize) {
        let (case, sizes) = (Case { root: 0, in_place: false, ..case }, [case.size.min(12), other]);
        two_groups(sizes, case.seed, async |side, across, within| {
            let (rank, others, reducer) = (within.rank(), across.size(), case.reducer());
            let role = Role { is_root: side == 1 && rank == other - 1, has_part: side == 0, root: other - 1 };
            let empty = |to| case.blocks(others, |from| zeros(case.part(from, to)));
            inter::barrier(across, within).await;

            let data = buffer(&words(side, rank, case.count));
            inter::broadcast(across, within, &data, role).await;
            assert_eq!(read(&data), words(1, if side == 0 { role.root } else { rank }, case.count));

            let (own, blocks) = (buffer(&case.part(rank, 0)), empty(0));
            inter::allgather(across, within, &own, &blocks).await.unwrap();
            assert_blocks(&blocks, |from| case.part(from, 0));

            let (dealt, collected) = (blank(case.length(rank, 0)), empty(0));
            let parts = |blocks| Parts { own: role.has_part.then_some(&dealt), blocks: role.is_root.then_some(blocks), even: false, root: role.root };
            inter::scatter(across, parts(&blocks)).await;
            inter::gather(across, parts(&collected)).await;
            parts(&collected).blocks.inspect(|blocks| assert_blocks(blocks, |from| case.part(from, 0)));

            let swapped = empty(rank);
            inter::alltoall(across, &case.blocks(others, |to| case.part(rank, to)), &swapped).await;
            assert_blocks(&swapped, |from| case.part(from, rank));

            let ((input, output), theirs) = (case.operands(rank), case.reduced(0..others, case.count));
            let operands = (role.has_part.then_some(&input), role.is_root.then_some(&output));
            inter::reduce(across, within, &reducer, operands, role.root).await.unwrap();
            operands.1.inspect(|output| assert_eq!(read(output), theirs));
            inter::allreduce(across, within, &reducer, &input, &output).await.unwrap();
            assert_eq!(read(&output), theirs);

            let ends: Vec<_> = (1..=within.size()).map(|ranks| ranks * case.count / within.size() * 8).collect();
            let expected = read(&reduce::block(&output, &ends, rank));
            let share = blank(expected.len());
            inter::reduce_scatter(across, within, &reducer, (&input, &ends), &share).await.unwrap();
            assert_eq!(read(&share), expected);
        });
    }
}

#[test]
fn short_collectives_on_thousands_of_ranks_take_few_messages_a_rank() {
    let case = Case { size: 2500, root: 7, count: 1, seed: 1, in_place: true, plain: true };
    let (expected, steps) = (case.reduced(0..case.size, 1), case.size.ilog2() as usize + 1);
    let sent = one_group(case.size, case.seed, async |team| {
        let (data, blocks) =
            (case.operands(team.rank()).0, Blocks::even(Buffer::scratch(case.size).unwrap(), case.size));
        allreduce::allreduce(team, &case.reducer(), &data, &data).await.unwrap();
        broadcast::broadcast(team, &data, case.root).await;
        allgather::allgather(team, None, &blocks).await.unwrap();
        assert_eq!(read(&data), expected);
    });
    assert!(sent <= case.size * (2 * steps + 1), "{sent} messages");
}
