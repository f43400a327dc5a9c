//! The settings of the property tests.

use proptest::test_runner::{Config, RngSeed};

/// The same cases in every run. `PROPTEST_RNG_SEED` and `PROPTEST_CASES` choose others.
pub fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(0x6b65_656c), failure_persistence: None, ..Config::default() }
}
