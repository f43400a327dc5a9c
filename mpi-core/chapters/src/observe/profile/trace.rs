//! The trace of a job, in the JSON of Chromium's trace events, which Perfetto opens.

use std::io::{self, Write};

use miniserde::{Serialize, json};

use super::job::Profile;

/// An event of the kind `M`.
#[derive(Serialize)]
struct Metadata {
    ph: &'static str,
    name: &'static str,
    pid: usize,
    args: Name,
}

#[derive(Serialize)]
struct Name {
    name: String,
}

/// An event of the kind `X`. Its times are in microseconds.
#[derive(Serialize)]
struct Slice<'a> {
    ph: &'static str,
    name: &'a str,
    pid: usize,
    tid: i32,
    ts: f64,
    dur: f64,
    args: Details<'a>,
}

#[derive(Serialize)]
struct Details<'a> {
    site: &'a str,
    waiting_us: f64,
    bytes: u64,
}

impl Profile {
    /// Each rank is a process there. Ranks on different hosts are taken to have started MPI at the same time.
    pub(super) fn write_trace(&self, mut file: impl Write) -> io::Result<()> {
        let microseconds = |time: f64| (time * 1e9).round() / 1e3;
        let is_one_host = self.ranks.iter().all(|rank| rank.host == self.ranks[0].host);
        let first = self.ranks.iter().map(|rank| rank.began).fold(f64::INFINITY, f64::min);
        file.write_all(b"{\"traceEvents\":[")?;
        for (index, rank) in self.ranks.iter().enumerate() {
            // The process 0 has a meaning of its own in Perfetto.
            let (pid, args) = (rank.number + 1, Name { name: format!("rank {} ({})", rank.number, rank.host) });
            let metadata = json::to_string(&Metadata { ph: "M", name: "process_name", pid, args });
            write!(file, "{}\n{metadata}", if index == 0 { "" } else { "," })?;
            let delay = if is_one_host { rank.began - first } else { 0.0 };
            for event in &rank.events.kept {
                let line = &self.calls[event.call as usize];
                let args = Details { site: &line.site, waiting_us: microseconds(event.waited), bytes: event.bytes };
                let (ts, dur) = (microseconds(delay + event.began), microseconds(event.time));
                let slice = Slice { ph: "X", name: &line.function, pid, tid: event.thread, ts, dur, args };
                write!(file, ",\n{}", json::to_string(&slice))?;
            }
        }
        file.write_all(b"\n]}\n").and_then(|()| file.flush())
    }
}
