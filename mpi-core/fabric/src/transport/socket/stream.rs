//! Frames on one stream socket. No call waits.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use mpi_memory::buffer::Source;
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{RecvFlags, SendFlags, recv, send};

use crate::transport::Header;

pub(super) const MOST_PAYLOAD: usize = 64 << 10;
const PREFIX: usize = 24;
const FIRST_INPUT: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A caller's first frame: the key and its job, then its rank.
    Hello,
    Packet,
    /// Whether the sender has too much unexpected data.
    Congestion,
    /// The sender leaves MPI.
    Goodbye,
    /// The sender has disconnected the last communicator that it shared with the receiver.
    Disconnected,
}

pub(super) struct Stream {
    socket: OwnedFd,
    input: Vec<u8>,
    unread: std::ops::Range<usize>,
    /// What the socket has had no room for.
    output: Vec<u8>,
    /// Whether nothing more will come.
    pub has_ended: bool,
}

impl AsFd for Stream {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl Stream {
    pub fn new(socket: OwnedFd) -> Self {
        Self { socket, input: vec![0; FIRST_INPUT], unread: 0..0, output: Vec::new(), has_ended: false }
    }

    pub fn has_backlog(&self) -> bool {
        !self.output.is_empty()
    }

    pub fn write(&mut self, kind: Kind, header: Header, payload: Source<'_>) {
        let first = payload.len as u64 | (kind as u64) << 32;
        self.output.extend([first, header[0], header[1]].map(u64::to_le_bytes).as_flattened());
        let start = self.output.len();
        self.output.resize(start + payload.len, 0);
        payload.read(&mut self.output[start..]);
        self.flush();
    }

    /// True if anything went.
    pub fn flush(&mut self) -> bool {
        let sent = match retry_on_intr(|| send(&self.socket, &self.output, SendFlags::DONTWAIT | SendFlags::NOSIGNAL)) {
            Ok(sent) => sent,
            Err(Errno::AGAIN) => 0,
            // What is left to read tells whether the peer has left or has died.
            Err(_) => self.output.len(),
        };
        self.output.drain(..sent).len() > 0
    }

    /// Reads what has come. Call it only once [`next`](Self::next) has given all that it has.
    pub fn fill(&mut self) {
        if self.unread.end == self.input.len() {
            self.input.resize(2 * (PREFIX + MOST_PAYLOAD), 0);
        }
        self.input.copy_within(self.unread.clone(), 0);
        self.unread = 0..self.unread.len();
        match retry_on_intr(|| recv(&self.socket, &mut self.input[self.unread.end..], RecvFlags::DONTWAIT)) {
            Ok((len @ 1.., _)) => self.unread.end += len,
            Err(Errno::AGAIN) => {}
            _ => self.has_ended = true,
        }
    }

    /// The next whole frame. One that no Keel process sends ends the stream.
    pub fn next(&mut self) -> Option<(Kind, Header, &[u8])> {
        let (prefix, rest) = self.input[self.unread.clone()].split_first_chunk::<PREFIX>()?;
        let [first, header @ ..] = [0, 1, 2].map(|word| u64::from_le_bytes(prefix.as_chunks().0[word]));
        let kind = [Kind::Hello, Kind::Packet, Kind::Congestion, Kind::Goodbye, Kind::Disconnected]
            .get((first >> 32) as usize);
        let len = first as u32 as usize;
        let Some(&kind) = kind.filter(|_| len <= MOST_PAYLOAD) else {
            self.has_ended = true;
            return None;
        };
        let payload = rest.get(..len)?;
        self.unread.start += PREFIX + len;
        Some((kind, header, payload))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::net::UnixStream;

    use proptest::prelude::*;

    use super::*;
    use mpi_memory::buffer::Lent;

    proptest! {
        #![proptest_config(crate::seeded::config(30))]

        #[test]
        fn frames_arrive_whole_and_in_order(lens in prop::collection::vec(prop_oneof![0..50usize, 0..=MOST_PAYLOAD], 1..20)) {
            let (mut sender, mut receiver) = UnixStream::pair().map(|(a, b)| (Stream::new(a.into()), Stream::new(b.into()))).unwrap();
            for &len in &lens {
                sender.write(Kind::Packet, [len as u64, 7], Lent::new(&vec![len as u8; len]).source());
            }
            for &len in &lens {
                loop {
                    if let Some(frame) = receiver.next() {
                        prop_assert_eq!(frame, (Kind::Packet, [len as u64, 7], &vec![len as u8; len][..]));
                        break;
                    }
                    sender.flush();
                    receiver.fill();
                    prop_assert!(!receiver.has_ended);
                }
            }
        }

        #[test]
        fn noise_ends_the_stream(noise in prop::collection::vec(any::<u8>(), PREFIX..200)) {
            let (mut stranger, socket) = UnixStream::pair().unwrap();
            stranger.write_all(&noise).unwrap();
            let mut stream = Stream::new(socket.into());
            stream.fill();
            prop_assert!(stream.next().is_none() && stream.has_ended);
        }
    }
}
