//! Probes, modes, and each kind of request.

use mpi_core::{ANY_SOURCE, ANY_TAG, ErrorClass, Partition, Persistent, Requests, Result, Selection, SendMode, World};

use crate::{Particle, class, particle, ring};

#[mpi_core::test(ranks = 2)]
fn probes_tell_of_a_message_and_its_type(world: &World) -> Result<()> {
    if world.rank() == 0 {
        world.send(&[1.5, 2.5], 1, 4)?;
        world.send(&vec![particle(1); 100_000], 1, 5)?;
        return world.send_with(SendMode::Synchronous, &[particle(2)], 1, 6);
    }
    let envelope = world.probe(ANY_SOURCE, ANY_TAG)?;
    assert_eq!(
        (envelope.source(), envelope.tag(), envelope.count::<f64>(), envelope.count::<u64>()),
        (0, 4, Some(2), None)
    );
    assert_eq!((world.try_probe(0, 4)?, world.try_probe(0, 9)?), (Some(envelope), None));
    assert_eq!(world.try_matched_probe(0, 4)?.unwrap().start_receive::<[f64; 2]>()?.wait()?.0, [[1.5, 2.5]]);
    // Its sender would wait for ever.
    drop(world.matched_probe(0, 5)?);
    assert_eq!(world.receive_value(0, 6).map(|(value, _)| value).ok(), Some(particle(2)));
    Ok(())
}

#[mpi_core::test(ranks = 2)]
fn a_synchronous_send_waits_for_its_receive_and_a_buffered_one_for_nothing(world: &World) -> Result<()> {
    let (other, long) = (1 - world.rank(), vec![7_u8; 1 << 20]);
    let sending = world.start_send_with(SendMode::Synchronous, vec![1], other, 0)?;
    assert!(!sending.is_complete());
    assert_eq!(class(world.send_with(SendMode::Buffered, &long, other, 1)), Some(ErrorClass::Buffer));
    world.barrier()?;
    for buffer in [world.send_buffer(), world.process_send_buffer()] {
        buffer.attach(None)?;
        world.send_with(SendMode::Buffered, &long, other, 1)?;
        let flushing = buffer.start_flush()?;
        assert_eq!(world.receive_vec::<u8>(other, 1)?.0, long);
        flushing.wait()?;
        buffer.detach();
    }
    world.receive(&mut [0], other, 0)?;
    sending.wait().map(drop)
}

#[mpi_core::test(ranks = [1, 3])]
fn both_ways_at_once(world: &World) -> Result<()> {
    let (next, previous) = ring(world);
    for len in [1, 50_000] {
        let mut data = vec![particle(world.rank()); len];
        let both = world.start_send_receive(&data, next, data.clone(), previous, 0)?;
        world.send_receive_in_place(&mut data, next, previous, 1)?;
        assert_eq!((&data, &both.wait()?.0), (&vec![particle(previous); len], &data));
        assert_eq!(
            world.start_send_receive_in_place(data, previous, next, 2)?.wait()?.0,
            vec![particle(world.rank()); len]
        );
    }
    let (table, mut other, column) = ([1, 2, 3, 4].map(|it| it + world.rank()), [0; 4], Selection::strided(1, 2, 2)?);
    let (edge, mut halo) = (column.of(&table)?, column.of_mut(&mut other)?);
    world.scope(|scope| scope.receive_view(&mut halo, previous, 3).and_then(|()| scope.send(&edge, next, 3)))?;
    assert_eq!(other, [0, 2 + previous, 0, 4 + previous]);
    Ok(())
}

#[mpi_core::test(ranks = 1)]
fn a_failed_or_cancelled_request_gives_its_buffer_back(world: &World) -> Result<()> {
    let (mut error, line) = (world.start_send(vec![1, 2], 5, 0).unwrap_err(), line!());
    assert_eq!((error.location().map(|it| it.line()), error.take_buffer()), (Some(line), Some(vec![1, 2])));
    assert!(error.to_string().ends_with(&format!("(in start_send, called from {}:{line})", file!())), "{error}");

    let receiving = world.start_receive(vec![true], 0, 0)?;
    world.send(&[false, false], 0, 0)?;
    let mut error = receiving.wait().unwrap_err();
    assert_eq!((error.class(), error.take_buffer::<u8>()), (ErrorClass::Truncate, None));
    assert_eq!((error.take_buffer(), error.take_buffer::<bool>()), (Some(vec![true]), None));

    assert_eq!(world.start_receive(vec![8], 0, 1)?.cancel()?, (vec![8], None));
    let late = world.start_receive(vec![8], 0, 1)?;
    world.send(&[9], 0, 1)?;
    assert!(matches!(late.cancel()?, (buffer, Some(_)) if buffer == [9]));
    Ok(())
}

#[mpi_core::test(ranks = 2)]
fn sets_give_requests_as_they_complete(world: &World) -> Result<()> {
    const MANY: i32 = 20_000;
    if world.rank() == 0 {
        world.send(&[7], 1, 7)?;
        world.barrier()?;
        return (0..MANY).filter(|&tag| tag != 7).try_for_each(|tag| world.send(&[tag], 1, tag));
    }
    let mut receives: Requests<_> =
        (0..MANY).map(|tag| world.start_receive(vec![-1], 0, tag)).collect::<Result<_>>()?;
    while receives.completed().next().is_none() {}
    assert!(!receives.are_complete());
    assert!(
        matches!(receives.test_any(), Some((7, Ok(_))))
            && receives.test_any().is_none()
            && receives.test_some().is_empty()
    );
    world.barrier()?;
    let mut ended: Vec<_> = (0..MANY / 2).filter_map(|_| receives.wait_any()).collect();
    ended.extend(receives.wait_some());
    assert_eq!(ended.len() + receives.len(), MANY as usize - 1);
    assert!(ended.into_iter().all(|(number, result)| result.unwrap().0 == [number as i32]));
    assert!(receives.wait_all().into_iter().map(|result| result.unwrap().0).is_sorted());
    assert!(Requests::<mpi_core::Request<u8>>::new().wait_any().is_none());
    Ok(())
}

#[mpi_core::test(ranks = [1, 3])]
fn persistent_requests_lend_their_vectors_only_between_uses(world: &World) -> Result<()> {
    let ((next, previous), room) = (ring(world), vec![particle(0); 5000]);
    let mut both =
        [world.plan_receive(room.clone(), previous, 0)?, world.plan_send(SendMode::Standard, room, next, 0)?];
    for step in 0..3 {
        both[1].data_mut()?.fill(particle(step + world.rank()));
        Persistent::start_all(&mut both)?;
        assert_eq!(
            [class(both[0].result()), class(both[1].data_mut()), class(both[1].start())],
            [Some(ErrorClass::Request); 3]
        );
        assert_eq!((both[0].wait()?.count, mpi_core::block_on(both[1].completion())?.count), (5000, 5000));
        assert_eq!(both[0].result()?, vec![particle(step + previous); 5000]);
    }
    assert_eq!(class(both[0].wait()), Some(ErrorClass::Request));
    // The send goes on with its vector.
    both[1].start()?;
    drop(both);
    assert_eq!(world.receive_vec::<Particle>(previous, 0)?.1.count, 5000);
    Ok(())
}

#[mpi_core::test(ranks = 2)]
fn a_partition_arrives_before_the_rest_is_ready(world: &World) -> Result<()> {
    const LEN: usize = 60_000;
    if world.rank() == 0 {
        assert_eq!(class(world.plan_partitioned_send(vec![0; 5], 2, 1, 9)), Some(ErrorClass::Count));
        let mut send = world.plan_partitioned_send(vec![0; LEN], 6, 1, 0)?;
        for step in 0..2 {
            send.round(|mut early| {
                early.iter_mut().for_each(|partition| partition.fill(step));
                let late = early.split_off(3);
                Partition::ready_all(late);
                world.receive(&mut [0], 1, 1).map(|_| early.into_iter().rev().for_each(Partition::ready))
            })??;
        }
        let mut other = world.plan_partitioned_send(vec![0_u8; 2], 1, 1, 2)?;
        other.round(|all| Partition::ready_all(all))?;
        assert_eq!([class(other.round(|_| ())), class(other.round(|_| ()))], [Some(ErrorClass::Request); 2]);
        return Ok(());
    }
    let mut receive = world.plan_partitioned_receive(vec![9; LEN], 2, 0, 0)?;
    for step in 0..2 {
        receive.start()?;
        while receive.arrived(1)?.inspect(|half| assert_eq!(*half, vec![step; LEN / 2])).is_none() {}
        assert!(receive.arrived(0)?.is_none());
        world.send(&[0], 0, 1)?;
        assert_eq!(receive.wait()?, vec![step; LEN]);
    }
    let mut other = world.plan_partitioned_receive(vec![false; 2], 1, 0, 2)?;
    other.start()?;
    assert_eq!(class(other.wait()), Some(ErrorClass::Type));
    Ok(())
}
