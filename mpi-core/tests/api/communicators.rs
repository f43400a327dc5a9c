//! Groups, new communicators, topologies, sessions, and other jobs.

use std::sync::Arc;

use mpi_core::{Edge, ErrorClass, Hardware, Info, Neighbor, Reduction, Result, Root, Similarity, World};

use crate::{Species, class, ring};

#[mpi_core::test(ranks = 5)]
fn groups_make_communicators(world: &World) -> Result<()> {
    let (all, rank) = (world.group(), world.rank());
    let (odd, low) = (all.include([3, 1])?, all.exclude(2..5)?);
    assert_eq!([odd.union(&low), odd.intersection(&low), odd.difference(&low)].map(|it| it.size()), [3, 1, 1]);
    assert_eq!((odd.translate(0, &all), all.translate(0, &odd), all.translate(9, &all)), (Some(3), None, None));
    assert_eq!(all.compare(&all.include((0..5).rev())?), Similarity::Similar);
    assert_eq!([class(all.include(0..)), class(all.include([1, 1]))], [Some(ErrorClass::Rank); 2]);
    assert_eq!(world.create(&odd)?.map(|it| it.rank()), odd.rank());
    if rank < 2 {
        assert_eq!(world.create_among(&low, 0)?.unwrap().all_gather_value(rank)?, [0, 1]);
    }
    let hints = Info::from_iter([("mpi_assert_no_any_tag", "true")]);
    let copy = world.start_duplicate(&hints)?.wait()?;
    copy.set_name("solver");
    assert_eq!((copy.compare(world), copy.name()), (Similarity::Congruent, "solver".into()));
    assert_eq!([copy.hints(), world.hints()].map(|it| it.get("mpi_assert_no_any_tag") == Some("true")), [true, false]);
    assert_eq!(world.split_by(Hardware::Host, -(rank as i32))?.unwrap().rank(), 4 - rank);

    let kept = Arc::new(());
    copy.set_attribute(kept.clone());
    assert!(copy.clone().attribute::<Arc<()>>().is_some() && world.attribute::<Arc<()>>().is_none());
    drop(copy);
    assert_eq!(Arc::strong_count(&kept), 1);
    Ok(())
}

#[mpi_core::test(ranks = 5)]
fn an_intercommunicator_joins_two_groups(world: &World) -> Result<()> {
    let is_high = world.rank() >= 2;
    let half = world.split(i32::from(is_high), 0)?.unwrap();
    let inter = half.join(0, world, if is_high { 0 } else { 2 }, 7)?;
    let theirs = Vec::from_iter(if is_high { 0..2 } else { 2..5 });
    assert_eq!((inter.remote_size(), half.remote_size()), (Some(theirs.len()), None));
    assert_eq!(inter.all_gather_value(world.rank())?, theirs);
    assert_eq!(inter.all_gather_vec(&vec![1_u8; world.rank()])?.len(), theirs.iter().sum());
    assert_eq!(inter.all_reduce_value(world.rank(), Reduction::Sum)?, theirs.iter().sum());
    let root = [Root::OwnGroup, Root::Caller].get(world.rank()).copied().unwrap_or(Root::Rank(1));
    assert_eq!(inter.start_broadcast(vec![world.rank()], root)?.wait()?, [world.rank().min(1)]);
    let mut gathered = [0; 3];
    inter.gather(&[world.rank()], &mut gathered, root)?;
    assert_eq!(gathered == [2, 3, 4], root == Root::Caller);
    // Only the first rank of the other group gets the root's message.
    let refused = if is_high { inter.broadcast(&mut [0.5], root) } else { inter.broadcast(&mut [1_u64], root) };
    assert_eq!(refused.is_err(), is_high);
    assert_eq!(inter.merge(!is_high)?.rank(), (world.rank() + 3) % 5);
    Ok(())
}

#[mpi_core::test(ranks = [1, 4])]
fn neighbours_exchange_in_graphs_and_grids(world: &World) -> Result<()> {
    let ((next, previous), rank, size) = (ring(world), world.rank(), world.size());
    let star = world.graph_of_edges((0..size).filter(|_| rank == 0).map(|to| (0, Edge { rank: to, weight: 5 })))?;
    assert_eq!(
        (star.sources(), star.destinations().len()),
        (vec![Edge { rank: 0, weight: 5 }], if rank == 0 { size } else { 0 })
    );
    let mut part = [99];
    star.neighbor_all_to_all(&star.destinations().iter().map(|edge| edge.rank).collect::<Vec<_>>(), &mut part)?;
    assert_eq!(part, [rank]);

    let forward = world.graph_of_neighbors([previous], [next])?;
    let mut plan = forward.plan_neighbor_all_gather_varying(vec![rank; rank], &[previous])?;
    plan.start().and_then(|()| plan.wait())?;
    assert_eq!(plan.result()?, vec![previous; previous]);
    assert!(forward.neighbor_all_to_all_varying(&[1], &[1], &mut [0, 0], &[2]).is_err());

    let lists: Vec<_> = (0..size).map(|node| vec![(node + size / 2) % size]).collect();
    let whole = world.graph(&lists)?.unwrap().duplicate()?.as_graph().unwrap();
    assert_eq!(
        (whole.start_neighbor_all_gather(vec![rank])?.wait()?, whole.whole()),
        (lists[rank].clone(), Some(lists))
    );

    let line = world.cartesian([0], [false])?.unwrap();
    assert!(line.as_cartesian::<1>().is_some() && line.as_cartesian::<2>().is_none() && line.as_graph().is_none());
    assert_eq!(line.shift(0, 1)?.0, rank.checked_sub(1).map_or(Neighbor::Nobody, Neighbor::Rank));
    // Zeros are no species.
    let around = line.start_neighbor_all_gather(vec![Species::Ion])?.wait()?;
    assert_eq!(
        around,
        [rank > 0, rank + 1 < size].map(|is_there| if is_there { Species::Ion } else { Species::Electron })
    );
    Ok(())
}

#[mpi_core::test(ranks = 4)]
fn sessions_open_beside_the_world(world: &World) -> Result<()> {
    for _ in 0..2 {
        mpi_core::session(|session| {
            let all = session.group(session.process_sets()[0])?;
            assert_eq!(session.communicator(&all, "all")?.unwrap().all_reduce_value(1, Reduction::Sum)?, 4);
            let halves = [all.include(0..2)?, all.include(2..4)?];
            let (own, other) = (&halves[world.rank() / 2], &halves[1 - world.rank() / 2]);
            assert_eq!(session.intercommunicator((own, 0), (other, 0), "halves")?.unwrap().remote_size(), Some(2));
            assert_eq!(class(session.group("mpi://NOBODY")), Some(ErrorClass::Arg));
            Ok::<_, mpi_core::Error>(())
        })?;
    }
    world.barrier()
}

#[mpi_core::test(ranks = 4)]
fn groups_meet_at_a_port(world: &World) -> Result<()> {
    let half = world.split((world.rank() % 2) as i32, 0)?.unwrap();
    let service = format!("test-{}", world.broadcast_vec(&[std::process::id()], 0)?[0]);
    let mut port = (world.rank() == 0).then(|| world.open_port(&Info::new())).transpose()?;
    port.iter_mut().try_for_each(|port| port.publish(&service))?;
    world.barrier()?;
    let inter = match world.rank() % 2 {
        0 => half.accept(port.as_ref(), 0)?,
        _ => half.connect(&world.lookup_port(&service)?, &Info::new(), 0)?,
    };
    assert_eq!(inter.all_gather_value(world.rank() % 2)?, [1 - world.rank() % 2; 2]);
    assert_eq!(class(inter.clone().disconnect()), Some(ErrorClass::Comm));
    inter.disconnect()?;
    drop(port);
    world.barrier()?;
    assert_eq!(class(world.lookup_port(&service)), Some(ErrorClass::Name));
    Ok(())
}

#[mpi_core::test(ranks = 2)]
fn any_thread_has_the_world_and_two_are_never_in_one_collective(world: &World) -> Result<()> {
    let other = 1 - world.rank();
    let threads = [0, 1, 2].map(|tag| {
        std::thread::spawn(move || mpi_core::world()?.send_receive_in_place(&mut vec![tag; 100_000], other, other, tag))
    });
    assert!(threads.into_iter().all(|thread| thread.join().unwrap().is_ok()));
    if world.rank() == 1 {
        world.receive(&mut [0], 0, 9)?;
        return world.barrier();
    }
    // Whichever thread comes second is refused, and lets the other rank go on.
    let attempt =
        || mpi_core::world()?.barrier().map(|()| 0).or_else(|_| mpi_core::world()?.send(&[0], 1, 9).map(|()| 1));
    let second = std::thread::spawn(attempt);
    assert_eq!(attempt()? + second.join().unwrap()?, 1);
    Ok(())
}
