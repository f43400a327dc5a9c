//! The objects that the program has made, and has yet to free.

use std::collections::BTreeMap;

use mpi_base::Guarded;
use mpi_base::settings::Leaks;

use super::finding::Finding;
use crate::observe::origin::Origin;

/// By their C type and their handle. Some handles are given out several times, and must be freed as often.
static LIVE: Guarded<BTreeMap<(&'static str, u32), Vec<Origin>>> = Guarded::new(BTreeMap::new());

pub(in crate::observe) fn note_made(kind: &'static str, handle: u32, origin: &Origin) {
    LIVE.lock().entry((kind, handle)).or_default().push(origin.clone());
}

pub(in crate::observe) fn note_freed(kind: &'static str, handle: u32) {
    let mut live = LIVE.lock();
    if live.get_mut(&(kind, handle)).is_some_and(|origins| origins.pop().is_some() && origins.is_empty()) {
        live.remove(&(kind, handle));
    }
}

pub(super) fn report_leaks(leaks: Leaks) {
    let mut counts = BTreeMap::new();
    for ((kind, _), origins) in std::mem::take(&mut *LIVE.lock()) {
        origins.into_iter().for_each(|origin| *counts.entry((origin, kind)).or_insert(0usize) += 1);
    }
    for ((origin, kind), count) in counts {
        let deed =
            if count == 1 { format!("makes this {kind}") } else { format!("makes {count} of them, each an {kind}") };
        let finding = Finding::new("an object is leaked: it is never freed").by_this_rank(&origin, &deed);
        match leaks {
            Leaks::Fail => finding.report("Free it. With --check=warn-leaks this is only a warning."),
            Leaks::Warn => finding.warn("Free it once the program is through with it."),
        }
    }
}
