//! Who owns a topology.

mod builder;
mod edit;
mod filter;
mod index;
mod lookup;
mod synthetic;
mod view;
mod xml;

use std::marker::PhantomData;
use std::ops::Deref;
use std::path::Path;
use std::ptr::NonNull;

use hwloc_sys::Versioned;
use hwloc_sys::shared::hwloc_topology;

pub use self::builder::TopologyBuilder;
pub use self::filter::Filter;
pub use self::view::TopologyView;
use crate::error::call;
use crate::{Library, Result};

/// A topology that this value owns, and destroys when it is dropped. [`TopologyView`] has its reading methods.
///
/// ```
/// use hwloc_safe::{ObjectType, Topology};
///
/// let topology = Topology::from_synthetic("package:2 core:4 pu:2")?;
/// assert_eq!(topology.objects_of_type(ObjectType::Core).len(), 8);
/// # Ok::<(), hwloc_safe::Error>(())
/// ```
#[doc(alias = "hwloc_topology_t", alias = "hwloc_topology_init", alias = "hwloc_topology_destroy")]
#[derive(Debug)]
pub struct Topology(TopologyView);

impl Topology {
    /// Discovers this machine, with its I/O devices. See [`TopologyBuilder::load`].
    pub fn load() -> Result<Self> {
        Self::builder().load()
    }

    /// Loads the text that `lstopo --of xml` or [`TopologyView::to_xml`] wrote.
    pub fn from_xml(xml: &str) -> Result<Self> {
        Self::builder().load_xml(xml)
    }

    /// Loads a file that `lstopo --of xml` wrote.
    pub fn from_xml_file(path: impl AsRef<Path>) -> Result<Self> {
        Self::builder().load_xml_file(path)
    }

    /// Makes up a machine from a description such as `package:2 core:4 pu:2`.
    pub fn from_synthetic(description: &str) -> Result<Self> {
        Self::builder().load_synthetic(description)
    }

    /// Starts a load with other settings.
    pub fn builder() -> TopologyBuilder {
        TopologyBuilder::default()
    }
}

impl Deref for Topology {
    type Target = TopologyView;

    fn deref(&self) -> &TopologyView {
        &self.0
    }
}

impl Drop for Topology {
    fn drop(&mut self) {
        // SAFETY: this value owns the topology, and every borrow of it has ended.
        unsafe { self.library().shared().hwloc_topology_destroy(self.as_raw()) }
    }
}

/// A topology that something else owns for at least `'a`. [`TopologyView`] has its reading methods.
///
/// ```
/// use hwloc_safe::{Topology, TopologyRef};
///
/// let owner = Topology::from_synthetic("core:2 pu:1")?;
/// let borrowed: TopologyRef<'_> = owner.lend();
/// assert_eq!(borrowed.cpuset(), owner.cpuset());
/// # Ok::<(), hwloc_safe::Error>(())
/// ```
///
/// It cannot outlive its owner:
///
/// ```compile_fail,E0505
/// let owner = hwloc_safe::Topology::load().unwrap();
/// let borrowed = owner.lend();
/// drop(owner);
/// borrowed.root();
/// ```
///
/// Dropping it frees nothing, and it cannot become an owner, except of a [copy](TopologyView::duplicate):
///
/// ```compile_fail,E0277
/// fn free(borrowed: hwloc_safe::TopologyRef<'_>) {
///     drop::<hwloc_safe::Topology>(borrowed.into());
/// }
/// ```
///
/// Nor can it trade places with one:
///
/// ```compile_fail,E0596
/// fn free(mut borrowed: hwloc_safe::TopologyRef<'_>, mut owner: hwloc_safe::Topology) {
///     std::mem::swap(&mut *borrowed, &mut *owner);
/// }
/// ```
///
/// Nor reach hwloc's destructor:
///
/// ```compile_fail,E0133
/// fn free(borrowed: hwloc_safe::TopologyRef<'_>) {
///     borrowed.library().as_raw().shared.hwloc_topology_destroy(borrowed.as_raw());
/// }
/// ```
#[derive(Debug)]
pub struct TopologyRef<'a> {
    view: TopologyView,
    owner: PhantomData<&'a TopologyView>,
}

impl TopologyRef<'_> {
    /// Borrows a topology that C code owns. It fails if hwloc 2.x sees that another ABI made the topology.
    ///
    /// # Safety
    /// `library` must have loaded `raw`, and nothing may change or destroy it during the lifetime that the caller
    /// chooses. [`hwloc_sys::Library::used_by`] finds the hwloc that another library calls.
    #[doc(alias = "hwloc_topology_abi_check")]
    pub unsafe fn from_raw(library: Library, raw: NonNull<hwloc_topology>) -> Result<Self> {
        if let Versioned::V2(functions) = &library.as_raw().versioned {
            // SAFETY: the caller vouches for the topology.
            call("hwloc_topology_abi_check", || unsafe { functions.hwloc_topology_abi_check(raw.as_ptr()) })?;
        }
        Ok(Self { view: TopologyView::new(raw, library), owner: PhantomData })
    }
}

impl Clone for TopologyRef<'_> {
    fn clone(&self) -> Self {
        Self { view: self.view.share(), owner: PhantomData }
    }
}

impl Deref for TopologyRef<'_> {
    type Target = TopologyView;

    fn deref(&self) -> &TopologyView {
        &self.view
    }
}
