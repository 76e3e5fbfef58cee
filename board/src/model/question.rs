//! A run's question to its task's owner.

use serde::{Deserialize, Serialize};

use crate::model::record::{Shelf, id_key};
use crate::{Name, QuestionId, RunId, TaskId, Time, record};

/// A question, with what became of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Question {
    pub id: QuestionId,
    pub task: TaskId,
    pub run: RunId,
    pub asker: Name,
    pub text: String,
    pub state: QuestionState,
    /// The operator's answer on an agent's task, which counts only if the agent accepts it.
    pub proposal: Option<String>,
    pub answer: Option<String>,
    pub answered_by: Option<Name>,
    pub asked_at: Time,
    pub expires_at: Time,
}

/// Every state but `Open` is a disposition.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum QuestionState {
    Open,
    Answered,
    Withdrawn,
    /// Its run gave up, but an answer would still reach the next.
    Expired,
}

record!(Question, Shelf::Question, key: |it| id_key(it.id.0), group: |it| Some(it.task.to_string()), due_at: |it| (it.state == QuestionState::Open).then_some(it.expires_at));
