//! The type signature of some data, in a form that can be sent to another rank and compared there.

use std::fmt;

use mpi_memory::{Basic, TypeMap};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
enum Wording {
    /// By its place in [`Basic::ALL`]. It spares the usual call a string.
    Uniform(u8),
    Mixed(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Signature {
    pub bytes: usize,
    /// `None` if the data has `MPI_BYTE` or `MPI_PACKED`. Those match any data of their length.
    pub fingerprint: Option<u64>,
    wording: Wording,
}

impl Signature {
    /// That of the first `bytes` of values of a type, or of bytes whose type is unknown.
    pub fn of(map: Option<&TypeMap>, bytes: usize) -> Self {
        let Some(map) = map else {
            return Self { bytes, fingerprint: None, wording: Wording::Uniform(Basic::Byte as u8) };
        };
        let fingerprint = Some(map.signature.fingerprint(bytes)).filter(|it| !it.has_bytes).map(|it| it.value);
        let wording = match map.uniform() {
            Some(basic) => Wording::Uniform(basic as u8),
            None => Wording::Mixed(map.signature.describe(bytes, 2)),
        };
        Self { bytes, fingerprint, wording }
    }

    pub fn matches(&self, other: &Self) -> bool {
        self.bytes == other.bytes && self.fingerprint.zip(other.fingerprint).is_none_or(|(one, other)| one == other)
    }

    /// Whether values of a type begin with this data, as those of a receive must.
    pub fn begins(&self, map: Option<&TypeMap>) -> bool {
        let whole = map.map(|map| map.signature.fingerprint(map.size()));
        whole.is_none_or(|whole| whole.has_bytes) || self.matches(&Self::of(map, self.bytes))
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.wording {
            Wording::Mixed(text) => formatter.write_str(text),
            Wording::Uniform(index) => {
                let basic = Basic::ALL.get(usize::from(*index)).unwrap_or(&Basic::Byte);
                write!(formatter, "{} {}", self.bytes / basic.size(), basic.name())
            }
        }
    }
}
