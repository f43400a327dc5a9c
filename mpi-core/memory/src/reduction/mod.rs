//! Reduction operations. They work on packed data, so the algorithms that use them know nothing of datatypes.

mod device;
pub mod kernel;
pub mod user;
pub(crate) mod wide;

use std::sync::Arc;

use kernel::Kernel;
use mpi_base::{Result, ensure, error};
use user::UserFn;

use crate::buffer::Buffer;
use crate::datatype::{Basic, Datatype, TypeMap};
use crate::gpu;

macro_rules! builtins {
    ($($variant:ident $name:literal,)*) => {
        /// A predefined operation.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
                pub enum Builtin {
            $(#[doc = concat!("`", $name, "`.")] $variant,)*
        }

        impl Builtin {
            /// Every predefined operation.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name in C.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }
        }
    };
}

builtins! {
    Sum "MPI_SUM",
    Min "MPI_MIN",
    Max "MPI_MAX",
    Product "MPI_PROD",
    BitAnd "MPI_BAND",
    BitOr "MPI_BOR",
    BitXor "MPI_BXOR",
    And "MPI_LAND",
    Or "MPI_LOR",
    Xor "MPI_LXOR",
    MinLocation "MPI_MINLOC",
    MaxLocation "MPI_MAXLOC",
    Replace "MPI_REPLACE",
    NoOp "MPI_NO_OP",
}

impl Builtin {
    /// Its loop for a type, if the standard defines it there.
    #[inline]
    pub fn kernel(self, basic: Basic) -> Result<Kernel> {
        Kernel::find(self, basic).ok_or_else(|| match self {
            Self::Replace | Self::NoOp => error!(Op, "op is {}, which is only for one-sided calls", self.name()),
            _ => error!(Op, "op is {}, which is not defined on {}", self.name(), basic.name()),
        })
    }
}

/// A predefined operation or a user's.
#[derive(Clone)]
pub enum Operation {
    /// A predefined one.
    Builtin(Builtin),
    /// A user's function, and whether it commutes.
    User(UserFn, bool),
}

impl Operation {
    /// Whether the order of the operands does not matter. Reductions keep to rank order either way.
    pub fn is_commutative(&self) -> bool {
        match self {
            Self::Builtin(builtin) => !matches!(builtin, Builtin::Replace | Builtin::NoOp),
            Self::User(_, commutes) => *commutes,
        }
    }
}

/// An operation, checked against the datatype that it will get.
#[derive(Clone)]
pub struct Reducer(Method);

#[derive(Clone)]
enum Method {
    Kernel(Kernel, Builtin, Basic),
    User(UserFn, Arc<Datatype>),
}

impl Reducer {
    /// Pairs an operation with a datatype. A predefined operation also takes a derived type of one kind of element.
    #[inline]
    pub fn new(operation: &Operation, datatype: &Arc<Datatype>) -> Result<Self> {
        match operation {
            Operation::User(function, _) => Ok(Self(Method::User(function.clone(), datatype.clone()))),
            Operation::Builtin(builtin) => Self::builtin(*builtin, element_of(*builtin, &datatype.map)?),
        }
    }

    /// Pairs a predefined operation with a predefined type.
    #[inline]
    pub fn builtin(builtin: Builtin, basic: Basic) -> Result<Self> {
        builtin.kernel(basic).map(|kernel| Self(Method::Kernel(kernel, builtin, basic)))
    }

    /// The loop of a predefined operation. Unlike a user's function, it may run inside the engine.
    #[inline]
    pub fn kernel(&self) -> Option<Kernel> {
        match self.0 {
            Method::Kernel(kernel, ..) => Some(kernel),
            Method::User(..) => None,
        }
    }

    /// The bytes of the smallest piece that can be reduced by itself.
    pub fn unit(&self) -> usize {
        match &self.0 {
            Method::Kernel(kernel, ..) => kernel.unit,
            Method::User(_, datatype) => datatype.map.size().max(1),
        }
    }

    /// The buffer itself if a reduction can work on it, or else a packed copy. Long data stays on a GPU that can compute
    /// the operation.
    #[inline]
    pub fn operand(&self, buffer: &Buffer) -> Result<Buffer> {
        match self.0 {
            Method::Kernel(_, builtin, basic)
                if buffer.is_on_gpu() && buffer.len() >= gpu::LONG && device::can_compute(builtin, basic, buffer) =>
            {
                if device::can_load(basic, buffer) {
                    Ok(buffer.clone())
                } else {
                    buffer.duplicate_beside()
                }
            }
            _ => packed(buffer),
        }
    }

    /// `out = left op right`, on [operands](Self::operand). `out` may be one of the two.
    pub fn apply(&self, left: &Buffer, right: &Buffer, out: &Buffer) -> Result<()> {
        match &self.0 {
            &Method::Kernel(kernel, builtin, basic) if [left, right, out].into_iter().any(Buffer::is_on_gpu) => {
                if !device::apply(builtin, basic, [left, right, out]) {
                    let result = if out.is_on_gpu() { Buffer::scratch(out.len())? } else { out.clone() };
                    kernel.apply(&packed(left)?, &packed(right)?, &result);
                    result.copy_to(out);
                }
            }
            Method::Kernel(kernel, ..) => kernel.apply(left, right, out),
            Method::User(function, datatype) => user::apply(function, datatype, [left, right, out])?,
        }
        Ok(())
    }

    /// `inout = input op inout`, on any buffers.
    pub fn reduce_local(&self, input: &Buffer, inout: &Buffer) -> Result<()> {
        ensure!(input.is_empty() || !input.is(inout), Buffer, "inbuf and inoutbuf are the same buffer");
        let result = self.operand(inout)?;
        self.apply(&self.operand(input)?, &result, &result)?;
        result.copy_to(inout);
        Ok(())
    }
}

#[inline]
fn element_of(builtin: Builtin, map: &TypeMap) -> Result<Basic> {
    map.uniform().ok_or_else(|| error!(Op, "op is {}, but the datatype mixes types; use MPI_Op_create", builtin.name()))
}

/// The buffer itself if it is contiguous and on the host, or else a packed copy.
pub fn packed(buffer: &Buffer) -> Result<Buffer> {
    if buffer.address().is_some() { Ok(buffer.clone()) } else { buffer.duplicate() }
}
