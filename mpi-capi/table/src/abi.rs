//! The three ABIs, and the functions and constants that each has.

use crate::parse::{constants_of, forms};
use crate::{Constant, Function, constants, functions, removed_functions};

/// A binary interface of MPI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Abi {
    /// That of MPI-5.0.
    Standard,
    /// That of MPICH and Intel MPI.
    Mpich,
    /// That of Open MPI 4.1 and 5.
    OpenMpi,
}

/// `c2f` and its kin.
pub(crate) fn conversions() -> Vec<Function> {
    forms(include_str!("../abi/conversions.table"))
}

impl Abi {
    /// Every ABI.
    pub const ALL: &[Self] = &[Self::Standard, Self::Mpich, Self::OpenMpi];

    /// `standard`, `mpich` or `openmpi`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Standard => "standard",
            Self::Mpich => "mpich",
            Self::OpenMpi => "openmpi",
        }
    }

    /// The ABI that has this [`name`](Self::name).
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|abi| abi.name() == name)
    }

    /// The name by which programs load its C library.
    pub fn soname(self) -> &'static str {
        match self {
            Self::Standard => "libmpi_abi.so.1",
            Self::Mpich => "libmpi.so.12",
            Self::OpenMpi => "libmpi.so.40",
        }
    }

    /// Every constant. Each ABI has all of the standard one's.
    pub fn constants(self) -> Vec<Constant> {
        let mut all = constants();
        let own = match self {
            Self::Standard => "",
            Self::Mpich => include_str!("../abi/mpich.table"),
            Self::OpenMpi => include_str!("../abi/openmpi.table"),
        };
        for constant in constants_of(own) {
            match all.iter_mut().find(|each| each.name == constant.name) {
                Some(standard) => *standard = constant,
                None => all.push(constant),
            }
        }
        all
    }

    /// Every function that its C library exports.
    pub fn functions(self) -> Vec<Function> {
        let mut all = functions();
        if self == Self::Standard {
            return all;
        }
        // Both libraries give the plain forms of these a large count.
        let partitioned = all.iter_mut().filter(|each| ["Psend_init", "Precv_init"].contains(&&*each.name));
        partitioned.for_each(|function| function.large = true);
        // Open MPI 4 has the persistent collectives as extensions.
        let is_early = |each: &&Function| {
            let is_collective = ["collective", "reduction", "neighbor"].contains(&each.chapter);
            self == Self::OpenMpi && is_collective && each.name.ends_with("_init")
        };
        let early =
            all.iter().filter(is_early).map(|each| Function { name: format!("X_{}", each.name), ..each.clone() });
        let early = early.collect();
        [all, removed_functions(), conversions(), forms(include_str!("../abi/extensions.table")), early].concat()
    }

    /// Whether this type of handle, named without its `MPI_`, is an `int` in C.
    pub(crate) fn has_int_handle(self, name: &str) -> bool {
        self == Self::Mpich && name != "File" && !name.starts_with("T_")
    }
}
