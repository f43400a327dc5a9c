//! Which variables reach a launcher, and which the ranks.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::hosts::batch::SPARE;
use crate::options::Variable;

/// Holds the name of the job. It tells the ranks and their children from other children of `mpiexec`.
pub const MARK: &str = "MPIEXEC_JOB";

/// Holds the job's key for an agent that calls back.
pub const KEY: &str = "MPIEXEC_KEY";

/// What a launcher tells its own ranks. A name that ends in `_` is a prefix.
const OF_A_RANK: &[&str] = &[
    "KEEL_ROSTER",
    "KEEL_RANK",
    "KEEL_SIZE",
    "KEEL_LOCAL_",
    "KEEL_PARENT",
    "PMI_",
    "PMIX_",
    "PALS_RANKID",
    "OMPI_COMM_WORLD_",
    "MPI_LOCALRANKID",
    "MPI_LOCALNRANKS",
    "SLURM_STEP_NUM_TASKS",
    SPARE,
    MARK,
    KEY,
];

/// Among those, what the user has set.
const SETTINGS: &[&str] = &["PMIX_MCA_", "PMIX_INSTALL_PREFIX"];

/// What describes one host or one login.
const OF_A_HOST: &[&str] = &[
    "SLURMD_",
    "SLURM_NODEID",
    "SLURM_CPUS_ON_NODE",
    "SLURM_STEP_",
    "SLURM_STEPID",
    "SLURM_TOPOLOGY_",
    "PBS_NODENUM",
    "PBS_TASKNUM",
    "SLINGSHOT_",
    "SSH_",
    "XDG_SESSION_",
    "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
    "KRB5CCNAME",
    "DISPLAY",
    "HOST",
    "HOSTNAME",
    "TMPDIR",
    "CUDA_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "ZE_AFFINITY_MASK",
];

/// srun reads these as options, which would contradict a step with one agent on each host.
const SRUN_LAYOUT: &[&str] = &[
    "SLURM_NTASKS_PER_NODE",
    "SLURM_NTASKS_PER_SOCKET",
    "SLURM_NTASKS_PER_CORE",
    "SLURM_NNODES",
    "SLURM_JOB_NUM_NODES",
    "SLURM_DISTRIBUTION",
    "SLURM_HOSTFILE",
    "SLURM_CPU_BIND",
    "SLURM_CPU_BIND_",
];

fn is_among(name: &OsStr, list: &[&str]) -> bool {
    list.iter().any(|&it| if it.ends_with('_') { name.as_bytes().starts_with(it.as_bytes()) } else { name == it })
}

/// Those of this process, but for what an enclosing job has set: a new rank would take that for its own.
pub fn own() -> impl Iterator<Item = Variable> {
    env::vars_os().filter(|(name, _)| !is_among(name, OF_A_RANK) || is_among(name, SETTINGS))
}

/// A launcher may be a script, or run a proxy command, so it finds the system's programs whatever the job's `PATH` is.
pub fn for_launcher() -> impl Iterator<Item = Variable> {
    let path = env::var_os("PATH").into_iter().chain(["/usr/bin:/bin".into()]).collect::<Vec<_>>().join(":".as_ref());
    own().filter(|(name, _)| !is_among(name, SRUN_LAYOUT)).chain([("PATH".into(), path)])
}

/// What `mpiexec` sends to other hosts.
pub fn portable() -> impl Iterator<Item = Variable> {
    own().filter(|(name, _)| !is_among(name, OF_A_HOST))
}

/// What the ranks keep of an agent's own.
pub fn from_launcher() -> impl Iterator<Item = Variable> {
    // prterun adds its own libraries on the other hosts alone, which would give them another libfabric than this one.
    own().filter(|(name, _)| name != "LD_LIBRARY_PATH")
}
