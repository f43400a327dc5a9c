//! The operations of an endpoint.
//!
//! Each native call here is sound for the same reasons, which its comment calls "checked": the endpoint is open and has
//! the capability, the peer is in its address vector, the buffer covers the range and suits the domain, the transfer
//! lock is held, and the endpoint keeps the buffer and the context until the operation's entry arrives.

pub(crate) mod atomic;
mod many;
pub(crate) mod message;
mod rma;
mod vectored;
