//! The profiler, which `mpiexec --profile` turns on. Each rank keeps a record of bounded size, and at the end of the job
//! rank 0 puts those together.
//!
//! | Module | What it holds |
//! |---|---|
//! | `timeline`, `record` | What a rank measures |
//! | `recorder` | Measuring it |
//! | `job` | The records of all ranks |
//! | `summary`, `page`, `trace` | What the user gets |

mod job;
mod page;
mod record;
mod recorder;
mod summary;
mod timeline;
mod trace;

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use job::Profile;
use mpi_base::{Guarded, Result, ensure, error, report, settings};
use mpi_engine::{ANY_SOURCE, ContextOffset, Envelope, meter, wait};
use mpi_fabric::deaths;
use mpi_memory::Buffer;
pub use recorder::switch_profiler;
pub(super) use recorder::{Sample, note_call, note_collective, note_message, note_wait_for};

use crate::communicator::Communicator;
use crate::point_to_point::probe::Message;
use crate::process::spawn;

/// That of the records, in the context that the checker has too.
const TAG: i32 = i32::MAX;
/// All ranks have sent their records by the time that rank 0 looks, so one that keeps silent this long has none.
const PATIENCE: Duration = Duration::from_secs(2);

/// Where rank 0 is to write the page.
static PAGE: Guarded<Option<PathBuf>> = Guarded::new(None);

fn trace_beside(page: &Path) -> PathBuf {
    page.with_extension("trace.json")
}

/// The place of the page. It is tried now, so that a long job does not learn at its end that it cannot be written.
fn reserve(mut page: PathBuf) -> Result<PathBuf> {
    if spawn::is_spawned() {
        let extension = page.extension().unwrap_or("html".as_ref()).display();
        page = page.with_extension(format!("{}.{extension}", std::process::id()));
    }
    let probe = |path: &Path| match File::create_new(path) {
        Ok(_) => fs::remove_file(path),
        Err(_) => File::options().append(true).create(true).open(path).map(drop),
    };
    let reserved = probe(&page).and_then(|()| probe(&trace_beside(&page))).and_then(|()| std::path::absolute(&page));
    reserved
        .map_err(|cause| error!(Other, "cannot write the profile to {}: {cause}; name another file", page.display()))
}

pub(super) fn start(comm_world: &Communicator) -> Result<()> {
    let page = match settings::profile() {
        Some(settings::Profile::Page(page)) => Some(page),
        _ => None,
    };
    let traced = page.as_ref().map(|_| comm_world.size());
    *PAGE.lock() = page.filter(|_| comm_world.rank() == 0).map(reserve).transpose()?;
    meter::start();
    recorder::start(traced);
    Ok(())
}

/// Ends the measuring, and starts this rank's record on its way to rank 0. False if that has been done before.
pub(super) fn hand_in(comm_world: &Communicator) -> Result<bool> {
    let Some(record) = recorder::stop() else { return Ok(false) };
    let bytes =
        postcard::to_allocvec(&record).map_err(|cause| error!(Intern, "cannot pass on the profile: {cause}"))?;
    let to = comm_world.routes()?.within.to(0, ContextOffset::Check, comm_world.rank(), TAG);
    // It owns its memory, so it goes on by itself.
    comm_world.engine().send(to, &Buffer::adopting(bytes.into()), false).map(|_| true)
}

fn collect(comm_world: &Communicator) -> Result<Profile> {
    let (engine, mut profile) = (comm_world.engine(), Profile::of_job(comm_world.size()));
    let pattern = Envelope::new(comm_world.context(ContextOffset::Check), ANY_SOURCE, TAG);
    let living = comm_world.members().filter(|&peer| !deaths::is_dead(peer)).count();
    while profile.ranks.len() < living {
        let began = Instant::now();
        let next = wait::until(engine, || {
            wait::note_outside_wait();
            engine.take_message(pattern, false).map(Some).or((began.elapsed() > PATIENCE).then_some(None))
        });
        let Some((envelope, arrival)) = next else { break };
        let (bytes, request) = Message(Some((engine, envelope, arrival))).start_receive_anew()?;
        request.finish().into_result()?;
        let record = postcard::from_bytes(&bytes.to_vec()?);
        profile.add(envelope.source as usize, record.map_err(|cause| error!(Intern, "a record is garbled: {cause}"))?);
    }
    ensure!(!profile.ranks.is_empty(), Other, "the ranks' records were lost with MPI_COMM_WORLD");
    profile.complete();
    Ok(profile)
}

fn write_files(profile: &Profile, page: &Path) -> io::Result<()> {
    let trace = trace_beside(page);
    fs::write(page, profile.page(&trace.file_name().unwrap_or_default().to_string_lossy()))?;
    profile.write_trace(BufWriter::with_capacity(1 << 18, File::create(trace)?))
}

/// For rank 0, once all ranks have handed in their records, and while they make progress.
pub(super) fn publish(comm_world: &Communicator) {
    let profile = match collect(comm_world) {
        Ok(profile) => profile,
        Err(error) => return report::warn(&format!("there is no profile: {error}.")),
    };
    let files = PAGE.lock().take().map(|page| match write_files(&profile, &page) {
        Ok(()) => format!("\n      The page is {}, with the trace {} beside it.", page.display(), {
            trace_beside(&page).file_name().unwrap_or_default().display().to_string()
        }),
        Err(cause) => format!("\n      Cannot write {} or its trace: {cause}.", page.display()),
    });
    report::warn(&(profile.summary() + &files.unwrap_or_default()));
}
