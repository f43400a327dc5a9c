//! Communicators whose ranks have neighbours, and the collectives among those.

pub(crate) mod cartesian;
pub(crate) mod graph;

use mpi_base::Result;
use mpi_chapters::topology::Topology;

use crate::collective::form::Form;
use crate::collective::owned::owned_forms;
use crate::collective::parts::Parts;
use crate::communicator::Communicator;
use crate::data::message::Message;
use crate::data::{Data, DataMut};
use crate::request::pending::Pending;
use crate::request::persistent::Persistent;
use cartesian::Cartesian;
use graph::Graph;

/// # Topologies
impl<'job> Communicator<'job> {
    /// The same communicator as a grid, if it has one of `N` dimensions. A duplicate of a grid does.
    #[doc(alias = "MPI_Topo_test", alias = "MPI_Cartdim_get")]
    pub fn as_cartesian<const N: usize>(&self) -> Option<Cartesian<'job, N>> {
        self.inner.grid().is_ok_and(|grid| grid.axes().len() == N).then(|| Cartesian(self.clone()))
    }

    /// The same communicator as a graph, if it has one.
    pub fn as_graph(&self) -> Option<Graph<'job>> {
        matches!(self.inner.topology()?, Topology::Graph(_) | Topology::Distributed(_)).then(|| Graph(self.clone()))
    }

    /// The rank that this process would have in a grid or a graph of so many nodes. Keel keeps the order of ranks.
    #[doc(alias = "MPI_Cart_map", alias = "MPI_Graph_map")]
    #[track_caller]
    pub fn rank_among(&self, nodes: usize) -> Result<Option<usize>> {
        crate::call::call("rank_among", || self.inner.rank_among(nodes))
    }
}

macro_rules! neighbor_collectives {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        /// # Collectives among neighbours
        ///
        /// All ranks call each. The part of a neighbour that is nobody stays as it is, or is zeros in a new vector.
        impl<'job, $($generics)*> $type {
            /// Sends `data` to each neighbour, and fills `result` with an equal part from each.
            #[doc(alias = "MPI_Neighbor_allgather")]
            #[track_caller]
            pub fn neighbor_all_gather<T: Message>(
                &self,
                data: &(impl Data<Item = T> + ?Sized),
                result: &mut (impl DataMut<Item = T> + ?Sized),
            ) -> Result<()> {
                self.perform("neighbor_all_gather", Form::NeighborAllGather(None), data, result)
            }

            /// The same, into `parts` of the result.
            #[doc(alias = "MPI_Neighbor_allgatherv")]
            #[track_caller]
            pub fn neighbor_all_gather_varying<'a, T: Message>(
                &self,
                data: &(impl Data<Item = T> + ?Sized),
                result: &mut (impl DataMut<Item = T> + ?Sized),
                parts: impl Into<Parts<'a, T>>,
            ) -> Result<()> {
                self.perform("neighbor_all_gather_varying", Form::NeighborAllGather(Some(parts.into())), data, result)
            }

            /// As [`neighbor_all_gather`](Self::neighbor_all_gather), where `data` has a part for each neighbour.
            #[doc(alias = "MPI_Neighbor_alltoall")]
            #[track_caller]
            pub fn neighbor_all_to_all<T: Message>(
                &self,
                data: &(impl Data<Item = T> + ?Sized),
                result: &mut (impl DataMut<Item = T> + ?Sized),
            ) -> Result<()> {
                self.perform("neighbor_all_to_all", Form::NeighborAllToAll(None), data, result)
            }

            /// The same, with any parts.
            #[doc(alias = "MPI_Neighbor_alltoallv", alias = "MPI_Neighbor_alltoallw")]
            #[track_caller]
            pub fn neighbor_all_to_all_varying<'a, T: Message>(
                &self,
                data: &(impl Data<Item = T> + ?Sized),
                sent: impl Into<Parts<'a, T>>,
                result: &mut (impl DataMut<Item = T> + ?Sized),
                received: impl Into<Parts<'a, T>>,
            ) -> Result<()> {
                let form = Form::NeighborAllToAll(Some([sent.into(), received.into()]));
                self.perform("neighbor_all_to_all_varying", form, data, result)
            }

            owned_forms! {
                neighbor_all_gather, start_neighbor_all_gather ["MPI_Ineighbor_allgather"],
                    plan_neighbor_all_gather ["MPI_Neighbor_allgather_init"]
                    () => Form::NeighborAllGather(None);
                neighbor_all_gather_varying, start_neighbor_all_gather_varying ["MPI_Ineighbor_allgatherv"],
                    plan_neighbor_all_gather_varying ["MPI_Neighbor_allgatherv_init"]
                    <'a> (parts: impl Into<Parts<'a, T>>) => Form::NeighborAllGather(Some(parts.into()));
                neighbor_all_to_all, start_neighbor_all_to_all ["MPI_Ineighbor_alltoall"],
                    plan_neighbor_all_to_all ["MPI_Neighbor_alltoall_init"]
                    () => Form::NeighborAllToAll(None);
                neighbor_all_to_all_varying,
                    start_neighbor_all_to_all_varying ["MPI_Ineighbor_alltoallv" "MPI_Ineighbor_alltoallw"],
                    plan_neighbor_all_to_all_varying ["MPI_Neighbor_alltoallv_init" "MPI_Neighbor_alltoallw_init"]
                    <'a> (sent: impl Into<Parts<'a, T>>, received: impl Into<Parts<'a, T>>)
                    => Form::NeighborAllToAll(Some([sent.into(), received.into()]));
            }
        }

        impl<'job, $($generics)*> std::ops::Deref for $type {
            type Target = Communicator<'job>;

            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }
    )*};
}

neighbor_collectives!([const N: usize] Cartesian<'job, N>, [] Graph<'job>);
