//! Holds back unfinished lines, and decides when one is a prompt that must be shown anyway.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use rustix::io::Errno;

use super::Outlet;
use super::sink::{Sink, Source};

/// An unfinished line is shown once all ranks have been silent for this long, ...
const SILENCE: Duration = Duration::from_millis(200);
/// ... or once it is this old, ...
const PATIENCE: Duration = Duration::from_secs(2);
/// ... or this long.
const LONGEST: usize = 1 << 20;
/// C's stdio writes in multiples of this when its buffer fills.
const STDIO_BLOCK: usize = 1024;

#[derive(Default)]
struct Fragment {
    text: Vec<u8>,
    /// Its entry in [`Lines::due`].
    since: Option<Instant>,
}

pub struct Lines {
    sink: Sink,
    fragments: HashMap<Source, Fragment>,
    /// The fragments that may be prompts, oldest first.
    due: BTreeSet<(Instant, Source)>,
    last_input: Instant,
    /// How long writes have taken. The times above leave that out: the rest of a line may be stuck behind a slow reader.
    held_up: Duration,
}

impl Lines {
    pub fn new(sink: Sink) -> Self {
        Self {
            sink,
            fragments: HashMap::new(),
            due: BTreeSet::new(),
            last_input: Instant::now(),
            held_up: Duration::ZERO,
        }
    }

    fn write(&mut self, source: Source, text: &[u8]) {
        let began = Instant::now();
        self.sink.write(source, text);
        self.held_up += began.elapsed();
    }

    fn take(&mut self, source: Source) -> Fragment {
        let fragment = self.fragments.remove(&source).unwrap_or_default();
        if let Some(since) = fragment.since {
            self.due.remove(&(since, source));
        }
        fragment
    }
}

impl Outlet for Lines {
    fn feed(&mut self, source: Source, chunk: &[u8]) {
        self.last_input = Instant::now() - self.held_up;
        let (whole, rest) = chunk.split_at(chunk.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1));
        let mut fragment = self.take(source);
        if !whole.is_empty() {
            self.write(source, &[&fragment.text, whole].concat());
            fragment = Fragment::default();
        }
        fragment.text.extend_from_slice(rest);
        // The user watches a line whose start is on show, as with a row of dots.
        if fragment.text.len() >= LONGEST || self.sink.is_mid_line(source) {
            self.write(source, &fragment.text);
        } else if !fragment.text.is_empty() {
            // A full buffer cuts a line anywhere, and the rest may come hours later. That is no prompt.
            let is_cut_by_stdio = [chunk.len(), fragment.text.len()].iter().any(|len| len.is_multiple_of(STDIO_BLOCK));
            fragment.since = (!is_cut_by_stdio).then(|| fragment.since.unwrap_or(self.last_input));
            self.due.extend(fragment.since.map(|since| (since, source)));
            self.fragments.insert(source, fragment);
        }
    }

    fn deadline(&self) -> Option<Instant> {
        self.due.first().map(|&(since, _)| (since + PATIENCE).min(self.last_input + SILENCE) + self.held_up)
    }

    fn release_overdue(&mut self, now: Instant) {
        while self.deadline().is_some_and(|deadline| deadline <= now)
            && let Some((_, source)) = self.due.pop_first()
        {
            self.release(source);
        }
    }

    fn release(&mut self, source: Source) {
        let fragment = self.take(source);
        self.write(source, &fragment.text);
    }

    fn take_error(&mut self) -> Option<Errno> {
        self.sink.error.take()
    }

    fn finish(&mut self) -> bool {
        // A host that is lost has not ended its sources.
        self.fragments.keys().copied().collect::<BTreeSet<_>>().into_iter().for_each(|source| self.release(source));
        self.sink.stderr_is_mid_line()
    }
}
