//! The suite `pair` of `mpibench.c`, through the Rust API: the same cases, timed in the same way. `rust-api` runs both.

use mpi_core::{Reduction, Result, Selection, World};

const ROUNDS: usize = 7;
const ROUND_SECONDS: f64 = 0.02;
const WINDOW: usize = 64;
const DEPTH: usize = 4096;
const EDGE: usize = 96;
const ROOM: usize = 1 << 20;

struct Bench {
    world: World,
    rank: usize,
    peer: usize,
    out: &'static mut [f64],
    into: &'static mut [f64],
    face: Selection<f64>,
    only: Option<String>,
    step: usize,
}

/// It begins at a page, as those of C do.
fn buffer() -> &'static mut [f64] {
    let memory = vec![1.0; ROOM + 512].leak();
    let start = memory.as_ptr().align_offset(4096);
    &mut memory[start..][..ROOM]
}

fn stamp(buffer: &mut [f64], value: usize) {
    buffer.iter_mut().step_by(8).for_each(|first| *first = value as f64);
}

fn require_stamped(buffer: &[f64], value: usize) {
    assert!(buffer.iter().step_by(8).fold(true, |same, first| same & (*first == value as f64)));
}

impl Bench {
    fn pingpong(&mut self, count: usize) -> Result<()> {
        for turn in 0..2 {
            if turn == self.rank {
                stamp(&mut self.out[..count], self.step);
                self.world.send(&self.out[..count], self.peer, 0)?;
            } else {
                self.world.receive(&mut self.into[..count], self.peer, 0)?;
                require_stamped(&self.into[..count], self.step);
            }
        }
        Ok(())
    }

    fn exchange(&mut self, count: usize) -> Result<()> {
        stamp(&mut self.out[..count], self.step);
        self.world.send_receive(&self.out[..count], self.peer, &mut self.into[..count], self.peer, 0)?;
        require_stamped(&self.into[..count], self.step);
        Ok(())
    }

    fn require_counted(&self, count: usize) {
        assert!(self.into[..count].iter().zip(self.step..).all(|(&got, wanted)| got == wanted as f64));
    }

    fn stream(&mut self, count: usize) -> Result<()> {
        let (out, into) = (self.out[..count].chunks_exact_mut(1), self.into[..count].chunks_exact_mut(1));
        self.world.scope(|scope| match self.rank {
            0 => out.zip(self.step..).try_for_each(|(one, value)| {
                one[0] = value as f64;
                scope.send(one, self.peer, 0)
            }),
            _ => into.into_iter().try_for_each(|one| scope.receive(one, self.peer, 0).map(drop)),
        })?;
        if self.rank == 0 {
            return self.world.receive::<u8>(&mut [], self.peer, 1).map(drop);
        }
        self.require_counted(count);
        self.world.send::<u8>(&[], self.peer, 1)
    }

    fn deep_match(&mut self, count: usize) -> Result<()> {
        if self.rank == 0 {
            self.world.barrier()?;
            return (0..count)
                .rev()
                .try_for_each(|tag| self.world.send(&[(self.step + tag) as f64], self.peer, tag as i32));
        }
        let mut places = self.into[..count].chunks_exact_mut(1).zip(0..);
        self.world.scope(|scope| {
            places.try_for_each(|(one, tag)| scope.receive(one, self.peer, tag).map(drop))?;
            self.world.barrier()
        })?;
        self.require_counted(count);
        Ok(())
    }

    fn halo(&mut self, count: usize) -> Result<()> {
        (0..count).for_each(|index| self.out[index * EDGE] = (self.step + index) as f64);
        self.world.send_receive(
            &self.face.of(self.out)?,
            self.peer,
            &mut self.face.of_mut(self.into)?,
            self.peer,
            0,
        )?;
        assert!((0..count).all(|index| self.into[index * EDGE] == (self.step + index) as f64));
        Ok(())
    }

    fn allreduce(&mut self, count: usize) -> Result<()> {
        stamp(&mut self.out[..count], self.step + self.rank);
        self.world.all_reduce(&self.out[..count], &mut self.into[..count], Reduction::Sum)?;
        require_stamped(&self.into[..count], 2 * self.step + 1);
        Ok(())
    }

    fn bcast(&mut self, count: usize) -> Result<()> {
        if self.rank == self.step % 2 {
            stamp(&mut self.into[..count], self.step);
        }
        self.world.broadcast(&mut self.into[..count], self.step % 2)?;
        require_stamped(&self.into[..count], self.step);
        Ok(())
    }

    fn alltoall(&mut self, count: usize) -> Result<()> {
        stamp(&mut self.out[..2 * count], self.step + self.rank);
        self.world.all_to_all(&self.out[..2 * count], &mut self.into[..2 * count])?;
        (0..2).for_each(|from| require_stamped(&self.into[from * count..][..count], self.step + from));
        Ok(())
    }

    fn timed(&mut self, case: &mut impl FnMut(&mut Self) -> Result<()>, repeats: usize) -> Result<f64> {
        self.world.barrier()?;
        let began = mpi_core::time();
        for _ in 0..repeats {
            case(self)?;
            self.step += 1;
        }
        self.world.all_reduce_value(mpi_core::time() - began, Reduction::Max)
    }

    /// Reports the time of one call of a case, divided by the operations that the call holds.
    fn measure(&mut self, name: &str, operations: usize, mut case: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.only.as_ref().is_some_and(|only| only != name) {
            return Ok(());
        }
        let mut repeats = 1;
        self.timed(&mut case, 2)?;
        while self.timed(&mut case, repeats)? < ROUND_SECONDS {
            repeats *= 2;
        }
        let mut rounds = (0..ROUNDS).map(|_| self.timed(&mut case, repeats)).collect::<Result<Vec<_>>>()?;
        rounds.sort_by(f64::total_cmp);
        if self.rank == 0 {
            println!("{name} {:.4} us", rounds[ROUNDS / 2] / (repeats * operations) as f64 * 1e6);
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    let (world, face) = (mpi_core::world()?, Selection::strided(0, EDGE * EDGE, EDGE)?);
    assert_eq!(world.size(), 2);
    let (rank, only) = (world.rank(), std::env::args().nth(2));
    let mut bench = Bench { world, rank, peer: 1 - rank, out: buffer(), into: buffer(), face, only, step: 0 };
    // The compiler knows no more of a count than that of C does.
    let count = std::hint::black_box;
    for (name, len) in [("8B", 1), ("1KiB", 128), ("32KiB", 4 << 10), ("4MiB", 512 << 10)] {
        bench.measure(&format!("latency_{name}"), 2, |it| it.pingpong(count(len)))?;
    }
    bench.measure("exchange_256KiB", 1, |it| it.exchange(count(32 << 10)))?;
    bench.measure("stream_8B", WINDOW, |it| it.stream(count(WINDOW)))?;
    bench.measure("deep_match", DEPTH, |it| it.deep_match(count(DEPTH)))?;
    bench.measure("strided_halo", 1, |it| it.halo(count(EDGE * EDGE)))?;
    bench.measure("barrier", 1, |it| it.world.barrier())?;
    for (name, len) in [("8B", 1), ("64KiB", 8 << 10), ("4MiB", 512 << 10)] {
        bench.measure(&format!("allreduce_{name}"), 1, |it| it.allreduce(count(len)))?;
    }
    bench.measure("bcast_1MiB", 1, |it| it.bcast(count(128 << 10)))?;
    bench.measure("alltoall_16KiB", 1, |it| it.alltoall(count(2 << 10)))?;
    bench.measure("comm_dup", 1, |it| it.world.duplicate()?.barrier())?;

    let (mut window, mut fetched) = (bench.world.allocate_window::<i64>(1)?, 0);
    window.lock_all(|epoch| {
        bench.measure("fetch_and_add", 1, |it| {
            assert_eq!(epoch.fetch_and_op(1, Reduction::Sum, it.peer, 0)?, fetched);
            fetched += 1;
            epoch.flush_to(it.peer)
        })
    })?;
    window.close()
}
