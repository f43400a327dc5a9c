//! The algorithms on a board against those by messages, bit for bit, and what they cost on a large host.

use std::cell::{Cell, OnceCell, RefCell};

use mpi_base::ErrorClass;
use mpi_engine::task;
use proptest::prelude::*;

use crate::collective::algorithm::simulation::call::{Call, KINDS, values};
use crate::collective::algorithm::simulation::{on_a_board, one_group};
use crate::collective::board::{SHELF, SLOT};
use crate::collective::team::Team;

/// A number of ranks and the calls that they make, of which some take more slots than a panel has.
fn job() -> impl Strategy<Value = (usize, Vec<Call>)> {
    let size = prop_oneof![6 => 2..8usize, 3 => 8..40usize, 1 => 40..257usize];
    size.prop_flat_map(|size| {
        let past_slots = (1..5usize, 0..70usize).prop_map(|(slots, more)| slots * SLOT / 8 + more);
        let count = prop_oneof![3 => 0..20usize, 2 => 20..700usize, 2 => 700..10 * SLOT / 8, 1 => past_slots];
        let call =
            (0..KINDS, count, any::<(usize, bool, bool)>()).prop_map(move |(kind, count, (root, even, in_place))| {
                let most = if matches!(kind, 2..=5 | 11) { 400_000 / (size * size) } else { 400_000 / size };
                Call { kind, count: count.min(most), root, even, in_place }
            });
        (Just(size), prop::collection::vec(call, 1..if size < 8 { 44 } else { 5 }))
    })
}

proptest! {
    #![proptest_config(crate::seeded::config(60))]

    #[test]
    fn a_board_gives_the_bits_that_messages_give((size, calls) in job(), seed: u64) {
        let expected = RefCell::new(vec![Vec::new(); size]);
        one_group(size, seed, async |team| {
            for call in &calls {
                let result = call.run(team).await;
                expected.borrow_mut()[team.rank()].push(result);
            }
        });
        on_a_board(size, seed, async |team| {
            for (index, call) in calls.iter().enumerate() {
                let result = call.run(team).await;
                assert!(result == expected.borrow()[team.rank()][index], "{call:?} on rank {}", team.rank());
            }
        });
    }
}

fn call(kind: usize, count: usize) -> Call {
    Call { kind, count, root: 0, even: true, in_place: false }
}

#[test]
fn nobody_leaves_a_barrier_before_all_have_come() {
    for (seed, size) in [2, 5, 17, 100, 256].into_iter().enumerate() {
        let come = RefCell::new([0; 12]);
        on_a_board(size, seed as u64, async |team| {
            for round in 0..12 {
                come.borrow_mut()[round] += 1;
                call(0, 0).run(team).await;
                assert_eq!(come.borrow()[round], size);
            }
        });
    }
}

#[test]
fn a_rank_with_another_length_or_call_gets_an_error_and_the_board_goes_on() {
    let cases = [
        (call(1, 9000), call(1, 10), ErrorClass::Truncate),
        (call(3, 9000), call(3, 10), ErrorClass::Truncate),
        (call(7, 9000), call(7, 10), ErrorClass::NotSame),
        (call(7, 9000), call(7, 20_000), ErrorClass::NotSame),
        (call(7, 1), call(0, 0), ErrorClass::NotSame),
    ];
    for ((usual, odd, class), size) in cases.into_iter().flat_map(|case| [(case, 3), (case, 40)]) {
        on_a_board(size, 1, async |team| {
            let is_odd = team.rank() == size - 1;
            call(0, 0).run(team).await;
            if is_odd { odd } else { usual }.run(team).await;
            let failure = team.take_failure().map(|error| error.class());
            assert!(failure == Some(class) || (failure.is_none() && !is_odd));
            assert!(call(1, 5000).run(team).await == values(0, 5000).to_vec().unwrap());
        });
    }
}

/// A long one goes by messages.
#[test]
fn a_scan_fails_where_only_some_ranks_have_a_long_one() {
    let lengths = [[1, 9000], [9000, 1], [9000, 900], [9001, 9000]];
    for ([odd, usual], odd_rank) in lengths.into_iter().flat_map(|counts| [(counts, 0), (counts, 3)]) {
        on_a_board(4, 1, async |team| {
            let expected = call(9, 1).run(team).await;
            call(9, if team.rank() == odd_rank { odd } else { usual }).run(team).await;
            assert!(team.take_failure().is_some() || team.rank() < 3, "{odd} against {usual}");
            assert!(call(9, 1).run(team).await == expected && team.take_failure().is_none());
        });
    }
}

/// A round that fails must count on no rank, or the ranks would look for later pieces in different trays.
#[test]
fn trays_stay_in_step_after_a_mismatch() {
    let [alltoall, reduce, allreduce, reduce_scatter] = [5, 6, 7, 11].map(|kind| call(kind, 9000));
    let odd_ones = [call(7, 20_000), call(7, 1), call(1, 0), call(5, 20_000), Call { even: false, ..alltoall }];
    let usual_ones = [alltoall, reduce, allreduce, reduce_scatter];
    for (seed, (usual, odd)) in usual_ones.into_iter().flat_map(|usual| odd_ones.map(|odd| (usual, odd))).enumerate() {
        // The second bit would make the host crowded, and that diverts the all-to-alls. The first has sends buffered.
        on_a_board(3 + seed % 3, (4 * seed + seed % 2) as u64, async |team| {
            call(0, 0).run(team).await;
            let expected = [allreduce.run(team).await, alltoall.run(team).await];
            if team.rank() == 0 { odd } else { usual }.run(team).await;
            assert!(team.take_failure().is_some() || team.rank() == 0, "{usual:?} and {odd:?}");
            assert!([allreduce.run(team).await, alltoall.run(team).await] == expected && team.take_failure().is_none());
        });
    }
}

/// Its input is posted a piece ahead, so the others can end the call while it still reads an earlier piece.
#[test]
fn a_rank_with_no_share_of_the_last_piece_may_lag() {
    for (seed, size) in (0..120).map(|seed| (seed, [3, 4, 5, 18][seed % 4])) {
        let piece = if size > 16 { SLOT } else { SHELF / size / 64 * 64 * size };
        let call = call(7, (1 + seed % 3) * piece / 8 + 1);
        on_a_board(size, seed as u64, async |team| {
            let first = call.run(team).await;
            for _ in 0..3 {
                assert!(call.run(team).await == first && team.take_failure().is_none());
            }
        });
    }
}

#[test]
fn a_root_can_be_32_short_broadcasts_ahead_or_8_longer_ones() {
    for (count, ahead) in [(14, 32), (15, 8)] {
        let posted = Cell::new(0);
        on_a_board(3, 1, async |team| {
            call(0, 0).run(team).await;
            for index in 0..3 * ahead {
                task::when(|| (team.rank() == 0 || posted.get() >= ahead).then_some(())).await;
                let data = values(index + 1000 * team.rank(), count);
                assert!(super::broadcast(team, &data, 0).await);
                posted.set(posted.get() + usize::from(team.rank() == 0));
                assert!(data.to_vec().unwrap() == values(index, count).to_vec().unwrap());
            }
        });
    }
}

#[test]
fn a_root_gathers_the_other_blocks_while_one_rank_is_late() {
    let (size, count, gathered) = (5, 600, OnceCell::new());
    let early: Vec<_> = (2..size).flat_map(|rank| values(rank, count).to_vec().unwrap()).collect();
    on_a_board(size, 1, async |team| {
        call(0, 0).run(team).await;
        let (gather, result) = call(2, count).on(team.rank(), size);
        match team.rank() {
            0 => _ = gathered.set(result),
            1 => task::when(|| gathered.get()?.to_vec().unwrap().ends_with(&early).then_some(())).await,
            _ => {}
        }
        gather.among(team).await.unwrap();
    });
    let all: Vec<_> = (0..size).flat_map(|rank| values(rank, count).to_vec().unwrap()).collect();
    assert!(gathered.get().unwrap().to_vec().unwrap() == all);
}

/// For the rank that has the most: the bytes that it posts for each of its own, and the flags of others that it reads.
fn cost(size: usize, call: Call) -> (f64, usize) {
    let most = RefCell::new((0, 0));
    let messages = on_a_board(size, 1, async |team| {
        call.run(team).await;
        let tally = team.take_tally();
        most.replace_with(|&mut (bytes, flags)| (tally.bytes_posted.max(bytes), tally.flags_read.len().max(flags)));
    });
    assert_eq!(messages, size - 1, "only the numbers of the panels go by messages");
    let (bytes, flags) = most.into_inner();
    (bytes as f64 / (8 * call.count).max(1) as f64, flags)
}

/// `docs/performance.md` has the table that this prints.
#[test]
fn the_work_of_a_rank_grows_far_slower_than_the_ranks() {
    let whole_slot = SLOT / 8;
    for size in [16, 32, 64, 96, 128, 192] {
        let [barrier, short, long, reduce, broadcast] =
            [call(0, 0), call(7, 1), call(7, whole_slot), call(6, whole_slot), call(1, 8 * whole_slot)]
                .map(|it| cost(size, it));
        println!("{size}: {barrier:.2?} {short:.2?} {long:.2?} {reduce:.2?} {broadcast:.2?}");
        assert!(barrier.1 <= 32 && short.1 <= 32 && short.0 <= 2.0);
        assert!(long.0 <= 1.6 && long.1 <= 80 && reduce.0 <= 1.3);
        assert_eq!(broadcast, (1.0, 8));
    }
}
