//! Atomic operations on a peer's memory.

use std::ffi::c_void;
use std::ptr;

use super::vectored::transmit_flags;
use crate::error::{at_most, check, ensure, posted};
use crate::{Access, Buffer, Caps, Endpoint, Failed, Kind, RemoteRegion, Result, role, sys};

mod sealed {
    pub trait Sealed: bytemuck::Pod {
        const DATATYPE: crate::sys::fi_datatype;
    }
}

/// A number that atomic operations work on: an integer of up to 64 bits, `f32` or `f64`.
///
/// ```
#[doc = loopback!()]
/// let buffer = endpoint.buffer_from(&1.5f64.to_ne_bytes())?;
/// assert!(buffer.values::<f64>().eq([1.5]));
/// # Ok::<(), Error>(())
/// ```
#[doc(alias = "fi_datatype")]
pub trait Element: sealed::Sealed {}

macro_rules! elements {
    ($($type:ty = $datatype:ident),*) => {$(
        impl sealed::Sealed for $type {
            const DATATYPE: sys::fi_datatype = sys::$datatype;
        }
        impl Element for $type {}
    )*};
}

elements!(i8 = FI_INT8, i16 = FI_INT16, i32 = FI_INT32, i64 = FI_INT64, f32 = FI_FLOAT);
elements!(u8 = FI_UINT8, u16 = FI_UINT16, u32 = FI_UINT32, u64 = FI_UINT64, f64 = FI_DOUBLE);

impl Buffer {
    /// The contents as numbers, such as the results of a fetching atomic operation.
    pub fn values<E: Element>(&self) -> impl ExactSizeIterator<Item = E> {
        self.chunks_exact(size_of::<E>()).map(bytemuck::pod_read_unaligned)
    }
}

/// How each element of the target combines with its operand.
///
/// ```
#[doc = loopback!()]
/// let region = endpoint.region(8, Access::REMOTE)?;
/// region.write(0, &40u64.to_ne_bytes())?;
/// let remote = endpoint.remote(me, region.key())?;
/// endpoint.fetch_atomic(AtomicOp::Sum, &remote, 0, &[2u64], endpoint.buffer(16)?, ())?;
/// assert!(endpoint.next_completion()?.buffer.values::<u64>().eq([40]));
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[doc(alias = "fi_op")]
#[repr(u32)]
#[non_exhaustive]
pub enum AtomicOp {
    /// The smaller.
    Min = sys::FI_MIN,
    /// The larger.
    Max = sys::FI_MAX,
    /// The sum.
    Sum = sys::FI_SUM,
    /// The product.
    Product = sys::FI_PROD,
    /// One if either is not zero.
    LogicalOr = sys::FI_LOR,
    /// One if neither is zero.
    LogicalAnd = sys::FI_LAND,
    /// One if exactly one is zero.
    LogicalXor = sys::FI_LXOR,
    /// `|`.
    BitOr = sys::FI_BOR,
    /// `&`.
    BitAnd = sys::FI_BAND,
    /// `^`.
    BitXor = sys::FI_BXOR,
    /// The target stays. Only for [`Endpoint::fetch_atomic`], where the operands give just the count.
    Read = sys::FI_ATOMIC_READ,
    /// The operand.
    Write = sys::FI_ATOMIC_WRITE,
}

/// When an element of the target is replaced by its operand: the comparand is on the left, the target on the right.
///
/// ```
#[doc = loopback!()]
/// let region = endpoint.region(4, Access::REMOTE)?;
/// let remote = endpoint.remote(me, region.key())?;
/// endpoint.compare_atomic(CompareOp::Equal, &remote, 0, &[(0u32, 1)], endpoint.buffer(12)?, ())?;
/// assert!(endpoint.next_completion()?.buffer.values::<u32>().eq([0]), "the lock was free, and is now ours");
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[repr(u32)]
#[non_exhaustive]
pub enum CompareOp {
    /// `==`.
    Equal = sys::FI_CSWAP,
    /// `!=`.
    NotEqual = sys::FI_CSWAP_NE,
    /// `<=`.
    LessOrEqual = sys::FI_CSWAP_LE,
    /// `<`.
    Less = sys::FI_CSWAP_LT,
    /// `>=`.
    GreaterOrEqual = sys::FI_CSWAP_GE,
    /// `>`.
    Greater = sys::FI_CSWAP_GT,
    /// Always, but only the bits that are set in the comparand.
    Masked = sys::FI_MSWAP,
}

/// The three native calls. The number is that of the arrays in the buffer: results, operands, comparands.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Update = 1,
    Fetch = 2,
    Compare = 3,
}

/// One operation, but for its values.
struct Plan<'a> {
    form: Form,
    op: sys::fi_op,
    target: &'a RemoteRegion,
    offset: usize,
    count: usize,
}

impl<T, R: role::Transmits> Endpoint<T, R> {
    /// Combines the elements at `offset` with `operands`. The buffer is work space of at least their size.
    #[doc(alias = "fi_atomic")]
    pub fn atomic<E: Element>(
        &mut self,
        op: AtomicOp,
        target: &RemoteRegion,
        offset: usize,
        operands: &[E],
        buffer: Buffer,
        token: T,
    ) -> Result<(), Failed<T>> {
        let plan = Plan { form: Form::Update, op: op as u32, target, offset, count: operands.len() };
        self.post_atomic(plan, operands.iter().copied(), buffer, token)
    }

    /// As [`Endpoint::atomic`], and the buffer comes back with the old elements. It needs twice the operands' size.
    #[doc(alias = "fi_fetch_atomic")]
    pub fn fetch_atomic<E: Element>(
        &mut self,
        op: AtomicOp,
        target: &RemoteRegion,
        offset: usize,
        operands: &[E],
        buffer: Buffer,
        token: T,
    ) -> Result<(), Failed<T>> {
        let plan = Plan { form: Form::Fetch, op: op as u32, target, offset, count: operands.len() };
        self.post_atomic(plan, operands.iter().copied(), buffer, token)
    }

    /// Compares and swaps, with one `(comparand, operand)` for each element. The buffer needs room for three elements
    /// a pair, and comes back with the old ones.
    #[doc(alias = "fi_compare_atomic")]
    pub fn compare_atomic<E: Element>(
        &mut self,
        op: CompareOp,
        target: &RemoteRegion,
        offset: usize,
        pairs: &[(E, E)],
        buffer: Buffer,
        token: T,
    ) -> Result<(), Failed<T>> {
        let plan = Plan { form: Form::Compare, op: op as u32, target, offset, count: pairs.len() };
        self.post_atomic(plan, pairs.iter().map(|pair| pair.1).chain(pairs.iter().map(|pair| pair.0)), buffer, token)
    }

    /// The most elements in one [`Endpoint::atomic`]. It is an error if the provider lacks the operation for `E`.
    #[doc(alias = "fi_atomicvalid")]
    pub fn atomic_limit<E: Element>(&mut self, op: AtomicOp) -> Result<usize> {
        self.limit::<E>(Form::Update, op as u32)
    }

    /// The same for [`Endpoint::fetch_atomic`].
    #[doc(alias = "fi_fetch_atomicvalid")]
    pub fn fetch_atomic_limit<E: Element>(&mut self, op: AtomicOp) -> Result<usize> {
        self.limit::<E>(Form::Fetch, op as u32)
    }

    /// The same for [`Endpoint::compare_atomic`].
    #[doc(alias = "fi_compare_atomicvalid")]
    pub fn compare_atomic_limit<E: Element>(&mut self, op: CompareOp) -> Result<usize> {
        self.limit::<E>(Form::Compare, op as u32)
    }

    fn limit<E: Element>(&mut self, form: Form, op: sys::fi_op) -> Result<usize> {
        self.port.require(Caps::ATOMIC)?;
        ensure(form != Form::Update || op != sys::FI_ATOMIC_READ, "AtomicOp::Read needs fetch_atomic")?;
        let (ep, mut count) = (self.as_raw(), 0);
        let _lock = self.domain().transfer_lock();
        // SAFETY: the endpoint has atomics, and the operation is one of this form's.
        unsafe {
            match form {
                Form::Update => check("fi_atomicvalid", sys::fi_atomicvalid(ep, E::DATATYPE, op, &mut count)),
                Form::Fetch => {
                    check("fi_fetch_atomicvalid", sys::fi_fetch_atomicvalid(ep, E::DATATYPE, op, &mut count))
                }
                Form::Compare => {
                    check("fi_compare_atomicvalid", sys::fi_compare_atomicvalid(ep, E::DATATYPE, op, &mut count))
                }
            }
        }?;
        Ok(count)
    }

    fn post_atomic<E: Element>(
        &mut self,
        plan: Plan<'_>,
        values: impl Iterator<Item = E>,
        buffer: Buffer,
        token: T,
    ) -> Result<(), Failed<T>> {
        let Plan { form, op, target, offset, count } = plan;
        // A target looks its routine up by type and operation, and does not check that there is one.
        let limit = self.limit::<E>(form, op);
        self.post_vectors(target.operation(Kind::Atomic, buffer, token), |port, ep, buffer, vectors, context| {
            ensure(buffer.is_plain(), "an atomic operation needs one buffer of host memory that it can write")?;
            at_most("the number of elements", count, limit?)?;
            ensure(count > 0, "an atomic operation needs at least one element")?;
            let size = count * size_of::<E>();
            let (peer, address) = target.target(port, Caps::ATOMIC, offset, size)?;
            ensure(address.is_multiple_of(size_of::<E>() as u64), "the target of an atomic operation is not aligned")?;
            at_most("the work space that the operation needs", size * form as usize, buffer.capacity())?;
            let access = if form == Form::Update { Access::WRITE } else { Access::WRITE | Access::READ };
            let (results, desc) = buffer.for_provider(port, access, 0)?;
            ensure(results.cast::<E>().is_aligned(), "the buffer of an atomic operation is not aligned")?;
            buffer.set_len(size)?;
            let (key, datatype) = (target.key, E::DATATYPE);
            // SAFETY: checked, and the buffer has room for each array of this form.
            unsafe {
                let operands: *mut c_void = results.byte_add(if form == Form::Update { 0 } else { size });
                values.enumerate().for_each(|(index, value)| ptr::write(operands.cast::<E>().add(index), value));
                let comparands = operands.byte_add(size);
                if !target.flags.is_empty() {
                    let flags = transmit_flags(port, target.flags)?;
                    let arrays = [operands, results, comparands].map(|addr| sys::fi_ioc { addr, count });
                    vectors.elements = (arrays, sys::fi_rma_ioc { addr: address, count, key });
                    vectors.descriptors[0] = desc;
                    let ([operands, results, comparands], rma_iov) = &mut vectors.elements;
                    let (desc, addr) = (vectors.descriptors.as_mut_ptr(), peer);
                    let (msg_iov, iov_count, rma_iov_count) = (&*operands, 1, 1);
                    let message = &sys::fi_msg_atomic {
                        msg_iov,
                        desc,
                        iov_count,
                        addr,
                        rma_iov,
                        rma_iov_count,
                        datatype,
                        op,
                        context,
                        data: 0,
                    };
                    return match form {
                        Form::Update => posted("fi_atomicmsg", sys::fi_atomicmsg(ep, message, flags)),
                        Form::Fetch => {
                            posted("fi_fetch_atomicmsg", sys::fi_fetch_atomicmsg(ep, message, results, desc, 1, flags))
                        }
                        Form::Compare => posted(
                            "fi_compare_atomicmsg",
                            sys::fi_compare_atomicmsg(ep, message, comparands, desc, 1, results, desc, 1, flags),
                        ),
                    };
                }
                match form {
                    Form::Update => posted(
                        "fi_atomic",
                        sys::fi_atomic(ep, operands, count, desc, peer, address, key, datatype, op, context),
                    ),
                    Form::Fetch => posted(
                        "fi_fetch_atomic",
                        sys::fi_fetch_atomic(
                            ep, operands, count, desc, results, desc, peer, address, key, datatype, op, context,
                        ),
                    ),
                    Form::Compare => posted(
                        "fi_compare_atomic",
                        sys::fi_compare_atomic(
                            ep, operands, count, desc, comparands, desc, results, desc, peer, address, key, datatype,
                            op, context,
                        ),
                    ),
                }
            }
        })
        .map(drop)
    }
}
