//! The values of `--map-by` and `--bind-to`.

use super::Options;
use crate::binding::{BindTo, Domain};

fn domain(word: &str) -> Option<Domain> {
    match word {
        "socket" | "package" => Some(Domain::Package),
        "numa" => Some(Domain::Numa),
        "l3cache" => Some(Domain::Cache),
        "core" => Some(Domain::Core),
        _ => None,
    }
}

pub fn bind_to(options: &mut Options, text: &str) -> Result<(), String> {
    let lower = text.to_ascii_lowercase();
    let mut words = lower.split([':', ',']);
    let unit = match words.next().unwrap_or_default() {
        "none" => Some(BindTo::None),
        "hwthread" => Some(BindTo::Thread),
        "core" => Some(BindTo::Core),
        unit => domain(unit).map(BindTo::Domain),
    };
    let unit = unit.filter(|_| words.all(|word| ["overload-allowed", "if-supported"].contains(&word)));
    options.binding.to =
        unit.ok_or_else(|| format!("needs none, hwthread, core, l3cache, numa or socket, not {text:?}"))?;
    Ok(())
}

pub fn map_by(options: &mut Options, text: &str) -> Result<(), String> {
    read_map(options, &text.to_ascii_lowercase()).ok_or_else(|| {
        format!(
            "needs slot, node, core, l3cache, numa, socket or ppr:COUNT:UNIT, \
             and then perhaps :PE=CORES or :OVERSUBSCRIBE, not {text:?}"
        )
    })
}

fn read_map(options: &mut Options, text: &str) -> Option<()> {
    let positive = |text: &str| text.parse().ok().filter(|&count: &u32| count > 0);
    let mut words = text.split([':', ',']);
    match words.next()? {
        "" | "slot" | "core" | "hwthread" => {}
        "node" => options.by_node = true,
        "ppr" => match (positive(words.next()?)?, words.next()?) {
            (count, "node") => options.per_host = Some(count),
            (count, unit) => options.binding.spread = Some((domain(unit)?, Some(count))),
        },
        unit => options.binding.spread = Some((domain(unit)?, None)),
    }
    for word in words {
        match word {
            "oversubscribe" | "span" => {}
            "nooversubscribe" => options.within_slots = true,
            _ => options.binding.width = Some(positive(word.strip_prefix("pe=")?)?),
        }
    }
    Some(())
}
