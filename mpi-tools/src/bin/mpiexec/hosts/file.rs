//! Hostfiles, in Open MPI's syntax (`name slots=2`) and in Hydra's (`name:2`).

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::{Host, slot_count};

/// Far more than any cluster needs, and a bound for a path such as `/dev/zero`.
const LARGEST: u64 = 64 << 20;

pub fn read(path: &Path) -> Result<Vec<Host>, String> {
    let text = File::open(path).and_then(|file| io::read_to_string(file.take(LARGEST)));
    let text = text.map_err(|error| format!("cannot read the hostfile {path:?}: {error}."))?;
    let mut hosts = Vec::new();
    for (line, number) in text.replace("\r\n", "\n").split(['\n', '\r']).zip(1..) {
        hosts.extend(parse_line(line).map_err(|problem| {
            format!(
                "line {number} of the hostfile {path:?}: {problem:.200}.\n      \
                 Write one host on each line, as NAME, NAME:COUNT or NAME slots=COUNT."
            )
        })?);
    }
    if hosts.is_empty() { Err(format!("the hostfile {path:?} names no host.")) } else { Ok(hosts) }
}

fn parse_line(line: &str) -> Result<Option<Host>, String> {
    // Files that were joined have a byte order mark on later lines too.
    let line = line.trim_start_matches('\u{feff}').split('#').next().unwrap_or_default();
    let line = ["=", ":"]
        .iter()
        .fold(line.into(), |line: String, sign| line.split(sign).map(str::trim).collect::<Vec<_>>().join(sign));
    let mut words = line.split_whitespace();
    let Some(mut host) = words.next().map(Host::parse).transpose()? else { return Ok(None) };
    for word in words {
        let (key, value) = word.split_once('=').unwrap_or_default();
        let field = match key.to_ascii_lowercase().as_str() {
            "slots" | "cpu" | "count" => &mut host.slots,
            "max_slots" | "max-slots" => &mut host.most,
            _ => return Err(format!("{word:?} is neither slots=COUNT nor max_slots=COUNT")),
        };
        if field.replace(slot_count(value)?).is_some() {
            return Err(format!("{word:?} gives a count for the second time"));
        }
    }
    host.slots = host.slots.or(host.most);
    if host.most.is_some() && host.most < host.slots {
        return Err("max_slots is less than slots".into());
    }
    Ok(Some(host))
}
