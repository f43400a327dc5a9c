//! Waiting for whichever of many requests is complete first.

use std::collections::VecDeque;

use mpi_base::Result;
use mpi_engine::{Engine, wait};

use super::Wait;
use crate::call::{RustCall, without_unwinding};

/// Requests of one type, each known by the number that [`push`](Self::push) has given it: 0, 1, 2 and so on.
///
/// ```
/// let world = mpi_core::world()?;
/// let mut receives = mpi_core::Requests::new();
/// for tag in 0..3 {
///     receives.push(world.start_receive(vec![0], world.rank(), tag)?);
/// }
/// world.send(&[7], world.rank(), 2)?;
/// let (number, result) = receives.wait_any().unwrap();
/// assert_eq!((number, result?.0), (2, vec![7]));
/// # Ok::<(), mpi_core::Error>(())
/// ```
#[derive(Debug)]
pub struct Requests<R> {
    /// A search goes round from where the last one has ended, so none starves, and ending them all takes linear time.
    live: VecDeque<(usize, R)>,
    pushed: usize,
}

impl<R: Wait> Requests<R> {
    /// None.
    pub fn new() -> Self {
        Self { live: VecDeque::new(), pushed: 0 }
    }

    /// Adds one, and gives its number.
    pub fn push(&mut self, request: R) -> usize {
        self.live.push_back((self.pushed, request));
        self.pushed += 1;
        self.pushed - 1
    }

    /// How many have yet to be taken out.
    pub fn len(&self) -> usize {
        self.live.len()
    }

    /// Whether all have been.
    pub fn is_empty(&self) -> bool {
        self.live.is_empty()
    }

    /// Brings one that is complete to the front.
    #[track_caller]
    fn find(&mut self, name: &'static str, blocks: bool) -> Option<()> {
        let look = || self.live.iter().position(|(_, request)| request.flight().has_completed());
        self.live.front()?;
        let place =
            RustCall::here(name).during(|| without_unwinding(|| wait::until_or_once(Engine::nearest(), blocks, look)));
        place.map(|place| self.live.rotate_left(place))
    }

    #[track_caller]
    fn take_front(&mut self) -> Option<(usize, Result<R::Output>)> {
        let (number, request) = self.live.pop_front()?;
        Some((number, request.wait()))
    }

    #[track_caller]
    fn take_complete(&mut self) -> Vec<(usize, Result<R::Output>)> {
        let mut ended = Vec::new();
        for _ in 0..self.live.len() {
            match self.live[0].1.flight().has_completed() {
                true => ended.extend(self.take_front()),
                false => self.live.rotate_left(1),
            }
        }
        ended
    }

    /// Waits until one is complete, and takes it out. `None` if it has none.
    #[doc(alias = "MPI_Waitany")]
    #[track_caller]
    pub fn wait_any(&mut self) -> Option<(usize, Result<R::Output>)> {
        self.find("wait_any", true)?;
        self.take_front()
    }

    /// Makes progress, and takes out one that is complete, if there is any.
    #[doc(alias = "MPI_Testany")]
    #[track_caller]
    pub fn test_any(&mut self) -> Option<(usize, Result<R::Output>)> {
        self.find("test_any", false)?;
        self.take_front()
    }

    /// Waits until one is complete, and takes out all that are.
    #[doc(alias = "MPI_Waitsome")]
    #[track_caller]
    pub fn wait_some(&mut self) -> Vec<(usize, Result<R::Output>)> {
        self.find("wait_some", true);
        self.take_complete()
    }

    /// Makes progress, and takes out all that are complete.
    #[doc(alias = "MPI_Testsome")]
    #[track_caller]
    pub fn test_some(&mut self) -> Vec<(usize, Result<R::Output>)> {
        self.find("test_some", false);
        self.take_complete()
    }

    /// Makes progress, and gives the numbers of those that are complete. They stay in it.
    #[doc(alias = "MPI_Request_get_status_any", alias = "MPI_Request_get_status_some")]
    #[track_caller]
    pub fn completed(&mut self) -> impl Iterator<Item = usize> {
        self.find("completed", false);
        self.live.iter().filter(|(_, request)| request.flight().has_completed()).map(|&(number, _)| number)
    }

    /// Makes progress, and tells whether [`wait_all`](Self::wait_all) would return at once.
    #[doc(alias = "MPI_Testall", alias = "MPI_Request_get_status_all")]
    pub fn are_complete(&self) -> bool {
        self.live.iter().all(|(_, request)| request.flight().has_completed() || request.flight().is_complete())
    }

    /// Waits for all, and gives how each has ended, in the order of their numbers.
    #[doc(alias = "MPI_Waitall")]
    #[track_caller]
    pub fn wait_all(mut self) -> Vec<Result<R::Output>> {
        self.live.make_contiguous().sort_by_key(|&(number, _)| number);
        let mut results = Vec::with_capacity(self.len());
        for (_, request) in self.live {
            results.push(request.wait());
        }
        results
    }
}

impl<R: Wait> Default for Requests<R> {
    fn default() -> Self {
        Self::new()
    }
}

impl<R: Wait> FromIterator<R> for Requests<R> {
    fn from_iter<I: IntoIterator<Item = R>>(requests: I) -> Self {
        let live: VecDeque<_> = requests.into_iter().enumerate().collect();
        Self { pushed: live.len(), live }
    }
}
