//! A call of the program's, as a report names it.

use std::borrow::Cow;
use std::fmt;

use mpi_site::Site;
use serde::{Deserialize, Serialize};

/// A function and the place that it was called from. It means the same in every rank that runs the same program.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Origin {
    pub name: Cow<'static, str>,
    /// With marks; empty if it is unknown.
    pub site: Cow<'static, str>,
}

impl Origin {
    pub fn new(name: &'static str, site: Option<Site>) -> Self {
        Self { name: name.into(), site: site.map_or("", Site::marked).into() }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}{}", self.name, if self.site.is_empty() { "" } else { " in " }, self.site)
    }
}
