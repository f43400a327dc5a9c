//! A type, a count or an operation that differs between ranks is an error, and never wrong data.

use mpi_core::{Communicator, ErrorClass, Message, Operation, Reduction, Result, World};

use crate::{class, particle};

#[mpi_core::test(ranks = 2)]
fn a_receive_of_another_type_fails_on_every_path(world: &World) -> Result<()> {
    #[derive(Clone, Copy, Message)]
    struct Point(f64, f64);
    for len in [1, 1000, 100_000] {
        if world.rank() == 0 {
            world.barrier()?;
            (0..5).try_for_each(|_| world.send(&vec![1.5_f64; len], 1, 0))?;
            world.send(&vec![(1_u32, 1.5_f32); len], 1, 0)?;
            world.send(&vec![Point(1.0, 2.0); len], 1, 0)?;
            world.send::<f32>(&[], 1, 0)?;
            continue;
        }
        let posted = world.start_receive(vec![0_u64; len], 0, 0)?;
        world.barrier()?;
        let error = posted.wait().unwrap_err();
        assert!(error.to_string().starts_with("rank 0 has sent f64, but the receive takes u64"), "{error}");
        let mut room = vec![0_i64; len];
        let classes = [
            class(world.receive(&mut room, 0, 0)),
            class(world.scope(|scope| scope.receive(&mut room, 0, 0).map(drop))),
            class(world.receive_vec::<f32>(0, 0)),
            class(world.receive(&mut [particle(0)], 0, 0)),
            class(world.receive_vec::<(f32, u32)>(0, 0)),
        ];
        assert_eq!(classes, [Some(ErrorClass::Type); 5]);
        // As in MPI, only the sequence of numbers counts.
        assert_eq!(world.receive_vec::<f64>(0, 0)?.0, [1.0, 2.0].repeat(len));
        assert_eq!(world.receive(&mut room, 0, 0)?.count, 0);
    }
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    AllReduce,
    AllGather,
    AllToAll,
    ReduceScatter,
    Broadcast,
    Scatter,
    Gather,
    Reduce,
    Scan,
}

fn call<T: Message>(
    comm: &Communicator,
    kind: Kind,
    blocks: bool,
    item: T,
    len: usize,
    op: Operation<'static, T>,
) -> Result<()> {
    let (one, all, last) = (vec![item; len], vec![item; len * comm.size()], comm.size() - 1);
    let (room, whole) = (&mut one.clone(), &mut all.clone());
    let started = match (kind, blocks) {
        (Kind::AllReduce, true) => return comm.all_reduce(&one, room, op),
        (Kind::AllGather, true) => return comm.all_gather(&one, whole),
        (Kind::AllToAll, true) => return comm.all_to_all(&all, whole),
        (Kind::ReduceScatter, true) => return comm.reduce_scatter(&all, room, op),
        (Kind::Broadcast, true) => return comm.broadcast(room, 0),
        (Kind::Scatter, true) => return comm.scatter(&all, room, 0),
        (Kind::Gather, true) => return comm.gather(&one, whole, last),
        (Kind::Reduce, true) => return comm.reduce(&one, room, op, last),
        (Kind::Scan, true) => return comm.scan(&one, room, op),
        (Kind::AllReduce, _) => comm.start_all_reduce(one, op),
        (Kind::AllGather, _) => comm.start_all_gather(one),
        (Kind::AllToAll, _) => comm.start_all_to_all(all),
        (Kind::ReduceScatter, _) => comm.start_reduce_scatter(all, op),
        (Kind::Broadcast, _) => comm.start_broadcast(one, 0),
        (Kind::Scatter, _) => comm.start_scatter(all, len, 0),
        (Kind::Gather, _) => comm.start_gather(one, last),
        (Kind::Reduce, _) => comm.start_reduce(one, op, last),
        (Kind::Scan, _) => comm.start_scan(one, op),
    };
    started?.wait().map(drop)
}

/// Rank 0 differs from the others. The last rank depends on it in every kind, and in some all do.
fn refuse(world: &World, kinds: &[Kind], lens: &[[usize; 2]]) -> Result<()> {
    let (is_odd, sum) = (world.rank() == 0, || Operation::from(Reduction::Sum));
    for (&kind, blocks) in kinds.iter().flat_map(|kind| [(kind, true), (kind, false)]) {
        let must_fail = kind as u8 <= Kind::ReduceScatter as u8
            || world.rank() + 1 == world.size()
            || (!is_odd && !matches!(kind, Kind::Gather | Kind::Reduce));
        let check = |result: Result<()>, case: &str| {
            let class = class(result);
            assert!(
                class == Some(ErrorClass::NotSame) || (class.is_none() && !must_fail),
                "{kind:?} {blocks} {case}: {class:?}"
            );
            // The ranks are still in step.
            call(world, kind, blocks, 1_u64, 2, sum())
        };
        let run = |len, op| call(world, kind, blocks, 1_u64, len, op);
        for &[odd, usual] in lens {
            check(run(if is_odd { odd } else { usual }, sum()), &format!("{odd} against {usual}"))?;
        }
        for len in [1, 9000] {
            check(
                if is_odd { call(world, kind, blocks, 1.0, len, Reduction::Sum.into()) } else { run(len, sum()) },
                "type",
            )?;
            if matches!(kind, Kind::AllReduce | Kind::ReduceScatter | Kind::Reduce | Kind::Scan) {
                check(run(len, if is_odd { Reduction::Max.into() } else { sum() }), "operation")?;
            }
            if matches!(kind, Kind::AllReduce | Kind::ReduceScatter) {
                check(run(len, if is_odd { Operation::new(|a, b| a + b) } else { sum() }), "closure")?;
            }
        }
    }
    Ok(())
}

#[mpi_core::test(ranks = [2, 3, 8])]
fn every_rank_hears_of_a_mismatch_where_all_need_all(world: &World) -> Result<()> {
    let lens = [[0, 1], [2, 1], [1, 300], [3000, 1], [3, 40_000], [9001, 9000]];
    refuse(world, &[Kind::AllReduce, Kind::AllGather, Kind::AllToAll, Kind::ReduceScatter], &lens)
}

#[mpi_core::test(ranks = [2, 3, 8])]
fn the_ranks_that_receive_hear_of_a_mismatch_with_a_root(world: &World) -> Result<()> {
    let lens = [[0, 1], [2, 1], [1, 200], [40_001, 40_000]];
    refuse(world, &[Kind::Broadcast, Kind::Scatter, Kind::Gather, Kind::Reduce, Kind::Scan], &lens)?;
    refuse(world, &[Kind::Scan], &[[1, 40_000]])
}

#[mpi_core::test(ranks = 33)]
fn so_do_many_ranks_whose_short_calls_go_along_trees(world: &World) -> Result<()> {
    let odd = |odd: usize, usual: usize| if world.rank() == 0 { odd } else { usual };
    let run = |kind, len| class(call(world, kind, true, 1_u64, len, Reduction::Sum.into()));
    assert_eq!([run(Kind::AllToAll, odd(100, 1)), run(Kind::AllGather, odd(1, 2000))], [Some(ErrorClass::NotSame); 2]);
    assert_eq!(run(Kind::Scatter, odd(1, 1000)).is_some(), world.rank() > 0);
    assert_eq!(run(Kind::Broadcast, odd(1, 200_000)).is_some(), world.rank() > 0);
    assert_eq!([Kind::Scatter, Kind::Gather, Kind::AllToAll].map(|kind| run(kind, 1000)), [None; 3]);
    Ok(())
}

#[mpi_core::test(ranks = [2, 4])]
fn a_part_that_is_shorter_than_its_count_is_an_error(world: &World) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    for short in [0, 1] {
        let (counts, mut result) = (vec![2; size], vec![0; 2 * size]);
        let own = vec![1; if rank == 1 { short } else { 2 }];
        assert_eq!(world.gather_varying(&own, &mut result, &counts, 0).is_err(), rank == 0);
        let sent: Vec<_> = (0..size).map(|to| if (rank, to) == (1, 0) { short } else { 2 }).collect();
        assert_eq!(
            world.all_to_all_varying(&vec![1; sent.iter().sum()], &sent, &mut result, &counts).is_err(),
            rank == 0
        );
        let believed: Vec<_> = (0..size).map(|from| if (rank, from) == (1, 1) { short } else { 2 }).collect();
        assert!(world.all_gather_varying(&own, &mut vec![0; believed.iter().sum()], &believed).is_err());
    }
    let moved = if rank == 0 { class(world.exchange([1.5], |_| 0)) } else { class(world.exchange([1_u64], |_| 0)) };
    assert_eq!(moved, Some(ErrorClass::Type));
    Ok(())
}
