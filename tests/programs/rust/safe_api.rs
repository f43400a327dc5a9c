//! Requests, windows, files and grids through the safe API. The argument is the path of a new file.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use mpi_core::{ANY_SOURCE, Communicator, ErrorClass, Neighbor, OpenMode, Part, Reduction, Result};

fn class<T>(result: Result<T>) -> Option<ErrorClass> {
    result.err().map(|error| error.class())
}

fn windows(world: &Communicator<'_>) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    let mut window = world.allocate_window::<usize>(size + 3)?;
    window.fence(|epoch| (0..size).try_for_each(|target| epoch.put(&[rank + 1], target, rank)))?;
    let mut own = vec![9; size + 1];
    window.lock(rank, |epoch| epoch.get(&mut own, rank, 0))?;
    assert!(own.into_iter().eq((1..=size).chain([0])));

    world.barrier()?;
    for _ in 0..20 {
        window.lock(0, |epoch| {
            let mut count = [0];
            epoch.get(&mut count, 0, size)?;
            epoch.put(&[count[0] + 1], 0, size)
        })?;
    }
    let mut totals = window.fence(|epoch| {
        let wins = epoch.compare_and_swap(0, 1, 0, size + 2)? == 0;
        Ok([epoch.fetch_and_op(1, Reduction::Sum, 0, size + 1)?, wins.into()])
    })?;
    world.all_reduce_in_place(&mut totals, Reduction::Sum)?;
    assert_eq!(totals, [size * (size - 1) / 2, 1]);
    window.fence(|epoch| epoch.accumulate(&[1, 1], Reduction::Sum, 0, size))?;
    window.lock_all(|epoch| epoch.get(&mut totals, 0, size))?;
    assert_eq!(totals, [21 * size, 2 * size]);

    // An error ends its epoch, and the window goes on.
    assert_eq!(class(window.fence(|epoch| epoch.put(&[1, 2], 0, size + 2))), Some(ErrorClass::RmaRange));
    // So does one that only rank 0 has, or a panic, while the others wait for rank 0 within the epoch.
    for panics in [false, true] {
        let epoch = AssertUnwindSafe(|| {
            window.fence(|epoch| match rank {
                0 if panics => resume_unwind(Box::new(())),
                0 => epoch.put(&[1], size, 0),
                _ => world.barrier().and_then(|()| epoch.put(&[50 + usize::from(panics)], 0, rank)),
            })
        });
        assert_eq!(catch_unwind(epoch).is_ok_and(|result| result.is_ok()), rank > 0);
        if rank == 0 {
            world.barrier()?;
            let mut own = vec![0; size - 1];
            window.lock(0, |epoch| epoch.get(&mut own, 0, 1))?;
            assert_eq!(own, vec![50 + usize::from(panics); size - 1]);
        }
    }
    assert_eq!(class(window.lock(size, |_| Ok(()))), Some(ErrorClass::Rank));
    window.close()?;
    if size > 1 {
        let unlike =
            if rank == 0 { class(world.allocate_window::<u8>(8)) } else { class(world.allocate_window::<f64>(1)) };
        assert_eq!(unlike, Some(ErrorClass::Type));
    }
    assert_eq!(class(world.allocate_window::<u64>(usize::MAX)), Some(ErrorClass::NoMem));

    // Rank 0 lets go of a window that the others still use.
    let mut window = Some(world.allocate_window::<f32>(1)?).filter(|_| rank > 0);
    window.iter_mut().try_for_each(|window| window.lock(0, |epoch| epoch.put(&[1.0], 0, 0)))?;
    world.barrier()
}

/// Calls that wait, and epochs, are as good in a destructor while a panic unwinds.
fn unwinding(world: &Communicator<'_>) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    let mut window = world.allocate_window::<usize>(1)?;
    let mut got = None;
    let failing = AssertUnwindSafe(|| {
        scopeguard::defer! {
            got = Some((|| {
                let receive = world.start_receive(vec![0], rank, 0)?;
                world.send(&[7_usize], rank, 0)?;
                let (sent, _) = receive.wait()?;
                window.fence(|epoch| epoch.put(&sent, (rank + 1) % size, 0))?;
                window.lock(rank, |epoch| epoch.fetch_and_op(0, Reduction::Sum, rank, 0))
            })());
        }
        resume_unwind(Box::new(()))
    });
    assert!(catch_unwind(failing).is_err());
    got.expect("the destructor has run").map(|value: usize| assert_eq!(value, 7))
}

fn files(world: &Communicator<'_>, path: &str) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    assert_eq!(class(world.open_file::<u8>(path, OpenMode::Read)), Some(ErrorClass::NoSuchFile));
    let mut file = world.open_file::<usize>(path, OpenMode::CreateNew)?;
    file.write_ordered(&[rank])?;
    file.set_view(8 * size as u64, Part::Cyclic { shape: &[200 * size], block: &[2], grid: &[size] })?;
    let own: Vec<usize> = (0..200).map(|index| size + (index / 2 * size + rank) * 2 + index % 2).collect();
    file.write_at_all(0, &own)?;
    let mut back = vec![0; 300];
    assert_eq!(file.read_at_all(0, &mut back)?, 200);
    assert_eq!(back[..200], own);
    assert_eq!(class(file.set_view(0, Part::Box { shape: &[4], start: &[3], size: &[2] })), Some(ErrorClass::Arg));
    assert_eq!(class(file.write_at(u64::MAX, &own)), Some(ErrorClass::Arg));
    file.close()?;

    let file = world.open_file::<usize>(path, OpenMode::Read)?;
    let mut all = vec![0; file.size()? as usize / 8];
    file.read_at(0, &mut all)?;
    assert!(all.into_iter().eq(0..201 * size));
    assert_eq!(class(file.write_at(0, &own)), Some(ErrorClass::ReadOnly));
    file.close()
}

/// A rank at an edge gets nothing from beyond it, though a message with the same tag is there for the taking.
fn halos(grid: &Communicator<'_>, sides: [Neighbor; 4]) -> Result<()> {
    let own = [grid.rank()];
    for (from, to) in [(sides[2], sides[3]), (sides[3], sides[2])] {
        let wanted = from.rank().unwrap_or(99);
        let bait = grid.start_send(vec![77_usize], grid.rank(), 0)?;
        let mut halos = [[99]; 3];
        let [first, second, third] = &mut halos;
        let status = grid.send_receive(&own, to, first, from, 0)?;
        assert_eq!((status.is_from_nobody(), status.count), (from == Neighbor::Nobody, from.rank().iter().count()));
        grid.scope(|scope| scope.receive(second, from, 0).and_then(|_| scope.send(&own, to, 0)))?;
        grid.send(&own, to, 0)?;
        grid.receive(third, from, 0)?;
        assert_eq!(halos, [[wanted]; 3]);

        let (receiving, sending) = (grid.start_receive(vec![99], from, 0)?, grid.start_send(own.into(), to, 0)?);
        assert_eq!((receiving.wait()?.0, sending.wait()?.0), (vec![wanted], own.into()));
        grid.send(&own, to, 0)?;
        assert_eq!(grid.receive_vec::<usize>(from, 0)?.0, Vec::from_iter(from.rank()));
        assert_eq!(grid.receive_vec::<usize>(grid.rank(), 0)?.0, bait.wait()?.0);
    }
    grid.send(&own, grid.rank(), 1)?;
    assert_eq!(grid.receive(&mut [0_usize], ANY_SOURCE, 1)?.source, grid.rank());
    Ok(())
}

/// A dropped send is delivered, and a dropped receive takes nothing.
fn dropping(world: &Communicator<'_>) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    let (next, previous) = ((rank + 1) % size, (rank + size - 1) % size);
    drop(world.start_receive(vec![0_usize], previous, 2)?);
    world.barrier()?;
    for round in 0..3 {
        drop(world.start_send(vec![rank + round; 100_000], next, 2)?);
    }
    for round in 0..3 {
        assert_eq!(world.receive_vec::<usize>(previous, 2)?.0, vec![previous + round; 100_000]);
    }

    // Past the limit on what dropped requests hold, the next one starts only once rank 1 has taken this.
    const LONG: usize = 65 << 20;
    if rank == 0 && size > 1 {
        drop(world.start_send(vec![5_u8; LONG], 1, 3)?);
        world.start_send(vec![0_u8], 1, 4)?.wait()?;
    } else if rank == 1 {
        let later = world.start_receive(vec![0_u8], 0, 4)?;
        assert!((0..1000).all(|_| !later.is_complete()));
        assert!(world.receive_vec::<u8>(0, 3)?.0 == vec![5; LONG]);
        later.wait()?;
    }
    Ok(())
}

fn grids(world: &Communicator<'_>) -> Result<()> {
    let grid = world.cartesian([0, 0], [true, false])?.expect("the grid has all ranks");
    let ([rows, columns], [row, column]) = (grid.shape(), grid.coordinates(grid.rank())?);
    assert_eq!((rows * columns, grid.rank_at([row + rows, column])?), (world.size(), grid.rank()));
    let sides = [grid.neighbor(0, -1)?, grid.neighbor(0, 1)?, grid.neighbor(1, -1)?, grid.neighbor(1, 1)?];
    halos(&grid, sides)?;
    let sides = sides.map(Neighbor::rank);
    assert_eq!(sides[2], (column > 0).then(|| grid.rank() - 1));
    let mut got = [usize::MAX; 4];
    grid.neighbor_all_to_all(&[0, 1, 2, 3].map(|side| 4 * grid.rank() + side), &mut got)?;
    assert_eq!(got, [0, 1, 2, 3].map(|side| sides[side].map_or(usize::MAX, |rank| 4 * rank + (side ^ 1))));
    assert_eq!(grid.slice::<1>([false, true])?.rank(), column);
    assert_eq!(class(grid.slice::<1>([true, true])), Some(ErrorClass::Dims));
    assert_eq!(world.cartesian([1], [false])?.is_some(), world.rank() == 0);
    Ok(())
}

fn main() -> Result<()> {
    let path = std::env::args().nth(1).expect("a path is given");
    mpi_core::run(|world| {
        windows(world)?;
        unwinding(world)?;
        dropping(world)?;
        files(world, &path)?;
        grids(world)?;
        if world.rank() == 0 {
            println!("passed");
        }
        Ok(())
    })
}
