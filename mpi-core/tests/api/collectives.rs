//! Each collective gives what a naive model does, in each of its forms.

use std::fmt::Debug;

use mpi_core::{Complex, ErrorClass, Message, Operation, Reduction, Result, Selection, World};

use crate::{class, particle};

/// Runs a collective in its three forms, and compares each result. The owned forms may need further arguments.
macro_rules! in_each_form {
    ($wanted:expr, $data:expr, |$result:ident| $blocking:expr, $comm:ident.[$start:ident $plan:ident]($($argument:expr),*)) => {{
        let wanted: Vec<_> = $wanted;
        let mut $result = wanted.clone();
        $result.reverse();
        $blocking?;
        assert_eq!($result, wanted, stringify!($blocking));
        assert_eq!($comm.$start($data.clone(), $($argument),*)?.wait()?, wanted, stringify!($start));
        let mut plan = $comm.$plan($data.clone(), $($argument),*)?;
        for _ in 0..2 {
            plan.start().and_then(|()| plan.wait())?;
            assert_eq!(plan.result()?, wanted, stringify!($plan));
        }
    }};
}

fn moves<T: Message + PartialEq + Debug>(world: &World, len: usize, item: impl Fn(usize) -> T) -> Result<()> {
    let (rank, size, root) = (world.rank(), world.size(), world.size() / 2);
    let block =
        |from: usize, to: usize, len: usize| (0..len).map(|at| item(at + 7 * from + 1000 * to)).collect::<Vec<_>>();
    let joined = |each: &dyn Fn(usize) -> Vec<T>| (0..size).flat_map(each).collect::<Vec<_>>();
    let at_root = |all: Vec<T>| if rank == root { all } else { Vec::new() };

    let own = block(rank, 0, len);
    let mut copy = own.clone();
    world.broadcast(&mut copy, root)?;
    assert_eq!((&copy, &world.start_broadcast(own.clone(), root)?.wait()?), (&block(root, 0, len), &copy));
    let all = joined(&|from| block(from, 0, len));
    in_each_form!(at_root(all.clone()), own, |result| world.gather(&own, &mut result, root), world.[start_gather plan_gather](root));
    in_each_form!(own.clone(), all, |result| world.scatter(&all, &mut result, root), world.[start_scatter plan_scatter](len, root));
    in_each_form!(all.clone(), own, |result| world.all_gather(&own, &mut result), world.[start_all_gather plan_all_gather]());
    let (out, back) = (joined(&|to| block(rank, to, len)), joined(&|from| block(from, rank, len)));
    in_each_form!(back, out, |result| world.all_to_all(&out, &mut result), world.[start_all_to_all plan_all_to_all]());

    let counts: Vec<_> = (0..size).map(|rank| rank % 3 * len).collect();
    let (own, all) = (block(rank, 0, counts[rank]), joined(&|from| block(from, 0, counts[from])));
    in_each_form!(at_root(all.clone()), own, |result| world.gather_varying(&own, &mut result, &counts, root),
        world.[start_gather_varying plan_gather_varying](&counts, root));
    in_each_form!(own.clone(), all, |result| world.scatter_varying(&all, &counts, &mut result, root),
        world.[start_scatter_varying plan_scatter_varying](&counts, counts[rank], root));
    in_each_form!(all.clone(), own, |result| world.all_gather_varying(&own, &mut result, &counts),
        world.[start_all_gather_varying plan_all_gather_varying](&counts));
    assert_eq!(
        (world.all_gather_vec(&own)?, world.gather_vec(&own, root)?),
        (all.clone(), (rank == root).then(|| all.clone()))
    );
    assert_eq!(
        (world.scatter_vec(&all, &counts, root)?, world.broadcast_vec(&own, root)?),
        (own, block(root, 0, counts[root]))
    );

    // Each rank gets every rank's block as a column.
    let (out, columns) =
        (joined(&|to| block(rank, to, len)), (0..size).map(|from| Selection::strided(from, len, size)));
    let (rows, columns) = (vec![len; size], columns.collect::<Result<Vec<_>>>()?);
    let table = (0..len * size).map(|at| item(at / size + 7 * (at % size) + 1000 * rank)).collect();
    in_each_form!(table, out, |result| world.all_to_all_varying(&out, &rows, &mut result, &columns),
        world.[start_all_to_all_varying plan_all_to_all_varying](&rows, &columns));
    Ok(())
}

#[mpi_core::test(ranks = [1, 2, 5])]
fn data_moves_as_the_standard_says(world: &World) -> Result<()> {
    [0, 1, 300, 9000].into_iter().try_for_each(|len| moves(world, len, |at| at as u64))?;
    [1, 400].into_iter().try_for_each(|len| moves(world, len, particle))
}

fn reduces<T: Message + PartialEq + Debug>(
    world: &World,
    len: usize,
    item: impl Fn(usize) -> T,
    (operation, model): (Operation<'static, T>, fn(T, T) -> T),
) -> Result<()> {
    let (rank, size, root, op) = (world.rank(), world.size(), world.size() - 1, || operation.clone());
    let of = |ranks: usize| -> Vec<T> {
        (0..len * size).map(|at| (0..ranks).map(|rank| item(at + 3 * rank)).reduce(model).unwrap()).collect::<Vec<_>>()
    };
    let (own, all) = ((0..len * size).map(|at| item(at + 3 * rank)).collect::<Vec<T>>(), of(size));
    let at_root = if rank == root { all.clone() } else { Vec::new() };
    in_each_form!(at_root, own, |result| world.reduce(&own, &mut result, op(), root), world.[start_reduce plan_reduce](op(), root));
    in_each_form!(all.clone(), own, |result| world.all_reduce(&own, &mut result, op()), world.[start_all_reduce plan_all_reduce](op()));
    in_each_form!(of(rank + 1), own, |result| world.scan(&own, &mut result, op()), world.[start_scan plan_scan](op()));
    in_each_form!(all[rank * len..][..len].to_vec(), own, |result| world.reduce_scatter(&own, &mut result, op()),
        world.[start_reduce_scatter plan_reduce_scatter](op()));
    let counts: Vec<_> = (0..size).map(|each| if each == root { len * size } else { 0 }).collect();
    in_each_form!(all[..counts[rank]].to_vec(), own, |result| world.reduce_scatter_varying(&own, &mut result, &counts, op()),
        world.[start_reduce_scatter_varying plan_reduce_scatter_varying](&counts, op()));
    let (mut below, started) = (own.clone(), world.start_exclusive_scan(own.clone(), op())?.wait()?);
    world.exclusive_scan(&own, &mut below, op())?;
    assert!(if rank == 0 { below == own } else { below == of(rank) && started == below });
    Ok(())
}

#[mpi_core::test(ranks = [1, 2, 5])]
fn reductions_keep_the_order_of_ranks(world: &World) -> Result<()> {
    // The composition of two linear maps, which does not commute.
    type Map = (u8, u64, bool);
    let compose =
        |a: Map, b: Map| (a.0.wrapping_mul(b.0), a.1.wrapping_mul(b.0.into()).wrapping_add(b.1) % 256, a.2 ^ b.2);
    for len in [1, 200, 5000] {
        reduces(
            world,
            len,
            |at| [at as i32, -1],
            (Reduction::Sum.into(), |a: [i32; 2], b| [a[0] + b[0], a[1] + b[1]]),
        )?;
    }
    for len in [1, 700] {
        reduces(
            world,
            len,
            |at| ((2 * at + 1) as u8, at as u64 % 256, at % 2 == 0),
            (Operation::new(compose), compose),
        )?;
    }
    reduces(world, 3, |at| at % 4 > 0, (Reduction::And.into(), |a, b| a && b))?;
    reduces(world, 3, |at| Complex::new(at as f64, 1.0), (Reduction::Product.into(), |a, b| a * b))
}

#[mpi_core::test(ranks = 4)]
fn a_closure_may_borrow_and_a_predefined_operation_needs_numbers(world: &World) -> Result<()> {
    let prices = [5, 2, 9, 2];
    assert_eq!(world.all_reduce_with(world.rank(), |a, b| if prices[b] < prices[a] { b } else { a })?, 1);
    assert_eq!(class(world.all_reduce_value(particle(0), Reduction::Sum)), Some(ErrorClass::Op));
    assert_eq!(class(world.all_reduce_value(0.5, Reduction::BitOr)), Some(ErrorClass::Op));
    let nested = |a: u8, _| if class(world.barrier()) == Some(ErrorClass::Comm) { a } else { 0 };
    assert_eq!(world.all_reduce_with(1, nested)?, 1);
    let mut inout = [1, 2];
    Operation::new(|a, b| 10 * a + b).apply(&[3, 4], &mut inout)?;
    assert_eq!(inout, [31, 42]);
    Ok(())
}

#[mpi_core::test(ranks = 3)]
#[should_panic(expected = "the closure of a reduction has panicked")]
fn a_closure_that_panics_ends_the_job(world: &World) {
    _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        world.all_reduce_with(1, |_, _| panic!("in the closure"))
    }));
}

#[mpi_core::test(ranks = [1, 2, 5])]
fn exchange_brings_each_item_to_its_owner(world: &World) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    let items = |rank: usize| (0..rank * 3000).map(move |id| particle(id * (rank + 1)));
    let owner = |particle: &crate::Particle| particle.id as usize % size;
    assert_eq!(
        world.exchange(items(rank), owner)?,
        (0..size).flat_map(items).filter(|it| owner(it) == rank).collect::<Vec<_>>()
    );
    assert_eq!(class(world.exchange([1], |_| if rank == 0 { size } else { 0 })), Some(ErrorClass::Rank));
    assert_eq!(class(world.scatter_vec(&[1], &[2], 0)), Some(ErrorClass::Count));
    assert_eq!(world.all_gather_value(rank)?, Vec::from_iter(0..size));
    Ok(())
}

#[mpi_core::test(ranks = 3)]
fn a_collective_that_is_dropped_or_forgotten_goes_on(world: &World) -> Result<()> {
    let (long, mut barrier) = (|| world.start_all_reduce(vec![1_u64; 200_000], Reduction::Sum), world.plan_barrier()?);
    let (first, second, mut third) = (long()?, long()?, world.plan_all_gather(vec![true; 100_000])?);
    third.start()?;
    if world.rank() == 0 {
        std::mem::forget(first);
        drop((second, third));
    } else {
        assert_eq!((first.wait()?, second.wait()?, third.wait()?.count), (vec![3; 200_000], vec![3; 200_000], 300_000));
    }
    barrier.start().and_then(|()| barrier.wait())?;
    // The end of MPI waits for it.
    let last = world.start_barrier()?;
    if world.rank() > 0 { last.wait() } else { Ok(()) }
}
