//! What a home keeps for its sandboxes.

use std::fs;
use std::path::{Path, PathBuf};

use board::{Name, TaskId};
use serde::{Deserialize, Serialize};
use workspaces::confined::{self, Exposure};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SandboxFolders {
    pub(crate) home: PathBuf,
}

impl SandboxFolders {
    pub fn in_home(home: &Path) -> Self {
        Self { home: home.into() }
    }

    pub fn caches(&self, profile: &Name) -> PathBuf {
        self.home.join("caches").join(profile.as_str())
    }

    fn privates(&self) -> PathBuf {
        self.home.join("state/sandboxes")
    }

    /// Where the launches in one workspace keep their `$HOME`, their git folder and their agent's state. `key` is the task's
    /// idempotency key, which tells it from another board's task with the same id.
    pub fn private(&self, workspace: &str, key: &str) -> PathBuf {
        self.privates().join(format!("{workspace}.{}", &board::text::digest(key.as_bytes())[..8]))
    }

    /// Each such folder, with its task.
    pub fn all_private(&self) -> impl Iterator<Item = (TaskId, PathBuf)> + use<> {
        sys::paths_in(&self.privates()).filter_map(|path| {
            Some((path.file_name()?.to_str()?.split(['-', '.']).next()?.parse().ok()?, path))
        })
    }

    /// Removes a folder that confined processes have written to, and that none has any more.
    pub fn remove(folder: &Path) {
        if fs::remove_dir_all(folder).is_err() && workspaces::removal::contents::unlock(folder).is_ok() {
            let _ = fs::remove_dir_all(folder);
        }
    }

    /// It says for which boot and release Seatbelt has passed its test.
    pub(crate) fn seatbelt_proof(&self) -> PathBuf {
        self.home.join("state/seatbelt")
    }

    pub(crate) fn records(&self) -> PathBuf {
        self.home.join("state/exposed")
    }

    /// Whether a sandbox has `dir`, or had it and was cut short.
    pub fn is_exposed(&self, dir: &Path) -> bool {
        Exposure::record_of(&self.records(), dir).exists()
    }

    /// Puts `dir` right, if a sandbox that had it was cut short. Git must not run there before that.
    pub fn settle(&self, dir: &Path) -> Result<(), String> {
        confined::settle(&Exposure::record_of(&self.records(), dir))
    }

    pub fn settle_all(&self) {
        sys::paths_in(&self.records()).for_each(|record| _ = confined::settle(&record));
    }
}
