//! Reading a native completion queue.

use std::collections::VecDeque;
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::{ptr, slice};

use super::wait::is_idle;
use crate::error::{at_most, check, ensure, text};
use crate::fid::OwnedFid;
use crate::{Address, Caps, Code, Domain, ErrorEntry, Result, Wait, sys};

const BATCH: usize = 16;

/// A queue that is opened with a size of 0 has at least so many entries.
fn default_size(provider: &str) -> usize {
    match provider {
        "cxi" => 131_072,
        "sockets" => 256,
        _ => 1024,
    }
}

/// The queue on which one endpoint, or one context, learns that its operations have ended.
///
/// The endpoint takes it over, and is polled in its place. So no entry outlives the operation that it speaks of, and
/// matching the two needs no lock.
///
/// ```
#[doc = loopback!()]
/// let queue = domain.completion_queue(1024, Wait::Poll)?;
/// let mut endpoint: Endpoint = domain.endpoint(&peers, queue, &[])?;
/// assert!(endpoint.poll()?.is_none());
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
#[doc(alias = "fid_cq")]
pub struct CompletionQueue {
    pub(crate) fid: Arc<OwnedFid<sys::fid_cq>>,
    pub(crate) domain: Domain,
    pub(crate) capacity: usize,
    pub(crate) wait: Wait,
    /// Entries that have been read and not yet handed out.
    pub(crate) ready: VecDeque<Entry>,
}

#[derive(Debug)]
pub(crate) struct Entry {
    pub(crate) native: sys::fi_cq_tagged_entry,
    pub(crate) source: sys::fi_addr_t,
    pub(crate) exception: Option<Exception>,
}

/// What an error entry says beyond a plain one.
#[derive(Debug)]
pub(crate) enum Exception {
    Failure(Box<ErrorEntry>),
    /// Under `FI_SOURCE_ERR`: the receive has succeeded, and its sender is not in the address vector.
    UnknownSender(Box<Address>),
}

// SAFETY: an entry's pointers are only compared, never followed.
unsafe impl Send for Entry {}
// SAFETY: as above.
unsafe impl Sync for Entry {}

impl Domain {
    /// Opens a queue for `capacity` operations in flight, posted receives included. One more gives
    /// [`crate::Error::Again`] until a completion has been taken.
    #[doc(alias = "fi_cq_open")]
    pub fn completion_queue(&self, capacity: usize, wait: Wait) -> Result<CompletionQueue> {
        ensure(capacity > 0, "a completion queue needs room for at least one operation")?;
        at_most("the capacity of the completion queue", capacity, 1 << 24)?;
        let wait = wait.within(self);
        // The spare room is for peers' writes with data and for failed injections, which take no slot.
        let needed = capacity + 256;
        // A size replaces the provider's own, which may also have to hold entries that no operation of ours causes.
        let size = if needed <= default_size(&self.info().provider()) { 0 } else { needed };
        let format = sys::FI_CQ_FORMAT_TAGGED;
        let mut attr = sys::fi_cq_attr { size, format, wait_obj: wait as u32, ..Default::default() };
        // SAFETY: the attributes outlive the call.
        let fid = unsafe {
            self.child("fi_cq_open", |domain, out| sys::fi_cq_open(domain, &mut attr, out, ptr::null_mut()))
        }?;
        Ok(CompletionQueue {
            fid: Arc::new(fid),
            domain: self.clone(),
            capacity,
            wait,
            ready: VecDeque::with_capacity(BATCH),
        })
    }
}

impl CompletionQueue {
    /// The native object, valid while this value or its endpoint lives. An entry that is read through it is lost to
    /// the endpoint, which then keeps that operation until it drops.
    pub fn as_raw(&self) -> *mut sys::fid_cq {
        self.fid.as_ptr()
    }

    /// Moves a batch of entries to `ready`. With `Some(milliseconds)`, which needs a wait object, it may sleep.
    #[inline]
    pub(crate) fn fetch(&mut self, sleep: Option<i32>) -> Result<()> {
        let mut entries = [const { MaybeUninit::<sys::fi_cq_tagged_entry>::uninit() }; BATCH];
        let mut sources = [const { MaybeUninit::<sys::fi_addr_t>::uninit() }; BATCH];
        let (cq, to, from) = (self.fid.as_ptr(), entries.as_mut_ptr().cast(), sources.as_mut_ptr().cast());
        let with_source = self.domain.0.caps.contains(Caps::SOURCE);
        let _lock = self.domain.transfer_lock();
        // SAFETY: the queue is open, in the tagged format, and both arrays hold a batch.
        let status = unsafe {
            match (sleep, with_source) {
                (None, false) => sys::fi_cq_read(cq, to, BATCH),
                (None, true) => sys::fi_cq_readfrom(cq, to, BATCH, from),
                (Some(time), false) => sys::fi_cq_sread(cq, to, BATCH, ptr::null(), time),
                (Some(time), true) => sys::fi_cq_sreadfrom(cq, to, BATCH, from, ptr::null(), time),
            }
        } as i32;
        if status > 0 {
            for (native, source) in entries.iter().zip(&sources).take(status as usize) {
                // SAFETY: the provider has filled this many entries, and as many sources if it was asked for them.
                let (native, source) = unsafe {
                    (native.assume_init(), if with_source { source.assume_init() } else { sys::FI_ADDR_NOTAVAIL })
                };
                self.ready.push_back(Entry { native, source, exception: None });
            }
        } else if status == -sys::FI_EAVAIL {
            self.ready.extend(read_error(&self.fid, self.domain.0.caps)?);
        } else if !is_idle(status) {
            check("fi_cq_read", status)?;
        }
        Ok(())
    }
}

/// The caller holds the transfer lock.
#[cold]
fn read_error(queue: &OwnedFid<sys::fid_cq>, caps: Caps) -> Result<Option<Entry>> {
    let (mut details, mut words) = ([0u64; 64], [0; 256]);
    let (err_data, err_data_size) = (details.as_mut_ptr().cast(), size_of_val(&details) - 1);
    let mut failure = sys::fi_cq_err_entry { err_data, err_data_size, ..Default::default() };
    // SAFETY: the queue is open, and the entry has room for the provider's details.
    let status = unsafe { sys::fi_cq_readerr(queue.as_ptr(), &mut failure, 0) } as i32;
    if status == 0 || is_idle(status) {
        return Ok(None);
    }
    check("fi_cq_readerr", status)?;
    let sys::fi_cq_err_entry { op_context, flags, len, buf, data, tag, .. } = failure;
    let native = sys::fi_cq_tagged_entry { op_context, flags, len, buf, data, tag };
    let entry = |exception| Ok(Some(Entry { native, source: sys::FI_ADDR_NOTAVAIL, exception: Some(exception) }));
    if caps.contains(Caps::SOURCE_ERR) && failure.err == sys::FI_EADDRNOTAVAIL && failure.err_data_size > 0 {
        // SAFETY: the provider has stored so many bytes there, in `details` or in memory of its own.
        let address = unsafe { slice::from_raw_parts(failure.err_data.cast::<u8>(), failure.err_data_size) };
        return entry(Exception::UnknownSender(Box::new(address.into())));
    }
    let details = if failure.err_data_size == 0 { ptr::null() } else { failure.err_data.cast_const() };
    // SAFETY: the arguments are from the latest error entry, and the last byte of `words` stays NUL.
    let provider_text = unsafe {
        text(sys::fi_cq_strerror(queue.as_ptr(), failure.prov_errno, details, words.as_mut_ptr(), words.len() - 1))
    };
    let error = ErrorEntry {
        kind: None,
        // Some providers store the negative number.
        code: Code(failure.err.saturating_abs()),
        provider_code: failure.prov_errno,
        provider_text: provider_text.unwrap_or_default(),
        overflow: failure.olen,
        tag: failure.tag,
    };
    entry(Exception::Failure(Box::new(error)))
}
