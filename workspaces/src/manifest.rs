//! What the home remembers of a workspace. It lies outside the folder, where no worker's clean-up reaches.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use board::{Checkout, Name, RunId, Status, Target, TaskId};
use serde::{Deserialize, Serialize};
use sys::Durability;

use crate::{machine_fault, sync_files};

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
    /// It is a reviewer's checkout, so nothing in it is kept.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub disposable: bool,
}

/// How a worktree was made.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WorktreeInfo {
    pub repository: PathBuf,
    pub branch: String,
    pub base: String,
    /// Where the task's own commits begin: its base with its prerequisites, or the target as it was last merged in.
    pub base_commit: String,
    pub target: Option<Target>,
    /// The prerequisites whose commits it started with.
    pub merged: Vec<TaskId>,
    /// The commits of other branches that it was built on.
    pub built_on: Vec<String>,
    /// The last result that was sent back, and that it has been made ready to rework.
    pub reworks: Option<RunId>,
    /// The tree that drover was merging its way to, if that was cut short.
    pub merging: Option<String>,
    /// The files that the last such merge left in conflict, and the label of its markers.
    pub conflicts: BTreeMap<String, Conflict>,
    pub conflict_label: String,
    /// The remote that its branch has been pushed to.
    pub pushed_to: Option<String>,
    /// Git has finished making it. Until then no worker has been in it, though a person may have.
    pub whole: bool,
    /// The boot in which a launch began to write files there, until they are known to be on the disk.
    pub unsynced_in: Option<String>,
}

/// A file as a merge left it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Conflict {
    pub digest: Option<String>,
    /// How many of its lines looked like markers, and were not that merge's.
    pub lookalikes: usize,
}

impl WorktreeInfo {
    pub fn new(repository: &Path, branch: &str, base: &str, base_commit: &str) -> Self {
        Self {
            repository: repository.into(),
            branch: branch.into(),
            base: base.into(),
            base_commit: base_commit.into(),
            ..Self::default()
        }
    }

    /// Whether the machine went down while its files were being written, so that any of them may be cut short.
    pub fn lost_power(&self) -> bool {
        self.unsynced_in.as_ref().is_some_and(|boot| *boot != sys::boot_id())
    }

    /// All that the board is told of a worktree, but for where it stands.
    pub fn checkout(&self) -> Checkout {
        let Self { base, base_commit, target, merged, built_on, .. } = self.clone();
        Checkout {
            base,
            base_commit,
            target,
            merged,
            built_on,
            repository: self.repository.to_str().map(str::to_owned),
            ..Checkout::default()
        }
    }
}

impl Manifest {
    pub fn new(task: &str) -> Self {
        Self {
            task: task.to_owned(),
            found: false,
            foreign: false,
            worktree: None,
            set_up: BTreeSet::new(),
            disposable: false,
        }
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

    /// Notes that the worktree's files are about to change. What a `setup` wrote before a loss of power is not relied on.
    pub fn expect_writes(&mut self, path: &Path) -> Result<(), Status> {
        let boot = Some(sys::boot_id());
        let Some(info) = self.worktree.as_mut().filter(|info| info.unsynced_in != boot) else {
            return Ok(());
        };
        if info.lost_power() {
            self.set_up.clear();
        }
        info.unsynced_in = boot;
        self.write(path)
    }

    /// Puts on the disk what has been written in the worktree `dir` since `expect_writes`, and notes that.
    pub fn sync_writes(&mut self, path: &Path, dir: &Path) -> Result<(), Status> {
        let boot = Some(sys::boot_id());
        let Some(info) = self.worktree.as_mut().filter(|info| info.unsynced_in == boot) else {
            return Ok(());
        };
        sync_files(dir)?;
        info.unsynced_in = None;
        self.write(path)
    }

    /// Removes it, with the other records of its workspace.
    pub fn remove(path: &Path) {
        for kind in ["draft", BY_PRODUCTS_EXTENSION, "deed"] {
            let _ = fs::remove_file(path.with_extension(kind));
        }
    }
}
