//! The stdout and stderr of `mpiexec`, on which no line holds the text of two sources.

use std::os::fd::BorrowedFd;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, write};
use rustix::stdio::{stderr, stdout};

/// The stdout or the stderr of one rank.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Source(pub u64);

impl Source {
    pub fn both(rank: u32) -> [Self; 2] {
        [0, 1].map(|stream| Self(2 * u64::from(rank) + stream))
    }

    /// The stdout of its rank.
    pub fn stdout(self) -> Self {
        Self(self.0 - self.0 % 2)
    }

    /// 0 for stdout, 1 for stderr.
    pub fn stream(self) -> usize {
        (self.0 % 2) as usize
    }
}

pub struct Sink {
    tagged: bool,
    /// For each stream, its entry in `mid_line`: the same one if both go to one terminal or file.
    file: [usize; 2],
    /// Whose unfinished line each file ends with.
    mid_line: [Option<Source>; 2],
    /// A stream that has failed is still drained, so that no rank hangs on it.
    broken: [bool; 2],
    pub error: Option<Errno>,
}

impl Sink {
    pub fn new(tagged: bool) -> Self {
        let identity = |stream| rustix::fs::fstat(stream).map(|stat| (stat.st_dev, stat.st_ino));
        let file = [0, usize::from(identity(stdout()) != identity(stderr()))];
        Self { tagged, file, mid_line: [None; 2], broken: [false; 2], error: None }
    }

    pub fn is_mid_line(&self, source: Source) -> bool {
        self.mid_line[self.file[source.stream()]] == Some(source)
    }

    pub fn stderr_is_mid_line(&self) -> bool {
        self.mid_line[self.file[1]].is_some()
    }

    pub fn write(&mut self, source: Source, text: &[u8]) {
        let stream = source.stream();
        if text.is_empty() || self.broken[stream] {
            return;
        }
        let unfinished = (!text.ends_with(b"\n")).then_some(source);
        let before = std::mem::replace(&mut self.mid_line[self.file[stream]], unfinished);
        let separator: &[u8] = if before.is_some_and(|other| other != source) { b"\n" } else { b"" };

        let mut tagged = Vec::new();
        if self.tagged {
            let tag = format!("[{}]<{}>: ", source.0 / 2, ["stdout", "stderr"][stream]);
            for (index, line) in text.split_inclusive(|&byte| byte == b'\n').enumerate() {
                if index > 0 || before != Some(source) {
                    tagged.extend_from_slice(tag.as_bytes());
                }
                tagged.extend_from_slice(line);
            }
        }
        let parts = [separator, if self.tagged { &tagged } else { text }];
        if let Err(error) = parts.into_iter().try_for_each(|part| write_all([stdout(), stderr()][stream], part)) {
            self.broken[stream] = true;
            self.error.get_or_insert(error);
        }
    }
}

/// Also serves a stream that some other process has made non-blocking.
fn write_all(stream: BorrowedFd<'_>, mut text: &[u8]) -> Result<(), Errno> {
    while !text.is_empty() {
        match write(stream, text) {
            Ok(length) => text = &text[length..],
            Err(Errno::AGAIN | Errno::INTR) => _ = poll(&mut [PollFd::new(&stream, PollFlags::OUT)], None),
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
