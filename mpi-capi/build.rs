//! Generates the entry points and the constants from the table, for the ABI that the package is named after.

use std::path::Path;
use std::{env, fs, io};

use mpi_table::Abi;

fn main() -> io::Result<()> {
    let abi = env!("CARGO_PKG_NAME").strip_prefix("mpi-capi-").and_then(Abi::named).unwrap_or(Abi::Standard);
    let folder = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(Path::new(&folder).join("entry.rs"), abi.rust_entry_points())?;
    fs::write(Path::new(&folder).join("constants.rs"), abi.rust_constants())?;
    // Any other change to this script or the table makes cargo run it again.
    println!("cargo::rerun-if-changed=Cargo.toml");
    println!(r#"cargo::rustc-check-cfg=cfg(abi, values("standard", "mpich", "openmpi"))"#);
    println!(r#"cargo::rustc-cfg=abi="{}""#, abi.name());
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,{}", abi.soname());
    // It may leave an exit handler and threads behind, so `dlclose` must not unmap it.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    Ok(())
}
