//! What [`test`](macro@crate::test) expands to. The test starts its own program once for each rank, to run just itself.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::fd::AsFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{Child, Command, ExitCode, Stdio, Termination};
use std::time::Duration;
use std::{env, io};

use mpi_base::{Guarded, system};
use mpi_roster::{RANK_VARIABLE, Roster, Seating, TICKET_VARIABLE};
use rustix::fs::{MemfdFlags, memfd_create};

use crate::communicator::World;

/// In a rank: the path of its test.
const TEST_VARIABLE: &str = "MPI_CORE_TEST";
/// How often the ranks are looked at.
const NAP: Duration = Duration::from_millis(5);

/// A rank, which is killed if it is dropped before it has ended.
struct Rank {
    process: Child,
    output: File,
}

impl Drop for Rank {
    fn drop(&mut self) {
        // Either fails only for a process that is gone.
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

impl Rank {
    fn start(roster: &Roster, rank: usize, path: &str) -> io::Result<Self> {
        let output = File::from(memfd_create("output", MemfdFlags::CLOEXEC)?);
        // The harness leaves the crate out of a test's name.
        let name = path.split_once("::").map_or(path, |(_, name)| name);
        let mut command = Command::new(env::current_exe()?);
        command.args([name, "--exact", "--include-ignored", "--nocapture", "--quiet"]).stdin(Stdio::null());
        command.env(TEST_VARIABLE, path).env(TICKET_VARIABLE, roster.ticket()).env(RANK_VARIABLE, rank.to_string());
        Ok(Self { process: command.stdout(output.try_clone()?).stderr(output.try_clone()?).spawn()?, output })
    }

    /// Ends it, and gives what it has printed after the harness's own first line.
    fn printed(mut self) -> io::Result<String> {
        let (mut output, mut bytes) = (self.output.try_clone()?, Vec::new());
        self.process.kill().and_then(|()| self.process.wait())?;
        output.rewind().and_then(|()| output.read_to_end(&mut bytes))?;
        let text = String::from_utf8_lossy(&bytes);
        Ok(text.strip_prefix("\nrunning 1 test\n").unwrap_or(&text).into())
    }
}

/// Waits until all ranks have succeeded, or gives why one has not.
fn await_failure(roster: &Roster, ranks: &mut [Rank]) -> io::Result<Option<String>> {
    loop {
        let mut are_through = true;
        for (number, rank) in ranks.iter_mut().enumerate() {
            let status = rank.process.try_wait()?;
            are_through &= status.is_some();
            let attendance = roster.attendance(number as u32);
            match (roster.abort(), status) {
                (Some(abort), _) => return Ok(Some(mpi_site::resolve(&abort.message).to_string())),
                (_, Some(status)) if !status.success() => {
                    return Ok(Some(format!("rank {number} has failed ({status})")));
                }
                (_, Some(_)) if attendance.round == 0 || attendance.inside => {
                    return Ok(Some(format!("rank {number} has exited before the end of the test")));
                }
                _ => {}
            }
        }
        if are_through {
            return Ok(None);
        }
        if system::is_readable(&[roster.bell().as_fd()], NAP) {
            roster.answer();
        }
    }
}

/// Runs one job, and passes on what its ranks print. Gives why it has failed.
fn run_job(path: &str, size: usize) -> io::Result<Option<String>> {
    // Each rank would inherit the roster of any other job, and so outlive its test. And jobs that share cores crawl.
    static ONE_AT_A_TIME: Guarded<()> = Guarded::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let seating = Seating { ranks: (0..size as u32).map(|rank| (rank, 0)).collect(), ..Seating::default() };
    let roster = Roster::new(&seating).map_err(io::Error::other)?;
    let mut ranks = (0..size).map(|rank| Rank::start(&roster, rank, path)).collect::<io::Result<Vec<_>>>()?;
    let failure = await_failure(&roster, &mut ranks)?;
    let mut printed = String::new();
    for (number, rank) in ranks.into_iter().enumerate() {
        printed
            .extend(rank.printed()?.lines().filter(|line| !line.is_empty()).map(|line| format!("[{number}] {line}\n")));
    }
    if failure.is_none() {
        print!("{printed}");
    }
    Ok(failure.map(|cause| format!("on {size} ranks, {cause}\n{printed}")))
}

/// A rank exits by itself, since the harness would take a panic for a pass where the test should panic.
fn be_rank<R: Termination>(body: impl FnOnce(&World) -> R) -> ! {
    // The harness's thread only waits for this one, and must not keep a deadlock from being proved.
    mpi_chapters::life::discount_other_threads();
    let code = catch_unwind(AssertUnwindSafe(|| match crate::life::world() {
        Ok(world) => body(&world).report(),
        Err(error) => Err::<(), _>(error).report(),
    }));
    _ = io::stdout().flush();
    std::process::exit(code.map_or(101, |code| (code != ExitCode::SUCCESS).into()))
}

/// Runs the test at a path, in a job of each size.
#[track_caller]
pub fn run_test<R: Termination>(path: &str, sizes: &[usize], body: impl FnOnce(&World) -> R) {
    if env::var_os(TEST_VARIABLE).is_some_and(|test| test == path) {
        be_rank(body);
    }
    assert!(!sizes.is_empty() && !sizes.contains(&0), "a test needs a job of at least one rank");
    for &size in sizes {
        match run_job(path, size) {
            Ok(None) => {}
            Ok(Some(failure)) => panic!("{failure}"),
            Err(cause) => panic!("cannot run {size} ranks: {cause}"),
        }
    }
}
