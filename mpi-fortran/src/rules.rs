//! Reads `procedures.table`. It is part of the source, so a mistake in it stops the build.

/// The lines under a heading.
pub fn section(heading: &str) -> impl Iterator<Item = &'static str> + use<> {
    let heading = format!("[{heading}]");
    let lines = include_str!("../procedures.table").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let rest = lines.skip_while(move |line| *line != heading);
    rest.skip(1).take_while(|line| !line.starts_with('['))
}

/// Whether a section of names lists one.
pub fn lists(heading: &str, name: &str) -> bool {
    section(heading).flat_map(str::split_whitespace).any(|each| each == name)
}

/// What a line of the section `parameter` says of one parameter.
pub struct Amendment {
    pub procedure: &'static str,
    pub parameter: &'static str,
    pub words: &'static str,
}

pub fn amendments() -> impl Iterator<Item = Amendment> {
    section("parameter").flat_map(|line| {
        let (procedures, rest) = line.split_once(" (").expect("a rule has parameters");
        let (parameters, words) = rest.split_once("): ").expect("a rule has words");
        let of = move |procedure| parameters.split(' ').map(move |parameter| Amendment { procedure, parameter, words });
        procedures.split(' ').flat_map(of)
    })
}

/// A callback that MPI predefines.
pub struct Predefined {
    /// Without `MPI_`.
    pub name: &'static str,
    /// Its abstract interface, unless `mpi_f08` lacks it.
    pub interface: Option<&'static str>,
    /// The C function that does its work.
    pub function: &'static str,
}

impl Predefined {
    /// Whether it takes large counts, which only `mpi_f08` has.
    pub fn is_large(&self) -> bool {
        mpi_table::callbacks().iter().any(|callback| callback.large && self.interface == Some(&callback.name))
    }
}

pub fn predefined_callbacks() -> impl Iterator<Item = Predefined> {
    section("callback").map(|line| match line.split(' ').collect::<Vec<_>>()[..] {
        [name, interface, function] => {
            Predefined { name, interface: Some(interface).filter(|&it| it != "-"), function }
        }
        _ => panic!("the callback `{line}` does not have three words"),
    })
}
