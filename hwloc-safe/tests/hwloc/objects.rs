use std::collections::HashSet;

use hwloc_safe::{CacheKind, ObjectType, Topology};

use crate::machine;

#[test]
fn every_type_is_counted_and_numbered_in_order() {
    use ObjectType::*;
    let topology = machine::load();
    let cpus = [(Package, 3), (NumaNode, 6), (Cache(2), 12), (Cache(1), 12), (InstructionCache(1), 12), (Pu, 24)];
    for (wanted, count) in cpus.into_iter().chain([(Core, 12), (Bridge, 8), (PciDevice, 5), (OsDevice, 5), (Die, 0)]) {
        let indices: Vec<_> = topology.objects_of_type(wanted).map(|object| object.logical_index()).collect();
        assert_eq!(indices, Vec::from_iter(0..count), "{wanted}");
    }
}

#[test]
fn each_object_is_in_one_list_of_its_parent() {
    let topology = machine::load();
    assert_eq!(topology.objects().collect::<HashSet<_>>().len(), topology.objects().count());
    for object in topology.objects().skip(1) {
        let parent = object.parent().unwrap();
        let lists = parent.children().chain(parent.memory_children()).chain(parent.io_children());
        assert_eq!(lists.filter(|&child| child == object).count(), 1, "{object}");
        assert_eq!(parent.io_children().any(|child| child == object), object.object_type().is_io(), "{object}");
        assert_eq!(object.ancestors().last(), Some(topology.root()));
    }
}

#[test]
fn caches_and_memory_have_their_attributes() {
    let topology = machine::load();
    let core = topology.objects_of_type(ObjectType::Core).nth(5).unwrap();
    let caches = core.ancestors().filter_map(|object| object.cache());
    let caches: Vec<_> = caches.map(|c| (c.level, c.kind, c.size >> 10, c.line_size, c.associativity)).collect();
    let expected = [(1, CacheKind::Instruction, 32), (1, CacheKind::Data, 48), (2, CacheKind::Unified, 1024)];
    assert_eq!(caches, expected.map(|(level, kind, size)| (level, kind, size, 64, 8)));
    assert_eq!((core.cache(), core.pci(), core.bridge(), core.os_device()), (None, None, None, None));
    assert_eq!((core.os_index(), core.nodeset().unwrap().to_string().as_str()), (Some(5), "2"));
    assert_eq!((topology.root().total_memory(), topology.root().depth()), (6 << 30, Some(0)));
    assert_eq!(topology.nodeset().to_string(), "0-5");
}

#[test]
fn the_covering_object_is_the_deepest() {
    let topology = machine::load();
    let covering = |list: &str| topology.covering(&list.parse().unwrap()).map(|object| object.to_string());
    for (list, object) in [("3", "PU L#3"), ("2-3", "Core L#1"), ("8,15", "Package L#1"), ("7-8", "Machine L#0")] {
        assert_eq!(covering(list).unwrap(), object);
    }
    assert_eq!((covering(""), covering("23-24")), (None, None));
}

#[test]
fn threads_read_one_topology_and_load_their_own() {
    let topology = machine::load();
    let (borrowed, root) = (topology.lend(), topology.root());
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let own = Topology::from_xml(&borrowed.to_xml().unwrap()).unwrap();
                assert_eq!(own.objects().count(), root.subtree().count());
            });
        }
    });
}
