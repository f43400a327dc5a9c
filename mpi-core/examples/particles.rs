//! Particles drift round a ring, of which each rank owns an arc.
//!
//! ```sh
//! cargo build --release --example particles
//! mpiexec -n 4 target/release/examples/particles
//! ```

use mpi_core::{Message, Reduction, Result, World};

#[derive(Clone, Copy, Debug, Message)]
struct Particle {
    id: u32,
    at: f64,
    speed: f64,
}

const PARTICLES: u32 = 10_000;

/// Moves this rank's particles, and gives those that it owns afterwards.
fn step(world: &World, mut mine: Vec<Particle>) -> Result<Vec<Particle>> {
    for particle in &mut mine {
        particle.at = (particle.at + particle.speed).fract();
    }
    world.exchange(mine, |particle| (particle.at * world.size() as f64) as usize)
}

fn main() -> Result<()> {
    let world = mpi_core::world()?;
    let ids = (0..PARTICLES).skip(world.rank()).step_by(world.size());
    let mut mine: Vec<_> = ids.map(|id| Particle { id, at: 0.0, speed: f64::from(id).sqrt() / 997.0 }).collect();
    for _ in 0..100 {
        mine = step(&world, mine)?;
    }

    let count = world.all_reduce_value(mine.len(), Reduction::Sum)?;
    let further = |a: Particle, b: Particle| if (b.at, b.id) > (a.at, a.id) { b } else { a };
    let candidate = mine.iter().copied().fold(Particle { id: 0, at: 0.0, speed: 0.0 }, further);
    let leader = world.all_reduce_with(candidate, further)?;
    if world.rank() == 0 {
        println!("Of {count} particles, number {} has come furthest, to {:.5}.", leader.id, leader.at);
    }
    Ok(())
}

#[mpi_core::test(ranks = [1, 4])]
fn a_step_leaves_each_particle_with_its_owner(world: &World) -> Result<()> {
    let mine = step(world, vec![Particle { id: 0, at: 0.5, speed: 0.4 }])?;
    assert_eq!(mine.len(), if world.rank() + 1 == world.size() { world.size() } else { 0 });
    Ok(())
}
