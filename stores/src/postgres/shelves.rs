//! What a transaction knows of one shelf.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use board::Time;
use board::store::{RecordQuery, Stored};

#[derive(Default)]
pub(super) struct CachedShelf {
    /// `None` for a key that has no record.
    records: BTreeMap<String, Option<Stored>>,
    /// The keys of each group whose records are all here.
    groups: HashMap<String, BTreeSet<String>>,
    /// All the shelf's records are here.
    pub whole: bool,
    pub soonest: Option<Option<(String, Time)>>,
}

impl CachedShelf {
    /// The record or that there is none, if that is known.
    pub fn get(&self, key: &str) -> Option<Option<&Stored>> {
        self.records.get(key).map(Option::as_ref).or(self.whole.then_some(None))
    }

    pub fn set(&mut self, key: String, record: Option<Stored>) {
        let old = self.records.get(&key).and_then(|old| old.as_ref()?.group.as_ref());
        if let Some(keys) = old.and_then(|group| self.groups.get_mut(group)) {
            keys.remove(&key);
        }
        if let Some(keys) = record.as_ref().and_then(|new| self.groups.get_mut(new.group.as_ref()?)) {
            keys.insert(key.clone());
        }
        self.records.insert(key, record);
    }

    /// The caller goes on to `set` all of the group's records.
    pub fn begin_group(&mut self, group: String) {
        self.groups.entry(group).or_default();
    }

    /// The answer to `query`, if it is known.
    pub fn answer(&self, query: RecordQuery<'_>) -> Option<Vec<String>> {
        let doc = |record: &Stored| record.doc.clone();
        let those = |wanted: &dyn Fn(&str, &Stored) -> bool, limit| {
            let all = self.records.iter().filter_map(|(key, record)| Some((key, record.as_ref()?)));
            let those = all.filter(|(key, record)| wanted(key, record)).take(limit);
            self.whole.then(|| those.map(|(_, record)| doc(record)).collect())
        };
        match query {
            RecordQuery::Key(key) => Some(self.get(key)?.map(doc).into_iter().collect()),
            RecordQuery::Group(group) => match self.groups.get(group) {
                Some(keys) => keys.iter().map(|key| self.get(key)?.map(doc)).collect(),
                None => those(&|_, record| record.group.as_deref() == Some(group), usize::MAX),
            },
            RecordQuery::Due(by) => {
                those(&|_, record| record.due_at.is_some_and(|due| due <= by), usize::MAX)
            }
            RecordQuery::Page { after, limit } => those(&|key, _| key > after, limit),
            RecordQuery::All => those(&|_, _| true, usize::MAX),
        }
    }
}
