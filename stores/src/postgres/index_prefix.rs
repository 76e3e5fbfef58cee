//! The first few entries of an index, kept exact while entries come and go.

use std::collections::BTreeSet;

pub(super) struct IndexPrefix<K> {
    /// Every entry up to `last_known`.
    known: BTreeSet<K>,
    /// `None` if there are no others.
    last_known: Option<K>,
}

impl<K: Ord + Copy> IndexPrefix<K> {
    /// What a query for the first `asked` entries found.
    pub fn of(known: BTreeSet<K>, asked: i64) -> Self {
        let last_known = known.last().copied().filter(|_| known.len() as i64 >= asked);
        Self { known, last_known }
    }

    /// The first entry or that there is none, if that is known.
    pub fn first(&self) -> Option<Option<K>> {
        let first = self.known.first().copied();
        (first.is_some() || self.last_known.is_none()).then_some(first)
    }

    pub fn insert(&mut self, entry: K) {
        if self.last_known.is_none_or(|last_known| entry <= last_known) {
            self.known.insert(entry);
        }
    }

    pub fn remove(&mut self, entry: K) {
        self.known.remove(&entry);
    }
}
