//! The addresses of regions that have closed.
//!
//! A transfer that began before its region closed may go on, and no provider tells when it has ended. So the addresses
//! stay mapped until the domain closes, and only ever serve another region, whose bytes may change at any moment
//! anyway. They do that only after many later regions of their size have closed too.

use std::collections::{HashMap, VecDeque};

use super::Storage;
use crate::{Error, Result};

const SMALLEST: usize = 4096;
/// The addresses of each size that rest, in bytes, as far as the next two allow.
const RESTING_BYTES: usize = 256 << 20;
const FEWEST_RESTING: usize = 4;
const MOST_RESTING: usize = 1024;

/// By size, oldest first.
#[derive(Debug, Default)]
pub(crate) struct Retired(HashMap<usize, VecDeque<Storage>>);

impl Retired {
    /// Zeroed pages for a region of `len` bytes. There are eight sizes to each power of two.
    pub(crate) fn take(&mut self, len: usize) -> Result<Storage> {
        let step = (1 << len.max(1).ilog2() >> 3).max(SMALLEST);
        let size = len.max(1).checked_next_multiple_of(step).ok_or(Error::OutOfMemory(len))?;
        let resting = (RESTING_BYTES / size).clamp(FEWEST_RESTING, MOST_RESTING);
        match self.0.get_mut(&size).filter(|ranges| ranges.len() > resting).and_then(VecDeque::pop_front) {
            Some(mut storage) => {
                storage.zero();
                Ok(storage)
            }
            None => Storage::pages(size),
        }
    }

    pub(crate) fn give_back(&mut self, storage: Storage) {
        storage.discard();
        self.0.entry(storage.size()).or_default().push_back(storage);
    }
}
