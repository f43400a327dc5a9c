//! Collectives that return their results, and that work out the counts themselves.

use mpi_base::{Result, ensure, error};
use mpi_chapters::collective::Verified;

use super::form::Form;
use super::parts::Parts;
use super::reduction::Operation;
use crate::call::call;
use crate::communicator::Communicator;
use crate::data::Data;
use crate::data::lend::{copy_from, lend, lend_mut};
use crate::data::message::{Message, blank, size_of_item};

/// In place of a count: the rank cannot do its part.
const REFUSED: usize = usize::MAX;

fn count<T: Message>(data: &(impl Data<Item = T> + ?Sized)) -> Result<usize> {
    lend(data, |bytes| Ok(bytes.len() / size_of_item::<T>()))
}

/// # Collectives that return their results
///
/// Those with a root are for intracommunicators.
impl Communicator<'_> {
    /// The root's items, however many they are. The others' `data` is not used.
    #[track_caller]
    pub fn broadcast_vec<T: Message>(&self, data: &(impl Data<Item = T> + ?Sized), root: usize) -> Result<Vec<T>> {
        call("broadcast_vec", || {
            self.inner.require_intra()?;
            let mut len = [count(data)?];
            self.broadcast(&mut len, root)?;
            let mut result = blank(len[0])?;
            if self.rank() == root {
                lend(data, |data| copy_from(&data, &mut result))?;
            }
            self.broadcast(&mut result, root).map(|()| result)
        })
    }

    /// One value from each rank.
    #[track_caller]
    pub fn all_gather_value<T: Message>(&self, value: T) -> Result<Vec<T>> {
        call("all_gather_value", || {
            let mut result = blank(self.inner.peer_count())?;
            self.all_gather(&[value], &mut result).map(|()| result)
        })
    }

    /// The items of all ranks in a row, however many each has.
    #[track_caller]
    pub fn all_gather_vec<T: Message>(&self, data: &(impl Data<Item = T> + ?Sized)) -> Result<Vec<T>> {
        call("all_gather_vec", || self.all_gather_counted(data).map(|(_, result)| result))
    }

    pub(crate) fn all_gather_counted<T: Message>(
        &self,
        data: &(impl Data<Item = T> + ?Sized),
    ) -> Result<(Vec<usize>, Vec<T>)> {
        let counts = self.all_gather_value(count(data)?)?;
        let mut result = blank(Parts::<T>::Counts(&counts).reach())?;
        self.all_gather_varying(data, &mut result, &counts).map(|()| (counts, result))
    }

    /// The same, for the root alone. The others get `None`.
    #[track_caller]
    pub fn gather_vec<T: Message>(&self, data: &(impl Data<Item = T> + ?Sized), root: usize) -> Result<Option<Vec<T>>> {
        call("gather_vec", || Ok(self.gather_counted(data, root)?.map(|(_, result)| result)))
    }

    pub(crate) fn gather_counted<T: Message>(
        &self,
        data: &(impl Data<Item = T> + ?Sized),
        root: usize,
    ) -> Result<Option<(Vec<usize>, Vec<T>)>> {
        self.inner.require_intra()?;
        let mut counts = vec![0; if self.rank() == root { self.size() } else { 0 }];
        self.gather(&[count(data)?], &mut counts, root)?;
        let mut result = blank(Parts::<T>::Counts(&counts).reach())?;
        self.gather_varying(data, &mut result, &counts, root)?;
        Ok((self.rank() == root).then_some((counts, result)))
    }

    /// This rank's part of the root's `data`, which has so many items for each. The others' arguments are not used.
    #[track_caller]
    pub fn scatter_vec<T: Message>(
        &self,
        data: &(impl Data<Item = T> + ?Sized),
        counts: &[usize],
        root: usize,
    ) -> Result<Vec<T>> {
        call("scatter_vec", || {
            self.inner.require_intra()?;
            let fits = counts.len() == self.size() && Parts::<T>::Counts(counts).reach() == count(data)?;
            let (refusals, mut own) = (vec![REFUSED; if fits { 0 } else { self.size() }], [0]);
            self.scatter(if fits { counts } else { &refusals }, &mut own, root)?;
            ensure!(
                own[0] != REFUSED,
                Count,
                "the root must give a count for each rank, and as many items as those add up to"
            );
            let mut result = blank(own[0])?;
            self.scatter_varying(data, counts, &mut result, root).map(|()| result)
        })
    }

    /// Combines one value from each rank.
    #[track_caller]
    #[inline]
    pub fn all_reduce_value<'f, T: Message>(&self, value: T, operation: impl Into<Operation<'f, T>>) -> Result<T> {
        let (mut result, operation) = ([value], operation.into());
        call("all_reduce_value", || self.all_reduce(&[value], &mut result, operation)).map(|()| result[0])
    }

    /// The same, by a closure as [`Operation::new`] takes it.
    ///
    /// ```
    /// let world = mpi_core::world()?;
    /// let cheapest = world.all_reduce_with((9.5, world.rank()), |a, b| if b.0 < a.0 { b } else { a })?;
    /// assert_eq!(cheapest, (9.5, 0));
    /// # Ok::<(), mpi_core::Error>(())
    /// ```
    #[track_caller]
    pub fn all_reduce_with<T: Message>(&self, value: T, combine: impl Fn(T, T) -> T + Send + Sync) -> Result<T> {
        call("all_reduce_with", || self.all_reduce_value(value, Operation::new(combine)))
    }

    /// Sends each item to the rank that `owner` names. It gives those that have come: in the order of their senders, and
    /// from each in their own order. If `owner` names no rank on any rank, it fails on all.
    ///
    /// ```
    /// let world = mpi_core::world()?;
    /// let mine = world.exchange(0..100_usize, |number| number % world.size())?;
    /// assert!(mine.iter().all(|number| number % world.size() == world.rank()));
    /// # Ok::<(), mpi_core::Error>(())
    /// ```
    #[track_caller]
    pub fn exchange<T: Message>(
        &self,
        items: impl IntoIterator<Item = T>,
        owner: impl FnMut(&T) -> usize,
    ) -> Result<Vec<T>> {
        let items: Vec<T> = items.into_iter().collect();
        let (owners, ranks): (Vec<usize>, _) = (items.iter().map(owner).collect(), self.inner.peer_count());
        call("exchange", || {
            let stray = owners.iter().find(|&&owner| owner >= ranks);
            let mut sent = vec![if stray.is_some() { REFUSED } else { 0 }; ranks];
            owners.iter().filter(|_| stray.is_none()).for_each(|&owner| sent[owner] += 1);
            let received = self.swap_counts::<T>(&sent)?;
            if let Some(stray) = stray {
                return Err(error!(Rank, "the owner of an item is {stray}, but the ranks are 0 to {}", ranks - 1));
            }
            if let Some(rank) = received.iter().position(|&count| count == REFUSED) {
                return Err(error!(Rank, "rank {rank} has an item whose owner is no rank"));
            }
            let mut places: Vec<_> =
                sent.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count))).collect();
            let mut sorted = blank(items.len())?;
            for (item, owner) in items.into_iter().zip(owners) {
                sorted[places[owner]] = item;
                places[owner] += 1;
            }
            let mut result = blank(Parts::<T>::Counts(&received).reach())?;
            self.exchange_as_agreed(&sorted, Form::AllToAll(Some([(&sent).into(), (&received).into()])), &mut result)?;
            Ok(result)
        })
    }

    /// Tells each rank how many items it gets, and of which type.
    fn swap_counts<T: Message>(&self, sent: &[usize]) -> Result<Vec<usize>> {
        let sent: Vec<_> = sent.iter().map(|&count| [count, T::LAYOUT.checksum as usize]).collect();
        let mut received = vec![[0; 2]; sent.len()];
        self.all_to_all(&sent, &mut received)?;
        let other = received.iter().position(|&[_, checksum]| checksum != T::LAYOUT.checksum as usize);
        other.map_or(Ok(()), |rank| Err(error!(Type, "rank {rank} has another type of item")))?;
        Ok(received.into_iter().map(|[count, _]| count).collect())
    }

    /// With nothing to verify, ranks that have no items for each other send no message.
    fn exchange_as_agreed<T: Message>(&self, data: &[T], form: Form<'_, 'static, T>, result: &mut [T]) -> Result<()> {
        self.collectively("exchange", || {
            lend(data, |data| {
                lend_mut(result, |result| {
                    // SAFETY: it is dropped before the borrows end.
                    let Verified { collective, .. } = unsafe { form.with(&self.inner, Some(data), result) }?;
                    self.inner.run(collective)
                })
            })
        })
    }
}
