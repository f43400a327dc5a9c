//! What `mpiexec` tells about a job before it runs, when asked to.

use std::ffi::OsString;
use std::io::{self, Write};

use crate::verdict;

/// Words as a shell would read them back.
pub fn quote(words: &[OsString]) -> String {
    let word = |word: &OsString| {
        let word = word.to_string_lossy();
        // `shlex` would also quote the signs that host lists and options are full of, which no shell minds.
        let is_plain = !word.is_empty() && word.chars().all(|it| it.is_ascii_alphanumeric() || "-_./=,:@".contains(it));
        shlex::try_quote(&word).ok().filter(|_| !is_plain).map_or_else(|| word.to_string(), Into::into)
    };
    words.iter().map(word).collect::<Vec<_>>().join(" ")
}

/// Writes `0-3,8`.
pub fn ranges(runs: &[(usize, usize)]) -> String {
    let range =
        |&(first, last): &(usize, usize)| if first == last { first.to_string() } else { format!("{first}-{last}") };
    runs.iter().map(range).collect::<Vec<_>>().join(",")
}

/// Prints on standard error, in one write, so that launchers keep each line whole.
pub fn note(lines: &str) {
    let text: String = lines.lines().map(|line| format!("keel: {line}\n")).collect();
    // A closed stream is no reason to end the job.
    _ = io::stderr().write_all(text.as_bytes());
}

/// A line of `--report-bindings`.
pub fn binding(rank: u32, cpus: Option<&Vec<usize>>) -> String {
    let state = cpus.map_or("not bound".into(), |cpus| {
        let mut cpus = cpus.clone();
        cpus.sort_unstable();
        let runs: Vec<_> = cpus.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0], run[run.len() - 1])).collect();
        format!("bound to CPU{} {}", if cpus.len() == 1 { "" } else { "s" }, ranges(&runs))
    });
    format!("rank {rank} on {} is {state}.\n", verdict::host())
}
