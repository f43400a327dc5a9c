//! Every option, once: its names, its line in `--help`, and what it does.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use super::streams::Readers;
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
        help: "run on these hosts (default: the hostfile's, the first program's, or the batch job's)",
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
        names: &["-envlist"],
        values: "NAME,...",
        help: "inherit only these variables",
        apply: |parser| parser.names().map(|names| parser.app.inherits = names),
    },
    Entry {
        names: &["-envnone"],
        values: "",
        help: "inherit no variable",
        apply: |parser| put(&mut parser.app.inherits, Some(Vec::new())),
    },
    Entry {
        names: &["-path"],
        values: "DIR:...",
        help: "look for the program here first",
        apply: |parser| parser.value().map(|path| parser.app.search_path = Some(path)),
    },
    Entry {
        names: &["-wdir", "-wd"],
        values: "DIR",
        help: "start in this directory",
        apply: |parser| parser.value().map(|directory| parser.app.directory = Some(directory)),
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
        names: &["-genvlist"],
        values: "NAME,...",
        help: "inherit only these variables",
        apply: |parser| parser.names().map(|names| parser.inherits = names),
    },
    Entry {
        names: &["-genvnone"],
        values: "",
        help: "inherit no variable",
        apply: |parser| put(&mut parser.inherits, Some(Vec::new())),
    },
    Entry {
        names: &["-configfile", "--app"],
        values: "FILE",
        help: "read the programs and their options from this file, one on each line",
        apply: |parser| parser.value().map(|path| parser.configuration = Some(path.into())),
    },
    Entry {
        names: &["-f", "--hostfile", "--machinefile"],
        values: "FILE",
        help: "run on the hosts in this file",
        apply: |parser| parser.value().map(|path| parser.options.hostfile = Some(path.into())),
    },
    Entry {
        names: &["-rf", "--rankfile"],
        values: "FILE",
        help: "take the host and the cores of each rank from this file",
        apply: |parser| parser.value().map(|path| parser.options.rankfile = Some(path.into())),
    },
    Entry {
        names: &["--nolocal"],
        values: "",
        help: "run no rank on this host",
        apply: |parser| turn_on(&mut parser.options.avoids_this_host),
    },
    Entry {
        names: &["-N", "-ppn", "--npernode", "-perhost"],
        values: "COUNT",
        help: "give every host this many slots",
        apply: |parser| parser.count().map(|count| parser.options.per_host = Some(count)),
    },
    Entry {
        names: &["--pernode"],
        values: "",
        help: "the same as -N 1",
        apply: |parser| put(&mut parser.options.per_host, Some(1)),
    },
    Entry {
        names: &["--npersocket"],
        values: "COUNT",
        help: "the same as --map-by ppr:COUNT:socket",
        apply: |parser| {
            parser.count().and_then(|count| mapping::map_by(&mut parser.options, &format!("ppr:{count}:socket")))
        },
    },
    Entry {
        names: &["--map-by"],
        values: "POLICY",
        help: "slot, node, core, l3cache, numa, socket or ppr:COUNT:UNIT; add :PE=CORES for several slots each",
        apply: |parser| parser.text().and_then(|text| mapping::map_by(&mut parser.options, &text)),
    },
    Entry {
        names: &["--bynode", "-rr"],
        values: "",
        help: "the same as --map-by node",
        apply: |parser| turn_on(&mut parser.options.by_node),
    },
    Entry {
        names: &["--cpus-per-proc", "--cpus-per-rank"],
        values: "CORES",
        help: "the same as --map-by :PE=CORES",
        apply: |parser| parser.count().map(|cores| mapping::widen(&mut parser.options, cores)),
    },
    Entry {
        names: &["--rank-by"],
        values: "POLICY",
        help: "number the ranks by slot, node, core, l3cache, numa or socket",
        apply: |parser| parser.text().and_then(|text| mapping::rank_by(&mut parser.options, &text)),
    },
    Entry {
        names: &["--nooversubscribe"],
        values: "",
        help: "refuse more ranks than slots",
        apply: |parser| turn_on(&mut parser.options.within_slots),
    },
    Entry {
        names: &["--oversubscribe"],
        values: "",
        help: "let ranks have fewer cores than PE asks for; more ranks than cores need no option",
        apply: |parser| turn_on(&mut parser.options.binding.may_overload),
    },
    Entry {
        names: &["--bind-to"],
        values: "core|none|...",
        help: "also core:COUNT, hwthread, l3cache, numa, socket or user:CPU,... (default: equal shares of the cores)",
        apply: |parser| parser.text().and_then(|text| mapping::bind_to(&mut parser.options, &text)),
    },
    Entry {
        names: &["--cpu-list", "--cpu-set"],
        values: "CORES",
        help: "use only these cores of each host, as in 0-3,8",
        apply: |parser| parser.text().and_then(|text| mapping::cpu_list(&mut parser.options, &text)),
    },
    Entry {
        names: &["--use-hwthread-cpus"],
        values: "",
        help: "count each hardware thread as a core",
        apply: |parser| turn_on(&mut parser.options.binding.counts_threads),
    },
    Entry {
        names: &["--mca", "--gmca", "--omca"],
        values: "KEY VALUE",
        help: "a parameter of Open MPI; those for the network and the placement are obeyed or refused",
        apply: |parser| parameter(parser, false),
    },
    Entry {
        names: &["--prtemca", "--pmixmca"],
        values: "KEY VALUE",
        help: "the same; prterun gets the others, if it starts the job",
        apply: |parser| parameter(parser, true),
    },
    Entry {
        names: &["-iface"],
        values: "INTERFACE",
        help: "use this interface or subnet for TCP between hosts",
        apply: |parser| set_to_value(parser, "KEEL_INTERFACE"),
    },
    Entry {
        names: &["-launcher", "-bootstrap"],
        values: "NAME",
        help: "reach other hosts by ssh, srun, pbs, lsf, sge, prterun or hydra",
        apply: |parser| set_to_value(parser, "KEEL_LAUNCHER"),
    },
    Entry {
        names: &["-launcher-exec", "-bootstrap-exec"],
        values: "COMMAND",
        help: "log in to other hosts with this in the place of ssh",
        apply: |parser| set_to_value(parser, "KEEL_SSH"),
    },
    Entry {
        names: &["--prefix"],
        values: "DIR",
        help: "where Keel is on the other hosts (default: where it is here)",
        apply: |parser| parser.value().map(|path| parser.options.prefix = Some(path.into())),
    },
    Entry {
        names: &["-usize"],
        values: "COUNT",
        help: "set MPI_UNIVERSE_SIZE",
        apply: |parser| parser.count().map(|count| parser.options.set("KEEL_UNIVERSE_SIZE", count.to_string())),
    },
    Entry {
        names: &["--with-ft"],
        values: "ulfm|no",
        help: "keep the job alive when ranks or hosts die, so that the program can recover",
        apply: |parser| match &*parser.text()?.to_ascii_lowercase() {
            "ulfm" | "mpi" | "yes" | "true" | "1" => turn_on(&mut parser.options.tolerates_faults),
            "no" | "false" | "0" => put(&mut parser.options.tolerates_faults, false),
            other => Err(format!("needs ulfm or no, not {other:?}")),
        },
    },
    Entry {
        names: &["-disable-auto-cleanup", "--enable-recovery"],
        values: "",
        help: "the same as --with-ft ulfm",
        apply: |parser| turn_on(&mut parser.options.tolerates_faults),
    },
    Entry {
        names: &["-initial-errhandler"],
        values: "NAME",
        help: "begin with mpi_errors_return or mpi_errors_abort as the error handler",
        apply: |parser| set_to_value(parser, "KEEL_INITIAL_ERRHANDLER"),
    },
    Entry {
        names: &["--no-drop-in"],
        values: "",
        help: "let a program load the MPICH or Intel MPI that it was built for, and serve it PMI",
        apply: |parser| turn_on(&mut parser.no_drop_in),
    },
    Entry {
        names: &["--display-map", "-print-rank-map"],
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
        names: &["--display"],
        values: "map,bind",
        help: "the same as those two",
        apply: |parser| {
            parser.text()?.split(',').try_for_each(|what| match &*what.to_ascii_lowercase() {
                "map" => turn_on(&mut parser.options.display_map),
                "bind" | "bindings" => turn_on(&mut parser.options.report_bindings),
                _ => Err(format!("needs map or bind, not {what:?}")),
            })
        },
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
        help: "show the commands that reach other hosts, and the options that have no effect",
        apply: |parser| turn_on(&mut parser.options.verbose),
    },
    Entry {
        names: &["-s", "--stdin"],
        values: "RANK|all|none",
        help: "give standard input to this rank (default: 0)",
        apply: |parser| Readers::parse(&parser.text()?).map(|readers| parser.options.readers = readers),
    },
    Entry {
        names: &["-l", "--tag-output", "-prepend-rank"],
        values: "",
        help: "begin each line of output with its rank",
        apply: |parser| parser.options.output.direct("tag"),
    },
    Entry {
        names: &["-prepend-pattern"],
        values: "PATTERN",
        help: "begin each line with this, in which %r is the rank and %h the host",
        apply: |parser| parser.value().map(|tag| parser.options.output.tags = [Some(tag.clone()), Some(tag)]),
    },
    Entry {
        names: &["--timestamp-output"],
        values: "",
        help: "begin each line with the time",
        apply: |parser| turn_on(&mut parser.options.output.has_times),
    },
    Entry {
        names: &["--merge-stderr-to-stdout"],
        values: "",
        help: "send standard error where standard output goes",
        apply: |parser| turn_on(&mut parser.options.output.merges),
    },
    Entry {
        names: &["-outfile-pattern"],
        values: "PATTERN",
        help: "write each rank's standard output to this file, as in out.%r",
        apply: |parser| parser.value().map(|pattern| parser.options.output.files[0] = Some(pattern)),
    },
    Entry {
        names: &["-errfile-pattern"],
        values: "PATTERN",
        help: "the same for standard error",
        apply: |parser| parser.value().map(|pattern| parser.options.output.files[1] = Some(pattern)),
    },
    Entry {
        names: &["--output-filename"],
        values: "DIR[:nocopy]",
        help: "also write both to DIR/1/rank.N/stdout and stderr",
        apply: |parser| parser.text().map(|folder| parser.options.output.use_folder(&folder)),
    },
    Entry {
        names: &["--output"],
        values: "DIRECTIVE,...",
        help: "tag, timestamp, merge, file=NAME or dir=NAME, and then perhaps :nocopy",
        apply: |parser| parser.text().and_then(|text| parser.options.output.direct(&text)),
    },
    Entry {
        names: &["--timeout"],
        values: "SECONDS",
        help: "end the job after this time (default: $MPIEXEC_TIMEOUT; 0 is never)",
        apply: |parser| seconds(&parser.value()?).map(|timeout| parser.options.timeout = Some(timeout)),
    },
    Entry {
        names: &["--grace"],
        values: "SECONDS",
        help: "the time of a rank that catches SIGTERM (default: $MPIEXEC_GRACE, or 30)",
        apply: |parser| seconds(&parser.value()?).map(|grace| parser.options.grace = Some(grace)),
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
    Entry {
        names: &["--allow-run-as-root", "-genvall", "-envall", "--byslot", "--bycore", "-q", "--quiet"],
        values: "",
        help: "accepted, and never needed",
        apply: |_| Ok(()),
    },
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

fn put<T>(place: &mut T, value: T) -> Result<(), String> {
    *place = value;
    Ok(())
}

fn turn_on(flag: &mut bool) -> Result<(), String> {
    put(flag, true)
}

/// Sets a variable for the whole job; with no value, to 1.
fn set(parser: &mut Parser, name: &str, value: Option<OsString>) -> Result<(), String> {
    parser.options.set(name, value.unwrap_or("1".into()));
    Ok(())
}

fn set_to_value(parser: &mut Parser, name: &str) -> Result<(), String> {
    parser.value().map(|value| parser.options.set(name, value))
}

fn parameter(parser: &mut Parser, is_prrtes: bool) -> Result<(), String> {
    let (key, value) = (parser.text()?, parser.text()?);
    match parser.mca.add(&mut parser.options, &key, &value)? {
        Some(_) if is_prrtes => parser.options.for_prterun.push(["--prtemca", &key, &value].map(Into::into).into()),
        idle => parser.options.idle.extend(idle.map(|idle| format!("--mca {idle}"))),
    }
    Ok(())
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
        "Runs an MPI job: on this host, or on others through ssh or a batch system.\n\n\
         Usage: mpiexec [OPTION...] PROGRAM [ARGUMENT...] [: [OPTION...] PROGRAM [ARGUMENT...]]...\n\n\
         Options for the program that follows:\n{program}\n\
         Options for the whole job:\n{job}\n\
         Every option may have one dash or two.\n"
    )
}
