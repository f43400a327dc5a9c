//! Refuses XML objects that lack an attribute which hwloc follows without looking whether it is there.

use crate::{Error, Result};

/// The types that may have no CPUs. hwloc 1.11 writes the last two so for a topology of several machines.
const WITHOUT_CPUS: [&str; 6] = ["Bridge", "PCIDev", "OSDev", "Misc", "Group", "System"];

/// Looks only at the opening tags of objects, and leaves the rest of the syntax to hwloc.
pub(super) fn check_objects(xml: &[u8]) -> Result<()> {
    let xml = String::from_utf8_lossy(xml);
    let mut tags = xml.split("<object").skip(1).filter_map(|rest| Some(rest.split_once('>')?.0));
    // hwloc 1.11 may write no node sets at all, but the root has them if anything does.
    let has_nodes = |tag: &str| tag.contains("nodeset=");
    let bare_root = tags.clone().next().filter(|root| !has_nodes(root) && tags.clone().any(has_nodes));
    match bare_root.or_else(|| tags.find(|tag| !is_complete(tag))) {
        Some(tag) => Err(Error::Syntax {
            text: format!("<object{tag}>"),
            expected: "an object as `lstopo --of xml` writes it, with its type and all its sets",
        }),
        None => Ok(()),
    }
}

fn is_complete(tag: &str) -> bool {
    // Names and values take turns between the quotes.
    let parts: Vec<_> = tag.split('"').collect();
    let value = |name| parts.as_chunks().0.iter().find(|[key, _]| key.trim_start().strip_suffix('=') == Some(name));
    let has = |name| value(name).is_some();
    value("type").is_some_and(|[_, kind]| has("cpuset") || WITHOUT_CPUS.contains(kind))
        && has("cpuset") == has("complete_cpuset")
        && has("nodeset") == has("complete_nodeset")
}
