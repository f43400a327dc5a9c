use hwloc_safe::ObjectType::{self, *};
use hwloc_safe::{CpuSet, Error, Filter, Library, Object, Spread, Topology};

use crate::machine;

pub fn cpus(list: &str) -> CpuSet {
    list.parse().unwrap()
}

/// Whether hwloc is new enough for what gave `result`. If it is not, the error must name the release.
pub fn needs<T>(version: (u32, u32), result: &Result<T, Error>) -> bool {
    let has = Library::get().unwrap().api_version() >= version;
    let remedy = format!("install hwloc {}.{} or later", version.0, version.1);
    assert!(has || result.as_ref().is_err_and(|error| error.to_string().ends_with(&remedy)));
    has
}

fn names<'t>(objects: impl IntoIterator<Item = Object<'t>>) -> String {
    objects.into_iter().map(|object| object.to_string()).collect::<Vec<_>>().join(", ")
}

#[test]
fn numbers_with_gaps_are_found_before_and_after_a_cut() {
    let topology = Topology::from_synthetic("core:3 pu:2(indexes=0,8,1,9,4,12)").unwrap();
    let logical = |topology: &Topology| [0, 1, 2, 4, 8, 12, 13].map(|it| topology.pu(it).map(Object::logical_index));
    assert_eq!(logical(&topology), [Some(0), Some(2), None, Some(4), Some(1), Some(5), None]);
    let topology = topology.restrict(&cpus("1,9,12")).unwrap();
    assert_eq!(logical(&topology), [None, Some(0), None, None, None, Some(2), None]);
    assert_eq!((topology.object(Pu, 2), topology.object(Pu, 3)), (topology.lend().pu(12).and(topology.pu(12)), None));
}

#[test]
fn levels_agree_with_types() {
    let topology = machine::load();
    for depth in 0..topology.depth() {
        let object_type = topology.type_at_depth(depth).unwrap();
        assert_eq!(topology.depth_of(object_type), Some(depth));
        assert!(topology.objects_at_depth(depth).eq(topology.objects_of_type(object_type)));
        assert_eq!(object_type.to_string().parse::<ObjectType>().unwrap(), object_type);
    }
    assert_eq!((topology.depth_of(Pu), topology.depth_of(PciDevice)), (Some(topology.depth() - 1), None));
    assert_eq!(
        ["l2", "L1i", "numa", "l9"].map(|it| it.parse().ok()),
        [Some(Cache(2)), Some(InstructionCache(1)), Some(NumaNode), None]
    );
}

#[test]
fn sets_find_objects() {
    let topology = machine::load();
    assert_eq!(names(topology.objects_inside(&cpus("1-5"), Core)), "Core L#1, Core L#2");
    assert_eq!(names(topology.objects_touching(&cpus("3-4"), NumaNode)), "NUMANode L#0, NUMANode L#1");
    assert_eq!(topology.objects_touching(&cpus("9"), OsDevice).len(), 2);
    assert_eq!(names(topology.largest_inside(&cpus("7-17,99"))), "PU L#7, Package L#1, L2Cache L#8");
    assert_eq!(names(topology.cache_covering(&cpus("2-3"))), "L1Cache L#1");
    assert_eq!(topology.cache_covering(&cpus("1-2")), None);
    assert_eq!(topology.nodes_near(&cpus("3-4,20")).to_string(), "0-1,5");
    assert_eq!(topology.cpus_near(&"1,5-".parse().unwrap()), cpus("4-7,20-23"));
    assert_eq!([0, 1].map(|which| topology.one_per_core(&cpus("1-5"), which)), [cpus("1-2,4"), cpus("3,5")]);
    let uniform = Topology::from_synthetic("core:2 pu:1").unwrap();
    assert_eq!(uniform.cpus_near(&uniform.nodes_near(&cpus("1"))), cpus("0-1"));
}

#[test]
fn objects_find_their_relatives() {
    let (topology, other) = (machine::load(), machine::load());
    let (pu, core) = (topology.pu(10).unwrap(), topology.object(Core, 5).unwrap());
    assert_eq!((pu.ancestor(Core), pu.ancestor(Pu)), (Some(core), None));
    assert_eq!(names(pu.common_ancestor(topology.pu(15).unwrap())), "Package L#1");
    assert_eq!((names(pu.shared_cache()), core.shared_cache()), ("L1Cache L#5".into(), None));
    assert_eq!((pu.previous_cousin(), pu.next_cousin()), (topology.pu(9), topology.pu(11)));
    assert_eq!(names(topology.closest(core).unwrap().into_iter().take(4)), "Core L#4, Core L#6, Core L#7, Core L#0");
    assert_eq!(names(topology.same_locality(core, Cache(2))), "L2Cache L#5");
    let nic = topology.same_locality(topology.os_device("eth0").unwrap(), PciDevice);
    assert_eq!((nic, topology.bridges().count()), (topology.pci_devices().next(), 8));
    assert_eq!((topology.numa_node(2).unwrap().local_memory(), core.local_memory()), (1 << 30, 0));
    assert!(core.ancestor(Cache(2)).unwrap().describe().contains("linesize=64"));
    assert!(matches!(other.closest(core), Err(Error::Argument(_))));
    assert_eq!(other.root().common_ancestor(core), None);
}

/// The sets are those that `hwloc-distrib` prints.
#[test]
fn threads_are_spread_as_hwloc_spreads_them() {
    let topology = machine::load();
    let spread = |count, spread: Spread| format!("{:?}", topology.distribute_with(count, &spread).unwrap());
    assert_eq!(spread(2, Spread::default()), "[{0-7}, {8-23}]");
    assert_eq!(spread(5, Spread::default()), "[{0-3}, {4-7}, {8-11}, {12-15}, {16-23}]");
    assert_eq!(spread(4, Spread::default().reverse(true).until(Package)), "[{16-23}, {16-23}, {8-15}, {0-7}]");
    assert_eq!(spread(3, Spread::default().within(cpus("0-7")).until(NumaNode)), "[{0-3}, {0-3}, {4-7}]");
    for count in 0..60 {
        let sets = topology.distribute_with(count, &Spread::default().within(cpus("1-17"))).unwrap();
        let all = sets.iter().fold(CpuSet::new(), |all, set| &all | set);
        assert_eq!((sets.len(), all), (count, cpus(if count == 0 { "" } else { "1-17" })));
    }
    assert!(matches!(topology.distribute(usize::MAX), Err(Error::Argument(_))));
    assert!(matches!(
        topology.distribute_with(1, &Spread::default().within(cpus("24"))),
        Err(Error::OutOfRange { .. })
    ));
}

#[test]
fn a_synthetic_description_is_written_back() {
    let topology = Topology::from_synthetic("package:2 core:3 pu:2").unwrap();
    let again = Topology::from_synthetic(&topology.to_synthetic().unwrap()).unwrap();
    assert_eq!((again.objects_of_type(Core).len(), again.complete_cpuset()), (6, cpus("0-11")));
    let uneven = again.restrict(&cpus("0-8")).unwrap();
    assert!(!uneven.root().is_symmetric() && uneven.to_synthetic().is_err());
}

#[test]
fn filters_and_edits_change_what_is_found() {
    let mut topology = machine::load();
    topology.add_info((Core, 3), "Owner", "solver").unwrap();
    assert_eq!(topology.object(Core, 3).unwrap().info("Owner").unwrap(), "solver");
    assert!(matches!(topology.add_info((Core, 12), "Owner", "nobody"), Err(Error::Argument(_))));
    assert_eq!(topology.allowed().unwrap(), (topology.cpuset(), topology.nodeset()));

    let builder = Topology::builder().disallowed(true).filter(Cache(2), Filter::KeepNone).filter(Misc, Filter::KeepAll);
    let loaded = builder.load_xml(&machine::xml());
    if needs((2, 0), &loaded) {
        let mut topology = loaded.unwrap();
        assert_eq!([Cache(1), Cache(2), Misc].map(|it| topology.objects_of_type(it).len()), [12, 0, 0]);
        topology.insert_misc((Package, 1), "rank 3").unwrap();
        assert_eq!(topology.object(Misc, 0).unwrap().parent(), topology.object(Package, 1));
        let allowed = (cpus("4-7"), "1".parse().unwrap());
        topology.allow(&allowed.0, &allowed.1).unwrap();
        assert_eq!(topology.allowed().unwrap(), allowed);
        assert_eq!(topology.restrict_to_nodes(&allowed.1).unwrap().cpuset(), allowed.0);
        assert!(
            builder.filter(Pu, Filter::KeepNone).load().is_err()
                && builder.filter(Other, Filter::KeepAll).load().is_err()
        );
    }
}
