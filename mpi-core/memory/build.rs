//! Compiles the arithmetic on the floating-point formats that Rust lacks.

fn main() {
    let source = "src/reduction/wide.c";
    println!("cargo::rerun-if-changed={source}");
    cc::Build::new().file(source).opt_level(2).compile("keel_wide");
}
