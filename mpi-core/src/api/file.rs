//! Typed files.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::path::Path;
use std::sync::Arc;

use mpi_base::{Info, ensure, error};
use mpi_chapters::file::{self, AccessMode, Transfer, Values, View};
use mpi_memory::{Buffer, Datatype, Distribution, Order, Recipe, Section, Share, TypeMap};

use super::element::{Element, basic, lend};
use super::{Communicator, nothing};
use crate::Result;

/// How a file is opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OpenMode {
    /// To read. It must exist.
    Read,
    /// To read and write. It must exist.
    Update,
    /// To read and write. It is made if it does not exist, and keeps its content if it does.
    Create,
    /// To read and write. It must not exist.
    CreateNew,
}

/// The elements of a file that one rank sees. An array is in row-major order, and repeats to the end of the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Part<'a> {
    /// All of them.
    Whole,
    /// A box within an array.
    #[doc(alias = "MPI_Type_create_subarray")]
    Box {
        /// The lengths of the array.
        shape: &'a [usize],
        /// The indices of the box's first element.
        start: &'a [usize],
        /// The lengths of the box.
        size: &'a [usize],
    },
    /// The blocks of an array that fall to this rank, when they are dealt in turn to a grid of all ranks.
    #[doc(alias = "MPI_Type_create_darray")]
    Cyclic {
        /// The lengths of the array.
        shape: &'a [usize],
        /// The lengths of a block.
        block: &'a [usize],
        /// The lengths of the grid.
        grid: &'a [usize],
    },
}

/// A file of elements that the ranks of a communicator have opened together.
///
/// ```
/// use mpi_core::{OpenMode, Part};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("ranks");
/// mpi_core::run(|world| {
///     let mut file = world.open_file::<u32>(&path, OpenMode::Create)?;
///     // Each rank has one column of a table.
///     file.set_view(0, Part::Box { shape: &[3, world.size()], start: &[0, world.rank()], size: &[3, 1] })?;
///     file.write_at_all(0, &[10, 20, 30])?;
///     let mut rest = [0; 5];
///     assert_eq!(file.read_at(1, &mut rest)?, 2);
///     file.close()
/// })
/// .unwrap();
/// ```
///
/// A position counts the elements that this rank sees. Dropping a file neither waits for the other ranks nor puts its
/// data on the disk; [`close`](Self::close) does.
#[doc(alias = "MPI_File")]
pub struct File<'job, T> {
    inner: Arc<file::File>,
    element: PhantomData<(&'job (), Cell<T>)>,
}

fn signed(number: impl TryInto<i64>) -> i64 {
    // The core refuses this as too large, on all ranks together.
    number.try_into().unwrap_or(i64::MAX)
}

/// The three numbers of each dimension.
fn dimensions([first, second, third]: [&[usize]; 3]) -> Result<impl Iterator<Item = [i64; 3]>> {
    ensure!(first.len() == second.len() && first.len() == third.len(), Dims, "the slices of the part differ in length");
    Ok((0..first.len()).map(move |at| [first[at], second[at], third[at]].map(signed)))
}

impl Part<'_> {
    fn map(self, element: &TypeMap, rank: usize, ranks: usize) -> Result<TypeMap> {
        match self {
            Self::Whole => Ok(element.clone()),
            Self::Box { shape, start, size } => {
                let sections =
                    dimensions([shape, start, size])?.map(|[size, start, length]| Section { size, length, start });
                element.subarray(sections.collect(), Order::C)
            }
            Self::Cyclic { shape, block, grid } => {
                let share = |[size, block, processes]: [i64; 3]| Share {
                    size,
                    distribution: Distribution::Cyclic(Some(block)),
                    processes,
                };
                element.distributed(
                    signed(ranks),
                    signed(rank),
                    dimensions([shape, block, grid])?.map(share).collect(),
                    Order::C,
                )
            }
        }
    }
}

impl<'job> Communicator<'job> {
    /// Opens a file, of which each rank sees the whole. All ranks call it, and it fails on all or on none.
    #[doc(alias = "MPI_File_open")]
    pub fn open_file<T: Element>(&self, path: impl AsRef<Path>, mode: OpenMode) -> Result<File<'job, T>> {
        let mode = AccessMode {
            read_only: mode == OpenMode::Read,
            read_write: mode != OpenMode::Read,
            create: matches!(mode, OpenMode::Create | OpenMode::CreateNew),
            exclusive: mode == OpenMode::CreateNew,
            ..AccessMode::default()
        };
        // The dot keeps the start of a relative path from being taken for the name of a file system.
        let path = Path::new(".").join(path);
        let inner = file::File::open(&self.inner, Ok((path.as_os_str().as_encoded_bytes(), mode, Info::default())))?;
        let mut file = File { inner, element: PhantomData };
        file.set_view(0, Part::Whole).map(|()| file)
    }
}

impl<T: Element> File<'_, T> {
    /// Sets which elements this rank sees, after a header of so many bytes. All ranks call it.
    #[doc(alias = "MPI_File_set_view")]
    pub fn set_view(&mut self, header: u64, part: Part<'_>) -> Result<()> {
        let (element, group) = (Datatype::predefined(basic::<T>()), self.inner.group());
        let map = part.map(&element.map, group.rank().unwrap_or(0), group.size());
        let view = map.map(|map| View::native(element.clone(), Datatype::derived(map, Recipe::default())));
        self.inner.set_view(Some(signed(header)), view.map(|view| (view, Info::default())))
    }

    /// Gives the number of elements that have moved.
    fn transfer(&self, how: Transfer, buffer: Buffer) -> Result<usize> {
        // Only a user's representation looks at the origin.
        let values = Values { buffer, datatype: Datatype::predefined(basic::<T>()).clone(), origin: 0 };
        self.inner.transfer(how, Ok(values)).map(|status| status.bytes / size_of::<T>())
    }

    fn read(&self, how: Transfer, buffer: &mut [T]) -> Result<usize> {
        lend(nothing(), buffer, |_, buffer| self.transfer(how, buffer))
    }

    fn write(&self, how: Transfer, data: &[T]) -> Result<()> {
        lend(data, nothing(), |data, _| self.transfer(how, data)).map(drop)
    }

    /// Fills `buffer` from a position on, as far as the file goes. Gives the number of elements.
    #[doc(alias = "MPI_File_read_at")]
    pub fn read_at(&self, position: u64, buffer: &mut [T]) -> Result<usize> {
        self.read(Transfer::READ.at(signed(position)), buffer)
    }

    /// As [`read_at`](Self::read_at) on all ranks together, which merges their pieces into large reads.
    #[doc(alias = "MPI_File_read_at_all")]
    pub fn read_at_all(&self, position: u64, buffer: &mut [T]) -> Result<usize> {
        self.read(Transfer::READ.at(signed(position)).all(), buffer)
    }

    /// Writes all of `data` from a position on.
    #[doc(alias = "MPI_File_write_at")]
    pub fn write_at(&self, position: u64, data: &[T]) -> Result<()> {
        self.write(Transfer::WRITE.at(signed(position)), data)
    }

    /// As [`write_at`](Self::write_at) on all ranks together, which merges their pieces into large writes.
    #[doc(alias = "MPI_File_write_at_all")]
    pub fn write_at_all(&self, position: u64, data: &[T]) -> Result<()> {
        self.write(Transfer::WRITE.at(signed(position)).all(), data)
    }

    /// Writes the ranks' data in their order, after what the last such call wrote in this view. All ranks call it.
    #[doc(alias = "MPI_File_write_ordered")]
    pub fn write_ordered(&self, data: &[T]) -> Result<()> {
        self.write(Transfer::WRITE.shared().all(), data)
    }

    /// The size of the file in bytes.
    #[doc(alias = "MPI_File_get_size")]
    pub fn size(&self) -> Result<u64> {
        self.inner.size().map(|size| size as u64)
    }

    /// Cuts the file off at so many bytes, or extends it. All ranks call it.
    #[doc(alias = "MPI_File_set_size")]
    pub fn set_size(&self, size: u64) -> Result<()> {
        self.inner.set_size(size.try_into().map_err(|_| error!(Arg, "no file can have {size} bytes"))?)
    }

    /// Puts what the ranks have written on the disk, and lets each see it. All ranks call it.
    #[doc(alias = "MPI_File_sync")]
    pub fn sync(&self) -> Result<()> {
        self.inner.sync()
    }

    /// Puts the data on the disk, and closes the file. All ranks call it.
    #[doc(alias = "MPI_File_close")]
    pub fn close(self) -> Result<()> {
        self.inner.close()
    }
}

impl<T> fmt::Debug for File<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("File").field("ranks", &self.inner.group().size()).finish_non_exhaustive()
    }
}
