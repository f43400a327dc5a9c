//! The screen that a profiled job prints at its end.

use std::fmt::Write;

use super::job::Profile;

const MOST_CALLS: usize = 12;

/// Threads that are in MPI at once each count, so a part may exceed the whole.
pub(super) fn percent(part: f64, whole: f64) -> String {
    format!("{:.1}%", if whole > 0.0 { 100.0 * part / whole } else { 0.0 })
}

/// With three digits.
pub(super) fn seconds(time: f64) -> String {
    let (value, unit) = match time {
        ..1e-3 => (time * 1e6, "µs"),
        ..1.0 => (time * 1e3, "ms"),
        _ => (time, "s"),
    };
    format!("{value:.*} {unit}", usize::from(value < 10.0) + usize::from(value < 100.0))
}

pub(super) fn bytes(count: u64) -> String {
    let power = count.checked_ilog(1024).unwrap_or(0);
    let value = count as f64 / 1024f64.powi(power as i32);
    let unit = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power as usize];
    format!("{value:.*} {unit}", usize::from(value < 10.0 && value.fract() != 0.0))
}

impl Profile {
    pub(super) fn title(&self) -> String {
        format!("{} on {} {}", self.program, self.size, if self.size == 1 { "rank" } else { "ranks" })
    }

    /// The first sentences, which the page has too.
    pub(super) fn findings(&self) -> Vec<String> {
        let (totals, whole) = (self.totals(), self.measured());
        let [in_mpi, waiting, moving] =
            [totals.time, totals.waited, totals.time - totals.waited].map(|it| percent(it, whole));
        let time = seconds(whole / self.ranks.len() as f64);
        let mut lines =
            vec![format!("{time}, of which {in_mpi} is in MPI: {waiting} waiting and {moving} moving data.")];
        lines.extend(self.awaited_ranks().first().map(|rank| {
            let (share, own) = (percent(rank.blame, totals.waited), percent(rank.totals.time, rank.measured));
            let name = format!("rank {} ({})", rank.number, rank.host);
            format!("The others wait most for {name}: {share} of all waiting. It is in MPI for {own} of its time.")
        }));
        let missing = self.size - self.ranks.len();
        lines.extend(
            (missing > 0)
                .then(|| format!("{missing} of the ranks died or ran without the profiler, and are left out.")),
        );
        lines
    }

    pub(super) fn summary(&self) -> String {
        let mut text = format!("profile of {}: {}", self.title(), self.findings().join("\n      "));
        let mut row = |[time, waiting, calls, bytes, call]: [&str; 5]| {
            _ = write!(text, "\n      {time:>6} {waiting:>8} {calls:>11} {bytes:>9}  {call}");
        };
        row(["time", "waiting", "calls", "bytes", "call"]);
        for line in self.costliest_calls().iter().take(MOST_CALLS) {
            let [time, waiting] = [line.totals.time, line.totals.waited].map(|it| percent(it, self.measured()));
            // A name from the program must not move the terminal's cursor.
            let site = line.site.replace(char::is_control, "?");
            let call = if site.is_empty() { line.function.clone() } else { format!("{} in {site}", line.function) };
            row([&time, &waiting, &line.totals.calls.to_string(), &bytes(line.totals.bytes), &call]);
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::{bytes, seconds};

    #[test]
    fn figures_are_short() {
        assert_eq!([0, 1023, 1024, 1536, 5 << 30].map(bytes), ["0 B", "1023 B", "1 KiB", "1.5 KiB", "5 GiB"]);
        assert_eq!([2.5e-6, 0.0314, 123.4].map(seconds), ["2.50 µs", "31.4 ms", "123 s"]);
    }
}
