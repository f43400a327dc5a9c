//! Reading a native event queue.

use std::ptr::{self, NonNull};
use std::sync::Arc;

use super::wait::is_idle;
use crate::discovery::info::OwnedInfo;
use crate::error::check;
use crate::fid::OwnedFid;
use crate::{Code, Domain, Result, Wait, sys};

/// The most private data that is read from an event. `tcp` and `verbs` allow 256 bytes or fewer.
pub(crate) const MOST_DATA: usize = 1024;

/// The queue of one listener or one connection. So no event outlives the object that it speaks of.
#[derive(Debug)]
pub(crate) struct EventQueue {
    pub(crate) fid: Arc<OwnedFid<sys::fid_eq>>,
    pub(crate) wait: Wait,
    domain: Domain,
}

/// An event, and the private data of the other end.
pub(crate) type Notice = (Change, Box<[u8]>);

pub(crate) enum Change {
    /// The info holds the handle of the request, which must be accepted or rejected.
    Requested(OwnedInfo),
    Connected,
    Ended(Option<Code>),
}

impl EventQueue {
    /// Reading the queue moves the domain's endpoints along, so it counts as the domain's and takes its lock.
    pub(crate) fn open(domain: &Domain, wait: Wait) -> Result<Self> {
        let wait = if wait == Wait::Fd { wait } else { Wait::Poll };
        let mut attr = sys::fi_eq_attr { wait_obj: wait as u32, ..Default::default() };
        // SAFETY: the domain keeps its fabric open, and the attributes outlive the call.
        let fid = unsafe {
            domain.child("fi_eq_open", |_, out| sys::fi_eq_open(domain.0.fabric, &mut attr, out, ptr::null_mut()))
        }?;
        Ok(Self { fid: Arc::new(fid), wait, domain: domain.clone() })
    }

    pub(crate) fn read(&self) -> Result<Option<Notice>> {
        const HEADER: usize = size_of::<sys::fi_eq_cm_entry>();
        let library = sys::Library::load()?;
        let (mut kind, mut words) = (0, [0u64; (HEADER + MOST_DATA) / 8]);
        let (room, entry) = (size_of_val(&words), words.as_mut_ptr());
        // SAFETY: the queue is open, and `room` is that at `entry`.
        let status = self.fid.with(|eq| unsafe { sys::fi_eq_read(eq, &mut kind, entry.cast(), room, 0) }) as i32;
        if status == -sys::FI_EAVAIL {
            return self.read_error();
        }
        if is_idle(status) {
            return Ok(None);
        }
        check("fi_eq_read", status)?;
        // SAFETY: the words are aligned and initialised, and longer than the entry.
        let info = NonNull::new(unsafe { (*entry.cast::<sys::fi_eq_cm_entry>()).info });
        let change = match (kind, info) {
            // SAFETY: the info of a request is the reader's to free.
            (sys::FI_CONNREQ, Some(info)) => Change::Requested(unsafe { OwnedInfo::adopt(library, info) }),
            (sys::FI_CONNECTED, _) => Change::Connected,
            (sys::FI_SHUTDOWN, _) => Change::Ended(None),
            _ => return Ok(None),
        };
        let data = bytemuck::cast_slice::<_, u8>(&words).get(HEADER..status as usize).unwrap_or_default();
        Ok(Some((change, data.into())))
    }

    /// As [`crate::Endpoint::may_sleep`], but the caller must read the queue once more after `true`.
    pub(crate) fn arm(&self) -> Result<bool> {
        self.fid.with(|eq| self.wait.may_sleep(&self.domain, eq.cast()))
    }

    fn read_error(&self) -> Result<Option<Notice>> {
        let mut data = [0u8; MOST_DATA];
        let (err_data, err_data_size) = (data.as_mut_ptr().cast(), data.len());
        let mut failure = sys::fi_eq_err_entry { err_data, err_data_size, ..Default::default() };
        // SAFETY: the queue is open, and the entry has room for the data of a rejection.
        let status = self.fid.with(|eq| unsafe { sys::fi_eq_readerr(eq, &mut failure, 0) }) as i32;
        if is_idle(status) {
            return Ok(None);
        }
        check("fi_eq_readerr", status)?;
        let len = if failure.err_data == err_data { failure.err_data_size.min(MOST_DATA) } else { 0 };
        Ok(Some((Change::Ended(Some(Code(failure.err.saturating_abs()))), data[..len].into())))
    }
}
