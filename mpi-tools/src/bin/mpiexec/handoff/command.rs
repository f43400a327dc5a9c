//! The command line that makes each launcher follow the placement.

use std::collections::HashMap;
use std::env;
use std::ffi::OsString;
use std::path::Path;

use super::launcher::{Kind, Launcher};
use crate::hosts::Host;
use crate::options::{Options, Variable};
use crate::placement::Placement;

/// The hosts of more ranks than this go in a file, since the kernel limits the length of an argument.
const MOST_INLINE: usize = 64;

pub struct Request<'a> {
    pub options: &'a Options,
    pub placement: &'a Placement,
    pub allocation: &'a [Host],
    /// The program and the host of each rank.
    pub ranks: &'a [(usize, usize)],
    /// The path of a file with the host of each rank.
    pub host_list: String,
    pub parcel: &'a [Variable],
    pub rank_command: [OsString; 2],
}

fn words(text: &str) -> impl Iterator<Item = OsString> {
    text.split_whitespace().map(OsString::from)
}

impl Request<'_> {
    /// Every launcher starts the ranks unbound and in `/`, and leaves the rest to `mpiexec --as-rank`.
    pub fn command_line(&self, launcher: &Launcher) -> Vec<OsString> {
        let mut line = vec![launcher.path.clone().into()];
        match launcher.kind {
            Kind::Srun => self.srun(&mut line, launcher.slurm_has_pmix()),
            Kind::Prterun => self.prterun(&mut line),
            Kind::Hydra => self.hydra(&mut line),
        }
        line
    }

    fn names(&self, ranks: &[(usize, usize)]) -> String {
        ranks.iter().map(|&(_, host)| &*self.placement.hosts[host]).collect::<Vec<_>>().join(",")
    }

    /// Each stretch of consecutive ranks on one host.
    fn runs(&self) -> Vec<(&str, usize)> {
        self.ranks.chunk_by(|a, b| a.1 == b.1).map(|run| (&*self.placement.hosts[run[0].1], run.len())).collect()
    }

    /// How many ranks each host has.
    fn loads(&self) -> Vec<(&str, usize)> {
        let mut loads: Vec<_> = self.placement.hosts.iter().map(|host| (host.as_str(), 0)).collect();
        self.ranks.iter().for_each(|&(_, host)| loads[host].1 += 1);
        loads
    }

    fn srun(&self, line: &mut Vec<OsString>, has_pmix: bool) {
        let (plugin, size) = (if has_pmix { "pmix" } else { "pmi2" }, self.ranks.len());
        line.extend(words(&format!("--mpi={plugin} --kill-on-bad-exit=1 --ntasks={size}")));
        let (runs, loads) = (self.runs(), self.loads());
        // Slurm lays blocks out in its own order of the nodes, whatever the order of --nodelist.
        let mut nodes = self.allocation.iter();
        if runs.iter().all(|&(host, count)| count == runs[0].1 && nodes.any(|node| node.name == host)) {
            let (nodes, list, each) = (runs.len(), self.placement.hosts.join(","), runs[0].1);
            line.extend(words(&format!(
                "--nodes={nodes} --nodelist={list} --ntasks-per-node={each} --distribution=block"
            )));
        } else {
            let list = if size > MOST_INLINE { self.host_list.clone() } else { self.names(self.ranks) };
            line.extend(words(&format!("--nodelist={list} --distribution=arbitrary")));
        }
        let slots: HashMap<_, _> = self.allocation.iter().map(|node| (&*node.name, node.slots.unwrap_or(1))).collect();
        if self.allocation.is_empty() {
            line.extend(words("--exclusive --overcommit"));
        } else if loads.iter().any(|&(host, load)| slots.get(host).is_some_and(|&slots| load > slots as usize)) {
            line.push("--overcommit".into());
        } else if let Ok(cpus) = env::var("SLURM_CPUS_PER_TASK") {
            // Some versions do not take this over from the allocation.
            line.push(format!("--cpus-per-task={cpus}").into());
        }
        // The step that holds a user's shell would make this one wait for ever.
        line.extend(env::var_os("SLURM_STEP_ID").map(|_| "--overlap".into()));
        line.extend(self.options.tag_output.then(|| "--label".into()));
        line.extend(words("--cpu-bind=none --export=ALL --input=0 --disable-status --chdir=/"));
        let name = Path::new(&self.options.apps[0].command[0]).file_name().unwrap_or_default();
        line.push(format!("--job-name={}", name.display()).into());
        line.extend(self.rank_command.clone());
    }

    fn prterun(&self, line: &mut Vec<OsString>) {
        line.extend(self.options.for_prterun.concat());
        // Its other mappers move this host to the front.
        line.extend(words("--allow-run-as-root --map-by seq:OVERSUBSCRIBE --bind-to none"));
        line.extend(words(if self.options.tag_output { "--output tag" } else { "" }));
        let exports = self.parcel.iter().map(|(name, _)| format!(" -x {}", name.display())).collect::<String>();
        let programs: Vec<_> = self.ranks.chunk_by(|a, b| a.0 == b.0).collect();
        self.programs(line, |program| match programs[..] {
            // It would read the file from the top for each of several programs.
            [only] if only.len() > MOST_INLINE => format!("--hostfile {} --wdir /{exports}", self.host_list),
            _ => format!("--host {} --wdir /{exports}", self.names(programs[program])),
        });
    }

    fn hydra(&self, line: &mut Vec<OsString>) {
        line.extend(self.options.for_hydra.concat());
        // It starts over at the end of the list, and takes a host that is listed twice for two.
        let runs = self.runs();
        let first_round = &runs[..self.placement.hosts.len()];
        let repeated = first_round.iter().flat_map(|&(host, count)| std::iter::repeat_n(host, count)).cycle();
        let repeats = self.ranks.iter().zip(repeated).all(|(&(_, host), name)| self.placement.hosts[host] == name);
        let hosts = with_counts(if repeats { first_round } else { &runs });
        line.extend(words(&format!("-hosts {hosts} -bind-to none -genvall -wdir /")));
        line.extend(self.options.tag_output.then(|| "-prepend-rank".into()));
        self.programs(line, |_| String::new());
    }

    /// One section for each program, from which the launcher takes `MPI_APPNUM`.
    fn programs(&self, line: &mut Vec<OsString>, options: impl Fn(usize) -> String) {
        for (program, count) in self.placement.layout.counts().into_iter().enumerate() {
            line.extend((program > 0).then(|| ":".into()));
            line.extend(words(&format!("-n {count} {}", options(program))).chain(self.rank_command.clone()));
        }
    }
}

fn with_counts(hosts: &[(&str, usize)]) -> String {
    hosts.iter().map(|(host, count)| format!("{host}:{count}")).collect::<Vec<_>>().join(",")
}
