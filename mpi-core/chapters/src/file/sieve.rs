//! One process's access to a region. Pieces that lie close together are moved in one system call, gaps and all.

use mpi_base::Result;
use mpi_memory::Buffer;

use super::region::Region;
use super::storage::Storage;

/// How much of the file is staged at a time. It stays in the cache.
const CHUNK: usize = 512 << 10;
/// A system call costs about as much as copying so many bytes of gap.
const CALL: usize = 4 << 10;
/// How often a write with no lock is repeated. Bytes that keep changing are being written by someone else too.
const REWRITES: usize = 16;

impl Region<'_> {
    fn is_solid(self) -> bool {
        self.ascends && self.span().count() == self.len
    }

    /// Whether moving the gaps `passes` times costs less than a call for each piece.
    fn is_worth_sieving(self, passes: usize) -> bool {
        self.ascends && (self.span().count() * passes - self.len) / CALL + passes < self.pieces()
    }

    /// Its parts that are staged one at a time.
    fn chunks(self) -> impl Iterator<Item = Self> {
        let ascending = self.ascends.then(|| self.parts(|first| first.saturating_add(CHUNK as i64)));
        let cut = move |done: usize| Self { start: self.start + done, len: CHUNK.min(self.len - done), ..self };
        let others = (!self.ascends).then(|| (0..self.len).step_by(CHUNK).map(cut));
        ascending.into_iter().flatten().chain(others.into_iter().flatten())
    }

    /// The same, each with its part of the region's data.
    fn chunks_with(self, data: &Buffer) -> impl Iterator<Item = (Self, Buffer)> {
        self.chunks().map(move |chunk| (chunk, data.slice(chunk.start - self.start, chunk.len)))
    }
}

impl Storage {
    /// Reads or writes a region. Gives how many bytes have moved.
    pub fn move_region(&self, region: Region<'_>, data: &Buffer, writes: bool, atomic: bool) -> Result<usize> {
        if region.len == 0 {
            return Ok(0);
        }
        let held = match (atomic, self.always_locks) {
            (true, _) => Some(self.lock(region.span(), writes)?),
            (false, true) => self.lock_unless_barred(region.span(), writes)?,
            (false, false) => None,
        };
        let keep_coherent = || if self.always_locks && held.is_none() { self.empty_cache() } else { Ok(()) };
        if !writes {
            return keep_coherent().and_then(|()| self.read_region(region, data));
        }
        if held.is_some() || !self.guards_writes {
            self.write_region(region, data, held.is_some())?;
        } else if data.address().is_some() && region.is_solid() {
            self.write_guarded(region, data)?;
        } else {
            region.chunks_with(data).try_for_each(|(chunk, data)| self.write_guarded(chunk, &data))?;
        }
        keep_coherent().map(|()| region.len)
    }

    /// Reads a region into `data`, which is as long. Gives how many bytes come before the end of the file.
    fn read_region(&self, region: Region<'_>, data: &Buffer) -> Result<usize> {
        if data.address().is_some() && region.is_solid() {
            return self.read(region.offset_of(0), data);
        }
        let mut done = 0;
        for chunk in region.chunks() {
            let len = self.read_chunk(chunk, &data.slice(done, chunk.len))?;
            done += len;
            if len < chunk.len {
                break;
            }
        }
        Ok(done)
    }

    fn read_chunk(&self, chunk: Region<'_>, data: &Buffer) -> Result<usize> {
        if chunk.is_worth_sieving(1) {
            let span = chunk.span();
            let stage = Buffer::scratch(span.clone().count())?;
            let (present, _) = chunk.split_at(span.start + self.read(span.start, &stage)? as i64);
            stage.pieces(&present.runs(span.start)).copy_to(data);
            return Ok(present.len);
        }
        let block = if data.address().is_some() { data.clone() } else { Buffer::scratch(data.len())? };
        let (mut done, mut is_whole) = (0, Ok(true));
        chunk.for_each_piece(|offset, len| {
            if matches!(is_whole, Ok(true)) {
                is_whole = self.read(offset, &block.slice(done, len)).inspect(|got| done += got).map(|got| got == len);
            }
        });
        block.slice(0, done).copy_to(data);
        is_whole.map(|_| done)
    }

    /// Writes while other processes may be sieving around these very bytes, and would write back what they have read.
    ///
    /// Nobody sieves while the locks are barred. The bar may have been lifted for a moment during a write, though, so
    /// the bytes are safe only once they are found in the file after the bar has been seen again.
    fn write_guarded(&self, region: Region<'_>, data: &Buffer) -> Result<()> {
        for round in 0..REWRITES {
            if let Some(_held) = self.lock_unless_barred(region.span(), true)? {
                return self.write_region(region, data, true);
            }
            if round > 0 && self.holds(region, data)? {
                break;
            }
            self.write_region(region, data, false)?;
        }
        Ok(())
    }

    fn holds(&self, region: Region<'_>, data: &Buffer) -> Result<bool> {
        for (chunk, data) in region.chunks_with(data) {
            let found = Buffer::scratch(chunk.len)?;
            if self.read_chunk(chunk, &found)? < chunk.len || found.to_vec()? != data.to_vec()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Writes `data` to a region that is as long.
    fn write_region(&self, region: Region<'_>, data: &Buffer, is_locked: bool) -> Result<()> {
        if data.address().is_some() && region.is_solid() {
            return self.write(region.offset_of(0), data);
        }
        region.chunks_with(data).try_for_each(|(chunk, data)| self.write_chunk(chunk, &data, is_locked))
    }

    fn write_chunk(&self, chunk: Region<'_>, data: &Buffer, is_locked: bool) -> Result<()> {
        if is_locked && self.sieves_writes && chunk.is_worth_sieving(2) {
            let span = chunk.span();
            let stage = Buffer::scratch(span.clone().count())?;
            self.read_padded(span.start, &stage)?;
            data.copy_to(&stage.pieces(&chunk.runs(span.start)));
            return self.write(span.start, &stage);
        }
        let block = mpi_memory::packed(data)?;
        let (mut done, mut result) = (0, Ok(()));
        chunk.for_each_piece(|offset, len| {
            if result.is_ok() {
                result = self.write(offset, &block.slice(done, len));
                done += len;
            }
        });
        result
    }
}
