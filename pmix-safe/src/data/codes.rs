//! PMIx's numbered constants.

use pmix_sys as sys;

/// The outcome of a call, or the kind of an event. [`pmix_sys`] has the codes that are not named here.
///
/// ```
/// use pmix_safe::Status;
///
/// const CHECKPOINT: Status = Status::application(0);
/// assert_ne!(CHECKPOINT, Status(pmix_safe::sys::PMIX_EVENT_NODE_DOWN));
/// ```
#[doc(alias = "pmix_status_t")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Status(pub i32);

impl Status {
    /// All went well.
    pub const SUCCESS: Self = Self(sys::PMIX_SUCCESS);
    /// There is no such key or job.
    pub const NOT_FOUND: Self = Self(sys::PMIX_ERR_NOT_FOUND);
    /// The launcher does not offer this.
    pub const NOT_SUPPORTED: Self = Self(sys::PMIX_ERR_NOT_SUPPORTED);
    /// The time in [`keys::TIMEOUT`](crate::keys::TIMEOUT), or the server's own limit, has passed.
    pub const TIMEOUT: Self = Self(sys::PMIX_ERR_TIMEOUT);
    /// The server does not answer.
    pub const UNREACHABLE: Self = Self(sys::PMIX_ERR_UNREACH);
    /// The server has gone.
    pub const LOST_CONNECTION: Self = Self(sys::PMIX_ERR_LOST_CONNECTION);
    /// A process has aborted.
    pub const PROC_ABORTED: Self = Self(sys::PMIX_ERR_PROC_ABORTED);
    /// A job has ended.
    pub const JOB_END: Self = Self(sys::PMIX_EVENT_JOB_END);

    /// One of the event codes that PMIx leaves to applications.
    #[doc(alias = "PMIX_EXTERNAL_ERR_BASE")]
    pub const fn application(number: u16) -> Self {
        Self(sys::PMIX_EXTERNAL_ERR_BASE - 1 - number as i32)
    }
}

/// Which processes can read what [`Client::put`](crate::Client::put) stores.
///
/// ```
#[doc = launched!()]
/// use pmix_safe::{Client, Key, Scope};
///
/// Client::init()?.put(Scope::Local, Key::<u32>::new("demo.pid"), std::process::id())?;
/// # Ok::<(), pmix_safe::Error>(())
/// ```
#[doc(alias = "pmix_scope_t")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(u8)]
pub enum Scope {
    /// Those on this node.
    Local = sys::PMIX_LOCAL as u8,
    /// Those on other nodes.
    Remote = sys::PMIX_REMOTE as u8,
    /// All.
    Global = sys::PMIX_GLOBAL as u8,
}

impl Scope {
    pub(crate) fn from_raw(raw: u8) -> Option<Self> {
        [Self::Local, Self::Remote, Self::Global].into_iter().find(|&scope| scope as u8 == raw)
    }
}

/// Which processes an event or a published value reaches.
///
/// ```
/// use pmix_safe::{Info, Range, keys};
///
/// assert_eq!(Info::new().with(keys::RANGE, Range::Session).get(keys::RANGE)?, Some(Range::Session));
/// # Ok::<(), pmix_safe::Error>(())
/// ```
#[doc(alias = "pmix_data_range_t")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(u8)]
pub enum Range {
    /// This one only.
    Process = sys::PMIX_RANGE_PROC_LOCAL as u8,
    /// Those on this node.
    Node = sys::PMIX_RANGE_LOCAL as u8,
    /// Those of this job.
    Namespace = sys::PMIX_RANGE_NAMESPACE as u8,
    /// Those of this allocation.
    Session = sys::PMIX_RANGE_SESSION as u8,
    /// All that the launcher knows.
    Global = sys::PMIX_RANGE_GLOBAL as u8,
    /// Those in [`keys::EVENT_CUSTOM_RANGE`](crate::keys::EVENT_CUSTOM_RANGE).
    Custom = sys::PMIX_RANGE_CUSTOM as u8,
}

impl Range {
    pub(crate) fn from_raw(raw: u8) -> Option<Self> {
        let all = [Self::Process, Self::Node, Self::Namespace, Self::Session, Self::Global, Self::Custom];
        all.into_iter().find(|&range| range as u8 == raw)
    }
}

/// How long a published value is kept.
///
/// ```
/// use pmix_safe::{Info, Key, Persistence, keys};
///
/// let once = Info::new().with(Key::<u16>::new("demo.port"), 7000u16).with(keys::PERSISTENCE, Persistence::FirstRead);
/// assert_eq!(once.iter().count(), 2);
/// ```
#[doc(alias = "pmix_persistence_t")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(u8)]
pub enum Persistence {
    /// Until it is unpublished.
    Indefinite = sys::PMIX_PERSIST_INDEF as u8,
    /// Until it is first looked up.
    FirstRead = sys::PMIX_PERSIST_FIRST_READ as u8,
    /// Until its publisher ends.
    Process = sys::PMIX_PERSIST_PROC as u8,
    /// Until its publisher's application ends.
    Application = sys::PMIX_PERSIST_APP as u8,
    /// Until the allocation ends.
    Session = sys::PMIX_PERSIST_SESSION as u8,
}

impl Persistence {
    pub(crate) fn from_raw(raw: u8) -> Option<Self> {
        let all = [Self::Indefinite, Self::FirstRead, Self::Process, Self::Application, Self::Session];
        all.into_iter().find(|&persistence| persistence as u8 == raw)
    }
}
