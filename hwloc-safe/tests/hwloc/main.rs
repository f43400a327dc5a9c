//! Tests on the real hwloc. `HWLOC_SYS_LIBRARY` chooses which, and `check` runs them on 1.11 and 2.x.

mod binding;
mod bitmaps;
mod buffers;
mod devices;
mod faults;
mod loading;
mod lookups;
mod machine;
mod objects;
mod ranking;
mod threads;
