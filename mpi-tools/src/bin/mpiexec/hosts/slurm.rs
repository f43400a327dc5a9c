//! The Slurm allocation that `mpiexec` runs in.

use std::env;

use super::Host;

/// More nodes than Slurm supports.
const MOST_NODES: usize = 1 << 20;
/// Of a host. It bounds the padding of a number.
const LONGEST_NAME: usize = 255;

/// Its nodes, each with a slot for each of its tasks.
pub fn nodes(list: &str) -> Result<Vec<Host>, String> {
    let names = expand(list).ok_or_else(|| format!("SLURM_JOB_NODELIST is {list:?}, which is no list of nodes."))?;
    // Inside a step, the first describes only that step's nodes.
    let slots = ["SLURM_TASKS_PER_NODE", "SLURM_JOB_CPUS_PER_NODE"]
        .into_iter()
        .find_map(|name| counts(&env::var(name).ok()?).filter(|counts| counts.len() == names.len()));
    let slots = |node: usize| slots.as_ref().map(|slots| slots[node]);
    Ok(names.into_iter().enumerate().map(|(node, name)| Host::new(name, slots(node))).collect())
}

/// Reads `login,rack[1-2]n[08-10,12]`.
fn expand(mut list: &str) -> Option<Vec<String>> {
    let mut names = Vec::new();
    let mut stems = vec![String::new()];
    loop {
        let (text, rest) = list.split_at(list.find([',', '[']).unwrap_or(list.len()));
        stems.iter_mut().for_each(|stem| stem.push_str(text));
        if let Some(rest) = rest.strip_prefix('[') {
            let (ranges, rest) = rest.split_once(']')?;
            let numbers = numbers(ranges).filter(|numbers| numbers.len() * stems.len() <= MOST_NODES)?;
            stems = stems.iter().flat_map(|stem| numbers.iter().map(move |number| format!("{stem}{number}"))).collect();
            list = rest;
            continue;
        }
        names.extend(stems.splice(.., [String::new()]));
        let Some(rest) = rest.strip_prefix(',') else { break };
        list = rest;
    }
    names.iter().all(|name| Host::parse(name).is_ok()).then_some(names)
}

/// Reads `08-10,12`.
fn numbers(ranges: &str) -> Option<Vec<String>> {
    let mut numbers = Vec::new();
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let values = first.parse::<u32>().ok()?..=last.parse().ok()?;
        if values.is_empty() || first.len() > LONGEST_NAME || numbers.len() + values.size_hint().0 > MOST_NODES {
            return None;
        }
        numbers.extend(values.map(|value| format!("{value:00$}", first.len())));
    }
    Some(numbers)
}

/// Reads `2(x3),1`.
fn counts(text: &str) -> Option<Vec<u32>> {
    let mut counts = Vec::new();
    for item in text.split(',') {
        let (count, times) = item.trim_end_matches(')').split_once("(x").unwrap_or((item, "1"));
        let times = times.parse().ok().filter(|&times| times <= MOST_NODES)?;
        counts.extend(std::iter::repeat_n(super::slot_count(count).ok()?, times));
    }
    Some(counts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_keep_their_zeros_and_multiply() {
        assert_eq!(expand("a,n[08-10,7],r[1-2]c[3-4]x").unwrap().join(" "), "a n08 n09 n10 n7 r1c3x r1c4x r2c3x r2c4x");
        for bad in ["", "a,", "n[1", "n[2-1]", "n[x]", "n[0-4000000000]"] {
            assert_eq!(expand(bad), None, "{bad}");
        }
    }

    #[test]
    fn a_number_longer_than_any_name_is_refused() {
        assert_eq!(expand(&format!("n[{}]", "0".repeat(70_000))), None);
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded::config(500))]

        #[test]
        fn any_text_gives_nodes_and_slots_or_nothing(list in r"(n|é|,|\[|\]|\[[0-9]{1,2}(-[0-9])?(,3)?\]){0,6}", tasks in "[0-2(x),é]{0,7}") {
            assert!(expand(&list).is_none_or(|names| names.iter().all(|name| name.chars().all(char::is_alphanumeric))));
            assert!(counts(&tasks).is_none_or(|counts| !counts.contains(&0)));
        }
    }

    #[test]
    fn counts_repeat() {
        assert_eq!(counts("2(x3),1"), Some(vec![2, 2, 2, 1]));
        assert_eq!(counts("2(x)"), None);
    }
}
