//! Which launcher gets the job.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::hosts;
use crate::program::on_path;
use crate::verdict::{BAD_USAGE, NOT_FOUND, Verdict};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Srun,
    Prterun,
    Hydra,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Srun => "srun",
            Self::Prterun => "prterun",
            Self::Hydra => "mpiexec.hydra",
        }
    }

    /// Where it tells a process its rank.
    pub fn rank_variable(self) -> &'static str {
        match self {
            Self::Srun => "SLURM_PROCID",
            Self::Prterun => "PMIX_RANK",
            Self::Hydra => "PMI_RANK",
        }
    }

    fn package(self) -> &'static str {
        match self {
            Self::Srun => "slurm-client (srun)",
            Self::Prterun => "prrte or Open MPI 5 (prterun)",
            Self::Hydra => "mpich (mpiexec.hydra)",
        }
    }
}

pub struct Launcher {
    pub kind: Kind,
    pub path: PathBuf,
}

impl Launcher {
    pub fn choose(in_allocation: bool, hosts: &[String]) -> Result<Self, Verdict> {
        let forced = env::var_os("KEEL_LAUNCHER").unwrap_or_default();
        let kinds: &[Kind] = match forced.to_string_lossy().trim().to_ascii_lowercase().as_str() {
            "" if in_allocation => &[Kind::Srun, Kind::Prterun, Kind::Hydra],
            // Outside an allocation, srun would wait in the queue.
            "" => &[Kind::Prterun, Kind::Hydra, Kind::Srun],
            "srun" => &[Kind::Srun],
            "prterun" => &[Kind::Prterun],
            "hydra" | "mpiexec.hydra" => &[Kind::Hydra],
            _ => {
                let message = format!("KEEL_LAUNCHER is {forced:?}; set it to srun, prterun or hydra.");
                return Err(Verdict::new(BAD_USAGE, message));
            }
        };
        kinds.iter().find_map(|&kind| Some(Self { kind, path: on_path(kind.name())? })).ok_or_else(|| {
            let host = hosts.iter().find(|host| !hosts::is_this_host(host)).unwrap_or(&hosts[0]);
            let lack = match kinds {
                [kind] => format!("KEEL_LAUNCHER asks for {}, which is not on the PATH", kind.name()),
                _ => "no launcher for other hosts is on the PATH".into(),
            };
            let packages = kinds.iter().map(|kind| kind.package()).collect::<Vec<_>>().join(", or ");
            let remedy = format!("On every host, install the package {packages}.");
            Verdict::new(NOT_FOUND, format_args!("cannot start ranks on {host}: {lack}.\n      {remedy}"))
        })
    }

    /// Asks srun for its plugins. Versions differ in the stream that they answer on.
    pub fn slurm_has_pmix(&self) -> bool {
        let answer = Command::new(&self.path).arg("--mpi=list").stdin(Stdio::null()).output();
        answer.is_ok_and(|answer| {
            let text = String::from_utf8_lossy(&[answer.stdout, answer.stderr].concat()).into_owned();
            text.lines().any(|line| line.trim_start_matches("srun:").trim().starts_with("pmix"))
        })
    }
}
