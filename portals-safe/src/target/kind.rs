//! The two ways in which a message finds its entry.

mod sealed {
    pub trait Sealed {}
}

/// How an interface chooses the entry for a message: [`Matching`] or [`NonMatching`]. Both ends use the same kind.
///
/// ```
/// use portals_safe::{Kind, NonMatching};
/// assert!(!NonMatching::MATCHING);
/// ```
pub trait Kind: sealed::Sealed {
    /// Whether this is [`Matching`].
    const MATCHING: bool;
}

/// A message goes to the first entry whose [`Match`](crate::Match) it satisfies. Portals calls these match entries.
///
/// ```
/// # use portals_safe::*;
/// # include!("../../double/select.rs");
/// let interface = Portals::open()?.interface::<Matching>(Device::Default)?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub enum Matching {}

/// A message goes to the first entry of its portal. Portals calls these list entries.
///
/// ```
/// # use portals_safe::*;
/// # include!("../../double/select.rs");
/// let interface = Portals::open()?.interface::<NonMatching>(Device::Default)?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub enum NonMatching {}

impl sealed::Sealed for Matching {}
impl sealed::Sealed for NonMatching {}
impl Kind for Matching {
    const MATCHING: bool = true;
}
impl Kind for NonMatching {
    const MATCHING: bool = false;
}
