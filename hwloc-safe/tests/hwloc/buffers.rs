use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use hwloc_safe::{CpuSet, Error, MemoryPolicy, Spread};

use crate::binding::{affinity, with_first_node};

#[test]
fn elements_are_dropped_once_even_when_making_one_panics() {
    with_first_node(|topology, first| {
        let shared = Rc::new(());
        let buffer = topology.allocate_with(1000, &first, MemoryPolicy::Bind, |_| shared.clone()).unwrap();
        assert_eq!((Rc::strong_count(&shared), topology.area_location(&buffer).unwrap()), (1001, first.clone()));
        drop(buffer);
        let fails = |index| if index < 5 { shared.clone() } else { panic!("no sixth") };
        catch_unwind(AssertUnwindSafe(|| topology.allocate_with(9, &first, MemoryPolicy::Bind, fails))).unwrap_err();
        assert_eq!(Rc::strong_count(&shared), 1);
    });
}

#[test]
fn any_size_and_alignment_works_or_is_refused() {
    #[repr(align(65536))]
    struct Aligned(usize);
    with_first_node(|topology, first| {
        let aligned = topology.allocate_with(3, &first, MemoryPolicy::Bind, Aligned).unwrap();
        assert_eq!((aligned.as_ptr().addr() % 65536, aligned[2].0), (0, 2));
        assert_eq!(topology.allocate_with(7, &first, MemoryPolicy::Bind, drop).unwrap().len(), 7);
        assert!(topology.allocate_with(0, &first, MemoryPolicy::Bind, |index| index).unwrap().is_empty());
        let huge = topology.allocate_with(usize::MAX / 4, &first, MemoryPolicy::Bind, |index| index);
        assert!(matches!(huge, Err(Error::Argument(_))));
    });
}

#[test]
fn each_worker_makes_its_part_on_its_cpus() {
    with_first_node(|topology, _| {
        let workers = topology.distribute_with(3, &Spread::default().within(affinity(None))).unwrap();
        let buffer = topology.allocate_spread(7, &workers, |index| (index, affinity(None))).unwrap();
        assert_eq!(*buffer, *Vec::from_iter((0..7).map(|index| (index, workers[index / 3].clone()))));
        assert!(matches!(topology.allocate_spread(7, &[], |_| 0), Err(Error::Argument(_))));
        assert!(matches!(topology.allocate_spread(7, &[CpuSet::new()], |_| 0), Err(Error::OutOfRange { .. })));
        catch_unwind(|| topology.allocate_spread(7, &workers, |index| assert_ne!(index, 4))).unwrap_err();
    });
}
