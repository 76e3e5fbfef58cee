//! A conflict or a failed check goes back to its author.

use serde_json::json;

use super::with_queue;
use crate::crew::fields;
use crate::delivery::{author, files, git, queue_up, states, with_author, work, write};
use crate::dispatch::assert_says;
use crate::repository::sh;

#[test]
fn next_run_has_the_target_merged_in_and_markers_that_are_left_refuse_its_result() {
    let sandbox = with_queue("");
    let again = "cp file ~/found-$DROVER_ATTEMPT; git status --short > ~/status-$DROVER_ATTEMPT
        case $DROVER_ATTEMPT in 2) true;; 3) git commit -qam 'With markers';; 4) echo both > file;; esac";
    queue_up(&sandbox, &[("echo one > file; touch other", ""), ("echo two > file", again)]);
    work(&sandbox);
    assert_says(&sandbox.read("brief-2-2"), &["conflicts with main in: file", "left marked"]);
    assert_says(&sandbox.read("found-2"), &["<<<<<<< HEAD\ntwo\n=======\none\n>>>>>>> "]);
    assert_says(&sandbox.read("status-2"), &["UU file", "A  other"]);
    for attempt in [3, 4] {
        assert_says(
            &sandbox.read(format!("brief-2-{attempt}")),
            &["was sent back", "conflict markers are left in file"],
        );
    }
    assert_eq!(
        fields(&sandbox.show("2"), "state rejections"),
        json!(["review", 1]),
        "its new commit needs a new approval"
    );
    sandbox.ok(&["approve", "2"]);
    work(&sandbox);
    assert_eq!(
        (git(&sandbox, "show main:file"), git(&sandbox, "rev-list --count main")),
        ("both".into(), "3".into())
    );
}

#[test]
fn conflict_that_is_resolved_without_git_lands_by_every_method() {
    for method in ["squash", "merge", "rebase"] {
        let sandbox = with_author(&format!("land = '{method}'"));
        let meanwhile = "(cd ~/repo; echo theirs > file; git commit -qam theirs)";
        write(
            &sandbox,
            &format!("touch a; git add a; git commit -qm a; echo mine > file; {meanwhile}"),
            "echo both > file",
            &[],
        );
        sandbox.ok(&["daemon", "--until-idle"]);
        assert_eq!(
            (git(&sandbox, "show main:file"), files(&sandbox, "main")),
            ("both".into(), "a".into()),
            "{method}"
        );
        assert_eq!(git(&sandbox, "rev-list --merges main").is_empty(), method != "merge", "{method}");
    }
}

#[test]
fn setup_runs_again_on_the_merged_target_and_its_files_are_not_in_the_way() {
    let sandbox = with_queue("setup = 'ls >> ~/set-up-$DROVER_RUN; echo generated >> file'");
    queue_up(&sandbox, &[("touch oil; echo one > file", ""), ("touch water", "rm water")]);
    work(&sandbox);
    assert_eq!(
        (sandbox.read("set-up-3"), states(&sandbox)),
        ("file\noil\nwater\n".into(), "done review".into())
    );
    assert_eq!(git(&sandbox, "show drover/2:file"), "one");
}

#[test]
fn landing_counts_toward_review_rounds() {
    let sandbox = with_author("land = 'squash'\nreview_rounds = 1");
    let clash =
        "echo mine $DROVER_RUN > file; cd ~/repo; echo theirs $DROVER_RUN > file; git commit -qam theirs";
    write(&sandbox, clash, clash, &["--file", "repo/file"]);
    work(&sandbox);
    assert_eq!(
        (fields(&sandbox.show("1"), "state rejections failures"), sandbox.json(&["locks"])),
        (json!(["blocked", 2, 0]), json!([]))
    );
}

#[test]
fn commit_with_a_secret_that_was_declared_since_is_sent_back() {
    let mut sandbox = with_queue("");
    let leak = "echo hunter2hunter2 > key; git add key; git commit -qm key; git rm -q key; touch a";
    author(&sandbox, "review = 'operator'\nland = 'merge'");
    queue_up(&sandbox, &[(leak, "git reset -q --soft main")]);
    sandbox.env.push(("KEY".into(), "hunter2hunter2".into()));
    author(&sandbox, "land = 'merge'\nsecrets = ['KEY']");
    work(&sandbox);
    assert_says(&sandbox.read("brief-1-2"), &["key has the value of a secret"]);
    sandbox.ok(&["approve", "1"]);
    work(&sandbox);
    assert_eq!(
        (files(&sandbox, "main"), sh(&sandbox, "git -C repo log -p main | grep -c hunter2 || true")),
        ("a".into(), "0".into())
    );
}
