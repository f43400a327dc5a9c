//! Active messages: what an origin asks of a target whose memory it does not map.

use mpi_memory::{Basic, Buffer, Builtin, Run};
use smallvec::SmallVec;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use crate::window::lock::Lock;

#[derive(Clone, Copy)]
pub(in crate::window) enum Action {
    Put,
    Get,
    Accumulate {
        operation: Builtin,
        basic: Basic,
        fetches: bool,
    },
    /// The operands are the value to compare with, and then the new one.
    Swap(Basic),
    /// Answers once the origin has the lock.
    Lock(Lock),
    /// Answers once all earlier messages are done, and their replies have left the window.
    Unlock(Lock),
    /// Answers once all earlier messages are done.
    Flush,
    /// Ends the origin's part of an `MPI_Win_post`, once all earlier messages are done.
    Complete,
    Stop,
}

impl Action {
    /// The elements that it must not split.
    pub(super) fn element(self) -> Basic {
        match self {
            Self::Accumulate { basic, .. } | Self::Swap(basic) => basic,
            _ => Basic::Byte,
        }
    }

    /// Whether it is an access whose reply has data.
    pub(super) fn fetches(self) -> bool {
        matches!(self, Self::Get | Self::Swap(_) | Self::Accumulate { fetches: true, .. })
    }

    fn encode(self) -> [u8; 4] {
        match self {
            Self::Put => [0, 0, 0, 0],
            Self::Get => [1, 0, 0, 0],
            Self::Accumulate { operation, basic, fetches } => [2, fetches.into(), basic as u8, operation as u8],
            Self::Swap(basic) => [3, 0, basic as u8, 0],
            Self::Lock(lock) => [4, (lock == Lock::Exclusive).into(), 0, 0],
            Self::Unlock(lock) => [5, (lock == Lock::Exclusive).into(), 0, 0],
            Self::Flush => [6, 0, 0, 0],
            Self::Stop => [7, 0, 0, 0],
            Self::Complete => [8, 0, 0, 0],
        }
    }

    #[inline(always)]
    fn decode([kind, flag, basic, operation]: [u8; 4]) -> Option<Self> {
        let basic = *Basic::ALL.get(basic as usize)?;
        let operation = *Builtin::ALL.get(operation as usize)?;
        let lock = if flag == 0 { Lock::Shared } else { Lock::Exclusive };
        Some(match kind {
            0 => Self::Put,
            1 => Self::Get,
            2 => Self::Accumulate { operation, basic, fetches: flag != 0 },
            3 => Self::Swap(basic),
            4 => Self::Lock(lock),
            5 => Self::Unlock(lock),
            6 => Self::Flush,
            7 => Self::Stop,
            8 => Self::Complete,
            _ => return None,
        })
    }
}

/// How an active message begins. Its runs follow, and then its operands.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Head {
    action: [u8; 4],
    /// Their number; or [`ONE_BLOCK`] and the length of that.
    runs: u32,
    /// As [`ActiveMessage::follows`]; or the offset of the one block.
    word: usize,
}

const HEAD: usize = size_of::<Head>();
/// The head itself names the block, so a message with a short operand fits the first line of a ring's record.
const ONE_BLOCK: u32 = 1 << 31;

/// The runs of a message. Most have one or none.
pub(super) type Runs = SmallVec<[Run; 1]>;

/// A request to act on some runs of the target's memory.
pub(super) struct ActiveMessage {
    pub action: Action,
    pub runs: Runs,
    pub operands: Buffer,
    /// How many bytes of operands follow in a message of their own instead.
    pub follows: usize,
}

/// One that has yet to be sent.
pub(super) struct Draft<'a> {
    head: Head,
    runs: &'a [Run],
    operands: &'a [&'a Buffer],
}

impl<'a> Draft<'a> {
    #[inline(always)]
    pub fn new(action: Action, runs: &'a [Run], operands: &'a [&'a Buffer], follows: usize) -> Self {
        let action = action.encode();
        match *runs {
            [Run { offset, len, count: 1, .. }] if follows == 0 && len < ONE_BLOCK as usize => {
                Self { head: Head { action, runs: ONE_BLOCK | len as u32, word: offset as usize }, runs: &[], operands }
            }
            _ => Self { head: Head { action, runs: runs.len() as u32, word: follows }, runs, operands },
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        HEAD + size_of_val(self.runs) + self.operands.iter().map(|operand| operand.len()).sum::<usize>()
    }

    /// Fills the start of some room, which grows if it has to, and gives that.
    #[inline(always)]
    pub fn write_to<'b>(&self, room: &'b mut Vec<u8>) -> &'b [u8] {
        room.resize(room.len().max(self.len()), 0);
        let mut end = HEAD + size_of_val(self.runs);
        room[..HEAD].copy_from_slice(self.head.as_bytes());
        if !self.runs.is_empty() {
            room[HEAD..end].copy_from_slice(self.runs.as_bytes());
        }
        for operand in self.operands {
            operand.read(&mut room[end..][..operand.len()]);
            end += operand.len();
        }
        &room[..end]
    }
}

/// The usual kind: it names one block or none, and encloses its operands.
#[derive(Clone, Copy)]
pub(super) struct BlockMessage<'a> {
    pub action: Action,
    pub offset: usize,
    pub len: usize,
    pub operands: &'a [u8],
}

impl<'a> BlockMessage<'a> {
    #[inline(always)]
    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        let (Head { action, runs, word }, operands) = Head::read_from_prefix(bytes).ok()?;
        let len = if (runs, word) == (0, 0) { 0 } else { runs.checked_sub(ONE_BLOCK)? };
        Some(Self { action: Action::decode(action)?, offset: word, len: len as usize, operands })
    }
}

impl ActiveMessage {
    /// Reads the first `len` bytes of a buffer.
    #[inline(always)]
    pub fn decode(bytes: &Buffer, len: usize) -> Option<Self> {
        let mut rest = len.checked_sub(HEAD)?;
        let mut head = Head::new_zeroed();
        bytes.read(head.as_mut_bytes());
        let (runs, follows) = if let Some(block) = head.runs.checked_sub(ONE_BLOCK) {
            (Runs::from_buf([Run { offset: head.word as isize, len: block as usize, count: 1, stride: 0 }]), 0)
        } else {
            rest = rest.checked_sub(head.runs as usize * size_of::<Run>())?;
            let mut runs = Runs::from_elem(Run::new_zeroed(), head.runs as usize);
            bytes.read_at(HEAD, runs.as_mut_bytes());
            (runs, head.word)
        };
        let operands = if rest == 0 { Buffer::EMPTY } else { bytes.slice(len - rest, rest) };
        Some(Self { action: Action::decode(head.action)?, runs, operands, follows })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded::config(300))]

        #[test]
        fn no_active_message_reaches_past_its_bytes(bytes in prop::collection::vec(prop_oneof![9 => 0..2u8, 1 => any::<u8>()], 0..120)) {
            if let Some(message) = ActiveMessage::decode(&Buffer::holding(&bytes[..]).unwrap(), bytes.len()) {
                prop_assert!(Draft::new(message.action, &message.runs, &[&message.operands], message.follows).len() <= bytes.len());
            }
        }

        #[test]
        fn a_draft_is_read_as_it_was_meant(
            runs in prop::collection::vec((any::<isize>(), prop_oneof![0..99usize, (1usize << 31) - 1..(1 << 31) + 2], 1..3usize), 0..3),
            operand in prop::collection::vec(any::<u8>(), 0..30),
            follows in 0..2usize,
        ) {
            let runs: Vec<_> = runs.into_iter().map(|(offset, len, count)| Run { offset, len, count, stride: 0 }).collect();
            let (operands, mut room) = ([&Buffer::holding(&operand[..]).unwrap()], vec![7; 50]);
            let bytes = Draft::new(Action::Put, &runs, &operands, follows).write_to(&mut room);
            let expected = match runs[..] {
                [] if follows == 0 => Some((0, 0, &operand[..])),
                [Run { offset, len, count: 1, .. }] if follows == 0 && len < 1 << 31 => Some((offset as usize, len, &operand[..])),
                _ => None,
            };
            prop_assert_eq!(BlockMessage::decode(bytes).map(|it| (it.offset, it.len, it.operands)), expected);
            let message = ActiveMessage::decode(&Buffer::holding(bytes).unwrap(), bytes.len()).unwrap();
            prop_assert_eq!((message.runs.as_bytes(), message.follows), (runs.as_bytes(), follows));
            prop_assert_eq!(message.operands.to_vec().unwrap(), operand);
        }
    }
}
