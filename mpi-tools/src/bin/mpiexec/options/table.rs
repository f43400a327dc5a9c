//! Every option, once: its names, its line in `--help`, and what it does.

use super::{BindTo, Parser, Request, seconds};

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
        names: &["-n", "-np"],
        values: "COUNT",
        help: "start this many ranks (default: one per core; with several programs, one)",
        apply: |parser| {
            let text = parser.value()?;
            let count = text.to_str().and_then(|text| text.parse().ok()).filter(|&count| count > 0);
            parser.app.count = Some(count.ok_or_else(|| format!("needs a positive number of ranks, not {text:?}"))?);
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
        names: &["--bind-to"],
        values: "core|none",
        help: "one core for each rank, or no binding (default: equal shares of the cores)",
        apply: |parser| {
            parser.options.bind_to = match parser.value()? {
                unit if unit == "core" => BindTo::Core,
                unit if unit == "none" => BindTo::None,
                unit => return Err(format!("needs core or none, not {unit:?}")),
            };
            Ok(())
        },
    },
    Entry {
        names: &["--tag-output"],
        values: "",
        help: "begin each line of output with its rank",
        apply: |parser| {
            parser.options.tag_output = true;
            Ok(())
        },
    },
    Entry {
        names: &["--timeout"],
        values: "SECONDS",
        help: "end the job after this time (default: $MPIEXEC_TIMEOUT; 0 is never)",
        apply: |parser| seconds(&parser.value()?).map(|timeout| parser.options.timeout = Some(timeout)),
    },
    Entry { names: &["--oversubscribe"], values: "", help: "accepted, and never needed", apply: |_| Ok(()) },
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
        |entry: &Entry| format!("  {:24}{}\n", format!("{} {}", entry.names.join(", "), entry.values), entry.help);
    let [program, job] = [FOR_ONE_PROGRAM, FOR_THE_JOB].map(|entries| entries.iter().map(line).collect::<String>());
    format!(
        "Runs an MPI job on this host.\n\n\
         Usage: mpiexec [OPTION...] PROGRAM [ARGUMENT...] [: [OPTION...] PROGRAM [ARGUMENT...]]...\n\n\
         Options for the program that follows:\n{program}\n\
         Options for the whole job:\n{job}\n\
         Every option may have one dash or two.\n"
    )
}
