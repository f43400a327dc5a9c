//! The command line.
//!
//! Its grammar is the MPI standard's and no argument parser's: long options take one dash or two, and `:` separates
//! programs that each have options and arguments of their own.

mod mapping;
mod mca;
mod table;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, mem};

use crate::binding::Binding;
use crate::hosts::Host;
use crate::verdict::{BAD_USAGE, Verdict};
pub use table::help;

pub type Variable = (OsString, OsString);

pub enum Request {
    Run(Box<Options>),
    Help,
    Version,
}

/// What holds for the whole job.
#[derive(Default)]
pub struct Options {
    pub apps: Vec<App>,
    pub environment: Vec<Variable>,
    pub hostfile: Option<PathBuf>,
    /// Replaces the slots of every host.
    pub per_host: Option<u32>,
    pub by_node: bool,
    /// More ranks than slots are an error.
    pub within_slots: bool,
    pub binding: Binding,
    /// Options, each with its values, that only one launcher knows.
    pub for_prterun: Vec<Vec<OsString>>,
    pub for_hydra: Vec<Vec<OsString>>,
    /// Options that were accepted and have no effect.
    pub idle: Vec<String>,
    pub display_map: bool,
    pub report_bindings: bool,
    pub dry_run: bool,
    pub verbose: bool,
    pub tag_output: bool,
    pub timeout: Option<Duration>,
}

/// One program, with the options that stand before it.
#[derive(Default)]
pub struct App {
    pub count: Option<u32>,
    pub hosts: Vec<Host>,
    pub environment: Vec<Variable>,
    pub directory: Option<PathBuf>,
    /// Whether it loads the MPI library that it was built against, and not Keel's for that ABI.
    pub keeps_its_mpi: bool,
    /// The program and its arguments; never empty.
    pub command: Vec<OsString>,
}

struct Parser {
    words: std::vec::IntoIter<OsString>,
    /// The value in `--option=value`, until the option takes it.
    attached: Option<OsString>,
    options: Options,
    app: App,
    mca: mca::Mca,
    no_drop_in: bool,
    /// Set by an option that makes the rest of the line needless.
    request: Option<Request>,
}

pub fn parse(words: impl Iterator<Item = OsString>) -> Result<Request, Verdict> {
    let words = words.collect::<Vec<_>>().into_iter();
    let parser = Parser {
        words,
        attached: None,
        options: Options::default(),
        app: App::default(),
        mca: mca::Mca::default(),
        no_drop_in: false,
        request: None,
    };
    parser.run().map_err(|problem| Verdict::new(BAD_USAGE, format_args!("{problem}. See mpiexec --help.")))
}

impl Parser {
    fn run(mut self) -> Result<Request, String> {
        loop {
            let mut word = self.words.next();
            while let Some(option) = word.take_if(|word| word.as_bytes().starts_with(b"-") && word != "--") {
                self.apply(&option)?;
                if let Some(request) = self.request {
                    return Ok(request);
                }
                word = self.words.next();
            }
            let mut rest = word.filter(|word| word != "--").into_iter().chain(&mut self.words).peekable();
            self.app.command.extend(std::iter::from_fn(|| rest.next_if(|word| word != ":")));
            let is_last = rest.next().is_none();
            if self.app.command.is_empty() {
                let place = if is_last && self.options.apps.is_empty() { "" } else { " on one side of a colon" };
                return Err(format!("there is no program to run{place}"));
            }
            self.options.apps.push(mem::take(&mut self.app));
            if is_last {
                return self.finish().map(Box::new).map(Request::Run);
            }
        }
    }

    fn apply(&mut self, word: &OsStr) -> Result<(), String> {
        let (spelling, attached) = split_at_equals(word);
        let spelling = spelling.to_string_lossy();
        let option = table::find(&spelling).ok_or_else(|| format!("there is no option {spelling}"))?;
        self.attached = attached;
        (option.apply)(self).map_err(|problem| format!("{spelling} {problem}"))?;
        if self.attached.is_some() { Err(format!("{spelling} takes no value")) } else { Ok(()) }
    }

    fn finish(mut self) -> Result<Options, String> {
        if self.options.timeout.is_none()
            && let Some(text) = env::var_os("MPIEXEC_TIMEOUT").filter(|text| !text.is_empty())
        {
            self.options.timeout = Some(seconds(&text).map_err(|problem| format!("MPIEXEC_TIMEOUT {problem}"))?);
        }
        self.options.timeout.take_if(|timeout| timeout.is_zero());
        self.options.apps.iter_mut().for_each(|app| app.keeps_its_mpi = self.no_drop_in);
        // In front, so that -x and -genv take priority.
        self.options.environment.splice(..0, self.mca.variables());
        Ok(self.options)
    }

    fn value(&mut self) -> Result<OsString, String> {
        self.attached.take().or_else(|| self.words.next()).ok_or_else(|| "lacks its value".into())
    }

    fn text(&mut self) -> Result<String, String> {
        self.value().map(|value| value.to_string_lossy().into_owned())
    }

    fn count(&mut self) -> Result<u32, String> {
        let text = self.text()?;
        let count = text.parse().ok().filter(|&count| count > 0);
        count.ok_or_else(|| format!("needs a positive number of ranks, not {text:?}"))
    }

    /// Reads `NAME=VALUE`, or `NAME` alone.
    fn assignment(&mut self) -> Result<(OsString, Option<OsString>), String> {
        let (name, value) = split_at_equals(&self.value()?);
        if name.is_empty() || name.as_bytes().starts_with(b"-") {
            return Err(format!("needs the name of a variable, not {name:?}"));
        }
        Ok((name, value))
    }

    /// Reads `NAME=VALUE` or `NAME VALUE`.
    fn variable(&mut self) -> Result<Variable, String> {
        let (name, value) = self.assignment()?;
        Ok((name, value.map_or_else(|| self.value(), Ok)?))
    }
}

pub fn split_at_equals(word: &OsStr) -> (OsString, Option<OsString>) {
    let mut parts = word.as_bytes().splitn(2, |&byte| byte == b'=').map(|part| OsStr::from_bytes(part).to_owned());
    (parts.next().unwrap_or_default(), parts.next())
}

fn seconds(text: &OsStr) -> Result<Duration, String> {
    let duration = text.to_str().and_then(|text| Duration::try_from_secs_f64(text.parse().ok()?).ok());
    duration.ok_or_else(|| format!("needs a number of seconds, not {text:?}"))
}
