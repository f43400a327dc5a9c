//! Network interfaces.

use std::marker::PhantomData;
use std::sync::Arc;

use crate::error::{call, call_optional, require};
use crate::nic::{Address, Addressing, Nic};
use crate::{Counter, Device, Error, EventQueue, Kind, Limits, PhysicalId, Portal, PortalOptions, Portals, sys};

/// How many incoming messages an interface has refused.
///
/// ```
/// # let (interface, ..) = include!("../double/alone.rs");
/// assert_eq!(interface.status()?.dropped, 0);
/// # Ok::<(), portals_safe::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// For want of a portal or an entry.
    pub dropped: u64,
    /// Because the entry is for another user.
    pub wrong_user: u64,
    /// Because the entry does not allow the operation.
    pub forbidden: u64,
}

/// An interface that knows its own address, and no other yet.
///
/// ```
/// # use portals_safe::*;
/// # include!("../double/select.rs");
/// let unmapped = Portals::open()?.interface::<Matching>(Device::Default)?;
/// let everybody = [unmapped.physical_id()];
/// let interface = unmapped.set_map(&everybody)?;
/// assert_eq!((interface.rank(), interface.size()), (0, 1));
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
pub struct UnmappedInterface<K> {
    nic: Nic,
    kind: PhantomData<K>,
}

impl Portals {
    /// Opens a logically addressed interface. A process has at most one of each [`Kind`] on a device.
    #[doc(alias = "PtlNIInit")]
    pub fn interface<K: Kind>(&self, device: Device) -> Result<UnmappedInterface<K>, Error> {
        Ok(UnmappedInterface { nic: Nic::open(self, device, K::MATCHING, Addressing::Logical)?, kind: PhantomData })
    }

    /// Opens a physically addressed interface, which needs no map and reaches any process whose id it learns. A process
    /// has at most one of each [`Kind`] on a device.
    ///
    /// With `process`, it asks for that process id, which others can then know in advance. All of a process's
    /// interfaces on a device may have to share one.
    ///
    /// ```
    /// # use portals_safe::*;
    /// # include!("../double/select.rs");
    /// let interface = Portals::open()?.physical_interface::<Matching>(Device::Default, None)?;
    /// let (me, queue) = (interface.physical_id(), interface.event_queue(16)?);
    /// let portal = interface.portal(&queue, PortalOptions::new())?;
    /// let _entry = portal.append(&Region::zeroed(2), Match::any(), EntryOptions::new(Access::Put))?;
    /// queue.bind("hi")?.put(.., Target::physical(me, portal.index()))?.wait()?;
    /// assert!(matches!(queue.wait()?, Event::Arrived(arrival) if arrival.physical_initiator == Some(me)));
    /// # Ok::<(), Error>(())
    /// ```
    #[doc(alias = "PTL_NI_PHYSICAL")]
    pub fn physical_interface<K: Kind>(
        &self,
        device: Device,
        process: Option<u32>,
    ) -> Result<Interface<K, Physical>, Error> {
        let nic = Arc::new(Nic::open(self, device, K::MATCHING, Addressing::Physical(process))?);
        Ok(Interface { nic, rank: 0, size: 0, kind: PhantomData })
    }
}

impl<K: Kind> UnmappedInterface<K> {
    /// What other processes need in their maps to reach this interface.
    #[doc(alias = "PtlGetPhysId")]
    pub fn physical_id(&self) -> PhysicalId {
        self.nic.id
    }

    /// What the interface can hold and do.
    pub fn limits(&self) -> Limits {
        self.nic.limits
    }

    /// Gives each rank its address. All processes set the same map, in which each finds itself, before any sends.
    #[doc(alias = "PtlSetMap")]
    pub fn set_map(self, map: &[PhysicalId]) -> Result<Interface<K>, Error> {
        let own: Vec<u32> = (0..).zip(map).filter(|&(_, &id)| id == self.nic.id).map(|(rank, _)| rank).collect();
        require!(
            own.len() == 1,
            "the map must hold this process, {:?}, once; it does so {} times",
            self.nic.id,
            own.len()
        );
        let raw: Vec<_> = map.iter().map(|&id| Address::Physical(id).to_raw()).collect();
        // SAFETY: The interface is open, and Portals copies the map.
        unsafe { call!(self.nic.functions(), PtlSetMap(self.nic.raw.0, raw.len() as _, raw.as_ptr())) }?;
        Ok(Interface { nic: Arc::new(self.nic), rank: own[0], size: map.len() as u32, kind: PhantomData })
    }
}

/// Marks an [`Interface`] on which processes are known by rank.
#[derive(Clone, Copy, Debug)]
pub enum Logical {}

/// Marks an [`Interface`] on which processes are known by [`PhysicalId`].
///
/// ```compile_fail,E0599
/// # use portals_safe::*;
/// fn rank(interface: Interface<Matching, Physical>) -> u32 {
///     interface.rank()
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub enum Physical {}

/// A network interface, [`Logical`] or [`Physical`]. It closes when it and all its children have gone.
///
/// ```
/// # use portals_safe::*;
/// # let (interface, ..) = include!("../double/alone.rs");
/// let queue = interface.event_queue(256)?;
/// let portal = interface.portal(&queue, PortalOptions::new())?;
/// drop((interface, queue));
/// let entry = portal.append(&Region::zeroed(64), Match::any(), EntryOptions::new(Access::Put))?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[doc(alias("ptl_handle_ni_t", "PtlNIFini"))]
pub struct Interface<K, A = Logical> {
    nic: Arc<Nic>,
    /// Both are 0 on a physical interface.
    rank: u32,
    size: u32,
    kind: PhantomData<(K, A)>,
}

impl<K: Kind> Interface<K> {
    /// This process's place in the map.
    #[doc(alias = "PtlGetId")]
    pub fn rank(&self) -> u32 {
        self.rank
    }

    /// The number of processes in the map.
    pub fn size(&self) -> u32 {
        self.size
    }
}

impl<K: Kind, A> Interface<K, A> {
    /// Where this interface is on the network.
    pub fn physical_id(&self) -> PhysicalId {
        self.nic.id
    }

    /// What the interface can hold and do.
    pub fn limits(&self) -> Limits {
        self.nic.limits
    }

    /// The id that this process's messages carry, for [`EntryOptions::user`](crate::EntryOptions::user).
    #[doc(alias = "PtlGetUid")]
    pub fn user(&self) -> Result<u32, Error> {
        let mut user = 0;
        // SAFETY: The interface is open.
        unsafe { call!(self.nic.functions(), PtlGetUid(self.as_raw(), &mut user)) }.map(|()| user as u32)
    }

    /// Reads the status registers.
    #[doc(alias = "PtlNIStatus")]
    pub fn status(&self) -> Result<Status, Error> {
        let read = |register| {
            let mut value = 0;
            // SAFETY: The interface is open, and every implementation has these registers.
            unsafe { call!(self.nic.functions(), PtlNIStatus(self.as_raw(), register, &mut value)) }
                .map(|()| value as u64)
        };
        Ok(Status {
            dropped: read(sys::PTL_SR_DROP_COUNT)?,
            wrong_user: read(sys::PTL_SR_PERMISSION_VIOLATIONS)?,
            forbidden: read(sys::PTL_SR_OPERATION_VIOLATIONS)?,
        })
    }

    /// Makes a queue with room for `capacity` events, at least 2. An operation causes up to two, a message up to three.
    #[doc(alias = "PtlEQAlloc")]
    pub fn event_queue(&self, capacity: usize) -> Result<EventQueue, Error> {
        EventQueue::new(&self.nic, capacity, self.size)
    }

    /// Makes a counter that starts at zero.
    #[doc(alias = "PtlCTAlloc")]
    pub fn counter(&self) -> Result<Counter, Error> {
        Counter::new(&self.nic)
    }

    /// Allocates an entry of the portal table, whose events go to `queue`.
    #[doc(alias = "PtlPTAlloc")]
    pub fn portal(&self, queue: &EventQueue, options: PortalOptions) -> Result<Portal<K>, Error> {
        require!(Arc::ptr_eq(&self.nic, queue.nic()), "the event queue belongs to another interface");
        Portal::new(queue, options)
    }

    /// Makes the atomic operations that have completed on this process visible in its [`Region`](crate::Region)s.
    #[doc(alias = "PtlAtomicSync")]
    pub fn sync_atomics(&self) -> Result<(), Error> {
        // SAFETY: The library is initialised.
        unsafe { call!(self.nic.functions(), PtlAtomicSync()) }
    }

    /// Tells Portals that several operations follow, which it may hold back and start together when the bundle ends.
    /// So end it before waiting for any. Bundles may be nested.
    #[doc(alias = "PtlStartBundle")]
    pub fn bundle(&self) -> Result<Bundle, Error> {
        // SAFETY: The interface is open.
        unsafe { call_optional!(self.nic.functions(), PtlStartBundle(self.as_raw())) }?;
        Ok(Bundle(Some(Arc::clone(&self.nic))))
    }

    /// The library that this interface keeps initialised.
    pub fn portals(&self) -> &Portals {
        &self.nic.portals
    }

    /// The native handle, which stays this value's.
    pub fn as_raw(&self) -> sys::ptl_handle_ni_t {
        self.nic.raw.0
    }
}

/// Operations that are being started together. Dropping it ends it.
///
/// ```
/// # use portals_safe::*;
/// # let (interface, queue, portal) = include!("../double/alone.rs");
/// # let _entry = portal.append(&Region::zeroed(8), Match::any(), EntryOptions::new(Access::Put))?;
/// let bundle = interface.bundle()?;
/// let first = queue.bind([1; 4])?.put(.., Target::new(0, portal.index()))?;
/// let second = queue.bind([2; 4])?.put(.., Target::new(0, portal.index()).offset(4))?;
/// bundle.end()?;
/// first.wait()?;
/// second.wait()?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
#[must_use = "dropping a bundle ends it"]
pub struct Bundle(Option<Arc<Nic>>);

impl Bundle {
    /// Ends the bundle, and reports the failure that dropping it would hide.
    #[doc(alias = "PtlEndBundle")]
    pub fn end(mut self) -> Result<(), Error> {
        self.end_once()
    }

    fn end_once(&mut self) -> Result<(), Error> {
        // SAFETY: The interface is open, and this answers one successful start.
        self.0.take().map_or(Ok(()), |nic| unsafe { call_optional!(nic.functions(), PtlEndBundle(nic.raw.0)) })
    }
}

impl Drop for Bundle {
    fn drop(&mut self) {
        let _ = self.end_once();
    }
}
