//! The settings of the property tests.

use proptest::test_runner::{Config, RngSeed};

/// The same cases in every run. `KEEL_TEST_CASES` asks for more of them, and `PROPTEST_RNG_SEED` for others.
pub fn config(cases: u32) -> Config {
    let cases =
        std::env::var("KEEL_TEST_CASES").map_or(cases, |text| text.parse().expect("KEEL_TEST_CASES is a count"));
    Config { cases, rng_seed: RngSeed::Fixed(0x6b65_656c), failure_persistence: None, ..Config::default() }
}
