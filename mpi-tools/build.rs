//! Compiles the symbols that parallel debuggers read.

fn main() {
    const SOURCE: &str = "src/bin/mpiexec/mpir.c";
    println!("cargo::rerun-if-changed={SOURCE}");
    // A debugger needs the types as well.
    cc::Build::new().file(SOURCE).debug(true).opt_level(0).compile("mpir");
    println!("cargo::rustc-link-arg-bin=mpiexec=-Wl,--export-dynamic-symbol=MPIR_*,--compress-debug-sections=zlib");
}
