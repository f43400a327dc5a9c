//! The kinds of memory that buffers may be in, by the names of the MPI Forum's side document on them.

use mpi_base::Info;
use mpi_memory::gpu;

const KEY: &str = "mpi_memory_alloc_kinds";
const OF_GPUS: &[&str] = &["host", "device", "managed"];

/// Each kind, with the restrictors that may follow it.
fn supported() -> impl Iterator<Item = (&'static str, &'static [&'static str])> {
    let own: [(_, &[_]); 2] = [("mpi", &["alloc_mem", "win_allocate", "win_allocate_shared"]), ("system", &[])];
    own.into_iter().chain(gpu::kinds().map(|kind| (kind, OF_GPUS)))
}

/// What an info object asks for.
pub(crate) fn asked_in(info: &Info) -> String {
    String::from_utf8_lossy(info.get(KEY).unwrap_or_default()).into()
}

/// Names the supported kinds in some hints. A program looks for the very words that it has `asked` for, so those
/// with a restrictor follow.
pub(crate) fn tell(hints: &mut Info, asked: &str) {
    let is_supported = |words: &&str| {
        let (kind, restrictor) = words.split_once(':').unwrap_or_default();
        supported().any(|(each, restrictors)| each == kind && restrictors.contains(&restrictor))
    };
    let restricted = asked.split(',').map(str::trim).filter(is_supported);
    hints.set(KEY, supported().map(|(kind, _)| kind).chain(restricted).collect::<Vec<_>>().join(","));
}
