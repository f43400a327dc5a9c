//! In the place of `pmix`, without that feature. Each process would else take itself for the whole job.

use mpi_base::{Result, error};

use super::{Bootstrap, report_once};
use crate::left_out::left_out;

pub(super) fn is_launched() -> bool {
    std::env::var_os("PMIX_NAMESPACE").is_some_and(|name| !name.is_empty())
}

pub(super) fn connect() -> Result<Box<dyn Bootstrap>> {
    report_once();
    Err(error!(Other, "the launcher offers PMIx, but {}, or start the job with Keel's mpiexec", left_out("pmix")))
}
