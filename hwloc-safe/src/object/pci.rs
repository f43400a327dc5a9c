//! PCI addresses and identities.

use std::fmt;
use std::str::FromStr;

use crate::Error;

/// Where a function is on the PCI buses. Its text is that of `lspci -D`, and the domain may be left out.
///
/// ```
/// let address: hwloc_safe::PciAddress = "3b:00.1".parse()?;
/// assert_eq!((address.bus, address.to_string().as_str()), (0x3b, "0000:3b:00.1"));
/// # Ok::<(), hwloc_safe::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PciAddress {
    /// The domain, or segment.
    pub domain: u32,
    /// The bus in the domain.
    pub bus: u8,
    /// The device on the bus, below 32.
    pub device: u8,
    /// The function of the device, below 8.
    pub function: u8,
}

impl fmt::Display for PciAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04x}:{:02x}:{:02x}.{:x}", self.domain, self.bus, self.device, self.function)
    }
}

impl FromStr for PciAddress {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = || {
            let (rest, function) = text.rsplit_once('.')?;
            let (rest, device) = rest.rsplit_once(':')?;
            let (domain, bus) = rest.split_once(':').unwrap_or(("0", rest));
            let byte = |digits| u8::from_str_radix(digits, 16).ok();
            Some(Self {
                domain: u32::from_str_radix(domain, 16).ok()?,
                bus: byte(bus)?,
                device: byte(device).filter(|&device| device < 32)?,
                function: byte(function).filter(|&function| function < 8)?,
            })
        };
        parse().ok_or_else(|| Error::Syntax { text: text.into(), expected: "a PCI address such as 0000:3b:00.1" })
    }
}

/// The attributes of a PCI function.
///
/// ```
/// for pci in hwloc_safe::Topology::load()?.pci_devices().filter_map(|device| device.pci()) {
///     println!("{} is {:04x}:{:04x}", pci.address, pci.vendor_id, pci.device_id);
/// }
/// # Ok::<(), hwloc_safe::Error>(())
/// ```
#[doc(alias = "hwloc_pcidev_attr_s")]
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct PciDevice {
    /// Where it is.
    pub address: PciAddress,
    /// The class in the high byte and the subclass in the low one: `0x0200` is Ethernet.
    pub class_id: u16,
    /// Who made the chip.
    pub vendor_id: u16,
    /// Which chip it is.
    pub device_id: u16,
    /// Who made the board.
    pub subvendor_id: u16,
    /// Which board it is.
    pub subdevice_id: u16,
    /// The chip's revision.
    pub revision: u8,
    /// The speed of its link in GB/s, or 0 if that is unknown.
    pub link_speed: f32,
}
