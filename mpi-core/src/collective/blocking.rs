//! The collectives that block, on borrowed data.

use mpi_base::Result;
use mpi_chapters::collective::reworded;
use mpi_memory::{Buffer, Kernel};

use super::form::{Form, checksum};
use super::parts::Parts;
use super::reduction::Operation;
use crate::call::without_unwinding;
use crate::communicator::Communicator;
use crate::data::lend::{lend, lend_mut};
use crate::data::message::{Message, size_of_item};
use crate::data::{Data, DataMut};
use crate::rank::Root;

fn count<T: Message>(data: &(impl Data<Item = T> + ?Sized)) -> usize {
    lend(data, |bytes| Ok(bytes.len() / size_of_item::<T>())).unwrap_or(0)
}

/// # Collectives
///
/// All ranks call each, in the same order. Where they differ in a type, a count or a predefined operation, each rank that
/// would get wrong data gets an error instead.
impl Communicator<'_> {
    /// Waits until all ranks have called it.
    #[doc(alias = "MPI_Barrier")]
    #[track_caller]
    #[inline]
    pub fn barrier(&self) -> Result<()> {
        self.collectively("barrier", || without_unwinding(|| self.inner.barrier()))
    }

    /// Gives every rank the root's data.
    #[doc(alias = "MPI_Bcast")]
    #[track_caller]
    pub fn broadcast<T: Message>(
        &self,
        data: &mut (impl DataMut<Item = T> + ?Sized),
        root: impl Into<Root>,
    ) -> Result<()> {
        self.perform_in_place("broadcast", Form::Broadcast(root.into()), data)
    }

    /// Combines the ranks' data, item by item, into the root's `result`. The others' is not used.
    #[doc(alias = "MPI_Reduce")]
    #[track_caller]
    pub fn reduce<'f, T: Message>(
        &self,
        data: &(impl Data<Item = T> + ?Sized),
        result: &mut (impl DataMut<Item = T> + ?Sized),
        operation: impl Into<Operation<'f, T>>,
        root: impl Into<Root>,
    ) -> Result<()> {
        self.perform("reduce", Form::Reduce(root.into(), operation.into()), data, result)
    }

    /// With `None` nothing has happened.
    #[inline(always)]
    fn all_reduce_fast<T: Message>(
        &self,
        [data, result]: [&Buffer; 2],
        operation: &Operation<'_, T>,
    ) -> Option<Result<()>> {
        let (data, result) = (data.as_contiguous()?, result.as_contiguous().filter(|it| it.len() == data.len())?);
        let ((builtin, basic), checksum) =
            (operation.predefined()?, checksum::<T>(&self.inner, data.len() as u64, operation.number()));
        Some(self.inner.allreduce_fast(data, result, Kernel::find(builtin, basic)?, checksum)?.map_err(reworded))
    }

    #[inline(always)]
    fn all_reduce_bytes<T: Message>(
        &self,
        data: Option<Buffer>,
        result: Buffer,
        operation: Operation<'_, T>,
    ) -> Result<()> {
        #[inline(never)]
        fn in_full<T: Message>(
            comm: &Communicator<'_>,
            data: Option<Buffer>,
            result: Buffer,
            form: Form<'_, '_, T>,
        ) -> Result<()> {
            // SAFETY: it is dropped before the form is, and the caller has lent the buffers.
            comm.inner.run_verified(&unsafe { form.with(&comm.inner, data, result) }?)
        }
        match self.all_reduce_fast([data.as_ref().unwrap_or(&result), &result], &operation) {
            Some(done) => done,
            None => in_full(self, data, result, Form::AllReduce(operation)),
        }
    }

    /// Combines the ranks' data, item by item, into every rank's `result`.
    #[doc(alias = "MPI_Allreduce")]
    #[track_caller]
    #[inline]
    pub fn all_reduce<'f, T: Message>(
        &self,
        data: &(impl Data<Item = T> + ?Sized),
        result: &mut (impl DataMut<Item = T> + ?Sized),
        operation: impl Into<Operation<'f, T>>,
    ) -> Result<()> {
        let operation = operation.into();
        self.collectively("all_reduce", || {
            lend(data, |data| lend_mut(result, |result| self.all_reduce_bytes(Some(data), result, operation)))
        })
    }

    /// As [`all_reduce`](Self::all_reduce), with the result in the place of the data.
    #[track_caller]
    #[inline]
    pub fn all_reduce_in_place<'f, T: Message>(
        &self,
        data: &mut (impl DataMut<Item = T> + ?Sized),
        operation: impl Into<Operation<'f, T>>,
    ) -> Result<()> {
        let operation = operation.into();
        self.collectively("all_reduce_in_place", || lend_mut(data, |data| self.all_reduce_bytes(None, data, operation)))
    }

    /// Combines the ranks' data, and gives each rank its equal part of that.
    #[doc(alias = "MPI_Reduce_scatter_block")]
    #[track_caller]
    pub fn reduce_scatter<'f, T: Message>(
        &self,
        data: &(impl Data<Item = T> + ?Sized),
        result: &mut (impl DataMut<Item = T> + ?Sized),
        operation: impl Into<Operation<'f, T>>,
    ) -> Result<()> {
        self.perform("reduce_scatter", Form::ReduceScatter(None, operation.into()), data, result)
    }

    /// The same, with so many items for each rank.
    #[doc(alias = "MPI_Reduce_scatter")]
    #[track_caller]
    pub fn reduce_scatter_varying<'f, T: Message>(
        &self,
        data: &(impl Data<Item = T> + ?Sized),
        result: &mut (impl DataMut<Item = T> + ?Sized),
        counts: &[usize],
        operation: impl Into<Operation<'f, T>>,
    ) -> Result<()> {
        self.perform("reduce_scatter_varying", Form::ReduceScatter(Some(counts), operation.into()), data, result)
    }

    /// Combines the data of the ranks up to this one.
    #[doc(alias = "MPI_Scan")]
    #[track_caller]
    pub fn scan<'f, T: Message>(
        &self,
        data: &(impl Data<Item = T> + ?Sized),
        result: &mut (impl DataMut<Item = T> + ?Sized),
        operation: impl Into<Operation<'f, T>>,
    ) -> Result<()> {
        self.perform("scan", Form::Scan(true, operation.into()), data, result)
    }

    /// Combines the data of the ranks below this one. The first rank's `result` stays as it is.
    #[doc(alias = "MPI_Exscan")]
    #[track_caller]
    pub fn exclusive_scan<'f, T: Message>(
        &self,
        data: &(impl Data<Item = T> + ?Sized),
        result: &mut (impl DataMut<Item = T> + ?Sized),
        operation: impl Into<Operation<'f, T>>,
    ) -> Result<()> {
        self.perform("exclusive_scan", Form::Scan(false, operation.into()), data, result)
    }

    /// Puts the ranks' data in a row in the root's `result`. The others' is not used.
    #[doc(alias = "MPI_Gather")]
    #[track_caller]
    pub fn gather<T: Message>(
        &self,
        data: &(impl Data<Item = T> + ?Sized),
        result: &mut (impl DataMut<Item = T> + ?Sized),
        root: impl Into<Root>,
    ) -> Result<()> {
        self.perform("gather", Form::Gather(root.into(), None), data, result)
    }

    /// The same, into the root's `parts` of its result. [`gather_vec`](Self::gather_vec) works those out.
    #[doc(alias = "MPI_Gatherv")]
    #[track_caller]
    pub fn gather_varying<'a, T: Message>(
        &self,
        data: &(impl Data<Item = T> + ?Sized),
        result: &mut (impl DataMut<Item = T> + ?Sized),
        parts: impl Into<Parts<'a, T>>,
        root: impl Into<Root>,
    ) -> Result<()> {
        self.perform("gather_varying", Form::Gather(root.into(), Some(parts.into())), data, result)
    }

    /// Gives each rank its equal part of the root's `data`. The others' is not used.
    #[doc(alias = "MPI_Scatter")]
    #[track_caller]
    pub fn scatter<T: Message>(
        &self,
        data: &(impl Data<Item = T> + ?Sized),
        result: &mut (impl DataMut<Item = T> + ?Sized),
        root: impl Into<Root>,
    ) -> Result<()> {
        self.perform("scatter", Form::Scatter(root.into(), None, count(result)), data, result)
    }

    /// The same, from the root's `parts` of its data.
    #[doc(alias = "MPI_Scatterv")]
    #[track_caller]
    pub fn scatter_varying<'a, T: Message>(
        &self,
        data: &(impl Data<Item = T> + ?Sized),
        parts: impl Into<Parts<'a, T>>,
        result: &mut (impl DataMut<Item = T> + ?Sized),
        root: impl Into<Root>,
    ) -> Result<()> {
        self.perform("scatter_varying", Form::Scatter(root.into(), Some(parts.into()), count(result)), data, result)
    }

    /// Puts the ranks' data in a row in every rank's `result`.
    #[doc(alias = "MPI_Allgather")]
    #[track_caller]
    pub fn all_gather<T: Message>(
        &self,
        data: &(impl Data<Item = T> + ?Sized),
        result: &mut (impl DataMut<Item = T> + ?Sized),
    ) -> Result<()> {
        self.perform("all_gather", Form::AllGather(None), data, result)
    }

    /// The same, into `parts` of the result. [`all_gather_vec`](Self::all_gather_vec) works those out.
    #[doc(alias = "MPI_Allgatherv")]
    #[track_caller]
    pub fn all_gather_varying<'a, T: Message>(
        &self,
        data: &(impl Data<Item = T> + ?Sized),
        result: &mut (impl DataMut<Item = T> + ?Sized),
        parts: impl Into<Parts<'a, T>>,
    ) -> Result<()> {
        self.perform("all_gather_varying", Form::AllGather(Some(parts.into())), data, result)
    }

    /// Sends part i of `data` to rank i, and receives part i of `result` from it. All parts are equal.
    #[doc(alias = "MPI_Alltoall")]
    #[track_caller]
    pub fn all_to_all<T: Message>(
        &self,
        data: &(impl Data<Item = T> + ?Sized),
        result: &mut (impl DataMut<Item = T> + ?Sized),
    ) -> Result<()> {
        self.perform("all_to_all", Form::AllToAll(None), data, result)
    }

    /// The same, with any parts. [`exchange`](Self::exchange) works those out.
    #[doc(alias = "MPI_Alltoallv", alias = "MPI_Alltoallw")]
    #[track_caller]
    pub fn all_to_all_varying<'a, T: Message>(
        &self,
        data: &(impl Data<Item = T> + ?Sized),
        sent: impl Into<Parts<'a, T>>,
        result: &mut (impl DataMut<Item = T> + ?Sized),
        received: impl Into<Parts<'a, T>>,
    ) -> Result<()> {
        self.perform("all_to_all_varying", Form::AllToAll(Some([sent.into(), received.into()])), data, result)
    }
}
