//! Slices of any type on chosen NUMA nodes.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::{fmt, panic, slice, thread};

use super::{BoundMemory, MemoryPolicy, Target};
use crate::{CpuSet, Error, NodeSet, Result, TopologyView};

/// No page of Linux is smaller, so every mapping is aligned to this.
const PAGE: usize = 4096;

/// A `Box<[T]>` whose pages lie on chosen NUMA nodes.
///
/// ```
/// use hwloc_safe::{MemoryPolicy, Topology};
///
/// let topology = Topology::load()?;
/// let near = topology.nodes_near(&topology.last_cpu()?);
/// if topology.support().allocation {
///     let squares = topology.allocate_with(1000, &near, MemoryPolicy::Bind, |i| (i * i) as f64)?;
///     assert_eq!(squares[12], 144.0);
/// }
/// # Ok::<(), hwloc_safe::Error>(())
/// ```
///
/// It cannot outlive the topology, which frees it:
///
/// ```compile_fail,E0505
/// let topology = hwloc_safe::Topology::load().unwrap();
/// let buffer = topology.allocate_with(1, &topology.nodeset(), hwloc_safe::MemoryPolicy::Bind, |_| 0);
/// drop(topology);
/// ```
///
/// It passes to another thread only if its elements can:
///
/// ```compile_fail,E0277
/// fn send(_: impl Send) {}
/// fn check(buffer: hwloc_safe::NumaBuffer<'_, std::rc::Rc<u8>>) {
///     send(buffer);
/// }
/// ```
pub struct NumaBuffer<'t, T> {
    /// Aligned, with room for the length that was asked for. The first `len` elements are initialised.
    start: NonNull<T>,
    len: usize,
    /// There is none if the elements take no bytes.
    _memory: Option<BoundMemory<'t>>,
    elements: PhantomData<T>,
}

// SAFETY: it owns its elements as a `Box<[T]>` does.
unsafe impl<T: Send> Send for NumaBuffer<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for NumaBuffer<'_, T> {}

impl TopologyView {
    /// Allocates `len` elements on `nodes`, and makes each by calling `init` with its index.
    pub fn allocate_with<T>(
        &self,
        len: usize,
        nodes: &NodeSet,
        policy: MemoryPolicy,
        mut init: impl FnMut(usize) -> T,
    ) -> Result<NumaBuffer<'_, T>> {
        let mut buffer = self.reserve::<T>(len, nodes, policy)?;
        for index in 0..len {
            // SAFETY: there is room for `len`. If `init` panics, the buffer drops those that it has counted.
            unsafe { buffer.start.add(index).write(init(index)) };
            buffer.len += 1;
        }
        Ok(buffer)
    }

    /// Allocates `len` elements in parts of `len.div_ceil(workers.len())`. A thread that is bound to each set of
    /// `workers` makes that part, so its pages lie next to those CPUs. [`distribute`](Self::distribute) gives the sets.
    ///
    /// If a thread fails or panics, the memory is freed but the elements that were made are not dropped.
    pub fn allocate_spread<T: Send>(
        &self,
        len: usize,
        workers: &[CpuSet],
        init: impl Fn(usize) -> T + Sync,
    ) -> Result<NumaBuffer<'_, T>> {
        if workers.is_empty() {
            return Err(Error::Argument(
                "cannot spread a buffer over no workers: give at least one set of CPUs".into(),
            ));
        }
        let mut buffer = self.reserve::<T>(len, &self.nodeset(), MemoryPolicy::FirstTouch)?;
        // SAFETY: there is room for `len`, and nothing else refers to it.
        let room = unsafe { slice::from_raw_parts_mut(buffer.start.cast::<MaybeUninit<T>>().as_ptr(), len) };
        let size = len.div_ceil(workers.len()).max(1);
        let fill = |first: usize, part: &mut [MaybeUninit<T>], cpus| {
            self.bind_cpus(Target::Thread, cpus)?;
            for (offset, place) in part.iter_mut().enumerate() {
                place.write(init(first + offset));
            }
            Ok::<_, Error>(())
        };
        thread::scope(|scope| {
            let start = |(number, (part, cpus))| {
                thread::Builder::new().spawn_scoped(scope, move || fill(number * size, part, cpus))
            };
            let threads: Vec<_> = room.chunks_mut(size).zip(workers).enumerate().map(start).collect();
            threads.into_iter().try_for_each(|thread| {
                let thread = thread.map_err(|cause| Error::Call { call: "pthread_create", cause })?;
                thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
            })
        })?;
        buffer.len = len;
        Ok(buffer)
    }

    /// An empty buffer with room for `len` elements, none of whose pages is touched.
    fn reserve<T>(&self, len: usize, nodes: &NodeSet, policy: MemoryPolicy) -> Result<NumaBuffer<'_, T>> {
        let slack = align_of::<T>().saturating_sub(PAGE);
        let fits = |size: &usize| *size <= isize::MAX as usize - slack;
        let size = len.checked_mul(size_of::<T>()).filter(fits).ok_or_else(|| {
            Error::Argument(format!("{len} elements of {} bytes are more than an address space holds", size_of::<T>()))
        })?;
        let memory = (size > 0).then(|| self.allocate(size + slack, nodes, policy)).transpose()?;
        let start = memory.as_ref().map(BoundMemory::start).map_or(NonNull::dangling(), |start| {
            // SAFETY: the memory starts at a page, so the next aligned address is within the slack.
            unsafe { start.add(start.addr().get().wrapping_neg() % align_of::<T>()).cast() }
        });
        Ok(NumaBuffer { start, len: 0, _memory: memory, elements: PhantomData })
    }
}

impl<T> Deref for NumaBuffer<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: this value owns `len` initialised elements.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl<T> DerefMut for NumaBuffer<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as above, and `self` is borrowed exclusively.
        unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}

impl<T> Drop for NumaBuffer<'_, T> {
    fn drop(&mut self) {
        // SAFETY: the elements are initialised and not used again. Their memory is freed after this.
        unsafe { NonNull::slice_from_raw_parts(self.start, self.len).drop_in_place() }
    }
}

impl<T: fmt::Debug> fmt::Debug for NumaBuffer<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
