//! The first few entries of an index, kept exact while entries come and go.

use std::collections::BTreeSet;

pub(super) struct Front<K> {
    /// Every entry up to `edge`.
    known: BTreeSet<K>,
    /// `None` if there are no others.
    edge: Option<K>,
}

impl<K: Ord + Copy> Front<K> {
    /// What a query for the first `asked` entries found.
    pub fn of(known: BTreeSet<K>, asked: i64) -> Self {
        let edge = known.last().copied().filter(|_| known.len() as i64 >= asked);
        Self { known, edge }
    }

    /// The first entry or that there is none, if that is known.
    pub fn first(&self) -> Option<Option<K>> {
        let first = self.known.first().copied();
        (first.is_some() || self.edge.is_none()).then_some(first)
    }

    pub fn insert(&mut self, entry: K) {
        if self.edge.is_none_or(|edge| entry <= edge) {
            self.known.insert(entry);
        }
    }

    pub fn remove(&mut self, entry: K) {
        self.known.remove(&entry);
    }
}
