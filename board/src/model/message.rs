//! A heads-up from one actor to others.

use serde::{Deserialize, Serialize};

use crate::model::record::{Record, Shelf, id_key};
use crate::{MessageId, Name, Time};

/// A message. It takes no slot, and cannot be claimed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Message {
    pub id: MessageId,
    pub from: Name,
    pub to: Vec<Name>,
    pub broadcast: bool,
    pub text: String,
    pub sent_at: Time,
    pub expires_at: Time,
}

impl Record for Message {
    const SHELF: Shelf = Shelf::Message;

    fn key(&self) -> String {
        id_key(self.id.0)
    }
}

/// A message's place in one inbox, until it is acknowledged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Unread {
    pub message: MessageId,
    pub reader: Name,
    /// It tells the sender that its message expired unread.
    pub notice: bool,
    pub expires_at: Time,
}

impl Unread {
    pub fn key_of(message: MessageId, reader: &Name) -> String {
        format!("{} {reader}", id_key(message.0))
    }
}

impl Record for Unread {
    const SHELF: Shelf = Shelf::Unread;

    fn key(&self) -> String {
        Self::key_of(self.message, &self.reader)
    }

    fn group(&self) -> Option<String> {
        Some(self.reader.to_string())
    }

    fn due_at(&self) -> Option<Time> {
        Some(self.expires_at)
    }
}
