//! CPUs that the user has named for one rank.

use serde::{Deserialize, Serialize};

use super::cores::{Cores, parse_list};

#[derive(Clone, Serialize, Deserialize)]
pub enum Spot {
    /// By the kernel's numbers.
    Cpus(Vec<usize>),
    /// Lists of cores by their order, each within a package or else within the host. With no list, it is all of them.
    Cores(Vec<(Option<usize>, Option<Vec<usize>>)>),
}

impl Spot {
    /// Reads what follows `slot=` in a rank file: `0-3,8`, `1:0-2`, `1:*` or `0:1;1:0`.
    pub fn parse(text: &str) -> Option<Self> {
        let part = |text: &str| {
            let (package, list) = text.split_once(':').map_or((None, text), |(package, list)| (Some(package), list));
            let list = if list == "*" { None } else { Some(parse_list(list)?) };
            Some((package.map(str::parse).transpose().ok()?, list))
        };
        text.split(';').map(part).collect::<Option<_>>().map(Self::Cores)
    }

    pub(super) fn cpus(&self, cores: &Cores, packages: &[Cores]) -> Result<Vec<usize>, String> {
        let of_part = |(package, list): &(Option<usize>, Option<Vec<usize>>)| {
            let lack = |nth| format!("has no socket {nth} for the job, whose sockets are 0 to {}", packages.len() - 1);
            let within = package.map_or(Ok(cores), |nth| packages.get(nth).ok_or_else(|| lack(nth)))?;
            Ok(list.as_ref().map_or_else(|| Ok(within.clone()), |list| within.pick(list))?.0.concat())
        };
        match self {
            Self::Cpus(cpus) => match cpus.iter().find(|cpu| !cores.0.iter().any(|core| core.contains(cpu))) {
                Some(cpu) => Err(format!("has no CPU {cpu} for the job")),
                None => Ok(cpus.clone()),
            },
            Self::Cores(parts) => parts.iter().map(of_part).collect::<Result<Vec<_>, String>>().map(|it| it.concat()),
        }
    }
}
