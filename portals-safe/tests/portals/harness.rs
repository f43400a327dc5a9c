//! Runs a test's body in new processes, by starting the test program again for that test alone.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;
use std::{env, thread};

use portals_safe::*;

pub type Outcome = Result<(), Error>;

const ROLE: &str = "PORTALS_TEST_ROLE";

pub static LIBRARY: LazyLock<String> = LazyLock::new(|| {
    env::var(sys::LIBRARY_VARIABLE).unwrap_or_else(|_| {
        let built = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/double/build")).output().unwrap();
        assert!(built.status.success(), "install a C compiler: {}", String::from_utf8_lossy(&built.stderr));
        String::from_utf8(built.stdout).unwrap().trim_end().into()
    })
});

/// `None` in the process that cargo has started.
pub fn role() -> Option<usize> {
    env::var(ROLE).ok().map(|role| role.parse().unwrap())
}

/// The current test again, under the command in `PORTALS_TEST_RUNNER`. `timeout` turns a hang into a failure.
pub fn rerun(role: usize) -> Command {
    let mut command = Command::new("timeout");
    let runner = env::var("PORTALS_TEST_RUNNER").unwrap_or_default();
    command.args(["-sKILL", "100"]).args(runner.split_whitespace()).arg(env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().unwrap(), "--nocapture"]);
    command.env(ROLE, role.to_string()).env(sys::LIBRARY_VARIABLE, &*LIBRARY).env("PTL_IFACE_NAME", "lo");
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

#[track_caller]
pub fn assert_passed(outputs: &[Output]) {
    let passed =
        |output: &Output| output.status.success() && String::from_utf8_lossy(&output.stdout).contains("1 passed");
    let describe = |output: &Output| format!("{}: {}\n", output.status, String::from_utf8_lossy(&output.stderr));
    assert!(outputs.iter().all(passed), "{}", outputs.iter().map(describe).collect::<String>());
}

pub fn alone(body: impl FnOnce() -> Outcome) {
    match role() {
        Some(_) => body().unwrap(),
        None => assert_passed(&[rerun(0).output().unwrap()]),
    }
}

/// One of two ranks, with a queue and portal 0 on it.
pub struct Rank<K> {
    pub interface: Interface<K>,
    pub queue: EventQueue,
    pub portal: Portal<K>,
}

/// Portal 0 of rank 1.
pub fn peer() -> Target {
    Target::new(1, 0)
}

/// Trades 8 bytes with the other rank, over the socket that is the standard input.
pub fn exchange(mut bytes: [u8; 8]) -> [u8; 8] {
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned().unwrap());
    socket.write_all(&bytes).and_then(|()| socket.read_exact(&mut bytes)).expect("the other rank has ended");
    bytes
}

pub fn barrier() {
    exchange([0; 8]);
}

/// Runs the two bodies as ranks 0 and 1, through the spy.
pub fn pair<K: Kind>(initiator: fn(Rank<K>) -> Outcome, target: fn(Rank<K>) -> Outcome) {
    let Some(rank) = role() else {
        let (one, other) = UnixStream::pair().unwrap();
        let children = [(0, one), (1, other)].map(|(rank, end)| rerun(rank).stdin(OwnedFd::from(end)).spawn().unwrap());
        return assert_passed(&children.map(|child| child.wait_with_output().unwrap()));
    };
    let unmapped = crate::spy::open().unwrap().interface(Device::Default).unwrap();
    let mut map = [unmapped.physical_id(); 2];
    map[1 - rank] = PhysicalId::from_bytes(exchange(map[rank].to_bytes()));
    let interface = unmapped.set_map(&map).unwrap();
    assert_eq!((interface.rank(), interface.size()), (rank as u32, 2));
    let queue = interface.event_queue(256).unwrap();
    let portal = interface.portal(&queue, PortalOptions::new().index(0)).unwrap();
    barrier();
    [initiator, target][rank](Rank { interface, queue, portal }).unwrap();
    assert_eq!(crate::spy::calls().last(), Some(&"PtlFini"));
}

pub fn interface_alone<K: Kind>(portals: &Portals) -> Result<Interface<K>, Error> {
    let unmapped = portals.interface(Device::Default)?;
    let map = [unmapped.physical_id()];
    unmapped.set_map(&map)
}

#[track_caller]
pub fn next_arrival(queue: &EventQueue) -> Arrival {
    match queue.wait().unwrap() {
        Event::Arrived(arrival) => arrival,
        other => panic!("{other:?}"),
    }
}

/// Why a put of one byte fails, if it does.
pub fn probe(queue: &EventQueue, target: Target) -> Option<Failure> {
    match queue.bind([1]).unwrap().put(.., target).unwrap().wait() {
        Ok(_) => None,
        Err(Failed { error: Error::Delivery(failure), value: Some(_) }) => Some(failure),
        Err(other) => panic!("{other}"),
    }
}
