//! One call of the program's, while a tool watches. A binding makes a [`Call`], and lets it do or see the work.
//!
//! | Module | What it adds |
//! |---|---|
//! | `operation` | What a call starts, and what a request remembers of it |
//! | `request` | Making, starting and ending requests |
//! | `message`, `collective`, `window` | The calls of those chapters |

mod collective;
mod message;
mod operation;
pub(super) mod request;
mod window;

use std::cell::Cell;

pub use message::Message;
use mpi_base::{Peer, report, system};
use mpi_engine::meter;
use mpi_memory::Buffer;
use mpi_site::Site;
use operation::{Activity, Operation};

use super::check::{self, horizon, objects};
use super::data::Use;
use super::origin::Origin;
use super::profile::{self, Sample};
use super::tools::Tools;
use crate::runtime;

thread_local! {
    /// How many calls this thread is in. A callback of the program's may make one within another.
    static DEPTH: Cell<u32> = const { Cell::new(0) };
}

/// A call that is under way. Dropping it ends the call.
pub struct Call {
    tools: Tools,
    origin: Origin,
    is_outer: bool,
    /// Whether it may bring news of other ranks that the horizon has not been moved for.
    learns: bool,
    sample: Sample,
    operation: Operation,
    /// Of that operation, once it has begun. It passes to the request, if the call gives one.
    activity: Activity,
}

impl Call {
    /// Begins a call. One that `communicates` may wait for other ranks, or learn how far they have come.
    pub fn begin(name: &'static str, site: Option<Site>, communicates: bool) -> Self {
        // The checker may have ended the job, with its locks held, and a handler of `exit` may call MPI.
        let tools = if report::is_aborting() { Tools::default() } else { Tools::get() };
        let (origin, is_outer) = (Origin::new(name, site), DEPTH.replace(DEPTH.get() + 1) == 0);
        if tools.checks() && is_outer {
            check::before_outer_call(&origin);
        }
        let mut sample = Sample { name, site, began: 0.0, waited: 0.0, bytes: 0 };
        if tools.profiles && is_outer {
            meter::take();
            sample.began = system::time();
        }
        let (operation, activity) = (Operation::new(origin.clone()), Activity::default());
        // The call that starts MPI waits only for others that are starting it, so it is ordered after none of their calls.
        let learns = communicates && runtime::world_if_any().is_some();
        Self { tools, origin, is_outer, learns, sample, operation, activity }
    }

    /// Begins the operation that the call has described.
    fn activate(&mut self, outlasts_call: bool) {
        self.activity = self.operation.begin(self.tools, self.is_outer, outlasts_call);
        self.sample.bytes += self.operation.bytes;
    }

    /// Puts the waiting since the last such call down to a rank.
    fn blame(&mut self, peer: Option<Peer>) {
        if self.tools.profiles && self.is_outer {
            let waited = meter::take().waited;
            self.sample.waited += waited;
            peer.filter(|_| waited > 0.0).into_iter().for_each(|peer| profile::note_wait_for(peer, waited));
        }
    }

    /// For a call that moves the data of one buffer, and says nothing more of it.
    pub fn transfer(&mut self, buffer: Buffer, how: Use, outlasts_call: bool) {
        self.operation.bytes = buffer.len();
        self.operation.buffers.push((buffer, how));
        self.activate(outlasts_call);
    }

    /// Notes a handle that the program must free. `kind` is its type in C.
    pub fn made(&self, kind: &'static str, handle: u32) {
        if self.tools.checks() {
            objects::note_made(kind, handle, &self.origin);
        }
    }

    /// Notes that the program has freed a handle.
    pub fn freed(&self, kind: &'static str, handle: u32) {
        if self.tools.checks() {
            objects::note_freed(kind, handle);
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        DEPTH.set(DEPTH.get().saturating_sub(1));
        self.activity = Activity::default();
        if self.tools.checks() {
            if self.learns {
                horizon::advance_to_now();
            }
            check::after_call(self.is_outer);
        }
        if self.tools.profiles && self.is_outer {
            let (reading, now) = (meter::take(), system::time());
            self.sample.waited += if reading.has_polled_in_vain { now - self.sample.began } else { reading.waited };
            profile::note_call(&self.sample, now);
        }
    }
}
