//! Open MPI's `--mca` parameters. One that would change the network or the placement is obeyed or refused.

use std::collections::BTreeSet;
use std::env;

use super::{Options, Variable, mapping};

/// Some of the names that a list chooses, and some that it excludes.
#[derive(Default)]
struct Selection([BTreeSet<String>; 2]);

impl Selection {
    /// A choice outweighs an exclusion, as in `--mca mtl ^ofi --mca btl tcp`.
    fn text(&self) -> Option<String> {
        let (caret, names) = ["", "^"].into_iter().zip(&self.0).find(|(_, names)| !names.is_empty())?;
        Some(format!("{caret}{}", Vec::from_iter(names.iter().map(String::as_str)).join(",")))
    }
}

#[derive(Default)]
pub struct Mca {
    networks: Selection,
    providers: Selection,
    interfaces: Option<String>,
}

impl Mca {
    /// Begins with the interfaces that a site's modules may have set for another MPI.
    pub fn new() -> Self {
        let names = [("OMPI_MCA_btl_tcp_if_include", ""), ("OMPI_MCA_btl_tcp_if_exclude", "^"), ("HYDRA_IFACE", "")];
        let given = |(name, caret)| Some(format!("{caret}{}", env::var(name).ok().filter(|it| !it.is_empty())?));
        let interfaces = names.into_iter().find_map(given).filter(|_| env::var_os("KEEL_INTERFACE").is_none());
        Self { interfaces, ..Self::default() }
    }

    /// Gives what of it has no effect, if anything.
    pub fn add(&mut self, options: &mut Options, key: &str, value: &str) -> Result<Option<String>, String> {
        let begins = |starts: &[&str]| starts.iter().any(|start| key.starts_with(start));
        let is_on = !["0", "false", "no"].contains(&value);
        match key {
            "mtl" | "btl" => return Ok(self.select(key, value)),
            "btl_tcp_if_include" => self.interfaces = Some(value.into()),
            "btl_tcp_if_exclude" => self.interfaces = Some(format!("^{value}")),
            _ if key.ends_with("ofi_provider_include") => self.providers.0[0].extend(value.split(',').map(Into::into)),
            _ if key.ends_with("ofi_provider_exclude") => self.providers.0[1].extend(value.split(',').map(Into::into)),
            "plm_rsh_agent" | "plm_ssh_agent" | "orte_rsh_agent" => {
                options.set("KEEL_SSH", value.split(" : ").next().unwrap_or(value));
            }
            "plm" => options.set("KEEL_LAUNCHER", if value.starts_with('^') { "ssh" } else { value }),
            "rmaps_base_mapping_policy" | "rmaps_default_mapping_policy" => mapping::map_by(options, value)?,
            "rmaps_base_ranking_policy" | "rmaps_default_ranking_policy" => mapping::rank_by(options, value)?,
            "hwloc_base_binding_policy" | "hwloc_default_binding_policy" => mapping::bind_to(options, value)?,
            "hwloc_base_cpu_list" | "hwloc_base_cpu_set" | "hwloc_default_cpu_list" => {
                mapping::cpu_list(options, value)?
            }
            "hwloc_base_use_hwthreads_as_cpus" => options.binding.counts_threads = is_on,
            "hwloc_base_report_bindings" => options.report_bindings = is_on,
            "mpi_ft_enable" => options.tolerates_faults = is_on,
            "rmaps_base_oversubscribe" => options.binding.may_overload = is_on,
            "rmaps_base_no_oversubscribe" => options.within_slots = is_on,
            "rmaps_base_no_schedule_local" => options.avoids_this_host = is_on,
            "orte_default_hostfile" | "prte_default_hostfile" => _ = options.hostfile.get_or_insert(value.into()),
            _ if begins(&["rmaps", "hwloc_"]) && !key.ends_with("verbose") => {
                return Err(format!("{key} would change the placement, and Keel does not have it; use --map-by"));
            }
            _ => {
                let chooses = ["_port_", "_if_", "device", "_family", "_tls"].iter().any(|part| key.contains(part));
                if chooses && begins(&["btl_", "mtl_", "pml_", "opal_common_"]) {
                    options.unmet.push(format!("--mca {key}"));
                }
                return Ok(Some(format!("{key} {value}")));
            }
        }
        Ok(None)
    }

    fn select(&mut self, key: &str, value: &str) -> Option<String> {
        let (caret, mut idle) = (if value.starts_with('^') { "^" } else { "" }, Vec::new());
        let excludes = !caret.is_empty();
        for word in value.split(',').map(|word| word.trim().trim_start_matches('^')) {
            let (network, provider) = match word {
                "ofi" => (Some("ofi"), None),
                "portals" | "portals4" => (Some("portals"), None),
                "tcp" => (Some("tcp"), excludes.then_some("tcp")),
                "openib" => ((!excludes).then_some("ofi"), Some("verbs")),
                "psm2" | "usnic" => ((!excludes).then_some("ofi"), Some(word)),
                _ => {
                    idle.push(word);
                    continue;
                }
            };
            self.networks.0[usize::from(excludes)].extend(network.map(Into::into));
            // With TCP to fall back on, any hardware comes first.
            let is_needed = excludes || !value.split(',').any(|word| word.trim() == "tcp");
            self.providers.0[usize::from(excludes)].extend(provider.filter(|_| is_needed).map(Into::into));
        }
        (!idle.is_empty()).then(|| format!("{key} {caret}{}", idle.join(",")))
    }

    pub fn variables(&self) -> Vec<Variable> {
        let provider = self.providers.text().filter(|_| env::var_os("FI_PROVIDER").is_none_or(|it| it.is_empty()));
        let all = [
            ("KEEL_NETWORK", self.networks.text()),
            ("FI_PROVIDER", provider),
            ("KEEL_INTERFACE", self.interfaces.clone()),
        ];
        all.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect()
    }
}
