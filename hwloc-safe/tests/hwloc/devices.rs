use hwloc_safe::{ObjectType, OsDeviceKind, PciAddress, TopologyView};

use crate::machine;

fn nearest(topology: &TopologyView, cpus: &str) -> String {
    let nics = topology.nearest_devices(&cpus.parse().unwrap(), topology.network_devices());
    let names: Vec<_> = nics.iter().flat_map(|nic| nic.io_children()).filter_map(|device| device.name()).collect();
    names.join(" ")
}

#[test]
fn a_bound_process_gets_the_nearest_nics() {
    let topology = machine::load();
    assert_eq!(nearest(&topology, "1"), "eth0");
    assert_eq!(nearest(&topology, "8-9"), "mlx5_0 mlx5_1", "its own node beats its package");
    assert_eq!(nearest(&topology, "12"), "hfi1_0");
    assert_eq!(nearest(&topology, "5"), "eth0", "its package beats the others");
    assert_eq!(nearest(&topology, "8-15"), "mlx5_0 mlx5_1 hfi1_0");
    assert_eq!(nearest(&topology, "0,12"), "eth0 hfi1_0", "a NIC next to some CPU beats one next to none");
    assert_eq!(nearest(&topology, "12,500"), "hfi1_0");
}

#[test]
fn all_nics_tie_when_none_is_nearer() {
    let topology = machine::load();
    for cpus in ["0-23", "0-", "", "500", "16"] {
        assert_eq!(nearest(&topology.lend(), cpus), "eth0 mlx5_0 mlx5_1 hfi1_0", "{cpus}");
    }
    assert_eq!(topology.nearest_devices(&"0".parse().unwrap(), []), []);
}

#[test]
fn a_device_is_found_by_address_and_by_name() {
    let topology = machine::load();
    let interface = topology.os_device("mlx5_1").unwrap();
    let device = topology.pci_device("0000:21:00.1".parse().unwrap()).unwrap();
    assert_eq!(interface.parent(), Some(device));
    assert_eq!(interface.os_device(), Some(OsDeviceKind::OpenFabrics));
    assert_eq!(interface.info("Address").unwrap(), "address of mlx5_1");
    assert_eq!((device.cpuset(), device.depth(), interface.locality().to_string().as_str()), (None, None, "8-11"));

    let pci = device.pci().unwrap();
    assert_eq!((pci.class_id, pci.vendor_id, pci.device_id), (0x0207, 0x15b3, 0x1017));
    assert_eq!((pci.subvendor_id, pci.subdevice_id, pci.revision, pci.link_speed), (0x15b4, 7, 2, 15.5));
    assert_eq!((topology.pci_device("21:00.2".parse().unwrap()), topology.os_device("eth9")), (None, None));
}

#[test]
fn bridges_lead_to_their_buses() {
    let topology = machine::load();
    let bridges = topology.os_device("sda").unwrap().ancestors().filter(|o| o.object_type() == ObjectType::Bridge);
    let found: Vec<_> = bridges.map(|o| (o.bridge().unwrap().buses, o.pci().map(|pci| pci.address.bus))).collect();
    assert_eq!(found, [(0x41..=0x41, Some(0x40)), (0x40..=0x41, None)]);
}

#[test]
fn a_bad_address_is_refused() {
    for text in ["", "21:00", "00.1", "0:0:21:00.1", "121:00.1", "21:20.0", "21:00.8", "zz:00.0"] {
        assert!(text.parse::<PciAddress>().unwrap_err().to_string().contains("such as 0000:3b:00.1"), "{text}");
    }
}
