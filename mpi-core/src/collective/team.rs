//! What a collective algorithm needs of the ranks that it runs on.

use std::ops::ControlFlow::{Break, Continue};

use crate::Result;
use crate::buffer::Buffer;
use crate::protocol::target::{Merge, Target};
use crate::reduction::Reducer;
use crate::request::Request;
use crate::task::{self, Trigger};

/// Shorter data is not worth combining as it comes.
const MERGE_ABOVE: usize = 512;

/// Messages between the ranks of one collective operation, in order between each pair.
///
/// A transfer that fails is noted and counts as complete, so the algorithm goes on and no other rank waits for ever.
pub(crate) trait Team: Sync + Sized {
    fn rank(&self) -> usize;
    /// How many ranks can be sent to.
    fn size(&self) -> usize;
    /// Whether ranks share CPUs, so that each step that waits for another rank costs a context switch.
    fn is_crowded(&self) -> bool;
    /// Whether messages may cross a network, where a step costs as much as copying tens of KiB.
    fn is_far(&self) -> bool {
        false
    }
    fn start_send(&self, to: usize, data: &Buffer) -> Request;
    fn start_receive(&self, from: usize, target: Target) -> Request;
    /// Ends a request, if it is complete.
    fn try_finish(&self, request: Request) -> bool;

    /// As `try_finish`, but it may poll for a moment. It stops at the request's own message, so that the next one is
    /// not copied as unexpected.
    fn finish_soon(&self, _request: Request) -> bool {
        false
    }

    fn wait(&self, request: Request) -> impl Future<Output = ()> + Send {
        let mut is_first = true;
        task::on(move || {
            let has_ended = (std::mem::take(&mut is_first) && self.finish_soon(request)) || self.try_finish(request);
            if has_ended { Break(()) } else { Continue(Trigger::Completion(request)) }
        })
    }

    fn wait_all(&self, requests: Vec<Request>) -> impl Future<Output = ()> + Send {
        async move {
            for request in requests {
                self.wait(request).await;
            }
        }
    }

    fn send(&self, to: usize, data: &Buffer) -> impl Future<Output = ()> + Send {
        self.wait(self.start_send(to, data))
    }

    fn receive(&self, from: usize, buffer: &Buffer) -> impl Future<Output = ()> + Send {
        self.wait(self.start_receive(from, buffer.clone().into()))
    }

    fn exchange(&self, to: usize, data: &Buffer, from: usize, buffer: &Buffer) -> impl Future<Output = ()> + Send {
        let (sending, receiving) = (self.send(to, data), self.receive(from, buffer));
        async move {
            receiving.await;
            sending.await;
        }
    }

    /// Sets `out` to the data from a rank combined with `local`, the lower rank's on the left; and sends meanwhile.
    /// `out` may be `local`, or what is sent.
    fn reduce_from(
        &self,
        from: usize,
        reducer: &Reducer,
        local: &Buffer,
        out: &Buffer,
        send: Option<(usize, &Buffer)>,
    ) -> impl Future<Output = Result<()>> + Send {
        async move {
            let arrived_is_left = from < self.rank();
            let out_is_sent = send.is_some_and(|(_, data)| data.is(out));
            let merges = reducer.unit().is_power_of_two() && out.len() > MERGE_ABOVE && !out_is_sent;
            let kernel = reducer.kernel().filter(|_| merges);
            let lands_in_out = kernel.is_some() || !(out_is_sent || out.is(local));
            let arrived = if lands_in_out { out.clone() } else { Buffer::scratch(out.len())? };
            let merge = kernel.map(|kernel| Box::new(Merge { kernel, local: local.clone(), arrived_is_left }));
            let sending = send.map_or(Request::COMPLETE, |(to, data)| self.start_send(to, data));
            self.wait(self.start_receive(from, Target { buffer: arrived.clone(), merge })).await;
            self.wait(sending).await;
            match kernel {
                Some(_) => Ok(()),
                None if arrived_is_left => reducer.apply(&arrived, local, out),
                None => reducer.apply(local, &arrived, out),
            }
        }
    }
}

/// Some of the ranks of a team, as a team of their own.
pub(crate) struct Subset<'a, T> {
    team: &'a T,
    ranks: &'a [usize],
    place: usize,
}

impl<'a, T: Team> Subset<'a, T> {
    /// `None` on a rank that is not among them.
    pub fn of(team: &'a T, ranks: &'a [usize]) -> Option<Self> {
        ranks.iter().position(|&rank| rank == team.rank()).map(|place| Self { team, ranks, place })
    }
}

impl<T: Team> Team for Subset<'_, T> {
    fn rank(&self) -> usize {
        self.place
    }

    fn size(&self) -> usize {
        self.ranks.len()
    }

    fn is_crowded(&self) -> bool {
        self.team.is_crowded()
    }

    fn is_far(&self) -> bool {
        self.team.is_far()
    }

    fn start_send(&self, to: usize, data: &Buffer) -> Request {
        self.team.start_send(self.ranks[to], data)
    }

    fn start_receive(&self, from: usize, target: Target) -> Request {
        self.team.start_receive(self.ranks[from], target)
    }

    fn try_finish(&self, request: Request) -> bool {
        self.team.try_finish(request)
    }

    fn finish_soon(&self, request: Request) -> bool {
        self.team.finish_soon(request)
    }
}
