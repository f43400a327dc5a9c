//! The messages that wait for a receive.
//!
//! Each is queued under its envelope, and listed in its context in the order of arrival. A wildcard mostly accepts one
//! of the first in that list. Once a search has had to look further, the context gets *aliases*: each of its messages is
//! also queued under the patterns that accept it, and under its serial. They last until the context is empty.

use super::queues::{Index, Links, Queues};
use super::{ANY_SOURCE, ANY_TAG, Envelope};

/// How many messages a search passes before it asks for aliases.
const MOST_PASSED: usize = 16;

/// A message that its sender may take back.
pub(crate) trait Recallable {
    /// The number by which the sender names it, which is not negative; `None` if it cannot be taken back.
    fn serial(&self) -> Option<i32>;
}

#[derive(Clone, Copy, Default)]
struct Context {
    arrivals: Links,
    has_aliases: bool,
}

pub(super) struct Unexpected<M> {
    messages: Queues<M>,
    count: usize,
    contexts: Vec<Context>,
    /// Each holds the index of a message.
    aliases: Queues<Index>,
    /// By the index of a message in a context with aliases: the indices of those.
    aliases_of: Vec<[Option<Index>; 3]>,
}

impl<M> Default for Unexpected<M> {
    fn default() -> Self {
        let (messages, count, contexts, aliases, aliases_of) = Default::default();
        Self { messages, count, contexts, aliases, aliases_of }
    }
}

impl<M: Recallable> Unexpected<M> {
    pub fn len(&self) -> usize {
        self.count
    }

    /// Their envelopes, in no order.
    pub fn envelopes(&self) -> impl Iterator<Item = Envelope> {
        self.messages.keys()
    }

    /// Those of a context, oldest first.
    pub fn envelopes_in(&self, context: u32) -> impl Iterator<Item = Envelope> {
        let context = self.contexts.get(context as usize).copied().unwrap_or_default();
        self.messages.listed(context.arrivals).map(|index| self.messages.get(index).0)
    }

    #[inline(always)]
    pub fn any_in(&self, context: u32) -> bool {
        self.contexts.get(context as usize).is_some_and(|context| !context.arrivals.is_empty())
    }

    #[inline(always)]
    pub fn get(&self, index: Index) -> (Envelope, &M) {
        self.messages.get(index)
    }

    #[inline]
    pub fn push(&mut self, envelope: Envelope, message: M) {
        if self.contexts.len() <= envelope.context as usize {
            self.contexts.resize(envelope.context as usize + 1, Context::default());
        }
        let (index, context) =
            (self.messages.push(envelope, || message), &mut self.contexts[envelope.context as usize]);
        self.count += 1;
        self.messages.enlist(&mut context.arrivals, index);
        if context.has_aliases {
            self.add_aliases(index);
        }
    }

    pub fn remove(&mut self, index: Index) -> (Envelope, M) {
        let context = &mut self.contexts[self.messages.get(index).0.context as usize];
        self.messages.delist(&mut context.arrivals, index);
        self.count -= 1;
        if context.has_aliases {
            context.has_aliases = !context.arrivals.is_empty();
            for alias in self.aliases_of[index as usize].into_iter().flatten() {
                self.aliases.remove(alias);
            }
        }
        self.messages.remove(index)
    }

    #[inline(never)]
    fn add_aliases(&mut self, index: Index) {
        let (envelope, message) = self.messages.get(index);
        let keys = [
            Some(Envelope { source: ANY_SOURCE, ..envelope }),
            Some(Envelope { tag: ANY_TAG, ..envelope }),
            message.serial().map(|tag| Envelope { tag, ..envelope }),
        ];
        if self.aliases_of.len() <= index as usize {
            self.aliases_of.resize(index as usize + 1, [None; 3]);
        }
        self.aliases_of[index as usize] = keys.map(|key| Some(self.aliases.push(key?, || index)));
    }

    /// The oldest message of a context that is `wanted`. All that are have the same `alias`.
    fn search(&mut self, alias: Envelope, wanted: impl Fn(Envelope, &M) -> bool) -> Option<Index> {
        let context = *self.contexts.get(alias.context as usize)?;
        let is_wanted = |messages: &Queues<M>, index| {
            let (envelope, message) = messages.get(index);
            wanted(envelope, message)
        };
        if !context.has_aliases {
            let mut arrivals = self.messages.listed(context.arrivals);
            let found = arrivals.by_ref().take(MOST_PASSED).find(|&index| is_wanted(&self.messages, index));
            if found.is_some() || arrivals.next().is_none() {
                return found;
            }
            drop(arrivals);
            let all: Vec<_> = self.messages.listed(context.arrivals).collect();
            all.into_iter().for_each(|index| self.add_aliases(index));
            self.contexts[alias.context as usize].has_aliases = true;
        }
        let found = self.aliases.first(alias, |&index| is_wanted(&self.messages, index))?;
        Some(*self.aliases.get(found).1)
    }

    /// The oldest message that a pattern accepts.
    #[inline(always)]
    pub fn find(&mut self, pattern: Envelope) -> Option<Index> {
        if !self.any_in(pattern.context) {
            None
        } else if pattern.is_wild() {
            self.find_wild(pattern)
        } else {
            self.messages.first(pattern, |_| true)
        }
    }

    #[inline(never)]
    fn find_wild(&mut self, pattern: Envelope) -> Option<Index> {
        if (pattern.source, pattern.tag) == (ANY_SOURCE, ANY_TAG) {
            return self.messages.listed(self.contexts[pattern.context as usize].arrivals).next();
        }
        self.search(pattern, |envelope, _| pattern.accepts(envelope))
    }

    /// The message with this envelope and serial that is `wanted`.
    pub fn find_serial(&mut self, envelope: Envelope, serial: i32, wanted: impl Fn(&M) -> bool) -> Option<Index> {
        self.search(Envelope { tag: serial, ..envelope }, |each, message| {
            each == envelope && message.serial() == Some(serial) && wanted(message)
        })
    }
}
