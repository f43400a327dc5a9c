//! Access modes.

use mpi_base::{Result, ensure};

/// The `MPI_MODE_` flags that a file is opened with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "the standard defines each")]
pub struct AccessMode {
    pub read_only: bool,
    pub read_write: bool,
    pub write_only: bool,
    pub create: bool,
    pub exclusive: bool,
    pub delete_on_close: bool,
    pub unique_open: bool,
    pub sequential: bool,
    pub append: bool,
}

impl AccessMode {
    pub(super) fn checked(self) -> Result<Self> {
        let directions = [self.read_only, self.read_write, self.write_only].into_iter().filter(|&set| set).count();
        ensure!(directions == 1, Amode, "amode must have just one of MPI_MODE_RDONLY, _RDWR and _WRONLY");
        let creates = self.create || self.exclusive;
        ensure!(!(self.read_only && creates), Amode, "MPI_MODE_RDONLY does not go with MPI_MODE_CREATE or _EXCL");
        ensure!(!(self.read_write && self.sequential), Amode, "MPI_MODE_RDWR does not go with MPI_MODE_SEQUENTIAL");
        Ok(self)
    }

    /// A number that differs between modes.
    pub(super) fn bits(self) -> i64 {
        let Self { read_only, write_only, create, exclusive, delete_on_close, unique_open, sequential, append, .. } =
            self;
        let flags = [read_only, write_only, create, exclusive, delete_on_close, unique_open, sequential, append];
        flags.into_iter().fold(0, |bits, set| bits << 1 | i64::from(set))
    }

    pub(super) fn writes(self) -> bool {
        !self.read_only
    }

    pub(super) fn require_writing(self) -> Result<()> {
        ensure!(self.writes(), ReadOnly, "the file was opened with MPI_MODE_RDONLY");
        Ok(())
    }

    pub(super) fn require_reading(self) -> Result<()> {
        ensure!(!self.write_only, Access, "the file was opened with MPI_MODE_WRONLY");
        Ok(())
    }

    pub(super) fn require_seeking(self) -> Result<()> {
        ensure!(
            !self.sequential,
            UnsupportedOperation,
            "the file was opened with MPI_MODE_SEQUENTIAL, so it can only be read or written at the shared pointer"
        );
        Ok(())
    }
}
