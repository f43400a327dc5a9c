//! Which variables reach the launcher, and which the ranks.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use mpi_roster::{RANK_VARIABLE, TICKET_VARIABLE};

use crate::options::Variable;

/// Tells the launcher and its children from other children of `mpiexec`.
pub const MARK: &str = "MPIEXEC_PID";

/// Begins the name of each variable that carries a piece of the parcel.
pub const PARCEL_PREFIX: &str = "MPIEXEC_PARCEL_";

/// They would make a rank look for an `mpiexec` on its own host.
pub const ONE_HOST_ONLY: &[&str] = &[TICKET_VARIABLE, RANK_VARIABLE, "KEEL_SIZE"];

/// What describes one host, one login or one launch. A name that ends in `_` is a prefix.
const NOT_PORTABLE: &[&str] = &[
    "SLURM_",
    "SLURMD_",
    "SRUN_",
    "PMI_",
    "PMIX_",
    "PRTE_",
    "OMPI_",
    "HYDRA_",
    "HYDI_",
    "MPI_LOCALRANKID",
    "MPI_LOCALNRANKS",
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

/// srun reads these as options, which would contradict the placement.
const SRUN_LAYOUT: &[&str] =
    &["SLURM_NTASKS_PER_NODE", "SLURM_NNODES", "SLURM_JOB_NUM_NODES", "SLURM_DISTRIBUTION", "SLURM_HOSTFILE"];

fn is_among(name: &OsStr, list: &[&str]) -> bool {
    list.iter().any(|&it| if it.ends_with('_') { name.as_bytes().starts_with(it.as_bytes()) } else { name == it })
}

pub fn for_launcher() -> impl Iterator<Item = Variable> {
    env::vars_os().filter(|(name, _)| {
        // The library would take the variables of an enclosing job for those of this one.
        let is_stale = is_among(name, &["PMI_", "PMIX_"]) && !is_among(name, &["PMIX_MCA_", "PMIX_INSTALL_PREFIX"]);
        !is_stale && !is_among(name, ONE_HOST_ONLY) && !is_among(name, SRUN_LAYOUT) && !is_among(name, &[MARK])
    })
}

pub fn for_parcel() -> impl Iterator<Item = Variable> {
    for_launcher().filter(|(name, _)| !is_among(name, NOT_PORTABLE) || is_among(name, &["PMIX_MCA_"]))
}

/// What a rank keeps of the variables that the launcher gave it.
pub fn from_launcher() -> impl Iterator<Item = Variable> {
    // prterun adds its own libraries on the other hosts alone, which would give them another libfabric than this one.
    let dropped = ["LD_LIBRARY_PATH", PARCEL_PREFIX];
    env::vars_os().filter(move |(name, _)| !is_among(name, &dropped) && !is_among(name, ONE_HOST_ONLY))
}
