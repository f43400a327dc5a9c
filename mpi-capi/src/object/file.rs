//! Handles of files.

use std::sync::Arc;

use mpi_core::binding::{Kind, Reporter};
use mpi_core::{ErrorClass, Result};

use super::{Reporting, invalid};
use crate::abi;

impl Reporting for abi::File {
    const KIND: Kind = Kind::File;

    fn reporter(self, name: &str) -> Result<&'static Arc<Reporter>> {
        Err(invalid(ErrorClass::File, name, None))
    }
}
