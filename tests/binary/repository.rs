//! A real git repository in a sandbox, for the tests of worktrees and of `gc`.

use drover_tests::{Outcome, Sandbox};
use serde_json::Value;

/// Makes a profile work in worktrees of `repo`.
pub const WORKTREE: &str = "workspace = 'worktree'\ndir = '~/repo'\n";
/// A script that commits a file named for its task.
pub const COMMIT: &str = "echo $DROVER_RUN > task-$DROVER_TASK && git add . && git commit -qm work";

/// A sandbox with the repository `repo`, which has one commit on `main`, and the shell profile `git`, which works in it.
pub fn with_repository() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
    sandbox.write("repo/file", "start\n");
    sandbox.write("repo/.gitignore", "ignored\n");
    sh(&sandbox, "cd repo; git init -qb main; git add .; git commit -qm start");
    sandbox.profile(
        "git",
        &format!("preset = 'shell'\nconcurrency = 8\nbackoff = 0\nbase = 'main'\n{WORKTREE}"),
    );
    sandbox
}

/// Runs a script in the sandbox's root, and returns what it printed. It must succeed.
#[track_caller]
pub fn sh(sandbox: &Sandbox, script: &str) -> String {
    let outcome = Outcome::from(sandbox.program("sh").args(["-ec", script]).output().unwrap());
    assert_eq!(outcome.code, 0, "{script}: {outcome:?}");
    outcome.stdout.trim().to_owned()
}

#[track_caller]
pub fn commit_of(sandbox: &Sandbox, revision: &str) -> String {
    sh(sandbox, &format!("git -C repo rev-parse {revision}"))
}

/// Publishes `script` for the profile `git`.
#[track_caller]
pub fn add(sandbox: &Sandbox, script: &str, options: &[&str]) -> String {
    sandbox.add(&[&["--profile", "git", "--sh", script], options].concat())
}

#[track_caller]
pub fn last_run(sandbox: &Sandbox, task: &str) -> Value {
    sandbox.show(task)["runs"].as_array().unwrap().last().unwrap().clone()
}

/// Gives `repo` a hook that runs `script`.
pub fn hook(sandbox: &Sandbox, name: &str, script: &str) {
    sandbox.write(format!("repo/.git/hooks/{name}"), format!("#!/bin/sh\n{script}\n"));
    sh(sandbox, &format!("chmod +x repo/.git/hooks/{name}"));
}
