//! Frames: a prefix of a fixed size, which tells the length of the payload behind it.
//!
//! Each protocol has its own prefix. Keel builds only for little-endian hosts, so one is sent as it lies in memory.

use zerocopy::{FromBytes, Immutable, IntoBytes};

/// What a frame begins with.
pub trait Prefix: FromBytes + IntoBytes + Immutable {
    /// `None` for a prefix that no Keel process sends.
    fn payload_len(&self) -> Option<usize>;
}

/// Why some bytes do not begin with a frame.
pub(crate) enum NoFrame {
    /// At least this many more bytes must come.
    Missing(usize),
    Garbled,
}

/// Takes the first frame off `bytes`.
#[inline]
pub(crate) fn take<'a, P: Prefix>(bytes: &mut &'a [u8]) -> Result<(P, &'a [u8]), NoFrame> {
    let (prefix, rest) = P::read_from_prefix(bytes).map_err(|_| NoFrame::Missing(size_of::<P>() - bytes.len()))?;
    let len = prefix.payload_len().ok_or(NoFrame::Garbled)?;
    let (payload, rest) = rest.split_at_checked(len).ok_or_else(|| NoFrame::Missing(len - rest.len()))?;
    *bytes = rest;
    Ok((prefix, payload))
}

/// A field is a frame whose prefix is just its length.
impl Prefix for u16 {
    fn payload_len(&self) -> Option<usize> {
        Some(usize::from(*self))
    }
}

/// Appends a field.
pub fn push_field(bytes: &mut Vec<u8>, field: &[u8]) {
    bytes.extend((field.len() as u16).as_bytes());
    bytes.extend(field);
}

/// Takes the first field off `bytes`.
pub fn take_field(bytes: &mut &[u8]) -> Option<Vec<u8>> {
    take::<u16>(bytes).ok().map(|(_, field)| field.to_vec())
}
