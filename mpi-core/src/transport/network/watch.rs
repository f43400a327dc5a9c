//! Notices a cut link, which looks to a waiting rank just as a slow peer does.
//!
//! The first rank of each host keeps a thread with a wire of its own. It sends signs of life to the next host, and
//! ends the job when those of the previous one stop.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use super::directory::Directory;
use super::wire::{Event, Fault, Wire};
use crate::job::Job;
use crate::runtime;

const TICK: Duration = Duration::from_millis(50);
const SIGNS_PER_TIMEOUT: u32 = 10;

/// Dropping it stops the thread.
pub(super) struct Watch(Option<(Sender<()>, JoinHandle<()>)>);

impl Watch {
    pub fn start(
        mut wire: Box<dyn Wire>,
        directory: Directory,
        job: &Job,
        key: u64,
        timeout: Duration,
    ) -> Result<Self, Fault> {
        let (directory, leaders) = (Directory { channel: 1, ..directory }, job.leaders());
        let place = leaders.iter().position(|&leader| leader == job.rank).unwrap_or(0);
        let watcher = |away: usize| {
            let peer = leaders[(place + away) % leaders.len()];
            directory.address(peer).map(|address| (!address.is_empty()).then_some(peer))
        };
        // The launcher may be out of reach by the time that the name is needed.
        let (next, previous) = (watcher(1)?, watcher(leaders.len() - 1)?.map(|peer| directory.describe(peer)));
        wire.connect(directory)?;
        let (stop, stopped) = mpsc::channel();
        let watch = move || {
            // Time is counted in ticks, so that a job that is suspended as a whole does not take that for silence.
            let (mut silence, mut since_sent) = (Duration::ZERO, timeout);
            while stopped.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                (silence, since_sent) = (silence + TICK, since_sent + TICK);
                // A fault here is left to show as silence at the other end.
                if let Some(next) = next.filter(|_| since_sent >= timeout / SIGNS_PER_TIMEOUT)
                    && wire.try_send(next, 8, &mut |frame| frame.copy_from_slice(&key.to_le_bytes())).unwrap_or(false)
                {
                    since_sent = Duration::ZERO;
                }
                let mut hear = |event: Event<'_>| {
                    if matches!(event, Event::Frame(frame) if frame == key.to_le_bytes()) {
                        silence = Duration::ZERO;
                    }
                };
                while wire.poll(&mut hear).unwrap_or(false) {}
                if let Some(peer) = previous.as_ref().filter(|_| silence > timeout) {
                    let advice =
                        "That host or its link is down. If the rank is only stopped, raise KEEL_NETWORK_TIMEOUT.";
                    runtime::abort(
                        1,
                        &format!(
                            "{} has not heard from {peer} for {timeout:?}.\n      {advice}",
                            runtime::whereabouts()
                        ),
                    );
                }
            }
        };
        let thread = std::thread::Builder::new().name("keel-watch".into()).spawn(watch);
        Ok(Self(Some((stop, thread.map_err(|cause| Fault::new(None, format!("cannot start a thread: {cause}")))?))))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            _ = thread.join();
        }
    }
}
