//! Passes a memory file to other processes of the same user on this host.
//!
//! They open it through `/proc`. Where that is denied, they ask for it over a Unix socket with an abstract name.

use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use mpi_base::system::{is_readable, is_same_user, random};
use mpi_base::{Result, error, open_files};
use rustix::fs::{self, Mode, OFlags};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use rustix::process::getpid;
use zerocopy::{FromBytes, IntoBytes};

use super::segment::failure;

/// What another process needs to get at a memory file: process id, descriptor, device, inode and a random cookie.
#[derive(Clone, Copy)]
pub struct Name(pub(crate) [u64; 5]);

/// A memory file that is on offer.
pub struct Offer {
    /// What other processes open it by.
    pub name: Name,
    file: OwnedFd,
    listener: OwnedFd,
}

fn socket() -> Result<OwnedFd, Errno> {
    let _prepared = open_files::prepare();
    net::socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)
}

impl Offer {
    /// Offers the file. `takers` is how many processes may ask for it at once.
    pub fn new(file: OwnedFd, takers: usize) -> Result<Self> {
        let listen = || {
            let (name, listener) = (Name::of(&file)?, socket()?);
            net::bind(&listener, &name.address()?)?;
            net::listen(&listener, takers.try_into().unwrap_or(i32::MAX))?;
            Ok((name, listener))
        };
        let (name, listener) = listen().map_err(|errno| failure("offer shared memory", errno))?;
        Ok(Self { name, file, listener })
    }

    /// Sends the file to each process of this user that calls, until `done`. A [knock](Name::knock) has it look again.
    pub fn serve_until(&self, done: impl Fn() -> bool) -> Result<()> {
        // Not every change comes with a knock: none can come from another network namespace.
        const PATIENCE: std::time::Duration = std::time::Duration::from_millis(5);
        while !done() {
            if is_readable(&[&self.listener], PATIENCE) {
                self.serve_one().map_err(|errno| failure("hand over shared memory", errno))?;
            }
        }
        Ok(())
    }

    fn serve_one(&self) -> Result<(), Errno> {
        let _prepared = open_files::prepare();
        let caller = retry_on_intr(|| net::accept_with(&self.listener, SocketFlags::CLOEXEC))?;
        if is_same_user(&caller) {
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
            let (mut control, files) = (SendAncillaryBuffer::new(&mut space), [self.file.as_fd()]);
            control.push(SendAncillaryMessage::ScmRights(&files));
            // A caller that only knocks has hung up; any other finds out by itself.
            _ = retry_on_intr(|| net::sendmsg(&caller, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL));
        }
        Ok(())
    }
}

impl Name {
    /// The length of its bytes.
    pub const BYTES: usize = size_of::<Self>();

    pub(crate) fn of(file: &OwnedFd) -> Result<Self, Errno> {
        let (stat, pid) = (fs::fstat(file)?, getpid().as_raw_pid() as u64);
        let cookie = random().map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::IO))?;
        Ok(Self([pid, file.as_raw_fd() as u64, stat.st_dev, stat.st_ino, cookie]))
    }

    /// What travels to the other processes.
    pub fn to_bytes(self) -> Vec<u8> {
        self.0.as_bytes().into()
    }

    /// Reads that.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        FromBytes::read_from_bytes(bytes)
            .map(Self)
            .map_err(|_| error!(Other, "the ranks use different versions of Keel; give all the same one"))
    }

    fn address(self) -> Result<SocketAddrUnix, Errno> {
        SocketAddrUnix::new_abstract_name(format!("keel-{:016x}", self.0[4]).as_bytes())
    }

    fn connect(self) -> Result<OwnedFd, Errno> {
        let connection = socket()?;
        retry_on_intr(|| net::connect(&connection, &self.address()?))?;
        if is_same_user(&connection) { Ok(connection) } else { Err(Errno::ACCESS) }
    }

    /// Opens the file with no help from its owner, if that is allowed.
    pub fn open(self) -> Option<OwnedFd> {
        let [pid, descriptor, device, inode, _] = self.0;
        // In another PID namespace the path names some other file, which must not even be opened.
        let path = format!("/proc/{pid}/fd/{descriptor}");
        let _prepared = open_files::prepare();
        let is_it = |stat: fs::Stat| stat.st_dev == device && stat.st_ino == inode;
        fs::stat(&path).is_ok_and(is_it).then(|| fs::open(&path, OFlags::RDWR | OFlags::CLOEXEC, Mode::empty()).ok())?
    }

    /// Rouses the owner in [`Offer::serve_until`].
    pub fn knock(self) {
        _ = self.connect();
    }

    /// Gets the file from its owner, which must be in [`Offer::serve_until`].
    pub fn request(self) -> Result<OwnedFd> {
        let _prepared = open_files::prepare();
        let receive = || {
            let connection = self.connect()?;
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
            let mut control = RecvAncillaryBuffer::new(&mut space);
            let mut byte = [0];
            let mut data = [IoSliceMut::new(&mut byte)];
            retry_on_intr(|| net::recvmsg(&connection, &mut data, &mut control, RecvFlags::CMSG_CLOEXEC))?;
            match control.drain().next() {
                Some(RecvAncillaryMessage::ScmRights(mut files)) => files.next().ok_or(Errno::MFILE),
                _ => Err(Errno::MFILE),
            }
        };
        receive().map_err(|errno| match errno {
            Errno::CONNREFUSED | Errno::ACCESS => error!(
                Other,
                "cannot reach the shared memory of process {}, by /proc or by a socket ({errno}); \
                 run the ranks of a host as one user, in one PID namespace or one network namespace",
                self.0[0]
            ),
            _ => failure("receive shared memory", errno),
        })
    }
}
