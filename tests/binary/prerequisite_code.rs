//! A worktree task starts with the commits of its prerequisites.

use crate::delivery::{files, git, states, with_author, work, write};
use crate::dispatch::assert_says;
use crate::repository::{add, sh, with_repository};

#[test]
fn task_starts_from_its_base_with_all_its_prerequisites_commits() {
    let sandbox = with_repository();
    sh(&sandbox, "git init -qb main elsewhere; git -C elsewhere commit -qm other --allow-empty");
    for name in ["a", "b", "c"] {
        add(&sandbox, &format!("touch {name}"), &[]);
    }
    add(&sandbox, "touch foreign", &["--dir", "elsewhere"]);
    sandbox.add(&["--sh", "true"]);
    add(&sandbox, "touch d", &["--after", "1,2,3,4,5"]);
    add(&sandbox, "touch e", &["--after", "6"]);
    add(&sandbox, "touch alone", &["--after", "6", "--base", "main"]);
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(
        ["drover/6", "drover/7", "drover/8", "main"].map(|branch| files(&sandbox, branch)),
        ["a b c d", "a b c d e", "alone", ""]
    );
}

#[test]
fn prerequisites_that_conflict_block_the_task_until_it_is_given_a_base() {
    let sandbox = with_repository();
    add(&sandbox, "echo one > file; echo one > 'other file'", &[]);
    add(&sandbox, "echo two > file; echo two > 'other file'", &[]);
    let task = add(&sandbox, "cat file", &["--after", "1,2", "--attempts", "3"]);
    work(&sandbox);
    let shown = sandbox.show(&task);
    assert_says(shown["blocked_reason"].as_str().unwrap(), &["task 2", "task 1", "file, other file"]);
    assert_eq!((&shown["failures"], shown["runs"].as_array().unwrap().len()), (&0.into(), 1));
    assert_says(&sandbox.ok(&["why", &task]), &["drover edit 3 --base"]);
    sandbox.ok(&["edit", &task, "--base", "drover/2"]);
    work(&sandbox);
    assert_eq!(sandbox.show(&task)["summary"], "two");
}

#[test]
fn squashed_prerequisite_is_not_merged_again_even_through_another() {
    let sandbox = with_author("");
    write(&sandbox, "echo one > file", "", &[]);
    write(&sandbox, "echo two > file", "", &["--after", "1"]);
    work(&sandbox);
    sandbox.ok(&["land", "1", "--method", "squash"]);
    work(&sandbox);
    // Git alone would find the changes of tasks 1 and 2 in conflict.
    let task = write(&sandbox, "cat file; touch three", "", &["--after", "1,2"]);
    work(&sandbox);
    assert_eq!(sandbox.show(&task)["summary"], "two");
    assert_says(&sandbox.ok(&["diff", &task]), &["-one\n+two"]);
    sandbox.ok(&["land", &task, "--method", "squash"]);
    work(&sandbox);
    assert_eq!(
        (states(&sandbox), git(&sandbox, "show main:file"), git(&sandbox, "rev-list --count main")),
        ("done done done".into(), "two".into(), "3".into())
    );
    assert_eq!(sandbox.show("2")["landed"]["commit"], git(&sandbox, "rev-parse main"), "it came with task 3");
}
