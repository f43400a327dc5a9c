//! Active messages: what an origin asks of a target whose memory it does not map.

use mpi_memory::{Basic, Buffer, Builtin, Run};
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
        }
    }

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
            _ => return None,
        })
    }
}

/// How an active message begins. Its runs follow, and then its operands.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Head {
    action: [u8; 4],
    runs: u32,
    follows: usize,
}

const HEAD: usize = size_of::<Head>();

/// A request to act on some runs of the target's memory.
pub(super) struct ActiveMessage {
    pub action: Action,
    pub runs: Vec<Run>,
    pub operands: Buffer,
    /// How many bytes of operands follow in a message of their own instead.
    pub follows: usize,
}

impl ActiveMessage {
    pub fn len(runs: &[Run], operands: &[&Buffer]) -> usize {
        HEAD + size_of_val(runs) + operands.iter().map(|operand| operand.len()).sum::<usize>()
    }

    /// Fills a buffer of the length that [`len`](Self::len) gives.
    pub fn encode(action: Action, runs: &[Run], operands: &[&Buffer], follows: usize, bytes: &Buffer) {
        bytes.write(Head { action: action.encode(), runs: runs.len() as u32, follows }.as_bytes());
        bytes.write_at(HEAD, runs.as_bytes());
        let mut start = HEAD + size_of_val(runs);
        for operand in operands {
            operand.copy_to(&bytes.slice(start, operand.len()));
            start += operand.len();
        }
    }

    pub fn decode(bytes: &Buffer) -> Option<Self> {
        let body_len = bytes.len().checked_sub(HEAD)?;
        let mut head = Head::new_zeroed();
        bytes.read(head.as_mut_bytes());
        let operands_len = body_len.checked_sub(head.runs as usize * size_of::<Run>())?;
        let mut runs = vec![Run::new_zeroed(); head.runs as usize];
        bytes.read_at(HEAD, runs.as_mut_bytes());
        let operands = bytes.slice(bytes.len() - operands_len, operands_len);
        Some(Self { action: Action::decode(head.action)?, runs, operands, follows: head.follows })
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
            if let Some(message) = ActiveMessage::decode(&Buffer::holding(&bytes[..]).unwrap()) {
                prop_assert_eq!(ActiveMessage::len(&message.runs, &[&message.operands]), bytes.len());
            }
        }
    }
}
