//! Copies standard input to ranks that cannot have it themselves. One chunk is under way at a time.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::sync::mpsc;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::stdio::stdin;

use crate::link::start_thread;
use crate::poller::Address;
use crate::signals;

const CHUNK: usize = 64 << 10;

/// Reads a chunk for each request. The last is empty.
pub fn read(chunks: Address<Vec<u8>>) -> io::Result<mpsc::Sender<()>> {
    let (ask, requests) = mpsc::channel();
    start_thread(move || {
        signals::read_terminal_without_stopping();
        for () in requests {
            let mut chunk = vec![0; CHUNK];
            let len = loop {
                match rustix::io::read(stdin(), &mut chunk[..]) {
                    // The job is in the background, for now.
                    Err(Errno::IO) if rustix::termios::isatty(stdin()) => {
                        std::thread::sleep(Duration::from_millis(200))
                    }
                    Err(Errno::AGAIN | Errno::INTR) => _ = poll(&mut [PollFd::new(&stdin(), PollFlags::IN)], None),
                    outcome => break outcome.unwrap_or(0),
                }
            };
            chunk.truncate(len);
            chunks.send(chunk);
        }
    })?;
    Ok(ask)
}

/// Writes each chunk to all pipes that still have a reader, and then says whether any has.
pub fn feed(pipes: Vec<OwnedFd>, taken: Address<bool>) -> io::Result<mpsc::Sender<Vec<u8>>> {
    let (feeder, chunks) = mpsc::channel::<Vec<u8>>();
    let mut pipes: Vec<_> = pipes.into_iter().map(File::from).collect();
    start_thread(move || {
        for chunk in chunks.iter().take_while(|chunk| !chunk.is_empty()) {
            pipes.retain_mut(|pipe| pipe.write_all(&chunk).is_ok());
            taken.send(!pipes.is_empty());
        }
    })?;
    Ok(feeder)
}
