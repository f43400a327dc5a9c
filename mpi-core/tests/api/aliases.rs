//! A search for a function's name in C finds its counterpart.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

fn texts(path: PathBuf) -> Vec<String> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| texts(entry.unwrap().path())).collect(),
        Err(_) => vec![fs::read_to_string(path).unwrap()],
    }
}

#[test]
fn the_manual_counts_the_functions_that_have_an_alias() {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let tables = texts(package.join("../mpi-capi/table/functions")).concat();
    let names = tables.lines().filter_map(|line| line.split_once('(')).map(|(name, _)| format!("MPI_{name}"));
    // The other libraries' counts are of MPI 4.1, which has no handles as integers.
    let functions: BTreeSet<_> = names.filter(|name| !name.ends_with("toint") && !name.ends_with("fromint")).collect();
    let source = [texts(package.join("src")), texts(package.join("base/src/error/mod.rs"))].concat().concat();
    let reached = functions.iter().filter(|name| source.contains(&format!("\"{name}\""))).count();
    assert!(reached >= 330, "{reached}");
    assert!(
        fs::read_to_string(package.join("../docs/rust.md")).unwrap().contains(&format!("| {reached} |")),
        "{reached}"
    );
}
