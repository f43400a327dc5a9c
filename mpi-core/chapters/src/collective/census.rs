//! How the ranks of a collective call learn a few of each other's numbers.

use mpi_base::Result;
use mpi_memory::buffer::Buffer;
use mpi_memory::datatype::Basic;
use mpi_memory::reduction::{Builtin, Reducer};

use super::algorithm::allgather::allgather;
use super::team::Team;
use super::{Blocks, Collective};
use crate::communicator::Communicator;

/// An integer that goes between processes, with its low byte first.
pub(crate) trait Word: Copy {
    fn store(self, buffer: &Buffer, index: usize);
    fn load(buffer: &Buffer, index: usize) -> Self;
}

macro_rules! words {
    ($($type:ty)*) => {$(
        impl Word for $type {
            #[inline]
            fn store(self, buffer: &Buffer, index: usize) {
                buffer.write_at(index * size_of::<Self>(), &self.to_le_bytes());
            }

            #[inline]
            fn load(buffer: &Buffer, index: usize) -> Self {
                let mut bytes = [0; size_of::<Self>()];
                buffer.read_at(index * size_of::<Self>(), &mut bytes);
                Self::from_le_bytes(bytes)
            }
        }
    )*};
}
words!(u32 i64);

/// New memory that holds the words.
pub(crate) fn encode<W: Word>(words: &[W]) -> Result<Buffer> {
    let buffer = Buffer::scratch(size_of_val(words))?;
    words.iter().enumerate().for_each(|(index, word)| word.store(&buffer, index));
    Ok(buffer)
}

/// The whole records of `N` words that a buffer holds.
pub(crate) fn decode<W: Word, const N: usize>(buffer: &Buffer) -> Vec<[W; N]> {
    let record = |index| std::array::from_fn(|word| W::load(buffer, index * N + word));
    (0..buffer.len() / size_of::<[W; N]>()).map(record).collect()
}

/// Room for a record from each rank, with this rank's in its place.
fn roll<W: Word, const N: usize>(own: [W; N], rank: usize, size: usize) -> Result<Buffer> {
    let all = Buffer::scratch(size_of_val(&own) * size)?;
    own.into_iter().enumerate().for_each(|(index, word)| word.store(&all, rank * N + index));
    Ok(all)
}

/// The record that each rank gives.
pub(crate) async fn gather_in<W: Word, const N: usize>(team: &impl Team, own: [W; N]) -> Result<Vec<[W; N]>> {
    let all = roll(own, team.rank(), team.size())?;
    allgather(team, None, &Blocks::even(all.clone(), team.size())).await?;
    Ok(decode(&all))
}

/// As [`gather_in`], for a blocking call on an intracommunicator.
pub(crate) fn gather<W: Word, const N: usize>(comm: &Communicator, own: [W; N]) -> Result<Vec<[W; N]>> {
    let all = roll(own, comm.rank(), comm.size())?;
    comm.run(Collective::Allgather { send: None, receive: Blocks::even(all.clone(), comm.size()) })?;
    Ok(decode(&all))
}

/// Whether any rank of an intracommunicator gives true.
pub(crate) fn is_true_anywhere(comm: &Communicator, own: bool) -> Result<bool> {
    let (any, reducer) = (encode(&[u32::from(own)])?, Reducer::builtin(Builtin::Max, Basic::Uint32)?);
    comm.run(Collective::Allreduce { send: None, receive: any.clone(), reducer })?;
    Ok(u32::load(&any, 0) != 0)
}
