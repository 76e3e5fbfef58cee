//! Which events a receiver wants, and how far through them it has got.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::store::Shelf;
use crate::{Event, EventData, Name, Subscription, Time, record};

/// A receiver's place in the events.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    pub(super) key: String,
    pub(super) name: Name,
    /// It is owed nothing up to this event.
    pub(super) seq: u64,
    /// Each kind that it wants, with the last event before it did.
    pub(super) kinds: BTreeMap<String, u64>,
    pub(super) failure: Option<Failure>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) undelivered: Option<Undelivered>,
    /// It asked not to be tried before this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) not_before: Option<Time>,
}

record!(Cursor, Shelf::Receiver, key: |it| it.key.clone());

impl Cursor {
    pub(super) fn wants(&self, event: &Event) -> bool {
        // Word of a refusal would be refused in its turn, for ever.
        if let EventData::AlertUndelivered { receiver, about, .. } = &event.data
            && (*receiver == self.name || about == event.data.kind())
        {
            return false;
        }
        // A probe that fails is no news, and one does every few minutes until the profile is mended.
        // Nor is each slot that a frequent schedule skips behind one slow job.
        !matches!(
            event.data,
            EventData::ProfileHeld { renewed: true, .. } | EventData::SlotSkipped { repeated: true, .. }
        ) && self.kinds.get(event.data.kind()).is_some_and(|&after| event.seq > after)
    }

    /// Whether `event` has yet to be delivered to it.
    pub(crate) fn awaits(&self, event: &Event) -> bool {
        event.seq > self.seq && self.wants(event)
    }

    pub(super) fn is_for(&self, wanted: &Subscription) -> bool {
        self.key == wanted.key
            && self.name == wanted.name
            && self.kinds.keys().all(|kind| wanted.on.contains(kind))
            && wanted.on.iter().all(|kind| self.kinds.contains_key(kind))
    }
}

/// Deliveries that have failed in a row.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Failure {
    pub error: String,
    pub since: Time,
    pub attempts: u32,
    pub retry_at: Time,
}

/// The alerts that a receiver has refused for good. All but the count is of the latest.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Undelivered {
    pub count: u64,
    pub seq: u64,
    pub at: Time,
    pub error: String,
}
