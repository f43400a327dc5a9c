//! Members in one thread, whose letters come in an order that a seed decides, and of which some die on the way.

use std::collections::BTreeSet;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::consensus::{Ballot, Consensus, FAN_IN, Note, Sum};
use super::flood::{FEW, Flood};

/// One member's side of an algorithm.
trait Member {
    type Letter;
    /// Makes the program's next call, if that is due.
    fn call(&mut self) -> bool;
    fn read(&mut self, sender: u32, letter: Self::Letter);
    fn mourn(&mut self, dead: u32);
    fn take_letters(&mut self) -> Vec<(u32, Self::Letter)>;
}

enum Event<L> {
    Call,
    Letter(u32, L),
    Death(u32),
}

/// A member, and how many steps it lives for. Each event is a step, and so is each letter that it sends.
type Death = (u32, usize);

/// Runs until nothing is left to happen. Gives each member's steps, and who has died.
fn simulate<M: Member>(members: &mut [M], seed: u64, deaths: &[Death]) -> (Vec<usize>, BTreeSet<u32>) {
    let mut random = TestRng::from_seed(
        RngAlgorithm::XorShift,
        &[(seed + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).to_le_bytes(); 2].concat(),
    );
    let size = members.len() as u32;
    let mut events: Vec<_> = (0..size).map(|member| (member, Event::Call)).collect();
    let (mut steps, mut dead) = (vec![0; members.len()], BTreeSet::new());
    while !events.is_empty() {
        let (own, event) = events.swap_remove(random.random_range(0..events.len()));
        let (member, taken) = (&mut members[own as usize], &mut steps[own as usize]);
        let mut lives_on = || {
            *taken += 1;
            !deaths.iter().any(|&(doomed, last)| doomed == own && *taken > last)
        };
        if dead.contains(&own) {
            continue;
        }
        let mut lives = lives_on();
        if lives {
            let is_idle = match event {
                Event::Call => !member.call(),
                Event::Letter(sender, letter) => {
                    member.read(sender, letter);
                    false
                }
                Event::Death(other) => {
                    member.mourn(other);
                    false
                }
            };
            events.extend((!is_idle).then_some((own, Event::Call)));
            for (receiver, letter) in member.take_letters() {
                lives = lives && lives_on();
                events.extend(lives.then_some((receiver, Event::Letter(own, letter))));
            }
        }
        if !lives {
            dead.insert(own);
            // Some of what it has sent is lost. The rest may come after the news of its death.
            events.retain(|(_, event)| !matches!(event, Event::Letter(from, _) if *from == own) || random.random());
            events.extend((0..size).map(|member| (member, Event::Death(own))));
        }
    }
    (steps, dead)
}

/// Calls `trial` with a death at each step of some members, alone and then with one at each step of each other.
fn for_each_death(members: &[u32], seconds: &[u32], mut trial: impl FnMut(u64, &[Death]) -> Vec<usize>) {
    let (steps, mut seed) = (trial(0, &[]), 0);
    for first in members.iter().flat_map(|&member| (0..=steps[member as usize]).map(move |step| (member, step))) {
        seed += 1;
        let steps = trial(seed, &[first]);
        for &other in seconds.iter().filter(|&&other| other != first.0) {
            for step in 0..=steps[other as usize] {
                // With the same seed, all goes as before until that step.
                trial(seed, &[first, (other, step)]);
            }
        }
    }
}

/// It agrees, shrinks, and agrees again. A shrink is two decisions, which are proposed at once.
struct Voter {
    own: u32,
    consensus: Consensus,
    known: Vec<u32>,
    proposed: usize,
    decisions: Vec<Sum>,
}

const DECISIONS: usize = 4;

impl Member for Voter {
    type Letter = Note;

    fn call(&mut self) -> bool {
        while let Some(decision) = self.consensus.take() {
            assert!(decision.absent.iter().all(|dead| self.known.contains(dead)));
            self.decisions.push(decision);
        }
        let is_due = self.proposed < DECISIONS && (self.decisions.len() == self.proposed || self.proposed == 2);
        if is_due {
            let ids = vec![(self.own, [self.own, self.proposed as u32])];
            let ballot = Ballot { flags: [!(1 << (self.own % 32)), u32::MAX], is_acknowledged: true, ids };
            // Only the last agreement has acknowledged anything.
            self.consensus.propose(ballot, if self.proposed == 3 { self.known.clone() } else { Vec::new() });
            self.proposed += 1;
        }
        is_due
    }

    fn read(&mut self, sender: u32, note: Note) {
        self.consensus.hear(sender, note);
    }

    fn mourn(&mut self, dead: u32) {
        self.known.push(dead);
        self.consensus.leave_out(&self.known);
    }

    fn take_letters(&mut self) -> Vec<(u32, Note)> {
        std::mem::take(&mut self.consensus.outbox)
    }
}

/// All survivors have taken all decisions, and the same. Each counts just the members that it does not name as absent.
fn decide(size: u32, seed: u64, deaths: &[Death]) -> Vec<usize> {
    let voter =
        |own| Voter { own, consensus: Consensus::new(own, size), known: vec![], proposed: 0, decisions: vec![] };
    let mut voters: Vec<_> = (0..size).map(voter).collect();
    let (steps, dead) = simulate(&mut voters, seed, deaths);
    voters.retain(|voter| !dead.contains(&voter.own));
    let Some(Voter { decisions, .. }) = voters.first() else { return steps };
    let case = format!("{size} members, seed {seed}, {deaths:?}");
    assert_eq!(decisions.len(), DECISIONS, "{case}");
    voters.iter().for_each(|voter| assert_eq!(&voter.decisions, decisions, "{case}"));
    for (number, Sum { absent, ballot }) in (0..).zip(decisions) {
        let present = (0..size).filter(|member| !absent.contains(member));
        let mut ids = ballot.ids.clone();
        ids.sort_unstable();
        assert!(absent.iter().all(|member| dead.contains(member)), "{case}");
        assert!(ids.into_iter().eq(present.clone().map(|member| (member, [member, number]))), "{case}");
        assert_eq!(ballot.flags[0], present.fold(u32::MAX, |flags, member| flags & !(1 << (member % 32))), "{case}");
        assert!(number == 3 || ballot.is_acknowledged == absent.is_empty(), "{case}");
    }
    steps
}

#[test]
fn the_survivors_of_two_deaths_at_any_steps_agree_and_shrink_alike() {
    for size in 1..=5 {
        let all: Vec<_> = (0..size).collect();
        for_each_death(&all, &all, |seed, deaths| decide(size, seed, deaths));
    }
}

#[test]
fn so_do_those_in_a_deeper_tree() {
    let size = FAN_IN as u32 + 4;
    for_each_death(&[0, 1, 2, size - 1], &[0, 1], |seed, deaths| decide(size, seed, deaths));
    let size = (FAN_IN * FAN_IN + 2 * FAN_IN) as u32;
    for_each_death(&[0, 1, FAN_IN as u32 + 1], &[], |seed, deaths| decide(size, seed, deaths));
}

#[test]
fn so_do_those_of_many_deaths() {
    for seed in 0..2000 {
        let size = 3 + seed as u32 % 14;
        let deaths = (0..size - 1).map(|member| (member, (seed as usize / 14 + 1) * (member as usize * 7 + 3) % 83));
        decide(size, seed, &deaths.collect::<Vec<_>>());
    }
}

struct Crier {
    flood: Flood,
    /// Its number, until it has revoked.
    revokes: Option<u32>,
    knows: bool,
}

impl Member for Crier {
    type Letter = ();

    fn call(&mut self) -> bool {
        self.revokes.take().map(|own| self.read(own, ())).is_some()
    }

    fn read(&mut self, sender: u32, (): ()) {
        self.knows |= self.flood.hear(sender);
    }

    fn mourn(&mut self, dead: u32) {
        self.flood.pass_over(dead);
    }

    fn take_letters(&mut self) -> Vec<(u32, ())> {
        self.flood.outbox.drain(..).map(|member| (member, ())).collect()
    }
}

/// Member 0 revokes. All survivors hear of it, or none if it has died too soon.
fn revoke(size: u32, seed: u64, deaths: &[Death]) -> Vec<usize> {
    let crier = |own| Crier { flood: Flood::new(own, size), revokes: (own == 0).then_some(0), knows: false };
    let mut criers: Vec<_> = (0..size).map(crier).collect();
    let (steps, dead) = simulate(&mut criers, seed, deaths);
    let knowledge: BTreeSet<_> =
        (0..size).filter(|it| !dead.contains(it)).map(|it| criers[it as usize].knows).collect();
    assert!(knowledge.len() <= 1 && (dead.contains(&0) || knowledge.contains(&true)), "{size}, {seed}, {deaths:?}");
    steps
}

#[test]
fn a_revocation_reaches_all_survivors_or_none() {
    for size in 1..=7 {
        let all: Vec<_> = (0..size).collect();
        for_each_death(&all, &all, |seed, deaths| revoke(size, seed, deaths));
    }
    for_each_death(&[0, 1], &[], |seed, deaths| revoke(FEW + 6, seed, deaths));
}

#[test]
fn it_gets_past_the_death_of_all_whom_the_first_tells() {
    let size = 2 * FEW;
    let neighbors = (0..size.ilog2()).flat_map(|bit| [1 << bit, size - (1 << bit)]);
    let deaths: Vec<_> = neighbors.map(|member| (member, 0)).collect();
    (0..5).for_each(|seed| drop(revoke(size, seed, &deaths)));
}
