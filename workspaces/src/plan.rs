//! What is to be done in a workspace before a launch. The daemon's loop only plans it, since doing it is slow.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use board::{Checkout, Contribution, Fault, Landed, Name, PullRequest, Result, RunId, Status, Target};
use serde::{Deserialize, Serialize};

use crate::confined::WorkspaceKind;
use crate::git::Bases;
use crate::{Manifest, Rounds, WorktreeInfo, make_folder};

/// What must be done in a workspace that drover makes, before or in place of a launch's command.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Preparation {
    pub manifest: PathBuf,
    /// The task's idempotency key.
    pub task: String,
    pub purpose: Purpose,
    /// It has the files of a confined run, or will have.
    #[serde(default)]
    pub is_confined: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Purpose {
    Work(Work),
    Commit(Commit),
    Verify,
}

/// How a result is to be committed, and what is then done with the commit.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Commit {
    pub message: String,
    /// Where the task and its profile now say that the repository is.
    pub repository: Option<PathBuf>,
    pub rounds: Rounds,
    pub run: RunId,
    /// The remote to push the branch to, and the commits of its own that this may replace there.
    pub push: Option<(String, Vec<String>)>,
    /// If its files are to be listed for a reviewer: where its prerequisites have landed.
    pub list_files: Option<Vec<Landed>>,
}

/// The workspace that a worker is to find.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Work {
    pub profile: Name,
    pub folder: Folder,
    pub setup: Option<String>,
    /// What `setup` gets over the worker's environment, when the worker is of another profile.
    pub setup_env: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Folder {
    Scratch,
    Worktree(Box<WorktreePlan>),
    /// A reviewer's checkout. It is made for each launch, and removed after it.
    Disposable {
        repository: PathBuf,
        revision: String,
        branch: String,
        remote: Option<String>,
    },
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
            Purpose::Work(work) => !matches!(work.folder, Folder::Scratch),
            Purpose::Commit(_) | Purpose::Verify => true,
        }
    }

    /// What a sandbox is to do with git there. Only a task's own work moves its branch.
    pub fn workspace_kind(&self) -> WorkspaceKind {
        match &self.purpose {
            Purpose::Work(Work { folder: Folder::Scratch, .. }) => WorkspaceKind::Scratch,
            Purpose::Work(Work { folder: Folder::Disposable { .. }, .. }) | Purpose::Verify => {
                WorkspaceKind::Worktree { branch: None }
            }
            Purpose::Work(Work { folder: Folder::Worktree(_), .. }) | Purpose::Commit(_) => {
                WorkspaceKind::Worktree { branch: self.worktree_info().map(|info| info.branch) }
            }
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
    pub bases: Bases,
    /// Its base, if that is another task. That one is then its only prerequisite here.
    pub base_task: Option<String>,
    pub base_fault: Fault,
    pub prerequisites: Vec<Contribution>,
    /// Where those, and the ones that they carry, have landed.
    pub landed: Vec<Landed>,
    pub rework: Option<Rework>,
    /// It is to land, and its last result failed its check.
    #[serde(default)]
    pub follows_a_failed_check: bool,
}

/// A result that was sent back.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Rework {
    pub result: RunId,
    pub checkout: Checkout,
    /// Another host made it, so a worktree here is out of date.
    pub elsewhere: bool,
    /// The target to merge in first.
    pub catch_up_with: Option<Target>,
    /// People may have pushed to its branch.
    #[serde(default)]
    pub pull_request: Option<PullRequest>,
}
