//! The flags and choices of fi_getinfo(3), fi_domain(3) and fi_endpoint(3), and the kinds of operations.

use crate::sys;

bitflags::bitflags! {
    /// What an endpoint can do.
    ///
    /// ```
    /// use ofi_safe::{Caps, Hints};
    ///
    /// let info = Hints::new().provider("tcp").source("127.0.0.1").caps(Caps::TAGGED).first()?;
    /// assert!(info.caps().contains(Caps::TAGGED | Caps::SEND | Caps::RECV));
    /// # Ok::<(), ofi_safe::Error>(())
    /// ```
    #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
    pub struct Caps: u64 {
        /// Messages without a tag.
        const MSG = sys::FI_MSG;
        /// Messages that are matched by a tag.
        const TAGGED = sys::FI_TAGGED;
        /// Reads and writes of a peer's memory.
        const RMA = sys::FI_RMA;
        /// Atomic operations on a peer's memory.
        const ATOMIC = sys::FI_ATOMIC;
        /// Sending. Without this and `RECV`, both are meant.
        const SEND = sys::FI_SEND;
        /// Receiving.
        const RECV = sys::FI_RECV;
        /// Starting reads. Without this and the next three, all four are meant.
        const READ = sys::FI_READ;
        /// Starting writes.
        const WRITE = sys::FI_WRITE;
        /// Being read by peers.
        const REMOTE_READ = sys::FI_REMOTE_READ;
        /// Being written by peers.
        const REMOTE_WRITE = sys::FI_REMOTE_WRITE;
        /// Receives that match only one peer.
        const DIRECTED_RECV = sys::FI_DIRECTED_RECV;
        /// Completions that name the sender.
        const SOURCE = sys::FI_SOURCE;
        /// Sending to a chosen receive context of a scalable endpoint.
        const NAMED_RX_CTX = sys::FI_NAMED_RX_CTX;
        /// Counting the accesses of peers.
        const RMA_EVENT = sys::FI_RMA_EVENT;
        /// Reaching peers on this host.
        const LOCAL_COMM = sys::FI_LOCAL_COMM;
        /// Reaching peers on other hosts.
        const REMOTE_COMM = sys::FI_REMOTE_COMM;
        /// With `SOURCE`, a sender that is not in the address vector is inserted as its message completes.
        const SOURCE_ERR = sys::FI_SOURCE_ERR;
        /// Lets the provider pack the messages of [`crate::Endpoint::recv_many`], which works without it too.
        const MULTI_RECV = sys::FI_MULTI_RECV;
        /// Operations with [`Flags::FENCE`].
        const FENCE = sys::FI_FENCE;
        /// Buffers in the memory of a [`crate::Device`].
        const HMEM = sys::FI_HMEM;
    }

    /// How one operation differs from the endpoint's others. A completion level replaces the hints' [`SendLevel`].
    ///
    /// ```
    #[doc = loopback!()]
    /// let region = endpoint.region(8, Access::REMOTE)?;
    /// let remote = endpoint.remote(me, region.key())?.flags(Flags::DELIVERY_COMPLETE);
    /// endpoint.write(&remote, 0, endpoint.buffer_from(b"arrived")?, ())?;
    /// endpoint.next_completion()?;
    /// # Ok::<(), Error>(())
    /// ```
    #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
    pub struct Flags: u64 {
        /// Another operation follows at once. The provider may hold this one until one comes without the flag.
        const MORE = sys::FI_MORE;
        /// Starts only when earlier operations with the peer have completed. It needs [`Caps::FENCE`].
        const FENCE = sys::FI_FENCE;
        /// Completes at [`SendLevel::Injected`].
        const INJECT_COMPLETE = sys::FI_INJECT_COMPLETE;
        /// Completes at [`SendLevel::Transmitted`].
        const TRANSMIT_COMPLETE = sys::FI_TRANSMIT_COMPLETE;
        /// Completes at [`SendLevel::Delivered`].
        const DELIVERY_COMPLETE = sys::FI_DELIVERY_COMPLETE;
    }

    /// Kinds of operation: what memory is registered for, or what a counter counts.
    ///
    /// ```
    #[doc = loopback!()]
    /// let read_only = endpoint.region(4096, Access::REMOTE_READ)?;
    /// # Ok::<(), Error>(())
    /// ```
    #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
    pub struct Access: u64 {
        /// Sends, which read the memory.
        const SEND = sys::FI_SEND;
        /// Receives, which write it.
        const RECV = sys::FI_RECV;
        /// Our reads of a peer, which write it.
        const READ = sys::FI_READ;
        /// Our writes to a peer, which read it.
        const WRITE = sys::FI_WRITE;
        /// Reads by peers.
        const REMOTE_READ = sys::FI_REMOTE_READ;
        /// Writes by peers.
        const REMOTE_WRITE = sys::FI_REMOTE_WRITE;
    }

    /// What a provider demands of operations. This crate meets all of these itself.
    ///
    /// ```
    /// use ofi_safe::{Hints, Mode};
    ///
    /// let info = Hints::new().provider("tcp").source("127.0.0.1").modes(Mode::all() - Mode::MSG_PREFIX).first()?;
    /// assert!(!info.mode().contains(Mode::MSG_PREFIX));
    /// # Ok::<(), ofi_safe::Error>(())
    /// ```
    #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
    pub struct Mode: u64 {
        /// Each operation lends the provider 32 bytes.
        const CONTEXT = sys::FI_CONTEXT;
        /// Each operation lends the provider 64 bytes.
        const CONTEXT2 = sys::FI_CONTEXT2;
        /// Messages have room for the provider's header in front of them.
        const MSG_PREFIX = sys::FI_MSG_PREFIX;
        /// I/O vectors outlive the call.
        const ASYNC_IOV = sys::FI_ASYNC_IOV;
        /// A peer's write with data uses up a posted receive, which completes as [`crate::Kind::RemoteWrite`].
        const RX_CQ_DATA = sys::FI_RX_CQ_DATA;
        /// Completions do not say what kind of operation they belong to.
        const NOTIFY_FLAGS_ONLY = sys::FI_NOTIFY_FLAGS_ONLY;
        /// Only endpoints with equal capabilities share a queue or a counter. Those of one domain are equal.
        const RESTRICTED_COMP = sys::FI_RESTRICTED_COMP;
    }

    /// What a provider demands of registered memory. This crate meets all of these itself.
    ///
    /// ```
    /// use ofi_safe::{Hints, MrMode};
    ///
    /// let info = Hints::new().provider("tcp").source("127.0.0.1").mr_modes(MrMode::empty()).first()?;
    /// assert!(info.mr_mode().is_empty());
    /// # Ok::<(), ofi_safe::Error>(())
    /// ```
    #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
    pub struct MrMode: i32 {
        /// Local buffers are registered too.
        const LOCAL = sys::FI_MR_LOCAL;
        /// Keys are byte strings that the peer maps.
        const RAW = sys::FI_MR_RAW;
        /// Peers give virtual addresses, not offsets.
        const VIRT_ADDR = sys::FI_MR_VIRT_ADDR;
        /// Registered addresses are backed by memory.
        const ALLOCATED = sys::FI_MR_ALLOCATED;
        /// The provider chooses the keys.
        const PROV_KEY = sys::FI_MR_PROV_KEY;
        /// The provider is told when the pages of a region change.
        const MMU_NOTIFY = sys::FI_MR_MMU_NOTIFY;
        /// A region that has a counter says so when it is registered.
        const RMA_EVENT = sys::FI_MR_RMA_EVENT;
        /// Regions belong to one endpoint.
        const ENDPOINT = sys::FI_MR_ENDPOINT;
        /// Device memory is registered.
        const HMEM = sys::FI_MR_HMEM;
        /// Memory for collectives is registered. This crate starts none.
        const COLLECTIVE = sys::FI_MR_COLLECTIVE;
    }

    /// Which operations to one peer keep their order. `SAW` is "a send after a write", and so on.
    ///
    /// ```
    /// use ofi_safe::{Hints, Order};
    ///
    /// let info = Hints::new().provider("tcp").source("127.0.0.1").order(Order::SAS).first()?;
    /// assert!(info.order().contains(Order::SAS));
    /// # Ok::<(), ofi_safe::Error>(())
    /// ```
    #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
    pub struct Order: u64 {
        /// Read after read.
        const RAR = sys::FI_ORDER_RAR;
        /// Read after write.
        const RAW = sys::FI_ORDER_RAW;
        /// Read after send.
        const RAS = sys::FI_ORDER_RAS;
        /// Write after read.
        const WAR = sys::FI_ORDER_WAR;
        /// Write after write.
        const WAW = sys::FI_ORDER_WAW;
        /// Write after send.
        const WAS = sys::FI_ORDER_WAS;
        /// Send after read.
        const SAR = sys::FI_ORDER_SAR;
        /// Send after write.
        const SAW = sys::FI_ORDER_SAW;
        /// Send after send.
        const SAS = sys::FI_ORDER_SAS;
    }
}

impl Access {
    /// All that this process does itself, and nothing by peers.
    pub const LOCAL: Self = Self::all().difference(Self::REMOTE);
    /// Reads and writes by peers.
    pub const REMOTE: Self = Self::REMOTE_READ.union(Self::REMOTE_WRITE);
}

/// The service of an endpoint.
///
/// ```
/// use ofi_safe::{EndpointType, Hints};
///
/// let info = Hints::new().provider("udp").source("127.0.0.1").endpoint_type(EndpointType::Datagram).first()?;
/// assert_eq!(info.endpoint_type(), Some(EndpointType::Datagram));
/// # Ok::<(), ofi_safe::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[repr(u32)]
#[non_exhaustive]
pub enum EndpointType {
    /// Reliable, to any number of peers.
    #[doc(alias = "FI_EP_RDM")]
    Reliable = sys::FI_EP_RDM,
    /// Unreliable, to any number of peers.
    #[doc(alias = "FI_EP_DGRAM")]
    Datagram = sys::FI_EP_DGRAM,
    /// Reliable, to one peer. [`crate::Domain::connect`] and [`crate::Domain::listen`] open these.
    #[doc(alias = "FI_EP_MSG")]
    Connected = sys::FI_EP_MSG,
}

/// Who keeps threads apart. The API is sound either way; only the place of the lock changes.
///
/// ```
/// use ofi_safe::{Hints, Threading};
///
/// let info = Hints::new().provider("tcp").source("127.0.0.1").threading(Threading::Safe).first()?;
/// assert_eq!(info.threading(), Threading::Safe);
/// # Ok::<(), ofi_safe::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[repr(u32)]
#[non_exhaustive]
pub enum Threading {
    /// The provider does. This crate takes no lock to post or to poll.
    Safe = sys::FI_THREAD_SAFE,
    /// This crate does, with one lock for each domain. See also [`crate::Fabric::domain_unlocked`].
    Domain = sys::FI_THREAD_DOMAIN,
}

/// What moves operations along.
///
/// ```
/// use ofi_safe::{Hints, Progress};
///
/// let info = Hints::new().provider("tcp").source("127.0.0.1").progress(Progress::Manual).first()?;
/// assert_eq!(info.progress(), Progress::Manual);
/// # Ok::<(), ofi_safe::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[repr(u32)]
#[non_exhaustive]
pub enum Progress {
    /// The NIC, or a thread of the provider. `sockets` never matches this, since its thread races with closing.
    Automatic = sys::FI_PROGRESS_AUTO,
    /// Polling, at both ends, even for RMA.
    Manual = sys::FI_PROGRESS_MANUAL,
}

/// How far a send or a write has come when it completes.
///
/// ```
/// use ofi_safe::{Hints, SendLevel};
///
/// Hints::new().provider("tcp").source("127.0.0.1").send_level(SendLevel::Delivered).first()?;
/// # Ok::<(), ofi_safe::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[repr(u64)]
#[non_exhaustive]
pub enum SendLevel {
    /// The buffer is free again.
    #[doc(alias = "FI_INJECT_COMPLETE")]
    Injected = sys::FI_INJECT_COMPLETE,
    /// The data no longer depends on this host or the network.
    #[doc(alias = "FI_TRANSMIT_COMPLETE")]
    Transmitted = sys::FI_TRANSMIT_COMPLETE,
    /// The peer can see the data.
    #[doc(alias = "FI_DELIVERY_COMPLETE")]
    Delivered = sys::FI_DELIVERY_COMPLETE,
}

/// What an operation was.
///
/// ```
#[doc = loopback!()]
/// endpoint.recv(Filter::any(), endpoint.buffer(8)?, ())?;
/// endpoint.inject(me, b"hello")?;
/// assert_eq!(endpoint.next_completion()?.kind, Kind::Receive);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// A send.
    Send,
    /// A receive.
    Receive,
    /// A read of a peer's memory.
    Read,
    /// A write to a peer's memory.
    Write,
    /// An atomic operation.
    Atomic,
    /// A receive that a peer's write with data has used up, under [`crate::Mode::RX_CQ_DATA`]. Its buffer is empty.
    RemoteWrite,
    /// A receive for many messages, each of which has had its [`crate::Event::Message`].
    MultiReceive,
}
