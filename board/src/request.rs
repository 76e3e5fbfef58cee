//! What callers ask of the board, and what it answers. Every front end speaks through these.

use serde::{Deserialize, Serialize};

use crate::{CommentId, Draft, Name, Origin, RunId, TaskId, Token};

/// Who is asking.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Caller {
    Operator,
    Run(Token),
}

/// A write. Two requests under one idempotency key are the same if they serialize the same.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// Publishes all the drafts, or none.
    Publish {
        drafts: Vec<Draft>,
        #[serde(skip)]
        origin: Option<Origin>,
    },
    Edit {
        task: TaskId,
        changes: Box<Draft>,
        #[serde(skip)]
        origin: Option<Origin>,
    },
    /// With no task, on the caller's own.
    Comment {
        task: Option<TaskId>,
        text: String,
    },
    /// With no task, the caller's own.
    Block {
        task: Option<TaskId>,
        reason: String,
    },
    Complete {
        task: TaskId,
        summary: String,
    },
    Unblock {
        task: TaskId,
        note: Option<String>,
    },
    Reclaim {
        task: TaskId,
    },
    Reassign {
        task: TaskId,
        profile: Name,
    },
    Retry {
        task: TaskId,
    },
    Cancel {
        task: TaskId,
        force: bool,
        cascade: bool,
    },
    Archive {
        task: TaskId,
    },
    Pause {
        profile: Option<Name>,
    },
    Resume {
        profile: Option<Name>,
    },
    Heartbeat {
        note: Option<String>,
    },
    Submit {
        summary: Option<String>,
    },
    Release {
        reason: String,
    },
}

/// What a write made or changed. It is stored with the write's idempotency key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Tasks(Vec<TaskId>),
    Task(TaskId),
    Run(RunId),
    Comment(CommentId),
    Fleet,
}

impl Answer {
    /// The tasks that it names.
    pub fn tasks(&self) -> &[TaskId] {
        match self {
            Self::Tasks(tasks) => tasks,
            Self::Task(task) => std::slice::from_ref(task),
            Self::Run(_) | Self::Comment(_) | Self::Fleet => &[],
        }
    }
}
