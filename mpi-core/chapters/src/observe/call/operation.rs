//! What a call starts, as far as the tools care.

use std::sync::Arc;

use mpi_base::{Group, Guarded, Peer};
use mpi_engine::Status;
use mpi_memory::Buffer;
use mpi_site::sanitizer::AddressSanitizer;

use crate::observe::check::hold::Hold;
use crate::observe::check::memory::Loan;
use crate::observe::check::window::SharedLoan;
use crate::observe::data::{Use, blocks_of_run};
use crate::observe::origin::Origin;
use crate::observe::profile;
use crate::observe::tools::Tools;

pub(super) struct Operation {
    pub origin: Origin,
    pub buffers: Vec<(Buffer, Use)>,
    /// Those that it moves, but for a receive's, which are known only at its end.
    pub bytes: usize,
    /// The receiver of its send.
    pub destination: Option<Peer>,
    /// The ranks that the status of its receive counts among.
    pub sources: Option<Group>,
    /// Whether the checker holds its send.
    pub is_held: bool,
    pub is_collective: bool,
    /// Whether its end may bring news of other ranks, beyond the note of a message.
    pub learns: bool,
}

/// What the checker keeps while an operation is under way.
#[derive(Default)]
pub(super) struct Activity {
    pub loan: Option<SharedLoan>,
    pub hold: Option<Hold>,
}

/// Shows a sanitizer the first `len` bytes of a buffer.
pub(super) fn show(sanitizer: &AddressSanitizer, buffer: &Buffer, len: usize, is_write: bool) {
    if !buffer.is_on_gpu() {
        buffer.for_each_run(0, len.min(buffer.len()), |first, run| {
            blocks_of_run(first.addr(), run).for_each(|block| sanitizer.check(block, is_write));
        });
    }
}

impl Operation {
    pub fn new(origin: Origin) -> Self {
        let (destination, sources, buffers) = Default::default();
        Self { origin, buffers, bytes: 0, destination, sources, is_held: false, is_collective: false, learns: true }
    }

    /// The buffers of a call within another are left alone, since a user's operation gets those of the outer one.
    pub fn begin(&self, tools: Tools, is_outer: bool, outlasts_call: bool) -> Activity {
        if let Some(sanitizer) = tools.sanitizer {
            let whole = self.buffers.iter().filter(|(_, how)| *how != Use::Receive);
            whole.for_each(|(buffer, how)| show(sanitizer, buffer, buffer.len(), *how == Use::Write));
        }
        match self.destination {
            Some(peer) if tools.profiles => profile::note_message(None, Some(peer), self.bytes),
            None if tools.profiles && self.is_collective => profile::note_collective(self.bytes),
            _ => {}
        }
        let loan = (tools.checks() && is_outer).then(|| Loan::take(&self.origin, &self.buffers, outlasts_call));
        Activity { loan: loan.map(|loan| Arc::new(Guarded::new(Some(loan)))), hold: None }
    }

    /// For its end. Gives the rank that it has waited for, if that is a certain one, and the bytes that have come.
    pub fn end(&self, tools: Tools, status: Status) -> (Option<Peer>, usize) {
        let landing = self.buffers.iter().find(|(_, how)| *how == Use::Receive);
        if let Some((sanitizer, (buffer, _))) = tools.sanitizer.zip(landing) {
            show(sanitizer, buffer, status.bytes, true);
        }
        let sources = self.sources.as_ref().filter(|sources| (status.source as usize) < sources.size());
        match sources {
            Some(sources) => (Some(sources.peer(status.source as usize)), status.bytes),
            None => (self.destination, 0),
        }
    }
}

impl Activity {
    /// Ends it, since a call completes the operation.
    pub fn end(self, completer: &Origin) {
        let loan = self.loan.and_then(|loan| loan.lock().take());
        loan.into_iter().for_each(|loan| loan.end(completer));
    }
}
