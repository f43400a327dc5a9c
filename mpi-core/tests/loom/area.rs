//! Rounds in an area.

#[path = "../../chapters/src/collective/area.rs"]
mod product;

use loom::thread;
use product::{Area, Call, Round};

use crate::host::Host;
use crate::shadow::Payload;
use crate::{check, retry};

const LEN: usize = size_of::<Payload>();

fn part(round: Round<'_>, member: usize) -> &'static Payload {
    // SAFETY: the part lies in the segment, and has the size of a payload.
    unsafe { Payload::at(round.part(member).address().unwrap()) }
}

/// Every member's hold on an area.
fn join(host: &'static Host, number: usize, members: usize) -> Vec<Area> {
    (0..members).map(|rank| Area::join(host, number, (0..members).collect(), rank).unwrap()).collect()
}

fn host() -> &'static Host {
    loom::lazy_static! {
        static ref HOST: Host = Host { crowded: true, ..Host::new(0) };
    }
    &HOST
}

/// Runs each member but the first on a new thread, and gives those once the first is through.
fn start(areas: Vec<Area>, work: impl Fn(Area, usize) + Copy + 'static) -> Vec<thread::JoinHandle<()>> {
    let mut members = areas.into_iter().zip(0..);
    let (first, _) = members.next().unwrap();
    let others = members.map(|(area, member)| thread::spawn(move || work(area, member))).collect();
    work(first, 0);
    others
}

fn finish(threads: Vec<thread::JoinHandle<()>>) {
    threads.into_iter().for_each(|thread| thread.join().unwrap());
}

fn sum(round: Round<'_>, members: usize) -> u32 {
    (0..members).map(|member| part(round, member).read()).sum()
}

/// Arrives for an all-reduce, as `collective/crowded.rs` does.
fn contribute(area: &Area, member: usize, members: usize) -> Round<'_> {
    let round = area.begin(Call::Allreduce, LEN);
    part(round, member).write(round.number() << member);
    round.arrive(|_| part(round, members - 1).write(sum(round, members)));
    round
}

fn add_up(area: &Area, member: usize, members: usize) {
    let round = contribute(area, member, members);
    assert!(retry(|| round.outcome()));
    assert_eq!(part(round, members - 1).read(), round.number() * ((1 << members) - 1));
}

/// The third round writes where the first was read.
#[test]
fn two_members_get_the_result_of_each_round() {
    check(move || {
        let work = |area, member| (0..3).for_each(|_| add_up(&area, member, 2));
        finish(start(join(host(), 0, 2), work));
    });
}

/// Only one waits, since loom lets two threads that spin starve a third.
#[test]
fn a_member_gets_the_result_of_three() {
    check(move || {
        let work = |area, member| match member {
            0 => add_up(&area, member, 3),
            _ => _ = contribute(&area, member, 3),
        };
        finish(start(join(host(), 0, 3), work));
    });
}

#[test]
fn both_members_learn_of_a_mismatch() {
    check(move || {
        let work = |area: Area, member: usize| {
            let round = area.begin([Call::Allreduce, Call::Allgather][member], LEN);
            round.arrive(|_| {});
            assert!(!retry(|| round.outcome()));
        };
        finish(start(join(host(), 0, 2), work));
    });
}

#[test]
fn an_area_is_clean_and_unread_when_it_is_taken_again() {
    check(move || {
        let host = host();
        let number = Area::take(host).unwrap();
        let others = start(join(host, number, 2), |area, member| add_up(&area, member, 2));
        // Any other area has never been used.
        if Area::take(host) == Some(number) {
            let areas = join(host, number, 2);
            let rounds: Vec<_> = areas.iter().map(|area| area.begin(Call::Allreduce, LEN)).collect();
            for (member, &round) in rounds.iter().enumerate() {
                assert_eq!(rounds[0].outcome(), None);
                part(round, member).write(0);
                round.arrive(|_| {});
            }
            assert!(rounds.iter().all(|round| round.outcome() == Some(true)));
            finish(others);
        } else {
            finish(others);
            assert_eq!(Area::take(host), Some(number));
        }
    });
}
