//! Which tools watch the program's calls. That is settled as the C library is loaded, before it has had any call.

use std::sync::OnceLock;

use mpi_base::settings::{self, Leaks};
use mpi_site::sanitizer::AddressSanitizer;

#[derive(Clone, Copy, Default)]
pub(super) struct Tools {
    pub checker: Option<Leaks>,
    pub profiles: bool,
    pub sanitizer: Option<&'static AddressSanitizer>,
}

static TOOLS: OnceLock<Tools> = OnceLock::new();

impl Tools {
    /// Those that the user has asked for. The start of MPI refuses a setting that cannot be read.
    pub fn choose() -> Self {
        *TOOLS.get_or_init(|| Self {
            checker: settings::check().unwrap_or(None),
            profiles: settings::profile().is_some(),
            sanitizer: AddressSanitizer::find(),
        })
    }

    /// `None` in a program that makes its calls in Rust.
    pub fn if_chosen() -> Option<Self> {
        TOOLS.get().copied()
    }

    pub fn get() -> Self {
        Self::if_chosen().unwrap_or_default()
    }

    pub fn checks(self) -> bool {
        self.checker.is_some()
    }
}
