//! What a round of clearing up removed, and why it kept the rest.

use board::TaskId;
use serde::Serialize;

/// What a round removed and kept, or would have.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub dry_run: bool,
    pub removed: Vec<Place>,
    pub kept: Vec<Kept>,
    pub forgotten: Forgotten,
    /// Tasks that are old enough to be forgotten, and are still needed.
    pub spared_tasks: usize,
}

/// Something in `work/`.
#[derive(Debug, Serialize)]
pub struct Place {
    pub workspace: String,
    pub task: Option<TaskId>,
    pub branch: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Kept {
    #[serde(flatten)]
    pub place: Place,
    #[serde(flatten)]
    pub why: Keep,
}

/// How much of the board's history went.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Forgotten {
    pub tasks: usize,
    pub runs: usize,
    pub messages: usize,
    pub events: usize,
}

/// Why a workspace stays.
#[derive(Debug, Serialize)]
pub struct Keep {
    pub code: Why,
    pub reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Why {
    Unfinished,
    Recent,
    /// A scratch folder has files, and nobody has said how long those are kept.
    Files,
    Needed,
    InUse,
    Dirty,
    Untracked,
    Unmerged,
    NotOurs,
    Failed,
}

impl Why {
    pub(super) fn because(self, reason: impl Into<String>) -> Keep {
        Keep { code: self, reason: reason.into() }
    }

    /// Whether the workspace is simply not due yet.
    pub fn is_routine(self) -> bool {
        match self {
            Self::Unfinished | Self::Recent | Self::Files => true,
            Self::Needed
            | Self::InUse
            | Self::Dirty
            | Self::Untracked
            | Self::Unmerged
            | Self::NotOurs
            | Self::Failed => false,
        }
    }
}
