//! The copy of a rank's own part on a fast path, as where it is from and where it goes.

use mpi_memory::Contiguous;

/// A copy of this rank's own part, unless that is a mistake which the general path reports.
#[inline(always)]
pub(super) fn own_copy(from: Contiguous, to: Contiguous) -> Option<[Contiguous; 2]> {
    (from.len() <= to.len() && (from.address() != to.address() || from.len() == 0)).then_some([from, to])
}

/// As [`own_copy`], where either side may be missing since the part is in place.
#[inline(always)]
pub(super) fn copy_unless_in_place(
    from: impl Into<Option<Contiguous>>,
    to: impl Into<Option<Contiguous>>,
) -> Option<Option<[Contiguous; 2]>> {
    from.into().zip(to.into()).map_or(Some(None), |(from, to)| own_copy(from, to).map(Some))
}

/// Makes such a copy.
#[inline(always)]
pub(super) fn make_own_copy(own: Option<[Contiguous; 2]>) {
    if let Some([from, to]) = own {
        from.copy_to(to);
    }
}
