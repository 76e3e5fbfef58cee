//! A task that an agent opened, as its repository's `.agent-tasks/` folder tells of it.

use serde::Serialize;

use crate::{Name, Reason, Run, RunState, TaskId, Time};

/// How an opened task ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Conclusion {
    Completed,
    Failed,
    Blocked,
    Abandoned,
}

impl Conclusion {
    /// That of the task whose one run this is, once the run has ended.
    pub fn of(run: &Run) -> Option<Self> {
        Some(match run.state {
            RunState::Working | RunState::WaitingOnOwner => return None,
            RunState::Submitted => Self::Completed,
            RunState::Failed => Self::Failed,
            RunState::Blocked => Self::Blocked,
            _ if matches!(run.reason, Some(Reason::Block | Reason::Question)) => Self::Blocked,
            RunState::Released | RunState::Expired | RunState::Cancelled => Self::Abandoned,
        })
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct OpenedTask {
    pub id: TaskId,
    pub agent: Name,
    pub objective: String,
    pub files: Vec<String>,
    pub opened_at: Time,
    pub ended: Option<(Conclusion, Time)>,
    pub result: Option<String>,
    pub changed_files: Vec<String>,
}
