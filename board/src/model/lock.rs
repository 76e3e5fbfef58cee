//! Files that tasks edit, and the locks on them.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::record::Shelf;
use crate::{Advice, Name, Remedy, RunId, TaskId, Time, advice, record, text};

/// A file, which need not exist. The front end resolves what a user typed into one of these.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged, expecting = "`files` holds paths")]
pub enum File {
    /// Outside git: the canonical path.
    Path(String),
    /// Inside git: the root of the main checkout, and the path below it. All worktrees agree on these.
    InRepository { root: String, path: String },
}

impl File {
    /// The root of its main checkout, if it is in one.
    pub fn root(&self) -> Option<&String> {
        if let Self::InRepository { root, .. } = self { Some(root) } else { None }
    }

    /// What makes two files the same: the absolute path, in the main checkout.
    pub fn key(&self) -> String {
        match self {
            Self::Path(path) => path.clone(),
            Self::InRepository { root, path } => format!("{}/{path}", root.trim_end_matches('/')),
        }
    }
}

impl fmt::Display for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Path(path) | Self::InRepository { path, .. }) = self;
        path.fmt(f)
    }
}

/// A file that a run changed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Change {
    pub path: String,
    pub declared: bool,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.path, if self.declared { "" } else { " (undeclared)" })
    }
}

/// A run's hold on a file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lock {
    pub file: File,
    pub task: TaskId,
    pub run: RunId,
    pub actor: Name,
    pub acquired_at: Time,
    /// On a shared board, the host whose lock folder has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<crate::HostId>,
    /// When to write it to the repository's lock folder again, lest it look stale there.
    pub repost_at: Option<Time>,
    /// Its run is over, and its task keeps it until it has landed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub kept: bool,
}

// Another host could not reach the folder, so on a shared board each daemon reposts its own.
record!(Lock, Shelf::Lock, key: |it| it.file.key(), group: |it| Some(it.run.to_string()), due_at: |it| it.repost_at.filter(|_| it.host.is_none()));

/// The last time that a file's lock was freed, so that a run beside its holder is not said to have changed it.
#[derive(Debug, Serialize, Deserialize)]
pub struct FreedLock {
    pub file: File,
    pub at: Time,
}

record!(FreedLock, Shelf::Freed, key: |it| it.file.key(), due_at: |it| Some(it.at + crate::Span::hours(7 * 24)));

/// A lock in a repository's lock folder that this board did not put there.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ForeignLock {
    pub task: String,
    pub agent: String,
    pub expires_at: Time,
}

/// Who has a file.
#[derive(Debug, Clone, PartialEq)]
pub enum Holder {
    Ours(Lock),
    Foreign(ForeignLock),
}

impl Holder {
    /// A sentence that names the holder of `file`.
    pub fn describe(&self, file: &File) -> String {
        match self {
            Self::Ours(lock) => format!(
                "{file} is locked by `{}` for task {}, since {}",
                lock.actor, lock.task, lock.acquired_at
            ),
            Self::Foreign(lock) => format!(
                "{file} is locked in .agent-tasks/ by {} for its task {}, until {} at the latest",
                text::quote(&lock.agent),
                text::quote(&lock.task),
                lock.expires_at
            ),
        }
    }

    /// Who can free it, and how.
    pub fn remedy(&self) -> Advice {
        match self {
            Self::Ours(lock) if lock.kept => advice!(
                "wait for that task to land; `{}` says how far it has got",
                Remedy::Why { task: Some(lock.task.0) }
            ),
            Self::Ours(lock) => advice!(
                "wait for that run to end, or have the operator stop it with `{}`",
                Remedy::Reclaim { task: lock.task.0 }
            ),
            Self::Foreign(_) => "wait for that agent to remove its lock, or for the lock to go stale".into(),
        }
    }
}
