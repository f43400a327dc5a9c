//! Room behind each receive, for providers that mishandle a message which does not fit.
//!
//! With it every message fits, and its length tells this crate that it was too long. Nothing reads these bytes.

use std::env;
use std::sync::LazyLock;

use super::Storage;

/// Addresses only: a page is backed from the time that it is written until [`Storage::discard`].
const MOST: usize = 4 << 30;

/// valgrind checks every byte of the area whenever `shm` copies a message, which would take a second each time.
const UNDER_VALGRIND: usize = 4 << 20;

/// The process's one spill area. It is smaller under a limit on addresses, and absent if there is not even a page.
pub(crate) fn area() -> Option<&'static Storage> {
    static AREA: LazyLock<Option<Storage>> = LazyLock::new(|| {
        let is_watched = env::var("LD_PRELOAD").is_ok_and(|libraries| libraries.contains("vgpreload"));
        let most = if is_watched { UNDER_VALGRIND } else { MOST };
        (0..=20).step_by(4).find_map(|shift| Storage::map(most >> shift, libc::MAP_NORESERVE).ok())
    });
    AREA.as_ref()
}
