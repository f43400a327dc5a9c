//! What this host offers a job, for `keel-info`.

use mpi_base::settings::Transports;

use crate::transport::network::choice::{Candidate, candidates};
use crate::transport::network::ofi;

/// One provider of libfabric on one NIC.
#[derive(PartialEq, Eq)]
pub struct NicSurvey {
    /// The provider.
    pub provider: String,
    /// The NIC.
    pub domain: String,
    /// The network that it is in.
    pub fabric: String,
    /// Its PCI address.
    pub pci: Option<String>,
}

/// The native libraries and networks of this host.
pub struct Survey {
    /// Each library, with what was found of it, or why it was not.
    pub libraries: Vec<(&'static str, Result<String, String>)>,
    /// The providers that Keel can use.
    pub nics: Vec<NicSurvey>,
    /// The transport of a job on this host alone and the reason for it, or why there is none.
    pub one_host: Result<(String, String), String>,
    /// The same between hosts.
    pub several_hosts: Result<(String, String), String>,
}

fn choice(several_hosts: bool) -> Result<(String, String), String> {
    let allowed = Transports::allowed().map_err(|error| error.to_string())?;
    if allowed.shm && !several_hosts {
        return Ok(("shm".into(), "the ranks share memory, and no other transport is forced".into()));
    }
    let all = candidates(allowed, several_hosts)?;
    let name = match &all[0] {
        Candidate::Ofi { provider, fabric } => format!("ofi, provider {provider} on {fabric}"),
        Candidate::Portals { .. } => "portals".into(),
        Candidate::Tcp => "tcp".into(),
    };
    let order = all.iter().map(Candidate::to_string).collect::<Vec<_>>().join(", ");
    let narrowed = Some(Transports::reasons()).filter(|reasons| !reasons.is_empty());
    let narrowed = narrowed.map_or(String::new(), |reasons| format!(", with {reasons}"));
    Ok((name, format!("it is the first of these that opens on every rank{narrowed}: {order}")))
}

/// Loads each native library, and asks it.
pub fn survey() -> Survey {
    fn found<T>(loaded: Result<T, impl ToString>, describe: impl FnOnce(T) -> String) -> Result<String, String> {
        loaded.map(describe).map_err(|cause| cause.to_string())
    }
    let libraries = vec![
        ("libfabric", found(ofi_safe::version(), |version| format!("version {version}"))),
        (
            "hwloc",
            found(hwloc_safe::Library::get(), |it| {
                format!("API version {}.{}", it.api_version().0, it.api_version().1)
            }),
        ),
        ("PMIx", found(pmix_safe::sys::Library::find(), |library| library.file().to_string_lossy().into_owned())),
        ("Portals 4", found(portals_safe::sys::load(), |_| "loaded".into())),
    ];
    let describe = |info: ofi_safe::Info| NicSurvey {
        provider: info.provider(),
        domain: info.domain_name(),
        fabric: info.fabric_name(),
        pci: info.nic().and_then(|nic| nic.pci).map(|pci| pci.to_string()),
    };
    let mut nics = Vec::new();
    for nic in ofi::provider::with_defaults(0, ofi::discovery::usable).unwrap_or_default().into_iter().map(describe) {
        if !nics.contains(&nic) {
            nics.push(nic);
        }
    }
    Survey { libraries, nics, one_host: choice(false), several_hosts: choice(true) }
}
