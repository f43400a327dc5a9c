use hwloc_safe::{Best, DistanceKind, Error, Initiator, MemoryAttribute, ObjectType, Topology};

use crate::lookups::{cpus, needs};
use crate::machine;

#[test]
fn the_firmwares_latencies_are_read_in_both_versions() {
    let latency = |from: u64, to: u64| if from == to { 10 } else { 20 + 6 * from + to };
    let values: String =
        (0..36).map(|it| format!("<latency value=\"{}\"/>\n", latency(it / 6, it % 6) as f32 / 10.0)).collect();
    let matrix = format!("<distances nbobjs=\"6\" relative_depth=\"2\" latency_base=\"10\">\n{values}</distances>\n");
    let package = "<object type=\"Package\"";
    let topology = Topology::from_xml(&machine::xml().replacen(package, &format!("{matrix}{package}"), 1)).unwrap();
    let [matrix] = &topology.distances_of(ObjectType::NumaNode).unwrap()[..] else { panic!("not one matrix") };
    let node = |number| topology.numa_node(number).unwrap();
    assert_eq!((matrix.between(node(1), node(4)), matrix.between(node(4), node(1))), (Some(30), Some(45)));
    assert_eq!(matrix.rows().next().unwrap(), (node(0), &[10, 21, 22, 23, 24, 25][..]));
    assert_eq!((matrix.kind(), matrix.between(node(1), topology.root())), (DistanceKind::Latency, None));
    assert_eq!(topology.distances_of(ObjectType::Core).unwrap(), []);
}

#[test]
fn added_distances_follow_a_cut_and_a_copy() {
    let mut topology = machine::load();
    let added =
        topology.add_distances("Links", DistanceKind::Bandwidth, ObjectType::Package, &[1, 2, 3, 4, 5, 6, 7, 8, 9]);
    if !needs((2, 5), &added) {
        return;
    }
    added.unwrap();
    let short = topology.add_distances("Short", DistanceKind::Latency, ObjectType::Package, &[1, 2, 3, 4]);
    assert!(matches!(short, Err(Error::Argument(_))));
    let mut copy = topology.restrict_to_nodes(&"0,5".parse().unwrap()).unwrap().duplicate().unwrap();
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                let matrix = copy.distances_named("Links").unwrap().unwrap();
                assert_eq!(matrix.rows().map(|(_, row)| row).collect::<Vec<_>>(), [[1, 3], [7, 9]]);
                assert_eq!(matrix.kind(), DistanceKind::Bandwidth);
            });
        }
    });
    copy.remove_distances().unwrap();
    assert_eq!(copy.distances().unwrap(), []);
}

#[test]
fn memory_is_ranked_from_where_it_is_accessed() {
    let mut topology = machine::load();
    if !needs((2, 3), &topology.memory_attributes()) {
        return;
    }
    for name in [MemoryAttribute::BANDWIDTH, MemoryAttribute::LATENCY] {
        for (node, from, value) in [(0, "0-7", 100), (1, "0-7", 400), (1, "8-15", 50)] {
            topology.set_memory_attribute(name, node, Some(&cpus(from)), value).unwrap();
        }
    }
    let [zero, one, two] = [0, 1, 2].map(|number| topology.numa_node(number).unwrap());
    let here = Initiator::Cpus(cpus("2"));
    let [bandwidth, latency, capacity] =
        ["Bandwidth", "Latency", "Capacity"].map(|it| topology.memory_attribute(it).unwrap());
    assert_eq!(bandwidth.best_node(Some(&here)).unwrap(), Some((one, 400)));
    assert_eq!(latency.best_node(Some(&here)).unwrap(), Some((zero, 100)));
    assert_eq!(latency.best_initiator(one).unwrap(), Some((Initiator::Cpus(cpus("8-15")), 50)));
    assert_eq!((latency.value(two, Some(&here)).unwrap(), latency.initiators(two).unwrap()), (None, vec![]));
    assert_eq!(latency.nodes(Some(&Initiator::Object(topology.root()))).unwrap(), []);
    assert_eq!((capacity.value(two, None).unwrap(), capacity.initiators(two).unwrap()), (Some(1 << 30), vec![]));
    let other = machine::load();
    for refused in [
        bandwidth.nodes(None).map(drop),
        bandwidth.initiators(other.root()).map(drop),
        topology.memory_attribute("Heat").map(drop),
    ] {
        assert!(matches!(refused, Err(Error::Argument(_))), "{refused:?}");
    }
    assert!(topology.set_memory_attribute(MemoryAttribute::CAPACITY, 0, None, 1).is_err());
    assert!(matches!(topology.set_memory_attribute("Latency", 6, None, 1), Err(Error::OutOfRange { .. })));
}

/// hwloc's own copy would share the attribute's empty array, and free it twice.
#[test]
fn a_topology_whose_attribute_lost_its_last_node_is_copied() {
    let mut topology = machine::load();
    let added = topology.add_memory_attribute("Wear", Best::Lowest, false);
    if needs((2, 3), &added) {
        topology.set_memory_attribute("Wear", 5, None, 7).unwrap();
        let cut = topology.restrict_to_nodes(&"0-2".parse().unwrap()).unwrap();
        assert_eq!(cut.memory_attribute("Wear").unwrap().nodes(None).unwrap(), []);
        let copy = cut.duplicate().unwrap();
        assert!(copy.objects().map(|it| it.to_string()).eq(cut.objects().map(|it| it.to_string())));
    }
}

#[test]
fn kinds_of_cpu_come_slowest_first() {
    let mut topology = machine::load();
    if needs((2, 4), &topology.cpu_kinds()) {
        topology.add_cpu_kind(&cpus("0-7"), Some(90), &[("CoreType", "Fast")]).unwrap();
        topology.add_cpu_kind(&cpus("8-23"), Some(10), &[]).unwrap();
        let kinds = topology.cpu_kinds().unwrap();
        let ranks: Vec<_> = kinds.iter().map(|kind| (kind.cpus.clone(), kind.efficiency)).collect();
        assert_eq!(ranks, [(cpus("8-23"), Some(0)), (cpus("0-7"), Some(1))]);
        assert_eq!(topology.cpu_kind_of(&cpus("3")).unwrap().unwrap().infos, [("CoreType".into(), "Fast".into())]);
        assert_eq!(topology.cpu_kind_of(&cpus("7-8")).unwrap(), None);
    }
}
