//! What a round of clearing up removed, and why it kept the rest.

use board::TaskId;
use serde::Serialize;
use workspaces::removal::KeepReason;

/// What a round removed and kept, or would have.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub dry_run: bool,
    pub removed: Vec<Workspace>,
    pub kept: Vec<Kept>,
    pub forgotten: Forgotten,
    /// Tasks that are old enough to be forgotten, and are still needed.
    pub spared_tasks: usize,
}

/// Something in `work/`.
#[derive(Debug, Serialize)]
pub struct Workspace {
    pub workspace: String,
    pub task: Option<TaskId>,
    pub branch: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Kept {
    #[serde(flatten)]
    pub place: Workspace,
    #[serde(flatten)]
    pub why: KeepReason,
}

/// How much of the board's history went.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Forgotten {
    pub tasks: usize,
    pub runs: usize,
    pub messages: usize,
    pub events: usize,
}
