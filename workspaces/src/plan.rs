//! What is to be done in a workspace before a launch. The daemon's loop only plans it, since doing it is slow.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use board::{Fault, Name, Result, Status};
use serde::{Deserialize, Serialize};

use crate::{Manifest, WorktreeInfo, make_folder};

/// What must be done in a workspace that drover makes, before or in place of a launch's command.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Preparation {
    pub manifest: PathBuf,
    /// The task's idempotency key.
    pub task: String,
    pub purpose: Purpose,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Purpose {
    Work(Work),
    /// The `repository` is where the task and its profile now say that it is.
    Commit {
        message: String,
        repository: Option<PathBuf>,
    },
    Verify,
}

/// The workspace that a worker is to find.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Work {
    pub profile: Name,
    pub worktree: Option<WorktreePlan>,
    pub setup: Option<String>,
    /// What `setup` gets over the worker's environment, when the worker is of another profile.
    pub setup_env: BTreeMap<String, String>,
}

impl Preparation {
    /// The workspace's manifest, unless it has none or that is another board's.
    pub fn manifest(&self) -> Option<Manifest> {
        Manifest::read(&self.manifest).filter(|manifest| manifest.task == self.task)
    }

    /// Gives the workspace a new manifest.
    pub(crate) fn write_manifest(&self, worktree: Option<WorktreeInfo>) -> Result<Manifest, Status> {
        let manifest = Manifest { worktree, ..Manifest::new(&self.task) };
        manifest.write(&self.manifest).map(|()| manifest)
    }

    /// A folder that was there before is used, but does not become drover's to remove.
    pub fn make_scratch(&self, dir: &Path) -> Result<Manifest, Status> {
        if dir.is_dir() {
            let found = || Manifest { found: true, ..Manifest::new(&self.task) };
            return Ok(self.manifest().unwrap_or_else(found));
        }
        let manifest = self.write_manifest(None)?;
        make_folder(dir).map(|()| manifest)
    }

    pub fn has_worktree(&self) -> bool {
        match &self.purpose {
            Purpose::Work(work) => work.worktree.is_some(),
            Purpose::Commit { .. } | Purpose::Verify => true,
        }
    }

    /// How its worktree was made, if it was.
    pub fn worktree_info(&self) -> Option<WorktreeInfo> {
        self.manifest()?.worktree.filter(|info| info.whole)
    }
}

/// The worktree that a task is to have.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WorktreePlan {
    pub repository: PathBuf,
    pub repository_fault: Fault,
    pub branch: String,
    /// As it was given.
    pub base: String,
    /// Git's name for it. A task that left no commit has none.
    pub revision: Option<String>,
    pub base_fault: Fault,
}
