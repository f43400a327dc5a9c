//! The values of `--map-by`, `--rank-by` and `--bind-to`.

use super::Options;
use crate::binding::{BindTo, Domain, Spot, parse_list};

fn domain(word: &str) -> Option<Domain> {
    match word {
        "socket" | "package" => Some(Domain::Package),
        "numa" => Some(Domain::Numa),
        "l3cache" => Some(Domain::Cache),
        "core" => Some(Domain::Core),
        _ => None,
    }
}

fn positive(text: &str) -> Option<u32> {
    text.parse().ok().filter(|&count| count > 0)
}

pub fn bind_to(options: &mut Options, text: &str) -> Result<(), String> {
    read_binding(options, &text.to_ascii_lowercase()).ok_or_else(|| {
        format!("needs none, hwthread, core, core:COUNT, l3cache, numa, socket or user:CPU,CPU+CPU, not {text:?}")
    })
}

fn read_binding(options: &mut Options, text: &str) -> Option<()> {
    let binding = &mut options.binding;
    if let Some(list) = text.strip_prefix("user:") {
        let spot = |cpus: &str| parse_list(&cpus.replace('+', ",")).map(Spot::Cpus);
        return list.split(',').map(spot).collect::<Option<_>>().map(|spots| binding.spots = spots);
    }
    let mut words = text.split([':', ',']);
    binding.to = match words.next()? {
        "none" => BindTo::None,
        "hwthread" => BindTo::Thread,
        "core" | "cpu-list" => BindTo::Core,
        unit => BindTo::Domain(domain(unit)?),
    };
    for word in words {
        match word {
            "overload-allowed" | "overload" => binding.may_overload = true,
            "if-supported" | "ordered" | "1" => {}
            _ if matches!(binding.to, BindTo::Thread | BindTo::Core) => binding.width = Some(positive(word)?),
            _ => return None,
        }
    }
    Some(())
}

pub fn cpu_list(options: &mut Options, text: &str) -> Result<(), String> {
    options.binding.only = Some(parse_list(text).ok_or_else(|| format!("needs cores, as in 0-3,8, not {text:?}"))?);
    Ok(())
}

/// Each rank takes so many cores, and as many slots.
pub fn widen(options: &mut Options, cores: u32) {
    (options.binding.width, options.slots_each) = (Some(cores), Some(cores));
}

pub fn rank_by(options: &mut Options, text: &str) -> Result<(), String> {
    let refusal = || format!("needs slot, node, fill, core, l3cache, numa or socket, not {text:?}");
    let unit = text.to_ascii_lowercase();
    options.numbers_by_node = Some(unit == "node");
    options.binding.order = match &*unit {
        "slot" | "node" => None,
        "fill" | "hwthread" => Some(Domain::Core),
        unit => Some(domain(unit).ok_or_else(refusal)?),
    };
    Ok(())
}

pub fn map_by(options: &mut Options, text: &str) -> Result<(), String> {
    const RANKFILE: &str = "rankfile:file=";
    if let Some((_, path)) = text.split_at_checked(RANKFILE.len()).filter(|it| it.0.eq_ignore_ascii_case(RANKFILE)) {
        options.rankfile = Some(path.into());
        return Ok(());
    }
    read_map(options, &text.to_ascii_lowercase()).ok_or_else(|| {
        format!(
            "needs slot, node, core, l3cache, numa, socket, ppr:COUNT:UNIT, pe-list=CORES or rankfile:file=FILE, \
             and then perhaps :PE=CORES or :OVERSUBSCRIBE, not {text:?}"
        )
    })
}

fn read_map(options: &mut Options, text: &str) -> Option<()> {
    let separators: &[char] = if text.contains("pe-list=") { &[':'] } else { &[':', ','] };
    let mut words = text.split(separators);
    match words.next()? {
        "" | "slot" | "core" => {}
        "hwthread" => options.binding.counts_threads = true,
        "node" => options.by_node = true,
        "ppr" => match (positive(words.next()?)?, words.next()?) {
            (count, "node") => options.per_host = Some(count),
            (count, unit) => options.binding.spread = Some((domain(unit)?, Some(count))),
        },
        unit => match unit.strip_prefix("pe-list=") {
            Some(list) => options.binding.only = Some(parse_list(list)?),
            None => options.binding.spread = Some((domain(unit)?, None)),
        },
    }
    for word in words {
        match word {
            "oversubscribe" => options.binding.may_overload = true,
            "nooversubscribe" => options.within_slots = true,
            // The domains of all hosts get even loads, and so do the hosts.
            "span" => (options.by_node, options.numbers_by_node) = (true, options.numbers_by_node.or(Some(false))),
            "hwtcpus" => options.binding.counts_threads = true,
            "nolocal" => options.avoids_this_host = true,
            "ordered" => options.binding.to = BindTo::Core,
            "corecpus" => {}
            _ => widen(options, positive(word.strip_prefix("pe=")?)?),
        }
    }
    Some(())
}
