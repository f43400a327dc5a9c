//! Collectives. All ranks call each, in the same order.
//!
//! Each has a `Form`, which this module runs on borrowed data, starts on owned data, or plans.

#![allow(unsafe_code)]

mod blocking;
pub(crate) mod form;
pub(crate) mod owned;
pub(crate) mod parts;
pub(crate) mod reduction;
mod values;

use form::Form;
use mpi_base::Result;
use mpi_chapters::collective::Verified;

use crate::call::RustCall;
use crate::communicator::Communicator;
use crate::data::lend::{lend, lend_mut, sink};
use crate::data::message::{Message, blank};
use crate::data::sealed::Readable;
use crate::data::{Data, DataMut};
use crate::request::flight::{Fate, Flight};
use crate::request::pending::Pending;
use crate::request::persistent::{Persistent, Vectors};
use crate::status::Status;

impl<'job> Communicator<'job> {
    /// Runs a collective to its end.
    #[track_caller]
    #[inline(always)]
    pub(crate) fn perform<T: Message>(
        &self,
        name: &'static str,
        form: Form<'_, '_, T>,
        data: &(impl Data<Item = T> + ?Sized),
        result: &mut (impl DataMut<Item = T> + ?Sized),
    ) -> Result<()> {
        self.collectively(name, || {
            lend(data, |data| {
                lend_mut(result, |result| {
                    // SAFETY: it is dropped before the borrows end.
                    self.inner.run_verified(&unsafe { form.with(&self.inner, Some(data), result) }?)
                })
            })
        })
    }

    #[track_caller]
    #[inline(always)]
    fn perform_in_place<T: Message>(
        &self,
        name: &'static str,
        form: Form<'_, '_, T>,
        data: &mut (impl DataMut<Item = T> + ?Sized),
    ) -> Result<()> {
        self.collectively(name, || {
            // SAFETY: it is dropped before the borrows end.
            lend_mut(data, |data| self.inner.run_verified(&unsafe { form.with(&self.inner, None, data) }?))
        })
    }

    /// Makes the vector for the result. A broadcast has none but that of its data.
    ///
    /// # Safety
    /// The vectors outlast the collective's use, and nothing else uses them during that.
    unsafe fn prepare<T: Message>(&self, form: &Form<'_, 'static, T>, vectors: &mut Vectors<T>) -> Result<Verified> {
        let is_in_place = matches!(form, Form::Broadcast(_));
        vectors.result = match is_in_place {
            true => std::mem::take(&mut vectors.data),
            false => blank(form.result_len(&self.inner, vectors.data.len())?)?,
        };
        // SAFETY: the caller's promise, and the closure lasts for good.
        unsafe {
            let (data, (result, staging)) = (vectors.data.bytes()?, sink(&mut vectors.result)?);
            vectors.staging = staging;
            form.with(&self.inner, (!is_in_place).then_some(data), result)
        }
    }

    /// Starts a collective.
    #[track_caller]
    pub(crate) fn launch<T: Message>(
        &self,
        name: &'static str,
        form: Form<'_, 'static, T>,
        data: Vec<T>,
    ) -> Result<Pending<'job, Vec<T>>> {
        let mut vectors = Vectors::reading(data);
        // SAFETY: the result owns the vectors and lends them to nobody. Dropped or forgotten, it frees no memory in use.
        let started = self.collectively(name, || self.inner.start(unsafe { self.prepare(&form, &mut vectors) }?));
        let is_in_place = matches!(form, Form::Broadcast(_));
        let flight = match started {
            Ok(request) => Flight::new(request, Fate::Collective, RustCall::here(name)),
            Err(error) => return Err(error.with_buffer(vectors.into_given(is_in_place))),
        };
        Ok(Pending::new(flight, move |outcome| match outcome.into_result().and_then(|_| vectors.staging.settle()) {
            Ok(()) => Ok(vectors.into_result()),
            Err(error) => Err(error.with_buffer(vectors.into_given(is_in_place))),
        }))
    }

    /// Plans a collective.
    #[track_caller]
    pub(crate) fn arrange<T: Message>(
        &self,
        name: &'static str,
        form: Form<'_, 'static, T>,
        data: Vec<T>,
    ) -> Result<Persistent<'job, T>> {
        let mut vectors = Vectors::reading(data);
        // SAFETY: the result owns the vectors, never resizes them, and lends them only while no use is active.
        let plan = self.collectively(name, || self.inner.plan(unsafe { self.prepare(&form, &mut vectors) }?))?;
        let status = Status { source: self.rank(), tag: 0, count: vectors.result.len() };
        Ok(Persistent::new(plan, vectors, Fate::Collective, Some(status), matches!(form, Form::Broadcast(_))))
    }
}
