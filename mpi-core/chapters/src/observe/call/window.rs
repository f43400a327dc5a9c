//! One-sided calls under a tool.

use mpi_base::Result;

use super::Call;
use super::operation::show;
use crate::observe::check::window::access::{self, Access};
use crate::observe::check::window::{self as checked, Synchronization};
use crate::observe::data::Use;
use crate::observe::profile;
use crate::window::Window;

impl Call {
    /// Notes an access that has been made.
    pub fn accessed(&mut self, window: &Window, access: &Access<'_>) {
        self.learns = false;
        let Some(target) = usize::try_from(access.place.rank).ok().filter(|_| access.bytes() > 0) else { return };
        if let Some(sanitizer) = self.tools.sanitizer {
            access.buffers().iter().for_each(|(buffer, how)| show(sanitizer, buffer, buffer.len(), *how != Use::Read));
        }
        if self.tools.profiles {
            let peer = Some(window.group().peer(target));
            let (from, to) = if access.source.is_some() { (None, peer) } else { (peer, None) };
            profile::note_message(from, to, access.bytes());
            self.sample.bytes += access.bytes();
        }
        if self.tools.checks() {
            self.activity.loan = access::note(&self.origin, window, target, access);
        }
    }

    /// Has `perform` make a call on a window, and say whether that has done its work. Only a test may not have.
    pub fn synchronize(
        &mut self,
        window: &Window,
        call: Synchronization<'_>,
        perform: impl FnOnce() -> Result<bool>,
    ) -> Result<bool> {
        if !self.tools.checks() {
            return perform();
        }
        self.learns = false;
        checked::before(&self.origin, window, call)?;
        let is_done = perform()?;
        if is_done {
            checked::after(window, call)?;
        }
        Ok(is_done)
    }
}
