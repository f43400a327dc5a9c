//! When a job is to be ended, and when its ranks are to be killed.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::message::Spared;

/// How long a rank that is told to end, or has aborted, has to do so by itself, unless it handles `SIGTERM`.
pub const GRACE: Duration = Duration::from_secs(1);

pub struct Clocks {
    /// With the limit that the user has given.
    pub timeout: Option<(Instant, Duration)>,
    /// What a rank that handles `SIGTERM` has instead.
    checkpoint: Duration,
    /// In the order of their times.
    kills: VecDeque<(Instant, Spared)>,
    /// When to go on without the hosts that have not said what their ranks wait for.
    pub inquiry: Option<Instant>,
    /// When to stop waiting for a reader of the output. Only a signal or the timeout leads to it.
    pub abandon_output: Option<Instant>,
}

pub fn is_past(moment: Option<Instant>) -> bool {
    moment.is_some_and(|moment| moment <= Instant::now())
}

impl Clocks {
    pub fn new(timeout: Option<Duration>, checkpoint: Duration) -> Self {
        let timeout = timeout.and_then(|limit| Some((Instant::now().checked_add(limit)?, limit)));
        Self { timeout, checkpoint, kills: VecDeque::new(), inquiry: None, abandon_output: None }
    }

    /// Plans the kills for ranks that have been told to end now; with `SIGTERM`, if they `may_save` their work.
    pub fn begin_grace(&mut self, may_save: bool) {
        let (first, last) = if may_save { (GRACE.min(self.checkpoint), self.checkpoint) } else { (GRACE, GRACE) };
        let plan = |(time, spared)| Some((Instant::now().checked_add(time)?, spared));
        let first = Some((first, Spared::Prepared)).filter(|_| may_save);
        self.kills = first.into_iter().chain([(last, Spared::Nobody)]).filter_map(plan).collect();
    }

    pub fn due_kill(&mut self) -> Option<Spared> {
        is_past(self.kills.front().map(|&(at, _)| at)).then(|| self.kills.pop_front())?.map(|(_, spared)| spared)
    }

    pub fn next(&self) -> Option<Instant> {
        let kill = self.kills.front().map(|&(at, _)| at);
        [self.timeout.map(|(at, _)| at), kill, self.inquiry, self.abandon_output].into_iter().flatten().min()
    }
}
