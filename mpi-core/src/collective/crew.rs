//! The ranks of a communicator as the team of one collective operation.

use std::sync::OnceLock;

use super::team::Team;
use crate::buffer::Buffer;
use crate::communicator::{Communicator, Route};
use crate::matching::Envelope;
use crate::point_to_point::{post, send_to};
use crate::protocol::context::Plane;
use crate::protocol::target::Target;
use crate::request::Request;
use crate::{Error, Result, runtime};

pub(crate) struct Crew<'a> {
    comm: &'a Communicator,
    route: &'a Route,
    plane: Plane,
    tag: i32,
    /// Where only some take part: their ranks in the communicator, and the place of this one among them.
    subset: Option<(&'a [usize], usize)>,
    first_error: OnceLock<Error>,
}

impl<'a> Crew<'a> {
    fn new(comm: &'a Communicator, route: &'a Route, plane: Plane, tag: i32) -> Self {
        Self { comm, route, plane, tag, subset: None, first_error: OnceLock::new() }
    }

    /// This process's own group.
    pub fn within(comm: &'a Communicator, tag: i32) -> Result<Self> {
        let plane = if comm.is_inter() { Plane::WithinGroup } else { Plane::Collective };
        Ok(Self::new(comm, &comm.routes()?.within, plane, tag))
    }

    /// The remote group of an intercommunicator.
    pub fn across(comm: &'a Communicator, tag: i32) -> Result<Self> {
        Ok(Self::new(comm, &comm.routes()?.across, Plane::Collective, tag))
    }

    /// The ranks that a call can name, under a tag of the user's.
    pub fn creating(comm: &'a Communicator, tag: i32) -> Result<Self> {
        Ok(Self::new(comm, &comm.routes()?.across, Plane::Creation, tag))
    }

    /// Some of the ranks, under a tag of the user's.
    pub fn among(comm: &'a Communicator, ranks: &'a [usize], place: usize, tag: i32) -> Result<Self> {
        Ok(Self { subset: Some((ranks, place)), ..Self::creating(comm, tag)? })
    }

    /// The first error of its transfers.
    pub fn verdict(self) -> Result<()> {
        self.first_error.into_inner().map_or(Ok(()), Err)
    }

    #[inline]
    fn member(&self, place: usize) -> usize {
        self.subset.map_or(place, |(ranks, _)| ranks[place])
    }

    #[cold]
    fn fail(&self, error: Error) -> Request {
        self.first_error.get_or_init(|| error);
        Request::COMPLETE
    }
}

impl Team for Crew<'_> {
    fn rank(&self) -> usize {
        self.subset.map_or(self.comm.rank(), |(_, place)| place)
    }

    fn size(&self) -> usize {
        self.subset.map_or(self.route.size(), |(ranks, _)| ranks.len())
    }

    fn is_crowded(&self) -> bool {
        runtime::host().crowded
    }

    #[inline(never)]
    fn start_send(&self, to: usize, data: &Buffer) -> Request {
        let to = self.route.to(self.member(to), self.plane, self.comm.rank(), self.tag);
        send_to(to, data, false).unwrap_or_else(|error| self.fail(error))
    }

    #[inline(never)]
    fn start_receive(&self, from: usize, target: Target) -> Request {
        let (context, source) = (self.comm.context(self.plane), self.member(from) as i32);
        post(Envelope { context, source, tag: self.tag }, target).unwrap_or_else(|error| self.fail(error))
    }

    #[inline(never)]
    fn try_finish(&self, request: Request) -> bool {
        request.try_finish().map(|outcome| outcome.error.map(|error| self.fail(error))).is_some()
    }
}
