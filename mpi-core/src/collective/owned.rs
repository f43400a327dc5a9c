//! The non-blocking and the persistent form of each collective. Both take a vector, and make one for the result.

use mpi_base::Result;
use mpi_chapters::collective::Collective;

use super::form::Form;
use super::parts::Parts;
use super::reduction::Operation;
use crate::call::RustCall;
use crate::communicator::Communicator;
use crate::data::message::Message;
use crate::rank::Root;
use crate::request::flight::Fate;
use crate::request::pending::Pending;
use crate::request::persistent::{Persistent, Vectors};
use crate::status::Status;

/// Makes both methods of each collective, within an `impl<'job>`. A line has their names and aliases, and the arguments
/// that follow the data.
macro_rules! owned_forms {
    ($($(#[doc = $doc:literal])* $blocking:ident, $start:ident [$($started:literal)*], $plan:ident [$($planned:literal)*]
        $(<$parts:lifetime>)? ($($name:ident: $type:ty),*) => $form:expr;)*) => {$(
        #[doc = concat!("Starts a [`", stringify!($blocking), "`](Self::", stringify!($blocking), "), which gives its result.")]
        $(#[doc = $doc])*
        $(#[doc(alias = $started)])*
        #[track_caller]
        pub fn $start<$($parts,)? T: Message>(&self, data: Vec<T>, $($name: $type),*) -> Result<Pending<'job, Vec<T>>> {
            self.launch(stringify!($start), $form, data)
        }

        #[doc = concat!("Plans a [`", stringify!($blocking), "`](Self::", stringify!($blocking), "). All ranks call it.")]
        $(#[doc = $doc])*
        $(#[doc(alias = $planned)])*
        #[track_caller]
        pub fn $plan<$($parts,)? T: Message>(&self, data: Vec<T>, $($name: $type),*) -> Result<Persistent<'job, T>> {
            self.arrange(stringify!($plan), $form, data)
        }
    )*};
}
pub(crate) use owned_forms;

/// # Collectives that do not block
///
/// Where only the root has a result, the others get an empty one.
impl<'job> Communicator<'job> {
    /// Starts a [`barrier`](Self::barrier).
    #[doc(alias = "MPI_Ibarrier")]
    #[track_caller]
    pub fn start_barrier(&self) -> Result<Pending<'job, ()>> {
        let request = self.collectively("start_barrier", || self.inner.start(Collective::Barrier))?;
        Ok(Pending::plain(request, Fate::Collective, RustCall::here("start_barrier")))
    }

    /// Plans a [`barrier`](Self::barrier), which has no data. All ranks call it.
    #[doc(alias = "MPI_Barrier_init")]
    #[track_caller]
    pub fn plan_barrier(&self) -> Result<Persistent<'job, u8>> {
        let plan = self.collectively("plan_barrier", || self.inner.plan(Collective::Barrier))?;
        let status = Status { source: self.rank(), tag: 0, count: 0 };
        Ok(Persistent::new(plan, Vectors::reading(Vec::new()), Fate::Collective, Some(status), false))
    }

    owned_forms! {
        /// Each rank gives a vector of the root's length.
        broadcast, start_broadcast ["MPI_Ibcast"], plan_broadcast ["MPI_Bcast_init"]
            (root: impl Into<Root>) => Form::Broadcast(root.into());
        gather, start_gather ["MPI_Igather"], plan_gather ["MPI_Gather_init"]
            (root: impl Into<Root>) => Form::Gather(root.into(), None);
        gather_varying, start_gather_varying ["MPI_Igatherv"], plan_gather_varying ["MPI_Gatherv_init"]
            <'a> (parts: impl Into<Parts<'a, T>>, root: impl Into<Root>) => Form::Gather(root.into(), Some(parts.into()));
        /// This rank gets `count` items.
        scatter, start_scatter ["MPI_Iscatter"], plan_scatter ["MPI_Scatter_init"]
            (count: usize, root: impl Into<Root>) => Form::Scatter(root.into(), None, count);
        /// This rank gets `count` items.
        scatter_varying, start_scatter_varying ["MPI_Iscatterv"], plan_scatter_varying ["MPI_Scatterv_init"]
            <'a> (parts: impl Into<Parts<'a, T>>, count: usize, root: impl Into<Root>)
            => Form::Scatter(root.into(), Some(parts.into()), count);
        all_gather, start_all_gather ["MPI_Iallgather"], plan_all_gather ["MPI_Allgather_init"]
            () => Form::AllGather(None);
        all_gather_varying, start_all_gather_varying ["MPI_Iallgatherv"], plan_all_gather_varying ["MPI_Allgatherv_init"]
            <'a> (parts: impl Into<Parts<'a, T>>) => Form::AllGather(Some(parts.into()));
        all_to_all, start_all_to_all ["MPI_Ialltoall"], plan_all_to_all ["MPI_Alltoall_init"]
            () => Form::AllToAll(None);
        all_to_all_varying, start_all_to_all_varying ["MPI_Ialltoallv" "MPI_Ialltoallw"],
            plan_all_to_all_varying ["MPI_Alltoallv_init" "MPI_Alltoallw_init"]
            <'a> (sent: impl Into<Parts<'a, T>>, received: impl Into<Parts<'a, T>>)
            => Form::AllToAll(Some([sent.into(), received.into()]));
        reduce, start_reduce ["MPI_Ireduce"], plan_reduce ["MPI_Reduce_init"]
            (operation: impl Into<Operation<'static, T>>, root: impl Into<Root>) => Form::Reduce(root.into(), operation.into());
        all_reduce, start_all_reduce ["MPI_Iallreduce"], plan_all_reduce ["MPI_Allreduce_init"]
            (operation: impl Into<Operation<'static, T>>) => Form::AllReduce(operation.into());
        reduce_scatter, start_reduce_scatter ["MPI_Ireduce_scatter_block"], plan_reduce_scatter ["MPI_Reduce_scatter_block_init"]
            (operation: impl Into<Operation<'static, T>>) => Form::ReduceScatter(None, operation.into());
        reduce_scatter_varying, start_reduce_scatter_varying ["MPI_Ireduce_scatter"],
            plan_reduce_scatter_varying ["MPI_Reduce_scatter_init"]
            (counts: &[usize], operation: impl Into<Operation<'static, T>>) => Form::ReduceScatter(Some(counts), operation.into());
        scan, start_scan ["MPI_Iscan"], plan_scan ["MPI_Scan_init"]
            (operation: impl Into<Operation<'static, T>>) => Form::Scan(true, operation.into());
        /// The first rank gets zeros.
        exclusive_scan, start_exclusive_scan ["MPI_Iexscan"], plan_exclusive_scan ["MPI_Exscan_init"]
            (operation: impl Into<Operation<'static, T>>) => Form::Scan(false, operation.into());
    }
}
