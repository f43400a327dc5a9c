//! The text of the PMI-1 protocol: lines of `key=value` words.

/// The value of a key in a line.
pub(super) fn field<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    line.split_ascii_whitespace().find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
}

/// Bytes as a value, which may be neither empty nor hold a space.
pub(super) fn encode(bytes: &[u8]) -> String {
    std::iter::once("x".to_owned()).chain(bytes.iter().map(|byte| format!("{byte:02x}"))).collect()
}

pub(super) fn decode(value: &str) -> Option<Vec<u8>> {
    let digits = value.strip_prefix('x')?;
    (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok()).collect()
}

/// The host of each of `size` ranks, from `(vector,(first host,hosts,ranks on each),...)`. The blocks repeat.
pub(super) fn hosts(mapping: &str, size: u32) -> Option<Vec<u32>> {
    let words = mapping.strip_prefix("(vector,")?.split([',', '(', ')']).filter(|word| !word.is_empty());
    let numbers: Vec<u32> = words.map(|word| word.parse().ok()).collect::<Option<_>>()?;
    let (blocks, []) = numbers.as_chunks() else { return None };
    let blocks = blocks.iter().filter(|&&[_, hosts, each]| hosts > 0 && each > 0).cycle();
    let placed = blocks.flat_map(|&[first, hosts, each]| {
        (0..hosts).flat_map(move |host| std::iter::repeat_n(first.wrapping_add(host), each as usize))
    });
    Some(placed.take(size as usize).collect::<Vec<_>>()).filter(|hosts| hosts.len() == size as usize)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn mappings_repeat_until_every_rank_has_a_host() {
        assert_eq!(hosts("(vector,(0,2,2))", 6).unwrap(), [0, 0, 1, 1, 0, 0]);
        assert_eq!(hosts("(vector,(0,1,3),(1,2,1))", 5).unwrap(), [0, 0, 0, 1, 2]);
        for broken in ["", "(vector,)", "(vector,(0,0,1))", "(vector,(0,1))", "(vector,(0,-1,1))"] {
            assert_eq!(hosts(broken, 2), None);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded::config(300))]

        #[test]
        fn a_value_survives_its_line(bytes: Vec<u8>) {
            let line = format!("cmd=get_result rc=0 msg=success value={}\n", encode(&bytes));
            prop_assert_eq!(field(&line, "value").and_then(decode), Some(bytes));
        }

        #[test]
        fn a_field_is_one_whole_word_of_its_line(line in "(rc|value|=|é| |\t|\n|\0){0,12}") {
            let words: Vec<_> = line.split([' ', '\t', '\n']).collect();
            let first = words.iter().find(|word| word.starts_with("rc=")).map(|word| &word[3..]);
            prop_assert_eq!(field(&line, "rc"), first);
        }

        #[test]
        fn extreme_mappings_place_every_rank_or_none(mapping in r"\(vector(,\((0|1|4294967295)(,(0|2|4294967295)){2}\)){0,3}\)", size in 1..50u32) {
            prop_assert!(hosts(&mapping, size).is_none_or(|hosts| hosts.len() == size as usize));
        }

        #[test]
        fn no_text_gives_a_wrong_length(text in "[x0-9a-f(),é]{0,24}") {
            prop_assert!(decode(&text).is_none_or(|bytes| 2 * bytes.len() + 1 == text.len()));
            let mapping = format!("(vector,{text}");
            prop_assert!(hosts(&mapping, 9).is_none_or(|hosts| hosts.len() == 9));
        }
    }
}
