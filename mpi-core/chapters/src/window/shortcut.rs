//! The usual accesses to mapped memory, in few instructions. With `None` nothing has happened, and the caller takes
//! the long way, which also reports what is wrong with the arguments.

use mpi_memory::buffer::Contiguous;
use mpi_memory::datatype::Basic;
use mpi_memory::reduction::Builtin;

use super::Window;
use super::atomic::update_plainly;

impl Window {
    /// `len` bytes of a rank's memory, if all ranks map it and an epoch is open there. It must not outlive the window.
    #[inline(always)]
    fn mapped_row(&self, rank: i32, displacement: isize, len: usize) -> Option<Contiguous> {
        self.memory.shared_row(rank as usize, displacement, len).filter(|_| self.epochs.is_open(rank as usize))
    }

    /// Copies data to as many bytes in a row at a target.
    #[inline(always)]
    pub fn put_plainly(&self, origin: Contiguous, rank: i32, displacement: isize) -> Option<()> {
        origin.copy_to(self.mapped_row(rank, displacement, origin.len())?);
        Some(())
    }

    /// Fills a buffer from as many bytes in a row at a target.
    #[inline(always)]
    pub fn get_plainly(&self, origin: Contiguous, rank: i32, displacement: isize) -> Option<()> {
        self.mapped_row(rank, displacement, origin.len())?.copy_to(origin);
        Some(())
    }

    /// Updates one element at a target and gives its old value, if one instruction does that.
    #[inline(always)]
    pub fn fetch_plainly(
        &self,
        [origin, result]: [Contiguous; 2],
        (operation, basic): (Builtin, Basic),
        rank: i32,
        displacement: isize,
    ) -> Option<()> {
        let element = self.mapped_row(rank, displacement, basic.size())?;
        (!self.epochs.excludes_others(rank as usize)).then_some(())?;
        update_plainly(operation, basic, element, origin, result)
    }

    /// Completes the accesses to a rank that is locked, where all ranks map the window.
    #[inline(always)]
    pub fn flush_plainly(&self, rank: i32) -> Option<()> {
        (self.remote.is_none() && self.epochs.is_locked(rank as usize)).then(|| self.synchronize())
    }
}
