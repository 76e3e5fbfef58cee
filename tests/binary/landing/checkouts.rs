//! The user's checkout is safe.

use super::{until_why, with_queue};
use crate::delivery::{files, git, queue_up, told, work};
use crate::dispatch::assert_says;
use crate::repository::sh;

#[test]
fn edited_untracked_and_ignored_files_in_the_way_are_named_and_left_alone() {
    let sandbox = with_queue("");
    queue_up(&sandbox, &[("echo new > file; echo new > added; echo new > ignored; git add -f ignored", "")]);
    sh(
        &sandbox,
        "cd repo; git config merge.autoStash true; for name in file added ignored beside; do echo mine > $name; done; git add beside",
    );
    sandbox.start();
    assert_says(&until_why(&sandbox, "1", "checkout_busy"), &["added, file, ignored"]);
    assert_eq!(sh(&sandbox, "cd repo; cat file added ignored; git stash list"), "mine\nmine\nmine");
    sh(&sandbox, "cd repo; git checkout -q file; rm added ignored");
    sandbox.until_state("1", "done");
    assert_eq!(
        sh(&sandbox, "cd repo; cat file added ignored; git status --short"),
        "new\nnew\nnew\nA  beside"
    );
    assert_eq!(told(&sandbox, "landing_check").len(), 1, "the check is not repeated while it waits");
}

#[test]
fn queue_waits_for_a_rebase_of_the_target_and_for_another_gits_lock() {
    let sandbox = with_queue("");
    queue_up(&sandbox, &[("touch a", "")]);
    sh(
        &sandbox,
        "cd repo; git commit -qm second --allow-empty; GIT_SEQUENCE_EDITOR='echo break >>' git rebase -qi HEAD~ 2>/dev/null",
    );
    sandbox.start();
    assert_says(&until_why(&sandbox, "1", "checkout_busy"), &["a rebase of main is under way"]);
    sandbox.ok(&["pause"]);
    sh(&sandbox, "cd repo; git rebase --continue 2>/dev/null; touch .git/index.lock");
    sandbox.ok(&["resume"]);
    sandbox.until("git's own words are shown", || sandbox.ok(&["why", "1"]).contains("index.lock"));
    sh(&sandbox, "rm repo/.git/index.lock");
    sandbox.until_state("1", "done");
}

#[test]
fn target_is_updated_wherever_it_is_checked_out_and_another_branch_is_untouched() {
    let sandbox = with_queue("");
    queue_up(&sandbox, &[("touch a", "")]);
    sh(&sandbox, "cd repo; git switch -qc feature; echo mine > a");
    work(&sandbox);
    assert_eq!(
        (files(&sandbox, "main"), files(&sandbox, "feature"), git(&sandbox, "status --short")),
        ("a".into(), String::new(), "?? a".into())
    );
    git(&sandbox, "worktree add -q ../second main");
    queue_up(&sandbox, &[("touch b", "")]);
    work(&sandbox);
    assert_eq!(sh(&sandbox, "ls second | xargs; git -C second status --short"), "a b file");
}

#[test]
fn lock_on_the_branch_is_waited_for_before_any_file_is_touched() {
    let sandbox = with_queue("");
    queue_up(&sandbox, &[("echo new > file", "")]);
    let written = || sh(&sandbox, "stat -c '%i %y' repo/file");
    let (before, lock) = (written(), sandbox.write("repo/.git/refs/heads/main.lock", ""));
    sandbox.start();
    assert_says(&until_why(&sandbox, "1", "checkout_busy"), &["main.lock"]);
    assert_eq!(written(), before);
    std::fs::remove_file(lock).unwrap();
    sandbox.until_state("1", "done");
}
