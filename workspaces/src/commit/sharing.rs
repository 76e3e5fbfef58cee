//! Pushing a task's branch, so that the other hosts of a shared board can review, rework and land it.

use std::path::Path;

use board::{Fault, Status, text};

use super::forbidden::Search;
use crate::git::Git;
use crate::git::remote::{PushError, Remote};
use crate::{CountSecrets, WorktreeInfo, unstartable};

/// Pushes `commit` of the worktree at `top`. If the worker has rewritten the branch, that replaces one of the task's `earlier`
/// commits there, and nothing else.
pub fn push(
    top: &Path,
    info: &WorktreeInfo,
    commit: &str,
    name: &str,
    earlier: &[String],
    secrets_in: Option<CountSecrets<'_>>,
) -> Result<(), Status> {
    let (git, branch) = (Git::at(top), &info.branch);
    let (remote, waits) = (Remote { git, name }, |why| unstartable(Fault::Workspace, why));
    let theirs = remote.fetch(branch).map_err(waits)?;
    let search = Search { git, within: Path::new(""), since: &info.base_commit, secrets_in };
    let secrets =
        search.secrets_in_commits(&[commit, "--not", &format!("--remotes={name}"), "--"]).map_err(waits)?;
    if !secrets.is_empty() {
        let secrets = text::list(&Vec::from_iter(secrets), 10);
        return Err(unstartable(
            Fault::Task,
            format!("{secrets}; rewrite the commits that have it, since they would be pushed"),
        ));
    }
    let replaced = match theirs {
        Some(theirs) if !git.is_ancestor(&theirs, commit).map_err(waits)? => Some(theirs),
        Some(_) | None => None,
    };
    if replaced.as_ref().is_some_and(|theirs| !earlier.contains(theirs)) {
        let why = format!(
            "{name} has a branch {branch} with commits that are not this task's; merge {name}/{branch}, or delete it there"
        );
        return Err(unstartable(Fault::Task, why));
    }
    remote.push(commit, branch, replaced.as_deref()).map_err(
        |(PushError::Refused(why) | PushError::Interrupted(why))| {
            waits(format!("cannot push {branch} to {name}: {why}"))
        },
    )
}
