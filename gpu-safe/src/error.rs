//! What can go wrong.

/// The codes that this crate tells apart. Both drivers give them the same numbers.
pub(crate) mod code {
    pub const INVALID_VALUE: i32 = 1;
    pub const OUT_OF_MEMORY: i32 = 2;
    pub const NOT_INITIALIZED: i32 = 3;
    pub const DEINITIALIZED: i32 = 4;
    pub const STUB_LIBRARY: i32 = 34;
    pub const NO_DEVICE: i32 = 100;
    pub const INVALID_DEVICE: i32 = 101;
    pub const INVALID_CONTEXT: i32 = 201;
    pub const NOT_READY: i32 = 600;
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why a call has failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The driver's library cannot be loaded.
    #[error("cannot load the GPU's driver: {0}; install it, or add its folder to LD_LIBRARY_PATH")]
    Load(String),
    /// The library lacks a function.
    #[error("the GPU's driver has no function {0}; install a newer one")]
    Missing(&'static str),
    /// A function of the driver has failed.
    #[error("{call} failed: {text} ({code})")]
    Failed {
        /// Its name.
        call: &'static str,
        /// The `CUresult` or `hipError_t`.
        code: i32,
        /// The driver's words for that.
        text: String,
    },
    /// The arguments do not go together.
    #[error("{0}")]
    InvalidArgument(&'static str),
}

impl Error {
    /// Whether the GPU, or the host's pinned memory, is full.
    pub fn is_out_of_memory(&self) -> bool {
        self.code() == Some(code::OUT_OF_MEMORY)
    }

    /// Whether the driver has refused an argument, and so has done nothing.
    pub fn is_invalid_value(&self) -> bool {
        self.code() == Some(code::INVALID_VALUE)
    }

    /// The driver's own code, if it has given one.
    pub fn code(&self) -> Option<i32> {
        match self {
            Self::Failed { code, .. } => Some(*code),
            _ => None,
        }
    }
}
