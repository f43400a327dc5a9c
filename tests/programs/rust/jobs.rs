//! What takes a launcher: spawning, a job with ranks in C, and the end of MPI at exit. The argument names the case.

use mpi_core::{Program, Reduction, Result, World};

fn spawn(world: &World) -> Result<()> {
    let inter = match world.take_parents() {
        Some(parents) => parents,
        None => world.spawn(&[Program::new(std::env::current_exe().unwrap(), 3).args(["spawn"])], 0)?,
    };
    let is_child = inter.size() == 3;
    assert_eq!(inter.all_reduce_value(world.size(), Reduction::Sum)?, if is_child { 2 * 2 } else { 3 * 3 });
    let all = inter.merge(is_child)?;
    assert_eq!(all.all_gather_vec(&vec![is_child; 5000])?.iter().filter(|&&it| it).count(), 15_000);
    all.disconnect()?;
    inter.disconnect()?;
    if !is_child && world.rank() == 0 {
        println!("passed");
    }
    Ok(())
}

/// `beside_rust.c` makes the same calls.
fn beside_c(world: &World) -> Result<()> {
    for len in [1, 100_000] {
        let mut sums = vec![1.0; len];
        world.all_reduce_in_place(&mut sums, Reduction::Sum)?;
        assert_eq!(sums, vec![world.size() as f64; len]);
        world.send_receive_in_place(
            &mut sums,
            (world.rank() + 1) % world.size(),
            (world.rank() + world.size() - 1) % world.size(),
            0,
        )?;
    }
    Ok(())
}

fn main() -> Result<()> {
    match &*std::env::args().nth(1).expect("a case is named") {
        "spawn" => spawn(&mpi_core::world()?),
        "beside-c" => beside_c(&mpi_core::world()?),
        "kept" => {
            let kept = mpi_core::run(|_| mpi_core::world())?;
            if kept.all_reduce_value(kept.rank(), Reduction::Min)? == kept.rank() {
                println!("passed");
            }
            Ok(())
        }
        "too-late" => mpi_core::run(|world| world.barrier()).and_then(|()| mpi_core::world().map(drop)),
        "error" => match mpi_core::world()? {
            world if world.rank() == 0 => world.send(&[0], 1000, 0),
            world => world.barrier(),
        },
        "missing" => match mpi_core::world()? {
            world if world.rank() == 0 => Ok(()),
            world => world.receive(&mut [0], 0, 4).map(drop),
        },
        other => panic!("there is no case {other}"),
    }
}
