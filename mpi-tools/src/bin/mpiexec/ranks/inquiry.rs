//! Asks the ranks of this host what they wait for.

use std::time::{Duration, Instant};

use mpi_roster::{Roster, Statement};
use mpi_site::Symbols;

/// Each rank's statement, and whether it has made that itself. It takes a few of the ranks' sleeps, unless all answer.
pub fn hold(roster: &Roster, ranks: &[(u32, u32)]) -> Vec<(u32, Statement, bool)> {
    const LOOK: Duration = Duration::from_millis(50);
    roster.inquire();
    let (began, answers) = (Instant::now(), || ranks.iter().map(|&(rank, _)| rank).zip(roster.statements()));
    while began.elapsed() < Duration::from_millis(400 + 2 * ranks.len() as u64)
        && answers().any(|(rank, answer)| answer.is_none() && roster.attendance(rank).inside && !roster.is_dead(rank))
    {
        std::thread::sleep(LOOK);
    }
    let silence = |rank| match roster.attendance(rank) {
        _ if roster.is_dead(rank) => "has died",
        attendance if attendance.inside => "not waiting in MPI (busy, or stopped)",
        attendance if attendance.round == 0 => "has not called MPI_Init",
        _ => "has called MPI_Finalize",
    };
    // The programs' files may be on this host alone.
    let mut symbols = Symbols::default();
    let complete = |(rank, answer): (u32, Option<Statement>)| match answer {
        Some(mut statement) => {
            statement.text = symbols.resolve(&statement.text);
            (rank, statement, true)
        }
        None => (rank, Statement::new(silence(rank)), false),
    };
    answers().map(complete).collect()
}
