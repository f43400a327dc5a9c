//! Compares the messages that come to one rank of a verified collective with what that rank expects.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use mpi_base::{Error, Result, error};
use mpi_engine::{ANY_SOURCE, CHECKSUM_BITS, Status};

/// The checksum of what a rank sends once it has failed, so that those who depend on it fail too. No call has it.
pub(crate) const FAILED: u32 = (1 << CHECKSUM_BITS) - 1;

/// One task uses it at a time; the atomics only let that run on any thread.
#[derive(Default)]
pub(crate) struct Verifier {
    checksum: AtomicU32,
    /// The receives that are under way.
    open: AtomicUsize,
    /// The room of all receives so far, less the bytes that have come. None takes more than its room.
    owed: AtomicUsize,
}

#[cold]
pub(super) fn mismatch() -> Error {
    error!(NotSame, "mismatched collectives: the ranks differ in the call, its root, type, counts or operation")
}

impl Verifier {
    #[inline(always)]
    pub fn new(checksum: u32) -> Self {
        Self { checksum: checksum.into(), ..Self::default() }
    }

    #[inline(always)]
    pub fn checksum(&self) -> u32 {
        self.checksum.load(Relaxed)
    }

    pub fn fail(&self) {
        self.checksum.store(FAILED, Relaxed);
    }

    /// Notes a receive into so many bytes.
    #[inline]
    pub fn expect(&self, room: usize) {
        self.open.store(self.open.load(Relaxed) + 1, Relaxed);
        self.owed.store(self.owed.load(Relaxed) + room, Relaxed);
    }

    /// Takes the status of a send or a receive. A rank of another job may send no checksum.
    #[inline]
    pub fn verify(&self, Status { source, bytes, checksum, .. }: Status) -> Result<()> {
        if source == ANY_SOURCE {
            return Ok(());
        }
        let (open, owed) = (self.open.load(Relaxed) - 1, self.owed.load(Relaxed) - bytes);
        self.open.store(open, Relaxed);
        self.owed.store(owed, Relaxed);
        if (checksum == 0 || checksum == self.checksum()) && (open > 0 || owed == 0) { Ok(()) } else { Err(mismatch()) }
    }
}
