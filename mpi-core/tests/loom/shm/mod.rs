//! The transport of one host: rings, the lock of an inbox, and trays.

#[path = "../../../fabric/src/transport/shm/inbox.rs"]
mod inbox;
#[path = "../../../fabric/src/transport/shm/ring.rs"]
mod ring;
mod rings;
#[path = "../../../fabric/src/transport/shm/tray.rs"]
mod tray;
mod trays;
