//! Runs on the library in `PORTALS4_LIBRARY`, or else on the test double. Every test has processes of its own.

mod atomics;
mod double;
mod entries;
mod faults;
mod harness;
mod physical;
mod searches;
mod spy;
mod transfers;
mod triggers;
