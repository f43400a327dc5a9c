//! The kinds of memory that buffers may be in, by the names of the MPI Forum's side document on them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use mpi_base::{Guarded, Info};
use mpi_memory::gpu;

const KEY: &str = "mpi_memory_alloc_kinds";
const ASSERTION: &str = "mpi_assert_memory_alloc_kinds";
const OF_GPUS: &[&str] = &["host", "device", "managed"];

/// Each kind, with the restrictors that may follow it.
fn supported() -> impl Iterator<Item = (&'static str, &'static [&'static str])> {
    let own: [(_, &[_]); 2] = [("mpi", &["alloc_mem", "win_allocate", "win_allocate_shared"]), ("system", &[])];
    own.into_iter().chain(gpu::kinds().map(|kind| (kind, OF_GPUS)))
}

/// Whether some words name such a kind, with or without a restrictor.
fn is_supported(words: &str) -> bool {
    supported().any(|(kind, restrictors)| match words.split_once(':') {
        Some((asked, restrictor)) => asked == kind && restrictors.contains(&restrictor),
        None => words == kind,
    })
}

/// The kinds that the program has said all buffers of a communicator, a window or a file to be of.
#[derive(Default)]
pub struct AssertedKinds {
    /// As it has written them.
    text: Guarded<Option<String>>,
    excludes_gpus: AtomicBool,
}

impl AssertedKinds {
    /// Takes on the assertion among some hints. One that names a kind which is not supported counts as none.
    pub(crate) fn adopt(&self, hints: &Info) {
        let Some(text) = hints.get(ASSERTION).map(String::from_utf8_lossy) else { return };
        let kinds = || text.split(',').map(str::trim).filter(|words| !words.is_empty());
        let is_on_host = |words: &str| words.starts_with("mpi") || words == "system" || words.ends_with(":host");
        let holds = kinds().all(is_supported);
        self.excludes_gpus.store(holds && kinds().next().is_some() && kinds().all(is_on_host), Relaxed);
        *self.text.lock() = holds.then(|| text.into());
    }

    /// Adds it to some hints, and the supported kinds too.
    pub(crate) fn tell(&self, hints: &mut Info) {
        tell(hints, "");
        self.text.lock().iter().for_each(|text| hints.set(ASSERTION, text));
    }

    /// Whether no driver need be asked about a buffer.
    #[inline]
    pub fn excludes_gpus(&self) -> bool {
        self.excludes_gpus.load(Relaxed)
    }
}

/// What an info object asks for.
pub(crate) fn asked_in(info: &Info) -> String {
    String::from_utf8_lossy(info.get(KEY).unwrap_or_default()).into()
}

/// Names the supported kinds in some hints. A program looks for the very words that it has `asked` for, so those
/// with a restrictor follow.
pub(crate) fn tell(hints: &mut Info, asked: &str) {
    let restricted = asked.split(',').map(str::trim).filter(|words| words.contains(':') && is_supported(words));
    hints.set(KEY, supported().map(|(kind, _)| kind).chain(restricted).collect::<Vec<_>>().join(","));
}
