//! A heads-up from one actor to others.

use serde::{Deserialize, Serialize};

use crate::model::record::{Shelf, id_key};
use crate::{MessageId, Name, Time, record};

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

record!(Message, Shelf::Message, key: |it| id_key(it.id.0));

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

record!(Unread, Shelf::Unread, key: |it| Self::key_of(it.message, &it.reader), group: |it| Some(it.reader.to_string()), due_at: |it| Some(it.expires_at));
