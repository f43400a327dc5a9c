//! Reads `procedures.table`. It is part of the source, so a mistake in it stops the build.

/// The lines under a heading.
pub fn section(heading: &str) -> impl Iterator<Item = &'static str> + use<> {
    let heading = format!("[{heading}]");
    let lines = include_str!("../procedures.table").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let rest = lines.skip_while(move |line| *line != heading);
    rest.skip(1).take_while(|line| !line.starts_with('['))
}

fn matches(pattern: &str, text: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == text };
    text.strip_prefix(head).is_some_and(|rest| (0..=rest.len()).any(|skipped| matches(tail, &rest[skipped..])))
}

/// Whether one of the patterns on a line matches.
pub fn any_matches(patterns: &str, text: &str) -> bool {
    patterns.split(' ').any(|pattern| matches(pattern, text))
}

/// Whether a section of patterns lists a name.
pub fn lists(heading: &str, name: &str) -> bool {
    section(heading).any(|patterns| any_matches(patterns, name))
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

pub fn predefined_callbacks() -> impl Iterator<Item = Predefined> {
    section("callback").map(|line| match line.split(' ').collect::<Vec<_>>()[..] {
        [name, interface, function] => {
            Predefined { name, interface: Some(interface).filter(|&it| it != "-"), function }
        }
        _ => panic!("the callback `{line}` does not have three words"),
    })
}
