//! One process's descriptor of a file, and the system calls on it.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use mpi_base::{Error, ErrorClass, Guarded, Info, Result, open_files};
use mpi_memory::Buffer;
use rustix::fs::{self, AtFlags, FallocateFlags, FileType, Mode, OFlags};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Resource, getrlimit};

use super::striping::{DELAY_OBJECTS, LUSTRE, Striping};
use super::{AccessMode, hints};

/// The `statfs` types whose locks are the kernel's own, and so cheap: ext4, XFS, Btrfs, tmpfs, overlayfs, ZFS, F2FS.
const LOCAL: [u32; 7] = [0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994, 0x794c_7630, 0x2fc1_2fc1, 0xf2f5_2010];
const NFS: u32 = 0x6969;
const SIEVING: &str = "romio_ds_write";

pub(super) struct Storage {
    descriptor: OwnedFd,
    name: PathBuf,
    /// A pipe or a terminal, which takes no offsets.
    is_stream: bool,
    pub is_regular: bool,
    /// Whether every access takes a lock. That is what makes an NFS client write out its cache, and drop it.
    pub always_locks: bool,
    pub is_local: bool,
    /// On Lustre.
    pub striping: Option<Striping>,
    /// Whether a write may read and write back the gaps between its pieces.
    pub sieves_writes: bool,
    /// Whether some process may do that, so that every write takes a lock.
    pub guards_writes: bool,
    /// Whether anything has changed since the last sync.
    dirty: AtomicBool,
    /// The folder of a file that may be new, until that is synced.
    folder: Guarded<Option<PathBuf>>,
    /// The kernel's locks do not keep the threads of one descriptor apart.
    pub threads: Guarded<()>,
}

/// Explains why a system call on a file failed.
#[cold]
fn failure(doing: &str, name: &Path, errno: Errno) -> Error {
    let (class, remedy) = match errno {
        Errno::NOENT => (ErrorClass::NoSuchFile, ""),
        Errno::EXIST => (ErrorClass::FileExists, "; delete it, or leave out MPI_MODE_EXCL"),
        Errno::ACCESS | Errno::PERM => (ErrorClass::Access, ""),
        Errno::ROFS => (ErrorClass::ReadOnly, ""),
        Errno::NOSPC => (ErrorClass::NoSpace, "; free some, or write elsewhere"),
        Errno::DQUOT => (ErrorClass::Quota, "; free some space, or write elsewhere"),
        Errno::NAMETOOLONG | Errno::NOTDIR | Errno::ISDIR | Errno::LOOP => (ErrorClass::BadFile, ""),
        Errno::BUSY | Errno::TXTBSY => (ErrorClass::FileInUse, ""),
        Errno::NOMEM => (ErrorClass::NoMem, ""),
        Errno::FBIG => (ErrorClass::Io, "; raise `ulimit -f`, or use a file system that takes larger files"),
        Errno::MFILE => (ErrorClass::Io, "; `ulimit -n` is at its hard limit, so raise `ulimit -Hn`"),
        Errno::NOLCK | Errno::NOSYS => (ErrorClass::Io, "; mount the file system with locks (on Lustre, `flock`)"),
        _ => (ErrorClass::Io, ""),
    };
    Error::lazily(class, || format!("cannot {doing} {}: {errno}{remedy}", name.display()))
}

pub(super) fn delete(path: &Path) -> Result<()> {
    fs::unlink(path).map_err(|errno| failure("delete", path, errno))
}

/// The size past which the kernel would end this process with SIGXFSZ.
fn size_limit() -> u64 {
    getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX)
}

impl AsFd for Storage {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }
}

impl Storage {
    /// Opens a file. Only the `first` rank to do so insists that it is new.
    pub fn open(path: &Path, mode: AccessMode, info: &Info, first: bool) -> Result<Self> {
        Self::open_in(fs::CWD, path, mode, info, first)
    }

    /// The same, for a path that counts from a folder.
    pub fn open_in(start: BorrowedFd<'_>, path: &Path, mode: AccessMode, info: &Info, first: bool) -> Result<Self> {
        let failed = |errno| failure("open", path, errno);
        let mut flags = OFlags::CLOEXEC | OFlags::NOCTTY;
        flags.set(OFlags::CREATE, mode.create);
        flags.set(OFlags::EXCL, mode.create && mode.exclusive && first);
        let asked = Striping::asked(info).filter(|_| mode.create && first);
        flags |= asked.map_or(OFlags::empty(), |_| DELAY_OBJECTS);
        let permissions = hints::text(info, "file_perm").and_then(|text| u32::from_str_radix(text, 8).ok());
        let permissions = Mode::from_bits_truncate(permissions.unwrap_or(0o666));
        let _prepared = open_files::prepare();
        let open = |direction| retry_on_intr(|| fs::openat(start, path, flags | direction, permissions));
        let (descriptor, is_readable) = match mode {
            AccessMode { read_only: true, .. } => (open(OFlags::RDONLY), true),
            AccessMode { sequential: true, .. } => (open(OFlags::WRONLY), false),
            // Sieving reads, even for a user who does not.
            _ => match open(OFlags::RDWR) {
                Err(Errno::ACCESS) if mode.write_only => (open(OFlags::WRONLY), false),
                opened => (opened, true),
            },
        };
        let descriptor = descriptor.map_err(failed)?;
        let kind = FileType::from_raw_mode(fs::fstat(&descriptor).map_err(failed)?.st_mode);
        if kind == FileType::Directory {
            return Err(failed(Errno::ISDIR));
        }
        let system = fs::fstatfs(&descriptor).map_or(0, |found| found.f_type as u32);
        if asked.is_some_and(|asked| !asked.apply(descriptor.as_fd())) && system == LUSTRE {
            // If the file is new, this gives it the layout of its folder.
            _ = fs::openat(start, path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty());
        }
        let is_local = LOCAL.contains(&system);
        let folder = std::path::absolute(path).ok().and_then(|path| path.parent().map(Path::to_owned));
        let mut storage = Self {
            is_stream: fs::tell(&descriptor) == Err(Errno::SPIPE),
            striping: (system == LUSTRE).then(|| Striping::of(descriptor.as_fd())).flatten(),
            descriptor,
            name: path.into(),
            is_regular: kind == FileType::RegularFile,
            always_locks: false,
            is_local,
            sieves_writes: false,
            guards_writes: false,
            dirty: AtomicBool::new(false),
            folder: Guarded::new(folder.filter(|_| mode.create && first)),
            threads: Guarded::default(),
        };
        let has_locks = storage.is_regular && storage.require_locks().is_ok();
        storage.always_locks = has_locks && system == NFS;
        let wanted = hints::switch(info, SIEVING).flatten().unwrap_or(is_local);
        storage.sieves_writes = wanted && is_readable && has_locks;
        storage.guards_writes = (wanted || is_local) && is_readable && has_locks;
        Ok(storage)
    }

    /// Adds the hints that were settled when the file was opened.
    pub fn describe(&self, info: &mut Info) {
        info.set(SIEVING, hints::switch_name(Some(self.sieves_writes)));
        if let Some(Striping { unit, factor, .. }) = self.striping {
            info.set("striping_unit", unit.to_string());
            info.set("striping_factor", factor.to_string());
        }
        info.set("filename", self.name.as_os_str().as_encoded_bytes());
    }

    pub fn failed(&self, doing: &str) -> impl Fn(Errno) -> Error {
        move |errno| failure(doing, &self.name, errno)
    }

    pub fn size(&self) -> Result<i64> {
        let status = fs::fstat(&self.descriptor).map_err(self.failed("find the size of"))?;
        if FileType::from_raw_mode(status.st_mode) != FileType::BlockDevice {
            return Ok(status.st_size);
        }
        Ok(fs::seek(&self.descriptor, fs::SeekFrom::End(0)).map_err(self.failed("find the size of"))? as i64)
    }

    pub fn set_size(&self, size: i64) -> Result<()> {
        self.resize(size, "resize", || fs::ftruncate(&self.descriptor, size as u64))
    }

    pub fn preallocate(&self, size: i64) -> Result<()> {
        let mut is_supported = true;
        self.resize(size, "reserve room for", || {
            match fs::fallocate(&self.descriptor, FallocateFlags::empty(), 0, size as u64) {
                Err(Errno::INVAL) if size == 0 => {}
                Err(Errno::OPNOTSUPP) => is_supported = false,
                result => result?,
            }
            Ok(())
        })?;
        if is_supported { Ok(()) } else { self.rewrite(size) }
    }

    /// Makes the file system find room for the first `size` bytes by writing them, as they are.
    fn rewrite(&self, size: i64) -> Result<()> {
        let stage = Buffer::scratch(size.min(4 << 20) as usize)?;
        (0..size).step_by(stage.len()).try_for_each(|at| {
            let part = stage.slice(0, stage.len().min((size - at) as usize));
            self.read_padded(at, &part).and_then(|()| self.write(at, &part))
        })
    }

    fn resize(&self, size: i64, doing: &str, call: impl FnMut() -> rustix::io::Result<()>) -> Result<()> {
        if size as u64 > size_limit() && size > self.size()? {
            return Err(self.failed(doing)(Errno::FBIG));
        }
        self.dirty.store(true, Relaxed);
        retry_on_intr(call).map_err(self.failed(doing))
    }

    /// Fills a contiguous buffer, as far as the file goes. Gives how far that is.
    pub fn read(&self, offset: i64, block: &Buffer) -> Result<usize> {
        let mut done = 0;
        while done < block.len() {
            let at = (!self.is_stream).then_some(offset + done as i64);
            let rest = block.slice(done, block.len() - done);
            match retry_on_intr(|| rest.read_from(self.descriptor.as_fd(), at)).map_err(self.failed("read"))? {
                0 => break,
                len => done += len,
            }
        }
        Ok(done)
    }

    /// Fills a contiguous buffer, with zeros past the end of the file.
    pub fn read_padded(&self, offset: i64, block: &Buffer) -> Result<()> {
        self.read(offset, block).map(|len| block.slice(len, block.len() - len).zero())
    }

    /// Writes the whole of a contiguous buffer.
    pub fn write(&self, offset: i64, block: &Buffer) -> Result<()> {
        let (mut done, limit) = (0, if self.is_regular { size_limit() } else { u64::MAX });
        while done < block.len() {
            let (at, rest) = (offset + done as i64, block.slice(done, block.len() - done));
            let write = || rest.write_to(self.descriptor.as_fd(), (!self.is_stream).then_some(at));
            let written = if at as u64 >= limit { Err(Errno::FBIG) } else { retry_on_intr(write) };
            self.dirty.store(true, Relaxed);
            done +=
                written.and_then(|len| if len > 0 { Ok(len) } else { Err(Errno::IO) }).map_err(self.failed("write"))?;
        }
        Ok(())
    }

    /// Puts this process's changes on the disk.
    pub fn sync(&self) -> Result<()> {
        if !self.dirty.swap(false, Relaxed) {
            return self.sync_folder();
        }
        match retry_on_intr(|| fs::fdatasync(&self.descriptor)) {
            // A device or a pipe has no disk.
            Ok(()) | Err(Errno::INVAL) => self.sync_folder(),
            Err(errno) => Err(self.failed("flush")(errno)),
        }
    }

    /// A new file is found after a crash only if its name is on the disk too.
    fn sync_folder(&self) -> Result<()> {
        let Some(folder) = self.folder.lock().take() else { return Ok(()) };
        // A user may write in a folder that cannot be read, and not every file system syncs folders.
        let Ok(folder) = fs::open(folder, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()) else { return Ok(()) };
        match retry_on_intr(|| fs::fsync(&folder)) {
            Err(errno @ (Errno::IO | Errno::NOSPC | Errno::DQUOT)) => Err(self.failed("flush the folder of")(errno)),
            _ => Ok(()),
        }
    }

    /// Makes an NFS client ask for the size of the file again.
    pub fn revalidate(&self) {
        if self.always_locks && matches!(self.lock_unless_barred(0..i64::MAX, false), Ok(None)) {
            _ = self.empty_cache();
        }
    }

    /// Does for an NFS client's cache what a lock would.
    pub fn empty_cache(&self) -> Result<()> {
        retry_on_intr(|| fs::fdatasync(&self.descriptor)).map_err(self.failed("flush"))?;
        fs::fadvise(&self.descriptor, 0, None, fs::Advice::DontNeed).map_err(self.failed("flush"))
    }

    /// Whether a path that counts from a folder leads to this very file.
    pub fn is_at(&self, start: BorrowedFd<'_>, path: &Path) -> rustix::io::Result<bool> {
        let (own, found) = (fs::fstat(&self.descriptor)?, fs::statat(start, path, AtFlags::empty())?);
        Ok((own.st_dev, own.st_ino) == (found.st_dev, found.st_ino))
    }
}
