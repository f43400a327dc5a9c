//! Refuses synthetic descriptions that hwloc accepts and then overruns its own tables with.

use crate::{Error, Result};

/// hwloc has room for 128 levels, and adds one for NUMA nodes after it has checked that.
const MOST_LEVELS: usize = 100;
/// hwloc counts objects with no check for overflow, and keeps the indices of a set in an `int`.
const MOST_OBJECTS: u64 = 1 << 24;

/// Finds the levels where hwloc does, and leaves the rest of the syntax to it.
pub(super) fn check_limits(description: &str) -> Result<()> {
    let refuse = |expected| Err(Error::Syntax { text: description.into(), expected });
    let mut objects = 1u64;
    for (depth, (kind, arity)) in levels(description).enumerate() {
        objects = objects.saturating_mul(arity);
        if depth == MOST_LEVELS || objects > MOST_OBJECTS {
            return refuse("a description of at most 100 levels and 16777216 PUs");
        }
        // hwloc fails an assertion for these.
        if kind.to_ascii_lowercase().starts_with("mem") {
            return refuse("a description without a level of memory-side caches");
        }
    }
    let lists = description.split("indexes=").skip(1).filter_map(|rest| rest.split([' ', ')']).next());
    let mut indices = lists.flat_map(|list| list.split(|it: char| !it.is_ascii_digit())).filter(|it| !it.is_empty());
    if indices.any(|index| !index.parse().is_ok_and(|index: u64| index < MOST_OBJECTS)) {
        return refuse("a description whose indexes are below 16777216");
    }
    Ok(())
}

/// The type, which may be empty, and the arity of each level, up to the first that hwloc cannot read.
fn levels(mut rest: &str) -> impl Iterator<Item = (&str, u64)> {
    std::iter::from_fn(move || {
        // The attributes of the root or of the last level come first, and then any memory that is attached there.
        if rest.starts_with('(') {
            rest = rest.split_once(')')?.1;
        }
        rest = rest.trim_start();
        while rest.starts_with('[') {
            rest = rest.split_once(']')?.1.trim_start();
        }
        let is_typed = !rest.starts_with(|it: char| it.is_ascii_digit());
        let (kind, number) = if is_typed { rest.split_once(':')? } else { ("", rest) };
        let arity;
        (arity, rest) = split_number(number)?;
        Some((kind, arity))
    })
}

/// Reads as `strtoul` does with a base of 0. A negative number counts as the largest.
fn split_number(text: &str) -> Option<(u64, &str)> {
    let text = text.trim_start();
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let (digits, rest) = digits.split_at(digits.find(|it: char| !it.is_digit(radix)).unwrap_or(digits.len()));
    let value = u64::from_str_radix(digits, radix).ok().filter(|_| !text.starts_with('-'));
    (!digits.is_empty()).then_some((value.unwrap_or(u64::MAX), rest))
}
