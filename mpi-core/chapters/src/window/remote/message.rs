//! What an origin asks of a target that it cannot reach directly.

use mpi_memory::buffer::Buffer;
use mpi_memory::datatype::Basic;
use mpi_memory::datatype::layout::Run;
use mpi_memory::reduction::Builtin;

use crate::collective::census::Word;

// The tags of a window's own communicator, beside those of its epochs.
pub(super) const DATA: i32 = 3;
pub(super) const REPLY: i32 = 4;
pub(super) const GRANT: i32 = 5;
pub(super) const MISSED: i32 = 6;
/// Orders take the next tag at each fence, so that none overtakes one from before it.
pub(super) const FIRST_ORDER: i32 = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    Lock {
        exclusive: bool,
    },
    /// Replies once all earlier orders are done. If it `unlocks`, their replies have left the window too.
    Flush {
        unlocks: bool,
    },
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
            Self::Lock { exclusive } => [4, exclusive.into(), 0, 0],
            Self::Flush { unlocks } => [5, unlocks.into(), 0, 0],
            Self::Stop => [6, 0, 0, 0],
        }
    }

    fn decode([kind, flag, basic, operation]: [u8; 4]) -> Option<Self> {
        let (flag, basic, operation) =
            (flag != 0, *Basic::ALL.get(basic as usize)?, *Builtin::ALL.get(operation as usize)?);
        Some(match kind {
            0 => Self::Put,
            1 => Self::Get,
            2 => Self::Accumulate { operation, basic, fetches: flag },
            3 => Self::Swap(basic),
            4 => Self::Lock { exclusive: flag },
            5 => Self::Flush { unlocks: flag },
            6 => Self::Stop,
            _ => return None,
        })
    }
}

/// A request to act on some runs of the target's memory.
///
/// ```text
/// | action: 4 | runs: 4 | follows: 8 | offset, len, count, stride: 32 for each run | operands |
/// ```
pub(super) struct Order {
    pub action: Action,
    pub runs: Vec<Run>,
    pub operands: Buffer,
    /// How many bytes of operands follow in a message of their own instead.
    pub follows: usize,
}

const HEAD: usize = 16;
const RUN: usize = 32;

impl Order {
    pub fn len(runs: &[Run], operands: &[&Buffer]) -> usize {
        HEAD + RUN * runs.len() + operands.iter().map(|operand| operand.len()).sum::<usize>()
    }

    /// Fills a message of the length that [`len`](Self::len) gives.
    pub fn encode(action: Action, runs: &[Run], operands: &[&Buffer], follows: usize, message: &Buffer) {
        let words =
            runs.iter().flat_map(|run| [run.offset as i64, run.len as i64, run.count as i64, run.stride as i64]);
        let head = [i64::from(u32::from_le_bytes(action.encode())) | (runs.len() as i64) << 32, follows as i64];
        head.into_iter().chain(words).enumerate().for_each(|(index, word)| word.store(message, index));
        operands.iter().fold(Self::len(runs, &[]), |start, operand| {
            operand.copy_to(&message.slice(start, operand.len()));
            start + operand.len()
        });
    }

    pub fn decode(message: &Buffer) -> Option<Self> {
        let word = |index| i64::load(message, index);
        let room = message.len().checked_sub(HEAD)?;
        let count = Some((word(0) >> 32) as usize).filter(|&count| count <= room / RUN)?;
        let run = |at| Run {
            offset: word(at) as isize,
            len: word(at + 1) as usize,
            count: word(at + 2) as usize,
            stride: word(at + 3) as isize,
        };
        let runs = (0..count).map(|index| run(2 + 4 * index)).collect();
        let operands = message.slice(HEAD + count * RUN, room - count * RUN);
        let action = Action::decode((word(0) as u32).to_le_bytes())?;
        Some(Self { action, runs, operands, follows: word(1) as usize })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded::config(300))]

        #[test]
        fn no_order_reaches_past_its_message(bytes in prop::collection::vec(prop_oneof![9 => 0..2u8, 1 => any::<u8>()], 0..120)) {
            if let Some(order) = Order::decode(&Buffer::holding(&bytes).unwrap()) {
                prop_assert_eq!(HEAD + RUN * order.runs.len() + order.operands.len(), bytes.len());
            }
        }
    }
}
