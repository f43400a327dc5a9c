//! Which directions an [`Endpoint`](super::Endpoint) has. The compiler refuses an operation in the wrong one.
//!
//! ```compile_fail,E0599
//! fn wrong(context: &mut ofi_safe::RxContext, peer: ofi_safe::Peer) {
//!     context.inject(peer, b"hello");
//! }
//! ```

use crate::Access;

mod sealed {
    pub trait Sealed {
        /// The directions, as flags for binding a queue.
        const DIRECTIONS: crate::Access;
        /// Whether there is an event queue to read too.
        const IS_CONNECTED: bool;
    }
}

/// Any of the roles.
///
/// ```
/// fn idle<R: ofi_safe::role::Role>(endpoint: &ofi_safe::Endpoint<(), R>) -> bool {
///     endpoint.in_flight() == 0
/// }
/// ```
pub trait Role: sealed::Sealed {}

/// A role that sends, reads and writes.
///
/// ```
/// use ofi_safe::{Endpoint, Peer, Result, role};
///
/// fn greet<R: role::Transmits>(endpoint: &mut Endpoint<(), R>, peer: Peer) -> Result<()> {
///     endpoint.inject(peer, b"hello")
/// }
/// ```
pub trait Transmits: Role {}

/// A role that receives.
///
/// ```
/// use ofi_safe::{Endpoint, Filter, Result, Ticket, role};
///
/// fn listen<R: role::Receives>(endpoint: &mut Endpoint<(), R>) -> Result<Ticket> {
///     Ok(endpoint.recv(Filter::any(), endpoint.buffer(64)?, ())?)
/// }
/// ```
pub trait Receives: Role {}

macro_rules! role {
    ($name:ident, $alias:ident, $what:literal, $directions:expr, $connected:literal, $($can:ident),+) => {
        #[doc = concat!("The role of ", $what, ".\n\n```\nuse ofi_safe::*;\n\n")]
        #[doc = concat!("let _: Option<Endpoint<(), role::", stringify!($name), ">> =")]
        #[doc = concat!("    None::<", stringify!($alias), ">;\n```")]
        #[derive(Debug)]
        #[non_exhaustive]
        pub enum $name {}
        impl sealed::Sealed for $name {
            const DIRECTIONS: Access = $directions;
            const IS_CONNECTED: bool = $connected;
        }
        impl Role for $name {}
        $(impl $can for $name {})+
    };
}

role!(Duplex, Endpoint, "a plain endpoint", Access::SEND.union(Access::RECV), false, Transmits, Receives);
role!(Connected, Connection, "a connection", Access::SEND.union(Access::RECV), true, Transmits, Receives);
role!(Transmit, TxContext, "a transmit context", Access::SEND, false, Transmits);
role!(Receive, RxContext, "a receive context", Access::RECV, false, Receives);
