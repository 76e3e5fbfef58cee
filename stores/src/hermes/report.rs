//! How to import, and what an import did.

use board::store::Shelf;
use board::{Name, TaskId, TaskState, Time, record};
use serde::{Deserialize, Serialize};

/// That a task has been brought over. It outlasts the task, so that a repeat does not bring back what `gc` removed.
#[derive(Serialize, Deserialize)]
pub(crate) struct Receipt {
    pub from: Name,
    /// Its id there, which only with its time of creation is unique among boards.
    pub id: String,
    pub created_at: Time,
    pub task: TaskId,
    /// Of all that was read of it.
    pub digest: String,
}

impl Receipt {
    pub fn key_of(id: &str, created_at: Time) -> String {
        format!("{} {} {id}", Name::hermes(), created_at.0)
    }
}
record!(Receipt, Shelf::Imported, key: |it| Self::key_of(&it.id, it.created_at));

/// How to import.
#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// Block every unfinished task.
    pub hold: bool,
    /// Report, and change nothing.
    pub dry_run: bool,
}

/// What an import did.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub dry_run: bool,
    pub tasks: u64,
    pub runs: u64,
    pub links: u64,
    pub comments: u64,
    /// Tasks that an earlier import brought.
    pub skipped: u64,
    pub imported: Vec<Imported>,
    pub unmapped: Vec<Unmapped>,
}

/// A task that came.
#[derive(Debug, Serialize)]
pub struct Imported {
    pub hermes_id: String,
    pub status: String,
    pub task: TaskId,
    pub state: TaskState,
    pub title: String,
}

/// Something that did not come, or not as it was.
#[derive(Debug, Serialize)]
pub struct Unmapped {
    pub hermes_id: Option<String>,
    pub task: Option<TaskId>,
    /// Hermes's name for the column or the table.
    pub field: String,
    pub message: String,
}
