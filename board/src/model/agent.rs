//! Agents: actors that nobody started for the board.

use serde::{Deserialize, Serialize};

use crate::model::record::Shelf;
use crate::{Name, RunId, Span, Time, record};

/// An interactive coordinator, or a worker that pulls its own tasks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    pub name: Name,
    pub standing: Standing,
    pub capabilities: Vec<String>,
    pub heartbeat_at: Time,
    /// What `--as` names when it has no live run, so that it hears that the run is over.
    pub last_run: Option<RunId>,
}

/// What the operator has made of an agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Standing {
    /// Known only because it has used `open`.
    Guest,
    Enrolled,
    Retired,
}

impl Agent {
    pub fn is_stale(&self, now: Time, ttl: Span) -> bool {
        now.since(self.heartbeat_at) >= ttl
    }
}

record!(Agent, Shelf::Agent, key: |it| it.name.to_string());
