//! What goes before each packet on a network. It holds the length of its frame, so frames can follow one another.

use mpi_base::peer::Peer;

use crate::transport::Header;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Prefix {
    pub sender: Peer,
    /// The number of the frame among those from this sender; `None` for a frame that only returns credit.
    pub sequence: Option<u32>,
    /// Whether the next frame has more of the same packet.
    pub continued: bool,
    /// The cost of all that the sender has consumed from the receiver, wrapping.
    pub consumed: u32,
    /// Whether the sender has too much unexpected data.
    pub congested: bool,
    pub header: Header,
}

impl Prefix {
    pub const BYTES: usize = 40;

    pub fn encode(self, key: u64, frame: &mut [u8]) {
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let flags =
            u32::from(self.sequence.is_some()) | u32::from(self.congested) << 1 | u32::from(self.continued) << 2;
        let len = (frame.len() - Self::BYTES) as u32;
        let words = [
            key,
            pair(self.sender, self.sequence.unwrap_or(0)),
            pair(self.consumed, flags | len << 8),
            self.header[0],
            self.header[1],
        ];
        frame[..Self::BYTES].copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
    }

    /// Takes the prefix and the payload of the first frame off `frames`, unless it is a stranger's.
    pub fn decode<'a>(frames: &mut &'a [u8], key: u64, ranks: u32) -> Option<(Self, &'a [u8])> {
        let (prefix, rest) = frames.split_first_chunk::<{ Self::BYTES }>()?;
        let [found, who, credit, first, second] =
            std::array::from_fn(|at| u64::from_le_bytes(prefix.as_chunks().0[at]));
        let (sender, flags) = (who as Peer, credit >> 32);
        let sequence = (flags & 1 != 0).then_some((who >> 32) as u32);
        let prefix = Self {
            sender,
            sequence,
            continued: flags & 4 != 0,
            consumed: credit as u32,
            congested: flags & 2 != 0,
            header: [first, second],
        };
        let payload;
        (payload, *frames) = rest.split_at_checked(flags as usize >> 8)?;
        (found == key && sender < ranks).then_some((prefix, payload))
    }
}
