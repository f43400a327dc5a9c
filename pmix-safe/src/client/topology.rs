//! The topology that PMIx lends.

use std::ptr::NonNull;
use std::sync::OnceLock;

use hwloc_safe::sys::shared::hwloc_topology;
use hwloc_safe::{Topology, TopologyRef, sys as hwloc_sys};
use pmix_sys::{
    PMIX_ERR_NOT_FOUND, PMIX_SUCCESS, PMIX_TOPO, PMIX_TOPOLOGY2, pmix_info_t, pmix_status_t, pmix_topology_t,
};

use crate::native::{Arguments, Native, free_later};
use crate::{Client, Error, Result};

/// The hwloc that PMIx calls. No other can read its topology.
fn hwloc(native: Native) -> Result<hwloc_safe::Library> {
    static HWLOC: OnceLock<Result<hwloc_sys::Library, hwloc_sys::LoadError>> = OnceLock::new();
    // SAFETY: the file is PMIx, which is loaded already, and this first runs just before PMIx is first initialised.
    match HWLOC.get_or_init(|| unsafe { hwloc_sys::Library::used_by(native.0.file()) }) {
        // SAFETY: the tables are as they were loaded.
        Ok(library) => Ok(unsafe { hwloc_safe::Library::from_raw(library) }),
        Err(error) => Err(Error::Topology(error.clone().into())),
    }
}

/// PMIx's answer, which is asked for once: after a failure, a second `PMIx_Load_topology` follows a null pointer.
#[derive(Debug)]
pub(super) struct Loan(OnceLock<Result<NonNull<hwloc_topology>, pmix_status_t>>);

// SAFETY: the pointer is only ever used as a `TopologyRef`, which is `Send` and `Sync`.
unsafe impl Send for Loan {}
// SAFETY: as above.
unsafe impl Sync for Loan {}

impl Loan {
    /// For the process's first connection.
    pub(super) fn first(native: Native) -> Self {
        // Finds hwloc before the program can load another. A failure matters only to those who ask for the topology.
        let _ = hwloc(native);
        Self(OnceLock::new())
    }

    /// For a later connection: a topology of ours that lives for ever, and the directive that gives it to PMIx.
    ///
    /// PMIx cannot load one twice. 5.0.11 keeps the pointer that it has freed, and would free it again but for the
    /// directive. 6.1 follows a null pointer when it is asked, even with the directive.
    pub(super) fn later(native: Native, arguments: &mut Arguments) -> Result<(Self, *mut pmix_info_t)> {
        static TOPOLOGY: OnceLock<Topology> = OnceLock::new();
        let topology = match TOPOLOGY.get() {
            Some(topology) => topology,
            None => {
                let loaded = Topology::builder().library(hwloc(native)?).load().map_err(Error::Topology)?;
                TOPOLOGY.get_or_init(|| loaded)
            }
        };
        let described = pmix_topology_t { source: arguments.string("hwloc")?, topology: topology.as_raw().cast() };
        let described = arguments.array(vec![described]);
        let loan = Self(NonNull::new(topology.as_raw()).ok_or(PMIX_ERR_NOT_FOUND).into());
        Ok((loan, arguments.pointer_info(PMIX_TOPOLOGY2, PMIX_TOPO, described)?))
    }
}

impl Client {
    /// Lends this node's topology, which the launcher has usually discovered already.
    ///
    /// ```
    #[doc = launched!()]
    /// let client = pmix_safe::Client::init()?;
    /// let topology = client.topology()?;
    /// assert!(!topology.cpuset().is_empty());
    /// # Ok::<(), pmix_safe::Error>(())
    /// ```
    ///
    /// It cannot be kept past the client, though a [copy](hwloc_safe::TopologyView::duplicate) can:
    ///
    /// ```compile_fail,E0505
    /// let client = pmix_safe::Client::init().unwrap();
    /// let topology = client.topology().unwrap();
    /// drop(client);
    /// topology.cpuset();
    /// ```
    ///
    /// Nor can it be freed, as an owned one can:
    ///
    /// ```compile_fail,E0308
    /// let client = pmix_safe::Client::init().unwrap();
    /// drop::<pmix_safe::hwloc::Topology>(client.topology().unwrap());
    /// ```
    #[doc(alias = "PMIx_Load_topology")]
    pub fn topology(&self) -> Result<TopologyRef<'_>> {
        let native = self.native();
        let library = hwloc(native)?;
        let lent = self.0.loan.0.get_or_init(|| {
            let mut lent = pmix_topology_t::default();
            // SAFETY: PMIx is initialised, and the output is writable.
            match unsafe { native.PMIx_Load_topology(&mut lent) } {
                PMIX_SUCCESS => {
                    // SAFETY: with no source asked for, the source that comes back is ours. The topology is not.
                    drop(unsafe { free_later(lent.source) });
                    NonNull::new(lent.topology.cast()).ok_or(PMIX_ERR_NOT_FOUND)
                }
                status => Err(status),
            }
        });
        let raw = lent.map_err(|status| native.error("PMIx_Load_topology", status))?;
        // SAFETY: `library` made the topology, and PMIx keeps it as it is until it is finalised, which `self` prevents.
        unsafe { TopologyRef::from_raw(library, raw) }.map_err(Error::Topology)
    }
}
