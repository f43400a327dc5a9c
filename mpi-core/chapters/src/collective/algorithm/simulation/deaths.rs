//! Kills each rank at each step of each collective. The others all return, and those that succeed have the right data.

use std::cell::RefCell;
use std::future::pending;

use super::call::{Call, KINDS};
use super::{Member, on_a_board, one_group, two_groups};
use crate::collective::algorithm::levels::Levels;
use crate::collective::team::Team;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Messages,
    Board,
    /// Two ranks on each host.
    Levels,
    TwoGroups,
}

/// A rank, and how many steps it lives for.
type Death = (usize, usize);

/// What a rank has got from each call that succeeded, and the steps that it took for the first.
type Life = (Vec<Vec<u8>>, usize);

/// Makes a call twice, so that ranks that are through with the first meet those that are not.
async fn live(way: Way, call: Call, deaths: &[Death], across: &Member<'_>, within: &Member<'_>) -> Life {
    let (rank, size, mut life) = (within.rank(), within.size(), Life::default());
    deaths.iter().filter(|&&(id, _)| id == within.id.0).for_each(|&(_, steps)| within.die_after(steps));
    while life.0.len() < 2 && within.check().is_ok() {
        let (collective, result) = call.on(rank, size);
        let ended = match way {
            Way::Messages | Way::Board => collective.among(within).await,
            Way::Levels => {
                collective.by_levels(within, &Levels::new(rank, (0..size as u32).map(|it| it / 2)).unwrap()).await
            }
            Way::TwoGroups => collective.between(across, within).await,
        };
        if within.fate().is_dead() {
            pending::<()>().await;
        }
        match ended.err().into_iter().chain(across.take_failure()).chain(within.take_failure()).last() {
            Some(error) => assert!(error.is_fault() && within.check().is_err(), "{error}"),
            None => life.0.push(result.to_vec().unwrap()),
        }
        life.1 = if life.1 == 0 { within.fate().steps } else { life.1 };
    }
    life
}

fn lives(way: Way, call: Call, size: usize, seed: u64, deaths: &[Death]) -> Vec<Life> {
    let all = RefCell::new(vec![Life::default(); if way == Way::TwoGroups { 2 * size } else { size }]);
    let program = async |across: &Member<'_>, within: &Member<'_>| {
        let life = live(way, call, deaths, across, within).await;
        all.borrow_mut()[within.id.0] = life;
    };
    match way {
        Way::Messages | Way::Levels => one_group(size, seed, async |team| program(team, team).await),
        Way::Board => on_a_board(size, seed, async |team| program(team, team).await),
        Way::TwoGroups => two_groups([size; 2], seed, async |_, across, within| program(across, within).await),
    };
    all.into_inner()
}

/// Each of the `shapes` is a number of ranks, and one of doubles. Of many ranks, only the first few die.
fn kill_at_each_step(way: Way, kinds: impl IntoIterator<Item = usize>, shapes: &[(usize, usize)]) {
    let (mut seed, mut failures) = (0, 0);
    for (kind, &(size, count)) in kinds.into_iter().flat_map(|kind| shapes.iter().map(move |shape| (kind, shape))) {
        let call = Call { kind, count, root: 1, even: true, in_place: false };
        let whole = lives(way, call, size, seed, &[]);
        let steps = whole.iter().enumerate().take(if size > 9 { 2 } else { usize::MAX });
        for first in steps.flat_map(|(id, life)| (0..=life.1).map(move |step| (id, step))) {
            seed += 1;
            let second = ((first.0 + 1 + seed as usize % (size - 1)) % size, seed as usize % 7);
            let deaths = &[first, second][..1 + usize::from(seed % 3 == 0)];
            for (life, expected) in lives(way, call, size, seed, deaths).iter().zip(&whole) {
                assert!(expected.0.starts_with(&life.0), "{call:?} on {size} ranks, seed {seed}, {deaths:?}");
                failures += 2 - life.0.len();
            }
        }
    }
    assert!(failures as u64 > seed);
}

#[test]
fn by_messages() {
    kill_at_each_step(Way::Messages, 0..KINDS, &[(2, 1), (3, 1), (6, 1), (33, 1), (5, 2100)]);
    kill_at_each_step(Way::Messages, [1, 6], &[(9, 37_000)]);
}

#[test]
fn on_boards() {
    kill_at_each_step(Way::Board, 0..KINDS, &[(2, 1), (5, 1), (20, 1), (3, 9000)]);
}

#[test]
fn in_two_levels() {
    kill_at_each_step(Way::Levels, [0, 1, 4, 6, 7], &[(5, 1), (6, 2100)]);
}

#[test]
fn between_two_groups() {
    kill_at_each_step(Way::TwoGroups, [0, 4, 5, 7, 11], &[(2, 1), (3, 2100)]);
}
