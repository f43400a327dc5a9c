//! The stdout and stderr of `mpiexec` and the ranks' files, on which no line holds the text of two sources.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, write};
use rustix::stdio::{stderr, stdout};
use serde::{Deserialize, Serialize};

use crate::options::streams::{Output, expand};
use crate::placement::Placement;

/// So many of the ranks' files are open at a time.
const MOST_OPEN: usize = 8;

/// The stdout or the stderr of one rank.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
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

/// A stream of `mpiexec`, or a file.
#[derive(Default)]
struct Target {
    path: Option<PathBuf>,
    /// Whose unfinished line it ends with.
    mid_line: Option<Source>,
    /// One that has failed is still drained, so that no rank hangs on it.
    is_broken: bool,
}

/// Where a source goes.
struct Route {
    tag: Vec<u8>,
    /// Among the targets.
    file: Option<usize>,
}

pub struct Sink {
    /// The streams, and then the files.
    targets: Vec<Target>,
    /// For each stream, the target that has its `mid_line`: the same one if both go to one terminal or file.
    shown_in: [usize; 2],
    /// By source; none unless there are tags or files.
    routes: Vec<Route>,
    open: HashMap<usize, File>,
    copies: bool,
    merges: bool,
    has_times: bool,
    pub error: Option<Errno>,
}

impl Sink {
    /// Makes the files, and their folders.
    pub fn new(output: &Output, placement: &Placement) -> Result<Self, String> {
        let identity = |stream| rustix::fs::fstat(stream).map(|stat| (stat.st_dev, stat.st_ino));
        let (mut targets, mut routes, mut numbers) =
            (vec![Target::default(), Target::default()], Vec::new(), HashMap::new());
        let is_plain = output.tags.iter().chain(&output.files).all(Option::is_none);
        for (rank, place) in (0..).zip(&placement.ranks).take_while(|_| !is_plain) {
            let fill = |pattern: &OsStr| expand(pattern, rank, (place.host, &placement.hosts[place.host as usize]));
            for stream in [0, 1] {
                let pattern = output.files[if output.merges { 0 } else { stream }].as_deref();
                let file = pattern.map(|pattern| {
                    *numbers.entry(PathBuf::from(OsString::from_vec(fill(pattern)))).or_insert_with_key(|path| {
                        targets.push(Target { path: Some(path.clone()), ..Target::default() });
                        targets.len() - 1
                    })
                });
                routes.push(Route { tag: output.tags[stream].as_deref().map(fill).unwrap_or_default(), file });
            }
        }
        for path in targets.iter().filter_map(|target| target.path.as_ref()) {
            let made = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create(path));
            made.map_err(|error| format!("cannot write the output to {path:?}: {error}"))?;
        }
        let Output { copies, merges, has_times, .. } = *output;
        let shown_in = [0, usize::from(identity(stdout()) != identity(stderr()))];
        Ok(Self { targets, shown_in, routes, open: HashMap::new(), copies, merges, has_times, error: None })
    }

    /// The file of a source and its stream, as far as it goes to them.
    fn targets_of(&self, source: Source) -> impl Iterator<Item = usize> + use<> {
        let file = self.routes.get(source.0 as usize).and_then(|route| route.file);
        let stream = if self.merges { 0 } else { source.stream() };
        file.into_iter().chain((file.is_none() || self.copies).then_some(stream))
    }

    fn mid_line(&mut self, target: usize) -> &mut Option<Source> {
        &mut self.targets[*self.shown_in.get(target).unwrap_or(&target)].mid_line
    }

    pub fn is_mid_line(&mut self, source: Source) -> bool {
        self.targets_of(source).all(|target| *self.mid_line(target) == Some(source))
    }

    pub fn stderr_is_mid_line(&mut self) -> bool {
        self.mid_line(1).is_some()
    }

    pub fn write(&mut self, source: Source, text: &[u8]) {
        for target in self.targets_of(source).filter(|_| !text.is_empty()) {
            if !self.targets[target].is_broken
                && let Err(error) = self.write_to(target, source, text)
            {
                self.targets[target].is_broken = true;
                self.error.get_or_insert(error);
            }
        }
    }

    fn write_to(&mut self, target: usize, source: Source, text: &[u8]) -> Result<(), Errno> {
        let before = std::mem::replace(self.mid_line(target), (!text.ends_with(b"\n")).then_some(source));
        let separator: &[u8] = if before.is_some_and(|other| other != source) { b"\n" } else { b"" };
        let now = self.has_times.then(|| SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default());
        let mut tag = now.map_or(Vec::new(), |now| format!("[{:.3}] ", now.as_secs_f64()).into());
        tag.extend(self.routes.get(source.0 as usize).iter().flat_map(|route| &route.tag));
        let mut tagged = Vec::new();
        for (index, line) in text.split_inclusive(|&byte| byte == b'\n').enumerate().take_while(|_| !tag.is_empty()) {
            if index > 0 || before != Some(source) {
                tagged.extend_from_slice(&tag);
            }
            tagged.extend_from_slice(line);
        }
        let stream = self.descriptor(target)?;
        [separator, if tag.is_empty() { text } else { &tagged }]
            .into_iter()
            .try_for_each(|part| write_all(stream, part))
    }

    fn descriptor(&mut self, target: usize) -> Result<BorrowedFd<'_>, Errno> {
        let Some(path) = &self.targets[target].path else { return Ok([stdout(), stderr()][target]) };
        if !self.open.contains_key(&target) {
            if self.open.len() == MOST_OPEN {
                self.open.clear();
            }
            let file = File::options().append(true).create(true).open(path);
            self.open.insert(target, file.map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::IO))?);
        }
        Ok(self.open[&target].as_fd())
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
