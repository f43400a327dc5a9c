//! Frames on one stream socket. No call waits.

use std::marker::PhantomData;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use mpi_memory::Source;
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{RecvFlags, SendFlags, recv, send};

use crate::transport::framing::{self, NoFrame, Prefix};

/// The room for input, until it has been full once.
const FIRST_INPUT: usize = 1024;
/// The least after that: enough for two of the longest packets.
const LATER_INPUT: usize = 129 << 10;

/// A socket that carries frames with the prefix `P`, and never blocks.
pub struct Stream<P> {
    socket: Arc<OwnedFd>,
    input: Vec<u8>,
    unread: Range<usize>,
    /// What the socket has had no room for.
    output: Vec<u8>,
    /// Why nothing more will come; `PROTO` after a frame that no Keel process sends.
    pub read_error: Option<Errno>,
    /// Why output has been dropped. What is left to read tells whether the peer has left or has died.
    pub write_error: Option<Errno>,
    prefix: PhantomData<P>,
}

impl<P> AsFd for Stream<P> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl<P: Prefix> Stream<P> {
    /// For a socket that is connected.
    pub fn new(socket: Arc<OwnedFd>) -> Self {
        let input = vec![0; FIRST_INPUT];
        Self {
            socket,
            input,
            unread: 0..0,
            output: Vec::new(),
            read_error: None,
            write_error: None,
            prefix: PhantomData,
        }
    }

    /// Whether any output waits for room.
    pub fn has_backlog(&self) -> bool {
        !self.output.is_empty()
    }

    /// Sends a frame, or keeps what there is no room for.
    pub fn write(&mut self, prefix: P, payload: Source<'_>) {
        debug_assert_eq!(prefix.payload_len(), Some(payload.len));
        self.output.extend(prefix.as_bytes());
        payload.append_to(&mut self.output);
        self.flush();
    }

    /// True if anything went.
    pub fn flush(&mut self) -> bool {
        let sent = match retry_on_intr(|| send(&self.socket, &self.output, SendFlags::DONTWAIT | SendFlags::NOSIGNAL)) {
            Ok(sent) => sent,
            Err(Errno::AGAIN) => 0,
            Err(errno) => {
                self.write_error = Some(errno);
                self.output.len()
            }
        };
        self.output.drain(..sent).len() > 0
    }

    /// Reads what has come, up to `most` bytes. True if that was any.
    pub fn fill(&mut self, most: usize) -> bool {
        let was_full = self.unread.end == self.input.len();
        if self.unread.start > 0 {
            self.input.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
        }
        if was_full {
            self.input.resize(LATER_INPUT.max(2 * self.unread.len()), 0);
        }
        let room = &mut self.input[self.unread.end..];
        let most = most.min(room.len());
        match retry_on_intr(|| recv(&self.socket, &mut room[..most], RecvFlags::DONTWAIT)) {
            Ok((0, _)) => self.read_error = Some(Errno::CONNRESET),
            Ok((len, _)) => {
                self.unread.end += len;
                return true;
            }
            Err(Errno::AGAIN) => {}
            Err(errno) => self.read_error = Some(errno),
        }
        false
    }

    /// As [`fill`](Self::fill), but reads nothing beyond the next frame.
    pub fn fill_one_frame(&mut self) {
        while let Err(NoFrame::Missing(len)) = framing::take::<P>(&mut &self.input[self.unread.clone()])
            && self.fill(len)
        {}
    }

    /// The next whole frame.
    pub fn next_frame(&mut self) -> Option<(P, &[u8])> {
        let mut unread = &self.input[self.unread.clone()];
        let frame = framing::take(&mut unread);
        self.unread.start = self.unread.end - unread.len();
        if let Err(NoFrame::Garbled) = frame {
            self.read_error = Some(Errno::PROTO);
        }
        frame.ok()
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::net::UnixStream;

    use proptest::prelude::*;

    use super::*;
    use crate::transport::socket::frame::{self, Kind, MOST_PAYLOAD};
    use mpi_memory::Lent;

    fn stream(socket: UnixStream) -> Stream<frame::Prefix> {
        Stream::new(Arc::new(socket.into()))
    }

    proptest! {
        #![proptest_config(crate::seeded::config(30))]

        #[test]
        fn frames_arrive_whole_and_in_order(lens in prop::collection::vec(prop_oneof![0..50usize, 0..=MOST_PAYLOAD], 1..20)) {
            let (mut sender, mut receiver) = UnixStream::pair().map(|(a, b)| (stream(a), stream(b))).unwrap();
            for &len in &lens {
                let prefix = frame::Prefix::new(Kind::Packet, [len as u64, 7], len);
                sender.write(prefix, Lent::new(&vec![len as u8; len]).source());
            }
            for &len in &lens {
                loop {
                    if let Some((prefix, payload)) = receiver.next_frame() {
                        prop_assert_eq!((prefix.kind(), prefix.header), (Some(Kind::Packet), [len as u64, 7]));
                        prop_assert_eq!(payload, vec![len as u8; len]);
                        break;
                    }
                    sender.flush();
                    receiver.fill(usize::MAX);
                    prop_assert!(receiver.read_error.is_none());
                }
            }
        }

        #[test]
        fn one_frame_leaves_what_follows_in_the_socket(len in 0..=MOST_PAYLOAD, after: [u8; 9]) {
            let (mut user, socket) = UnixStream::pair().unwrap();
            let (mut sender, mut receiver) = (stream(user.try_clone().unwrap()), stream(socket));
            sender.write(frame::Prefix::new(Kind::Packet, [0; 2], len), Lent::new(&vec![1; len]).source());
            user.write_all(&after).unwrap();
            receiver.fill_one_frame();
            prop_assert_eq!(receiver.next_frame().map(|(_, payload)| payload.len()), Some(len));
            let mut left = [0; 50];
            let (count, _) = recv(&receiver, &mut left, RecvFlags::DONTWAIT).unwrap();
            prop_assert_eq!(&left[..count], after);
        }

        #[test]
        fn noise_ends_the_stream(noise in prop::collection::vec(any::<u8>(), size_of::<frame::Prefix>()..200)) {
            let (mut stranger, socket) = UnixStream::pair().unwrap();
            stranger.write_all(&noise).unwrap();
            let mut stream = stream(socket);
            stream.fill(usize::MAX);
            prop_assert!(stream.next_frame().is_none() && stream.read_error == Some(Errno::PROTO));
        }
    }
}
