//! The files that users type: hostfiles, rank files and configuration files.

use std::fs::File;
use std::io::Read;
use std::path::Path;

/// Far more than any cluster needs, and a bound for a path such as `/dev/zero`.
const LARGEST: u64 = 64 << 20;

/// Each line with its number, whatever it ends with, and with no byte order mark.
pub fn lines(kind: &str, path: &Path) -> Result<Vec<(usize, Vec<u8>)>, String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(LARGEST).read_to_end(&mut bytes));
    read.map_err(|error| format!("cannot read the {kind} {path:?}: {error}"))?;
    let lines = bytes.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    let clean = |(number, line): (usize, &[u8])| match line.contains(&0) {
        true => Err(format!("line {number} of the {kind} {path:?} is UTF-16, or no text; save the file as UTF-8")),
        // Files that were joined have a mark on later lines too.
        false => Ok((number, line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).to_vec())),
    };
    (1..).zip(lines.flat_map(|line| line.split(|&byte| byte == b'\r'))).map(clean).collect()
}

/// What `parse` makes of each line that is not blank. It gets no comment, and no space round `=` or `:`.
/// `form` says how a line is written.
pub fn entries<T>(kind: &str, path: &Path, form: &str, parse: fn(&str) -> Result<T, String>) -> Result<Vec<T>, String> {
    let tighten = |line: String, sign| line.split(sign).map(str::trim).collect::<Vec<_>>().join(sign);
    let mut entries = Vec::new();
    for (number, line) in lines(kind, path).map_err(|problem| problem + ".")? {
        let line = String::from_utf8_lossy(line.split(|&byte| byte == b'#').next().unwrap_or_default());
        let line = ["=", ":"].into_iter().fold(line.into(), tighten);
        if !line.is_empty() {
            let explain = |problem| format!("line {number} of the {kind} {path:?}: {problem:.200}.\n      {form}");
            entries.push(parse(&line).map_err(explain)?);
        }
    }
    if entries.is_empty() { Err(format!("the {kind} {path:?} names no host.")) } else { Ok(entries) }
}
