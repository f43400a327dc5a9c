//! Generates the entry points and the constants from the table, for the ABI that the package is named after. The
//! package `mpi-capi` goes into a Rust program, and a feature names its ABI.

use std::path::Path;
use std::{env, fs, io};

use mpi_table::Abi;

fn main() -> io::Result<()> {
    let library = env!("CARGO_PKG_NAME").strip_prefix("mpi-capi-");
    let features = env::var("CARGO_CFG_FEATURE").unwrap_or_default();
    if features.contains(',') {
        return Err(io::Error::other("a program has one ABI; ask for only one of the features c-mpich and c-openmpi"));
    }
    let abi = Abi::named(library.unwrap_or(&features)).unwrap_or(Abi::Standard);
    let folder = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(Path::new(&folder).join("entry.rs"), abi.rust_entry_points())?;
    fs::write(Path::new(&folder).join("constants.rs"), abi.rust_constants())?;
    // Any other change to this script or the table makes cargo run it again.
    println!("cargo::rerun-if-changed=Cargo.toml");
    println!(r#"cargo::rustc-check-cfg=cfg(abi, values("standard", "mpich", "openmpi"))"#);
    println!(r#"cargo::rustc-cfg=abi="{}""#, abi.name());
    println!("cargo::rustc-check-cfg=cfg(embedded)");
    if library.is_none() {
        println!("cargo::rustc-cfg=embedded");
        return Ok(());
    }
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,{}", abi.soname());
    // It may leave an exit handler and threads behind, so `dlclose` must not unmap it.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    Ok(())
}
