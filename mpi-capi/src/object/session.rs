//! Handles of sessions.

use std::sync::Arc;

use mpi_core::binding::{Kind, Reporter};
use mpi_core::{ErrorClass, Result};

use super::{Reporting, invalid};
use crate::abi;

impl Reporting for abi::Session {
    const KIND: Kind = Kind::Session;

    fn reporter(self, name: &str) -> Result<&'static Arc<Reporter>> {
        Err(invalid(ErrorClass::Session, name, None))
    }
}
