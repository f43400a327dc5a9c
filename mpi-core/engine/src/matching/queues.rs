//! First-in, first-out queues under keys, in one hash table that allocates nothing once it has grown.

use super::Envelope;

pub(super) type Index = u32;
const NONE: Index = Index::MAX;

/// The two ends of a list, or the two neighbours of a node in one.
#[derive(Clone, Copy)]
pub(super) struct Links {
    next: Index,
    previous: Index,
}

impl Default for Links {
    fn default() -> Self {
        Self { next: NONE, previous: NONE }
    }
}

impl Links {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.next == NONE
    }
}

/// A node is always in the list of its bucket, and may be in one that the caller keeps.
const BUCKET: usize = 0;
const CALLERS: usize = 1;

struct Node<T> {
    key: Envelope,
    links: [Links; 2],
    value: Option<T>,
}

struct Nodes<T>(Vec<Node<T>>);

impl<T> Nodes<T> {
    #[inline(always)]
    fn append<const LIST: usize>(&mut self, ends: &mut Links, index: Index) {
        self.0[index as usize].links[LIST] = Links { next: NONE, previous: ends.previous };
        self.neighbour::<LIST>(ends.previous, ends).next = index;
        ends.previous = index;
    }

    #[inline(always)]
    fn unlink<const LIST: usize>(&mut self, ends: &mut Links, index: Index) {
        let Links { next, previous } = self.0[index as usize].links[LIST];
        self.neighbour::<LIST>(previous, ends).next = next;
        self.neighbour::<LIST>(next, ends).previous = previous;
    }

    /// The links of a node. The ends of the list stand in for the nodes before the first and after the last.
    #[inline(always)]
    fn neighbour<'a, const LIST: usize>(&'a mut self, index: Index, ends: &'a mut Links) -> &'a mut Links {
        self.0.get_mut(index as usize).map_or(ends, |node| &mut node.links[LIST])
    }

    #[inline(always)]
    fn find<const LIST: usize>(&self, ends: Links, wanted: impl Fn(Envelope, Option<&T>) -> bool) -> Option<Index> {
        let mut index = ends.next;
        loop {
            let node = self.0.get(index as usize)?;
            if wanted(node.key, node.value.as_ref()) {
                return Some(index);
            }
            index = node.links[LIST].next;
        }
    }
}

pub(super) struct Queues<T> {
    /// At least as many as there are nodes, and a power of two.
    buckets: Vec<Links>,
    nodes: Nodes<T>,
    /// The first unused node; the others follow through their bucket links.
    unused: Index,
}

impl<T> Default for Queues<T> {
    fn default() -> Self {
        Self { buckets: vec![Links::default(); 16], nodes: Nodes(Vec::new()), unused: NONE }
    }
}

impl<T> Queues<T> {
    #[inline(always)]
    fn bucket(&self, key: Envelope) -> usize {
        let mixed = (u64::from(key.context) << 42 ^ u64::from(key.source as u32) << 21 ^ u64::from(key.tag as u32))
            .wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed >> (64 - self.buckets.len().trailing_zeros())) as usize
    }

    /// Whether `push` allocates nothing.
    #[inline(always)]
    pub fn has_room(&self) -> bool {
        (self.unused as usize) < self.nodes.0.len()
    }

    #[inline(always)]
    pub fn push(&mut self, key: Envelope, make: impl FnOnce() -> T) -> Index {
        if !self.has_room() {
            self.grow();
        }
        let (index, bucket) = (self.unused, self.bucket(key));
        let node = &mut self.nodes.0[index as usize];
        (self.unused, node.key) = (node.links[BUCKET].next, key);
        // The value is made in its place, where a copy would stall on the stores that have just made it.
        if node.value.is_none() {
            std::mem::forget(node.value.replace(make()));
        }
        self.nodes.append::<BUCKET>(&mut self.buckets[bucket], index);
        index
    }

    #[cold]
    fn grow(&mut self) {
        self.unused = self.nodes.0.len() as Index;
        self.nodes.0.push(Node { key: Envelope::default(), links: Default::default(), value: None });
        if self.nodes.0.len() > self.buckets.len() {
            let larger = vec![Links::default(); 4 * self.buckets.len()];
            for ends in std::mem::replace(&mut self.buckets, larger) {
                let mut index = ends.next;
                while let Some(node) = self.nodes.0.get(index as usize) {
                    let (next, bucket) = (node.links[BUCKET].next, self.bucket(node.key));
                    self.nodes.append::<BUCKET>(&mut self.buckets[bucket], index);
                    index = next;
                }
            }
        }
    }

    /// The oldest entry under `key` that is `wanted`.
    #[inline(always)]
    pub fn first(&self, key: Envelope, wanted: impl Fn(&T) -> bool) -> Option<Index> {
        let ends = self.buckets[self.bucket(key)];
        self.nodes.find::<BUCKET>(ends, |each, value| each == key && value.is_some_and(&wanted))
    }

    #[inline(always)]
    pub fn get(&self, index: Index) -> (Envelope, &T) {
        let node = &self.nodes.0[index as usize];
        (node.key, node.value.as_ref().expect("the index is that of an entry"))
    }

    #[inline(always)]
    pub fn remove(&mut self, index: Index) -> (Envelope, T) {
        let key = self.nodes.0[index as usize].key;
        (key, self.vacate(self.bucket(key), index).expect("the index is that of an entry"))
    }

    /// Removes the oldest entry under `key` if `accept` makes something of it, and does not drop it.
    #[inline(always)]
    pub fn forget_first<U>(&mut self, key: Envelope, accept: impl FnOnce(&T) -> Option<U>) -> Option<U> {
        let bucket = self.bucket(key);
        let index = self.nodes.find::<BUCKET>(self.buckets[bucket], |each, _| each == key)?;
        let accepted = accept(self.nodes.0[index as usize].value.as_ref()?)?;
        std::mem::forget(self.vacate(bucket, index));
        Some(accepted)
    }

    #[inline(always)]
    fn vacate(&mut self, bucket: usize, index: Index) -> Option<T> {
        self.nodes.unlink::<BUCKET>(&mut self.buckets[bucket], index);
        let node = &mut self.nodes.0[index as usize];
        (node.links[BUCKET].next, self.unused) = (self.unused, index);
        node.value.take()
    }

    pub fn keys(&self) -> impl Iterator<Item = Envelope> {
        self.nodes.0.iter().filter(|node| node.value.is_some()).map(|node| node.key)
    }

    /// Puts an entry at the end of a list of the caller's. It must leave that list before it is removed.
    #[inline]
    pub fn enlist(&mut self, list: &mut Links, index: Index) {
        self.nodes.append::<CALLERS>(list, index);
    }

    #[inline]
    pub fn delist(&mut self, list: &mut Links, index: Index) {
        self.nodes.unlink::<CALLERS>(list, index);
    }

    /// The entries in a list of the caller's, in order.
    #[inline]
    pub fn listed(&self, list: Links) -> impl Iterator<Item = Index> {
        let entry = |index: Index| (index != NONE).then_some(index);
        std::iter::successors(entry(list.next), move |&index| entry(self.nodes.0[index as usize].links[CALLERS].next))
    }
}
