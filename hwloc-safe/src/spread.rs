//! Sharing CPUs out among threads.

use crate::{CpuSet, Error, Object, ObjectType, Result, TopologyView};

/// The settings of [`TopologyView::distribute_with`].
///
/// ```
/// use hwloc_safe::{ObjectType, Spread, Topology};
///
/// let topology = Topology::from_synthetic("package:2 core:2 pu:2")?;
/// let spread = Spread::default().within("2-7".parse()?).until(ObjectType::Core).reverse(true);
/// assert_eq!(format!("{:?}", topology.distribute_with(3, &spread)?), "[{6-7}, {4-5}, {2-3}]");
/// # Ok::<(), hwloc_safe::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Spread {
    within: Option<CpuSet>,
    until: Option<ObjectType>,
    reverse: bool,
}

impl Spread {
    /// Shares out only `cpus`, such as those that the process is bound to.
    pub fn within(self, cpus: CpuSet) -> Self {
        Self { within: Some(cpus), ..self }
    }

    /// Splits no object of this type: the threads that fall to one all get the whole of it.
    pub fn until(self, object_type: ObjectType) -> Self {
        Self { until: Some(object_type), ..self }
    }

    /// Whether to start from the last CPUs.
    #[doc(alias = "HWLOC_DISTRIB_FLAG_REVERSE")]
    pub fn reverse(self, reverse: bool) -> Self {
        Self { reverse, ..self }
    }

    /// Appends `count` sets, which is at least 1, that together are `cpus`, the usable part of `object`.
    fn share(&self, object: Object<'_>, cpus: CpuSet, count: usize, sets: &mut Vec<CpuSet>) {
        let usable = |child| Some((child, &Object::cpuset(child)? & &cpus)).filter(|(_, cpus)| !cpus.is_empty());
        let is_limit = |object: Object<'_>| Some(object.object_type()) == self.until;
        let mut children: Vec<_> = object.children().filter_map(usable).collect();
        // hwloc 2.x hangs a NUMA node beside the CPUs that it is next to. A node further down is a finer limit.
        let at_limit = is_limit(object)
            || object.memory_children().flat_map(Object::subtree).any(is_limit)
                && !children.iter().any(|(child, _)| child.subtree().any(is_limit));
        if count == 1 || children.is_empty() || at_limit {
            return sets.resize(sets.len() + count, cpus);
        }
        if self.reverse {
            children.reverse();
        }
        // Children get threads in proportion to their CPUs. Rounding the running total up gives the first one some.
        let weight = |cpus: &CpuSet| cpus.weight().unwrap_or(u32::MAX as usize) as u128;
        let total: u128 = children.iter().map(|(_, cpus)| weight(cpus)).sum();
        let (mut passed, mut given) = (0, 0);
        for (child, cpus) in children {
            passed += weight(&cpus);
            let due = (passed * count as u128).div_ceil(total) as usize;
            match sets.last_mut() {
                Some(previous) if due == given => *previous |= &cpus,
                _ => self.share(child, cpus, due - given, sets),
            }
            given = due;
        }
    }
}

impl TopologyView {
    /// A set of CPUs for each of `count` threads, which keeps them as far apart as the machine allows, and gives
    /// threads with neighbouring numbers neighbouring CPUs. [`single`](CpuSet::single) narrows a set to one CPU.
    ///
    /// ```
    /// let topology = hwloc_safe::Topology::from_synthetic("package:2 core:2 pu:2")?;
    /// assert_eq!(format!("{:?}", topology.distribute(3)?), "[{0-1}, {2-3}, {4-7}]");
    /// # Ok::<(), hwloc_safe::Error>(())
    /// ```
    #[doc(alias = "hwloc_distrib")]
    pub fn distribute(&self, count: usize) -> Result<Vec<CpuSet>> {
        self.distribute_with(count, &Spread::default())
    }

    /// [`distribute`](Self::distribute) with other settings.
    pub fn distribute_with(&self, count: usize, spread: &Spread) -> Result<Vec<CpuSet>> {
        let all = self.cpuset();
        let cpus = spread.within.as_ref().unwrap_or(&all);
        if cpus.is_empty() || !cpus.is_subset(&all) {
            return Err(Error::OutOfRange { asked: cpus.to_string(), available: all.to_string() });
        }
        let mut sets = Vec::new();
        sets.try_reserve_exact(count)
            .map_err(|cause| Error::Argument(format!("cannot share CPUs among {count} threads: {cause}")))?;
        if count > 0 {
            spread.share(self.root(), cpus.clone(), count, &mut sets);
        }
        Ok(sets)
    }
}
