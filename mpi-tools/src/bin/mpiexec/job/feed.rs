//! Hands out standard input to the hosts whose ranks get a copy of it.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::mpsc;

use crate::input;
use crate::message::{Hosts, Order};
use crate::poller::Mailbox;

/// It is readable when there is a chunk to pass on.
pub struct Feed {
    /// Those with a rank that still reads.
    hosts: Vec<usize>,
    chunks: Mailbox<Vec<u8>>,
    /// Once the ranks run.
    ask: Option<mpsc::Sender<()>>,
    /// How many hosts have yet to take the last chunk.
    behind: usize,
}

impl Feed {
    pub fn new(hosts: Vec<usize>) -> io::Result<Self> {
        Ok(Self { hosts, chunks: Mailbox::new()?, ask: None, behind: 0 })
    }

    pub fn begin(&mut self) -> io::Result<()> {
        self.ask = (!self.hosts.is_empty()).then(|| input::read(self.chunks.address())).transpose()?;
        self.read_on();
        Ok(())
    }

    fn read_on(&self) {
        _ = self.ask.as_ref().filter(|_| self.behind == 0 && !self.hosts.is_empty()).map(|ask| ask.send(()));
    }

    pub fn pass_on(&mut self, hosts: &mut dyn Hosts) {
        if let Some(chunk) = self.chunks.take() {
            self.behind = self.hosts.len();
            self.hosts.iter().for_each(|&host| hosts.tell(host, Order::Input(chunk.clone())));
        }
    }

    pub fn note_taken(&mut self, host: usize, wants_more: bool) {
        if !wants_more {
            self.hosts.retain(|&each| each != host);
        }
        self.behind = self.behind.saturating_sub(1);
        self.read_on();
    }
}

impl AsFd for Feed {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.chunks.as_fd()
    }
}
