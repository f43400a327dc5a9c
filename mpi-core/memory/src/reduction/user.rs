//! Calls a user's operation on packed data, in the layout that the user's datatype gives it.

use std::sync::Arc;

use mpi_base::Result;

use super::kernel::base_of;
use crate::buffer::{Buffer, Image};
use crate::datatype::Datatype;

/// Two arrays of a datatype, for a user's function to compute `inout[i] = input[i] op inout[i]`.
pub struct Operands<'a> {
    /// The left operands.
    pub input: *mut u8,
    /// The right operands, and then the results.
    pub inout: *mut u8,
    /// The number of values in each.
    pub count: usize,
    /// Their type.
    pub datatype: &'a Arc<Datatype>,
}

/// A user's operation.
pub type UserFn = Arc<dyn Fn(Operands<'_>) + Send + Sync>;

/// `out = left op right`, on buffers that are contiguous.
pub(super) fn apply(function: &UserFn, datatype: &Arc<Datatype>, operands: [&Buffer; 3]) -> Result<()> {
    let [left, right, out] = operands;
    let map = &datatype.map;
    let count = left.len().min(right.len()).min(out.len()).checked_div(map.size()).unwrap_or(0);
    if count == 0 {
        return Ok(());
    }
    if let Some(offset) = map.dense_offset() {
        let result = if out.is(left) { &Buffer::scratch(out.len())? } else { out };
        right.copy_to(result);
        let [input, inout] = [left, result].map(|buffer| base_of(buffer).wrapping_offset(offset.wrapping_neg()));
        function(Operands { input, inout, count, datatype });
        result.copy_to(out);
        return Ok(());
    }

    let (input, inout) = (Image::new(left, count, map)?, Image::new(right, count, map)?);
    function(Operands { input: input.origin(), inout: inout.origin(), count, datatype });
    inout.copy_to(out);
    Ok(())
}
