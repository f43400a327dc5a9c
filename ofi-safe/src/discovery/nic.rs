//! The hardware behind a domain.

use std::fmt;

use crate::error::text;
use crate::sys;

/// A place on the PCI bus.
///
/// ```
/// let address = ofi_safe::PciAddress { domain: 0, bus: 0x3b, device: 0, function: 1 };
/// assert_eq!(address.to_string(), "0000:3b:00.1");
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[doc(alias = "fi_pci_attr")]
pub struct PciAddress {
    /// The PCI domain, or segment.
    pub domain: u16,
    /// The bus.
    pub bus: u8,
    /// The device on the bus.
    pub device: u8,
    /// The function of the device.
    pub function: u8,
}

impl fmt::Display for PciAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04x}:{:02x}:{:02x}.{:x}", self.domain, self.bus, self.device, self.function)
    }
}

/// What a provider knows of a NIC. Software providers know little or nothing.
///
/// ```
/// let info = ofi_safe::Hints::new().provider("tcp").source("127.0.0.1").first()?;
/// match info.nic().and_then(|nic| nic.pci) {
///     Some(address) => println!("{} is at {address}", info.domain_name()),
///     None => println!("{} is not a PCI device", info.domain_name()),
/// }
/// # Ok::<(), ofi_safe::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[doc(alias = "fid_nic")]
#[non_exhaustive]
pub struct Nic {
    /// The system's name for the device.
    pub name: Option<String>,
    /// The vendor's number.
    pub vendor_id: Option<String>,
    /// The vendor's number for the model.
    pub device_id: Option<String>,
    /// The driver.
    pub driver: Option<String>,
    /// The firmware's version.
    pub firmware: Option<String>,
    /// Where the device sits.
    pub pci: Option<PciAddress>,
    /// The link-level address.
    pub link_address: Option<String>,
    /// The kind of network, such as `Ethernet`.
    pub network_type: Option<String>,
    /// Whether the link is up.
    pub link_up: Option<bool>,
    /// The largest frame, in bytes.
    pub mtu: Option<usize>,
    /// The speed, in bits a second.
    pub speed: Option<usize>,
}

impl Nic {
    /// # Safety
    /// Each pointer in `nic` is null or valid.
    pub(crate) unsafe fn read(nic: &sys::fid_nic) -> Self {
        // SAFETY: by the caller's promise; the bus type says which member of the union is set.
        unsafe {
            let device = nic.device_attr.as_ref().copied().unwrap_or_default();
            let link = nic.link_attr.as_ref().copied().unwrap_or_default();
            let pci = nic.bus_attr.as_ref().filter(|bus| bus.bus_type == sys::FI_BUS_PCI).map(|bus| bus.attr.pci);
            Self {
                name: text(device.name),
                vendor_id: text(device.vendor_id),
                device_id: text(device.device_id),
                driver: text(device.driver),
                firmware: text(device.firmware),
                pci: pci.map(|pci| PciAddress {
                    domain: pci.domain_id,
                    bus: pci.bus_id,
                    device: pci.device_id,
                    function: pci.function_id,
                }),
                link_address: text(link.address),
                network_type: text(link.network_type),
                link_up: (link.state != sys::FI_LINK_UNKNOWN).then_some(link.state == sys::FI_LINK_UP),
                mtu: (link.mtu != 0).then_some(link.mtu),
                speed: (link.speed != 0).then_some(link.speed),
            }
        }
    }
}
