//! Passes on the backtrace of a rank that crashes. All but `watch` runs in a signal handler, and allocates nothing.

use std::ffi::c_int;
use std::io::{Cursor, Write};
use std::time::Duration;

use mpi_base::peer;
use mpi_site::crash;

use crate::runtime::{self, contact};

/// How long a rank waits for a neighbour that has crashed first, so that the launcher does not end that in mid-report.
const PATIENCE: Duration = Duration::from_secs(1);

pub(crate) fn watch() {
    crash::watch(report);
}

fn report(signal: c_int, lines: &[u8]) {
    if runtime::launcher().is_some_and(|launcher| launcher.leave_backtrace(lines)) {
        return;
    }
    if contact::joined().is_some_and(|job| !job.host.is_first_to_abort()) {
        return std::thread::sleep(PATIENCE);
    }
    let (rank, host) = (peer::this().unwrap_or(0), rustix::system::uname());
    let mut text = Cursor::new([0; 2560]);
    // What does not fit is left out.
    _ = write!(text, "keel: rank {rank} on {} has got signal {signal}.", host.nodename().to_bytes().escape_ascii());
    _ = [b"\n      It crashed in:", lines, b"\n"].iter().try_for_each(|part| text.write_all(part));
    crash::print(&text.get_ref()[..text.position() as usize]);
}
