//! All that one host needs to know of a job.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use mpi_roster::Seating;
use serde::{Deserialize, Serialize};

use crate::binding::Binding;
use crate::hosts::batch::SPARE;
use crate::mpir;
use crate::options::streams::Readers;
use crate::options::{App, Options, Variable};
use crate::placement::Placement;

/// What a process on the host of `mpiexec` inherits.
#[derive(Clone, Serialize, Deserialize)]
pub struct Heritage {
    pub directory: OsString,
    pub environment: Vec<Variable>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    /// No other job has it.
    pub name: String,
    pub seating: Seating,
    /// Each with its number of ranks in the job.
    pub programs: Vec<(App, u32)>,
    /// What the user has set for all of them.
    pub environment: Vec<Variable>,
    /// For an agent that is no child of `mpiexec`.
    pub heritage: Option<Heritage>,
    pub binding: Binding,
    pub reports_bindings: bool,
    pub readers: Readers,
    /// Whether the ranks wait in `MPI_Init` for a debugger.
    pub holds: bool,
}

impl Plan {
    /// That of each host, but for its heritage. `universe` is what the ranks are to know of other hosts.
    pub fn for_hosts(options: &Options, placement: &Placement, universe: Option<u32>, name: &str) -> Vec<Self> {
        let mut programs: Vec<_> =
            options.apps.iter().map(|app| (App { hosts: Vec::new(), ..app.clone() }, 0)).collect();
        placement.ranks.iter().for_each(|place| programs[place.program as usize].1 += 1);
        let hosts: Arc<[_]> = placement.ranks.iter().filter(|_| placement.hosts.len() > 1).map(|it| it.host).collect();
        let spare = placement.spare.iter().filter(|host| universe.is_some() && !host.name.contains(':'));
        let spare: String = spare.map(|host| format!(" {}:{}", host.name, host.slots.unwrap_or(1))).collect();
        let spare = (!spare.is_empty()).then(|| (SPARE.into(), format!("{name}{spare}").into()));
        let empty = |host| Self {
            name: name.into(),
            seating: Seating {
                ranks: Vec::new(),
                hosts: hosts.clone(),
                universe,
                tolerates_faults: options.tolerates_faults,
            },
            programs: programs.clone(),
            environment: options.environment.iter().chain(&spare).cloned().collect(),
            heritage: None,
            binding: Binding {
                earlier: placement.earlier.get(host).map_or(0, |&count| count as usize),
                spots: if placement.spots.is_empty() { options.binding.spots.clone() } else { Vec::new() },
                ..options.binding.clone()
            },
            reports_bindings: options.report_bindings,
            readers: options.readers,
            holds: mpir::is_being_debugged(),
        };
        let mut plans: Vec<_> = placement.hosts.iter().map(empty).collect();
        for (rank, place) in placement.ranks.iter().enumerate() {
            let plan = &mut plans[place.host as usize];
            plan.seating.ranks.push((rank as u32, place.program));
            plan.binding.spots.extend(placement.spots.get(rank).cloned());
        }
        plans
    }

    /// How long `mpiexec` and an agent wait for a sign of each other. The library refuses a value that is no time.
    pub fn patience(&self) -> Option<Duration> {
        const NAME: &str = "KEEL_NETWORK_TIMEOUT";
        let given =
            self.heritage.iter().flat_map(|it| &it.environment).chain(&self.environment).rfind(|it| it.0 == NAME);
        let text = given.map(|(_, value)| value.clone()).or_else(|| std::env::var_os(NAME));
        let time = text.and_then(|text| Duration::try_from_secs_f64(text.to_str()?.trim().parse().ok()?).ok());
        Some(time.unwrap_or(Duration::from_secs(300))).filter(|time| !time.is_zero())
    }

    /// Whether a rank has the standard input of `mpiexec` itself.
    pub fn hands_on_input(&self) -> bool {
        self.heritage.is_none() && self.readers != Readers::All
    }

    /// Whether some rank here gets a copy of it instead.
    pub fn is_fed(&self) -> bool {
        !self.hands_on_input() && self.seating.ranks.iter().any(|&(rank, _)| self.readers.include(rank))
    }
}
