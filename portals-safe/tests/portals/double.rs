//! What needs the double: its own strictness, and peers that die or stall. Skip these on a real library.

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;
use std::{fs, ptr, thread};

use portals_safe::*;
use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{
    Outcome, Rank, alone, assert_passed, barrier, exchange, interface_alone, pair, peer, probe, rerun, role,
};
use crate::spy;

fn misuse(case: usize) -> Outcome {
    let interface = interface_alone::<Matching>(&Portals::open()?)?;
    let (functions, ni, queue) = (interface.portals().functions(), interface.as_raw(), interface.event_queue(8)?);
    let portal = interface.portal(&queue, PortalOptions::new().index(0))?;
    let descriptor = queue.bind([0; 8])?;
    let (mut me, mut handle) = (sys::ptl_me_t::default(), sys::PTL_INVALID_HANDLE);
    (me.ct_handle, me.uid, me.options) =
        (sys::PTL_CT_NONE, sys::PTL_UID_ANY, sys::PTL_ME_OP_PUT | sys::PTL_ME_USE_ONCE);
    // SAFETY: The double aborts before any of these mistakes has an effect.
    unsafe {
        match case {
            0 => functions.PtlMEUnlink(std::mem::zeroed()),
            1 => functions.PtlCTFree(queue.as_raw()),
            2 => functions.PtlEQFree(queue.as_raw()),
            3 => functions.PtlNIFini(ni),
            4 => functions.PtlGet(descriptor.as_raw(), 4, 5, Default::default(), 0, 0, 0, ptr::null_mut()),
            _ => {
                functions.PtlMEAppend(ni, 0, &me, sys::PTL_PRIORITY_LIST, ptr::null_mut(), &mut handle);
                assert_eq!(probe(&queue, Target::new(0, portal.index())), None);
                functions.PtlMEUnlink(handle)
            }
        }
    };
    Ok(())
}

#[test]
fn misuse_aborts() {
    if let Some(case) = role() {
        rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable).unwrap();
        return misuse(case).unwrap();
    }
    let complaints = [
        "PtlMEUnlink: the handle was never obtained",
        "PtlCTFree: the handle is of another kind",
        "PtlEQFree: something still depends on it",
        "PtlNIFini: something still depends on it",
        "PtlGet: the range is past",
        "PtlMEUnlink: the handle was never obtained, or has been released",
    ];
    for (case, complaint) in complaints.into_iter().enumerate() {
        let output = rerun(case).output().unwrap();
        assert_eq!(output.status.signal(), Some(Signal::ABORT.as_raw()), "{output:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(complaint), "{output:?}");
    }
}

#[test]
fn the_environment_injects_faults_and_asks_for_byte_counts() {
    let send = || -> Outcome {
        let queue = interface_alone::<Matching>(&Portals::open()?)?.event_queue(8)?;
        queue.bind([0; 77])?.put(.., Target::new(0, 0).unacknowledged())?.wait().map(drop).map_err(Error::from)
    };
    match role() {
        Some(0) => assert!(matches!(send(), Err(Error::Native { call: "PtlEQAlloc", .. }))),
        Some(_) => send().unwrap(),
        None => {
            assert_passed(
                &["5", "PtlEQAlloc"].map(|fault| rerun(0).env("PORTALS4_DOUBLE_FAIL", fault).output().unwrap()),
            );
            let logged = rerun(1).env("PORTALS4_DOUBLE_LOG", "/dev/stderr").output().unwrap();
            assert_eq!(logged.stderr, b"sent 77\n");
        }
    }
}

#[test]
fn a_peer_that_has_closed_is_undeliverable() {
    pair::<Matching>(
        |rank| {
            barrier();
            assert_eq!(probe(&rank.queue, peer()), Some(Failure::Undeliverable));
            let failed = rank.queue.bind([3])?.get(.., peer())?.wait().unwrap_err();
            assert!(matches!(failed.error, Error::Delivery(Failure::Undeliverable)));
            assert_eq!(failed.value.unwrap().into_vec(), [3]);
            Ok(())
        },
        |rank| {
            drop(rank);
            barrier();
            Ok(())
        },
    );
}

/// Runs `body` while the other rank is stopped.
fn with_stalled_peer(body: impl FnOnce() -> Outcome) -> Outcome {
    let pid = Pid::from_raw(u64::from_ne_bytes(exchange([0; 8])) as i32).unwrap();
    kill_process(pid, Signal::STOP).unwrap();
    let resume = scopeguard::guard((), |()| kill_process(pid, Signal::CONT).unwrap());
    let is_stopped = |task: fs::DirEntry| fs::read_to_string(task.path().join("stat")).unwrap().contains(") T ");
    while !fs::read_dir(format!("/proc/{}/task", pid.as_raw_nonzero())).unwrap().flatten().all(is_stopped) {
        thread::sleep(Duration::from_millis(1));
    }
    body()?;
    drop(resume);
    barrier();
    Ok(())
}

fn stall(_: Rank<Matching>) -> Outcome {
    exchange(u64::from(std::process::id()).to_ne_bytes());
    barrier();
    Ok(())
}

#[test]
fn a_transfer_that_never_ends_is_left_to_the_interface() {
    pair(
        |rank| {
            with_stalled_peer(move || {
                let (queue, counter) = (rank.interface.event_queue(2)?, rank.interface.counter()?);
                let get = || queue.bind_counted([0; 8], &counter)?.get(.., peer()).map_err(Error::from);
                let stuck = [get()?, get()?];
                assert!(matches!(get(), Err(Error::QueueFull)) && !stuck[0].wait_timeout(Duration::from_millis(20))?);
                drop((stuck, counter, queue, rank));
                let released = ["PtlMDRelease", "PtlCTFree", "PtlEQFree", "PtlNIFini"].map(spy::count);
                assert_eq!(released, [1, 0, 1, 1]);
                interface_alone::<Matching>(&spy::open()?).map(drop)
            })
        },
        stall,
    );
}

#[test]
fn a_transfer_whose_events_may_be_lost_keeps_its_buffer_and_does_not_hang() {
    pair(
        |rank| {
            with_stalled_peer(move || {
                let small = rank.interface.event_queue(2)?;
                let portal = rank.interface.portal(&small, PortalOptions::new().index(1))?;
                let _entry = portal.append(&Region::zeroed(1), Match::any(), EntryOptions::new(Access::Put))?;
                let transfer = small.bind([0])?.get(.., peer())?;
                assert_eq!([(); 3].map(|()| probe(&rank.queue, Target::new(0, 1))), [None; 3]);
                assert!(matches!(transfer.wait(), Err(Failed { error: Error::EventsLost, value: None })));
                Ok(())
            })
        },
        stall,
    );
}

#[test]
fn a_process_id_that_is_taken_is_refused() {
    alone(|| {
        let portals = Portals::open()?;
        let first = portals.physical_interface::<Matching>(Device::Default, None)?;
        let open = |process| portals.physical_interface::<NonMatching>(Device::Default, Some(process));
        assert!(matches!(open(first.physical_id().process), Err(Error::Native { code: sys::PTL_PID_IN_USE, .. })));
        assert!(matches!(open(u32::MAX), Err(Error::InvalidArgument(_))));
        let (wanted, free) = (20_000..21_000).find_map(|process| Some((process, open(process).ok()?))).unwrap();
        assert_eq!(free.physical_id().process, wanted);
        Ok(())
    });
}

#[test]
fn a_trigger_must_be_of_the_interface_and_have_room() {
    alone(|| {
        let portals = spy::open()?;
        let (interface, other) = (interface_alone::<Matching>(&portals)?, interface_alone::<NonMatching>(&portals)?);
        let most = interface.limits().max_triggered_operations;
        let (queue, trigger, foreign) = (interface.event_queue(most + 1)?, interface.counter()?, other.counter()?);
        let get = |trigger| queue.bind([7]).unwrap().after(trigger, 1).get(.., Target::new(0, 0));
        assert!(matches!(get(&foreign), Err(Failed { error: Error::InvalidArgument(_), .. })));
        assert!(matches!(trigger.add_after(1, &foreign, 1), Err(Error::InvalidArgument(_))));
        let refused = (0..=most).find_map(|_| {
            let armed = queue.bind([7]).map(|buffer| buffer.after(&trigger, 1).get(.., Target::new(0, 0)));
            armed.and_then(|armed| Ok(armed?)).err()
        });
        assert!(matches!(refused, Some(Error::Native { code: sys::PTL_NO_SPACE, .. })), "{refused:?}");
        drop((trigger, queue));
        assert_eq!(spy::count("PtlMDRelease"), spy::count("PtlMDBind"));
        Ok(())
    });
}
