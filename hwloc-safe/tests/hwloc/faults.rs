//! Fails the k-th native call of a chain, for every k, through tables that otherwise pass calls to the real hwloc.

use std::cell::{Cell, RefCell};
use std::ffi::{c_char, c_int, c_ulong, c_void};
use std::ptr::null_mut;
use std::sync::LazyLock;

use hwloc_safe::sys::shared::{hwloc_bitmap_t as Set, hwloc_const_bitmap_t as ConstSet, hwloc_topology_t as Raw};
use hwloc_safe::sys::{self, Versioned};
use hwloc_safe::{Error, Library, MemoryPolicy, Result, Target, Topology, TopologyRef};

use crate::binding::binds_memory;

const ENOMEM: i32 = 12;

thread_local! {
    static CALLS_LEFT: Cell<usize> = const { Cell::new(usize::MAX) };
    static FAILED: Cell<Option<&'static str>> = const { Cell::new(None) };
    /// What has been acquired and not released, each with the topology that it depends on.
    static LIVE: RefCell<Vec<(usize, usize)>> = const { RefCell::new(Vec::new()) };
}

fn fails(call: &'static str) -> bool {
    let now = CALLS_LEFT.replace(CALLS_LEFT.get().wrapping_sub(1)) == 0;
    if now {
        FAILED.set(Some(call));
        errno::set_errno(errno::Errno(ENOMEM));
    }
    now
}

fn acquired<T>(resource: *mut T, parent: Raw) {
    LIVE.with_borrow_mut(|live| live.push((resource.addr(), parent.addr())));
}

fn released<T>(resource: *mut T) {
    LIVE.with_borrow_mut(|live| {
        live.remove(live.iter().position(|entry| entry.0 == resource.addr()).expect("released what was not held"));
        assert!(live.iter().all(|entry| entry.1 != resource.addr()), "released before its children");
    });
}

/// Replaces an entry. It gives `$failure` on the chosen call, and otherwise calls hwloc and then runs `$after`.
macro_rules! wrap {
    ($table:ident . $name:ident($($arg:ident: $ty:ty),*) -> $ret:ty, $failure:expr, $after:expr) => {{
        thread_local!(static REAL: Cell<Option<unsafe extern "C" fn($($ty),*) -> $ret>> = const { Cell::new(None) });
        #[allow(clippy::redundant_closure_call)]
        unsafe extern "C" fn wrapper($($arg: $ty),*) -> $ret {
            let failure: Option<$ret> = $failure;
            if let Some(failure) = failure.filter(|_| fails(stringify!($name))) {
                return failure;
            }
            // SAFETY: the arguments are passed on as they came, and `$after` reads only what a success has written.
            unsafe {
                let result = REAL.get().unwrap()($($arg),*);
                $after(result);
                result
            }
        }
        REAL.set(Some($table.$name));
        $table.$name = wrapper;
    }};
}

fn faulty() -> sys::Library {
    let mut library = sys::Library::find().unwrap();
    let t = &mut library.shared;
    wrap!(t.hwloc_topology_init(new: *mut Raw) -> c_int, Some(-1), |_| acquired(*new, null_mut()));
    wrap!(t.hwloc_topology_dup(new: *mut Raw, old: Raw) -> c_int, Some(-1), |_| acquired(*new, null_mut()));
    wrap!(t.hwloc_topology_destroy(raw: Raw) -> (), None, |()| released(raw));
    wrap!(t.hwloc_topology_set_flags(raw: Raw, flags: c_ulong) -> c_int, Some(-1), |_| ());
    wrap!(t.hwloc_topology_set_synthetic(raw: Raw, text: *const c_char) -> c_int, Some(-1), |_| ());
    wrap!(t.hwloc_topology_set_xml(raw: Raw, path: *const c_char) -> c_int, Some(-1), |_| ());
    wrap!(t.hwloc_topology_load(raw: Raw) -> c_int, Some(-1), |_| ());
    wrap!(t.hwloc_topology_restrict(raw: Raw, set: ConstSet, flags: c_ulong) -> c_int, Some(-1), |_| ());
    wrap!(t.hwloc_bitmap_alloc() -> Set, Some(null_mut()), |set| acquired(set, null_mut()));
    wrap!(t.hwloc_bitmap_free(set: Set) -> (), None, |()| released(set));
    wrap!(t.hwloc_bitmap_list_sscanf(set: Set, text: *const c_char) -> c_int, Some(-1), |_| ());
    wrap!(t.hwloc_get_cpubind(raw: Raw, set: Set, flags: c_int) -> c_int, Some(-1), |_| ());
    wrap!(t.hwloc_set_cpubind(raw: Raw, set: ConstSet, flags: c_int) -> c_int, Some(-1), |_| ());
    wrap!(t.hwloc_alloc_membind(raw: Raw, size: usize, set: ConstSet, policy: c_int, flags: c_int) -> *mut c_void,
        Some(null_mut()), |start| acquired(start, raw));
    wrap!(t.hwloc_free(raw: Raw, start: *mut c_void, size: usize) -> c_int, None, |_| released(start));
    wrap!(t.hwloc_free_xmlbuffer(raw: Raw, text: *mut c_char) -> (), None, |()| released(text));
    match &mut library.versioned {
        Versioned::V1(t) => {
            wrap!(t.hwloc_topology_export_xmlbuffer(raw: Raw, text: *mut *mut c_char, size: *mut c_int) -> c_int,
                Some(-1), |_| acquired(*text, raw));
        }
        Versioned::V2(t) => {
            wrap!(t.hwloc_topology_export_xmlbuffer(raw: Raw, text: *mut *mut c_char, size: *mut c_int, flags: c_ulong)
                -> c_int, Some(-1), |_| acquired(*text, raw));
            wrap!(t.hwloc_topology_set_io_types_filter(raw: Raw, filter: u32) -> c_int, Some(-1), |_| ());
            wrap!(t.hwloc_topology_set_icache_types_filter(raw: Raw, filter: u32) -> c_int, Some(-1), |_| ());
            wrap!(t.hwloc_topology_abi_check(raw: Raw) -> c_int, Some(-1), |_| ());
        }
    }
    library
}

/// Every constructor, with all of its results alive together.
fn chain(library: Library) -> Result<()> {
    let builder = Topology::builder().library(library);
    let synthetic = builder.load_synthetic("core:2 pu:2")?;
    // SAFETY: `synthetic` outlives the borrow, and stays as it is.
    let borrowed = unsafe { TopologyRef::from_raw(library, std::ptr::NonNull::new(synthetic.as_raw()).unwrap()) }?;
    let copy = borrowed.duplicate()?.restrict(&(0..=1).into())?;
    let _reloaded = builder.load_xml(&copy.to_xml()?)?;
    let discovered = builder.io_devices(false).load()?;
    discovered.bind_cpus(Target::Thread, &discovered.cpu_binding(Target::Thread)?)?;
    if binds_memory(&discovered) {
        discovered.allocate(4096, &discovered.nodeset(), MemoryPolicy::Bind)?;
    }
    Ok(())
}

#[test]
fn each_failure_releases_exactly_what_was_taken() {
    static TABLES: LazyLock<sys::Library> = LazyLock::new(faulty);
    // SAFETY: each wrapper calls hwloc, or fails as hwloc may.
    let library = unsafe { Library::from_raw(&TABLES) };
    let _keeps_plugins_loaded = Topology::from_synthetic("core:1 pu:1").unwrap();
    chain(library).unwrap();
    let calls = usize::MAX - CALLS_LEFT.get();
    assert!(calls >= 21, "only {calls} calls went through the tables");
    for k in 0..calls {
        CALLS_LEFT.set(k);
        let (Err(Error::Call { call, cause }) | Err(Error::Description { call, cause, .. })) = chain(library) else {
            panic!("the failure of call {k} was not reported");
        };
        assert_eq!((Some(call), cause.raw_os_error()), (FAILED.take(), Some(ENOMEM)));
        assert_eq!(LIVE.take(), [], "after {call}");
    }
    CALLS_LEFT.set(calls);
    chain(library).unwrap();
    assert_eq!((CALLS_LEFT.get(), LIVE.take()), (0, vec![]));
}
