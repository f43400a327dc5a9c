use std::env;
use std::process::Command;

use pmix_safe::hwloc::{ObjectType, Target, Topology};
use pmix_safe::{Client, Error, Status, sys};

use crate::{job, launch, shown, this_test, with_client};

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

#[test]
fn the_choice_of_library_passes_through_the_launcher() {
    let Some(output) = launch(1) else { return println!("{:?}", Client::init().unwrap().library()) };
    assert!(shown(&output).contains(&format!("{:?}", sys::Library::find().unwrap())), "{}", shown(&output));
}

#[test]
fn without_a_launcher_there_is_no_client() {
    assert!(matches!(Client::init(), Err(Error::NoLauncher)));
}

/// In a process that a launcher started, runs the test once more with `spoil` applied, and there runs `body`.
fn spoilt(spoil: impl FnOnce(&mut Command), body: impl FnOnce()) {
    if env::var_os("SPOILT").is_some() {
        body();
        return println!("checked");
    }
    job(1, || {
        let mut command = Command::new(env::current_exe().unwrap());
        spoil(command.args(this_test()).env("SPOILT", ""));
        let output = command.output().unwrap();
        assert!(output.status.success() && shown(&output).contains("checked"), "{}", shown(&output));
    });
}

fn fails_twice(expected: &str) {
    for _ in 0..2 {
        let error = Client::init().unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_missing_library_names_the_package() {
    spoilt(|test| _ = test.env(sys::LIBRARY_VARIABLE, "/nonexistent/libpmix.so"), || fails_twice("Debian: libpmix2"));
}

#[test]
fn a_library_without_the_functions_is_too_old() {
    spoilt(|test| _ = test.env(sys::LIBRARY_VARIABLE, "libm.so.6"), || fails_twice("too old"));
}

#[test]
fn a_server_that_does_not_answer_is_an_error_and_not_a_job_of_one() {
    // Nothing listens on this port in the test's network namespace.
    let spoil = |test: &mut Command| {
        for (name, uri) in env::vars().filter(|(name, _)| name.starts_with("PMIX_SERVER_URI")) {
            test.env(name, format!("{}:1", uri.rsplit_once(':').unwrap().0));
        }
    };
    spoilt(spoil, || fails_twice("(-25); check that the launcher is running"));
}

#[test]
fn a_half_initialised_library_is_left_alone() {
    spoilt(|test| _ = test.env("PMIX_SECURITY_MODE", "nonexistent"), || fails_twice("PMIx_Init failed"));
}
