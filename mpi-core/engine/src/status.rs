//! How an operation has ended.

use mpi_base::{Error, Result};

use crate::matching::{ANY_SOURCE, ANY_TAG, Envelope};

/// What an operation tells of the message that it received.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    /// The sender's rank.
    pub source: i32,
    /// The message's tag.
    pub tag: i32,
    /// How many bytes came.
    pub bytes: usize,
    /// Whether the operation was cancelled instead.
    pub cancelled: bool,
    /// That of the message's envelope.
    pub checksum: u32,
}

impl Status {
    /// The status of an operation that received nothing.
    pub const EMPTY: Self = Self { source: ANY_SOURCE, tag: ANY_TAG, bytes: 0, cancelled: false, checksum: 0 };
}

impl Envelope {
    /// The status of receiving so many bytes of its message.
    #[inline(always)]
    pub fn status(self, bytes: usize) -> Status {
        Status { source: self.source, tag: self.tag, bytes, cancelled: false, checksum: self.checksum }
    }
}

/// How an operation ended. One that failed has a status too.
#[derive(Clone)]
pub struct Outcome {
    /// What it received.
    pub status: Status,
    /// Why it failed.
    pub error: Option<Error>,
}

impl Outcome {
    /// The outcome of an operation that received nothing.
    pub const EMPTY: Self = Self { status: Status::EMPTY, error: None };
    pub(crate) const CANCELLED: Self = Self { status: Status { cancelled: true, ..Status::EMPTY }, error: None };

    /// The status, unless the operation failed.
    #[inline]
    pub fn into_result(self) -> Result<Status> {
        self.error.map_or(Ok(self.status), Err)
    }
}

impl From<Result<()>> for Outcome {
    fn from(result: Result<()>) -> Self {
        Self { status: Status::EMPTY, error: result.err() }
    }
}
