//! Counts the primes and twin primes below ten million, with a stretch of the numbers on each rank.
//!
//! ```sh
//! cargo build --release --example primes
//! mpiexec -n 4 target/release/examples/primes
//! ```

use mpi_core::{Communicator, Reduction, Result};
use std::ops::Range;

const LIMIT: u64 = 10_000_000;

fn main() -> Result<()> {
    mpi_core::run(|world| {
        let (rank, size) = (world.rank() as u64, world.size() as u64);
        let primes = sieve(LIMIT * rank / size..LIMIT * (rank + 1) / size);

        let mut totals = [primes.len() as u64, count_twins(world, &primes)?];
        world.all_reduce_in_place(&mut totals, Reduction::Sum)?;

        // This request owns its buffer, so it may outlive the call that starts it.
        let last = world.size() - 1;
        let sending = (world.rank() == last).then(|| world.start_send(primes, 0, 1)).transpose()?;
        if rank == 0 {
            let (highest, _) = world.receive_vec::<u64>(last, 1)?;
            println!("Below {LIMIT} there are {} primes and {} pairs of twins.", totals[0], totals[1]);
            if let Some(largest) = highest.last() {
                println!("Rank {last} found the largest, {largest}.");
            }
        }
        sending.map(|request| request.wait()).transpose()?;
        Ok(())
    })
}

/// Counts the pairs of twins whose greater half is in `primes`. The lesser may be on the rank before.
fn count_twins(world: &Communicator<'_>, primes: &[u64]) -> Result<u64> {
    let rank = world.rank();
    let (last, mut before) = ([primes.last().copied().unwrap_or(u64::MAX)], [u64::MAX]);

    // These operations borrow their buffers, and the scope waits for them before it ends.
    let inside = world.scope(|scope| -> Result<usize> {
        if rank > 0 {
            scope.receive(&mut before, rank - 1, 0)?;
        }
        if rank + 1 < world.size() {
            scope.send(&last, rank + 1, 0)?;
        }
        Ok(primes.windows(2).filter(|pair| pair[1] - pair[0] == 2).count())
    })?;
    let across = primes.first().is_some_and(|first| first - 2 == before[0]);
    Ok(inside as u64 + u64::from(across))
}

fn sieve(numbers: Range<u64>) -> Vec<u64> {
    let mut composite = vec![false; (numbers.end - numbers.start) as usize];
    for factor in (2..=numbers.end.isqrt()).filter(|&n| (2..=n.isqrt()).all(|divisor| n % divisor != 0)) {
        let first = numbers.start.next_multiple_of(factor).max(factor * factor);
        for multiple in (first..numbers.end).step_by(factor as usize) {
            composite[(multiple - numbers.start) as usize] = true;
        }
    }
    numbers.zip(composite).filter(|&(n, composite)| n >= 2 && !composite).map(|(n, _)| n).collect()
}
