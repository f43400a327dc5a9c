use std::env;
use std::sync::LazyLock;

use pmix_safe::hwloc::{ObjectType, Target, Topology};
use pmix_safe::{Client, Key, Status, Value, sys};

use crate::{job, launch, shown, with_client};

pub fn is_initialised() -> bool {
    // SAFETY: the call has no preconditions.
    unsafe { sys::Library::find().unwrap().functions.PMIx_Initialized() != 0 }
}

#[test]
fn the_last_guard_finalises() {
    job(1, || {
        let (first, second) = (Client::init().unwrap(), Client::init().unwrap());
        assert!(first.version().contains("PMIx"));
        let handler = second.on_event(&[Status::application(0)], drop).unwrap();
        let third = first.clone();
        first.finalize().unwrap();
        drop(second);
        third.fence(false).unwrap();
        drop(third);
        assert!(is_initialised());
        drop(handler);
        assert!(!is_initialised());
    });
}

/// Its own writes would race with `std::env` on other threads.
#[test]
fn pmix_finds_nothing_to_change_in_the_environment() {
    static REAL: LazyLock<sys::Library> = LazyLock::new(|| sys::Library::find().unwrap());
    unsafe extern "C" fn init(me: *mut sys::pmix_proc_t, info: *mut sys::pmix_info_t, count: usize) -> i32 {
        let before: Vec<_> = env::vars_os().collect();
        // SAFETY: the arguments are passed on as they came.
        let status = unsafe { REAL.functions.PMIx_Init(me, info, count) };
        assert_eq!(env::vars_os().filter(|variable| !before.contains(variable)).collect::<Vec<_>>(), []);
        assert_eq!(env::vars_os().count(), before.len());
        status
    }
    static WATCHED: LazyLock<sys::Library> = LazyLock::new(|| {
        let mut library = sys::Library::find().unwrap();
        library.functions.PMIx_Init = init;
        library
    });
    job(1, || {
        // SAFETY: this process runs only this test, and the one entry that is replaced calls PMIx.
        let client = unsafe {
            env::set_var("PMIX_MCA_ptl", "client");
            Client::init_with(&WATCHED)
        };
        client.unwrap().finalize().unwrap();
    });
}

#[test]
fn the_lent_topology_is_this_machine_and_is_never_freed() {
    with_client(2, |client| {
        let own = Topology::load().unwrap();
        for _ in 0..3 {
            let lent = client.topology().unwrap();
            assert_eq!(lent.cpuset(), own.cpuset());
            assert_eq!(lent.objects_of_type(ObjectType::Core).len(), own.objects_of_type(ObjectType::Core).len());
            let cpus = lent.cpu_binding(Target::Thread).unwrap();
            assert_eq!(cpus, own.cpu_binding(Target::Thread).unwrap());
            assert_eq!(lent.nearest_devices(&cpus, lent.pci_devices()).is_empty(), lent.pci_devices().count() == 0);
        }
    });
}

#[test]
fn reading_the_topologys_key_does_not_free_it() {
    with_client(1, |client| {
        let lent = client.topology().unwrap();
        let cpus = lent.cpuset();
        let value = client.get(client.me(), Key::<Value>::new(sys::PMIX_TOPOLOGY2.to_str().unwrap())).unwrap();
        assert_eq!((value, lent.cpuset()), (Value::Unsupported(sys::PMIX_TOPO as u16), cpus));
    });
}

#[test]
fn a_process_can_connect_again() {
    job(1, || {
        let copy = Client::init().unwrap().topology().unwrap().duplicate().unwrap();
        for _ in 0..2 {
            assert!(!is_initialised());
            let client = Client::init().unwrap();
            assert_eq!((client.job_size().unwrap(), client.topology().unwrap().cpuset()), (1, copy.cpuset()));
        }
    });
}

#[test]
fn abort_ends_the_job_with_its_code() {
    let Some(output) = launch(2) else {
        let client = Client::init().unwrap();
        client.fence(false).unwrap();
        if client.me().rank == 1 {
            client.abort(7, "on purpose");
        }
        loop {
            std::thread::park();
        }
    };
    assert_eq!(output.status.code(), Some(7), "{}", shown(&output));
}
