//! The programs of `programs/debugging` that are made of cases, and the lines that a report of one must give.

use std::fs;
use std::path::PathBuf;

use crate::{Job, Outcome, checkout, program};

/// One case of such a program.
pub struct Case {
    /// The program's file, without its folder.
    pub file: &'static str,
    /// The case's function.
    pub name: &'static str,
}

impl Case {
    /// The executable.
    pub fn program(&self) -> PathBuf {
        program(&format!("debugging/{}", self.file)).build()
    }

    /// A job that runs it.
    pub fn job(&self, ranks: usize) -> Job {
        Job::new(self.program(), ranks).arg(self.name).sleepy()
    }

    /// Asserts that a job has ended with `status` and one message, which has the `words` and gives the case's lines.
    #[track_caller]
    pub fn is_reported(&self, outcome: &Outcome, status: i32, words: &[&str]) {
        let source = fs::read_to_string(checkout("tests/programs/debugging").join(self.file)).unwrap();
        let mut lines =
            (1..).zip(source.lines()).skip_while(|(_, line)| !line.starts_with(&format!("CASE({})", self.name)));
        let body = lines.next().into_iter().chain(lines.take_while(|(_, line)| !line.starts_with("CASE(")));
        let sites =
            body.filter(|(_, line)| line.contains("/* ! */")).map(|(number, _)| format!("{}:{number})", self.file));
        let sites: Vec<_> = sites.collect();
        outcome.fails(status, &[words, &sites.iter().map(String::as_str).collect::<Vec<_>>()].concat());
    }
}
