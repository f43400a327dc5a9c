//! Generates the entry points and the constants from the table.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let folder = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(Path::new(&folder).join("entry.rs"), mpi_table::rust_entry_points())?;
    fs::write(Path::new(&folder).join("constants.rs"), mpi_table::rust_constants())?;
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libmpi_abi.so.1");
    Ok(())
}
