//! Whatever a command line or a hostfile holds, it is understood or refused with a reason.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::hosts::{self, Host};
use crate::options::{self, Request};
use crate::verdict::BAD_USAGE;

const NUMBER: &str = "[0-9]|[1-9]|4294967295|4294967296|-1|1e400|nan|0\\.5";

fn matching(pattern: &str) -> impl Strategy<Value = Vec<u8>> + use<> {
    prop::string::string_regex(&pattern.replace('N', &format!("({NUMBER})"))).unwrap().prop_map(String::into_bytes)
}

/// An option from the help, so that new ones are tried too, and what may follow it.
fn words() -> impl Strategy<Value = Vec<Vec<u8>>> {
    let help = options::help();
    let names = help.split([' ', ',', '\n']).filter(|word| word.starts_with('-')).map(|word| word.as_bytes().to_vec());
    let value = prop_oneof![
        4 => matching("N"),
        4 => matching("(a|ppr|node|core|socket|pe=N|N|\\^?tcp|btl|é)([:,=](a|node|numa|pe=N|N|)){0,2}"),
        1 => matching(":|--|-|=|"),
        1 => vec(1..=u8::MAX, 0..6),
    ];
    (select(names.collect::<Vec<_>>()), vec(value, 0..3), prop::bool::weighted(0.2)).prop_map(
        |(name, values, attached)| {
            let words = [vec![name], values].concat();
            if attached { vec![words.join(&b'=')] } else { words }
        },
    )
}

fn line() -> impl Strategy<Value = Vec<u8>> {
    prop_oneof![
        8 => matching("\u{feff}?(a|b\\.c|::1|-o)( ?: ?N)?([ \t](slots|max_slots|CPU) ?= ?N){0,2}( #é)?\r?"),
        1 => matching("[a1:=# é\r\u{a0}]{0,12}"),
        1 => vec(any::<u8>(), 0..8),
    ]
}

/// Its name cannot pass for an option of ssh's, and it has room for a rank.
fn is_usable(host: &Host) -> bool {
    let is_plain = !host.name.is_empty() && !host.name.starts_with('-') && !host.name.contains(char::is_whitespace);
    is_plain && host.slots != Some(0) && host.most.is_none_or(|most| host.slots <= Some(most))
}

proptest! {
    #![proptest_config(crate::seeded::config(1000))]

    #[test]
    fn a_command_line_gives_programs_or_a_reason(words in vec(words(), 0..4)) {
        match options::parse(words.concat().into_iter().map(OsString::from_vec).chain(["program".into()])) {
            Ok(Request::Run(options)) => {
                prop_assert!(!options.apps.is_empty() && options.per_host != Some(0));
                for app in &options.apps {
                    prop_assert!(!app.command.is_empty() && app.count != Some(0) && app.hosts.iter().all(is_usable));
                }
            }
            Ok(Request::Help | Request::Version) => {}
            Err(verdict) => prop_assert!(verdict.status == BAD_USAGE && verdict.message.is_some()),
        }
    }

    #[test]
    fn a_hostfile_gives_hosts_or_a_reason(lines in vec(line(), 0..3)) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, lines.join(&b'\n')).unwrap();
        match hosts::file::read(file.path()) {
            Ok(hosts) => prop_assert!(!hosts.is_empty() && hosts.iter().all(is_usable)),
            Err(reason) => prop_assert!(reason.contains(file.path().to_str().unwrap())),
        }
    }
}
