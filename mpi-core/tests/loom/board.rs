//! Turns on a board of two members.

#[path = "../../chapters/src/collective/board/mod.rs"]
#[allow(unused_imports, reason = "the library uses more of it than the models do")]
mod product;

use loom::thread;
use product::{Board, Call, Turn};

use crate::host::Host;
use crate::shadow::Payload;
use crate::{check, retry};

const LEN: usize = size_of::<Payload>();
const BOTH: [usize; 2] = [0, 1];

fn host() -> &'static Host {
    loom::lazy_static! {
        static ref HOST: Host = Host::new(0);
    }
    &HOST
}

fn join(numbers: &[u8]) -> [Board; 2] {
    BOTH.map(|rank| Board::join(host(), &BOTH, numbers, rank))
}

fn payload(turn: &Turn<'_>, member: usize, step: usize, len: usize) -> &'static Payload {
    // SAFETY: the part lies in the segment, and has at least the size of a payload.
    unsafe { Payload::at(turn.posts(step).part(member, len).address()) }
}

fn post(turn: &Turn<'_>, member: usize, step: usize, value: u32) {
    post_of_length(turn, member, step, value, LEN);
}

fn post_of_length(turn: &Turn<'_>, member: usize, step: usize, value: u32, len: usize) {
    retry(|| turn.lagging(step, len, false).is_none().then_some(()));
    payload(turn, member, step, len).write(value);
    turn.publish(step, [len; 2], (0..2).into());
}

fn read(turn: &Turn<'_>, writer: usize, step: usize) -> Option<u32> {
    retry(|| turn.posts(step).absent(std::iter::once(writer), true).is_none().then_some(()));
    turn.posts(step).total(writer).ok().map(|len| payload(turn, writer, step, len).read())
}

fn on_both([first, second]: [Board; 2], work: impl Fn(Board, usize) + Copy + 'static) {
    let other = thread::spawn(move || work(second, 1));
    work(first, 0);
    other.join().unwrap();
}

/// Step 32 has the head of step 0, and step 8 has its body.
#[test]
fn a_slot_is_written_again_only_after_its_reader_has_gone_on() {
    for (later, len) in [(32, LEN), (8, 1000)] {
        check(move || {
            on_both(join(&[0, 0]), move |board, rank| {
                let turn = board.begin(Call::Broadcast, 0).unwrap();
                for step in [0, later] {
                    turn.advance(step);
                    match rank {
                        0 => post_of_length(&turn, 0, step, 1 + step as u32, len),
                        _ => assert_eq!(read(&turn, 0, step), Some(1 + step as u32)),
                    }
                }
            });
        });
    }
}

/// Step 21 of the second turn has the head of the first turn's post.
#[test]
fn a_post_shows_that_its_writer_is_through_with_earlier_turns() {
    check(|| {
        on_both(join(&[0, 0]), |board, rank| {
            for root in BOTH {
                let turn = board.begin(Call::Broadcast, root).unwrap();
                if rank == root {
                    post(&turn, root, 0, 1);
                    continue;
                }
                assert_eq!(read(&turn, root, 0), Some(1));
                turn.note_present(root);
                if rank == 0 {
                    assert_eq!(turn.lagging(21, LEN, false), None);
                    post(&turn, 0, 21, 2);
                }
            }
        });
    });
}

/// The writer never looks at how far the other has come: the post of step 1 tells it.
#[test]
fn a_post_shows_that_its_writer_is_through_with_earlier_steps() {
    check(|| {
        on_both(join(&[0, 0]), |board, rank| {
            let turn = board.begin(Call::Allreduce, 0).unwrap();
            if rank == 0 {
                post(&turn, 0, 0, 1);
                assert_eq!(read(&turn, 1, 1), Some(2));
                turn.note_all_at(1);
                post(&turn, 0, 32, 3);
            } else {
                assert_eq!(read(&turn, 0, 0), Some(1));
                post(&turn, 1, 1, 2);
            }
        });
    });
}

#[test]
fn a_reader_fails_if_the_writer_has_gone_on_without_posting() {
    check(|| {
        on_both(join(&[0, 0]), |board, rank| {
            let turn = board.begin(Call::Broadcast, 0).unwrap();
            assert!(rank == 0 || read(&turn, 0, 0).is_none());
        });
    });
}

#[test]
fn a_panel_is_clean_and_unread_when_it_is_taken_again() {
    check(|| {
        let numbers = Board::take(host(), &BOTH).unwrap();
        let [root, reader] = join(&numbers);
        let reader = thread::spawn(move || assert_eq!(read(&reader.begin(Call::Broadcast, 0).unwrap(), 0, 0), Some(1)));
        post(&root.begin(Call::Broadcast, 0).unwrap(), 0, 0, 1);
        drop(root);
        // Any other panel has never been used.
        if Board::take(host(), &BOTH).is_some_and(|next| next == numbers) {
            let boards = join(&numbers);
            let turns = boards.each_ref().map(|board| board.begin(Call::Broadcast, 0).unwrap());
            assert_eq!(turns[1].posts(0).absent(std::iter::once(0), true), Some(0));
            post(&turns[0], 0, 0, 2);
        }
        reader.join().unwrap();
    });
}

/// In the third turn each writes where it has written in the first, and the other has read.
#[test]
fn two_members_that_swap_never_wait_for_a_slot() {
    check(|| {
        on_both(join(&[0, 0]).map(Board::swapping), |board, rank| {
            for value in 1..=3 {
                let turn = board.begin(Call::Allreduce, 0).unwrap();
                assert_eq!(turn.lagging(0, LEN, false), None);
                post(&turn, rank, 0, value);
                assert_eq!(read(&turn, 1 - rank, 0), Some(value));
            }
        });
    });
}
