//! The socket on which the leaders of two groups introduce them. The process makes progress while it waits there.

use std::ops::ControlFlow::{Break, Continue};
use std::os::fd::OwnedFd;
use std::sync::Arc;

use mpi_base::{Error, ErrorClass, Result};
use mpi_engine::wait;
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, recv, send};

/// Sets the messages of a call apart from other data on a socket that the user has made.
const MAGIC: u32 = u32::from_le_bytes([b'k', b'l', 0, mpi_fabric::transport::WIRE_VERSION]);
const HEAD: usize = 8;

pub(super) struct Call {
    pub socket: Arc<OwnedFd>,
    /// That of its errors.
    pub class: ErrorClass,
}

impl Call {
    /// Sends some bytes, and gets the other leader's. It reads nothing beyond them.
    pub fn swap(&self, bytes: &[u8]) -> Result<Vec<u8>> {
        self.swap_beside(bytes, &|| {})
    }

    /// As [`swap`](Self::swap), and calls `meanwhile` every so often.
    pub fn swap_beside(&self, bytes: &[u8], meanwhile: &dyn Fn()) -> Result<Vec<u8>> {
        let output = [[MAGIC, bytes.len() as u32].map(u32::to_le_bytes).as_flattened(), bytes].concat();
        let (mut unsent, mut input, mut wanted) = (&output[..], Vec::new(), HEAD);
        let mut step = || -> Result<bool, Errno> {
            if !unsent.is_empty() {
                match send(&self.socket, unsent, SendFlags::DONTWAIT | SendFlags::NOSIGNAL) {
                    Err(Errno::AGAIN | Errno::INTR) => {}
                    sent => unsent = &unsent[sent?..],
                }
            }
            while input.len() < wanted {
                let mut piece = [0; 4096];
                let room = piece.len().min(wanted - input.len());
                match recv(&self.socket, &mut piece[..room], RecvFlags::DONTWAIT) {
                    Err(Errno::AGAIN | Errno::INTR) => return Ok(false),
                    Ok((0, _)) => return Err(Errno::CONNRESET),
                    got => input.extend(&piece[..got?.0]),
                }
                if let &[magic, len] = input.as_chunks().0
                    && input.len() == HEAD
                {
                    (u32::from_le_bytes(magic) == MAGIC).then_some(()).ok_or(Errno::PROTO)?;
                    wanted += u32::from_le_bytes(len) as usize;
                }
            }
            Ok(unsent.is_empty())
        };
        let swapped = wait::beside(|| match step() {
            Ok(false) => {
                meanwhile();
                Continue(vec![self.socket.clone()])
            }
            end => Break(end),
        });
        swapped.map(|_| input.split_off(HEAD)).map_err(|errno| {
            Error::lazily(self.class, || match errno {
                Errno::PROTO => "the other side is not this version of Keel MPI".into(),
                _ => format!("the other side has hung up, as by closing its port: {errno}"),
            })
        })
    }
}
