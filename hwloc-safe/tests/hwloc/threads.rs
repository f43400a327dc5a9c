//! Calls that only seem to read.

use std::ffi::c_int;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Barrier, LazyLock};
use std::thread;

use hwloc_safe::sys::shared::hwloc_topology_t;
use hwloc_safe::{Library, Topology, sys};

/// The export frees and rebuilds the distances that the copy reads.
#[test]
fn writing_xml_waits_for_a_copy() {
    static COPYING: Barrier = Barrier::new(2);
    static EXPORTED: AtomicBool = AtomicBool::new(false);
    static OVERLAPPED: AtomicBool = AtomicBool::new(false);
    extern "C" fn slow_copy(_: *mut hwloc_topology_t, _: hwloc_topology_t) -> c_int {
        COPYING.wait();
        thread::sleep(std::time::Duration::from_millis(200));
        OVERLAPPED.store(EXPORTED.load(SeqCst), SeqCst);
        -1
    }
    static TABLES: LazyLock<sys::Library> = LazyLock::new(|| {
        let mut library = sys::Library::find().unwrap();
        library.shared.hwloc_topology_dup = slow_copy;
        library
    });
    // SAFETY: the one entry that is replaced fails as hwloc may.
    let library = unsafe { Library::from_raw(&TABLES) };
    let topology = Topology::builder().library(library).load_synthetic("core:2 pu:1").unwrap();
    thread::scope(|scope| {
        scope.spawn(|| topology.duplicate().unwrap_err());
        COPYING.wait();
        topology.to_xml().unwrap();
        EXPORTED.store(true, SeqCst);
    });
    assert!(!OVERLAPPED.load(SeqCst));
}
