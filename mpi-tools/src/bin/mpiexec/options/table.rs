//! Every option, once: its names, its line in `--help`, and what it does.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use super::{Parser, Request, mapping, seconds};
use crate::hosts::Host;

pub(super) struct Entry {
    /// As `--help` shows them. Each is accepted with one dash or two.
    names: &'static [&'static str],
    values: &'static str,
    help: &'static str,
    /// Takes the option's values from the parser. An error reads on from the option's name.
    pub apply: fn(&mut Parser) -> Result<(), String>,
}

const FOR_ONE_PROGRAM: &[Entry] = &[
    Entry {
        names: &["-n", "-np", "-c"],
        values: "COUNT",
        help: "start this many ranks (default: one per slot; with several programs, one)",
        apply: |parser| parser.count().map(|count| parser.app.count = Some(count)),
    },
    Entry {
        names: &["-H", "-host", "-hosts"],
        values: "HOST[:SLOTS],...",
        help: "run on these hosts (default: the hostfile's, the first program's, or Slurm's)",
        apply: |parser| {
            for word in parser.text()?.split(',') {
                parser
                    .app
                    .hosts
                    .push(Host::parse(word.trim()).map_err(|problem| format!("needs hosts, and {problem}"))?);
            }
            Ok(())
        },
    },
    Entry {
        names: &["-env"],
        values: "NAME VALUE",
        help: "set a variable",
        apply: |parser| parser.variable().map(|variable| parser.app.environment.push(variable)),
    },
    Entry {
        names: &["-wdir", "-wd"],
        values: "DIR",
        help: "start in this directory",
        apply: |parser| parser.value().map(|directory| parser.app.directory = Some(directory.into())),
    },
];

const FOR_THE_JOB: &[Entry] = &[
    Entry {
        names: &["-x"],
        values: "NAME[=VALUE]",
        help: "set a variable; ranks inherit the whole environment anyway",
        apply: |parser| {
            if let (name, Some(value)) = parser.assignment()? {
                // Also for this program alone, so that `-x A=1 one : -x A=2 two` gives each its own.
                parser.app.environment.push((name.clone(), value.clone()));
                parser.options.environment.push((name, value));
            }
            Ok(())
        },
    },
    Entry {
        names: &["-genv"],
        values: "NAME VALUE",
        help: "set a variable",
        apply: |parser| parser.variable().map(|variable| parser.options.environment.push(variable)),
    },
    Entry {
        names: &["-f", "--hostfile", "--machinefile"],
        values: "FILE",
        help: "run on the hosts in this file",
        apply: |parser| parser.value().map(|path| parser.options.hostfile = Some(path.into())),
    },
    Entry {
        names: &["-N", "-ppn", "--npernode"],
        values: "COUNT",
        help: "give every host this many slots",
        apply: |parser| parser.count().map(|count| parser.options.per_host = Some(count)),
    },
    Entry {
        names: &["--map-by"],
        values: "POLICY",
        help: "slot, node, core, l3cache, numa, socket or ppr:COUNT:UNIT; add :PE=CORES for several cores each",
        apply: |parser| parser.text().and_then(|text| mapping::map_by(&mut parser.options, &text)),
    },
    Entry {
        names: &["--nooversubscribe"],
        values: "",
        help: "refuse more ranks than slots",
        apply: |parser| turn_on(&mut parser.options.within_slots),
    },
    Entry {
        names: &["--bind-to"],
        values: "core|none|...",
        help: "also hwthread, l3cache, numa or socket (default: equal shares of the cores)",
        apply: |parser| parser.text().and_then(|text| mapping::bind_to(&mut parser.options, &text)),
    },
    Entry {
        names: &["--mca", "--gmca"],
        values: "KEY VALUE",
        help: "mtl and btl choose the transport between hosts; other keys have no effect",
        apply: |parser| {
            let (key, value) = (parser.text()?, parser.text()?);
            parser.options.idle.extend(parser.mca.add(&key, &value).map(|idle| format!("--mca {idle}")));
            Ok(())
        },
    },
    Entry {
        names: &["--prtemca"],
        values: "KEY VALUE",
        help: "for prterun, if it starts the job",
        apply: |parser| {
            let option = vec!["--prtemca".into(), parser.value()?, parser.value()?];
            parser.options.for_prterun.push(option);
            Ok(())
        },
    },
    Entry {
        names: &["-launcher", "-bootstrap"],
        values: "NAME",
        help: "for Hydra, if it starts the job",
        apply: |parser| for_hydra(parser, "-launcher"),
    },
    Entry {
        names: &["-iface"],
        values: "INTERFACE",
        help: "for Hydra, if it starts the job",
        apply: |parser| for_hydra(parser, "-iface"),
    },
    Entry {
        names: &["--no-drop-in"],
        values: "",
        help: "leave the library path alone, so that a program built for another MPI loads that one",
        apply: |parser| turn_on(&mut parser.no_drop_in),
    },
    Entry {
        names: &["--display-map"],
        values: "",
        help: "show which ranks each host gets",
        apply: |parser| turn_on(&mut parser.options.display_map),
    },
    Entry {
        names: &["--report-bindings"],
        values: "",
        help: "show the CPUs of each rank",
        apply: |parser| turn_on(&mut parser.options.report_bindings),
    },
    Entry {
        names: &["--dry-run"],
        values: "",
        help: "print what would run, and run nothing",
        apply: |parser| turn_on(&mut parser.options.dry_run),
    },
    Entry {
        names: &["-v", "--verbose"],
        values: "",
        help: "show the launcher's command line, and the options that have no effect",
        apply: |parser| turn_on(&mut parser.options.verbose),
    },
    Entry {
        names: &["-l", "--tag-output", "-prepend-rank"],
        values: "",
        help: "begin each line of output with its rank",
        apply: |parser| turn_on(&mut parser.options.tag_output),
    },
    Entry {
        names: &["--timeout"],
        values: "SECONDS",
        help: "end the job after this time (default: $MPIEXEC_TIMEOUT; 0 is never)",
        apply: |parser| seconds(&parser.value()?).map(|timeout| parser.options.timeout = Some(timeout)),
    },
    Entry {
        names: &["--check"],
        values: "",
        help: "report the program's mistakes in its use of MPI; --check=warn-leaks lets a job with leaks succeed",
        apply: |parser| match parser.attached.take() {
            Some(level) if level != "warn-leaks" => Err(format!("takes warn-leaks or nothing, not {level:?}")),
            level => set(parser, "KEEL_CHECK", level),
        },
    },
    Entry {
        names: &["--profile"],
        values: "[FILE.html]",
        help: "show where the time in MPI goes; with a file, also write a page and a trace",
        apply: |parser| {
            let is_page = |word: &OsString| word.as_bytes().ends_with(b".html");
            let follows = parser.attached.is_none() && parser.words.as_slice().first().is_some_and(is_page);
            let file = if follows { parser.words.next() } else { parser.attached.take() };
            // The ranks may start in another directory.
            let file = file.map(std::path::absolute).transpose().map_err(|cause| format!("needs a file: {cause}"))?;
            set(parser, "KEEL_PROFILE", file.map(OsString::from))
        },
    },
    Entry { names: &["--oversubscribe"], values: "", help: "accepted, and never needed", apply: |_| Ok(()) },
    Entry { names: &["-genvall", "-envall"], values: "", help: "accepted, and never needed", apply: |_| Ok(()) },
    Entry { names: &["--allow-run-as-root"], values: "", help: "accepted, and never needed", apply: |_| Ok(()) },
    Entry {
        names: &["-h", "--help"],
        values: "",
        help: "show this text",
        apply: |parser| answer(parser, Request::Help),
    },
    Entry {
        names: &["-V", "--version"],
        values: "",
        help: "show the version",
        apply: |parser| answer(parser, Request::Version),
    },
];

fn turn_on(flag: &mut bool) -> Result<(), String> {
    *flag = true;
    Ok(())
}

/// Sets a variable for the whole job; with no value, to 1.
fn set(parser: &mut Parser, name: &str, value: Option<OsString>) -> Result<(), String> {
    parser.options.environment.push((name.into(), value.unwrap_or("1".into())));
    Ok(())
}

fn for_hydra(parser: &mut Parser, name: &str) -> Result<(), String> {
    parser.value().map(|value| parser.options.for_hydra.push(vec![name.into(), value]))
}

fn answer(parser: &mut Parser, request: Request) -> Result<(), String> {
    parser.request = Some(request);
    Ok(())
}

pub(super) fn find(spelling: &str) -> Option<&'static Entry> {
    let is_meant = |name: &&str| name.trim_start_matches('-') == spelling.trim_start_matches('-');
    FOR_ONE_PROGRAM.iter().chain(FOR_THE_JOB).find(|entry| entry.names.iter().any(is_meant))
}

pub fn help() -> String {
    let line =
        |entry: &Entry| format!("  {:34}  {}\n", format!("{} {}", entry.names.join(", "), entry.values), entry.help);
    let [program, job] = [FOR_ONE_PROGRAM, FOR_THE_JOB].map(|entries| entries.iter().map(line).collect::<String>());
    format!(
        "Runs an MPI job: on this host by itself, and on others through srun, prterun or Hydra.\n\n\
         Usage: mpiexec [OPTION...] PROGRAM [ARGUMENT...] [: [OPTION...] PROGRAM [ARGUMENT...]]...\n\n\
         Options for the program that follows:\n{program}\n\
         Options for the whole job:\n{job}\n\
         Every option may have one dash or two.\n"
    )
}
