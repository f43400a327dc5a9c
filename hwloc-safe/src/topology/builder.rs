//! Loading a topology.

use std::ffi::CString;
use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::ptr::{self, NonNull};
use std::{env, fs};

use hwloc_sys::shared::hwloc_topology_t;
use hwloc_sys::{Versioned, v1, v2};
use rustix::fs::{MemfdFlags, memfd_create};
use scopeguard::ScopeGuard;

use super::filter::{Filter, Filters};
use super::synthetic::check_limits;
use super::xml::check_objects;
use super::{Topology, TopologyView};
use crate::error::{call, call_with};
use crate::library::exclusive;
use crate::{Error, Library, ObjectType, Result};

/// The settings for loading a [`Topology`].
///
/// ```
/// let topology = hwloc_safe::Topology::builder().io_devices(false).load()?;
/// assert_eq!(topology.pci_devices().count(), 0);
/// # Ok::<(), hwloc_safe::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct TopologyBuilder {
    library: Option<Library>,
    without_io: bool,
    this_system: bool,
    disallowed: bool,
    pid: Option<u32>,
    filters: Filters,
}

impl TopologyBuilder {
    /// Loads with `library` instead of [`Library::get`].
    pub fn library(self, library: Library) -> Self {
        Self { library: Some(library), ..self }
    }

    /// Whether to keep network, storage and accelerator devices, and their bridges. They are kept by default.
    #[doc(alias = "hwloc_topology_set_io_types_filter")]
    pub fn io_devices(self, keep: bool) -> Self {
        Self { without_io: !keep, ..self }
    }

    /// Declares that an XML or synthetic description is of this machine, so that binding works.
    #[doc(alias = "HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM")]
    pub fn this_system(self, this_system: bool) -> Self {
        Self { this_system, ..self }
    }

    /// Whether to keep the CPUs and NUMA nodes that the process's cgroup denies it. They are left out by default.
    #[doc(alias = "HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED", alias = "hwloc_topology_set_flags")]
    pub fn disallowed(self, keep: bool) -> Self {
        Self { disallowed: keep, ..self }
    }

    /// Sees the machine as the process `pid` does. [`Target::Process`](crate::Target::Process) then means that one.
    #[doc(alias = "hwloc_topology_set_pid")]
    pub fn seen_by(self, pid: u32) -> Self {
        Self { pid: Some(pid), ..self }
    }

    /// Says which objects of one type to keep. It overrides the other settings, and needs hwloc 2.0.
    #[doc(alias = "hwloc_topology_set_type_filter")]
    pub fn filter(mut self, object_type: ObjectType, filter: Filter) -> Self {
        self.filters.set(object_type, filter);
        self
    }

    /// Says which objects to keep, of every type that allows `filter`. It needs hwloc 2.0.
    #[doc(alias = "hwloc_topology_set_all_types_filter")]
    pub fn filter_all(mut self, filter: Filter) -> Self {
        self.filters.all = Some(filter);
        self
    }

    /// Discovers this machine, unless `HWLOC_SYNTHETIC` or `HWLOC_XMLFILE` describes one.
    ///
    /// Both variables work with either version, and a bad value is an error. hwloc by itself would quietly load the
    /// real machine.
    #[doc(alias = "hwloc_topology_load")]
    pub fn load(self) -> Result<Topology> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        // In hwloc, these three come before the two below.
        if ["HWLOC_COMPONENTS", "HWLOC_FSROOT", "HWLOC_CPUID_PATH"].into_iter().all(|name| variable(name).is_none()) {
            if let Some(description) = variable("HWLOC_SYNTHETIC") {
                return self.load_synthetic(&description.to_string_lossy());
            }
            if let Some(path) = variable("HWLOC_XMLFILE") {
                return self.load_xml_file(path);
            }
        }
        self.build(|_, _| Ok(()))
    }

    /// Makes up a machine from a description such as `package:2 core:4 pu:2`, of at most 100 levels and 2^24 PUs.
    #[doc(alias = "hwloc_topology_set_synthetic")]
    pub fn load_synthetic(self, description: &str) -> Result<Topology> {
        let text = CString::new(description)
            .map_err(|_| Error::Syntax { text: description.into(), expected: "a description without a NUL" })?;
        check_limits(description)?;
        self.build(|library, raw| {
            // SAFETY: the topology is not yet loaded, and the text outlives the load.
            call("hwloc_topology_set_synthetic", || unsafe {
                library.shared().hwloc_topology_set_synthetic(raw, text.as_ptr())
            })
        })
        .map_err(blame(format!("the synthetic topology {description:?}"), "write it like \"package:2 core:4 pu:2\""))
    }

    /// Loads XML text. Its form is checked but its numbers are trusted, so it must come from hwloc, not from a stranger.
    #[doc(alias = "hwloc_topology_set_xmlbuffer")]
    pub fn load_xml(self, xml: &str) -> Result<Topology> {
        self.load_xml_bytes(xml.as_bytes(), "the XML topology".into())
    }

    /// Loads an XML file, as [`load_xml`](Self::load_xml) does.
    #[doc(alias = "hwloc_topology_set_xml")]
    pub fn load_xml_file(self, path: impl AsRef<Path>) -> Result<Topology> {
        let path = path.as_ref();
        let xml = fs::read(path).map_err(|cause| Error::File { path: path.into(), cause })?;
        self.load_xml_bytes(&xml, format!("the topology in {}", path.display()))
    }

    /// The text goes through a file. For a buffer, hwloc's own parser needs the size to count the NUL, and the
    /// libxml2 that older versions may use instead refuses just that.
    fn load_xml_bytes(self, xml: &[u8], what: String) -> Result<Topology> {
        check_objects(xml)?;
        let mut file = memfd_create(c"hwloc-xml", MemfdFlags::CLOEXEC)
            .map(File::from)
            .map_err(|cause| Error::Call { call: "memfd_create", cause: cause.into() })?;
        file.write_all(xml).map_err(|cause| Error::Call { call: "write", cause })?;
        let path = format!("/proc/self/fd/{}\0", file.as_raw_fd());
        self.build(|library, raw| {
            // SAFETY: the topology is not yet loaded, and the path ends in a NUL.
            call("hwloc_topology_set_xml", || unsafe {
                library.shared().hwloc_topology_set_xml(raw, path.as_ptr().cast())
            })
        })
        .map_err(blame(what, "write it with `lstopo --of xml`, from an hwloc no newer than the one that reads it"))
    }

    fn build(self, set_source: impl FnOnce(Library, hwloc_topology_t) -> Result<()>) -> Result<Topology> {
        let library = self.library.map_or_else(Library::get, Ok)?;
        let hwloc = library.shared();
        let _exclusive = exclusive();
        let raw = call_with("hwloc_topology_init", || {
            let mut raw = ptr::null_mut();
            // SAFETY: the output is writable.
            let status = unsafe { hwloc.hwloc_topology_init(&mut raw) };
            NonNull::new(raw).filter(|_| status == 0)
        })?;
        // SAFETY: nothing else has the topology, and hwloc destroys one in any state.
        let raw = scopeguard::guard(raw, |raw| unsafe { hwloc.hwloc_topology_destroy(raw.as_ptr()) });
        // SAFETY: the topology is `library`'s and not yet loaded.
        unsafe { self.configure(library, raw.as_ptr()) }?;
        set_source(library, raw.as_ptr())?;
        // SAFETY: as above.
        call("hwloc_topology_load", || unsafe { hwloc.hwloc_topology_load(raw.as_ptr()) })?;
        Ok(Topology(TopologyView::new(ScopeGuard::into_inner(raw), library)))
    }

    /// Asks both versions for the same objects.
    ///
    /// # Safety
    /// `raw` must be a topology of `library` that is not yet loaded.
    unsafe fn configure(self, library: Library, raw: hwloc_topology_t) -> Result<()> {
        let when = |condition, flags| if condition { flags } else { 0 };
        let flags = match &library.as_raw().versioned {
            Versioned::V1(_) => {
                v1::HWLOC_TOPOLOGY_FLAG_ICACHES
                    | when(!self.without_io, v1::HWLOC_TOPOLOGY_FLAG_IO_DEVICES | v1::HWLOC_TOPOLOGY_FLAG_IO_BRIDGES)
                    | when(self.this_system, v1::HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM)
            }
            Versioned::V2(hwloc) => {
                let io = if self.without_io {
                    v2::HWLOC_TYPE_FILTER_KEEP_NONE
                } else {
                    v2::HWLOC_TYPE_FILTER_KEEP_IMPORTANT
                };
                // SAFETY: the caller vouches for the topology.
                call("hwloc_topology_set_io_types_filter", || unsafe {
                    hwloc.hwloc_topology_set_io_types_filter(raw, io)
                })?;
                // SAFETY: as above.
                call("hwloc_topology_set_icache_types_filter", || unsafe {
                    hwloc.hwloc_topology_set_icache_types_filter(raw, v2::HWLOC_TYPE_FILTER_KEEP_ALL)
                })?;
                when(self.this_system, v2::HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM)
            }
        };
        const _: () = assert!(v1::HWLOC_TOPOLOGY_FLAG_WHOLE_SYSTEM == v2::HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
        let flags = flags | when(self.disallowed, v2::HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
        // SAFETY: as above.
        unsafe { self.filters.apply(library, raw) }?;
        if let Some(pid) = self.pid {
            // SAFETY: as above.
            call("hwloc_topology_set_pid", || unsafe {
                library.shared().hwloc_topology_set_pid(raw, pid.cast_signed())
            })?;
        }
        // SAFETY: as above.
        call("hwloc_topology_set_flags", || unsafe { library.shared().hwloc_topology_set_flags(raw, flags.into()) })
    }
}

/// Names the description in the errors of those calls that read it.
fn blame(what: String, remedy: &'static str) -> impl FnOnce(Error) -> Error {
    move |error| match error {
        Error::Call {
            call: call @ ("hwloc_topology_set_synthetic" | "hwloc_topology_set_xml" | "hwloc_topology_load"),
            cause,
        } => Error::Description { what, call, cause, remedy },
        error => error,
    }
}
