//! The races of a rendezvous between rank 0, which sends, and rank 1.

#[path = "../../engine/src/protocol/claim.rs"]
mod product;

use loom::sync::Arc;
use loom::thread;
use product::{Claims, Stage};

use crate::check;
use crate::job::Job;
use crate::shadow::Payload;

const SENDER: u32 = 0;

fn sides() -> (Claims, Claims) {
    (Claims::new(Job::of(SENDER), 0), Claims::new(Job::of(1), 0))
}

#[test]
fn either_the_match_or_the_cancel_wins() {
    check(|| {
        let (mut sender, receiver) = sides();
        let ticket = sender.issue();
        let matcher = thread::spawn(move || receiver.close(SENDER, ticket, Stage::Matched));
        let is_cancelled = sender.close(SENDER, ticket, Stage::Void);
        assert_ne!(matcher.join().unwrap(), is_cancelled);
        assert!(!sender.is_open(SENDER, ticket));
    });
}

#[test]
fn a_late_match_does_not_take_the_next_send_that_has_the_word() {
    check(|| {
        let (mut sender, receiver) = sides();
        let first = sender.issue();
        let matcher = thread::spawn(move || receiver.close(SENDER, first, Stage::Matched));
        let is_cancelled = sender.close(SENDER, first, Stage::Void);
        sender.retire(first);
        let second = sender.issue();
        assert_ne!(matcher.join().unwrap(), is_cancelled);
        assert!(sender.is_open(SENDER, second));
    });
}

/// Moves one piece and pauses, unless the other side is moving data. True if it has.
fn move_piece(claims: &Claims, ticket: Option<product::Ticket>, moved: &Payload) -> bool {
    let has_turn = claims.begin_move(SENDER, ticket);
    if has_turn {
        moved.write(moved.read() + 1);
        claims.pause(SENDER, ticket);
    }
    has_turn
}

#[test]
fn one_side_moves_data_at_a_time_and_sees_what_the_other_has_moved() {
    check(|| {
        let (mut sender, receiver) = sides();
        let ticket = sender.issue();
        assert!(receiver.close(SENDER, ticket, Stage::Matched));
        let moved = Arc::new(Payload::default());
        let shared = moved.clone();
        let fetcher = thread::spawn(move || move_piece(&receiver, ticket, &shared));
        let sent = (0..2).filter(|_| move_piece(&sender, ticket, &moved)).count() as u32;
        let fetched = u32::from(fetcher.join().unwrap());
        assert_eq!(moved.read(), sent + fetched);
        assert!(sent + fetched > 0);
    });
}
