//! Open MPI's `--mca` parameters, of which only `mtl` and `btl` mean something here.

use std::collections::BTreeSet;
use std::env;

use super::Variable;

#[derive(Default)]
pub struct Mca {
    chosen: BTreeSet<&'static str>,
    excluded: BTreeSet<&'static str>,
    provider: Option<&'static str>,
}

impl Mca {
    /// Returns what of it has no effect, if anything.
    pub fn add(&mut self, key: &str, value: &str) -> Option<String> {
        if key != "mtl" && key != "btl" {
            return Some(format!("{key} {value}"));
        }
        let caret = if value.starts_with('^') { "^" } else { "" };
        let set = if caret.is_empty() { &mut self.chosen } else { &mut self.excluded };
        let mut idle = Vec::new();
        for word in value.split(',').map(|word| word.trim().trim_start_matches('^')) {
            match word {
                "ofi" => _ = set.insert("ofi"),
                "portals" | "portals4" => _ = set.insert("portals"),
                "tcp" if caret.is_empty() => {
                    set.insert("ofi");
                    self.provider = Some("tcp");
                }
                "tcp" => self.provider = Some("^tcp"),
                _ => idle.push(word),
            }
        }
        (!idle.is_empty()).then(|| format!("{key} {caret}{}", idle.join(",")))
    }

    /// A choice outweighs an exclusion, as in `--mca mtl ^ofi --mca btl tcp`.
    pub fn variables(&self) -> Vec<Variable> {
        let (caret, names) = if self.chosen.is_empty() { ("^", &self.excluded) } else { ("", &self.chosen) };
        let network = format!("{caret}{}", Vec::from_iter(names.iter().copied()).join(","));
        let network = (!names.is_empty()).then(|| ("KEEL_NETWORK".into(), network.into()));
        let provider = self.provider.filter(|_| env::var_os("FI_PROVIDER").is_none_or(|given| given.is_empty()));
        network.into_iter().chain(provider.map(|provider| ("FI_PROVIDER".into(), provider.into()))).collect()
    }
}
