//! Heat spreads from the left edge of a plate, of which each rank has some columns.
//!
//! ```sh
//! cargo build --release --example halo --features ndarray
//! mpiexec -n 4 target/release/examples/halo
//! ```

#![allow(clippy::reversed_empty_ranges, reason = "in a slice of ndarray's, a negative index counts from the end")]

use mpi_core::{Cartesian, Pending, Reduction, Result};
use ndarray::{Array2, s};

const ROWS: usize = 32;
const COLUMNS: usize = 48;

/// Fills the first and the last column from the neighbours. At an edge of the plate, they stay as they are.
fn exchange_halos(line: &Cartesian<1>, u: &mut Array2<f64>) -> Result<()> {
    let (left, right) = line.shift(0, 1)?;
    let (mut low, own, mut high) = u.multi_slice_mut((s![.., 0], s![.., 1..-1], s![.., -1]));
    line.send_receive(&own.slice(s![.., -1]), right, &mut low, left, 0)?;
    line.send_receive(&own.column(0), left, &mut high, right, 1)?;
    Ok(())
}

/// Sets each inner point to the mean of its neighbours, and gives the largest change.
fn relax(u: &mut Array2<f64>) -> f64 {
    let around =
        &u.slice(s![..-2, 1..-1]) + &u.slice(s![2.., 1..-1]) + u.slice(s![1..-1, ..-2]) + u.slice(s![1..-1, 2..]);
    let (new, mut inner) = (around / 4.0, u.slice_mut(s![1..-1, 1..-1]));
    let change = (&new - &inner).fold(0.0, |most: f64, each| most.max(each.abs()));
    inner.assign(&new);
    change
}

async fn solve(line: &Cartesian<'static, 1>, u: &mut Array2<f64>) -> Result<usize> {
    let (mut steps, mut last) = (0, None::<Pending<Vec<f64>>>);
    loop {
        exchange_halos(line, u)?;
        // The ranks agree on the change of one step while they compute the next.
        let this = line.start_all_reduce(vec![relax(u)], Reduction::Max)?;
        steps += 1;
        if let Some(last) = last.replace(this)
            && last.await?[0] < 1e-3
        {
            return Ok(steps);
        }
    }
}

fn main() -> Result<()> {
    let world = mpi_core::world()?;
    let line = world.cartesian([world.size().min(COLUMNS)], [false])?;
    let Some(line) = line else { return Ok(()) };
    let own = COLUMNS * (line.rank() + 1) / line.size() - COLUMNS * line.rank() / line.size();
    let mut u = Array2::zeros((ROWS + 2, own + 2));
    if line.rank() == 0 {
        u.column_mut(0).fill(1.0);
    }
    let steps = mpi_core::block_on(solve(&line, &mut u))?;
    let middle = line.all_gather_vec(&u.slice(s![ROWS / 2, 1..-1]))?;
    if line.rank() == 0 {
        println!("After {steps} steps the tenth column has {:.6}.", middle[9]);
    }
    Ok(())
}
