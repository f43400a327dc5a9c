//! What a user is told who asks for a native library that the program was built without.

/// The cause and the remedy.
#[allow(dead_code, reason = "with all features, nothing is left out")]
pub(crate) fn left_out(feature: &str) -> String {
    format!("this program was built without mpi-core's feature \"{feature}\"; turn that on in its Cargo.toml")
}
