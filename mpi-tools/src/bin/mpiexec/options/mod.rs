//! The command line.
//!
//! Its grammar is the MPI standard's and no argument parser's: long options take one dash or two, and `:` separates
//! programs that each have options and arguments of their own.

mod table;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, mem};

use crate::verdict::{BAD_USAGE, Verdict};
pub use table::help;

pub type Variable = (OsString, OsString);

pub enum Request {
    Run(Options),
    Help,
    Version,
}

/// What holds for the whole job.
#[derive(Default)]
pub struct Options {
    pub apps: Vec<App>,
    pub environment: Vec<Variable>,
    pub bind_to: BindTo,
    pub tag_output: bool,
    pub timeout: Option<Duration>,
}

/// One program, with the options that stand before it.
#[derive(Default)]
pub struct App {
    pub count: Option<u32>,
    pub environment: Vec<Variable>,
    pub directory: Option<PathBuf>,
    /// The program and its arguments; never empty.
    pub command: Vec<OsString>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum BindTo {
    /// An equal share of the cores, if the ranks fit.
    #[default]
    Share,
    Core,
    None,
}

struct Parser {
    words: std::vec::IntoIter<OsString>,
    /// The value in `--option=value`, until the option takes it.
    attached: Option<OsString>,
    options: Options,
    app: App,
    /// Set by an option that makes the rest of the line needless.
    request: Option<Request>,
}

pub fn parse(words: impl Iterator<Item = OsString>) -> Result<Request, Verdict> {
    let words = words.collect::<Vec<_>>().into_iter();
    let parser = Parser { words, attached: None, options: Options::default(), app: App::default(), request: None };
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
                return self.finish().map(Request::Run);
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
        Ok(self.options)
    }

    fn value(&mut self) -> Result<OsString, String> {
        self.attached.take().or_else(|| self.words.next()).ok_or_else(|| "lacks its value".into())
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

fn split_at_equals(word: &OsStr) -> (OsString, Option<OsString>) {
    let mut parts = word.as_bytes().splitn(2, |&byte| byte == b'=').map(|part| OsStr::from_bytes(part).to_owned());
    (parts.next().unwrap_or_default(), parts.next())
}

fn seconds(text: &OsStr) -> Result<Duration, String> {
    let duration = text.to_str().and_then(|text| Duration::try_from_secs_f64(text.parse().ok()?).ok());
    duration.ok_or_else(|| format!("needs a number of seconds, not {text:?}"))
}
