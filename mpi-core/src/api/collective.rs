//! Typed collectives. All ranks call each, in the same order and with slices of matching lengths.

use mpi_base::ensure;
use mpi_chapters::collective::{Blocks, Collective, Role};
use mpi_memory::{Buffer, Builtin, Reducer};

use super::element::{Element, basic, lend};
use super::{Communicator, nothing};
use crate::Result;

/// How a reduction combines the ranks' values. Integers wrap on overflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reduction {
    /// Their sum.
    Sum,
    /// Their product.
    Product,
    /// The least.
    Min,
    /// The greatest.
    Max,
    /// The bits that all have. Only for integers.
    BitAnd,
    /// The bits that any has. Only for integers.
    BitOr,
    /// The bits that an odd number have. Only for integers.
    BitXor,
}

impl Reduction {
    pub(super) fn builtin(self) -> Builtin {
        match self {
            Self::Sum => Builtin::Sum,
            Self::Product => Builtin::Product,
            Self::Min => Builtin::Min,
            Self::Max => Builtin::Max,
            Self::BitAnd => Builtin::BitAnd,
            Self::BitOr => Builtin::BitOr,
            Self::BitXor => Builtin::BitXor,
        }
    }

    fn on<T: Element>(self) -> Result<Reducer> {
        Reducer::builtin(self.builtin(), basic::<T>())
    }
}

pub(super) fn require_len(name: &str, len: usize, needed: usize) -> Result<()> {
    ensure!(len == needed, Count, "{name} has {len} elements, but must have {needed}");
    Ok(())
}

impl Communicator<'_> {
    fn role(&self, root: usize) -> Result<Role> {
        self.inner.role(root.try_into().unwrap_or(i32::MAX))
    }

    fn perform<T: Element>(
        &self,
        data: &[T],
        result: &mut [T],
        make: impl FnOnce(Buffer, Buffer) -> Collective,
    ) -> Result<()> {
        lend(data, result, |data, result| self.inner.run(make(data, result)))
    }

    /// Waits until all ranks have called it.
    #[doc(alias = "MPI_Barrier")]
    pub fn barrier(&self) -> Result<()> {
        self.inner.run(Collective::Barrier)
    }

    /// Gives every rank the root's data.
    #[doc(alias = "MPI_Bcast")]
    pub fn broadcast<T: Element>(&self, data: &mut [T], root: usize) -> Result<()> {
        let role = self.role(root)?;
        lend(nothing(), data, |_, data| self.inner.run(Collective::Broadcast { data, role }))
    }

    /// Combines the ranks' data, element by element, into the root's `result`. The others' is not used.
    #[doc(alias = "MPI_Reduce")]
    pub fn reduce<T: Element>(&self, data: &[T], result: &mut [T], reduction: Reduction, root: usize) -> Result<()> {
        let (role, reducer) = (self.role(root)?, reduction.on::<T>()?);
        if role.is_root {
            require_len("result", result.len(), data.len())?;
        }
        self.perform(data, result, |data, result| Collective::Reduce {
            send: Some(data),
            receive: role.is_root.then_some(result),
            reducer,
            role,
        })
    }

    /// Combines the ranks' data, element by element, into every rank's `result`.
    #[doc(alias = "MPI_Allreduce")]
    pub fn all_reduce<T: Element>(&self, data: &[T], result: &mut [T], reduction: Reduction) -> Result<()> {
        let reducer = require_len("result", result.len(), data.len()).and(reduction.on::<T>())?;
        self.perform(data, result, |data, receive| Collective::Allreduce { send: Some(data), receive, reducer })
    }

    /// As [`all_reduce`](Self::all_reduce), with the result in the place of the data.
    pub fn all_reduce_in_place<T: Element>(&self, data: &mut [T], reduction: Reduction) -> Result<()> {
        let reducer = reduction.on::<T>()?;
        self.perform(&[], data, |_, receive| Collective::Allreduce { send: None, receive, reducer })
    }

    /// Puts the ranks' data in a row in the root's `result`. The others' is not used.
    #[doc(alias = "MPI_Gather")]
    pub fn gather<T: Element>(&self, data: &[T], result: &mut [T], root: usize) -> Result<()> {
        let role = self.role(root)?;
        let blocks = self.blocks_at_root(role, ("result", result.len()), data.len())?;
        self.perform(data, result, |own, all| Collective::Gather {
            own: Some(own),
            blocks: blocks(all),
            even: true,
            role,
        })
    }

    /// Gives each rank its part of the root's `data`. The others' is not used.
    #[doc(alias = "MPI_Scatter")]
    pub fn scatter<T: Element>(&self, data: &[T], result: &mut [T], root: usize) -> Result<()> {
        let role = self.role(root)?;
        let blocks = self.blocks_at_root(role, ("data", data.len()), result.len())?;
        self.perform(data, result, |all, own| Collective::Scatter {
            own: Some(own),
            blocks: blocks(all),
            even: true,
            role,
        })
    }

    fn blocks_at_root(
        &self,
        role: Role,
        (name, len): (&str, usize),
        each: usize,
    ) -> Result<impl Fn(Buffer) -> Option<Blocks>> {
        let size = self.size();
        if role.is_root {
            require_len(name, len, each.saturating_mul(size))?;
        }
        Ok(move |all| role.is_root.then(|| Blocks::even(all, size)))
    }

    /// Puts the ranks' data in a row in every rank's `result`.
    #[doc(alias = "MPI_Allgather")]
    pub fn all_gather<T: Element>(&self, data: &[T], result: &mut [T]) -> Result<()> {
        require_len("result", result.len(), data.len().saturating_mul(self.size()))?;
        self.perform(data, result, |own, all| Collective::Allgather {
            send: Some(own),
            receive: Blocks::even(all, self.size()),
        })
    }

    /// Sends part i of `data` to rank i, and receives part i of `result` from it.
    #[doc(alias = "MPI_Alltoall")]
    pub fn all_to_all<T: Element>(&self, data: &[T], result: &mut [T]) -> Result<()> {
        let size = self.size();
        require_len("data", data.len(), data.len().next_multiple_of(size))?;
        require_len("result", result.len(), data.len())?;
        self.perform(data, result, |send, receive| Collective::Alltoall {
            send: Some(Blocks::even(send, size)),
            receive: Blocks::even(receive, size),
        })
    }
}
