//! Calls a user's operation on packed data, in the layout that the user's datatype gives it.

#![allow(unsafe_code)]

use std::sync::Arc;

use mpi_base::{Result, error};

use super::kernel::base_of;
use crate::buffer::Buffer;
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
    if let Some(offset) = map.layout.as_block().filter(|_| map.extent() == map.size() as isize) {
        let result = if out.is(left) { &Buffer::scratch(out.len())? } else { out };
        right.copy_to(result);
        let [input, inout] = [left, result].map(|buffer| base_of(buffer).wrapping_offset(offset.wrapping_neg()));
        function(Operands { input, inout, count, datatype });
        result.copy_to(out);
        return Ok(());
    }

    // A function may assign whole C structs, padding and all, so the memory spans the bounds as well as the data.
    let too_wide = || error!(NoMem, "{count} values of the datatype span more than memory can hold");
    let (low, high) = map.footprint(count).ok_or_else(too_wide)?;
    let end = map.distance(count as i64)?.saturating_add(map.lower_bound());
    let (low, high) = (low.min(map.lower_bound()) & !15, high.max(end));
    let unpack = |packed: &Buffer| -> Result<_> {
        let memory = Buffer::scratch(high.checked_sub(low).ok_or_else(too_wide)? as usize)?;
        let base = base_of(&memory).wrapping_offset(low.wrapping_neg());
        // SAFETY: the data of `count` values lies within `low..high`, and `memory` is returned beside its view.
        let view = unsafe { Buffer::typed(base, count, map) }?;
        packed.copy_to(&view);
        Ok((base, view, memory))
    };
    let ((input, _, _left_memory), (inout, result, _right_memory)) = (unpack(left)?, unpack(right)?);
    function(Operands { input, inout, count, datatype });
    result.copy_to(out);
    Ok(())
}
