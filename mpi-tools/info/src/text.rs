//! The report for people.

use mpi_chapters::binding::{SETTINGS, Survey, gpu};

pub fn report(host: &str, survey: &Survey) -> String {
    let libraries = survey
        .libraries
        .iter()
        .map(|(name, found)| [name.to_string(), found.clone().unwrap_or_else(|why| format!("not usable: {why}"))]);
    let nics = survey.nics.iter().map(|nic| {
        let pci = nic.pci.as_ref().map_or(String::new(), |pci| format!(", PCI {pci}"));
        [nic.provider.clone(), format!("{} on {}{pci}", nic.domain, nic.fabric)]
    });
    let choices = [("on one host", &survey.one_host), ("between hosts", &survey.several_hosts)].map(|(job, choice)| {
        let verdict = choice.as_ref().map(|(transport, reason)| format!("{transport}\nbecause {reason}"));
        [job.into(), verdict.unwrap_or_else(|why| format!("none\nbecause {why}"))]
    });
    let settings = SETTINGS.iter().map(|setting| {
        let unset = if setting.default.is_empty() { "unset".into() } else { format!("{} (default)", setting.default) };
        [setting.name.into(), format!("{}\n{}", setting.value().unwrap_or(unset), setting.meaning)]
    });
    let gpus = match &gpu::kinds().collect::<Vec<_>>()[..] {
        [] => "none, since this host has neither libcuda nor libamdhip64".into(),
        kinds => kinds.join(", "),
    };
    [
        format!("Keel MPI {} on {host}\nGPU buffers: {gpus}.\n", crate::VERSION),
        section("Native libraries", libraries.collect()),
        section("Providers and NICs", nics.collect()),
        section("Transport", choices.into()),
        format!(
            "Programs built for MPICH, Intel MPI or Open MPI\n  mpiexec needs nothing. Before srun, run:\n  {}\n",
            crate::export_line()
        ),
        section("Settings", settings.collect()),
    ]
    .join("\n")
}

/// A table of names and texts, which may have several lines.
fn section(title: &str, rows: Vec<[String; 2]>) -> String {
    let width = rows.iter().map(|[name, _]| name.len()).max().unwrap_or(0);
    let mut table = format!("{title}\n{}", if rows.is_empty() { "  none\n" } else { "" });
    for [mut name, text] in rows {
        for line in text.lines() {
            table += &format!("  {:width$}  {}\n", std::mem::take(&mut name), line.trim());
        }
    }
    table
}
