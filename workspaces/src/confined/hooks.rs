//! The user's hooks in a confined worktree. They run its code, so they run inside the sandbox or not at all.

use std::fs;
use std::path::{Path, PathBuf};

use board::Status;

use super::settings::Settings;
use crate::git::{Git, guards};

const COMMIT_HOOKS: [&str; 4] = ["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"];

/// Runs a command in the workspace's sandbox, with no input and with its output on stderr.
pub type RunConfined<'a> = &'a dyn Fn(&[&str]) -> Result<Status, Status>;

/// Where the hooks of the checkout are, by its `settings`.
pub(super) fn folder(git: Git<'_>, settings: &Settings) -> Result<PathBuf, String> {
    match settings.get("core.hookspath") {
        Some(_) => Ok(git.top.join(git.unguarded().run(&["config", "--type=path", "core.hooksPath"])?)),
        None => Ok(git.open()?.join("hooks")),
    }
}

fn has_any(top: &Path, names: &[&str]) -> Result<bool, String> {
    let folder = folder(Git::at(top), &Settings::of(Git::at(top))?)?;
    Ok(names.iter().any(|name| folder.join(name).symlink_metadata().is_ok()))
}

pub fn has_commit_hooks(top: &Path) -> Result<bool, String> {
    has_any(top, &COMMIT_HOOKS)
}

/// The command that runs the `post-checkout` hook of the worktree at `top`, if that is new and has one. It is given only once.
pub fn owed_checkout_hook(top: &Path) -> Result<Option<Vec<String>>, String> {
    let git = Git::at(top);
    if fs::remove_file(git.own_folder()?.join(guards::CHECKOUT_HOOK_OWED)).is_err()
        || !has_any(top, &["post-checkout"])?
    {
        return Ok(None);
    }
    let (head, _) = git.head()?;
    let run = [
        "git",
        "hook",
        "run",
        "--ignore-missing",
        "post-checkout",
        "--",
        &"0".repeat(head.len()),
        &head,
        "1",
    ];
    Ok(Some(run.map(String::from).into()))
}
