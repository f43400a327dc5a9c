//! How Lustre deals a file to its servers. That is the attribute `lustre.lov`, a `lov_user_md_v1` of `lustre_user.h`,
//! which can be set only while a new file has no data objects.

use std::os::fd::BorrowedFd;

use mpi_base::Info;
use rustix::fs::{OFlags, XattrFlags, fgetxattr, fsetxattr};

use super::hints;

/// Its type in `statfs`.
pub(super) const LUSTRE: u32 = 0x0bd0_0bd0;
/// `O_LOV_DELAY_CREATE`. It means nothing to the regular files of other file systems.
pub(super) const DELAY_OBJECTS: OFlags = OFlags::NOCTTY.union(OFlags::ASYNC);

const ATTRIBUTE: &str = "lustre.lov";
/// Those of versions 1 and 3, which begin alike.
const MAGIC: [u32; 2] = [0x0bd1_0bd0, 0x0bd3_0bd0];
const RAID0: u32 = 1;
/// A stripe's size is a multiple of this.
const GRAIN: u32 = 64 << 10;
const MOST_STRIPES: u16 = 2000;
/// All servers, or any.
const ANY: u16 = u16::MAX;

/// Zeros stand for the defaults of the folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Striping {
    pub unit: u32,
    pub factor: u16,
    first: u16,
}

impl Striping {
    /// What the hints ask for, if anything.
    pub fn asked(info: &Info) -> Option<Self> {
        let number = |key| hints::text(info, key)?.parse::<i64>().ok();
        let unit = number("striping_unit").and_then(|unit| u32::try_from(unit).ok()?.checked_next_multiple_of(GRAIN));
        let factor = match number("striping_factor") {
            Some(-1) => Some(ANY),
            factor => factor.filter(|&factor| factor > 0).map(|factor| factor.min(MOST_STRIPES.into()) as u16),
        };
        let first = number("romio_lustre_start_iodevice").and_then(|first| first.try_into().ok());
        let asked = Self { unit: unit.unwrap_or(0), factor: factor.unwrap_or(0), first: first.unwrap_or(ANY) };
        (asked != Self { unit: 0, factor: 0, first: ANY }).then_some(asked)
    }

    fn encode(self) -> Vec<u8> {
        let [magic, pattern, unit] = [MAGIC[0], RAID0, self.unit].map(u32::to_ne_bytes);
        [&magic[..], &pattern, &[0; 16], &unit, &self.factor.to_ne_bytes(), &self.first.to_ne_bytes()].concat()
    }

    /// `None` for a layout of several components.
    fn decode(bytes: &[u8]) -> Option<Self> {
        let word = |at: usize| Some(u32::from_ne_bytes(*bytes.get(at..)?.first_chunk()?));
        let (unit, factor) = (word(24)?, word(28)? as u16);
        (MAGIC.contains(&word(0)?) && unit > 0 && factor > 0).then_some(Self { unit, factor, first: ANY })
    }

    /// For a file that was opened with [`DELAY_OBJECTS`]. False if it keeps the layout that it has, or has none yet.
    pub fn apply(self, file: BorrowedFd<'_>) -> bool {
        fsetxattr(file, ATTRIBUTE, &self.encode(), XattrFlags::empty()).is_ok()
    }

    /// That of a file on Lustre.
    pub fn of(file: BorrowedFd<'_>) -> Option<Self> {
        let mut bytes = vec![0; 64 << 10];
        fgetxattr(file, ATTRIBUTE, &mut bytes[..]).ok().and_then(|len| Self::decode(&bytes[..len]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn asked(hints: &[(&str, &str)]) -> Option<Striping> {
        let mut info = Info::default();
        hints.iter().for_each(|&(key, value)| info.set(key, value));
        Striping::asked(&info)
    }

    #[test]
    fn hints_become_a_layout_that_lustre_takes() {
        let striping = asked(&[("striping_unit", "100000"), ("striping_factor", " 8")]).unwrap();
        assert_eq!(striping, Striping { unit: 128 << 10, factor: 8, first: ANY });
        assert_eq!((striping.encode().len(), Striping::decode(&striping.encode())), (32, Some(striping)));
        assert_eq!(asked(&[("striping_factor", "-1")]).map(|it| (it.unit, it.factor)), Some((0, ANY)));
        assert_eq!(asked(&[("striping_unit", "-4"), ("striping_factor", "many")]), None);
        assert_eq!(Striping::decode(&[0xd0, 0x0b, 0xd6, 0x0b].repeat(8)), None);
    }
}
