//! One process's access to a region. Pieces that lie close together are moved in one system call, gaps and all.

use mpi_base::Result;
use mpi_memory::buffer::Buffer;

use super::region::Region;
use super::storage::Storage;

/// How much of the file is staged at a time. It stays in the cache.
const WINDOW: usize = 512 << 10;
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
    fn windows(self) -> impl Iterator<Item = Self> {
        let ascending = self.ascends.then(|| self.parts(|first| first.saturating_add(WINDOW as i64)));
        let cut = move |done: usize| Self { start: self.start + done, len: WINDOW.min(self.len - done), ..self };
        let others = (!self.ascends).then(|| (0..self.len).step_by(WINDOW).map(cut));
        ascending.into_iter().flatten().chain(others.into_iter().flatten())
    }

    /// The same, each with its part of the region's data.
    fn windows_with(self, data: &Buffer) -> impl Iterator<Item = (Self, Buffer)> {
        self.windows().map(move |window| (window, data.slice(window.start - self.start, window.len)))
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
            region.windows_with(data).try_for_each(|(window, data)| self.write_guarded(window, &data))?;
        }
        keep_coherent().map(|()| region.len)
    }

    /// Reads a region into `data`, which is as long. Gives how many bytes come before the end of the file.
    fn read_region(&self, region: Region<'_>, data: &Buffer) -> Result<usize> {
        if data.address().is_some() && region.is_solid() {
            return self.read(region.offset_of(0), data);
        }
        let mut done = 0;
        for window in region.windows() {
            let len = self.read_window(window, &data.slice(done, window.len))?;
            done += len;
            if len < window.len {
                break;
            }
        }
        Ok(done)
    }

    fn read_window(&self, window: Region<'_>, data: &Buffer) -> Result<usize> {
        if window.is_worth_sieving(1) {
            let span = window.span();
            let stage = Buffer::scratch(span.clone().count())?;
            let (present, _) = window.split_at(span.start + self.read(span.start, &stage)? as i64);
            stage.pieces(&present.runs(span.start)).copy_to(data);
            return Ok(present.len);
        }
        let row = if data.address().is_some() { data.clone() } else { Buffer::scratch(data.len())? };
        let (mut done, mut is_whole) = (0, Ok(true));
        window.for_each_piece(|offset, len| {
            if matches!(is_whole, Ok(true)) {
                is_whole = self.read(offset, &row.slice(done, len)).inspect(|got| done += got).map(|got| got == len);
            }
        });
        row.slice(0, done).copy_to(data);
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
        for (window, data) in region.windows_with(data) {
            let found = Buffer::scratch(window.len)?;
            if self.read_window(window, &found)? < window.len || found.to_vec()? != data.to_vec()? {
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
        region.windows_with(data).try_for_each(|(window, data)| self.write_window(window, &data, is_locked))
    }

    fn write_window(&self, window: Region<'_>, data: &Buffer, is_locked: bool) -> Result<()> {
        if is_locked && self.sieves_writes && window.is_worth_sieving(2) {
            let span = window.span();
            let stage = Buffer::scratch(span.clone().count())?;
            self.read_padded(span.start, &stage)?;
            data.copy_to(&stage.pieces(&window.runs(span.start)));
            return self.write(span.start, &stage);
        }
        let row = mpi_memory::reduction::packed(data)?;
        let (mut done, mut result) = (0, Ok(()));
        window.for_each_piece(|offset, len| {
            if result.is_ok() {
                result = self.write(offset, &row.slice(done, len));
                done += len;
            }
        });
        result
    }
}
