//! An open interface, and the handles that keep it open.

use std::ffi::{c_int, c_uint};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::{mem, ptr};

use crate::error::{call, require};
use crate::handle::{Raw, lock};
use crate::{Error, Portals, Region, sys};

/// The device and the options of each open interface. Portals would give a second opening the same handle.
static OPEN: Mutex<Vec<(Device, c_uint)>> = Mutex::new(Vec::new());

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

/// A process, as one kind of interface or the other names it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Address {
    Rank(u32),
    Physical(PhysicalId),
}

impl Address {
    pub fn to_raw(self) -> sys::ptl_process_t {
        let mut process = sys::ptl_process_t::default();
        match self {
            Self::Rank(rank) => process.rank = rank as _,
            Self::Physical(id) => (process.phys.nid, process.phys.pid) = (id.node as _, id.process as _),
        }
        process
    }

    /// Portals would read the one form as the other.
    pub fn check_form(self, nic: &Nic) -> Result<(), Error> {
        match self {
            Self::Rank(rank) => require!(!nic.is_physical(), "this interface has no rank {rank}: give a physical id"),
            Self::Physical(id) => {
                require!(nic.is_physical(), "this interface knows processes by rank, not as {id:?}");
                let is_wild = id.node == sys::PTL_NID_ANY as u32 || id.process == sys::PTL_PID_ANY as u32;
                require!(!is_wild, "{id:?} is a wildcard, and names no one process");
            }
        }
        Ok(())
    }
}

/// How an interface names processes.
#[derive(Clone, Copy)]
pub(crate) enum Addressing {
    Logical,
    /// With the process id that is wanted, if any is.
    Physical(Option<u32>),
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
    /// Triggered operations that wait at one time.
    pub max_triggered_operations: usize,
}

/// An open interface, which all its children share.
#[derive(Debug)]
pub(crate) struct Nic {
    pub raw: Raw,
    pub id: PhysicalId,
    pub limits: Limits,
    /// Held to append or unlink. Portals may give a new entry the handle of one that it has just unlinked by itself, so
    /// no append may come between reading that an entry is linked and unlinking it.
    pub lists: Mutex<()>,
    /// Memory that Portals may use until the interface closes.
    graveyard: Mutex<Vec<Region>>,
    /// How often triggered operations have been cancelled. A queue that sees it change looks for its own.
    pub cancellations: AtomicUsize,
    key: (Device, c_uint),
    pub portals: Portals,
}

impl Nic {
    pub fn open(portals: &Portals, device: Device, matching: bool, addressing: Addressing) -> Result<Self, Error> {
        let (form, process) = match addressing {
            Addressing::Logical => (sys::PTL_NI_LOGICAL, sys::PTL_PID_ANY),
            Addressing::Physical(None) => (sys::PTL_NI_PHYSICAL, sys::PTL_PID_ANY),
            Addressing::Physical(Some(process)) => {
                require!(process < sys::PTL_PID_ANY as u32, "a process id is below {}", sys::PTL_PID_ANY);
                (sys::PTL_NI_PHYSICAL, process as _)
            }
        };
        let options = form | if matching { sys::PTL_NI_MATCHING } else { sys::PTL_NI_NO_MATCHING };
        let functions = portals.functions();
        let mut open = lock(&OPEN);
        let may_be_same = |other| other == device || [other, device].contains(&Device::Default);
        if open.iter().any(|&(other, its_options)| its_options == options && may_be_same(other)) {
            return Err(Error::AlreadyOpen);
        }
        let number = if let Device::Number(number) = device { number as _ } else { sys::PTL_IFACE_DEFAULT };
        let mut actual = sys::ptl_ni_limits_t::default();
        // SAFETY: The library is initialised, no limits are asked for, and both outputs are writable.
        let raw = unsafe {
            Raw::acquire(|ni| call!(functions, PtlNIInit(number, options, process, ptr::null(), &mut actual, ni)))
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
            max_triggered_operations: actual.max_triggered_ops as usize,
        };
        let key = (device, options);
        open.push(key);
        let raw = scopeguard::ScopeGuard::into_inner(raw);
        let id = PhysicalId { node: id.nid as u32, process: id.pid as u32 };
        Ok(Self {
            raw,
            id,
            limits,
            lists: Mutex::default(),
            graveyard: Mutex::default(),
            cancellations: AtomicUsize::new(0),
            key,
            portals: portals.clone(),
        })
    }

    pub fn functions(&self) -> &'static sys::Functions {
        self.portals.functions()
    }

    pub fn is_physical(&self) -> bool {
        self.key.1 & sys::PTL_NI_PHYSICAL != 0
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

type Release = unsafe fn(&sys::Functions, sys::ptl_handle_any_t) -> c_int;

/// An event queue, counter or memory descriptor, which keeps its interface open.
#[derive(Debug)]
pub(crate) struct Owned {
    raw: Raw,
    release: Release,
    abandoned: AtomicBool,
    pub nic: Arc<Nic>,
}

impl Owned {
    /// # Safety
    /// `raw` is a handle of `nic` with no other owner, and `release` is the function for its kind.
    pub unsafe fn new(raw: Raw, release: Release, nic: &Arc<Nic>) -> Self {
        Self { raw, release, abandoned: AtomicBool::new(false), nic: Arc::clone(nic) }
    }

    pub fn raw(&self) -> sys::ptl_handle_any_t {
        self.raw.0
    }

    /// Leaves the release to `PtlNIFini`, because something that cannot be released depends on this handle.
    pub fn abandon(&self) {
        self.abandoned.store(true, Relaxed);
    }

    /// Releases the handle unless it has been abandoned. Says whether Portals has let go of it.
    pub fn release(&mut self) -> bool {
        let is_ours = !mem::replace(self.abandoned.get_mut(), true);
        // SAFETY: The flag makes this the only release, and `nic` is open.
        is_ours && unsafe { (self.release)(self.nic.functions(), self.raw.0) } == sys::PTL_OK
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        self.release();
    }
}
