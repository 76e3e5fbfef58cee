//! What the home remembers of a workspace. It lies outside the folder, where no worker's clean-up reaches.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use board::{Name, Status};
use serde::{Deserialize, Serialize};
use sys::Durability;

use crate::machine_fault;

/// The extension of the record, which lies beside the manifest.
pub const BY_PRODUCTS_EXTENSION: &str = "by-products";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Manifest {
    /// The task's idempotency key, which unlike its id no other board shares.
    pub task: String,
    /// The folder was there already, so it is somebody else's.
    pub found: bool,
    /// It was seen that the shared board in use is not its task's, so the task's absence proves nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub foreign: bool,
    pub worktree: Option<WorktreeInfo>,
    /// The profiles whose `setup` has succeeded here.
    pub set_up: BTreeSet<Name>,
}

/// How a worktree was made.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WorktreeInfo {
    pub repository: PathBuf,
    pub branch: String,
    pub base: String,
    pub base_commit: String,
    /// Git has finished making it. Until then no worker has been in it, though a person may have.
    pub whole: bool,
}

impl Manifest {
    pub fn new(task: &str) -> Self {
        Self { task: task.to_owned(), found: false, foreign: false, worktree: None, set_up: BTreeSet::new() }
    }

    pub fn read(path: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    /// A worktree's manifest is made durable: after a loss of power, an older one would condemn the folder
    /// as half made. A scratch folder whose manifest is lost is merely kept.
    pub fn write(&self, path: &Path) -> Result<(), Status> {
        let durability = if self.worktree.is_some() { Durability::PowerLoss } else { Durability::Crash };
        let draft = path.with_extension("draft");
        let write = || sys::replace_private(path, &draft, &serde_json::to_vec(self)?, durability);
        write().map_err(|error| machine_fault("keep a record of the workspace", error))
    }

    /// Removes it, with the other records of its workspace.
    pub fn remove(path: &Path) {
        for kind in ["draft", BY_PRODUCTS_EXTENSION, "deed"] {
            let _ = fs::remove_file(path.with_extension(kind));
        }
    }
}
