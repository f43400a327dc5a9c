//! The sequence of predefined types in a datatype, without their places.

use std::sync::{Arc, OnceLock};

use super::basic::{Basic, Format};
use super::fingerprint::Fingerprint;

/// One period of a type signature. A datatype's signature is some whole number of periods.
#[derive(Clone, Debug)]
pub enum Signature {
    Uniform(Basic),
    Mixed(Arc<Mixed>),
}

#[derive(Debug)]
pub struct Mixed {
    /// Each part with its length in bytes.
    parts: Vec<(usize, Signature)>,
    period: Totals,
    /// That of one period, once it has been asked for.
    fingerprint: OnceLock<Fingerprint>,
}

/// Three measures of the same data.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub bytes: usize,
    pub elements: usize,
    pub external_bytes: usize,
}

impl Signature {
    /// The signature of parts, each given with its length in bytes, that follow one another.
    pub fn joined<'a>(parts: impl IntoIterator<Item = (usize, &'a Self)>) -> Self {
        let mut merged = Vec::<(usize, Self)>::new();
        for (bytes, part) in parts.into_iter().filter(|&(bytes, _)| bytes > 0) {
            match merged.last_mut() {
                Some((before, last)) if last.is(part) => *before += bytes,
                _ => merged.push((bytes, part.clone())),
            }
        }
        match &merged[..] {
            [] => Self::Uniform(Basic::Byte),
            [(_, only)] => only.clone(),
            _ => {
                let mut period = Totals::default();
                for (bytes, part) in &merged {
                    let totals = part.totals(*bytes);
                    period.bytes += totals.bytes;
                    period.elements += totals.elements;
                    period.external_bytes += totals.external_bytes;
                }
                Self::Mixed(Arc::new(Mixed { parts: merged, period, fingerprint: OnceLock::new() }))
            }
        }
    }

    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Uniform(left), Self::Uniform(right)) => left == right,
            (Self::Mixed(left), Self::Mixed(right)) => Arc::ptr_eq(left, right),
            _ => false,
        }
    }

    fn period(&self) -> Totals {
        match self {
            Self::Mixed(mixed) => mixed.period,
            Self::Uniform(basic) => Totals {
                bytes: basic.size(),
                elements: if matches!(basic.format(), Format::Pair(..)) { 2 } else { 1 },
                external_bytes: basic.external_size(),
            },
        }
    }

    /// The measures of as many whole periods as fit in `bytes`.
    pub fn totals(&self, bytes: usize) -> Totals {
        let period = self.period();
        let count = bytes / period.bytes;
        Totals {
            bytes: count * period.bytes,
            elements: count * period.elements,
            external_bytes: count * period.external_bytes,
        }
    }

    /// Calls `step` with each part of one period and its length, until it returns false.
    fn for_each_part(&self, step: &mut dyn FnMut(usize, &Self) -> bool) {
        match self {
            Self::Mixed(mixed) => _ = mixed.parts.iter().all(|(bytes, part)| step(*bytes, part)),
            Self::Uniform(basic) => {
                if let Format::Pair(value, index) = basic.format() {
                    _ = [value, index].into_iter().all(|part| step(part.size(), &Self::Uniform(part)));
                }
            }
        }
    }

    /// The longest start of whole elements that has at most `limit` of one measure, as (bytes, elements).
    pub fn prefix(&self, limit: usize, measure: fn(Totals) -> usize) -> (usize, usize) {
        let period = self.period();
        let (count, mut rest) = (limit / measure(period), limit % measure(period));
        let mut found = (count.saturating_mul(period.bytes), count * period.elements);
        self.for_each_part(&mut |bytes, part| {
            let whole = measure(part.totals(bytes));
            let taken = part.prefix(rest.min(whole), measure);
            found = (found.0.saturating_add(taken.0), found.1 + taken.1);
            let more = rest > whole;
            rest -= rest.min(whole);
            more
        });
        found
    }

    /// That of the first `bytes` of data, however the datatypes nest.
    pub fn fingerprint(&self, bytes: usize) -> Fingerprint {
        let of_parts = |mut rest: usize| {
            let mut whole = Fingerprint::EMPTY;
            self.for_each_part(&mut |bytes, part| {
                whole = whole.then(part.fingerprint(rest.min(bytes)));
                rest -= rest.min(bytes);
                rest > 0
            });
            whole
        };
        let period = self.period();
        let one = match self {
            Self::Mixed(mixed) => *mixed.fingerprint.get_or_init(|| of_parts(period.bytes)),
            Self::Uniform(basic) if period.elements == 1 => Fingerprint::of(*basic),
            Self::Uniform(_) => of_parts(period.bytes),
        };
        one.times(bytes / period.bytes).then(of_parts(bytes % period.bytes))
    }

    /// As in `2 x (1 MPI_INT, 3 MPI_DOUBLE)`. It leaves out what comes late, or is nested more than `depth` deep.
    pub fn describe(&self, bytes: usize, depth: usize) -> String {
        const MOST_PARTS: usize = 4;
        let count = bytes / self.period().bytes;
        match self {
            Self::Uniform(basic) => format!("{count} {}", basic.name()),
            Self::Mixed(_) if depth == 0 => "...".into(),
            Self::Mixed(mixed) => {
                let describe = |(bytes, part): &(usize, Self)| part.describe(*bytes, depth - 1);
                let parts: Vec<_> = mixed.parts.iter().take(MOST_PARTS).map(describe).collect();
                format!("{count} x ({}{})", parts.join(", "), if mixed.parts.len() > MOST_PARTS { ", ..." } else { "" })
            }
        }
    }

    /// Calls `visit` with each run of like elements in `bytes` of data, and their number.
    pub fn for_each_run(&self, bytes: usize, visit: &mut dyn FnMut(Basic, usize)) {
        match self {
            Self::Uniform(basic) if self.period().elements == 1 => visit(*basic, bytes / basic.size()),
            _ => {
                for _ in 0..bytes / self.period().bytes {
                    self.for_each_part(&mut |bytes, part| {
                        part.for_each_run(bytes, visit);
                        true
                    });
                }
            }
        }
    }
}
