//! A task's thread.

use serde::{Deserialize, Serialize};

use crate::model::record::{Shelf, id_key};
use crate::{CommentId, Name, RunId, TaskId, Time, record};

/// One entry in a task's thread. Every later run reads it in its brief.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Comment {
    pub id: CommentId,
    pub task: TaskId,
    pub author: Name,
    pub text: String,
    pub run: Option<RunId>,
    pub at: Time,
    /// It is a review note: the task cannot be closed until it has a disposition.
    pub review: bool,
    /// The note went back to the author with a result, so the next approval settles it.
    #[serde(default)]
    pub sent_back: bool,
    pub resolution: Option<Resolution>,
}

/// What was done about a review note.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Resolution {
    pub by: Name,
    pub text: String,
    pub at: Time,
}

impl Comment {
    pub fn is_open(&self) -> bool {
        self.review && self.resolution.is_none()
    }

    /// Whether it is open, and no approval would settle it.
    pub fn needs_a_disposition(&self) -> bool {
        self.is_open() && !self.sent_back
    }
}

record!(Comment, Shelf::Comment, key: |it| id_key(it.id.0), group: |it| Some(it.task.to_string()));
