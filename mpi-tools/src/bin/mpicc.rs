//! `mpicc`, and `mpicxx` or `mpifort` when it is called by such a name: the compiler, with Keel's flags added.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

/// What `make install` found out: the compiler that built the Fortran modules, then a line of flags for it.
const FORTRAN_RECORD: &str = "share/keel/fortran-compiler";
/// Set for the compiler, so that a compiler that is this wrapper again ends in an error instead of a loop.
const NESTING_VARIABLE: &str = "_KEEL_IN_MPICC";
/// Options that stop the compiler before it links.
const NO_LINK: [&str; 6] = ["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"];
/// Options whose value is the next word, which is therefore no input file.
const TAKE_A_VALUE: &str = "-o -x -I -J -L -D -U -B -MF -MT -MQ -include -imacros -isystem -iquote -idirafter -isysroot \
                            --sysroot --param -target -Xlinker -Xassembler -Xpreprocessor -Xclang";

const ABI_OPTION: &str = "--abi=";
const ABI_VARIABLE: &str = "KEEL_ABI";

const PARTS: &str = "command, compile, link, incdirs, libdirs, libs or version";

#[derive(PartialEq)]
struct Language {
    name: &'static str,
    variable: &'static str,
    /// How MPICH, Open MPI and Intel MPI name the compiler, in `-cc=gcc` and `OMPI_CC=gcc`.
    keys: &'static [&'static str],
    default_compiler: &'static str,
    /// For the standard ABI, and for the others.
    libraries: [&'static [&'static str]; 2],
}

const C: Language = Language {
    name: "C",
    variable: "KEEL_CC",
    keys: &["cc"],
    default_compiler: "cc",
    libraries: [&["mpi_abi"], &["mpi"]],
};
const CXX: Language = Language { name: "C++", variable: "KEEL_CXX", keys: &["cxx"], default_compiler: "c++", ..C };
const FORTRAN: Language = Language {
    name: "Fortran",
    variable: "KEEL_FC",
    keys: &["fc", "f90", "f77"],
    default_compiler: "gfortran",
    libraries: [&["mpifort_abi", "mpi_abi"], &["mpimodules", "mpifort", "mpi"]],
};

impl Language {
    fn of(wrapper: &OsStr) -> Self {
        let name = Path::new(wrapper).file_name().unwrap_or_default().to_string_lossy();
        let is_any = |marks: &[&str]| marks.iter().any(|mark| name.contains(mark));
        match (is_any(&["cxx", "c++", "mpiCC"]), is_any(&["mpif"])) {
            (true, _) => CXX,
            (_, true) => FORTRAN,
            _ => C,
        }
    }

    /// The compiler in an option such as `-cc=clang`.
    fn named_by<'a>(&self, option: &'a OsStr) -> Option<&'a OsStr> {
        let value = |key: &&str| option.as_bytes().strip_prefix(format!("-{key}=").as_bytes());
        self.keys.iter().find_map(value).map(OsStr::from_bytes)
    }

    /// The compiler that the user asks for: by the last such option, or else by the first such variable.
    fn chosen(&self, arguments: &[OsString]) -> Option<Vec<OsString>> {
        let options = arguments.iter().rev().filter_map(|option| self.named_by(option).map(OsStr::to_owned));
        let of_peer = |peer| self.keys.iter().map(move |key| format!("{peer}_{}", key.to_uppercase()));
        let variables =
            [self.variable.into()].into_iter().chain(["MPICH", "OMPI", "I_MPI"].into_iter().flat_map(of_peer));
        options.chain(variables.filter_map(env::var_os)).map(|text| words(&text)).find(|words| !words.is_empty())
    }

    fn refusal(&self, compiler: &OsStr, error: &io::Error) -> String {
        let Self { name, variable, .. } = self;
        format!(
            "cannot run the {name} compiler {}: {error}; install it, or name another in {variable}",
            compiler.display()
        )
    }

    fn help(&self) -> String {
        let Self { name, variable, keys, .. } = self;
        format!(
            "Compiles and links MPI programs in {name}. Any option but these goes to the compiler.\n\n  \
             -{:18}use this compiler; {variable} sets it too\n  \
             --abi=ABI          build for standard, mpich or openmpi; {ABI_VARIABLE} sets it too\n  \
             -show              print the command instead of running it\n  \
             -compile_info      print the command for compiling\n  \
             -link_info         print the command for linking\n  \
             -showme:PART       print a part: {PARTS}\n  \
             --help, --version  describe this wrapper and the compiler\n",
            format!("{}=COMPILER", keys[0])
        )
    }
}

/// One word or more, as in `KEEL_CC="ccache gcc"`.
fn words(text: &OsStr) -> Vec<OsString> {
    if Path::new(text).is_file() {
        return vec![text.into()];
    }
    let words = text.as_bytes().split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    words.map(|word| OsStr::from_bytes(word).to_owned()).collect()
}

/// The ABI that the user asks for, by the last such option or else by the variable, unless it is the standard one.
fn other_abi(arguments: &[OsString]) -> Result<Option<&'static str>, String> {
    let option = arguments.iter().rev().find_map(|option| option.as_bytes().strip_prefix(ABI_OPTION.as_bytes()));
    let variable = env::var_os(ABI_VARIABLE).unwrap_or_default();
    match option.unwrap_or(variable.as_bytes()) {
        b"" | b"standard" => Ok(None),
        b"mpich" => Ok(Some("mpich")),
        b"openmpi" => Ok(Some("openmpi")),
        other => {
            let (source, other) = (if option.is_some() { "--abi" } else { ABI_VARIABLE }, other.escape_ascii());
            Err(format!("{source} is \"{other}\"; choose standard, mpich (also for Intel MPI) or openmpi"))
        }
    }
}

struct Installation {
    include: PathBuf,
    lib: PathBuf,
    /// Where the program finds the libraries when it runs.
    rpath: PathBuf,
    compiler: Vec<OsString>,
    /// What lets old Fortran programs pass buffers of several types to one call.
    leniency: Vec<OsString>,
    libraries: &'static [&'static str],
}

impl Installation {
    fn locate(language: &Language, chosen: Option<Vec<OsString>>, abi: Option<&str>) -> Result<Self, String> {
        // On Linux this path has its symbolic links resolved.
        let wrapper = env::current_exe().map_err(|error| format!("cannot find where Keel is installed: {error}"))?;
        let prefix = wrapper.ancestors().nth(2).unwrap_or(Path::new("/"));
        let record = if *language == FORTRAN { fs::read_to_string(prefix.join(FORTRAN_RECORD)).ok() } else { None };
        let mut record = record.iter().flat_map(|text| text.lines()).map(|line| words(line.as_ref()));
        let usual = record.next().filter(|words| !words.is_empty()).unwrap_or(vec![language.default_compiler.into()]);
        let compiler = chosen.unwrap_or(usual.clone());
        let takes_them = compiler == usual || compiler.iter().any(|word| word.to_string_lossy().contains("gfortran"));
        let leniency = record.next().filter(|_| takes_them).unwrap_or_default();
        let libraries = language.libraries[usize::from(abi.is_some())];
        let [include, lib, rpath] = match abi {
            None => ["include", "lib", "lib"].map(|folder| prefix.join(folder)),
            Some(abi) => {
                [&format!("include/keel/{abi}"), &format!("lib/keel/{abi}"), "lib/keel"].map(|it| prefix.join(it))
            }
        };
        if abi.is_some() && *language == FORTRAN && !include.join("mpif.h").exists() {
            return Err("Fortran for another ABI needs gfortran's modules; install Keel with FC=gfortran".into());
        }
        Ok(Self { include, lib, rpath, compiler, leniency, libraries })
    }

    fn compile_flags(&self) -> Vec<OsString> {
        [vec![joined("-I", &self.include)], self.leniency.clone()].concat()
    }

    fn link_flags(&self) -> Vec<OsString> {
        // `-Wl,` splits its value at commas.
        let rpath = if self.rpath.as_os_str().as_bytes().contains(&b',') {
            vec!["-Xlinker".into(), "-rpath".into(), "-Xlinker".into(), self.rpath.clone().into()]
        } else {
            vec![joined("-Wl,-rpath,", &self.rpath)]
        };
        [vec![joined("-L", &self.lib)], rpath, self.libraries.iter().map(|name| joined("-l", name)).collect()].concat()
    }
}

fn joined(flag: &str, value: impl AsRef<OsStr>) -> OsString {
    [flag.as_ref(), value.as_ref()].into_iter().collect()
}

/// Whether there is anything to compile or link. Without that, a library would turn `mpicc -v` into a failing link.
fn has_input(arguments: &[OsString]) -> bool {
    let mut words = arguments.iter();
    while let Some(word) = words.next() {
        if TAKE_A_VALUE.split(' ').any(|option| word == option) {
            words.next();
        } else if word == "-" || word.as_bytes().starts_with(b"-l") || !word.as_bytes().starts_with(b"-") {
            return true;
        }
    }
    false
}

/// The name of a question to the wrapper itself, without its dashes.
fn query(argument: &OsStr) -> Option<String> {
    let name = argument.to_str()?.strip_prefix('-')?;
    let name = name.strip_prefix('-').unwrap_or(name).replace('-', "_");
    let known = ["show", "showme", "compile_info", "link_info"].contains(&&*name) || name.starts_with("showme:");
    known.then_some(name)
}

/// Quotes a word for the shell. A flag stays outside the quotes, as in `-I"/a b"`, which is the form that CMake reads.
fn quoted(word: &OsStr) -> Vec<u8> {
    let word = word.as_bytes();
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"+,-./:=@_%".contains(byte);
    if !word.is_empty() && word.iter().all(is_plain) {
        return word.to_vec();
    }
    let flag = ["-I", "-L", "-Wl,"].into_iter().find(|flag| word.starts_with(flag.as_bytes())).unwrap_or("");
    let escape = |&byte: &u8| b"\"$\\`".contains(&byte).then_some(b'\\').into_iter().chain([byte]);
    let value: Vec<u8> = word[flag.len()..].iter().flat_map(escape).collect();
    [flag.as_bytes(), b"\"", &value, b"\""].concat()
}

fn print(line: &[u8]) -> Result<(), String> {
    io::stdout().write_all(&[line, b"\n"].concat()).map_err(|error| format!("cannot write the answer: {error}"))
}

fn run() -> Result<(), String> {
    let mut arguments = env::args_os();
    let language = Language::of(&arguments.next().unwrap_or_default());
    let (queries, mut arguments): (Vec<_>, Vec<_>) = arguments.partition(|argument| query(argument).is_some());
    let chosen = language.chosen(&arguments);
    let keel = Installation::locate(&language, chosen, other_abi(&arguments)?)?;
    arguments.retain(|it| language.named_by(it).is_none() && !it.as_bytes().starts_with(ABI_OPTION.as_bytes()));

    let may_link = !arguments.iter().any(|argument| NO_LINK.iter().any(|option| argument == option));
    let command = |links: bool| {
        let link_flags = if links { keel.link_flags() } else { Vec::new() };
        [keel.compiler.clone(), keel.compile_flags(), arguments.clone(), link_flags].concat()
    };

    let version = format!("Keel MPI {} (Language: {})", env!("CARGO_PKG_VERSION"), language.name);
    if queries.is_empty() && arguments == ["--help"] {
        print(language.help().as_bytes())?;
    } else if queries.is_empty() && arguments == ["--version"] {
        // The compiler speaks first, since build systems know it by the first line.
        let status =
            compiler(&language, &command(false))?.status().map_err(|error| language.refusal(&keel.compiler[0], &error));
        print(version.as_bytes())?;
        return status?
            .success()
            .then_some(())
            .ok_or(format!("the {} compiler does not know --version", language.name));
    }

    let Some(query) = queries.last().and_then(|argument| query(argument)) else {
        let error = compiler(&language, &command(may_link && has_input(&arguments)))?.exec();
        return Err(language.refusal(&keel.compiler[0], &error));
    };
    let answer = match &*query {
        "show" | "showme" => command(may_link),
        "compile_info" => command(false),
        "link_info" => command(true),
        "showme:command" => keel.compiler.clone(),
        "showme:compile" => keel.compile_flags(),
        "showme:link" => keel.link_flags(),
        "showme:incdirs" => vec![keel.include.into()],
        "showme:libdirs" => vec![keel.lib.into()],
        "showme:libs" => keel.libraries.iter().map(OsString::from).collect(),
        // Of several wrappers, Meson takes the one whose first number is highest, so the standard's comes first.
        "showme:version" => return print(format!("MPI 5.0.0: {version}").as_bytes()),
        _ => return Err(format!("-{query} is unknown; ask for {PARTS}")),
    };
    print(&answer.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(&b' '))
}

fn compiler(Language { name, variable, .. }: &Language, words: &[OsString]) -> Result<Command, String> {
    if env::var_os(NESTING_VARIABLE).is_some() {
        return Err(format!("the {name} compiler is this wrapper again; set {variable} to a real compiler"));
    }
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).env(NESTING_VARIABLE, "1");
    Ok(command)
}

fn main() -> ExitCode {
    let Err(message) = run() else { return ExitCode::SUCCESS };
    let _ = writeln!(io::stderr(), "keel: {message}");
    ExitCode::FAILURE
}
