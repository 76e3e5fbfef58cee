//! Side effects that must happen once for a task, however often its work is done.

use serde::{Deserialize, Serialize};

use crate::model::record::Shelf;
use crate::{HostId, RunId, TaskId, Time, record};

/// What the board knows of one named effect of one task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Effect {
    pub task: TaskId,
    pub name: String,
    pub state: EffectState,
    /// The run that last set out to cause it.
    pub run: RunId,
    /// On a shared board, the host on which it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host_id: Option<HostId>,
    pub at: Time,
    /// An earlier try had no known outcome, so a later one that fails settles nothing.
    pub doubted: bool,
    /// What its command printed, once it has happened.
    pub output: Option<EffectOutput>,
}

/// Whether an effect has happened.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EffectState {
    /// Its command is running, or whoever ran it died before saying how it ended.
    Intended,
    Happened,
    DidNotHappen,
    /// Its command died by a signal.
    Unknown,
    /// It is unknown, and has blocked its task.
    InDoubt,
}

/// A command's stdout, byte for byte.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum EffectOutput {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<Vec<u8>> for EffectOutput {
    fn from(bytes: Vec<u8>) -> Self {
        String::from_utf8(bytes).map_or_else(|error| Self::Bytes(error.into_bytes()), Self::Text)
    }
}

impl EffectOutput {
    pub fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Bytes(bytes) => bytes,
        }
    }
}

/// How an effect's command ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EffectOutcome {
    Succeeded(EffectOutput),
    /// It exited with another code than 0, or could not be started.
    Failed,
    Signalled,
}

impl Effect {
    pub(crate) fn key_of(task: TaskId, name: &str) -> String {
        format!("{task} {name}")
    }
}

record!(Effect, Shelf::Effect, key: |it| Self::key_of(it.task, &it.name), group: |it| Some(it.task.to_string()));
