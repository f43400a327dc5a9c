//! The three ABIs, and the functions and constants that each has.

use crate::parse::{constants_of, forms};
use crate::{Constant, Function, HANDLES, constants, functions};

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

/// The extension for fault tolerance, which every ABI has in C and in Fortran.
pub fn recovery() -> Vec<Function> {
    forms(include_str!("../abi/recovery.table"))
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
        let mut all = [functions(), forms(include_str!("../abi/gpu.table")), recovery()].concat();
        if self == Self::Standard {
            return all;
        }
        let mut extensions = forms(include_str!("../abi/extensions.table"));
        for function in &mut all {
            function.large |= function.always_large;
            if self == Self::OpenMpi && function.openmpi_extension && !function.large {
                extensions.push(Function { name: format!("X_{}", function.name), ..function.clone() });
            }
        }
        // The calls that MPI-3.0 removed never had large counts.
        let mut removed = forms(include_str!("../abi/removed.table"));
        removed.retain(|function| !function.large);
        [all, removed, conversions(), extensions].concat()
    }

    /// Whether this type of handle, named without its `MPI_`, is an `int` in C.
    pub(crate) fn has_int_handle(self, name: &str) -> bool {
        self == Self::Mpich && HANDLES.contains(&name) && name != "File"
    }
}
