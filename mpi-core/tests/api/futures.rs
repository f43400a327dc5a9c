//! Requests as futures, under several executors.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use futures::future::{join, join_all};
use futures::stream::{FuturesUnordered, StreamExt, TryStreamExt};
use mpi_core::{Reduction, Result, World};

use crate::ring;

async fn sum_and_halo(world: World) -> Result<()> {
    let (next, previous) = ring(&world);
    for (len, delay) in [(1, 0), (100_000, 0), (1, 30), (100_000, 30)] {
        // The others' futures have by then left their wakers with the engine.
        std::thread::sleep(Duration::from_millis(if world.rank() == 0 { delay } else { 0 }));
        let (sum, halo) =
            (world.start_all_reduce(vec![1; len], Reduction::Sum)?, world.start_receive(vec![0; len], previous, 0)?);
        let sending = world.start_send(vec![world.rank(); len], next, 0)?;
        let (sum, halo) = join(sum, halo).await;
        assert_eq!((sum?, halo?.0), (vec![world.size(); len], vec![previous; len]));
        sending.await?;
    }
    Ok(())
}

#[mpi_core::test(ranks = [1, 3])]
async fn under_our_own_executor(world: &World) -> Result<()> {
    sum_and_halo(world.clone()).await
}

#[mpi_core::test(ranks = 3)]
fn under_one_that_parks_its_thread(world: &World) -> Result<()> {
    futures::executor::block_on(sum_and_halo(world.clone()))
}

#[mpi_core::test(ranks = 3)]
fn under_tokio_with_one_thread_and_with_several(world: &World) -> Result<()> {
    for mut builder in [tokio::runtime::Builder::new_current_thread(), tokio::runtime::Builder::new_multi_thread()] {
        let runtime = builder.enable_time().build().unwrap();
        let tasks = [world.duplicate()?, world.duplicate()?].map(|comm| runtime.spawn(sum_and_halo(comm)));
        runtime.block_on(join_all(tasks)).into_iter().try_for_each(|result| result.unwrap())?;

        // A receive that times out is dropped, and takes no later message.
        let receiving = world.start_receive(vec![0], world.rank(), 5)?;
        assert!(runtime.block_on(async { tokio::time::timeout(Duration::from_millis(20), receiving).await }).is_err());
        world.send(&[3], world.rank(), 5)?;
        assert_eq!(world.receive_value::<i32>(world.rank(), 5)?.0, 3);
    }
    Ok(())
}

#[mpi_core::test(ranks = 2)]
fn a_long_wait_stops_polling(world: &World) -> Result<()> {
    let (mut receiving, mut polls) = (world.start_receive(vec![0], 0, 0)?, Vec::new());
    if world.rank() == 0 {
        world.receive(&mut [0], 1, 1)?;
        std::thread::sleep(Duration::from_millis(100));
        return world.send(&[1], 1, 0);
    }
    let began = std::time::Instant::now();
    futures::executor::block_on(poll_fn(|context| {
        let is_late = began.elapsed() > Duration::from_millis(20);
        let Poll::Ready(result) = Pin::new(&mut receiving).poll(context) else {
            if polls.is_empty() {
                world.send(&[0], 0, 1)?;
            }
            polls.push(is_late);
            return Poll::Pending;
        };
        Poll::Ready(result)
    }))?;
    // On a busy machine the last of the early polls may be late.
    assert!(polls.iter().filter(|&&is_late| is_late).count() <= 2);
    Ok(())
}

/// Such a set polls only the futures that have woken it.
#[mpi_core::test(ranks = 2)]
async fn our_own_executor_runs_a_set_that_has_wakers_of_its_own(world: &World) -> Result<()> {
    let other = 1 - world.rank();
    let mut receives: FuturesUnordered<_> =
        (0..40).map(|tag| world.start_receive(vec![-1], other, tag)).collect::<Result<_>>()?;
    assert!(futures::poll!(receives.next()).is_pending());
    world.barrier()?;
    (0..40).try_for_each(|tag| world.send(&[tag], other, tag))?;
    assert_eq!(receives.try_fold(0, async |sum, (tag, _)| Ok(sum + tag[0])).await?, (0..40).sum());
    Ok(())
}

#[mpi_core::test(ranks = 2)]
async fn another_executor_runs_inside_our_own(world: &World) -> Result<()> {
    futures::executor::block_on(sum_and_halo(world.clone()))
}
