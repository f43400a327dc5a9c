//! A thread that makes progress while the program computes.
//!
//! It keeps out of the way for as long as the program is in MPI: it then only naps and looks at the ticks, so no
//! message has to wake it, and the program keeps the bias of its engines. Otherwise it sleeps on the bell.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use mpi_base::{Result, error, system};

use crate::engine::Engine;
use crate::idle::{self, DROWSY};
use crate::progress::{UNATTENDED, serve};
use crate::wait;

/// The thread runs for as long as this lives.
pub struct BackgroundProgress {
    stops: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl BackgroundProgress {
    /// Starts the thread.
    pub fn start() -> Result<Self> {
        let stops = Arc::new(AtomicBool::new(false));
        let shared = stops.clone();
        let thread = system::start_thread("progress", move || run(&shared));
        let remedy = "raise `ulimit -u`, or unset KEEL_PROGRESS_THREAD";
        let thread = thread.map_err(|cause| error!(Other, "cannot start a thread: {cause}; {remedy}"))?;
        Ok(Self { stops, thread: Some(thread) })
    }
}

impl Drop for BackgroundProgress {
    fn drop(&mut self) {
        self.stops.store(true, SeqCst);
        Engine::first().wake_threads();
        // A panic has ended the job from its hook.
        _ = self.thread.take().map(JoinHandle::join);
    }
}

/// Serves all engines until something moves, or for some time in vain.
fn moves_within(time: Duration) -> bool {
    let began = Instant::now();
    while !Engine::all().fold(false, |moved, engine| serve(engine) | moved) {
        if began.elapsed() > time {
            return false;
        }
    }
    // A task on a board moves with no packet, and the thread that waits for it would not see that.
    wait::note_outside_wait();
    true
}

fn run(stops: &AtomicBool) {
    let ticks = || Engine::all().fold(0u32, |sum, engine| sum.wrapping_add(engine.ticks()));
    while !stops.load(SeqCst) {
        let before = ticks();
        thread::sleep(UNATTENDED);
        while ticks() == before && !stops.load(SeqCst) {
            if moves_within(DROWSY) {
                continue;
            }
            let announcement = idle::announce(Engine::first());
            if !moves_within(DROWSY) && !stops.load(SeqCst) {
                idle::sleep(announcement);
            }
        }
    }
}
