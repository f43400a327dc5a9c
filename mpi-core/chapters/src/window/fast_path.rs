//! The usual accesses to mapped memory, in few instructions. With `None` no access has been made, and the caller
//! takes the general path, which also reports what is wrong with the arguments.

use mpi_base::Result;
use mpi_memory::{Basic, Buffer, Builtin, Contiguous};

use super::Window;
use super::atomic::{Update, update_fast};

impl Window {
    /// `len` bytes of a rank's memory, if all ranks map it and the access is in an epoch. It must not outlive the window.
    #[inline(always)]
    fn open_block(&self, rank: i32, displacement: isize, len: usize) -> Option<Contiguous> {
        let block = self.memory.mapped_block(rank as usize, displacement, len)?;
        let is_usual = self.comm.engine().is_gate_open() && self.comm.condition().is_sound();
        (is_usual && self.epochs.admits(rank as usize)).then_some(block)
    }

    /// Copies data to as many contiguous bytes at a target.
    #[inline(always)]
    pub fn put_fast(&self, origin: Contiguous, rank: i32, displacement: isize) -> Option<()> {
        origin.copy_to(self.open_block(rank, displacement, origin.len())?);
        Some(())
    }

    /// Fills a buffer from as many contiguous bytes at a target.
    #[inline(always)]
    pub fn get_fast(&self, origin: Contiguous, rank: i32, displacement: isize) -> Option<()> {
        self.open_block(rank, displacement, origin.len())?.copy_to(origin);
        Some(())
    }

    /// Updates one element at a target and gives its old value, if one instruction does that.
    #[inline(always)]
    pub fn fetch_fast(
        &self,
        [origin, result]: [Contiguous; 2],
        (operation, basic): (Builtin, Basic),
        rank: i32,
        displacement: isize,
    ) -> Option<()> {
        let element = self.open_block(rank, displacement, basic.size())?;
        // Under an exclusive lock the general path uses no atomic instructions, so this one must not either.
        if self.epochs.excludes_others(rank as usize) {
            return None;
        }
        update_fast(operation, basic, element, [origin, result], self.updating(rank as usize))
    }

    /// Combines `origin` into dense elements at a target, and gives their old values to any `result`. Both are
    /// as long, but for the empty origin of `MPI_NO_OP`.
    #[inline(never)]
    pub fn accumulate_fast(
        &self,
        (origin, result): (Contiguous, Option<Contiguous>),
        (operation, basic): (Builtin, Basic),
        rank: i32,
        displacement: isize,
    ) -> Option<Result<()>> {
        let len = Some(result.unwrap_or(origin).len()).filter(|&len| len > 0)?;
        let (block, result) = (self.open_block(rank, displacement, len)?.into(), result.map(Buffer::from));
        let update = Update::new(operation, basic, self.updating(rank as usize)).ok()?;
        Some(update.apply(&block, &origin.into(), result.as_ref(), self.epochs.excludes_others(rank as usize)))
    }

    /// Completes the accesses to a rank that is locked, where all ranks map the window.
    #[inline(always)]
    pub fn flush_fast(&self, rank: i32) -> Option<()> {
        let is_easy = self.remote.is_none() && self.comm.engine().is_gate_open() && self.comm.condition().is_sound();
        (is_easy && self.epochs.is_locked(rank as usize)).then(|| self.synchronize())
    }
}
