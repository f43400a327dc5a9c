//! Handles of sessions.

use std::sync::Arc;

use mpi_core::binding::{Kind, Reporter, Session};
use mpi_core::{ErrorClass, Result};

use super::table::Table;
use super::{Reporting, Resolve, invalid};
use crate::abi;

pub static SESSIONS: Table<Session> = Table::new();

impl Resolve for abi::Session {
    type Object = &'static Session;

    fn resolve(self, name: &str) -> Result<&'static Session> {
        let null = (self == abi::SESSION_NULL).then_some("MPI_SESSION_NULL");
        SESSIONS.get(self.0).ok_or_else(|| invalid(ErrorClass::Session, name, null))
    }
}

impl Reporting for abi::Session {
    const KIND: Kind = Kind::Session;

    fn reporter(self, name: &str) -> Result<&'static Arc<Reporter>> {
        self.resolve(name).map(|session| &session.reporter)
    }
}
