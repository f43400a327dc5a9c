//! The turns of two members that both post once in each turn, and read each other's post.
//!
//! The lines of a slot cross between the cores twice: the writer takes them back, and the reader fetches them. These two
//! have one slot each, and *swap* them from turn to turn. The reader takes the lines for writing and posts in them next, so they
//! cross once. Nobody waits for a slot: a member that has posted is through with the turn before.
//!
//! ```text
//! turn                    1        2        3
//! in rank 0's panel    1 -> 0   0 -> 1   1 -> 0
//! in rank 1's panel    0 -> 1   1 -> 0   0 -> 1
//! ```

use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use mpi_memory::prefetch_for_write;

use super::panel::Head;
use super::{Part, Posts, Turn};

/// The post that a member waits for once it has made its own.
#[derive(Clone, Copy)]
pub(crate) struct Answer<'a> {
    head: &'a Head,
    stamp_and_label: [u64; 2],
    part: Part<'a>,
}

impl<'a> Turn<'a> {
    /// Posts some data on a board that swaps, in few instructions. It expects `room` bytes of the other member.
    #[inline(always)]
    pub fn swap(&self, data: Part<'_>, room: usize) -> Answer<'a> {
        let (posts, len) = (self.posts(0), data.len());
        let (other, stamp_and_label) = (1 - posts.rank, [posts.position, posts.label_of(room)]);
        data.copy_to(posts.part(posts.rank, len));
        posts.stamp_own(len);
        self.board.wake(std::iter::once(&self.board.members[other]));
        Answer { head: posts.head(other), stamp_and_label, part: posts.part(other, room) }
    }

    /// Takes that post and the turn back. The other member must not begin the turn before it has heard from this one again.
    pub fn withdraw(self) {
        let turn = ManuallyDrop::new(self);
        turn.posts(0).head(turn.board.rank).stamp.store(0, Relaxed);
        turn.board.turns.store(turn.number - 1, Relaxed);
    }
}

impl<'a> Answer<'a> {
    #[inline(always)]
    fn take_head(self) {
        prefetch_for_write(std::ptr::from_ref(self.head).cast());
        if (Posts::LONGEST_BESIDE_STAMP + 1..=Posts::LONGEST_IN_HEAD).contains(&self.part.len()) {
            prefetch_for_write(self.part.address().wrapping_add(Posts::LONGEST_BESIDE_STAMP));
        }
    }

    /// Whether a look straight after the own post is apt to take the line before the other has written it, which costs two
    /// crossings. A barrier has no work in between, and a body is long in the writing.
    #[inline(always)]
    pub fn is_looked_for_too_soon(self) -> bool {
        !(1..=Posts::LONGEST_IN_HEAD).contains(&self.part.len())
    }

    /// Whether it has come, for the same call and with the length that is expected.
    #[inline(always)]
    pub fn has_come(self) -> bool {
        self.take_head();
        [self.head.stamp.load(Acquire), self.head.label.load(Relaxed)] == self.stamp_and_label
    }

    /// Its data, once it has.
    #[inline(always)]
    pub fn take(self) -> Part<'a> {
        if self.part.len() > Posts::LONGEST_IN_HEAD {
            self.part.claim();
        }
        self.part
    }
}
