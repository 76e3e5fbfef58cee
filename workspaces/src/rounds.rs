//! The references that keep the commit of each of a task's results, for as long as the task is on the board.

use std::fs;
use std::path::{Path, PathBuf};

use board::TaskId;
use serde::{Deserialize, Serialize};

use crate::git::{Git, stale_locks};

/// Those of one task. They are `refs/drover/NAME/…`, where a file called NAME in the home says which repository has them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Rounds {
    record: PathBuf,
}

impl Rounds {
    /// `key` is the task's idempotency key, which tells it from another board's task with the same id.
    pub fn of(records: &Path, task: TaskId, key: &str) -> Self {
        Self {
            record: records.join(format!(
                "{task}-{}",
                key.chars().filter(char::is_ascii_alphanumeric).take(8).collect::<String>()
            )),
        }
    }

    pub fn all(records: &Path) -> impl Iterator<Item = (TaskId, Self)> + use<> {
        sys::paths_in(records).filter_map(|record| {
            Some((record.file_name()?.to_str()?.split_once('-')?.0.parse().ok()?, Self { record }))
        })
    }

    fn prefix(&self) -> String {
        format!("refs/drover/{}/", self.record.file_name().unwrap_or_default().display())
    }

    pub fn keep(&self, repository: &Path, round: &str, commit: &str) -> Result<(), String> {
        let (git, name) = (Git::at(repository), self.prefix() + round);
        sys::write_private(&self.record, repository.as_os_str().as_encoded_bytes())
            .map_err(|error| format!("cannot write {}: {error}", self.record.display()))?;
        stale_locks::remove_abandoned(vec![git.open()?.join(format!("{name}.lock"))], None);
        git.run(&["update-ref", &name, commit]).map(drop)
    }

    pub fn forget(&self) -> Result<(), String> {
        let repository = PathBuf::from(fs::read_to_string(&self.record).unwrap_or_default());
        if repository.is_dir() {
            let git = Git::isolated(&repository);
            let deletions =
                git.bytes(&["for-each-ref", "--format=delete %(refname)", &self.prefix()], &[])?;
            git.bytes(&["update-ref", "--stdin"], &deletions)?;
        }
        fs::remove_file(&self.record).map_err(|error| error.to_string())
    }
}
