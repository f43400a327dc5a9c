//! How a reduction combines the ranks' items.

#![allow(unsafe_code)]

use std::fmt;
use std::sync::Arc;

use mpi_base::{Result, ensure, error, report};
use mpi_memory::{Basic, Buffer, Builtin, Datatype, Operands, Recipe, Reducer, UserFn};

use crate::call::{call, call_back};
use crate::data::layout::name_of;
use crate::data::lend::{copy_from, lend, lend_mut};
use crate::data::message::{Message, blank, size_of_item};
use crate::data::{Data, DataMut};

/// A predefined operation. It takes numbers, and arrays and structs of one kind of number, field by field. Integers
/// wrap on overflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reduction {
    /// Their sum.
    Sum,
    /// Their product.
    Product,
    /// The least.
    Min,
    /// The greatest.
    Max,
    /// The bits that all have. Only for integers.
    BitAnd,
    /// The bits that any has. Only for integers.
    BitOr,
    /// The bits that an odd number have. Only for integers.
    BitXor,
    /// Whether all are true. For `bool`, and for integers.
    And,
    /// Whether any is.
    Or,
    /// Whether an odd number are.
    Xor,
}

impl Reduction {
    #[inline(always)]
    pub(crate) fn builtin(self) -> Builtin {
        match self {
            Self::Sum => Builtin::Sum,
            Self::Product => Builtin::Product,
            Self::Min => Builtin::Min,
            Self::Max => Builtin::Max,
            Self::BitAnd => Builtin::BitAnd,
            Self::BitOr => Builtin::BitOr,
            Self::BitXor => Builtin::BitXor,
            Self::And => Builtin::And,
            Self::Or => Builtin::Or,
            Self::Xor => Builtin::Xor,
        }
    }
}

type Function<'f, T> = Arc<dyn Fn(T, T) -> T + Send + Sync + 'f>;

/// What a reduction does: a [`Reduction`], which converts to it, or a closure.
///
/// ```
/// use mpi_core::Operation;
///
/// let world = mpi_core::world()?;
/// let mut least = [(0.5, world.rank()), (-1.5, world.rank())];
/// world.all_reduce_in_place(&mut least, Operation::new(|a: (f64, usize), b| if b < a { b } else { a }))?;
/// assert_eq!(least, [(0.5, 0), (-1.5, 0)]);
/// # Ok::<(), mpi_core::Error>(())
/// ```
///
/// One that outlives its call can borrow nothing:
///
/// ```compile_fail,E0373
/// let weight = 2;
/// let operation = mpi_core::Operation::new(|a: i32, b| a + weight * b);
/// mpi_core::world()?.start_all_reduce(vec![1], operation)?;
/// # Ok::<(), mpi_core::Error>(())
/// ```
#[doc(alias = "MPI_Op", alias = "MPI_Op_free")]
#[derive(Clone)]
pub struct Operation<'f, T>(Method<'f, T>);

#[derive(Clone)]
enum Method<'f, T> {
    Predefined(Reduction),
    Function(Function<'f, T>),
}

impl<T> From<Reduction> for Operation<'_, T> {
    #[inline(always)]
    fn from(reduction: Reduction) -> Self {
        Self(Method::Predefined(reduction))
    }
}

/// Sets the packed values at `inout` to those at `input` combined with them.
fn combine<T: Message>(function: &Function<'_, T>, [input, inout]: [&Buffer; 2]) -> Result<()> {
    let unpack = |packed: &Buffer| -> Result<Option<Vec<T>>> {
        let mut values = blank(packed.len() / size_of_item::<T>())?;
        Ok(copy_from(packed, &mut values).ok().map(|()| values))
    };
    // An operand that is invalid stays in the result, so that every rank that gets that refuses it.
    match [unpack(input)?, unpack(inout)?] {
        [None, _] => input.copy_to(inout),
        [_, None] => {}
        [Some(left), Some(mut right)] => {
            left.into_iter().zip(&mut right).for_each(|(left, right)| *right = function(left, *right));
            lend(&right, |result| {
                result.copy_to(inout);
                Ok(())
            })?;
        }
    }
    Ok(())
}

impl<'f, T: Message> Operation<'f, T> {
    /// A closure that combines two items. It must be associative, and the same on all ranks. It need not commute: its
    /// left operand comes from the lower ranks. If it panics, the job ends, since other ranks wait for its result.
    #[doc(alias = "MPI_Op_create")]
    pub fn new(function: impl Fn(T, T) -> T + Send + Sync + 'f) -> Self {
        Self(Method::Function(Arc::new(function)))
    }

    /// Sets each item of `inout` to that of `input` combined with it, on this rank alone.
    #[doc(alias = "MPI_Reduce_local")]
    #[track_caller]
    pub fn apply(
        &self,
        input: &(impl Data<Item = T> + ?Sized),
        inout: &mut (impl DataMut<Item = T> + ?Sized),
    ) -> Result<()> {
        call("apply", || {
            // SAFETY: it is dropped before this returns.
            let reducer = unsafe { self.reducer() }?;
            lend(input, |input| {
                lend_mut(inout, |inout| {
                    ensure!(input.len() == inout.len(), Count, "input and inout differ in their numbers of items");
                    reducer.reduce_local(&input, &inout)
                })
            })
        })
    }

    #[inline(always)]
    pub(crate) fn predefined(&self) -> Option<(Builtin, Basic)> {
        match self.0 {
            Method::Predefined(reduction) => Some(reduction.builtin()).zip(T::LAYOUT.arithmetic),
            Method::Function(_) => None,
        }
    }

    /// What the ranks can compare of it.
    #[inline(always)]
    pub(crate) fn number(&self) -> u64 {
        match self.0 {
            Method::Predefined(reduction) => 1 + reduction as u64,
            Method::Function(_) => 0,
        }
    }

    /// # Safety
    /// The result and its clones are dropped within `'f`.
    #[inline(always)]
    pub(crate) unsafe fn reducer(&self) -> Result<Reducer> {
        match &self.0 {
            &Method::Predefined(reduction) => {
                let reducer = self.predefined().and_then(|(builtin, basic)| Reducer::builtin(builtin, basic).ok());
                reducer.ok_or_else(|| {
                    error!(Op, "{reduction:?} is not defined on {}; use Operation::new", name_of(T::LAYOUT.checksum))
                })
            }
            Method::Function(function) => {
                // SAFETY: only the lifetime changes, and the caller keeps to that.
                calling(unsafe { std::mem::transmute::<Function<'f, T>, Function<'static, T>>(function.clone()) })
            }
        }
    }
}

fn calling<T: Message>(function: Function<'static, T>) -> Result<Reducer> {
    const WHAT: &str = "the closure of a reduction";
    // The operation may be its last owner, and end in any round of progress.
    let function = scopeguard::guard(function, |function| call_back(WHAT, || drop(function)));
    let untyped: UserFn = Arc::new(move |Operands { input, inout, count, .. }| {
        // SAFETY: the core lends so many packed values at each address, the second to be written.
        let [input, inout] = [input, inout].map(|base| unsafe { Buffer::from_raw(base, count * size_of_item::<T>()) });
        if let Err(cause) = call_back(WHAT, || combine(&function, [&input, &inout])) {
            report::abort(101, &format!("a reduction cannot go on at {}: {cause}.", report::whereabouts()))
        }
    });
    Reducer::new(
        &mpi_memory::Operation::User(untyped, false),
        &Datatype::derived(T::LAYOUT.packed_map()?, Recipe::default()),
    )
}

impl<T> fmt::Debug for Operation<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Method::Predefined(reduction) => reduction.fmt(formatter),
            Method::Function(_) => formatter.write_str("a closure"),
        }
    }
}
