//! The command line.
//!
//! Its grammar is the MPI standard's and no argument parser's: long options take one dash or two, and `:` separates
//! programs that each have options and arguments of their own.

mod mapping;
mod mca;
pub mod streams;
mod table;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, mem};

use serde::{Deserialize, Serialize};
use streams::{Output, Readers};

use crate::binding::Binding;
use crate::hosts::Host;
use crate::text_file;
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
    pub rankfile: Option<PathBuf>,
    /// Replaces the slots of every host.
    pub per_host: Option<u32>,
    /// How many slots a rank takes, if the user has said.
    pub slots_each: Option<u32>,
    /// Ranks are dealt to the hosts in turn.
    pub by_node: bool,
    /// They are numbered so, if the user has said.
    pub numbers_by_node: Option<bool>,
    /// More ranks than slots are an error.
    pub within_slots: bool,
    pub avoids_this_host: bool,
    pub binding: Binding,
    /// Where Keel is on the other hosts.
    pub prefix: Option<PathBuf>,
    /// Options, each with its values, that only `prterun` knows.
    pub for_prterun: Vec<Vec<OsString>>,
    /// Options that were accepted and have no effect.
    pub idle: Vec<String>,
    /// Those of them that a job on several hosts must not do without.
    pub unmet: Vec<String>,
    pub display_map: bool,
    pub report_bindings: bool,
    pub dry_run: bool,
    pub verbose: bool,
    pub readers: Readers,
    pub output: Output,
    /// The job outlives its ranks.
    pub tolerates_faults: bool,
    pub is_spawned: bool,
    pub timeout: Option<Duration>,
    grace: Option<Duration>,
}

impl Options {
    /// Sets a variable for the whole job.
    fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.environment.push((name.into(), value.into()));
    }

    /// A variable as the ranks will have it, unless it is empty.
    pub fn setting(&self, name: &str) -> Option<String> {
        let given = self.environment.iter().rfind(|(each, _)| each == name).map(|(_, value)| value.clone());
        Some(given.or_else(|| env::var_os(name))?.to_string_lossy().trim().to_owned()).filter(|it| !it.is_empty())
    }

    /// How long a rank that handles `SIGTERM` has to end.
    pub fn grace(&self) -> Duration {
        self.grace.unwrap_or(Duration::from_secs(30))
    }
}

/// One program, with the options that stand before it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct App {
    pub count: Option<u32>,
    #[serde(skip)]
    pub hosts: Vec<Host>,
    pub environment: Vec<Variable>,
    /// The only variables that it inherits, if not all.
    pub inherits: Option<Vec<String>>,
    pub directory: Option<OsString>,
    /// Folders to look for it in before those of the `PATH`.
    pub search_path: Option<OsString>,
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
    /// What `App::inherits` is by default.
    inherits: Option<Vec<String>>,
    /// The file that has the programs.
    configuration: Option<PathBuf>,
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
        mca: mca::Mca::new(),
        no_drop_in: false,
        inherits: None,
        configuration: None,
        request: None,
    };
    parser.run().map_err(|problem| Verdict::new(BAD_USAGE, format_args!("{problem}. See mpiexec --help.")))
}

impl Parser {
    fn run(mut self) -> Result<Request, String> {
        self.read_programs()?;
        if let Some(path) = self.configuration.take().filter(|_| self.request.is_none()) {
            if !self.options.apps.is_empty() {
                return Err(format!("the programs are both on the command line and in {path:?}"));
            }
            self.read_file(&path)?;
        }
        match self.request {
            Some(request) => Ok(request),
            None if self.options.apps.is_empty() => Err("there is no program to run".into()),
            None => self.finish().map(Box::new).map(Request::Run),
        }
    }

    /// Reads all words. They may also be options alone.
    fn read_programs(&mut self) -> Result<(), String> {
        for nth in 0.. {
            let mut word = self.words.next();
            while let Some(option) = word.take_if(|word| word.as_bytes().starts_with(b"-") && word != "--") {
                self.apply(&option)?;
                if self.request.is_some() {
                    return Ok(());
                }
                word = self.words.next();
            }
            let mut rest = word.filter(|word| word != "--").into_iter().chain(&mut self.words).peekable();
            self.app.command.extend(std::iter::from_fn(|| rest.next_if(|word| word != ":")));
            let is_last = rest.next().is_none();
            if !self.app.command.is_empty() {
                self.options.apps.push(mem::take(&mut self.app));
            } else if nth > 0 || !is_last {
                return Err("there is no program to run on one side of a colon".into());
            }
            if is_last {
                break;
            }
        }
        Ok(())
    }

    /// Reads a program from each line, in the words of a shell. A backslash at its end joins a line to the next.
    fn read_file(&mut self, path: &Path) -> Result<(), String> {
        let mut lines =
            text_file::lines("file", path)?.into_iter().filter(|(_, it)| !it.trim_ascii().starts_with(b"#"));
        while let Some((number, mut line)) = lines.next() {
            while let Some(begun) = line.trim_ascii_end().strip_suffix(b"\\") {
                line = [begun, b" ", &lines.next().unwrap_or_default().1].concat();
            }
            let explain = |problem: &str| format!("line {number} of {path:?}: {problem}");
            let words = shlex::bytes::split(&line).ok_or_else(|| explain("a quote is not closed"))?;
            self.words = words.into_iter().map(OsString::from_vec).collect::<Vec<_>>().into_iter();
            self.read_programs().map_err(|problem| explain(&problem))?;
            if self.configuration.is_some() {
                return Err(explain("one file of programs cannot name another"));
            }
        }
        Ok(())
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
        for (name, time) in [("MPIEXEC_TIMEOUT", &mut self.options.timeout), ("MPIEXEC_GRACE", &mut self.options.grace)]
        {
            if let Some(text) = env::var_os(name).filter(|text| time.is_none() && !text.is_empty()) {
                *time = Some(seconds(&text).map_err(|problem| format!("{name} {problem}"))?);
            }
        }
        self.options.timeout.take_if(|timeout| timeout.is_zero());
        for app in &mut self.options.apps {
            (app.keeps_its_mpi, app.inherits) = (self.no_drop_in, app.inherits.take().or(self.inherits.clone()));
        }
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
        count.ok_or_else(|| format!("needs a positive number, not {text:?}"))
    }

    /// Reads `NAME,NAME`.
    fn names(&mut self) -> Result<Option<Vec<String>>, String> {
        self.text().map(|list| Some(list.split(',').map(|name| name.trim().into()).collect()))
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
