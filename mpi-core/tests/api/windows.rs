//! Windows of each flavour.

use mpi_core::{ErrorClass, Reduction, Requests, Result, World};

use crate::{class, ring};

#[mpi_core::test(ranks = [1, 4])]
fn a_window_of_a_vector_gives_that_back(world: &World) -> Result<()> {
    let ((next, previous), rank) = (ring(world), world.rank());
    let mut window = world.create_window(vec![rank; 3])?;
    let (origins, targets) = (world.group().include([previous])?, world.group().include([next])?);
    for step in 0..3 {
        window.among(&origins, &targets, |epoch| epoch.put(&[10 * rank + step], next, 0))?;
        let mut own = [0];
        window.lock_shared(rank, |epoch| epoch.get(&mut own, rank, 0))?;
        assert_eq!(own, [10 * previous + step]);
    }
    window.fence(|epoch| {
        let gets: Requests<_> = (0..world.size()).map(|rank| epoch.start_get(1, rank, 1)).collect::<Result<_>>()?;
        assert!(gets.wait_all().into_iter().zip(0..).all(|(got, rank)| got.unwrap() == [rank]));
        let mut old = [100];
        epoch.get_accumulate(&mut old, Reduction::Sum, next, 2)?;
        assert_eq!(
            (old, epoch.start_get_accumulate(&[1], Reduction::Sum, next, 2)?.wait()?),
            ([next], vec![next + 100])
        );
        drop(epoch.start_get(3, next, 0)?);
        epoch.flush_local(None).and_then(|()| epoch.flush_to(next))
    })?;
    assert_eq!((window.local_len(), window.into_vec()?), (3, vec![10 * previous + 2, rank, rank + 101]));
    Ok(())
}

#[mpi_core::test(ranks = [1, 3])]
fn a_dynamic_window_reaches_just_what_is_attached(world: &World) -> Result<()> {
    let (next, previous) = ring(world);
    let mut window = world.dynamic_window::<u16>()?;
    let (own, empty) = (window.attach(vec![0; 4])?, [window.attach(Vec::new())?, window.attach(Vec::new())?]);
    let theirs = world.all_gather_value(own)?[next];
    window.fence(|epoch| epoch.put(&[world.rank() as u16, 7], next, theirs + 2))?;
    assert_eq!((window.detach(own)?, window.detach(empty[0])?), (vec![0, 0, previous as u16, 7], vec![]));
    assert_eq!(class(window.detach(own)), Some(ErrorClass::Base));
    assert_eq!(class(window.fence(|epoch| epoch.put(&[1], next, theirs))), Some(ErrorClass::RmaRange));
    window.close()?;
    assert_eq!(world.allocate_window::<u8>(1)?.attach(vec![5]).unwrap_err().take_buffer(), Some(vec![5_u8]));
    Ok(())
}

#[mpi_core::test(ranks = [1, 4])]
fn a_shared_window_is_read_in_place(world: &World) -> Result<()> {
    let mut table = world.allocate_shared::<u64>(1000 * world.rank())?;
    for step in 0..20 {
        table.write(|own| own.fill(step))?;
        table.read(|parts| assert!(parts.iter().zip(0..).all(|(part, rank)| *part == vec![step; 1000 * rank])))?;
    }
    let unlike = if world.rank() == 0 { table.write(|_| ()) } else { table.read(|_| ()) };
    assert_eq!(unlike.is_err(), world.size() > 1);
    table.close()
}
