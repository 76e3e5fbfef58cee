//! Landing on a remote's branch.

use serde_json::json;

use super::{until_why, with_queue};
use crate::crew::fields;
use crate::delivery::{add_remote, files, git, queue_up, states, work, write};
use crate::dispatch::assert_says;
use crate::repository::{hook, sh};

fn with_remote() -> drover_tests::Sandbox {
    let sandbox = with_queue("remote = 'origin'");
    add_remote(&sandbox);
    sandbox
}

fn somebody_pushes(file: &str) -> String {
    format!("(cd ~/other; git pull -q; touch {file}; git add .; git commit -qm {file}; git push -q)")
}

fn on_the_remote(sandbox: &drover_tests::Sandbox) -> String {
    sh(sandbox, "git -C origin.git ls-tree --name-only main | grep -v -e file -e gitignore | xargs")
}

#[test]
fn worktree_is_cut_from_the_remote_and_a_push_that_loses_a_race_is_checked_anew() {
    let sandbox = with_remote();
    sh(&sandbox, &somebody_pushes("before"));
    queue_up(&sandbox, &[("ls > seen", "")]);
    hook(
        &sandbox,
        "pre-push",
        &format!("unset GIT_DIR; test -e ~/other/race || {}", somebody_pushes("race")),
    );
    work(&sandbox);
    assert_eq!(
        (on_the_remote(&sandbox), git(&sandbox, "show main:seen")),
        ("before race seen".into(), "before\nfile\nseen".into())
    );
    let tip = sh(&sandbox, "git -C origin.git rev-parse main");
    assert_eq!(
        [
            sandbox.show("1")["landed"]["commit"].as_str().unwrap(),
            sandbox.read("passed").lines().last().unwrap()
        ],
        [&tip, &tip]
    );
    assert_eq!(
        sh(&sandbox, "git -C origin.git for-each-ref --format='%(refname)'"),
        if sandbox.database.is_some() { "refs/heads/drover/1\nrefs/heads/main" } else { "refs/heads/main" },
        "only a shared board pushes branches"
    );
}

#[test]
fn users_own_commits_are_never_pushed_and_their_files_never_hold_up_a_push() {
    let sandbox = with_remote();
    sh(&sandbox, "cd repo; touch private; git add .; git commit -qm private; echo mine > a");
    queue_up(&sandbox, &[("touch a", "")]);
    work(&sandbox);
    assert_eq!(
        (on_the_remote(&sandbox), files(&sandbox, "main"), sandbox.read("repo/a")),
        ("a".into(), "private".into(), "mine\n".into())
    );
}

#[test]
fn refused_push_is_shown_in_gits_words_and_an_unreachable_remote_costs_nothing() {
    let sandbox = with_remote();
    queue_up(&sandbox, &[("touch a", "")]);
    sh(
        &sandbox,
        "printf '#!/bin/sh\necho main is protected; exit 1' > origin.git/hooks/pre-receive; chmod +x origin.git/hooks/pre-receive",
    );
    sandbox.start();
    assert_says(&until_why(&sandbox, "1", "push_refused"), &["main is protected"]);
    sh(&sandbox, "mv origin.git away.git; rm away.git/hooks/pre-receive");
    assert_says(&until_why(&sandbox, "1", "remote_unreachable"), &["origin.git"]);
    write(&sandbox, "touch b", "", &[]);
    assert_says(&until_why(&sandbox, "2", "profile_held"), &["cannot fetch main from origin"]);
    sh(&sandbox, "mv away.git origin.git");
    assert_eq!(fields(&sandbox.until_state("1", "done"), "failures rejections"), json!([0, 0]));
    assert_eq!(sandbox.until_state("2", "review")["failures"], 0);
}

#[test]
fn task_that_the_remote_objects_to_holds_up_no_other() {
    let sandbox = with_remote();
    queue_up(&sandbox, &[("touch a", ""), ("touch forbidden", ""), ("touch b", ""), ("touch c", "")]);
    sandbox.write(
        "origin.git/hooks/pre-receive",
        "#!/bin/sh\nread old new ref\n! git ls-tree --name-only $new | grep forbidden",
    );
    sh(&sandbox, "chmod +x origin.git/hooks/pre-receive");
    work(&sandbox);
    assert_eq!(
        (states(&sandbox), on_the_remote(&sandbox)),
        ("done landing done done".into(), "a b c".into())
    );
    assert_says(&sandbox.ok(&["why", "2"]), &["the push of task 2 was refused", "forbidden"]);
}

#[test]
fn tasks_in_two_clones_of_one_remote_are_each_built_in_their_own() {
    let sandbox = with_remote();
    write(&sandbox, "touch a", "", &[]);
    write(&sandbox, "touch b", "", &["--dir", "other"]);
    work(&sandbox);
    ["1", "2"].into_iter().for_each(|task| _ = sandbox.ok(&["approve", task]));
    sh(&sandbox, "cd other; touch a; git add .; git commit -qm 'The same'; git push -q");
    work(&sandbox);
    assert_eq!((states(&sandbox), on_the_remote(&sandbox)), ("done done".into(), "a b".into()));
}
