//! Handles of files.

use std::sync::Arc;

use mpi_core::binding::{File, Kind, Reporter};
use mpi_core::{ErrorClass, Result};

use super::table::Table;
use super::{Raw, Reporting, Resolve, invalid};
use crate::abi;

pub static FILES: Table<Arc<File>> = Table::new();

impl Resolve for abi::File {
    type Object = &'static Arc<File>;

    fn resolve(self, name: &str) -> Result<Self::Object> {
        let null = (self == abi::FILE_NULL).then_some("MPI_FILE_NULL");
        // An error of a handle that stands for no file is that of `MPI_FILE_NULL`.
        let origin = || abi::FILE_NULL.reporter(name).ok().cloned();
        FILES.get(self.raw()).ok_or_else(|| invalid(ErrorClass::File, name, null).with_origin(origin()))
    }
}

impl Reporting for abi::File {
    const KIND: Kind = Kind::File;

    fn reporter(self, name: &str) -> Result<&'static Arc<Reporter>> {
        if self == abi::FILE_NULL {
            File::null_reporter().label.set(self.raw() as u32);
            return Ok(File::null_reporter());
        }
        self.resolve(name).map(|file| &file.reporter)
    }
}
