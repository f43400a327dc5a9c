//! Asks the ranks what they wait for.

use std::time::{Duration, Instant};

use mpi_roster::{Roster, Statement};

/// The lines that follow the first of a message. It takes a few of the ranks' sleeps, unless all answer.
pub fn hold(roster: &Roster) -> String {
    const LOOK: Duration = Duration::from_millis(50);
    roster.inquire();
    let (began, ranks) = (Instant::now(), roster.statements().len());
    let is_heard = |(rank, answer): (u32, &Option<Statement>)| answer.is_some() || !roster.attendance(rank).inside;
    while began.elapsed() < Duration::from_millis(400 + 2 * ranks as u64)
        && !(0..).zip(&roster.statements()).all(is_heard)
    {
        std::thread::sleep(LOOK);
    }
    let silence = |rank| match roster.attendance(rank) {
        attendance if attendance.inside => "not waiting in MPI (busy, or stopped)",
        attendance if attendance.round == 0 => "has not called MPI_Init",
        _ => "has called MPI_Finalize",
    };
    let statements =
        (0..).zip(roster.statements()).map(|(rank, answer)| answer.unwrap_or_else(|| Statement::new(silence(rank))));
    let statements: Vec<_> = statements.collect();
    mpi_roster::report(&statements, roster.statements().iter().all(Option::is_some))
}
