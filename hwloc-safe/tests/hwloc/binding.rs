use std::process::{Command, Stdio};

use hwloc_safe::{CpuBindFlags, CpuSet, Error, MemoryBindFlags, MemoryPolicy, NodeSet, Target, Topology};
use rustix::thread::{Pid, sched_getaffinity};

use crate::machine;

/// The kernel's own word on a thread's binding.
pub fn affinity(pid: Option<Pid>) -> CpuSet {
    let mask = sched_getaffinity(pid).unwrap();
    (0..rustix::thread::CpuSet::MAX_CPU).filter(|&cpu| mask.is_set(cpu)).map(|cpu| cpu as u32).collect()
}

fn one_cpu() -> CpuSet {
    affinity(None).last().into_iter().collect()
}

#[test]
fn a_thread_is_bound_alone() {
    let (topology, before, one) = (Topology::load().unwrap(), affinity(None), one_cpu());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            topology.bind_cpus(Target::Thread, &one).unwrap();
            assert_eq!(affinity(None), one);
            assert_eq!(topology.cpu_binding(Target::Thread).unwrap(), one);
            assert_eq!(topology.last_cpu().unwrap(), one);
        });
    });
    assert_eq!(affinity(None), before);
}

#[test]
fn a_child_process_is_bound() {
    let (topology, one) = (Topology::load().unwrap(), one_cpu());
    let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    topology.bind_cpus(Target::Pid(child.id()), &one).unwrap();
    assert_eq!(affinity(Some(Pid::from_child(&child))), one);
    assert_eq!(topology.cpu_binding(Target::Pid(child.id())).unwrap(), one);
    assert_eq!(topology.cpu_binding_with(Target::Pid(child.id()), CpuBindFlags::STRICT).unwrap(), one);
    assert_eq!(topology.last_cpus(Target::Pid(child.id())).unwrap().weight(), Some(1));
    let childs_view = Topology::builder().seen_by(child.id()).load().unwrap();
    assert_eq!(childs_view.cpu_binding(Target::Process).unwrap(), one);
    child.wait().unwrap();
}

#[test]
fn a_set_that_the_machine_lacks_is_refused() {
    let topology = Topology::load().unwrap();
    for set in [CpuSet::new(), CpuSet::from_iter([4_000_000_000])] {
        let error = topology.bind_cpus(Target::Thread, &set).unwrap_err().to_string();
        assert!(error.contains(&format!("at least one of {:?}", topology.cpuset())), "{error}");
    }
    assert!(matches!(topology.bind_memory(&NodeSet::new(), MemoryPolicy::Bind), Err(Error::OutOfRange { .. })));
}

#[test]
fn another_machines_topology_does_not_pretend_to_bind() {
    let other = machine::load();
    assert!(matches!(other.bind_cpus(Target::Thread, &other.cpuset()), Err(Error::NotThisSystem)));
    assert!(matches!(other.memory_binding(), Err(Error::NotThisSystem)));

    let xml = Topology::load().unwrap().to_xml().unwrap();
    let ours = Topology::builder().this_system(true).load_xml(&xml).unwrap();
    assert_eq!(ours.cpu_binding(Target::Thread).unwrap(), affinity(None));
}

/// Whether this build of hwloc binds memory. conda-forge's 1.11 lacks libnuma, and does not.
pub fn binds_memory(topology: &Topology) -> bool {
    let supported = topology.support().thread_memory;
    assert!(supported || topology.library().api_version().0 == 1, "hwloc 2.x binds memory on any Linux");
    supported
}

/// Runs `test` with the machine's first node, or checks that a build that cannot bind says so.
pub fn with_first_node(test: impl FnOnce(&Topology, NodeSet)) {
    let topology = Topology::load().unwrap();
    let first = topology.nodeset().iter().take(1).collect();
    if binds_memory(&topology) {
        return test(&topology, first);
    }
    let bound = topology.bind_memory(&first, MemoryPolicy::Bind);
    for result in [bound, topology.allocate(1, &first, MemoryPolicy::Bind).map(drop)] {
        assert!(matches!(result, Err(Error::Call { .. })), "{result:?}");
    }
}

#[test]
fn a_threads_memory_policy_reads_back() {
    with_first_node(|topology, first| {
        for policy in [MemoryPolicy::Bind, MemoryPolicy::Interleave] {
            topology.bind_memory(&first, policy).unwrap();
            assert_eq!(topology.memory_binding().unwrap(), (first.clone(), Some(policy)));
        }
        topology.bind_memory(&topology.nodeset(), MemoryPolicy::Default).unwrap();
        assert_eq!(topology.memory_binding().unwrap().1, Some(MemoryPolicy::FirstTouch));
    });
}

#[test]
fn memory_lies_where_it_is_bound() {
    with_first_node(|topology, first| {
        let mut memory = topology.allocate(10_000, &first, MemoryPolicy::Bind).unwrap();
        assert_eq!(*memory, [0; 10_000]);
        memory.fill(7);
        topology.bind_area(&memory, &first, MemoryPolicy::Interleave).unwrap();
        assert_eq!((&topology.area_location(&memory).unwrap(), &*memory), (&first, &[7; 10_000][..]));
        for size in [0, usize::MAX / 2] {
            let error = topology.allocate(size, &first, MemoryPolicy::Bind).unwrap_err();
            assert!(matches!(error, Error::Call { call: "hwloc_alloc_membind", .. }), "{error}");
        }
    });
}

/// The kernel's own word on the policy at an address. hwloc reads a preference back as a binding.
fn policy_at(address: *const u8) -> String {
    let maps = std::fs::read_to_string("/proc/thread-self/numa_maps").unwrap();
    let mut mappings = maps.lines().map(|line| line.split_once(' ').unwrap());
    let (_, facts) = mappings.rfind(|(start, _)| usize::from_str_radix(start, 16).unwrap() <= address.addr()).unwrap();
    facts.split([' ', ':']).next().unwrap().into()
}

#[test]
fn bind_is_more_than_a_preference() {
    with_first_node(|topology, first| {
        let memory = topology.allocate(10_000, &first, MemoryPolicy::Interleave).unwrap();
        topology.bind_area(&memory, &first, MemoryPolicy::Bind).unwrap();
        assert_eq!(policy_at(memory.as_ptr()), "bind");
        // Memory with no policy of its own has that of the thread.
        topology.bind_memory(&first, MemoryPolicy::Bind).unwrap();
        assert_eq!(policy_at(std::ptr::from_ref(&first).cast()), "bind");
    });
}

#[test]
fn the_first_touch_is_left_to_the_caller() {
    with_first_node(|topology, _| {
        let mut memory = topology.allocate(1 << 20, &topology.nodeset(), MemoryPolicy::FirstTouch).unwrap();
        assert_eq!(topology.area_location(&memory).unwrap(), NodeSet::new());
        memory[0] = 1;
        assert_ne!(topology.area_location(&memory).unwrap(), NodeSet::new());
    });
}

#[test]
fn one_thread_binds_another() {
    let (topology, before, one) = (Topology::load().unwrap(), affinity(None), one_cpu());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let outer = Target::this_thread();
            let bind = || {
                topology.bind_cpus_with(outer, &one, CpuBindFlags::all()).unwrap();
                assert_eq!((topology.cpu_binding(outer).unwrap(), affinity(None)), (one.clone(), before.clone()));
            };
            std::thread::scope(|scope| scope.spawn(bind).join().unwrap());
            assert_eq!((affinity(None), topology.last_cpus(outer).unwrap()), (one.clone(), one.clone()));
        });
    });
}

#[test]
fn memory_flags_choose_between_a_preference_and_a_binding() {
    with_first_node(|topology, first| {
        let memory = topology.allocate(10_000, &first, MemoryPolicy::Interleave).unwrap();
        assert_eq!(topology.area_binding(&memory).unwrap(), (first.clone(), Some(MemoryPolicy::Interleave)));
        topology.bind_area_with(&memory, &first, MemoryPolicy::Bind, MemoryBindFlags::empty()).unwrap();
        assert_eq!(policy_at(memory.as_ptr()), "prefer");
        assert!(!topology.support().process_memory);
        for target in [Target::Process, Target::Pid(std::process::id())] {
            let bound = topology.bind_memory_with(target, &first, MemoryPolicy::Bind, MemoryBindFlags::STRICT);
            for result in [bound, topology.memory_binding_of(target).map(drop)] {
                assert!(
                    matches!(result, Err(Error::Call { cause, .. }) if cause.kind() == std::io::ErrorKind::Unsupported)
                );
            }
        }
    });
}
