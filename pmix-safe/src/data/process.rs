//! The names of processes.

use std::fmt;

/// One process of a job, or all of them.
///
/// ```
/// use pmix_safe::Proc;
///
/// assert_eq!(Proc::new("job", 3).to_string(), "job:3");
/// assert_eq!(Proc::all("job").to_string(), "job:*");
/// ```
#[doc(alias = "pmix_proc_t")]
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Proc {
    /// The job's name, of at most 255 bytes.
    pub namespace: String,
    /// The number in the job, from 0, or [`Proc::WILDCARD`].
    pub rank: u32,
}

impl Proc {
    /// The rank that stands for a whole job.
    #[doc(alias = "PMIX_RANK_WILDCARD")]
    pub const WILDCARD: u32 = pmix_sys::PMIX_RANK_WILDCARD as u32;

    /// One process.
    pub fn new(namespace: impl Into<String>, rank: u32) -> Self {
        Self { namespace: namespace.into(), rank }
    }

    /// A whole job.
    pub fn all(namespace: impl Into<String>) -> Self {
        Self::new(namespace, Self::WILDCARD)
    }
}

impl fmt::Display for Proc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.rank {
            Self::WILDCARD => write!(f, "{}:*", self.namespace),
            rank => write!(f, "{}:{rank}", self.namespace),
        }
    }
}

/// The value of an attribute that is a rank, which PMIx tells apart from other numbers.
///
/// ```
/// use pmix_safe::{Info, Rank, keys};
///
/// assert_eq!(Info::new().with(keys::RANK, 3).get(keys::RANK)?, Some(Rank(3)));
/// # Ok::<(), pmix_safe::Error>(())
/// ```
#[doc(alias = "pmix_rank_t")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Rank(pub u32);

impl From<u32> for Rank {
    fn from(rank: u32) -> Self {
        Self(rank)
    }
}
