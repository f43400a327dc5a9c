//! Every reduction, swap and element type, against what Rust computes.

use portals_safe::*;

use crate::harness::{Outcome, barrier, pair, peer};
use crate::transfers::serve;

/// Sets the target to `old`, runs an operation on a buffer that holds `given` and room for a result, and gives the
/// result and the target's new value.
fn apply<const N: usize>(
    queue: &EventQueue,
    [old, given]: [[u8; N]; 2],
    operation: impl FnOnce(MemoryDescriptor, Target) -> Result<Transfer, Failed<MemoryDescriptor>>,
) -> Result<[[u8; N]; 2], Error> {
    let there = peer().offset(16);
    let buffer = queue.bind([given, [0; N], old].concat())?.put(2 * N.., there)?.wait()?.descriptor;
    let buffer = operation(buffer, there)?.wait()?.descriptor.get(2 * N.., there)?.wait()?.descriptor;
    Ok([&buffer[N..2 * N], &buffer[2 * N..]].map(|bytes| bytes.try_into().unwrap()))
}

#[test]
fn reductions_combine_and_fetch() {
    use Reduction::*;
    pair(
        |rank| {
            barrier();
            let cases = [
                (Min, -6),
                (Max, 3),
                (Sum, -3),
                (Product, -18),
                (LogicalOr, 1),
                (LogicalAnd, 1),
                (LogicalXor, 0),
                (BitOr, -6 | 3),
                (BitAnd, -6 & 3),
                (BitXor, -6 ^ 3),
            ];
            for (reduction, new) in cases {
                let values = [-6, 3].map(i32::to_ne_bytes);
                let fetched =
                    apply(&rank.queue, values, |buffer, to| buffer.fetch_atomic::<i32>(..4, 4, reduction, to))?;
                let plain = apply(&rank.queue, values, |buffer, to| buffer.atomic::<i32>(..4, reduction, to))?;
                assert_eq!([fetched[0], fetched[1], plain[1]].map(i32::from_ne_bytes), [-6, new, new], "{reduction:?}");
            }
            barrier();
            Ok(())
        },
        serve,
    );
}

#[test]
fn swaps_obey_their_conditions() {
    use Swap::*;
    pair(
        |rank| {
            barrier();
            let (old, given) = (5u64, 0xfa);
            for bound in [4, 5, 6] {
                let when = |holds| if holds { given } else { old };
                let cases = [
                    (Always, given),
                    (IfEqual(bound), when(old == bound)),
                    (IfNotEqual(bound), when(old != bound)),
                    (IfAtLeast(bound), when(old >= bound)),
                    (IfAbove(bound), when(old > bound)),
                    (IfAtMost(bound), when(old <= bound)),
                    (IfBelow(bound), when(old < bound)),
                    (Masked(bound), given & bound | old & !bound),
                ];
                for (swap, new) in cases {
                    let seen = apply(&rank.queue, [old, given].map(u64::to_ne_bytes), |buffer, to| {
                        buffer.swap(..8, 8, swap, to)
                    })?;
                    assert_eq!(seen.map(u64::from_ne_bytes), [old, new], "{swap:?}");
                }
            }
            barrier();
            Ok(())
        },
        serve,
    );
}

fn each_type(queue: &EventQueue) -> Outcome {
    // The maximum tells signed from unsigned, and the sum tells the width and integers from floats.
    macro_rules! check {
        ($($type:ty),*) => {$({
            let (old, given) = (-3i8 as $type, 2 as $type);
            let values = [old, given].map(<$type>::to_ne_bytes);
            for (reduction, new) in [(Reduction::Max, old.max(given)), (Reduction::Sum, old + given)] {
                let seen = apply(queue, values, |buffer, to| buffer.atomic::<$type>(..size_of::<$type>(), reduction, to))?;
                assert_eq!(<$type>::from_ne_bytes(seen[1]), new, stringify!($type));
            }
        })*};
    }
    check!(i8, u8, i16, u16, i32, u32, i64, u64, f32, f64);
    Ok(())
}

#[test]
fn every_element_type_has_its_own_arithmetic() {
    pair(
        |rank| {
            barrier();
            each_type(&rank.queue).inspect(|()| barrier())
        },
        serve,
    );
}
