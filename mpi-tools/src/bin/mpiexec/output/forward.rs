//! An agent's output, which goes to `mpiexec` no faster than that gets rid of it.

use std::sync::{Arc, Condvar, Mutex, PoisonError};

use super::{Outlet, Source};

/// How many bytes may be on their way.
const WINDOW: usize = 256 << 10;

/// The bytes that are on their way, or `None` once nobody counts them.
pub struct Allowance(Mutex<Option<usize>>, Condvar);

impl Default for Allowance {
    fn default() -> Self {
        Self(Mutex::new(Some(0)), Condvar::new())
    }
}

impl Allowance {
    /// Notes bytes that have been written; with `None`, that no more will be.
    pub fn grant(&self, bytes: Option<usize>) {
        let mut owed = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *owed = owed.zip(bytes).map(|(owed, bytes)| owed.saturating_sub(bytes));
        self.1.notify_all();
    }

    fn take(&self, bytes: usize) {
        let owed = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut owed = self.1.wait_while(owed, |owed| *owed > Some(WINDOW)).unwrap_or_else(PoisonError::into_inner);
        *owed = owed.map(|owed| owed + bytes);
    }
}

pub struct Forwarder<F> {
    allowance: Arc<Allowance>,
    send: F,
}

impl<F: FnMut(Source, Vec<u8>)> Forwarder<F> {
    /// `send` gets no bytes for the end of a source.
    pub fn new(allowance: Arc<Allowance>, send: F) -> Self {
        Self { allowance, send }
    }
}

impl<F: FnMut(Source, Vec<u8>) + Send + 'static> Outlet for Forwarder<F> {
    fn feed(&mut self, source: Source, chunk: &[u8]) {
        self.allowance.take(chunk.len());
        (self.send)(source, chunk.into());
    }

    fn release(&mut self, source: Source) {
        (self.send)(source, Vec::new());
    }
}
