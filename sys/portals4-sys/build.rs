//! Chooses the bindings: those that are checked in or, with `PORTALS4_DIR`, new ones from the site's header.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

fn generate(prefix: &Path, out: &Path) -> Result<(), String> {
    let include = prefix.join("include");
    if !prefix.is_absolute() || !include.join("portals4.h").is_file() {
        return Err(format!("PORTALS4_DIR is {prefix:?}; it must be the absolute path that holds include/portals4.h"));
    }
    println!("cargo::rerun-if-changed={}", include.display());
    let run = Command::new("sh").arg("generate").args([&include, out]).output();
    let run = run.map_err(|error| format!("cannot run sh: {error}"))?;
    if run.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&run.stderr).into_owned()) }
}

fn main() {
    println!("cargo::rerun-if-changed=generate");
    println!("cargo::rerun-if-env-changed=PORTALS4_DIR");
    println!("cargo::rustc-check-cfg=cfg(site_header)");
    let Some(prefix) = env::var_os("PORTALS4_DIR").filter(|prefix| !prefix.is_empty()) else { return };
    println!("cargo::rustc-cfg=site_header");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    if let Err(message) = generate(prefix.as_ref(), &out) {
        message.lines().for_each(|line| println!("cargo::error={line}"));
    }
}
