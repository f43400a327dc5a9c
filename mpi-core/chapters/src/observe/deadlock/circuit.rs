//! The proof of a deadlock on several hosts, and its hearing, by a token that goes round their first ranks.
//!
//! The host of rank 0 begins once it is stuck itself. In the first lap each host notes its epochs. In the second it takes a
//! snapshot, and adds its packets to those that are under way. In the third it waits until its ranks have done their
//! rounds. If no epoch has changed, each rank has looked in vain since a moment between the first two laps, at which no
//! packet was under way. Further laps open the hearing, gather what the ranks say, and close it.

use std::time::{Duration, Instant};

use mpi_base::Guarded;
use mpi_fabric::job::Job;
use mpi_roster::Statement;
use serde::{Deserialize, Serialize};

use super::proof::{Snapshot, Standing};
use super::waits::{HEARING, PAUSE, WaitTable, end_job};
use crate::observe::check::hold::Remedy;
use crate::runtime::contact;

/// How long a host keeps the token for the rounds of its ranks, in their longest sleeps.
const PATIENCE: u32 = 20;

#[derive(Serialize, Deserialize)]
enum Token {
    /// Some rank may yet go on.
    Refuted,
    Mark,
    Count {
        in_flight: u64,
    },
    Verify,
    Open,
    Gather {
        statements: Vec<(u32, Statement)>,
        best: Remedy,
    },
    Close {
        remedy: Remedy,
        report: String,
    },
}

struct Circuit {
    snapshot: Option<Snapshot>,
    /// The token that this host is not through with, and since when.
    held: Option<(Token, Instant)>,
    /// On the host of rank 0: whether there is a token.
    has_begun: bool,
}

static CIRCUIT: Guarded<Circuit> = Guarded::new(Circuit::IDLE);

/// For when the ring has been closed, with whatever token was in it.
pub(crate) fn forget_token() {
    *CIRCUIT.lock() = Circuit::IDLE;
}

/// The courier of the hosts' ring.
pub(super) fn carry(arrived: Option<&[u8]>) -> Option<Vec<u8>> {
    let arrived = arrived.map(|bytes| postcard::from_bytes(bytes).unwrap_or(Token::Refuted));
    let token = match contact::joined() {
        Some(job) => CIRCUIT.lock().step(job, arrived),
        None => arrived.map(|_| Token::Refuted),
    };
    postcard::to_allocvec(&token?).ok()
}

impl Circuit {
    const IDLE: Self = Self { snapshot: None, held: None, has_begun: false };

    fn step(&mut self, job: &Job, arrived: Option<Token>) -> Option<Token> {
        let fresh = match arrived {
            Some(token) if job.rank == 0 => self.next_lap(token),
            None if job.rank == 0 && !self.has_begun => self.begin(job),
            token => token,
        };
        let (token, since) = fresh.map(|token| (token, Instant::now())).or(self.held.take())?;
        self.visit(job, token, since.elapsed()).map_err(|token| self.held = Some((token, since))).ok()
    }

    fn standing(&self, job: &Job) -> Standing {
        self.snapshot.as_ref().map_or(Standing::Changed, |snapshot| snapshot.compare(job.host))
    }

    fn begin(&mut self, job: &Job) -> Option<Token> {
        match self.standing(job) {
            Standing::Changed => self.snapshot = Some(Snapshot::take(job.host)),
            Standing::Early => {}
            Standing::Stuck => self.has_begun = true,
        }
        self.has_begun.then_some(Token::Mark)
    }

    /// What follows a token that has been round.
    fn next_lap(&mut self, token: Token) -> Option<Token> {
        Some(match token {
            Token::Mark => Token::Count { in_flight: 0 },
            Token::Count { in_flight: 0 } => Token::Verify,
            Token::Verify => Token::Open,
            Token::Open => Token::Gather { statements: Vec::new(), best: Remedy::Nothing },
            Token::Gather { mut statements, best } => {
                statements.sort_by_key(|&(rank, _)| rank);
                let statements: Vec<_> = statements.into_iter().map(|(_, statement)| statement).collect();
                let report = mpi_roster::report(&statements, true);
                if best == Remedy::Nothing {
                    end_job(&report);
                }
                Token::Close { remedy: best, report }
            }
            Token::Refuted | Token::Count { .. } | Token::Close { .. } => {
                (self.has_begun, self.snapshot) = (false, None);
                return None;
            }
        })
    }

    /// Does this host's part. Gives the token to pass on, or as an error the one to keep for now.
    fn visit(&mut self, job: &Job, token: Token, waited: Duration) -> Result<Token, Token> {
        let table = WaitTable::of(job.host);
        Ok(match token {
            Token::Refuted => token,
            Token::Mark => {
                self.snapshot = Some(Snapshot::take(job.host));
                token
            }
            Token::Count { in_flight } => {
                let marked = self.snapshot.replace(Snapshot::take(job.host));
                match self.snapshot.as_ref().filter(|now| marked.is_some_and(|it| it.epochs == now.epochs)) {
                    Some(now) => Token::Count { in_flight: in_flight.wrapping_add(now.in_flight) },
                    None => Token::Refuted,
                }
            }
            Token::Verify => match self.standing(job) {
                Standing::Stuck => token,
                Standing::Early if waited < PATIENCE * job.host.longest_sleep() => return Err(token),
                Standing::Early | Standing::Changed => Token::Refuted,
            },
            Token::Open => {
                table.open_hearing();
                token
            }
            Token::Gather { mut statements, best } => {
                let Some(hearing) = table.hearing() else { return Ok(Token::Refuted) };
                if (job.rank == 0 && waited < PAUSE) || (waited < HEARING && !table.has_heard_all(hearing)) {
                    return Err(Token::Gather { statements, best });
                }
                statements.extend(job.neighbors.peers().zip(table.statements(hearing)));
                Token::Gather { statements, best: best.max(table.best_offer(hearing)) }
            }
            Token::Close { remedy, ref report } => {
                table.hearing().into_iter().for_each(|hearing| table.close_hearing(hearing, remedy, report));
                token
            }
        })
    }
}
