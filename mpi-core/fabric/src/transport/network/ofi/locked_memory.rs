//! The limit on locked memory, past which `verbs` and `efa` register no more.

use mpi_base::peer::Peer;
use mpi_base::report;
use ofi_safe::{Code, Error};
use rustix::process::{Resource, getrlimit};

use crate::host::Host;
use crate::transport::network::fault::Fault;

fn advice() -> String {
    let limit = getrlimit(Resource::Memlock).current.map_or("unlimited".into(), |bytes| format!("{} KiB", bytes >> 10));
    format!("raise the limit on locked memory (`ulimit -l`), which is {limit}")
}

/// The kernel gives `EPERM` for a limit of 0.
fn may_be_the_limit(cause: &Error) -> bool {
    matches!(cause.code(), Some(Code::NO_MEMORY | Code(libc::EPERM)))
}

/// A failure that there is no way round, with the limit if that may explain it.
pub(super) fn fault(peer: impl Into<Option<Peer>>, cause: &Error) -> Fault {
    let advice = if may_be_the_limit(cause) { format!("; if memory is free, {}", advice()) } else { String::new() };
    Fault::new(peer, format!("{cause}{advice}"))
}

/// Whether the limit explains why the memory of a long message or a window was refused. If so, one rank of the host says it, once.
pub(super) fn has_run_out(host: &Host, cause: &Error) -> bool {
    let has_run_out = may_be_the_limit(cause);
    if has_run_out && host.is_first_to_lack_locked_memory() {
        let (rank, advice) = (report::whereabouts(), advice());
        report::warn(&format!(
            "{rank} cannot register a message or a window, and copies it instead; for speed, {advice}"
        ));
    }
    has_run_out
}
