//! One process's access to a region. Pieces that lie close together are moved in one system call, gaps and all.

use super::region::Region;
use super::storage::Storage;
use crate::Result;
use crate::buffer::Buffer;

/// How much of the file is staged at a time. It stays in the cache.
const WINDOW: usize = 512 << 10;
/// A system call costs about as much as copying so many bytes of gap.
const CALL: usize = 4 << 10;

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
}

impl Storage {
    /// Reads or writes a region. Gives how many bytes have moved.
    pub fn move_region(&self, region: Region<'_>, data: &Buffer, writes: bool, atomic: bool) -> Result<usize> {
        let atomic = atomic || self.always_locks;
        match region.len {
            0 => Ok(0),
            len if writes => self.write_region(region, data, atomic).map(|()| len),
            _ => self.read_region(region, data, atomic),
        }
    }

    /// Reads a region into `data`, which is as long. Gives how many bytes come before the end of the file.
    fn read_region(&self, region: Region<'_>, data: &Buffer, atomic: bool) -> Result<usize> {
        let _held = atomic.then(|| self.lock(region.span(), false)).transpose()?;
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

    /// Writes `data` to a region that is as long.
    fn write_region(&self, region: Region<'_>, data: &Buffer, atomic: bool) -> Result<()> {
        let _held = atomic.then(|| self.lock(region.span(), true)).transpose()?;
        // Another process may be sieving around these very bytes, and would write back what it has read of them.
        let guard =
            |part: Region<'_>| (self.sieves_writes && !atomic).then(|| self.lock(part.span(), true)).transpose();
        if data.address().is_some() && region.is_solid() {
            return guard(region).and_then(|_held| self.write(region.offset_of(0), data));
        }
        region.windows().try_for_each(|window| {
            let _held = guard(window)?;
            self.write_window(window, &data.slice(window.start - region.start, window.len))
        })
    }

    fn write_window(&self, window: Region<'_>, data: &Buffer) -> Result<()> {
        if self.sieves_writes && window.is_worth_sieving(2) {
            let span = window.span();
            let stage = Buffer::scratch(span.clone().count())?;
            self.read_padded(span.start, &stage)?;
            data.copy_to(&stage.pieces(&window.runs(span.start)));
            return self.write(span.start, &stage);
        }
        let row = crate::reduction::packed(data)?;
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
