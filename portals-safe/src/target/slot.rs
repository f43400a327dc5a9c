//! The native entry of the portal table, which a portal and its entries share.

use std::ptr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::{EntryOptions, Match, PortalOptions};
use crate::error::{call, require};
use crate::handle::{PATIENCE, Raw, lock};
use crate::nic::{Address, Nic};
use crate::queue::{EntryRecord, Key, Ledger, Link, Search};
use crate::{Counter, Error, EventQueue, PhysicalId, Region, sys};

#[derive(Debug)]
pub(super) struct Slot {
    pub index: u32,
    is_matching: bool,
    /// Entries that were busy when they were dropped. Each later append or drop tries them again.
    pub stubborn: Mutex<Vec<Key>>,
    pub queue: EventQueue,
}

/// The native forms of an entry; the interface's kind decides which is used.
fn describe(
    nic: &Nic,
    region: &Region,
    rule: Option<Match>,
    options: EntryOptions<'_>,
    ct_handle: sys::ptl_handle_ct_t,
) -> Result<(sys::ptl_le_t, sys::ptl_me_t), Error> {
    let (start, length) = (region.as_ptr().cast(), region.len() as _);
    let uid = options.user.map_or(sys::PTL_UID_ANY, |user| user as _);
    let (options, rule) = (options.to_bits(rule.as_ref()), rule.unwrap_or(Match::any()));
    let mut me = sys::ptl_me_t { start, length, ct_handle, uid, options, ..Default::default() };
    let anybody = if nic.is_physical() {
        Address::Physical(PhysicalId { node: sys::PTL_NID_ANY as u32, process: sys::PTL_PID_ANY as u32 })
    } else {
        Address::Rank(sys::PTL_RANK_ANY as u32)
    };
    rule.source.map_or(Ok(()), |source| source.check_form(nic))?;
    me.match_id = rule.source.unwrap_or(anybody).to_raw();
    (me.match_bits, me.ignore_bits, me.min_free) = (rule.bits, rule.ignored, rule.min_free.unwrap_or(0) as _);
    #[allow(clippy::needless_update, reason = "a site's header may have more fields")]
    Ok((sys::ptl_le_t { start, length, ct_handle, uid, options, ..Default::default() }, me))
}

impl Slot {
    pub fn new(queue: &EventQueue, options: PortalOptions, is_matching: bool) -> Result<Self, Error> {
        let nic = queue.nic();
        let highest = nic.limits.max_portal_index;
        require!(options.index.is_none_or(|index| index <= highest), "the highest portal index is {highest}");
        let wanted = options.index.map_or(sys::PTL_PT_ANY, |index| index as _);
        let bits = if options.flow_control { sys::PTL_PT_FLOWCTRL } else { 0 };
        let mut index = 0;
        // SAFETY: The queue is allocated on this open interface, and the slot keeps it.
        unsafe { call!(nic.functions(), PtlPTAlloc(nic.raw.0, bits, queue.as_raw(), wanted, &mut index)) }?;
        Ok(Self { index: index as u32, is_matching, stubborn: Mutex::default(), queue: queue.clone() })
    }

    pub fn nic(&self) -> &Arc<Nic> {
        self.queue.nic()
    }

    pub fn append(&self, region: &Region, rule: Option<Match>, options: EntryOptions<'_>) -> Result<Key, Error> {
        let nic = self.nic();
        let (le, me) = describe(nic, region, rule, options, Counter::handle_for(options.counter, nic)?)?;
        let list = if options.overflow { sys::PTL_OVERFLOW_LIST } else { sys::PTL_PRIORITY_LIST };
        self.retry_stubborn();

        // With the ledger locked, no thread can meet the entry's first event before its record.
        let (_lists, mut ledger) = (lock(&nic.lists), self.queue.0.lock());
        let key = ledger.new_key();
        let (functions, index, user) = (nic.functions(), self.index as _, ptr::without_provenance_mut(key));
        // SAFETY: The portal is allocated and of this kind. The record keeps the region and the counter until Portals
        // has finished with them.
        let handle = unsafe {
            Raw::acquire(|handle| match rule {
                Some(_) => call!(functions, PtlMEAppend(nic.raw.0, index, &me, list, user, handle)),
                None => call!(functions, PtlLEAppend(nic.raw.0, index, &le, list, user, handle)),
            })
        }?;
        let record = EntryRecord {
            link: Link::Linked(handle),
            portal: self.index,
            region: region.clone(),
            counter: options.counter.cloned(),
            tag: options.tag,
            quiet: options.quiet,
            use_once: options.use_once,
            min_free: me.min_free as usize,
            is_held: true,
            awaits_message: options.use_once,
        };
        ledger.entries.insert(key, record);
        ledger.overflow.extend(options.overflow.then_some(key));
        Ok(key)
    }

    /// Unlinks an entry unless Portals has done so, and says whether this call did it.
    pub fn unlink(&self, key: Key) -> Result<bool, Error> {
        let (_lists, mut ledger) = (lock(&self.nic().lists), self.queue.0.lock_current()?);
        let Some(handle) = linked_handle(&ledger, key)? else { return Ok(false) };
        let functions = self.nic().functions();
        // SAFETY: No event so far says that Portals has unlinked the entry. If it does so at this very moment, no append
        // can take the handle over, and the call fails.
        let result = unsafe {
            if self.is_matching {
                call!(functions, PtlMEUnlink(handle.0))
            } else {
                call!(functions, PtlLEUnlink(handle.0))
            }
        };
        if result.is_err() {
            self.queue.0.drain(&mut ledger)?;
            if linked_handle(&ledger, key)?.is_none() {
                return Ok(false);
            }
        }
        let link = match result {
            Ok(()) => Link::Gone,
            Err(Error::Native { code: sys::PTL_IN_USE, .. }) => Link::Linked(handle),
            Err(_) => Link::Unknown,
        };
        if let Some(entry) = ledger.entries.get_mut(&key) {
            entry.link = link;
            entry.awaits_message &= result.is_err();
        }
        ledger.remove_entry_if_finished(key);
        result.map(|()| true)
    }

    pub fn retry_stubborn(&self) {
        lock(&self.stubborn)
            .retain(|&key| matches!(self.unlink(key), Err(Error::Native { code: sys::PTL_IN_USE, .. })));
    }

    pub fn enable(&self) -> Result<(), Error> {
        let (nic, mut ledger) = (self.nic(), self.queue.0.lock_current()?);
        // SAFETY: The portal is allocated.
        unsafe { call!(nic.functions(), PtlPTEnable(nic.raw.0, self.index as _)) }?;
        ledger.disabled.remove(&self.index);
        Ok(())
    }

    pub fn disable(&self) -> Result<(), Error> {
        let (nic, mut ledger) = (self.nic(), self.queue.0.lock_current()?);
        if nic.functions().PtlPTDisable.is_err() {
            return Err(Error::Unsupported("PtlPTDisable"));
        }
        // Sandia's library never returns from disabling a portal that has refused a message while it was disabled.
        if !ledger.disabled.contains(&self.index) {
            // SAFETY: The portal is allocated.
            unsafe { call!(nic.functions(), PtlPTDisable(nic.raw.0, self.index as _)) }?;
            ledger.disabled.insert(self.index);
        }
        Ok(())
    }

    /// Starts a search for the first unclaimed message that satisfies `rule`. Its event has `key`.
    fn post_search(&self, rule: Option<Match>, operation: sys::ptl_search_op_t, key: Key) -> Result<(), Error> {
        let (nic, nothing) = (self.nic(), Region::zeroed(0));
        let options = EntryOptions::new(crate::Access::PutAndGet).use_once();
        let (le, me) = describe(nic, &nothing, rule.map(Match::for_search), options, sys::PTL_CT_NONE)?;
        let (ni, index, user) = (nic.raw.0, self.index as _, ptr::without_provenance_mut(key));
        // SAFETY: The portal is allocated and of this kind, and a search keeps nothing of its description.
        unsafe {
            match rule {
                Some(_) => call!(nic.functions(), PtlMESearch(ni, index, &me, operation, user)),
                None => call!(nic.functions(), PtlLESearch(ni, index, &le, operation, user)),
            }
        }
    }

    /// Searches, and waits for the answer, which comes as an event.
    pub fn search(&self, rule: Option<Match>, operation: sys::ptl_search_op_t) -> Result<Search, Error> {
        let queue = &self.queue.0;
        // Sandia's library gives a search an entry's handle for a moment.
        let (lists, mut ledger) = (lock(&self.nic().lists), queue.lock_current()?);
        let key = ledger.new_key();
        self.post_search(rule, operation, key)?;
        let regions = ledger.overflow.iter().filter_map(|key| Some(ledger.entries.get(key)?.region.clone())).collect();
        ledger.searches.insert(key, Search::Waiting(regions));
        drop((ledger, lists));
        let is_answered = |ledger: &mut Ledger| !matches!(ledger.searches[&key], Search::Waiting(_));
        let waited = queue.wait_for(Duration::MAX, |ledger| is_answered(ledger).then_some(()));
        match (queue.lock().searches.remove(&key), waited?) {
            (Some(Search::Lost) | None, _) => Err(Error::EventsLost),
            (Some(answer), _) => Ok(answer),
        }
    }

    /// An overflow entry cannot be unlinked while it holds a message that nobody has claimed.
    fn discard_unclaimed(&self) -> Result<(), Error> {
        // One at a time, since the events of all at once might overflow the queue.
        loop {
            let (_lists, mut ledger) = (lock(&self.nic().lists), self.queue.0.lock_current()?);
            self.post_search(self.is_matching.then(Match::any), sys::PTL_SEARCH_DELETE, 0)?;
            ledger.search_has_found = false;
            self.queue.0.drain(&mut ledger)?;
            if !ledger.search_has_found {
                return Ok(());
            }
        }
    }

    /// Unlinks all entries, and waits for those that Portals is still using.
    fn clear(&self) -> Result<(), Error> {
        // This only keeps new messages from making entries busy again, and not every library can.
        let _ = self.disable();
        let deadline = Instant::now() + PATIENCE;
        loop {
            let ledger = self.queue.0.lock_current()?;
            let is_busy = |entry: &EntryRecord| {
                entry.portal == self.index && matches!(entry.link, Link::Linked(_) | Link::Leaving)
            };
            let busy: Vec<Key> =
                ledger.entries.iter().filter(|(_, entry)| is_busy(entry)).map(|(&key, _)| key).collect();
            let has_overflow = busy.iter().any(|key| ledger.overflow.contains(key));
            drop(ledger);
            if has_overflow {
                self.discard_unclaimed()?;
            }
            let left = busy.into_iter().filter(|&key| !matches!(self.unlink(key), Ok(true))).count();
            if left == 0 || Instant::now() > deadline {
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

fn linked_handle(ledger: &Ledger, key: Key) -> Result<Option<Raw>, Error> {
    match ledger.entries.get(&key).map(|entry| entry.link) {
        Some(Link::Linked(handle)) => Ok(Some(handle)),
        Some(Link::Unknown) => Err(Error::EventsLost),
        Some(Link::Leaving | Link::Gone) | None => Ok(None),
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        // Whatever this fails to unlink is dealt with below.
        let _ = self.clear();
        let (nic, mut ledger) = (self.nic(), self.queue.0.lock());
        // SAFETY: The portal is allocated; if entries are left on it, the call fails.
        if unsafe { nic.functions().PtlPTFree(nic.raw.0, self.index as _) } != sys::PTL_OK {
            self.queue.0.handle.abandon();
        }
        ledger.disabled.remove(&self.index);
        let keys: Vec<Key> =
            ledger.entries.iter().filter(|(_, entry)| entry.portal == self.index).map(|(&key, _)| key).collect();
        for entry in keys.into_iter().filter_map(|key| ledger.remove_entry(key)) {
            if !matches!(entry.link, Link::Gone) {
                entry.counter.inspect(|counter| counter.0.abandon());
                nic.bury(entry.region);
            }
        }
    }
}
