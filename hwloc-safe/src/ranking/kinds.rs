//! Kinds of CPU, such as the performance and efficiency cores of a hybrid processor.

use std::ptr;

use hwloc_sys::v2::hwloc_info_s;

use crate::bitmap::NativeBitmap;
use crate::error::{c_string, call, call_with};
use crate::library::later;
use crate::object::text;
use crate::{CpuSet, Result, Topology, TopologyView};

/// CPUs that are alike.
///
/// ```
/// let topology = hwloc_safe::Topology::load()?;
/// let fastest = topology.cpu_kinds().unwrap_or_default().pop().map_or(topology.cpuset(), |kind| kind.cpus);
/// assert!(fastest.is_subset(&topology.complete_cpuset()));
/// # Ok::<(), hwloc_safe::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CpuKind {
    /// The CPUs.
    pub cpus: CpuSet,
    /// The rank among the kinds, from 0 for the slowest and most frugal, or `None` if hwloc cannot rank them.
    pub efficiency: Option<u32>,
    /// Names and values, such as `CoreType` and `FrequencyMaxMHz`.
    pub infos: Vec<(String, String)>,
}

impl TopologyView {
    /// The kinds of CPU, the fastest last. There are none if the system tells nothing. It needs hwloc 2.4.
    #[doc(alias = "hwloc_cpukinds_get_nr", alias = "hwloc_cpukinds_get_info")]
    pub fn cpu_kinds(&self) -> Result<Vec<CpuKind>> {
        let get_count = later!(self.library(), hwloc_cpukinds_get_nr, "2.4")?;
        let get_info = later!(self.library(), hwloc_cpukinds_get_info, "2.4")?;
        // SAFETY: the topology is loaded.
        let count = call_with("hwloc_cpukinds_get_nr", || u32::try_from(unsafe { get_count(self.as_raw(), 0) }).ok())?;
        let read = |index| {
            let (mut efficiency, mut count, mut infos) = (-1, 0, ptr::null_mut());
            // SAFETY: the topology is loaded, and the outputs are writable.
            let cpus = NativeBitmap::filled_by(self.library(), "hwloc_cpukinds_get_info", |set| unsafe {
                get_info(self.as_raw(), index, set, &mut efficiency, &mut count, &mut infos, 0)
            })?;
            // SAFETY: hwloc lends `count` pairs of strings, which last until the topology changes.
            let infos = (0..count as usize).filter_map(|index| unsafe {
                let info = *infos.add(index);
                Some((text(info.name)?.into(), text(info.value)?.into()))
            });
            Ok(CpuKind { cpus, efficiency: efficiency.try_into().ok(), infos: infos.collect() })
        };
        (0..count).map(read).collect()
    }

    /// The kind that all of `cpus` are of, if there is one.
    #[doc(alias = "hwloc_cpukinds_get_by_cpuset")]
    pub fn cpu_kind_of(&self, cpus: &CpuSet) -> Result<Option<CpuKind>> {
        Ok(self.cpu_kinds()?.into_iter().find(|kind| !cpus.is_empty() && cpus.is_subset(&kind.cpus)))
    }
}

impl Topology {
    /// Declares `cpus` to be of one kind, splitting the kinds that they overlap. A higher `efficiency` ranks it as
    /// faster. It needs hwloc 2.4.
    #[doc(alias = "hwloc_cpukinds_register")]
    pub fn add_cpu_kind(&mut self, cpus: &CpuSet, efficiency: Option<u16>, infos: &[(&str, &str)]) -> Result<()> {
        let register = later!(self.library(), hwloc_cpukinds_register, "2.4")?;
        let set = NativeBitmap::within(self.library(), cpus, &self.cpuset())?;
        let texts: Vec<_> =
            infos.iter().map(|(name, value)| Ok([c_string(name)?, c_string(value)?])).collect::<Result<_>>()?;
        let pointers = texts.iter().map(|pair| pair.each_ref().map(|text| text.as_ptr().cast_mut()));
        let mut infos: Vec<_> = pointers.map(|[name, value]| hwloc_info_s { name, value }).collect();
        // SAFETY: the topology is borrowed exclusively, and hwloc copies the set and the strings.
        call("hwloc_cpukinds_register", || unsafe {
            let efficiency = efficiency.map_or(-1, i32::from);
            register(self.as_raw(), set.as_ptr(), efficiency, infos.len() as u32, infos.as_mut_ptr(), 0)
        })
    }
}
