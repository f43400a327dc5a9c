//! Typed files.

pub(crate) mod access;
pub(crate) mod part;

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::path::Path;
use std::sync::Arc;

use mpi_base::{Result, error};
use mpi_chapters::file::{self, AccessMode, View};
use mpi_memory::{Datatype, Recipe};
use part::{Part, signed};

use crate::call::call;
use crate::communicator::Communicator;
use crate::data::message::Message;
use crate::group::Group;
use crate::info::Info;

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

/// A file of items that the ranks of a communicator have opened together. Each is stored as it travels: its fields in
/// the order of their declaration, with no padding, in this machine's byte order.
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
/// One thread has it at a time, since its collectives must not overlap:
///
/// ```compile_fail,E0277
/// let file = mpi_core::world()?.open_file::<u8>("data", mpi_core::OpenMode::Read)?;
/// std::thread::scope(|threads| drop(threads.spawn(|| file.sync())));
/// # Ok::<(), mpi_core::Error>(())
/// ```
///
/// A position counts the items that this rank sees. Dropping a file neither waits for the other ranks nor puts its
/// data on the disk; [`close`](Self::close) does.
#[doc(alias = "MPI_File")]
pub struct File<'job, T> {
    inner: Arc<file::File>,
    mode: OpenMode,
    /// That of an item as it is stored.
    stored: Arc<Datatype>,
    item: PhantomData<(&'job (), Cell<T>)>,
}

/// The dot keeps the start of a relative path from being taken for the name of a file system.
fn name_of(path: &Path) -> Vec<u8> {
    Path::new(".").join(path).into_os_string().into_encoded_bytes()
}

/// # Files
impl<'job> Communicator<'job> {
    /// Opens a file, of which each rank sees the whole. All ranks call it, and it fails on all or on none.
    #[doc(alias = "MPI_File_open")]
    #[track_caller]
    pub fn open_file<T: Message>(&self, path: impl AsRef<Path>, mode: OpenMode) -> Result<File<'job, T>> {
        self.open_file_with(path, mode, &Info::new())
    }

    /// The same, with hints.
    #[track_caller]
    pub fn open_file_with<T: Message>(
        &self,
        path: impl AsRef<Path>,
        mode: OpenMode,
        hints: &Info,
    ) -> Result<File<'job, T>> {
        let access = AccessMode {
            read_only: mode == OpenMode::Read,
            read_write: mode != OpenMode::Read,
            create: matches!(mode, OpenMode::Create | OpenMode::CreateNew),
            exclusive: mode == OpenMode::CreateNew,
            ..AccessMode::default()
        };
        let name = name_of(path.as_ref());
        self.collectively("open_file", || {
            let stored = Datatype::derived(T::LAYOUT.packed_map()?, Recipe::default());
            let inner = file::File::open(&self.inner, Ok((&name, access, hints.untyped())))?;
            let mut file = File { inner, mode, stored, item: PhantomData };
            file.set_view(0, Part::Whole).map(|()| file)
        })
    }

    /// Deletes a file. One rank calls it.
    #[doc(alias = "MPI_File_delete")]
    #[track_caller]
    pub fn delete_file(&self, path: impl AsRef<Path>) -> Result<()> {
        let name = name_of(path.as_ref());
        call("delete_file", || file::File::delete(&name))
    }
}

fn size_argument(size: u64) -> Result<i64> {
    size.try_into().map_err(|_| error!(Arg, "no file can have {size} bytes"))
}

impl<T: Message> File<'_, T> {
    /// Sets which items this rank sees, after a header of so many bytes, and moves both pointers to the first. All ranks
    /// call it.
    #[doc(alias = "MPI_File_set_view")]
    #[track_caller]
    pub fn set_view(&mut self, header: u64, part: Part<'_>) -> Result<()> {
        call("set_view", || {
            let group = self.inner.group();
            let map = part.map(&self.stored.map, group.rank().unwrap_or(0), group.size());
            let view = map.map(|map| View::native(self.stored.clone(), Datatype::derived(map, Recipe::default())));
            self.inner.set_view(Some(signed(header)), view.map(|view| (view, Default::default())))
        })
    }

    /// The bytes before its view.
    #[doc(alias = "MPI_File_get_view")]
    pub fn header(&self) -> u64 {
        self.inner.view().displacement as u64
    }

    /// At which byte of the file the item at a position begins.
    #[doc(alias = "MPI_File_get_byte_offset")]
    #[track_caller]
    pub fn byte_offset(&self, position: u64) -> Result<u64> {
        call("byte_offset", || self.inner.view().byte_offset(signed(position)).map(|offset| offset as u64))
    }

    /// How it was opened.
    #[doc(alias = "MPI_File_get_amode")]
    pub fn mode(&self) -> OpenMode {
        self.mode
    }

    /// Its ranks.
    #[doc(alias = "MPI_File_get_group")]
    pub fn group(&self) -> Group {
        Group(self.inner.group().clone())
    }

    /// The hints in use.
    #[doc(alias = "MPI_File_get_info")]
    pub fn hints(&self) -> Info {
        Info::of(&self.inner.hints())
    }

    /// Takes on the hints that it knows among these. All ranks call it.
    #[doc(alias = "MPI_File_set_info")]
    pub fn set_hints(&self, hints: &Info) {
        self.inner.set_hints(&hints.untyped());
    }

    /// Whether each access is atomic.
    #[doc(alias = "MPI_File_get_atomicity")]
    pub fn is_atomic(&self) -> bool {
        self.inner.is_atomic()
    }

    /// Makes each access atomic, or not. All ranks call it.
    #[doc(alias = "MPI_File_set_atomicity")]
    #[track_caller]
    pub fn set_atomic(&self, atomic: bool) -> Result<()> {
        call("set_atomic", || self.inner.set_atomic(atomic))
    }

    /// The size of the file in bytes.
    #[doc(alias = "MPI_File_get_size")]
    #[track_caller]
    pub fn size(&self) -> Result<u64> {
        call("size", || self.inner.size().map(|size| size as u64))
    }

    /// Cuts the file off at so many bytes, or extends it. All ranks call it.
    #[doc(alias = "MPI_File_set_size")]
    #[track_caller]
    pub fn set_size(&self, size: u64) -> Result<()> {
        call("set_size", || self.inner.set_size(size_argument(size)?))
    }

    /// Reserves room on the disk for its first so many bytes. All ranks call it.
    #[doc(alias = "MPI_File_preallocate")]
    #[track_caller]
    pub fn preallocate(&self, size: u64) -> Result<()> {
        call("preallocate", || self.inner.preallocate(size_argument(size)?))
    }

    /// Puts what the ranks have written on the disk, and lets each see it. All ranks call it.
    #[doc(alias = "MPI_File_sync")]
    #[track_caller]
    pub fn sync(&self) -> Result<()> {
        call("sync", || self.inner.sync())
    }

    /// Puts the data on the disk, and closes the file. All ranks call it.
    #[doc(alias = "MPI_File_close")]
    #[track_caller]
    pub fn close(self) -> Result<()> {
        call("close", || self.inner.close())
    }
}

impl<T> fmt::Debug for File<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("File").field("ranks", &self.inner.group().size()).finish_non_exhaustive()
    }
}
