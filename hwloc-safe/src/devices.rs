//! Finding devices, and the nearest of them.

use crate::{CpuSet, Object, ObjectType, OsDeviceKind, PciAddress, TopologyView};

const CLASS_NETWORK: u16 = 0x02;
const SUBCLASS_INFINIBAND_BUS: u16 = 0x0c06;

impl TopologyView {
    /// The PCI devices, without the bridges.
    #[doc(alias = "hwloc_get_next_pcidev")]
    pub fn pci_devices(&self) -> impl Iterator<Item = Object<'_>> {
        self.objects_of_type(ObjectType::PciDevice)
    }

    /// The PCI device at `address`.
    #[doc(alias = "hwloc_get_pcidev_by_busid", alias = "hwloc_get_pcidev_by_busidstring")]
    pub fn pci_device(&self, address: PciAddress) -> Option<Object<'_>> {
        self.pci_devices().find(|device| device.pci().is_some_and(|pci| pci.address == address))
    }

    /// The host and PCI bridges.
    #[doc(alias = "hwloc_get_next_bridge")]
    pub fn bridges(&self) -> impl Iterator<Item = Object<'_>> {
        self.objects_of_type(ObjectType::Bridge)
    }

    /// The operating-system devices: network interfaces, disks, GPUs and others.
    #[doc(alias = "hwloc_get_next_osdev")]
    pub fn os_devices(&self) -> impl Iterator<Item = Object<'_>> {
        self.objects_of_type(ObjectType::OsDevice)
    }

    /// The operating-system device called `name`, such as `eth0` or `mlx5_0`.
    pub fn os_device(&self, name: &str) -> Option<Object<'_>> {
        self.os_devices().find(|object| object.name().as_deref() == Some(name))
    }

    /// The NICs: PCI devices of a network class, or with a network or RDMA interface.
    pub fn network_devices(&self) -> impl Iterator<Item = Object<'_>> {
        self.pci_devices().filter(|device| {
            let class = device.pci().map_or(0, |pci| pci.class_id);
            let mut kinds = device.io_children().filter_map(Object::os_device);
            class >> 8 == CLASS_NETWORK
                || class == SUBCLASS_INFINIBAND_BUS
                || kinds.any(|kind| matches!(kind, OsDeviceKind::Network | OsDeviceKind::OpenFabrics))
        })
    }

    /// Those of `devices` that are nearest to `cpus`, in the order given. It is empty only if `devices` is.
    ///
    /// A device next to any of the CPUs beats one that is next to none. After that, the device wins that shares the
    /// smallest part of the machine with all of them. Only the tree counts, not the firmware's latency tables.
    ///
    /// To a process that is not bound, every device is as near as any other, so the caller can spread the load.
    /// A set with none of the topology's CPUs counts as not bound.
    ///
    /// ```
    /// use hwloc_safe::{Target, Topology};
    ///
    /// # let local_rank = 3;
    /// let topology = Topology::load()?;
    /// let nearest = topology.nearest_devices(&topology.cpu_binding(Target::Process)?, topology.network_devices());
    /// let nic = nearest.iter().cycle().nth(local_rank);
    /// assert_eq!(nic.is_some(), topology.network_devices().next().is_some());
    /// # Ok::<(), hwloc_safe::Error>(())
    /// ```
    pub fn nearest_devices<'t>(
        &'t self,
        cpus: &CpuSet,
        devices: impl IntoIterator<Item = Object<'t>>,
    ) -> Vec<Object<'t>> {
        let all = self.cpuset();
        if !cpus.intersects(&all) || all.is_subset(cpus) {
            return devices.into_iter().collect();
        }
        let cpus = cpus & &all;
        let distance = |device: Object<'_>| {
            let mut sets = [device].into_iter().chain(device.ancestors()).filter_map(Object::cpuset);
            let shared = sets.find(|set| cpus.is_subset(set)).and_then(|set| set.weight());
            (!device.locality().intersects(&cpus), shared.unwrap_or(usize::MAX))
        };
        let ranked: Vec<_> = devices.into_iter().map(|device| (distance(device), device)).collect();
        let least = ranked.iter().map(|&(distance, _)| distance).min();
        ranked.into_iter().filter_map(|(distance, device)| (Some(distance) == least).then_some(device)).collect()
    }
}
