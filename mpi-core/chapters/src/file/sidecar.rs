//! A shared pointer in a hidden file, which ranks on several hosts move under a lock.

use std::ffi::OsStr;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use mpi_base::{Info, Result, open_files, system};
use mpi_memory::Buffer;
use rustix::fs::{self, Access, AtFlags, Mode, OFlags};

use super::AccessMode;
use super::storage::Storage;
use crate::collective::census::gather;
use crate::communicator::Communicator;

const WORD: usize = size_of::<i64>();

/// The hidden file is made when the pointer first moves, which in most programs is never.
pub(super) struct Sidecar {
    /// It stays the same folder if it is renamed.
    folder: OwnedFd,
    name: PathBuf,
    storage: OnceLock<Storage>,
    /// Whether this rank may have moved the pointer from 0.
    pub moved: AtomicBool,
}

/// The folder of a path with no symbolic link, and its inode, if the file is there and has room beside it.
fn folder_of(path: &Path, file: &Storage) -> Option<(OwnedFd, i64)> {
    let _prepared = open_files::prepare();
    let folder = fs::open(path.parent()?, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).ok()?;
    fs::accessat(&folder, ".", Access::WRITE_OK, AtFlags::empty()).ok()?;
    let has_file = file.is_at(folder.as_fd(), path.file_name()?.as_ref()).ok()?;
    // A container may mount the file alone, in a folder of its own.
    let is_mounted_apart = fs::fstatvfs(&folder).ok()?.f_fsid != fs::fstatvfs(file).ok()?.f_fsid;
    let inode = fs::fstat(&folder).ok()?.st_ino.cast_signed();
    (has_file && !is_mounted_apart).then_some((folder, inode))
}

impl Sidecar {
    /// A pointer at 0, if the ranks find one folder for it. All call it, and all get the same answer.
    ///
    /// They may have reached the file by links in different folders, so each first tries the real path of rank 0. Its
    /// own serves where its host mounts the file system elsewhere. Inodes are the same on all hosts; devices are not.
    pub fn new(comm: &Communicator, path: &Path, file: &Storage) -> Result<Option<Self>> {
        let own = std::fs::canonicalize(path).unwrap_or_default();
        let first = comm.tell(comm.role(0)?, || Ok(own.as_os_str().as_bytes().into()))?;
        let paths = [Path::new(OsStr::from_bytes(&first)), &own];
        let is_able = file.is_regular && file.require_locks().is_ok();
        let found = paths.into_iter().filter(|_| is_able).find_map(|path| folder_of(path, file));
        let inode = found.as_ref().map_or(0, |&(_, inode)| inode);
        // The process number stands in, if the kernel has no random bytes to give.
        let cookie = system::random().map_or(std::process::id().into(), u64::cast_signed);
        let ranks = gather(comm, [cookie, found.is_some().into(), inode])?;
        let is_common = ranks.iter().all(|&[_, is_found, each]| is_found == 1 && each == inode);
        let name = format!(".keel-pointer-{:016x}", ranks[0][0]).into();
        let (storage, moved) = (OnceLock::new(), false.into());
        Ok(found.filter(|_| is_common).map(|(folder, _)| Self { folder, name, storage, moved }))
    }

    /// Gives the old value.
    pub fn update(&self, change: impl FnOnce(i64) -> i64) -> Result<i64> {
        let storage = match self.storage.get() {
            Some(storage) => storage,
            None => {
                let mode = AccessMode { read_write: true, create: true, ..AccessMode::default() };
                let opened = Storage::open_in(self.folder.as_fd(), &self.name, mode, &Info::default(), false)?;
                self.storage.get_or_init(|| opened)
            }
        };
        let (word, _held) = (Buffer::scratch(WORD)?, storage.lock(0..WORD as i64, true)?);
        storage.read_padded(0, &word)?;
        let old = word.load(0);
        let new = change(old);
        if new != old {
            self.moved.store(true, Relaxed);
            storage.write(0, &Buffer::holding(&new)?)?;
        }
        Ok(old)
    }

    /// Every rank that has used the file tries, since a host may not yet see another's new file.
    pub fn delete(&self) {
        if self.storage.get().is_some() {
            _ = fs::unlinkat(&self.folder, &self.name, AtFlags::empty());
        }
    }
}
