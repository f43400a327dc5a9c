//! The trace of a job, in the JSON of Chromium's trace events, which Perfetto opens.

use std::fmt;
use std::io::{self, Write};

use miniserde::json;

use super::job::Profile;

/// Seconds, as the microseconds of JSON. Printing a float would take most of the trace's time.
struct Microseconds(f64);

impl fmt::Display for Microseconds {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nanoseconds = (self.0 * 1e9).round() as u64;
        write!(formatter, "{}.{:03}", nanoseconds / 1000, nanoseconds % 1000)
    }
}

impl Profile {
    /// Each rank is a process there. Ranks on different hosts are taken to have started MPI at the same time.
    pub(super) fn write_trace(&self, mut file: impl Write) -> io::Result<()> {
        let names = self.calls.iter().map(|line| [&line.function, &line.site].map(json::to_string));
        let names: Vec<_> = names.collect();
        let is_one_host = self.ranks.iter().all(|rank| rank.host == self.ranks[0].host);
        let first = self.ranks.iter().map(|rank| rank.began).fold(f64::INFINITY, f64::min);
        file.write_all(b"{\"traceEvents\":[")?;
        for (index, rank) in self.ranks.iter().enumerate() {
            // The process 0 has a meaning of its own in Perfetto.
            let (pid, name) = (rank.number + 1, json::to_string(&format!("rank {} ({})", rank.number, rank.host)));
            file.write_all(if index == 0 { b"\n" } else { b",\n" })?;
            write!(file, r#"{{"ph":"M","name":"process_name","pid":{pid},"args":{{"name":{name}}}}}"#)?;
            let delay = if is_one_host { rank.began - first } else { 0.0 };
            for event in &rank.events.kept {
                let ([name, site], tid, bytes) = (&names[event.call as usize], event.thread, event.bytes);
                let [ts, dur, waited] = [delay + event.began, event.time, event.waited].map(Microseconds);
                write!(
                    file,
                    ",\n{{\"ph\":\"X\",\"name\":{name},\"pid\":{pid},\"tid\":{tid},\"ts\":{ts},\"dur\":{dur},"
                )?;
                write!(file, r#""args":{{"site":{site},"waiting_us":{waited},"bytes":{bytes}}}}}"#)?;
            }
        }
        file.write_all(b"\n]}\n").and_then(|()| file.flush())
    }
}
