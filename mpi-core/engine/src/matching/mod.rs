//! Pairs messages with receives, in the order that the standard requires.
//!
//! A message finds its receive in constant time, and a receive its message, with wildcards or without.

mod queues;
#[cfg(test)]
mod tests;
mod unexpected;

use queues::{Index, Queues};
pub(crate) use unexpected::Recallable;
use unexpected::Unexpected;

/// `MPI_ANY_SOURCE`.
pub const ANY_SOURCE: i32 = -1;
/// `MPI_ANY_TAG`.
pub const ANY_TAG: i32 = -2;
/// The bits of a packet's header that its kind and its envelope leave.
pub const CHECKSUM_BITS: u32 = 29;

/// What a message is matched by. That of a receive may hold wildcards.
#[derive(Clone, Copy, Debug, Default, Eq)]
pub struct Envelope {
    /// A small number that the receiver chose.
    pub context: u32,
    /// The sender's rank in the communicator.
    pub source: i32,
    /// The tag.
    pub tag: i32,
    /// What the sender says of the data, for the receiver to compare; zero for nothing. It has [`CHECKSUM_BITS`], and
    /// takes no part in matching.
    pub checksum: u32,
}

impl PartialEq for Envelope {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        (self.context, self.source, self.tag) == (other.context, other.source, other.tag)
    }
}

impl Envelope {
    /// One with no checksum.
    #[inline(always)]
    pub const fn new(context: u32, source: i32, tag: i32) -> Self {
        Self { context, source, tag, checksum: 0 }
    }

    #[inline]
    fn is_wild(self) -> bool {
        self.source | self.tag < 0
    }

    #[inline]
    pub(crate) fn accepts(self, message: Self) -> bool {
        self.context == message.context
            && (self.source == message.source || self.source == ANY_SOURCE)
            && (self.tag == message.tag || self.tag == ANY_TAG)
    }
}

#[derive(Clone, Copy, Default)]
struct Context {
    posted: u32,
    posted_wild: u32,
}

/// Where a posted receive is kept, until it is matched or withdrawn.
#[derive(Clone, Copy)]
pub struct Posting(Index);

/// The receives `R` that wait for a message, and the messages `M` that wait for a receive.
pub(crate) struct Matcher<R, M> {
    /// Each with its posting number.
    posted: Queues<(u64, R)>,
    postings: u64,
    withdrawals: u64,
    unexpected: Unexpected<M>,
    contexts: Vec<Context>,
}

impl<R, M> Default for Matcher<R, M> {
    fn default() -> Self {
        let (posted, postings, withdrawals, unexpected, contexts) = Default::default();
        Self { posted, postings, withdrawals, unexpected, contexts }
    }
}

#[inline(always)]
fn entry(contexts: &mut Vec<Context>, context: u32) -> &mut Context {
    if contexts.len() <= context as usize {
        contexts.resize(context as usize + 1, Context::default());
    }
    &mut contexts[context as usize]
}

impl<R, M: Recallable> Matcher<R, M> {
    #[inline(always)]
    fn context(&self, context: u32) -> Context {
        self.contexts.get(context as usize).copied().unwrap_or_default()
    }

    #[inline]
    pub fn has_posted(&self, context: u32) -> bool {
        self.context(context).posted > 0
    }

    /// The messages that wait in a context, oldest first.
    pub fn messages_in(&self, context: u32) -> impl Iterator<Item = Envelope> {
        self.unexpected.envelopes_in(context)
    }

    #[inline]
    pub fn has_receives(&self) -> bool {
        self.postings != self.withdrawals
    }

    pub fn has_messages(&self) -> bool {
        self.unexpected.len() > 0
    }

    /// How many receives wait, and how many messages.
    pub fn lengths(&self) -> (usize, usize) {
        ((self.postings - self.withdrawals) as usize, self.unexpected.len())
    }

    pub fn receive(&self, posting: Posting) -> &R {
        let (_, (_, receive)) = self.posted.get(posting.0);
        receive
    }

    pub fn pattern(&self, posting: Posting) -> Envelope {
        self.posted.get(posting.0).0
    }

    /// The messages that wait, in no order.
    pub fn messages(&self) -> impl Iterator<Item = Envelope> {
        self.unexpected.envelopes()
    }

    /// Queues a receive for which there is no message.
    #[inline(always)]
    pub fn post(&mut self, pattern: Envelope, receive: impl FnOnce() -> R) -> Posting {
        let context = entry(&mut self.contexts, pattern.context);
        context.posted += 1;
        context.posted_wild += u32::from(pattern.is_wild());
        self.postings += 1;
        Posting(self.posted.push(
            pattern,
            #[inline(always)]
            || (self.postings, receive()),
        ))
    }

    /// Whether no message waits in a context, and no table has to grow for a receive there.
    #[inline(always)]
    pub fn can_post_fast(&self, context: u32) -> bool {
        (context as usize) < self.contexts.len() && !self.unexpected.any_in(context) && self.posted.has_room()
    }

    /// Withdraws the receive for a message, if no wildcard competes for it and `accept` makes something of the receive.
    /// That is then forgotten, not dropped.
    #[inline(always)]
    pub fn withdraw_for<T>(&mut self, message: Envelope, accept: impl FnOnce(&R) -> Option<T>) -> Option<T> {
        let context = self.contexts.get_mut(message.context as usize).filter(|context| context.posted_wild == 0)?;
        let accepted = self.posted.forget_first(
            message,
            #[inline(always)]
            |(_, receive)| accept(receive),
        )?;
        context.posted -= 1;
        self.withdrawals += 1;
        Some(accepted)
    }

    #[inline(always)]
    pub fn withdraw(&mut self, posting: Posting) -> R {
        let (pattern, (_, receive)) = self.posted.remove(posting.0);
        let context = &mut self.contexts[pattern.context as usize];
        context.posted -= 1;
        self.withdrawals += 1;
        context.posted_wild -= u32::from(pattern.is_wild());
        receive
    }

    /// The oldest receive that accepts a message.
    #[inline(always)]
    pub fn find_receive(&self, message: Envelope) -> Option<Posting> {
        let exact = self.posted.first(message, |_| true);
        if self.context(message.context).posted_wild == 0 { exact } else { self.oldest(exact, message) }.map(Posting)
    }

    fn oldest(&self, exact: Option<Index>, message: Envelope) -> Option<Index> {
        [(ANY_SOURCE, message.tag), (message.source, ANY_TAG), (ANY_SOURCE, ANY_TAG)]
            .into_iter()
            .filter_map(|(source, tag)| self.posted.first(Envelope { source, tag, ..message }, |_| true))
            .chain(exact)
            .min_by_key(|&index| self.posted.get(index).1.0)
    }

    /// Queues a message for which there is no receive.
    #[inline]
    pub fn keep(&mut self, envelope: Envelope, message: M) {
        self.unexpected.push(envelope, message);
    }

    /// The oldest message that a pattern accepts.
    #[inline(always)]
    pub fn peek_message(&mut self, pattern: Envelope) -> Option<(Envelope, &M)> {
        self.unexpected.find(pattern).map(|index| self.unexpected.get(index))
    }

    /// Removes the oldest message that a pattern accepts.
    #[inline(always)]
    pub fn take_message(&mut self, pattern: Envelope) -> Option<(Envelope, M)> {
        self.unexpected.find(pattern).map(|index| self.unexpected.remove(index))
    }

    /// The same, if that message is `wanted`.
    #[inline(always)]
    pub fn take_message_if(&mut self, pattern: Envelope, wanted: impl FnOnce(&M) -> bool) -> Option<(Envelope, M)> {
        let index = self.unexpected.find(pattern).filter(|&index| wanted(self.unexpected.get(index).1))?;
        Some(self.unexpected.remove(index))
    }

    /// Removes one particular message.
    pub fn recall_message(&mut self, envelope: Envelope, serial: i32, wanted: impl Fn(&M) -> bool) -> Option<M> {
        self.unexpected.find_serial(envelope, serial, wanted).map(|index| self.unexpected.remove(index).1)
    }
}
