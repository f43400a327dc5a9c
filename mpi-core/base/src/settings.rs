//! The `KEEL_*` environment variables.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};
use std::time::Duration;

use crate::lock::Guarded;
use crate::{ErrorHandler, Result, ensure, error};

/// An environment variable that Keel reads or sets.
pub struct Setting {
    /// Its name.
    pub name: &'static str,
    /// What holds while it is unset; empty if nothing does.
    pub default: &'static str,
    /// What it is for.
    pub meaning: &'static str,
}

const fn setting(name: &'static str, default: &'static str, meaning: &'static str) -> Setting {
    Setting { name, default, meaning }
}

const TRANSPORT: Setting = setting(
    "KEEL_TRANSPORT",
    "",
    "shm, tcp, ofi or portals forces that transport, even within a host; ^name excludes one",
);
const NETWORK: Setting =
    setting("KEEL_NETWORK", "", "tcp, ofi or portals chooses the transport between hosts; ^name excludes one");
/// The network interfaces between hosts.
pub const INTERFACE: Setting = setting(
    "KEEL_INTERFACE",
    "",
    "the interfaces or subnets for TCP between hosts, as in eth1,10.0.0.0/8; ^docker0 excludes one",
);
const NETWORK_TIMEOUT: Setting = setting(
    "KEEL_NETWORK_TIMEOUT",
    "300",
    "seconds without a sign of life from a host before the job ends; 0 is never",
);
const OFI_RENDEZVOUS: Setting = setting(
    "KEEL_OFI_RENDEZVOUS",
    "",
    "tagged, read or chunks: how libfabric carries a long message; by default the provider decides",
);
const OFI_RMA: Setting = setting(
    "KEEL_OFI_RMA",
    "",
    "1 or 0: libfabric's RMA carries every put and get that it can, or none; by default the provider decides",
);

const COLLECTIVES: Setting = setting(
    "KEEL_COLLECTIVES",
    "",
    "messages or shared: within a host, collectives never use shared memory of their own, or wherever they can",
);
const SINGLE_COPY: Setting = setting(
    "KEEL_SINGLE_COPY",
    "",
    "1 or 0: within a host, the kernel copies every long message that it can, or none; by default trials decide",
);
const GPU_DIRECT: Setting = setting(
    "KEEL_GPU_DIRECT",
    "0",
    "1 keeps long messages, packing and reductions on the GPUs; it has not been run on one",
);
const PROGRESS_THREAD: Setting = setting(
    "KEEL_PROGRESS_THREAD",
    "0",
    "1 starts a thread in each rank that makes progress while the program computes",
);
const DEADLOCK_DETECTION: Setting = setting("KEEL_DEADLOCK_DETECTION", "1", "0 lets a deadlocked job wait for ever");
const REPORT_WAITS: Setting =
    setting("KEEL_REPORT_WAITS", "0", "seconds after which a rank that waits says what for; 0 is never");
const BACKTRACE: Setting =
    setting("KEEL_BACKTRACE", "1", "0 leaves the signals of a crash alone, and gives no backtrace");
const INITIAL_ERRHANDLER: Setting = setting(
    "KEEL_INITIAL_ERRHANDLER",
    "mpi_errors_are_fatal",
    "mpi_errors_return or mpi_errors_abort: the error handler that the predefined communicators begin with",
);
const CHECK: Setting = setting(
    "KEEL_CHECK",
    "0",
    "1 reports the program's mistakes in its use of MPI; warn-leaks also lets a job with leaks succeed",
);
const PROFILE: Setting =
    setting("KEEL_PROFILE", "0", "1 shows where the time in MPI goes; a file's name also writes a page and a trace");
const UNIVERSE_SIZE: Setting =
    setting("KEEL_UNIVERSE_SIZE", "", "MPI_UNIVERSE_SIZE; by default the launcher's slots, or the CPUs of the host");
/// Hardware that a host only seems to have.
pub const TOPOLOGY: Setting = setting(
    "KEEL_TOPOLOGY",
    "",
    "for tests: the CPUs, caches and NUMA nodes that a host seems to have, as a synthetic description of hwloc's",
);
const LAUNCHER: Setting =
    setting("KEEL_LAUNCHER", "", "ssh, srun, pbs, lsf, sge, prterun or hydra: how mpiexec reaches other hosts");
/// The port of the processes that have spawned this one.
pub const PARENT: Setting = setting("KEEL_PARENT", "", "set by MPI_Comm_spawn: the port of the parents");

/// What [`Setting::set`] has put in the place of variables.
static OVERRIDES: Guarded<Vec<(&str, String)>> = Guarded::new(Vec::new());

/// Every variable. Those of the library come first.
pub const SETTINGS: &[Setting] = &[
    TRANSPORT,
    NETWORK,
    INTERFACE,
    NETWORK_TIMEOUT,
    OFI_RENDEZVOUS,
    OFI_RMA,
    COLLECTIVES,
    SINGLE_COPY,
    GPU_DIRECT,
    PROGRESS_THREAD,
    DEADLOCK_DETECTION,
    REPORT_WAITS,
    BACKTRACE,
    INITIAL_ERRHANDLER,
    UNIVERSE_SIZE,
    TOPOLOGY,
    CHECK,
    PROFILE,
    LAUNCHER,
    setting("KEEL_SSH", "ssh -x -o BatchMode=yes", "the command by which mpiexec logs in to a host"),
    setting("KEEL_ABI", "standard", "the ABI that mpicc and its kin build for: standard, mpich or openmpi"),
    setting("KEEL_CC", "cc", "the compiler that mpicc runs"),
    setting("KEEL_CXX", "c++", "the compiler that mpicxx runs"),
    setting("KEEL_FC", "", "the compiler that mpifort runs; by default the one that built the modules"),
    PARENT,
    setting("KEEL_RANK", "", "set by mpiexec: the rank"),
    setting("KEEL_SIZE", "", "set by mpiexec: the number of ranks"),
    setting("KEEL_LOCAL_RANK", "", "set by mpiexec: the rank's place among those of its host"),
    setting("KEEL_LOCAL_SIZE", "", "set by mpiexec: the number of ranks on its host"),
    setting("KEEL_ROSTER", "", "set by mpiexec: how a rank finds it"),
];

impl Setting {
    /// Its value, unless it is unset or empty.
    pub fn value(&self) -> Option<String> {
        let overridden = OVERRIDES.lock().iter().find(|(name, _)| *name == self.name).map(|(_, value)| value.clone());
        let value = overridden.or_else(|| Some(env::var_os(self.name)?.to_string_lossy().into_owned()))?;
        Some(value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// Whether the library reads it as MPI starts. It reads two as it is loaded, and the others are for Keel's programs.
    pub fn is_read_at_start(&self) -> bool {
        SETTINGS.iter().take_while(|it| it.name != CHECK.name).any(|it| it.name == self.name)
    }

    /// Gives it a value for this process, and leaves the environment alone.
    pub fn set(&self, value: &str) {
        let mut overrides = OVERRIDES.lock();
        overrides.retain(|(name, _)| *name != self.name);
        overrides.push((self.name, value.into()));
    }

    fn is_on(&self) -> Result<bool> {
        match self.value().unwrap_or_else(|| self.default.into()).to_lowercase().as_str() {
            "1" | "on" | "yes" | "true" => Ok(true),
            "0" | "off" | "no" | "false" => Ok(false),
            text => Err(error!(Other, "{} is \"{text}\"; set it to 0 or 1", self.name)),
        }
    }

    /// As [`is_on`](Self::is_on), for one whose default is that Keel decides.
    fn forces(&self) -> Result<Option<bool>> {
        self.value().map(|_| self.is_on()).transpose()
    }

    /// Its value or its default as a time; `None` for zero.
    fn seconds(&self) -> Result<Option<Duration>> {
        let text = self.value().unwrap_or_else(|| self.default.into());
        let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let time = time.ok_or_else(|| error!(Other, "{} is \"{text}\"; set it to a number of seconds", self.name))?;
        Ok(Some(time).filter(|time| !time.is_zero()))
    }
}

/// A line for each variable that looks like one of ours and is not.
pub fn misspelt_settings() -> Vec<String> {
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let ours = names.filter(|name| name.starts_with("KEEL_") && !name.starts_with("KEEL_TEST_"));
    let complaint = |name: String| {
        let nearest = SETTINGS.iter().min_by_key(|setting| strsim::levenshtein(setting.name, &name))?.name;
        (nearest != name).then(|| format!("{name} is not a setting, and has no effect; the nearest is {nearest}."))
    };
    ours.filter_map(complaint).collect()
}

/// The error handler that is in charge until the program sets one, and its name.
pub fn initial_error_handler() -> Result<(&'static Arc<ErrorHandler>, String)> {
    let Setting { name, default, .. } = INITIAL_ERRHANDLER;
    let text = INITIAL_ERRHANDLER.value().map_or_else(|| default.into(), |text| text.to_lowercase());
    let handler = match text.as_str() {
        "mpi_errors_are_fatal" => ErrorHandler::fatal(),
        "mpi_errors_abort" => ErrorHandler::abort(),
        "mpi_errors_return" => ErrorHandler::returning(),
        _ => {
            return Err(error!(
                Other,
                "{name} is \"{text}\"; set it to {default}, mpi_errors_abort or mpi_errors_return"
            ));
        }
    };
    Ok((handler, text))
}

/// Which transports a job may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transports {
    /// Shared memory.
    pub shm: bool,
    /// Our own over TCP.
    pub tcp: bool,
    /// libfabric.
    pub ofi: bool,
    /// Portals 4.
    pub portals: bool,
}

impl Transports {
    fn parse(name: &str, value: Option<&str>) -> Result<Self> {
        let Some(value) = value else { return Ok(Self { shm: true, tcp: true, ofi: true, portals: true }) };
        let excludes = value.starts_with('^');
        let words: Vec<_> = value.split(',').map(|word| word.trim().trim_start_matches('^').to_lowercase()).collect();
        let known = words.iter().all(|word| ["shm", "tcp", "ofi", "portals"].contains(&word.as_str()));
        ensure!(known, Other, "{name} is \"{value}\"; set it to shm, tcp, ofi or portals, or to ^name to exclude one");
        let allows = |transport: &str| words.iter().any(|word| word == transport) != excludes;
        Ok(Self { shm: allows("shm"), tcp: allows("tcp"), ofi: allows("ofi"), portals: allows("portals") })
    }

    /// Those that the settings leave.
    pub fn allowed() -> Result<Self> {
        let [all, between] = [TRANSPORT, NETWORK].map(|setting| Self::parse(setting.name, setting.value().as_deref()));
        let (all, between) = (all?, between?);
        Ok(Self {
            shm: all.shm,
            tcp: all.tcp && between.tcp,
            ofi: all.ofi && between.ofi,
            portals: all.portals && between.portals,
        })
    }

    /// The settings that narrow the choice, for a message.
    pub fn reasons() -> String {
        let set = [TRANSPORT, NETWORK].map(|setting| setting.value().map(|value| format!("{}={value}", setting.name)));
        set.into_iter().flatten().collect::<Vec<_>>().join(" and ")
    }
}

/// How long another host may keep silent.
pub fn network_timeout() -> Result<Option<Duration>> {
    NETWORK_TIMEOUT.seconds()
}

/// How libfabric carries a long message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rendezvous {
    /// By the provider's tagged send and receive.
    Tagged,
    /// The receiver reads it by RMA.
    Read,
    /// In frames, which both sides copy.
    Chunks,
}

impl Rendezvous {
    /// As the setting spells it.
    pub fn name(self) -> &'static str {
        ["tagged", "read", "chunks"][self as usize]
    }

    /// The reverse of [`name`](Self::name).
    pub fn named(name: &str) -> Option<Self> {
        [Self::Tagged, Self::Read, Self::Chunks].into_iter().find(|way| way.name().eq_ignore_ascii_case(name))
    }
}

/// What the user has put in the place of the choices that Keel makes for each of libfabric's providers.
#[derive(Clone, Copy, Default)]
pub struct OfiOverrides {
    /// For long messages.
    pub rendezvous: Option<Rendezvous>,
    /// Whether puts and gets go by RMA.
    pub rma: Option<bool>,
}

/// Those that are set.
pub fn ofi_overrides() -> Result<OfiOverrides> {
    let parse = |text: String| {
        Rendezvous::named(&text)
            .ok_or_else(|| error!(Other, "KEEL_OFI_RENDEZVOUS is \"{text}\"; set it to tagged, read or chunks"))
    };
    let rendezvous = OFI_RENDEZVOUS.value().map(parse).transpose()?;
    Ok(OfiOverrides { rendezvous, rma: OFI_RMA.forces()? })
}

static FORCED_SINGLE_COPY: OnceLock<Option<bool>> = OnceLock::new();

/// Reads what [`single_copy`] gives.
pub fn read_single_copy() -> Result<()> {
    SINGLE_COPY.forces().map(|forced| _ = FORCED_SINGLE_COPY.set(forced))
}

/// Whether a rank reads long messages from their sender's memory, if the user has said so.
pub fn single_copy() -> Option<bool> {
    *FORCED_SINGLE_COPY.get()?
}

/// After how long a wait is reported.
pub fn report_waits() -> Result<Option<Duration>> {
    REPORT_WAITS.seconds()
}

/// Whether a proved deadlock ends the job.
pub fn detects_deadlocks() -> Result<bool> {
    DEADLOCK_DETECTION.is_on()
}

/// Whether a rank that crashes gives a backtrace.
pub fn gives_backtraces() -> Result<bool> {
    BACKTRACE.is_on()
}

/// What the checker makes of an object that is never freed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Leaks {
    /// A mistake, which fails the job.
    Fail,
    /// A warning.
    Warn,
}

/// Whether the checker is on, and how.
pub fn check() -> Result<Option<Leaks>> {
    match CHECK.value() {
        Some(text) if text.eq_ignore_ascii_case("warn-leaks") => Ok(Some(Leaks::Warn)),
        text => CHECK
            .is_on()
            .map(|is_on| is_on.then_some(Leaks::Fail))
            .map_err(|_| error!(Other, "KEEL_CHECK is \"{}\"; set it to 0, 1 or warn-leaks", text.unwrap_or_default())),
    }
}

/// What the profiler gives.
pub enum Profile {
    /// A summary on the standard error stream.
    Summary,
    /// That, and a page in this file with a trace beside it.
    Page(PathBuf),
}

/// Whether the profiler is on, and how.
pub fn profile() -> Option<Profile> {
    match PROFILE.is_on() {
        Ok(is_on) => is_on.then_some(Profile::Summary),
        Err(_) => env::var_os(PROFILE.name).map(|file| Profile::Page(file.into())),
    }
}

/// Whether a thread makes progress in the background.
pub fn has_progress_thread() -> Result<bool> {
    PROGRESS_THREAD.is_on()
}

/// How the collectives within a host move their data.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Collectives {
    /// In the way that is the faster for each call.
    Chosen,
    /// By messages alone.
    Messages,
    /// In shared memory of their own wherever they can.
    Shared,
}

static COLLECTIVES_WAY: AtomicU8 = AtomicU8::new(Collectives::Chosen as u8);

/// Reads what [`collectives`] gives.
pub fn read_collectives() -> Result<()> {
    let way = match COLLECTIVES.value().map(|value| value.to_lowercase()).as_deref() {
        None => Collectives::Chosen,
        Some("messages") => Collectives::Messages,
        Some("shared") => Collectives::Shared,
        Some(text) => return Err(error!(Other, "KEEL_COLLECTIVES is \"{text}\"; set it to messages or shared")),
    };
    COLLECTIVES_WAY.store(way as u8, Relaxed);
    Ok(())
}

/// What the user has asked of the collectives.
#[inline(always)]
pub fn collectives() -> Collectives {
    match COLLECTIVES_WAY.load(Relaxed) {
        way if way == Collectives::Chosen as u8 => Collectives::Chosen,
        way if way == Collectives::Messages as u8 => Collectives::Messages,
        _ => Collectives::Shared,
    }
}

static HAS_DIRECT_GPU_PATHS: AtomicBool = AtomicBool::new(false);

/// Reads what [`has_direct_gpu_paths`] gives.
pub fn read_gpu_paths() -> Result<()> {
    GPU_DIRECT.is_on().map(|is_on| HAS_DIRECT_GPU_PATHS.store(is_on, Relaxed))
}

/// Whether data may go from one GPU to another, or to a NIC, and kernels may work on it.
#[inline(always)]
pub fn has_direct_gpu_paths() -> bool {
    HAS_DIRECT_GPU_PATHS.load(Relaxed)
}

/// `MPI_UNIVERSE_SIZE`, if the user has set it.
pub fn universe_size() -> Result<Option<u32>> {
    let parse = |text: String| {
        let size = text.parse::<i32>().ok().filter(|&size| size > 0).map(i32::cast_unsigned);
        size.ok_or_else(|| error!(Other, "KEEL_UNIVERSE_SIZE is \"{text}\"; set it to a number of processes"))
    };
    UNIVERSE_SIZE.value().map(parse).transpose()
}

#[cfg(test)]
mod tests {
    use super::Transports;

    #[test]
    fn a_list_forces_and_a_caret_excludes() {
        let parse = |value| Transports::parse("X", value).map(|it| [it.shm, it.ofi, it.portals]).ok();
        assert_eq!(parse(None), Some([true; 3]));
        assert_eq!(parse(Some("OFI")), Some([false, true, false]));
        assert_eq!(parse(Some("shm, portals")), Some([true, false, true]));
        assert_eq!(parse(Some("^ofi,portals")), Some([true, false, false]));
        assert_eq!(parse(Some("ucx")), None);
    }
}
