//! Network interfaces with logical addressing.

use std::marker::PhantomData;
use std::sync::{Arc, Mutex};
use std::{mem, ptr};

use crate::error::{call, require};
use crate::handle::{Raw, lock};
use crate::{Counter, Error, EventQueue, Portal, PortalOptions, Portals, Region, sys};

/// The device and the `MATCHING` of each open interface. Portals would give a second opening the same handle.
static OPEN: Mutex<Vec<(Device, bool)>> = Mutex::new(Vec::new());

mod sealed {
    pub trait Sealed {}
}

/// How an interface chooses the entry for a message: [`Matching`] or [`NonMatching`]. Both ends use the same kind.
///
/// ```
/// use portals_safe::{Kind, NonMatching};
/// assert!(!NonMatching::MATCHING);
/// ```
pub trait Kind: sealed::Sealed {
    /// Whether this is [`Matching`].
    const MATCHING: bool;
}

/// A message goes to the first entry whose [`Match`](crate::Match) it satisfies. Portals calls these match entries.
///
/// ```
/// # use portals_safe::*;
/// # include!("../double/select.rs");
/// let interface = Portals::open()?.interface::<Matching>(Device::Default)?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub enum Matching {}

/// A message goes to the first entry of its portal. Portals calls these list entries.
///
/// ```
/// # use portals_safe::*;
/// # include!("../double/select.rs");
/// let interface = Portals::open()?.interface::<NonMatching>(Device::Default)?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub enum NonMatching {}

impl sealed::Sealed for Matching {}
impl sealed::Sealed for NonMatching {}
impl Kind for Matching {
    const MATCHING: bool = true;
}
impl Kind for NonMatching {
    const MATCHING: bool = false;
}

/// Which network card to use.
///
/// ```
/// # use portals_safe::*;
/// # include!("../double/select.rs");
/// assert!(Portals::open()?.interface::<Matching>(Device::Number(99)).is_err());
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// The one that the library picks.
    Default,
    /// The one with this number.
    Number(u32),
}

/// Where a process is on the network. Processes exchange these by some other means, and then set their maps.
///
/// ```
/// use portals_safe::PhysicalId;
/// let id = PhysicalId { node: 7, process: 2 };
/// assert_eq!(PhysicalId::from_bytes(id.to_bytes()), id);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PhysicalId {
    /// The `nid`.
    pub node: u32,
    /// The `pid`, which is not the operating system's.
    pub process: u32,
}

impl PhysicalId {
    /// A form that is the same on every host.
    pub fn to_bytes(self) -> [u8; 8] {
        (u64::from(self.node) << 32 | u64::from(self.process)).to_be_bytes()
    }

    /// The reverse of [`to_bytes`](Self::to_bytes).
    pub fn from_bytes(bytes: [u8; 8]) -> Self {
        let both = u64::from_be_bytes(bytes);
        Self { node: (both >> 32) as u32, process: both as u32 }
    }
}

/// What an interface can hold and do.
///
/// ```
/// # let (interface, ..) = include!("../double/alone.rs");
/// assert!(interface.limits().max_atomic_size >= 8);
/// # Ok::<(), portals_safe::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[doc(alias = "ptl_ni_limits_t")]
#[non_exhaustive]
pub struct Limits {
    /// Entries, on all portals together.
    pub max_entries: usize,
    /// Messages in overflow entries that no priority entry has matched yet.
    pub max_unexpected_headers: usize,
    /// Memory descriptors.
    pub max_descriptors: usize,
    /// Counters.
    pub max_counters: usize,
    /// Event queues.
    pub max_queues: usize,
    /// The highest index of a portal.
    pub max_portal_index: u32,
    /// Bytes in a put or a get.
    pub max_message_size: usize,
    /// Bytes in an atomic operation.
    pub max_atomic_size: usize,
    /// Bytes in an atomic operation that fetches.
    pub max_fetch_atomic_size: usize,
}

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

/// An open interface, which all its children share.
#[derive(Debug)]
pub(crate) struct Nic {
    pub raw: Raw,
    pub limits: Limits,
    /// Held to append or unlink. Portals may give a new entry the handle of one that it has just unlinked by itself, so
    /// no append may come between reading that an entry is linked and unlinking it.
    pub lists: Mutex<()>,
    /// Memory that Portals may use until the interface closes.
    graveyard: Mutex<Vec<Region>>,
    key: (Device, bool),
    portals: Portals,
}

impl Nic {
    pub fn functions(&self) -> &'static sys::Functions {
        self.portals.functions()
    }

    pub fn bury(&self, memory: Region) {
        lock(&self.graveyard).push(memory);
    }
}

impl Drop for Nic {
    fn drop(&mut self) {
        let mut open = lock(&OPEN);
        // SAFETY: Every child has gone, since each holds this value.
        if unsafe { self.functions().PtlNIFini(self.raw.0) } == sys::PTL_OK {
            open.retain(|&key| key != self.key);
        } else {
            // The interface lives on, and needs both.
            mem::forget((mem::take(&mut *lock(&self.graveyard)), self.portals.clone()));
        }
    }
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
    id: PhysicalId,
    kind: PhantomData<K>,
}

impl<K: Kind> UnmappedInterface<K> {
    pub(crate) fn open(portals: &Portals, device: Device) -> Result<Self, Error> {
        let functions = portals.functions();
        let mut open = lock(&OPEN);
        let may_be_same = |other| other == device || [other, device].contains(&Device::Default);
        if open.iter().any(|&(other, matching)| matching == K::MATCHING && may_be_same(other)) {
            return Err(Error::AlreadyOpen);
        }
        let number = if let Device::Number(number) = device { number as _ } else { sys::PTL_IFACE_DEFAULT };
        let options = sys::PTL_NI_LOGICAL | if K::MATCHING { sys::PTL_NI_MATCHING } else { sys::PTL_NI_NO_MATCHING };
        let mut actual = sys::ptl_ni_limits_t::default();
        // SAFETY: The library is initialised, no limits are asked for, and both outputs are writable.
        let raw = unsafe {
            Raw::acquire(|ni| {
                call!(functions, PtlNIInit(number, options, sys::PTL_PID_ANY, ptr::null(), &mut actual, ni))
            })
        }?;
        // SAFETY: The interface is open, and has no children.
        let raw = scopeguard::guard(raw, |raw| _ = unsafe { functions.PtlNIFini(raw.0) });

        let mut id = sys::ptl_process_t::default();
        // SAFETY: The interface is open, and the call fills in the physical form of the union.
        let id = unsafe { call!(functions, PtlGetPhysId(raw.0, &mut id)).map(|()| id.phys) }?;
        let limits = Limits {
            max_entries: actual.max_entries as usize,
            max_unexpected_headers: actual.max_unexpected_headers as usize,
            max_descriptors: actual.max_mds as usize,
            max_counters: actual.max_cts as usize,
            max_queues: actual.max_eqs as usize,
            max_portal_index: actual.max_pt_index as u32,
            max_message_size: actual.max_msg_size as usize,
            max_atomic_size: actual.max_atomic_size as usize,
            max_fetch_atomic_size: actual.max_fetch_atomic_size as usize,
        };
        let key = (device, K::MATCHING);
        open.push(key);
        let raw = scopeguard::ScopeGuard::into_inner(raw);
        let nic =
            Nic { raw, limits, lists: Mutex::default(), graveyard: Mutex::default(), key, portals: portals.clone() };
        Ok(Self { nic, id: PhysicalId { node: id.nid as u32, process: id.pid as u32 }, kind: PhantomData })
    }

    /// What other processes need in their maps to reach this interface.
    #[doc(alias = "PtlGetPhysId")]
    pub fn physical_id(&self) -> PhysicalId {
        self.id
    }

    /// What the interface can hold and do.
    pub fn limits(&self) -> Limits {
        self.nic.limits
    }

    /// Gives each rank its address. All processes set the same map, in which each finds itself, before any sends.
    #[doc(alias = "PtlSetMap")]
    pub fn set_map(self, map: &[PhysicalId]) -> Result<Interface<K>, Error> {
        let own: Vec<u32> = (0..).zip(map).filter(|&(_, &id)| id == self.id).map(|(rank, _)| rank).collect();
        require!(own.len() == 1, "the map must hold this process, {:?}, once; it does so {} times", self.id, own.len());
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

    /// Makes the atomic operations that have completed on this process visible in its [`Region`]s.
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
