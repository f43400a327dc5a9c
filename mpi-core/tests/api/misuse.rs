//! What safe code can do that the usual program does not: panic in a callback, leave things behind, or exit in a call.

use std::pin::Pin;
use std::process::Command;
use std::sync::{Arc, mpsc};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use mpi_core::{ErrorClass, Message, Operation, Partition, Reduction, Result, Selection, SendMode, World};

use crate::{Particle, class, particle};

/// It panics as it is woken, or else as it is dropped.
struct Bomb;

impl Wake for Bomb {
    fn wake(self: Arc<Self>) {
        std::mem::forget(self);
        panic!("woken");
    }

    /// The early polls ask for the next one by this.
    fn wake_by_ref(self: &Arc<Self>) {}
}

impl Drop for Bomb {
    fn drop(&mut self) {
        panic!("dropped");
    }
}

/// Leaves a future to the thread for background progress.
fn leave_waker(future: &mut (impl Future + Unpin), waker: &Waker) {
    for _ in 0..2 {
        assert!(Pin::new(&mut *future).poll(&mut Context::from_waker(waker)).is_pending());
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Stays out of MPI for long enough that the thread does the work, on any machine.
fn leave_to_the_thread() {
    std::thread::sleep(Duration::from_secs(20));
}

#[mpi_core::test(ranks = 2)]
#[should_panic(expected = "a waker has panicked")]
fn a_waker_that_panics_ends_the_job(world: &World) -> Result<()> {
    if world.rank() == 1 {
        return world.barrier().and_then(|()| world.send(&[1], 0, 0));
    }
    let (mut receiving, waker) = (world.start_receive(vec![0], 1, 0)?, Box::leak(Box::new(Arc::new(Bomb).into())));
    leave_waker(&mut receiving, waker);
    world.barrier().map(|()| leave_to_the_thread())
}

#[mpi_core::test(ranks = 2)]
#[should_panic(expected = "the closure of a reduction has panicked")]
fn a_closure_that_panics_as_it_is_dropped_ends_the_job(world: &World) -> Result<()> {
    if world.rank() == 1 {
        world.barrier()?;
        return world.start_all_reduce(vec![1], Operation::new(|a, b| a + b))?.wait().map(drop);
    }
    let bomb = Bomb;
    let operation = Operation::new(move |a: i32, b| (&bomb, a + b).1);
    let mut summing = world.start_all_reduce(vec![1], operation)?;
    leave_waker(&mut summing, Waker::noop());
    world.barrier().map(|()| leave_to_the_thread())
}

#[mpi_core::test(ranks = 2)]
#[should_panic(expected = "cannot end MPI: another collective is being called")]
fn an_exit_does_not_run_into_the_collective_of_another_thread(world: &World) {
    let (world, (inside, is_inside)) = (world.clone(), mpsc::channel());
    std::thread::spawn(move || {
        world.all_reduce_with(1, |_, _| {
            inside.send(()).unwrap();
            loop {
                std::thread::park();
            }
        })
    });
    is_inside.recv().unwrap();
}

/// It starts itself as a job of one rank, to see the status.
#[test]
fn an_abort_during_the_exit_keeps_its_status() -> Result<()> {
    const INSIDE: &str = "KEEL_TEST_EXIT";
    if std::env::var_os(INSIDE).is_some() {
        // Ending MPI flushes the buffer, which waits for a receive that never comes.
        mpi_chapters::life::discount_other_threads();
        let world = mpi_core::world()?;
        world.process_send_buffer().attach(None)?;
        world.send_with(SendMode::Buffered, &vec![0_u8; 1 << 20], 0, 0)?;
        std::process::exit(0);
    }
    let mut again = Command::new(std::env::current_exe().unwrap());
    let output = again.args(["an_abort_during_the_exit", "--nocapture"]).env(INSIDE, "1").output().unwrap();
    let printed = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code().is_some_and(|code| code != 0) && printed.contains("deadlock"), "{output:?}");
    assert!(!printed.contains("panicked"), "{printed}");
    Ok(())
}

#[mpi_core::test(ranks = 2)]
fn a_message_to_a_dropped_communicator_does_not_come_on_the_next(world: &World) -> Result<()> {
    for _ in 0..200 {
        let old = Some(world.duplicate()?).filter(|_| world.rank() == 1);
        let new = world.duplicate()?;
        match old {
            Some(old) => old.send(&[1], 0, 0).and_then(|()| new.send(&[2], 0, 0))?,
            None => assert_eq!(new.receive_value::<i32>(1, 0)?.0, 2),
        }
    }
    Ok(())
}

#[mpi_core::test(ranks = 1)]
fn a_request_gives_its_result_once(world: &World) -> Result<()> {
    let (mut receiving, mut sending) = (world.start_receive(vec![0], 0, 0)?, world.start_send(vec![7], 0, 0)?);
    assert_eq!((mpi_core::block_on(&mut receiving)?.0, mpi_core::block_on(&mut sending)?.0), (vec![7], vec![7]));
    let again = [class(mpi_core::block_on(&mut receiving)), class(receiving.wait()), class(sending.cancel())];
    assert_eq!(again, [Some(ErrorClass::Request); 3]);
    Ok(())
}

/// More than a thread's dropped requests may hold.
const TOO_MUCH: usize = 65 << 20;

#[mpi_core::test(ranks = 1)]
fn a_receive_does_not_wait_for_the_dropped_send_that_it_would_end(world: &World) -> Result<()> {
    drop(world.start_send(vec![0_u8; TOO_MUCH], 0, 0)?);
    assert_eq!(class(world.start_receive(vec![0_u8], 0, 0)?.wait()), Some(ErrorClass::Truncate));
    Ok(())
}

#[mpi_core::test(ranks = 1)]
fn the_send_of_a_send_receive_is_no_dropped_request(world: &World) -> Result<()> {
    let both = world.start_send_receive(&vec![0_u8; TOO_MUCH], 0, vec![0], mpi_core::Neighbor::Nobody, 0)?;
    world.start_send(vec![1], 0, 1)?.wait()?;
    assert_eq!(class(world.receive(&mut [0_u8], 0, 0)), Some(ErrorClass::Truncate));
    assert_eq!(world.receive_value::<i32>(0, 1)?.0, 1);
    both.wait().map(drop)
}

#[mpi_core::test(ranks = 1)]
fn the_ready_partitions_of_a_dropped_send_go_on(world: &World) -> Result<()> {
    const LEN: usize = 200_000;
    let mut send = world.plan_partitioned_send(vec![7_u8; LEN], 2, 0, 0)?;
    assert!(send.round(|all| Partition::ready_all(all.into_iter().take(1))).is_err());
    drop(send);
    let mut receive = world.plan_partitioned_receive(vec![0_u8; LEN], 2, 0, 0)?;
    receive.start()?;
    // No other rank has a part in it, so the rounds of progress that it takes are few.
    assert!((0..10_000).any(|_| receive.arrived(0).unwrap().is_some_and(|half| *half == [7; LEN / 2])));
    Ok(())
}

#[mpi_core::test(ranks = 2)]
fn the_ranks_of_a_window_make_the_same_kind(world: &World) {
    let made = |kind| match kind {
        0 => class(world.allocate_shared::<u8>(1)),
        1 => class(world.allocate_window::<u8>(1)),
        2 => class(world.create_window(vec![0_u8])),
        _ => class(world.dynamic_window::<u8>()),
    };
    for kinds in [[0, 1], [2, 3], [1, 2]] {
        assert_eq!(made(kinds[world.rank()]), Some(ErrorClass::RmaFlavor));
    }
}

#[mpi_core::test(ranks = [1, 3])]
fn numbers_that_are_unaligned_or_padded_are_reduced(world: &World) -> Result<()> {
    #[derive(Clone, Copy, Debug, PartialEq, Message)]
    #[repr(C, packed)]
    struct Loose(f64);
    #[derive(Clone, Copy, Debug, PartialEq, Message)]
    #[repr(align(64))]
    struct Wide(f64, [bool; 0]);
    #[repr(C, align(8))]
    struct Shifted(u8, [Loose; 5000]);

    let (size, mut loose, mut wide) = (world.size() as f64, Shifted(0, [Loose(1.0); 5000]), vec![Wide(1.0, []); 5000]);
    for len in [1, 5000] {
        world.all_reduce_in_place(&mut loose.1[..len], Reduction::Sum)?;
        world.all_reduce_in_place(&mut wide[..len], Reduction::Sum)?;
    }
    assert_eq!((loose.0, &loose.1[..2]), (0, &[size * size, size].map(Loose)[..]));
    assert_eq!(wide[..2], [size * size, size].map(|sum| Wide(sum, [])));
    Ok(())
}

/// Rank 0 lets go of all that is under way before rank 1 does its part. Valgrind sees any memory that has gone too soon.
#[mpi_core::test(ranks = 2)]
fn what_is_dropped_or_forgotten_keeps_its_memory(world: &World) -> Result<()> {
    const LEN: usize = 20_000;
    let items = || (0..LEN).map(particle).collect::<Vec<_>>();
    let interleaved = [Selection::strided(0, LEN, 2)?, Selection::strided(1, LEN, 2)?];
    for leave in [drop, std::mem::forget::<Box<dyn Send>>] {
        let (mut window, comm) = (world.create_window(vec![0_u64; LEN])?, world.duplicate()?);
        let mut planned = comm.plan_all_gather_varying(items(), &interleaved)?;
        if world.rank() == 0 {
            let mut receive = comm.plan_partitioned_receive(items(), 2, 1, 0)?;
            receive.start().and_then(|()| planned.start())?;
            let started = (comm.start_all_gather_varying(items(), &interleaved)?, comm.start_send(items(), 1, 0)?);
            leave(Box::new((window, planned, receive, started, comm)));
            world.barrier()?;
        } else {
            world.barrier()?;
            let both: Vec<_> = items().into_iter().flat_map(|item| [item; 2]).collect();
            planned.start().and_then(|()| planned.wait())?;
            assert!(planned.result()? == both && comm.start_all_gather_varying(items(), &interleaved)?.wait()? == both);
            assert!(comm.receive_vec::<Particle>(0, 0)?.0 == items());
            comm.plan_partitioned_send(items(), 4, 0, 0)?.round(|all| Partition::ready_all(all))?;
            let mut old = vec![1; LEN];
            window.lock(0, |epoch| {
                epoch.put(&old, 0, 0).and_then(|()| epoch.get_accumulate(&mut old, Reduction::Sum, 0, 0))
            })?;
            assert_eq!(old, [1; LEN]);
        }
        world.barrier()?;
    }
    Ok(())
}
