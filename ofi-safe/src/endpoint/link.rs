//! The event queue of a connection, and what it has said.
//!
//! ```text
//! connecting ──Connected──▶ connected ──Disconnected──▶ ended
//!      └───────────────Disconnected───────────────────────▲
//! ```
//!
//! The peer is admitted only in the middle state: `tcp` would write a message into the handshake.

use std::collections::VecDeque;
use std::os::fd::OwnedFd;

use rustix::event::epoll;

use crate::completion::events::{Change, EventQueue};
use crate::error::cannot;
use crate::{AddressVector, CompletionQueue, Error, Event, Result, Wait};

pub(crate) struct Link<T> {
    pub(crate) events: EventQueue,
    /// Readable when the descriptor of either queue is.
    pub(super) descriptor: Option<OwnedFd>,
    pub(super) unreported: VecDeque<Event<T>>,
    pub(crate) has_ended: bool,
}

impl<T> Link<T> {
    pub(crate) fn open(peers: &AddressVector, queue: &CompletionQueue) -> Result<Box<Self>> {
        let events = EventQueue::open(&queue.domain, queue.wait)?;
        let mut descriptor = None;
        if queue.wait == Wait::Fd {
            let failure = cannot("make the descriptor of a connection");
            let both = descriptor.insert(epoll::create(epoll::CreateFlags::CLOEXEC).map_err(&failure)?);
            for fd in [queue.wait.descriptor(&queue.fid)?, events.wait.descriptor(&events.fid)?] {
                epoll::add(&*both, fd, epoll::EventData::new_u64(0), epoll::EventFlags::IN).map_err(&failure)?;
            }
        }
        peers.table.set_state(Err(Error::Again));
        Ok(Box::new(Self { events, descriptor, unreported: VecDeque::new(), has_ended: false }))
    }

    pub(super) fn fetch(&mut self, peers: &AddressVector) -> Result<()> {
        while let Some(notice) = self.events.read()? {
            match notice {
                (Change::Connected, data) if !self.has_ended => {
                    peers.table.set_state(Ok(peers.id));
                    self.unreported.push_back(Event::Connected { data });
                }
                (Change::Ended(code), data) => self.end(peers, Event::Disconnected { code, data }),
                _ => {}
            }
        }
        Ok(())
    }

    /// Only the first end counts.
    pub(crate) fn end(&mut self, peers: &AddressVector, event: Event<T>) {
        if !self.has_ended {
            self.has_ended = true;
            peers.table.set_state(Err(Error::Disconnected));
            self.unreported.push_back(event);
        }
    }
}
