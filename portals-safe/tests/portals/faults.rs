//! Failures at each step, and drops in any order, release exactly what was taken.

use std::any::Any;

use portals_safe::*;

use crate::harness::{alone, assert_passed, interface_alone, rerun, role};
use crate::spy;

type Append<K> = fn(&Portal<K>, EntryOptions<'_>) -> Result<Entry, Error>;

const MATCH_ENTRY: Append<Matching> = |portal, options| portal.append(&Region::zeroed(8), Match::any(), options);
const LIST_ENTRY: Append<NonMatching> = |portal, options| portal.append(&Region::zeroed(8), options);

/// One of everything, and two entries.
fn chain<K: Kind + 'static>(append: Append<K>) -> Result<Vec<Box<dyn Any>>, Error> {
    let portals = spy::open()?;
    let interface = interface_alone::<K>(&portals)?;
    let queue = interface.event_queue(16)?;
    let counter = interface.counter()?;
    let portal = interface.portal(&queue, PortalOptions::new())?;
    let descriptor = queue.bind_counted([0; 8], &counter)?;
    let options = EntryOptions::new(Access::Put).count(&counter);
    let entries = [append(&portal, options.use_once())?, append(&portal, options.overflow())?];
    Ok(vec![
        Box::new(portals),
        Box::new(interface),
        Box::new(queue),
        Box::new(counter),
        Box::new(portal),
        Box::new(descriptor),
        Box::new(entries),
    ])
}

/// Each acquisition, its release, and the acquisitions that it depends on.
const RELEASES: [(&str, &str, &[&str]); 8] = [
    ("PtlInit", "PtlFini", &[]),
    ("PtlNIInit", "PtlNIFini", &["PtlInit"]),
    ("PtlEQAlloc", "PtlEQFree", &["PtlNIInit"]),
    ("PtlCTAlloc", "PtlCTFree", &["PtlNIInit"]),
    ("PtlPTAlloc", "PtlPTFree", &["PtlEQAlloc"]),
    ("PtlMDBind", "PtlMDRelease", &["PtlEQAlloc", "PtlCTAlloc"]),
    ("PtlMEAppend", "PtlMEUnlink", &["PtlPTAlloc", "PtlCTAlloc"]),
    ("PtlLEAppend", "PtlLEUnlink", &["PtlPTAlloc", "PtlCTAlloc"]),
];

#[track_caller]
fn assert_balanced() {
    let calls = spy::calls();
    let mut live: Vec<(&str, &[&str])> = Vec::new();
    for &call in &calls {
        live.extend(RELEASES.iter().filter(|row| row.0 == call).map(|row| (row.0, row.2)));
        if let Some(&(taken, ..)) = RELEASES.iter().find(|row| row.1 == call) {
            let index = live.iter().position(|held| held.0 == taken);
            live.remove(index.unwrap_or_else(|| panic!("{call} releases what was not taken: {calls:?}")));
            assert!(live.iter().all(|held| !held.1.contains(&taken)), "{call} comes before a child: {calls:?}");
        }
    }
    assert!(live.is_empty(), "{live:?} are left: {calls:?}");
}

/// The first opening makes one more `PtlInit`, which is never undone. Each of the two can fail.
fn pin_library() -> Result<(), Error> {
    for successes in 0..2 {
        spy::fail_after(Some(successes));
        assert!(matches!(spy::open(), Err(Error::Native { call: "PtlInit", .. })));
        assert_eq!(spy::calls(), vec!["PtlInit"; successes]);
    }
    spy::open().map(drop)
}

fn fail_each_step<K: Kind + 'static>(append: Append<K>) -> Result<(), Error> {
    pin_library()?;
    let mut failed = Vec::new();
    loop {
        spy::fail_after(Some(failed.len()));
        match chain(append) {
            Err(Error::Native { call, code: sys::PTL_NO_SPACE }) => failed.push(call),
            other => break drop(other?),
        }
        assert_balanced();
        spy::fail_after(None);
        drop(chain(append)?);
        assert_balanced();
    }
    let entry = if K::MATCHING { "PtlMEAppend" } else { "PtlLEAppend" };
    let start =
        ["PtlInit", "PtlNIInit", "PtlGetPhysId", "PtlSetMap", "PtlEQAlloc", "PtlCTAlloc", "PtlPTAlloc", "PtlMDBind"];
    assert_eq!(failed, [&start[..], &[entry; 2]].concat());
    Ok(())
}

#[test]
fn each_step_of_a_matching_chain_can_fail() {
    alone(|| fail_each_step(MATCH_ENTRY));
}

#[test]
fn each_step_of_a_non_matching_chain_can_fail() {
    alone(|| fail_each_step(LIST_ENTRY));
}

#[test]
fn any_drop_order_releases_children_first() {
    alone(|| {
        pin_library()?;
        // Every 79th of the 5,040 orders, read as a number with falling bases.
        for mut order in (0..5040).step_by(79) {
            spy::fail_after(None);
            let mut pieces = chain(MATCH_ENTRY)?;
            while let left @ 1.. = pieces.len() {
                drop(pieces.remove(order % left));
                order /= left;
            }
            assert_balanced();
        }
        Ok(())
    });
}

#[test]
fn an_operation_that_cannot_start_gives_its_buffer_and_its_room_back() {
    alone(|| {
        let queue = interface_alone::<Matching>(&spy::open()?)?.event_queue(2)?;
        let mut descriptor = queue.bind([7])?;
        for _ in 0..5 {
            spy::fail_after(Some(0));
            let Failed { error, value } = descriptor.get(.., Target::new(0, 0)).unwrap_err();
            assert!(error.to_string().starts_with("PtlGet failed") && error.to_string().contains("PTL_NO_SPACE"));
            descriptor = value;
        }
        assert_eq!(descriptor.into_vec(), [7]);
        Ok(())
    });
}

#[test]
fn bad_arguments_never_reach_the_library() {
    alone(|| {
        let portals = Portals::open()?;
        let refused = |result: Result<(), Error>, phrase: &str| match result {
            Err(Error::InvalidArgument(message)) => assert!(message.contains(phrase), "{message}"),
            other => panic!("{phrase}: {other:?}"),
        };
        let interface = interface_alone::<Matching>(&portals)?;
        assert!(matches!(portals.interface::<Matching>(Device::Number(0)), Err(Error::AlreadyOpen)));
        refused(portals.interface::<NonMatching>(Device::Default)?.set_map(&[]).map(drop), "must hold this process");
        refused(interface.event_queue(0).map(drop), "not 0");
        let queue = interface.event_queue(8)?;
        refused(interface.portal(&queue, PortalOptions::new().index(1 << 30)).map(drop), "highest portal index");

        let other = interface_alone::<NonMatching>(&portals)?;
        refused(other.portal(&queue, PortalOptions::new()).map(drop), "another interface");
        refused(queue.bind_counted([], &other.counter()?).map(drop), "another interface");

        let (to, size) = (Target::new(0, 0), interface.limits().max_atomic_size + 8);
        let buffer = || queue.bind(vec![0; size]).unwrap();
        for (started, phrase) in [
            (buffer().put(..=size, to), "not within"),
            (buffer().get(size + 1.., to), "not within"),
            (buffer().put(.., Target::new(1, 0)), "no rank 1"),
            (buffer().put(.., Target::new(0, 1 << 30)), "highest portal index"),
            (buffer().atomic::<u64>(.., Reduction::Sum, to), "at most"),
            (buffer().atomic::<u64>(..12, Reduction::Sum, to), "multiples"),
            (buffer().atomic::<u64>(..8, Reduction::Sum, to.offset(4)), "multiples"),
            (buffer().atomic::<f64>(..8, Reduction::BitOr, to), "integers"),
            (buffer().fetch_atomic::<u32>(..8, 4, Reduction::Sum, to), "overlaps"),
            (buffer().fetch_atomic::<u32>(..8, usize::MAX, Reduction::Sum, to), "not within"),
            (buffer().swap(..8, 8, Swap::IfEqual(0u32), to), "one element"),
            (buffer().swap(..4, 8, Swap::Masked(0f32), to), "integers"),
        ] {
            refused(started.map(drop).map_err(Error::from), phrase);
        }
        Ok(())
    });
}

#[test]
fn a_missing_or_unnamed_library_is_an_error_that_says_what_to_install() {
    if role().is_some() {
        let error = Portals::open().unwrap_err();
        return assert!(matches!(error, Error::Load(_)) && error.to_string().contains("install portals4"), "{error}");
    }
    assert_passed(&["/no/libportals.so", ""].map(|name| rerun(0).env(sys::LIBRARY_VARIABLE, name).output().unwrap()));
}

#[test]
fn a_library_that_cannot_disable_still_frees_its_portals() {
    alone(|| {
        // SAFETY: The tests are run with a library that fits the bindings, and the function that goes is optional.
        let portals = unsafe {
            let mut table = sys::load_from(&*crate::harness::LIBRARY)?;
            table.PtlPTDisable = Err(libloading::Error::DlSymUnknown);
            static TABLE: std::sync::OnceLock<sys::Functions> = std::sync::OnceLock::new();
            Portals::from_functions(TABLE.get_or_init(|| table))
        }?;
        let interface = interface_alone::<Matching>(&portals)?;
        let (portal, region) = (interface.portal(&interface.event_queue(8)?, PortalOptions::new())?, Region::zeroed(8));
        portal.append(&region, Match::any(), EntryOptions::new(Access::Put))?.detach();
        assert!(matches!(portal.disable(), Err(Error::Unsupported("PtlPTDisable"))));
        drop(portal);
        assert!(!region.is_shared());
        Ok(())
    });
}

#[test]
fn every_handle_can_be_shared_between_threads() {
    fn shared<T: Send + Sync>() {}
    shared::<(Portals, UnmappedInterface<Matching>, Interface<Matching>, EventQueue, Counter, Portal<NonMatching>)>();
    shared::<(Entry, Region, MemoryDescriptor, Transfer, Event, Error)>();
}
