//! Prints `mpi.h`.

use std::io::Write;

fn main() -> std::io::Result<()> {
    std::io::stdout().write_all(mpi_table::c_header().as_bytes())
}
