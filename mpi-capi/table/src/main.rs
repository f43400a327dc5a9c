//! Prints `mpi.h`: that of the standard ABI, or of the one that is named, `mpich` or `openmpi`.

use std::io::{self, Write};

use mpi_table::Abi;

fn main() -> io::Result<()> {
    let abi = std::env::args().nth(1).map_or(Some(Abi::Standard), |name| Abi::named(&name));
    let abi = abi.ok_or_else(|| io::Error::other("the ABIs are standard, mpich and openmpi"))?;
    io::stdout().write_all(abi.c_header().as_bytes())
}
