//! What a launcher is asked to spawn.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use mpi_base::{Info, Result, ensure, system};

/// One of the programs of a new job.
pub struct Program {
    /// The name of its file, and then its arguments.
    pub(crate) command: Vec<OsString>,
    /// How many processes are to run it.
    pub count: u32,
    pub(crate) folder: Option<PathBuf>,
    /// Each `NAME=VALUE`.
    pub environment: Vec<OsString>,
    /// Separated by commas.
    pub(crate) hosts: Option<String>,
}

impl Program {
    /// `count` processes of a program, by the hints `wdir`, `path`, `host` and `env`.
    pub fn new(name: &[u8], arguments: &[Vec<u8>], count: i32, info: &Info) -> Result<Self> {
        ensure!(count >= 0, Arg, "maxprocs is {count}, which is negative");
        ensure!(!name.trim_ascii().is_empty(), Arg, "command is empty");
        let hint = |key| info.get(key).map(OsStr::from_bytes);
        let name = Path::new(OsStr::from_bytes(name));
        let on_path =
            hint("path").and_then(|path| std::env::split_paths(path).map(|it| it.join(name)).find(|it| it.is_file()));
        let name = on_path.and_then(|path| std::path::absolute(path).ok()).unwrap_or_else(|| name.into());
        let arguments = arguments.iter().map(|argument| OsStr::from_bytes(argument).into());
        let variables =
            info.get("env").unwrap_or_default().split(|&byte| byte == b'\n').filter(|it| it.contains(&b'='));
        Ok(Self {
            command: [name.into()].into_iter().chain(arguments).collect(),
            count: count as u32,
            folder: hint("wdir").map(PathBuf::from),
            environment: variables.map(|variable| OsStr::from_bytes(variable).into()).collect(),
            hosts: hint("host").map(|hosts| hosts.to_string_lossy().into_owned()),
        })
    }

    /// Whether it may be meant for another host than this one.
    pub fn may_be_far(&self) -> bool {
        let own = system::host_name();
        let is_own = |host: &str| [&*own, "localhost"].iter().any(|name| host.eq_ignore_ascii_case(name));
        self.hosts.iter().flat_map(|hosts| hosts.split(',')).any(|host| !host.split(':').take(1).all(is_own))
    }

    /// The words that `mpiexec --spawned` takes for it.
    pub fn words(&self) -> impl Iterator<Item = OsString> {
        let counted = |list: &[OsString]| [list.len().to_string().into()].into_iter().chain(list.to_vec());
        let (folder, hosts) = (self.folder.clone().unwrap_or_default(), self.hosts.clone().unwrap_or_default());
        let head = [self.count.to_string().into(), folder.into(), hosts.into()];
        head.into_iter().chain(counted(&self.environment)).chain(counted(&self.command))
    }
}
