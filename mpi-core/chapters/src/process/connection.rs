//! The socket on which the leaders of two groups introduce them. The process makes progress while it waits there.

use std::ops::ControlFlow::{Break, Continue};
use std::os::fd::OwnedFd;
use std::sync::Arc;

use mpi_base::{Error, ErrorClass, Result};
use mpi_engine::wait;
use mpi_fabric::transport::socket::stream::Stream;
use mpi_fabric::transport::{WIRE_VERSION, framing};
use mpi_memory::Lent;
use rustix::io::Errno;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Sets the leaders' frames apart from other data on a socket that the user has made.
const MAGIC: [u8; 4] = [b'k', b'l', 0, WIRE_VERSION];

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Prefix {
    magic: [u8; 4],
    len: u32,
}

impl framing::Prefix for Prefix {
    fn payload_len(&self) -> Option<usize> {
        (self.magic == MAGIC).then_some(self.len as usize)
    }
}

pub(super) struct Connection {
    pub socket: Arc<OwnedFd>,
    /// That of its errors.
    pub class: ErrorClass,
}

impl Connection {
    /// Sends some bytes, and gets the other leader's. It reads nothing beyond them.
    pub fn swap(&self, bytes: &[u8]) -> Result<Vec<u8>> {
        self.swap_beside(bytes, &|| Ok(()))
    }

    /// As [`swap`](Self::swap), and calls `meanwhile` every so often. It gives up if that fails.
    pub fn swap_beside(&self, bytes: &[u8], meanwhile: &dyn Fn() -> Result<()>) -> Result<Vec<u8>> {
        let mut stream = Stream::new(self.socket.clone());
        stream.write(Prefix { magic: MAGIC, len: bytes.len() as u32 }, Lent::new(bytes).source());
        let mut answer = None;
        let broken = |errno| {
            Error::lazily(self.class, || match errno {
                Errno::PROTO => "the other side is not this version of Keel MPI".into(),
                _ => format!("the other side has hung up, as by closing its port: {errno}"),
            })
        };
        wait::beside(|| {
            if stream.has_backlog() {
                stream.flush();
            }
            if answer.is_none() {
                stream.fill_one_frame();
                answer = stream.next_frame().map(|(_, payload)| payload.to_vec());
            }
            if let Some(errno) = stream.write_error.or(stream.read_error) {
                return Break(Err(broken(errno)));
            }
            if let Some(answer) = answer.take_if(|_| !stream.has_backlog()) {
                return Break(Ok(answer));
            }
            meanwhile().map_or_else(|error| Break(Err(error)), |()| Continue(vec![self.socket.clone()]))
        })
    }
}
