//! What the events so far say about each entry and transfer. The `user_ptr` of an event is the key to its record.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, OnceLock};

use super::{Arrival, Binding, Event, Operation, Unexpected};
use crate::handle::Raw;
use crate::triggers::Fate;
use crate::{Counter, Failure, PhysicalId, Region, sys};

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
    /// Its events may never come: it was in flight when the queue overflowed, or may have been cancelled.
    pub is_suspect: bool,
    /// For a triggered operation, until its first event shows that it has started.
    pub trigger: Option<Arc<OnceLock<Fate>>>,
    /// What cancelling has done to it, once the ledger has taken note.
    pub fate: Option<Fate>,
    /// The descriptor, once its `Transfer` has been dropped.
    pub orphan: Option<Box<Binding>>,
}

#[derive(Debug)]
pub(crate) enum Search {
    /// With the regions of the overflow entries. Sandia's library may report one as free before it reports the message
    /// that a search has taken from it.
    Waiting(Vec<Region>),
    Seen(Unexpected),
    Claimed(Arrival),
    Nothing,
    Lost,
}

#[derive(Debug, Default)]
pub(crate) struct Ledger {
    is_physical: bool,
    cancellations: usize,
    pub searches: HashMap<Key, Search>,
    last_key: Key,
    pub entries: HashMap<Key, EntryRecord>,
    /// The keys of the overflow entries.
    pub overflow: HashSet<Key>,
    pub transfers: HashMap<Key, TransferRecord>,
    /// The sum of `events_due` over the transfers that are not suspect, whose events are sure to come.
    pub events_due: usize,
    pub disabled: HashSet<u32>,
    /// Set by the event of a search with the key 0, which has deleted a message that nobody wants.
    pub search_has_found: bool,
    pub backlog: VecDeque<Event>,
}

impl Ledger {
    pub fn new(is_physical: bool) -> Self {
        Self { is_physical, ..Self::default() }
    }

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
        let waiting = self.searches.values_mut().filter(|search| matches!(search, Search::Waiting(_)));
        waiting.for_each(|search| *search = Search::Lost);
        for entry in self.entries.values_mut().filter(|entry| entry.use_once || entry.min_free > 0) {
            entry.awaits_message = false;
            if !matches!(entry.link, Link::Gone) {
                entry.link = Link::Unknown;
            }
        }
    }

    /// Ends the transfers that have been cancelled, if the interface's count of cancellations has moved.
    pub fn note_cancellations(&mut self, count: usize) {
        if std::mem::replace(&mut self.cancellations, count) == count {
            return;
        }
        self.transfers.retain(|_, transfer| {
            let Some(&fate) = transfer.trigger.as_ref().and_then(|trigger| trigger.get()) else { return true };
            (transfer.trigger, transfer.fate) = (None, Some(fate));
            self.events_due -= if transfer.is_suspect { 0 } else { usize::from(transfer.events_due) };
            self.backlog.extend(transfer.notify.take().map(|tag| Event::Done { tag }));
            match fate {
                Fate::Cancelled => transfer.events_due = 0,
                Fate::Unknown => transfer.is_suspect = true,
            }
            transfer.events_due > 0 || transfer.orphan.is_none()
        });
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
            _ if self.searches.contains_key(&event.user_ptr.addr()) => self.answer_search(event),
            kind => {
                Operation::of(kind).into_iter().for_each(|(operation, late)| self.note_message(event, operation, late))
            }
        }
    }

    fn advance_transfer(&mut self, event: &sys::ptl_event_t) {
        let key = event.user_ptr.addr();
        let Some(transfer) = self.transfers.get_mut(&key).filter(|transfer| transfer.events_due > 0) else { return };
        let failure = Failure::from_raw(event.ni_fail_type);
        transfer.trigger = None;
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

    fn answer_search(&mut self, event: &sys::ptl_event_t) {
        let Some(search) = self.searches.get_mut(&event.user_ptr.addr()) else { return };
        let Search::Waiting(regions) = search else { return };
        *search = match Operation::of(event.type_) {
            Some((operation, _)) => {
                let later = self.overflow.iter().filter_map(|key| Some(&self.entries.get(key)?.region));
                let location = regions.iter().chain(later).find_map(|region| locate_in(region, event));
                Search::Claimed(arrival(event, self.is_physical, 0, operation, location))
            }
            None if event.ni_fail_type == sys::PTL_NI_OK => Search::Seen(header_of(event, self.is_physical)),
            None => Search::Nothing,
        };
    }

    fn note_message(&mut self, event: &sys::ptl_event_t, operation: Operation, came_earlier: bool) {
        let key = event.user_ptr.addr();
        self.search_has_found |= key == 0;
        let length = event.mlength as usize;
        let locate = |key: &Key| locate_in(&self.entries.get(key)?.region, event);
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
            let arrival = arrival(event, self.is_physical, entry.tag, operation, location);
            self.backlog.push_back(if came_earlier { Event::Matched(arrival) } else { Event::Arrived(arrival) });
        }
        self.remove_entry_if_finished(key);
    }
}

fn locate_in(region: &Region, event: &sys::ptl_event_t) -> Option<(Region, usize)> {
    Some((region.clone(), region.offset_of(event.start.addr(), event.mlength as usize)?))
}

fn header_of(event: &sys::ptl_event_t, is_physical: bool) -> Unexpected {
    // SAFETY: The union holds integers, in the form that the interface's addressing says.
    let (initiator, physical_initiator) = unsafe {
        if is_physical {
            (
                u32::MAX,
                Some(PhysicalId { node: event.initiator.phys.nid as u32, process: event.initiator.phys.pid as u32 }),
            )
        } else {
            (event.initiator.rank as u32, None)
        }
    };
    let (requested, length) = (event.rlength as usize, event.mlength as usize);
    Unexpected {
        initiator,
        physical_initiator,
        match_bits: event.match_bits,
        requested,
        length,
        header: event.hdr_data,
    }
}

fn arrival(
    event: &sys::ptl_event_t,
    is_physical: bool,
    tag: u64,
    operation: Operation,
    location: Option<(Region, usize)>,
) -> Arrival {
    let Unexpected { initiator, physical_initiator, match_bits, requested, length, header } =
        header_of(event, is_physical);
    Arrival {
        tag,
        operation,
        initiator,
        physical_initiator,
        match_bits,
        header: if operation == Operation::Get { 0 } else { header },
        requested,
        length,
        location: location.filter(|_| length > 0),
        failure: Failure::from_raw(event.ni_fail_type),
    }
}
