//! What lands, and where.

use serde_json::json;

use crate::crew::fields;
use crate::delivery::{CHECK, files, git, states, told, with_author, work, write};
use crate::dispatch::assert_says;
use crate::repository::sh;

const TWO_COMMITS: &str = "for n in 1 2; do touch $DROVER_TASK-$n; git add .; git commit -qm \"Step $n\" --author 'Worker <w@example.com>'; done; echo Did it";

/// `None` if commits cannot be signed here.
fn landed_by(method: &str) -> Option<drover_tests::Sandbox> {
    if std::process::Command::new("ssh-keygen").arg("-?").output().is_err() {
        drover_tests::skip(
            std::thread::current().name().unwrap_or_default(),
            "it needs ssh-keygen, which tests/run installs",
        );
        return None;
    }
    let sandbox = with_author(&format!("land = '{method}'\n{CHECK}"));
    sh(
        &sandbox,
        "ssh-keygen -qt ed25519 -N '' -f key; echo \"* $(cat key.pub)\" > signers; cd repo; git config gpg.format ssh; git config user.signingkey ~/key; git config gpg.ssh.allowedSignersFile ~/signers",
    );
    // The target moves on while it works, and only what is made after that is signed.
    write(
        &sandbox,
        &format!(
            "{TWO_COMMITS}; git -C ~/repo commit -qm Meanwhile --allow-empty; git config commit.gpgsign true"
        ),
        "",
        &[],
    );
    sandbox.ok(&["daemon", "--until-idle"]);
    let landed = sandbox.show("1")["landed"].clone();
    assert_eq!(fields(&landed, "commit target"), json!([git(&sandbox, "rev-parse main"), "main"]));
    assert!(landed["at"].is_string() && sandbox.read("passed").contains(landed["commit"].as_str().unwrap()));
    assert_eq!(
        (sh(&sandbox, "ls repo | xargs"), git(&sandbox, "status --porcelain")),
        ("1-1 1-2 file".into(), String::new())
    );
    assert_eq!(git(&sandbox, "worktree list").lines().count(), 2, "the queue's own checkout is gone");
    Some(sandbox)
}

#[test]
fn squash_has_the_title_the_summary_the_trailer_its_author_and_a_signature() {
    let Some(sandbox) = landed_by("squash") else { return };
    assert_eq!(
        git(&sandbox, "log -1 --format='%an %cn %G? %p%n%B'"),
        format!(
            "Worker Test G {}\nChange it\n\nDid it\n\nDrover-Task: 1",
            git(&sandbox, "rev-parse --short main~")
        )
    );
}

#[test]
fn rebase_keeps_each_commit_and_its_author() {
    let Some(sandbox) = landed_by("rebase") else { return };
    assert_eq!(
        git(&sandbox, "log -3 --format='%s, %an, %G?'"),
        "Step 2, Worker, G\nStep 1, Worker, G\nMeanwhile, Test, N"
    );
}

#[test]
fn merge_has_the_branch_itself_as_a_parent() {
    let Some(sandbox) = landed_by("merge") else { return };
    assert_eq!(git(&sandbox, "rev-parse main^2"), git(&sandbox, "rev-parse drover/1"));
    assert_eq!(git(&sandbox, "log -1 --format='%s, %G?'"), "Merge task 1: Change it, G");
}

#[test]
fn task_goes_through_review_and_landing_and_only_then_frees_its_dependents_and_files() {
    let sandbox = super::with_queue("");
    write(&sandbox, "echo one > file", "", &["--file", "repo/file"]);
    write(&sandbox, "cat file; echo two > file", "", &["--file", "repo/file"]);
    write(&sandbox, "cat file", "", &["--after", "1"]);
    work(&sandbox);
    assert_eq!(states(&sandbox), "review ready waiting");
    assert_says(&sandbox.ok(&["why", "2"]), &["locked", "wait for that task to land"]);
    assert_says(&sandbox.run(&["wait", "2"]).stderr, &["behind task 1"]);
    sandbox.ok(&["approve", "1"]);
    assert_eq!(
        (states(&sandbox), sandbox.why("1")),
        ("landing ready waiting".into(), vec!["daemon_down".into(), "landing".into()])
    );
    work(&sandbox);
    assert_eq!([sandbox.show("2")["summary"].clone(), sandbox.show("3")["summary"].clone()], ["one", "one"]);
    // It changed nothing.
    assert_eq!(fields(&sandbox.json(&["approve", "3"]), "state landed"), json!(["done", null]));
    let of_the_first =
        sandbox.events().into_iter().filter(|event| event["task"] == 1).map(|event| event["kind"].clone());
    let stages: Vec<_> = of_the_first
        .filter(|kind| {
            ["claimed", "review", "landing", "landed", "unlocked", "done"].iter().any(|stage| kind == stage)
        })
        .collect();
    assert_eq!(stages, ["claimed", "review", "landing", "landed", "unlocked", "done"]);
}

#[test]
fn backport_lands_on_its_branch_and_a_base_outside_the_targets_history_is_refused() {
    let sandbox = with_author("land = 'squash'");
    sh(
        &sandbox,
        "cd repo; git tag old; git switch -qc release; touch only-there; git add .; git commit -qm release; git tag aside; git switch -q main; git commit -qm newer --allow-empty",
    );
    write(&sandbox, "touch fix", "", &["--base", "release"]);
    write(&sandbox, "touch from-old", "", &["--base", "old"]);
    write(&sandbox, "touch on-top", "", &["--base", "task:2"]);
    let said = sandbox.refused(&["add", "x", "--profile", "author", "--base", "aside"], 2, "invalid_input");
    assert_says(&said, &["not in the history of main"]);
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(
        ["release", "main"].map(|branch| files(&sandbox, branch)),
        ["fix only-there", "from-old on-top"]
    );
    assert_eq!(sandbox.show("1")["landed"]["target"], "release");
}

#[test]
fn pause_stops_the_queue_and_a_cancelled_task_never_lands() {
    let sandbox = with_author(
        "land = 'squash'\nreview = 'operator'\nverify = 'test -n \"$DROVER_RUN\" || { echo >> ~/checking; until [ -e ~/go ]; do sleep 0.02; done; }'",
    );
    crate::delivery::queue_up(&sandbox, &[("touch a", ""), ("touch b", "")]);
    sandbox.start();
    sandbox.until_written("checking");
    sandbox.ok(&["cancel", "1"]);
    sandbox.ok(&["pause"]);
    sandbox.write("go", "");
    sandbox.until("the queue has stopped", || {
        sh(&sandbox, "find home/state/landing -mindepth 1 -type d").is_empty()
    });
    assert_eq!(
        (files(&sandbox, "main"), sandbox.why("2")),
        (String::new(), vec!["fleet_paused".into(), "landing".into()])
    );
    sandbox.ok(&["resume"]);
    sandbox.until_state("2", "done");
    assert_eq!((files(&sandbox, "main"), told(&sandbox, "landed").len()), ("b".into(), 1));
    sandbox.refused(&["cancel", "2"], 4, "wrong_state");
}

#[test]
fn gc_removes_a_landed_tasks_branch_and_worktree_and_its_rounds_go_with_the_task() {
    let sandbox = with_author(
        "land = 'squash'\nreview = 'operator'\nsetup = 'touch by-setup'\nverify = 'echo more >> file'",
    );
    write(
        &sandbox,
        "touch a; git add a; git commit -qm a; git commit -q --amend -m amended",
        "git reset -q --hard main; touch b",
        &[],
    );
    write(&sandbox, "touch c", "", &[]);
    work(&sandbox);
    sandbox.ok(&["reject", "1", "Start over"]);
    work(&sandbox);
    ["1", "2"].into_iter().for_each(|task| _ = sandbox.ok(&["approve", task]));
    work(&sandbox);
    sh(
        &sandbox,
        "cd home/work/2.repo; git switch -q --detach; git commit -qm 'A person, afterwards' --allow-empty; git switch -q drover/2",
    );
    assert_says(
        &sandbox.ok(&["gc", "--workspaces", "0"]),
        &["1.repo and its branch, drover/1", "2.repo: it has 1 commit"],
    );
    let rounds = || git(&sandbox, "for-each-ref --format='%(objectname)' 'refs/drover/1-*/*'");
    let runs = sandbox.show("1")["runs"].clone();
    assert_eq!(
        rounds(),
        format!("{}\n{}", runs[0]["commit"].as_str().unwrap(), runs[1]["commit"].as_str().unwrap())
    );
    sandbox.ok(&["gc", "--workspaces", "0", "--tasks", "0"]);
    assert_eq!(rounds(), "");
}
