//! Where the job's input and output go.

use std::ffi::{OsStr, OsString};

use serde::{Deserialize, Serialize};

/// Which ranks read the standard input of `mpiexec`.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Readers {
    Rank(u32),
    All,
    None,
}

impl Default for Readers {
    fn default() -> Self {
        Self::Rank(0)
    }
}

impl Readers {
    pub fn parse(text: &str) -> Result<Self, String> {
        match text {
            "all" => Ok(Self::All),
            "none" => Ok(Self::None),
            _ => text.parse().map(Self::Rank).map_err(|_| format!("needs a rank, all or none, not {text:?}")),
        }
    }

    /// Refuses a rank that a job of some size does not have.
    pub fn check(self, size: usize) -> Result<(), String> {
        match self {
            Self::Rank(rank) if rank as usize >= size => {
                Err(format!("--stdin is {rank}, and the ranks are 0 to {}.", size - 1))
            }
            _ => Ok(()),
        }
    }

    pub fn include(self, rank: u32) -> bool {
        self == Self::All || self == Self::Rank(rank)
    }
}

/// In a pattern `%r` is the rank, `%h` its host, `%p` that host's number, `%g` 0, and `%%` a percent sign.
#[derive(Default)]
pub struct Output {
    /// For stdout and stderr, the pattern that each line begins with.
    pub tags: [Option<OsString>; 2],
    /// The patterns of their files.
    pub files: [Option<OsString>; 2],
    /// Whether what goes to a file is shown as well.
    pub copies: bool,
    /// Whether stderr goes where stdout does.
    pub merges: bool,
    pub has_times: bool,
}

impl Output {
    pub fn tag(&mut self) {
        self.tags = ["stdout", "stderr"].map(|stream| Some(format!("[%r]<{stream}>: ").into()));
    }

    /// As Open MPI lays out `--output-filename`.
    pub fn use_folder(&mut self, text: &str) {
        let folder = text.strip_suffix(":nocopy");
        self.name_files(folder.unwrap_or(text), ["/1/rank.%r/stdout", "/1/rank.%r/stderr"]);
        self.copies = folder.is_none();
    }

    fn name_files(&mut self, stem: &str, endings: [&str; 2]) {
        self.files = endings.map(|ending| Some((stem.replace('%', "%%") + ending).into()));
        self.copies = true;
    }

    /// Reads the value of Open MPI's `--output`.
    pub fn direct(&mut self, text: &str) -> Result<(), String> {
        let list = text.strip_suffix(":nocopy");
        for directive in list.unwrap_or(text).split(',') {
            let (key, value) = directive.split_once('=').unwrap_or((directive, ""));
            match (&*key.to_ascii_lowercase(), value.is_empty()) {
                ("tag" | "rank", true) => self.tag(),
                ("timestamp", true) => self.has_times = true,
                ("merge" | "merge-stderr-to-stdout", true) => self.merges = true,
                ("file" | "filename", false) => self.name_files(value, [".%r.out", ".%r.err"]),
                ("dir" | "directory", false) => self.use_folder(value),
                _ => return Err(format!("needs tag, timestamp, merge, file=NAME or dir=NAME, not {directive:?}")),
            }
        }
        self.copies &= list.is_none();
        Ok(())
    }
}

/// What a pattern comes to for a rank on a host.
pub fn expand(pattern: &OsStr, rank: u32, host: (u32, &str)) -> Vec<u8> {
    let (mut text, mut bytes) = (Vec::new(), pattern.as_encoded_bytes().iter().copied().peekable());
    while let Some(byte) = bytes.next() {
        match bytes.next_if(|next| byte == b'%' && b"rhpg%".contains(next)) {
            Some(b'r') => text.extend(rank.to_string().bytes()),
            Some(b'h') => text.extend(host.1.bytes()),
            Some(b'p') => text.extend(host.0.to_string().bytes()),
            Some(b'g') => text.push(b'0'),
            _ => text.push(byte),
        }
    }
    text
}
