//! Turns the marks in a text into functions, files and lines.

use std::collections::HashMap;
use std::path::Path;

use addr2line::Loader;

use crate::mark::{self, Mark};

/// A name of C++'s can fill a screen.
const LONGEST_NAME: usize = 100;

/// The debugging information of each file that has been asked about.
#[derive(Default)]
pub struct Symbols(HashMap<(String, u64), Option<Loader>>);

/// As [`Symbols::resolve`], for one text.
pub fn resolve(text: &str) -> String {
    Symbols::default().resolve(text)
}

fn function_name(symbol: &str) -> String {
    let name = addr2line::demangle_auto(symbol.into(), None);
    // The parameters are left out, but an anonymous namespace or an `operator()` is none.
    let is_list = |&(at, _): &(usize, _)| !name[at..].starts_with("(anonymous") && !name[..at].ends_with("operator");
    let end = name.match_indices('(').find(is_list).map_or(name.len(), |(at, _)| at);
    name[..end].chars().take(LONGEST_NAME).collect()
}

/// A path as short as it can be from the working directory.
pub(crate) fn short_path(path: &str) -> String {
    let within = std::env::current_dir().ok().and_then(|folder| Path::new(path).strip_prefix(folder).ok());
    within.map_or_else(|| path.into(), |path| path.display().to_string())
}

/// The function at an offset with its file and line, and then each that it is inlined in.
fn frames(loader: &Loader, offset: u64) -> Vec<String> {
    let Ok(mut frames) = loader.find_frames(offset) else { return Vec::new() };
    let describe = || {
        let frame = frames.next().ok()??;
        let location = frame.location?;
        let line = format!("{}:{}", short_path(location.file?), location.line?);
        let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
        let name = name.as_deref().or_else(|| loader.find_symbol(offset));
        Some(name.map_or_else(|| line.clone(), |name| format!("{} ({line})", function_name(name))))
    };
    std::iter::from_fn(describe).collect()
}

impl Symbols {
    /// At least one description, the innermost first.
    fn describe(&mut self, Mark { path, offset, size }: Mark<'_>) -> Vec<String> {
        let is_the_file = || Path::new(path).metadata().is_ok_and(|file| file.is_file() && file.len() == size);
        let load = || is_the_file().then(|| Loader::new(path).ok()).flatten();
        let loader = self.0.entry((path.into(), size)).or_insert_with(load).as_ref();
        let frames = loader.map_or_else(Vec::new, |loader| frames(loader, offset));
        if !frames.is_empty() {
            return frames;
        }
        let address = format!("{}+{offset:#x}", path.rsplit('/').next().unwrap_or(path));
        let symbol = loader.and_then(|loader| loader.find_symbol(offset));
        vec![symbol.map_or_else(|| address.clone(), |name| format!("{} ({address})", function_name(name)))]
    }

    /// The text with `solve (heat.c:42)` for each mark, or `solve (heat+0x11c4)` if there is no debugging information.
    /// A mark that begins an indented line is a frame of a backtrace, and gets a line for each inlined call too.
    pub fn resolve(&mut self, mut text: &str) -> String {
        let mut resolved = String::new();
        while let Some((before, mark, after)) = mark::split(text) {
            resolved += before;
            let frames = mark.map_or_else(Vec::new, |mark| self.describe(mark));
            match before.rfind('\n').map(|at| &before[at..]).filter(|indent| indent.trim().is_empty()) {
                Some(indent) => resolved += &frames.join(indent),
                None => resolved.extend(frames.into_iter().next()),
            }
            text = after;
        }
        resolved + text
    }
}

#[cfg(test)]
mod tests {
    use super::{function_name, resolve};

    #[test]
    fn a_file_that_is_gone_or_differs_gives_its_name_and_the_offset() {
        assert_eq!(resolve("in \u{1}/no/such+0x12\u{2}5\u{3}."), "in such+0x12.");
        assert_eq!(resolve("in \u{1}/proc/self/exe+0x12\u{2}5\u{3}."), "in exe+0x12.");
    }

    #[test]
    fn a_mark_that_is_cut_short_stays_text() {
        assert_eq!(resolve("a \u{1}/bin/x b \u{1}/y+0x1\u{2}1\u{3} c \u{1}/z+0"), "a /bin/x b y+0x1 c /z+0");
    }

    #[test]
    fn a_name_of_cpp_loses_its_parameters() {
        assert_eq!(function_name("_ZN4grid4haloEPdi"), "grid::halo");
        assert_eq!(function_name("_ZN12_GLOBAL__N_14stepclEv"), "(anonymous namespace)::step::operator()");
    }
}
