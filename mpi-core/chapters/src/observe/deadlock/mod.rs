//! Looks at a wait that goes on: proves a deadlock, and says what the wait is for when that is asked.
//!
//! Nothing here runs before a wait has slept for as long as one sleep may last.

pub(crate) mod circuit;
mod proof;
pub mod statement;
pub(crate) mod threads;
pub(crate) mod waits;

use std::time::{Duration, Instant};

use mpi_base::{Guarded, Result, report, settings};
use mpi_engine::{Engine, LongWait, wait};
use mpi_fabric::transport::Way;
use mpi_fabric::transport::network::watch;
use mpi_fabric::{deaths, foreign};
use mpi_roster::Statement;
use proof::Snapshot;
use threads::Sleepers;
use waits::{HEARING, Hearing, PAUSE, WaitTable};

use super::check::hold::{self, Remedy};
use crate::{process, runtime};

struct State {
    detects: bool,
    report_after: Option<Duration>,
    sleepers: Sleepers,
    snapshot: Option<Snapshot>,
    /// The packets that had come and gone at the last look.
    packets: u64,
    /// What the threads have said so far, and in answer to what.
    testimony: Option<(Question, Statement, Vec<threads::Tid>)>,
    /// The last hearing whose choice this rank has carried out.
    obeyed: Hearing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Question {
    Deadlock(Hearing),
    Launcher(u32),
}

static STATE: Guarded<State> = Guarded::new(State {
    detects: false,
    report_after: None,
    sleepers: Sleepers::new(),
    snapshot: None,
    packets: 0,
    testimony: None,
    obeyed: Hearing(0),
});

pub(crate) fn read_settings() -> Result<()> {
    watch::set_courier(circuit::carry);
    let mut state = STATE.lock();
    (state.detects, state.report_after) = (settings::detects_deadlocks()?, settings::report_waits()?);
    Ok(())
}

/// Adds this thread's statement to those of the others, and has `publish` publish them; unless it has spoken before.
fn testify(question: Question, engine: usize, verb: &str, publish: impl FnOnce(&Statement)) {
    let this = threads::this();
    if STATE.lock().testimony.as_ref().is_some_and(|(asked, _, threads)| *asked == question && threads.contains(&this))
    {
        return;
    }
    let (mut own, mut threads) = (statement::of_this_thread(engine, verb), vec![this]);
    let testimony = &mut STATE.lock().testimony;
    if let Some((_, others, before)) = testimony.take().filter(|(asked, ..)| *asked == question) {
        own.text = format!("{}; and another thread {}", others.text, own.text);
        own.remark = if own.remark.is_empty() { others.remark } else { own.remark };
        (own.awaited, own.collective) = (others.awaited.or(own.awaited), None);
        threads.extend(before);
    }
    publish(&testimony.insert((question, own, threads)).1);
}

fn answer_launcher(engine: usize, verb: &str) {
    let asked = runtime::launcher().map(|launcher| (launcher, launcher.inquiry())).filter(|&(_, inquiry)| inquiry > 0);
    if let Some((launcher, inquiry)) = asked {
        testify(Question::Launcher(inquiry), engine, verb, |statement| launcher.testify(inquiry, statement));
    }
}

fn speak_in(hearing: Hearing, engine: usize) {
    testify(Question::Deadlock(hearing), engine, "in", |statement| {
        let offered = hold::remedy(Engine::if_started(engine).unwrap_or_else(Engine::first));
        WaitTable::of(runtime::job().host).write(hearing, statement, offered);
    });
}

impl State {
    /// Releases what the last hearing has chosen. False if that has been done.
    fn obey(&mut self, table: &WaitTable) -> bool {
        let (hearing, remedy) = table.last_choice();
        let is_new = std::mem::replace(&mut self.obeyed, hearing) != hearing;
        if is_new {
            hold::apply(remedy, || table.last_report());
            proof::begin_epoch(runtime::job().host);
        }
        is_new
    }

    /// Publishes that this thread has looked for work in vain. True if that completes the proof for a job on one host.
    fn note_look(&mut self, is_first: bool) -> bool {
        let (job, has_sockets) = (runtime::job(), Engine::first().has_sockets());
        // The counts are read second, so that a transfer which another thread has just ended shows in them.
        let may_move = Engine::all().any(|engine| {
            engine.inspect(|protocol| {
                let awaits_job = has_sockets && protocol.awaits_any(|peer| foreign::is_present(job, peer));
                protocol.is_moving() || protocol.has_open_general_request() || awaits_job
            })
        });
        let traffic = Engine::traffic();
        let packets = traffic.iter().map(|way| way.sent.packets + way.received.packets).sum();
        let networks = [Way::Ofi, Way::Portals, Way::Tcp].map(|way| traffic[way as usize]);
        let in_flight =
            networks.iter().fold(0, |sum, way| way.sent.packets.wrapping_sub(way.received.packets).wrapping_add(sum));
        // After `MPI_Finalize`, a rank that has left may come back with a session.
        let has_callers = process::port::is_any_open() || foreign::is_any_connected() || runtime::is_finalized();
        let has_changed = std::mem::replace(&mut self.packets, packets) != packets;
        let look = self.sleepers.note_look();
        let has_changed = has_changed || !deaths::are_settled();
        let has_woken = is_first || has_changed || may_move || has_callers || wait::take_outside_wait();
        proof::publish(job.host, look.filter(|_| !has_woken), in_flight);
        !job.has_several_hosts() && proof::has_proof(job.host, &mut self.snapshot)
    }
}

/// Called when a sleep has ended, and the thread has then made progress and looked for its event in vain.
#[cold]
pub(super) fn look_at(wait: &mut LongWait, now: Instant) {
    let (job, engine) = (runtime::job(), wait.engine);
    let table = WaitTable::of(job.host);
    if STATE.lock().obey(&table) {
        return;
    }
    if let Some(hearing) = table.hearing() {
        return speak_in(hearing, engine);
    }
    if now - wait.last_look.unwrap_or(wait.since) < job.host.longest_sleep() / 2 {
        return;
    }
    let is_first = wait.last_look.replace(now).is_none();
    answer_launcher(engine, "in");
    let report_after = STATE.lock().report_after;
    if let Some(limit) = report_after.filter(|&limit| !wait.has_reported && now - wait.since >= limit) {
        let Statement { text, remark, .. } = statement::of_this_thread(engine, "in");
        let remark = if remark.is_empty() { remark } else { format!("\n      It {remark}.") };
        report::warn(&format!("{} has waited for {limit:?} {text}.{remark}", report::whereabouts()));
        wait.has_reported = true;
    }
    let mut state = STATE.lock();
    // Another thread may have opened a hearing since this one has looked.
    let may_prove = state.detects && table.hearing().is_none();
    if may_prove && table.last_choice().0 == state.obeyed && state.note_look(is_first) {
        let hearing = table.open_hearing();
        drop(state);
        hold_hearing(&table, hearing, engine);
    }
}

/// Called now and then from a program's loop of tests that fail.
#[cold]
pub(crate) fn while_polling(engine: usize) {
    answer_launcher(engine, "polling with");
}

/// Ends the job with a report, unless the checker has something to release.
fn hold_hearing(table: &WaitTable, hearing: Hearing, engine: usize) {
    let began = Instant::now();
    speak_in(hearing, engine);
    while {
        std::thread::sleep(PAUSE);
        began.elapsed() < HEARING && !table.has_heard_all(hearing)
    } {}
    let report = mpi_roster::report(&table.statements(hearing), true);
    match table.best_offer(hearing) {
        Remedy::Nothing => waits::end_job(&report),
        remedy => table.close_hearing(hearing, remedy, &report),
    }
    STATE.lock().obey(table);
}
