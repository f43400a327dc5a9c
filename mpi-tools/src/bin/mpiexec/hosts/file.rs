//! Hostfiles, in Open MPI's syntax (`name slots=2`) and in Hydra's (`name:2`).

use std::path::Path;

use super::{Host, slot_count};
use crate::text_file;

pub fn read(path: &Path) -> Result<Vec<Host>, String> {
    let form = "Write one host on each line, as NAME, NAME:COUNT or NAME slots=COUNT.";
    text_file::entries("hostfile", path, form, parse_line)
}

fn parse_line(line: &str) -> Result<Host, String> {
    let mut words = line.split_whitespace();
    let mut host = Host::parse(words.next().unwrap_or_default())?;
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
    Ok(host)
}
