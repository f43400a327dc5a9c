//! Network interfaces with logical addressing.

use std::marker::PhantomData;
use std::sync::Arc;

use crate::error::{call, require};
use crate::nic::Nic;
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
        Ok(UnmappedInterface { nic: Nic::open(self, device, K::MATCHING)?, kind: PhantomData })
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
        let to_raw = |id: &PhysicalId| {
            let mut process = sys::ptl_process_t::default();
            (process.phys.nid, process.phys.pid) = (id.node as _, id.process as _);
            process
        };
        let raw: Vec<_> = map.iter().map(to_raw).collect();
        // SAFETY: The interface is open, and Portals copies the map.
        unsafe { call!(self.nic.functions(), PtlSetMap(self.nic.raw.0, raw.len() as _, raw.as_ptr())) }?;
        Ok(Interface { nic: Arc::new(self.nic), rank: own[0], size: map.len() as u32, kind: PhantomData })
    }
}

/// A network interface on which processes are known by rank. It closes when it and all its children have gone.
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
pub struct Interface<K> {
    nic: Arc<Nic>,
    rank: u32,
    size: u32,
    kind: PhantomData<K>,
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

    /// The library that this interface keeps initialised.
    pub fn portals(&self) -> &Portals {
        &self.nic.portals
    }

    /// The native handle, which stays this value's.
    pub fn as_raw(&self) -> sys::ptl_handle_ni_t {
        self.nic.raw.0
    }
}
