//! In the place of `portals`, without that feature.

use super::fault::Fault;
use super::wire::Wire;
use crate::left_out::left_out;

pub(super) fn is_configured() -> bool {
    false
}

pub(super) fn open(_forced: bool) -> Result<Box<dyn Wire>, Fault> {
    Err(Fault::new(None, left_out("portals")))
}
