//! The structs that attributes hold.

use super::{DeviceType, Proc, ProcState};

/// A variable for the environment of a spawned job.
///
/// ```
/// use pmix_safe::{EnvVar, Info, keys};
///
/// let directives = Info::new().with(keys::PREPEND_ENVAR, EnvVar::new("PATH", "/opt/solver/bin"));
/// assert_eq!(directives.get(keys::PREPEND_ENVAR)?.unwrap().separator, b':');
/// # Ok::<(), pmix_safe::Error>(())
/// ```
#[doc(alias = "pmix_envar_t")]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EnvVar {
    /// Its name.
    pub name: String,
    /// Its value.
    pub value: String,
    /// What stands between this value and an old one that it is added to.
    pub separator: u8,
}

impl EnvVar {
    /// A variable whose separator is `:`.
    pub fn new(name: impl Into<String>, value: impl Into<String>) -> Self {
        Self { name: name.into(), value: value.into(), separator: b':' }
    }
}

/// One row of [`keys::QUERY_PROC_TABLE`](crate::keys::QUERY_PROC_TABLE).
#[doc(alias = "pmix_proc_info_t")]
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProcInfo {
    /// Its job and rank.
    pub proc: Proc,
    /// Its node.
    pub host: String,
    /// Its program.
    pub executable: String,
    /// Its id on its node.
    pub pid: i32,
    /// Its exit code, once it has ended.
    pub exit_code: i32,
    /// How far it has got.
    pub state: ProcState,
}

/// A process's address on one device.
#[doc(alias = "pmix_endpoint_t")]
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Endpoint {
    /// The device's name in the whole system.
    pub uuid: String,
    /// The device's name on its node.
    pub name: String,
    /// The address, in the fabric's own form.
    pub address: Vec<u8>,
}

/// How far a device is from the CPUs of a process.
#[doc(alias = "pmix_device_distance_t")]
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceDistance {
    /// The device's name in the whole system.
    pub uuid: String,
    /// The device's name on its node.
    pub name: String,
    /// Its kind.
    pub device_type: DeviceType,
    /// The distance from the nearest of the CPUs.
    pub least: u16,
    /// The distance from the farthest.
    pub most: u16,
}

/// Where a device is in a fabric.
#[doc(alias = "pmix_geometry_t")]
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Geometry {
    /// The fabric's index.
    pub fabric: usize,
    /// The device's name in the whole system.
    pub uuid: String,
    /// The device's name on its node.
    pub name: String,
    /// Its place in each view of the fabric.
    pub coordinates: Vec<Coordinates>,
}

/// A place in one view of a fabric.
#[doc(alias = "pmix_coord_t")]
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Coordinates {
    /// `PMIX_COORD_LOGICAL_VIEW` or `PMIX_COORD_PHYSICAL_VIEW`.
    pub view: u8,
    /// One number for each dimension.
    pub position: Vec<u32>,
}

/// An attribute that a function follows, from [`keys::QUERY_ATTRIBUTE_SUPPORT`](crate::keys::QUERY_ATTRIBUTE_SUPPORT).
#[doc(alias = "pmix_regattr_t")]
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AttributeSupport {
    /// Its name in C, such as `PMIX_TIMEOUT`.
    pub name: String,
    /// Its key, such as `pmix.timeout`.
    pub key: String,
    /// Its `pmix_data_type_t`.
    pub data_type: u16,
    /// What it means, line by line.
    pub description: Vec<String>,
}
