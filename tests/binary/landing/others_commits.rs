//! A branch has commits that are not its task's. They land only if they are meant to, and only once.

use super::with_queue;
use crate::delivery::{CHECK, author, files, git, states, with_author, work, write};
use crate::dispatch::assert_says;
use crate::repository::sh;

#[test]
fn commit_that_the_target_has_dropped_does_not_come_back_by_any_method() {
    for method in ["squash", "merge", "rebase"] {
        let sandbox = with_author(&format!("review = 'operator'\nland = '{method}'"));
        sh(&sandbox, "cd repo; touch oops; git add .; git commit -qm oops");
        write(&sandbox, "touch a", "", &[]);
        write(&sandbox, "echo mine > file", "echo both > file", &[]);
        work(&sandbox);
        sh(&sandbox, "cd repo; git reset -q --hard HEAD~1; echo theirs > file; git commit -qam theirs");
        assert_eq!(sandbox.ok(&["diff", "1", "--stat"]).lines().next(), Some(" a | 0"));
        for task in ["1", "2", "2"] {
            sandbox.ok(&["approve", task]);
            work(&sandbox);
        }
        assert_eq!((files(&sandbox, "main"), git(&sandbox, "show main:file")), ("a".into(), "both".into()));
        assert!(!git(&sandbox, "log --format=%s main").contains("oops"), "{method}");
    }
}

#[test]
fn task_that_starts_from_a_backport_lands_where_that_does() {
    let sandbox = with_author("land = 'squash'");
    sh(
        &sandbox,
        "cd repo; git switch -qc release; touch version; git add .; git commit -qm version; git switch -q main",
    );
    write(&sandbox, "touch fix", "", &["--base", "release"]);
    write(&sandbox, "touch test", "", &["--base", "task:1"]);
    write(&sandbox, "touch more", "", &["--base", "task:2"]);
    work(&sandbox);
    assert_eq!([files(&sandbox, "main"), files(&sandbox, "release")], ["", "fix more test version"]);
}

#[test]
fn tasks_that_share_a_prerequisite_do_not_undo_each_other_in_a_batch() {
    let sandbox = with_author("");
    write(&sandbox, "touch a b", "", &[]);
    write(&sandbox, "rm a", "", &["--after", "1"]);
    write(&sandbox, "touch c", "", &["--after", "1"]);
    work(&sandbox);
    sandbox.ok(&["land", "2", "3", "--method", "squash"]);
    work(&sandbox);
    assert_eq!((states(&sandbox), files(&sandbox, "main")), ("done done done".into(), "b c".into()));
}

#[test]
fn cancelled_tasks_commits_do_not_land_through_a_later_one() {
    let sandbox = with_author("");
    write(&sandbox, "touch a", "", &[]);
    write(&sandbox, "touch b", "", &["--after", "1"]);
    write(&sandbox, "touch c", "", &["--after", "2"]);
    work(&sandbox);
    for command in [["land", "1"], ["cancel", "1"], ["land", "3"]] {
        sandbox.ok(&command);
    }
    work(&sandbox);
    assert_eq!((states(&sandbox), files(&sandbox, "main")), ("cancelled done blocked".into(), String::new()));
    assert_says(&sandbox.ok(&["why", "3"]), &["commits of task 1, which is cancelled"]);
}

#[test]
fn task_that_is_completed_in_the_place_of_its_landing_gives_no_code_and_says_so() {
    let sandbox = with_queue("");
    write(&sandbox, "touch unwanted", "", &[]);
    write(&sandbox, "touch b", "", &["--after", "1"]);
    work(&sandbox);
    assert_says(&sandbox.run(&["complete", "1", "Skip it"]).stderr, &["have not landed", "drover land 1"]);
    author(&sandbox, &format!("land = 'squash'\n{CHECK}"));
    work(&sandbox);
    assert_eq!((states(&sandbox), files(&sandbox, "main")), ("done done".into(), "b".into()));
    assert_says(&sandbox.ok(&["list"]), &["not landed on main"]);
    assert_says(&sandbox.ok(&["why", "1"]), &["drover land 1"]);
}

#[test]
fn attempt_after_a_failed_check_gets_a_target_that_was_mended_meanwhile() {
    let sandbox = with_author(&format!("land = 'squash'\nattempts = 1\n{CHECK}"));
    sh(&sandbox, "cd repo; touch bad; git add .; git commit -qm broken");
    write(&sandbox, "touch a", "", &[]);
    work(&sandbox);
    assert_eq!(states(&sandbox), "blocked");
    sh(&sandbox, "cd repo; git rm -q bad; git commit -qm mended");
    sandbox.ok(&["retry", "1"]);
    work(&sandbox);
    assert_eq!((states(&sandbox), files(&sandbox, "main")), ("done".into(), "a".into()));
}
