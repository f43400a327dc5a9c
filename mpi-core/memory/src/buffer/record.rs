//! The library's own values in a buffer. All hosts are little-endian, so they travel as they lie in memory.

use mpi_base::Result;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::Buffer;

/// A value with no padding, for which any bytes will do.
pub trait Record: FromBytes + IntoBytes + Immutable + Copy + Send + Sync {}

impl<T: FromBytes + IntoBytes + Immutable + Copy + Send + Sync> Record for T {}

impl Buffer {
    /// New memory that holds a value or a slice.
    pub fn holding(value: &(impl IntoBytes + Immutable + ?Sized)) -> Result<Self> {
        let copy = Self::scratch(size_of_val(value))?;
        copy.write(value.as_bytes());
        Ok(copy)
    }

    /// Sets one record of an array.
    #[inline]
    pub fn store<T: Record>(&self, index: usize, record: T) {
        self.write_at(index * size_of::<T>(), record.as_bytes());
    }

    /// One record of an array.
    #[inline]
    pub fn load<T: Record>(&self, index: usize) -> T {
        let mut record = T::new_zeroed();
        self.read_at(index * size_of::<T>(), record.as_mut_bytes());
        record
    }

    /// All the whole records that it holds.
    pub fn records<T: Record>(&self) -> Vec<T> {
        let mut records = vec![T::new_zeroed(); self.len() / size_of::<T>()];
        self.read(records.as_mut_bytes());
        records
    }
}
