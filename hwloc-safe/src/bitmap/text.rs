//! The list form of a set: `0-3,8,12-`.

use std::fmt;
use std::str::FromStr;

use super::Bitmap;
use crate::Error;

impl<K> fmt::Display for Bitmap<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let runs = self.ranges().map(|run| match run.into_inner() {
            (first, u32::MAX) => format!("{first}-"),
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        });
        f.pad(&runs.collect::<Vec<_>>().join(","))
    }
}

impl<K> fmt::Debug for Bitmap<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{{self}}}")
    }
}

impl<K> FromStr for Bitmap<K> {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let run = |run: &str| {
            let (first, last) = run.split_once('-').unwrap_or((run, run));
            let first = first.parse().ok()?;
            let last = if last.is_empty() { u32::MAX } else { last.parse().ok()? };
            (first <= last).then(|| Self::from(first..=last))
        };
        text.trim()
            .split_terminator(',')
            .try_fold(Self::new(), |set, item| Some(&set | &run(item.trim())?))
            .ok_or_else(|| Error::Syntax { text: text.into(), expected: "a list of indices such as 0-3,8" })
    }
}
