//! A machine that we do not have, as XML that both versions read.
//!
//! It has 3 packages of 2 NUMA nodes of 2 cores of 2 PUs, so node n has CPUs 4n to 4n+3.
//! Node 0 has `eth0`, node 2 has `mlx5_0` and `mlx5_1`, node 3 has `hfi1_0`, and node 4 has the disk `sda`.

use std::ops::Range;

use hwloc_safe::Topology;

/// An object over the CPUs `cpus`.
fn object(kind: &str, index: u32, cpus: Range<u32>, attributes: &str, children: &str) -> String {
    let mask = |bits: Range<u32>| format!("0x{:08x}", bits.map(|bit| 1u32 << bit).sum::<u32>());
    let (cpuset, nodeset) = (mask(cpus.clone()), mask(cpus.start / 4..cpus.end.div_ceil(4)));
    let cpusets = ["", "complete_", "online_", "allowed_"].map(|prefix| format!(r#" {prefix}cpuset="{cpuset}""#));
    let nodesets = ["", "complete_", "allowed_"].map(|prefix| format!(r#" {prefix}nodeset="{nodeset}""#));
    let sets = cpusets.concat() + &nodesets.concat();
    format!("<object type=\"{kind}\" os_index=\"{index}\"{sets}{attributes}>\n{children}</object>\n")
}

/// A host bridge, a PCI bridge on its bus, and devices behind that: each a class, a name and an `osdev_type`.
fn bus(number: u32, devices: &[(&str, &str, u32)]) -> String {
    let behind = number + 1;
    let devices = devices.iter().enumerate().map(|(function, (class, name, kind))| {
        format!(
            r#"<object type="PCIDev" pci_busid="0000:{behind:02x}:00.{function}" pci_type="{class} [15b3:1017] [15b4:0007] 02" pci_link_speed="15.500000">
<object type="OSDev" name="{name}" osdev_type="{kind}">
<info name="Address" value="address of {name}"/>
</object>
</object>
"#
        )
    });
    format!(
        r#"<object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[{number:02x}-{behind:02x}]">
<object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[{behind:02x}-{behind:02x}]" pci_busid="0000:{number:02x}:01.0" pci_type="0604 [8086:2030] [0000:0000] 04" pci_link_speed="0.000000">
{}</object>
</object>
"#,
        devices.collect::<String>()
    )
}

fn core(index: u32) -> String {
    let cpus = 2 * index..2 * index + 2;
    let pus: String = cpus.clone().map(|cpu| object("PU", cpu, cpu..cpu + 1, "", "")).collect();
    let cache = |size, level, kind, inner: String| {
        let attributes = format!(
            r#" cache_size="{size}" depth="{level}" cache_linesize="64" cache_associativity="8" cache_type="{kind}""#
        );
        object("Cache", index, cpus.clone(), &attributes, &inner)
    };
    cache(1 << 20, 2, 0, cache(48 << 10, 1, 1, cache(32 << 10, 1, 2, object("Core", index, cpus.clone(), "", &pus))))
}

fn node(index: u32) -> String {
    let devices = match index {
        0 => bus(0x10, &[("0200", "eth0", 2)]),
        2 => bus(0x20, &[("0207", "mlx5_0", 3), ("0207", "mlx5_1", 3)]),
        3 => bus(0x30, &[("0208", "hfi1_0", 3)]),
        4 => bus(0x40, &[("0106", "sda", 0)]),
        _ => String::new(),
    };
    let children = core(2 * index) + &core(2 * index + 1) + &devices;
    object("NUMANode", index, 4 * index..4 * index + 4, r#" local_memory="1073741824""#, &children)
}

pub fn xml() -> String {
    let package = |n: u32| object("Package", n, 8 * n..8 * n + 8, "", &(node(2 * n) + &node(2 * n + 1)));
    let machine = object("Machine", 0, 0..24, "", &(0..3).map(package).collect::<String>());
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<!DOCTYPE topology SYSTEM \"hwloc.dtd\">\n<topology>\n{machine}</topology>\n"
    )
}

pub fn load() -> Topology {
    Topology::from_xml(&xml()).unwrap()
}
