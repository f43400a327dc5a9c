//! What the events so far say about each entry and transfer. The `user_ptr` of an event is the key to its record.

use std::collections::{HashMap, HashSet, VecDeque};

use super::{Arrival, Binding, Event, Operation};
use crate::handle::Raw;
use crate::{Counter, Failure, Region, sys};

pub(crate) type Key = usize;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Link {
    /// The handle is kept nowhere else, so an entry in any other state cannot be unlinked.
    Linked(Raw),
    /// Portals has unlinked the entry, and may still use its region.
    Leaving,
    Gone,
    /// The event that would have said so may have been lost.
    Unknown,
}

#[derive(Debug)]
pub(crate) struct EntryRecord {
    pub link: Link,
    pub portal: u32,
    pub region: Region,
    pub counter: Option<Counter>,
    pub tag: u64,
    pub quiet: bool,
    pub use_once: bool,
    pub min_free: usize,
    /// Whether an `Entry` refers to this record.
    pub is_held: bool,
    /// Sandia's library may report a use-once entry as unlinked before it reports the message that did it.
    pub awaits_message: bool,
}

#[derive(Debug, Default)]
pub(crate) struct TransferRecord {
    pub events_due: u8,
    pub notify: Option<u64>,
    pub length: usize,
    pub offset: usize,
    pub failure: Option<Failure>,
    /// It was in flight when the queue overflowed.
    pub is_suspect: bool,
    /// The descriptor, once its `Transfer` has been dropped.
    pub orphan: Option<Box<Binding>>,
}

#[derive(Debug, Default)]
pub(crate) struct Ledger {
    last_key: Key,
    pub entries: HashMap<Key, EntryRecord>,
    /// The keys of the overflow entries.
    pub overflow: HashSet<Key>,
    pub transfers: HashMap<Key, TransferRecord>,
    /// The sum of `events_due` over the transfers that are not suspect, whose events are sure to come.
    pub events_due: usize,
    pub disabled: HashSet<u32>,
    /// Set by the event of a search that has deleted a message. A search has the key 0.
    pub search_has_found: bool,
    pub backlog: VecDeque<Event>,
}

impl Ledger {
    /// Keys are never reused, so an event that comes late finds no record. None is 0.
    pub fn new_key(&mut self) -> Key {
        self.last_key += 1;
        self.last_key
    }

    pub fn remove_entry(&mut self, key: Key) -> Option<EntryRecord> {
        self.overflow.remove(&key);
        self.entries.remove(&key)
    }

    pub fn remove_entry_if_finished(&mut self, key: Key) {
        let is_finished =
            |entry: &EntryRecord| matches!(entry.link, Link::Gone) && !entry.is_held && !entry.awaits_message;
        if self.entries.get(&key).is_some_and(is_finished) {
            self.remove_entry(key);
        }
    }

    pub fn note_overflow(&mut self) {
        self.backlog.push_back(Event::Lost);
        self.transfers.values_mut().for_each(|transfer| transfer.is_suspect = true);
        self.events_due = 0;
        for entry in self.entries.values_mut().filter(|entry| entry.use_once || entry.min_free > 0) {
            entry.awaits_message = false;
            if !matches!(entry.link, Link::Gone) {
                entry.link = Link::Unknown;
            }
        }
    }

    /// Reads only the fields that Portals defines for the event's kind; the others may hold anything.
    pub fn apply(&mut self, event: &sys::ptl_event_t) {
        match event.type_ {
            sys::PTL_EVENT_SEND | sys::PTL_EVENT_ACK | sys::PTL_EVENT_REPLY => self.advance_transfer(event),
            sys::PTL_EVENT_PT_DISABLED => {
                self.disabled.insert(event.pt_index as u32);
                self.backlog.push_back(Event::Disabled { portal: event.pt_index as u32 });
            }
            sys::PTL_EVENT_AUTO_UNLINK | sys::PTL_EVENT_AUTO_FREE => {
                let key = event.user_ptr.addr();
                let Some(entry) = self.entries.get_mut(&key) else { return };
                if event.type_ == sys::PTL_EVENT_AUTO_UNLINK && self.overflow.contains(&key) {
                    entry.link = Link::Leaving;
                } else {
                    entry.link = Link::Gone;
                    self.backlog.extend((!entry.quiet).then_some(Event::Unlinked { tag: entry.tag }));
                    self.remove_entry_if_finished(key);
                }
            }
            kind => {
                Operation::of(kind).into_iter().for_each(|(operation, late)| self.note_message(event, operation, late))
            }
        }
    }

    fn advance_transfer(&mut self, event: &sys::ptl_event_t) {
        let key = event.user_ptr.addr();
        let Some(transfer) = self.transfers.get_mut(&key).filter(|transfer| transfer.events_due > 0) else { return };
        let failure = Failure::from_raw(event.ni_fail_type);
        let is_send = event.type_ == sys::PTL_EVENT_SEND;
        // Nothing answers a message that could not be sent.
        let settled = if is_send && failure.is_some() { transfer.events_due } else { 1 };
        transfer.events_due -= settled;
        self.events_due -= if transfer.is_suspect { 0 } else { usize::from(settled) };
        transfer.failure = transfer.failure.or(failure);
        if !is_send && failure.is_none() {
            (transfer.length, transfer.offset) = (event.mlength as usize, event.remote_offset as usize);
        }
        if transfer.events_due == 0 {
            self.backlog.extend(transfer.notify.map(|tag| Event::Done { tag }));
            if transfer.orphan.is_some() {
                self.transfers.remove(&key);
            }
        }
    }

    fn note_message(&mut self, event: &sys::ptl_event_t, operation: Operation, came_earlier: bool) {
        let key = event.user_ptr.addr();
        self.search_has_found |= key == 0;
        let length = event.mlength as usize;
        let locate = |key: &Key| {
            let region = &self.entries.get(key)?.region;
            Some((region.clone(), region.offset_of(event.start.addr(), length)?))
        };
        let location = if came_earlier { self.overflow.iter().find_map(locate) } else { locate(&key) };
        let Some(entry) = self.entries.get_mut(&key) else { return };

        // The event that says so comes after this one, and the program may drop the entry in between.
        let is_full = |(region, offset): &(Region, usize)| region.len() - offset - length < entry.min_free;
        if matches!(entry.link, Link::Linked(_))
            && (entry.use_once || !came_earlier && location.as_ref().is_some_and(is_full))
        {
            entry.link = Link::Leaving;
        }
        entry.awaits_message = false;
        let failure = Failure::from_raw(event.ni_fail_type);
        if !entry.quiet || came_earlier || failure.is_some() {
            let arrival = Arrival {
                tag: entry.tag,
                operation,
                // SAFETY: The union holds integers, and on a logically addressed interface it holds the rank.
                initiator: unsafe { event.initiator.rank } as u32,
                match_bits: event.match_bits,
                header: if operation == Operation::Get { 0 } else { event.hdr_data },
                requested: event.rlength as usize,
                length,
                location: location.filter(|_| length > 0),
                failure,
            };
            self.backlog.push_back(if came_earlier { Event::Matched(arrival) } else { Event::Arrived(arrival) });
        }
        self.remove_entry_if_finished(key);
    }
}
