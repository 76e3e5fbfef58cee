//! Clearing up: `gc` and retention remove what is old, and never anybody's work.

mod commits;
mod in_use;
mod scratch;

use drover_tests::Sandbox;
use serde_json::{Value, json};

use crate::repository::{COMMIT, add, sh, with_repository};

/// Each entry of `work/` that a round met, with `removed` or the code of why it is kept.
fn fates(report: &Value) -> Vec<String> {
    let entries = ["removed", "kept"].into_iter().flat_map(|list| report[list].as_array().unwrap());
    let fate = |entry: &Value| {
        let name = entry["workspace"].as_str().unwrap().rsplit('/').next().unwrap();
        format!("{name} {}", entry["code"].as_str().unwrap_or("removed"))
    };
    let mut fates: Vec<String> = entries.map(fate).collect();
    fates.sort();
    fates
}

fn clear(sandbox: &Sandbox) -> Vec<String> {
    fates(&sandbox.json(&["gc", "--workspaces", "0"]))
}

#[test]
fn dirty_untracked_unmerged_and_needed_worktrees_are_kept_and_listed() {
    let sandbox = with_repository();
    // Neither a setting that hides files nor a pushed copy of the branch makes work safe to remove.
    sh(
        &sandbox,
        "git init -q --bare remote; cd repo; git remote add origin ~/remote; git config status.showUntrackedFiles no",
    );
    add(&sandbox, "touch ignored", &[]);
    add(&sandbox, "true", &[]);
    add(&sandbox, "true", &[]);
    add(&sandbox, &format!("{COMMIT}; git push -q origin HEAD"), &[]);
    add(&sandbox, &format!("git switch -q --detach; {COMMIT}"), &[]);
    add(&sandbox, "true", &[]);
    add(&sandbox, "true", &[]);
    add(&sandbox, "git worktree lock .", &[]);
    add(&sandbox, "true", &["--base", "task:4"]);
    let waiting = add(&sandbox, "true", &["--base", "task:6", "--at", "+1h"]);
    sandbox.ok(&["daemon", "--until-idle"]);
    sh(&sandbox, "echo edit > home/work/2.repo/file; touch home/work/3.repo/new");
    sh(&sandbox, "cd home/work/7.repo; git update-index --assume-unchanged file; echo edit > file");
    assert_eq!(fates(&sandbox.json(&["gc"])).iter().filter(|fate| fate.ends_with("recent")).count(), 8);

    let before = sh(&sandbox, "find home/work | sort; git -C repo branch");
    let foreseen = fates(&sandbox.json(&["gc", "--workspaces", "0", "--dry-run"]));
    assert_eq!(sh(&sandbox, "find home/work | sort; git -C repo branch"), before);
    let expected = [
        "1.repo removed",
        "2.repo dirty",
        "3.repo untracked",
        "4.repo unmerged",
        "5.repo unmerged",
        "6.repo needed",
        "7.repo dirty",
        "8.repo needed",
        "9.repo removed",
    ];
    assert_eq!(foreseen, expected);
    assert_eq!(clear(&sandbox), expected);
    assert!(sandbox.ok(&["gc", "--workspaces", "0"]).contains("2.repo: changes are not committed: file\n"));

    sh(&sandbox, "git -C repo merge -q drover/4");
    sandbox.ok(&["cancel", &waiting]);
    clear(&sandbox);
    assert_eq!(sh(&sandbox, "echo $(ls home/work)"), "2.repo 3.repo 5.repo 7.repo 8.repo");
    let branches = sh(&sandbox, "echo $(git -C repo branch --format='%(refname:short)')");
    assert_eq!(branches, "drover/2 drover/3 drover/5 drover/7 drover/8 main");
    assert_eq!(sandbox.events().iter().filter(|event| event["kind"] == "workspace_removed").count(), 4);
}

#[test]
fn the_users_own_folder_or_a_link_to_one_is_untouched() {
    let sandbox = Sandbox::new();
    sandbox.worker("plain", "ln -s ~/mine link; mkdir -p locked/in; chmod 500 locked", "");
    let precious = ["mine/file", "home/work/1/file", "home/work/2/file", "home/work/notes/file"];
    precious.iter().for_each(|path| drop(sandbox.write(path, "precious")));
    sandbox.add(&["adopts a folder", "--profile", "plain"]);
    sandbox.add(&["is given one", "--profile", "plain", "--dir", "home/work/2"]);
    for title in ["becomes a link", "holds a link", "is borrowed"] {
        sandbox.add(&[title, "--profile", "plain"]);
    }
    sandbox.ok(&["daemon", "--until-idle"]);
    sandbox.add(&["--dir", "home/work/5/locked", "--hold", "--", "true"]);
    sh(&sandbox, "chmod -R u+w home/work/3; rm -r home/work/3; ln -s ~/mine home/work/3");
    assert_eq!(
        clear(&sandbox),
        ["1 not_ours", "2 not_ours", "3 not_ours", "4 removed", "5 needed", "notes not_ours"]
    );
    assert!(precious.iter().all(|path| sandbox.read(path) == "precious"));
    assert_eq!(sh(&sandbox, "chmod -R u+w home/work; echo $(ls home/work)"), "1 2 3 5 notes");
}

#[test]
fn a_scratch_folder_is_kept_for_the_work_in_a_clone_inside_it() {
    let sandbox = with_repository();
    sandbox.profile("scratch", "preset = 'shell'\nworkspace = 'scratch'");
    for work in ["true", "echo edit > file", COMMIT, "echo edit > file; git stash -q"] {
        let script = format!("git clone -q ~/repo deep/clone && cd deep/clone && {work}");
        sandbox.add(&["--profile", "scratch", "--sh", &script]);
    }
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(clear(&sandbox), ["1 removed", "2 dirty", "3 unmerged", "4 unmerged"]);
}

#[test]
fn a_new_board_does_not_remove_the_old_boards_workspaces() {
    let sandbox = Sandbox::new();
    sandbox.worker("plain", "touch file", "");
    for _ in 0..2 {
        sandbox.swap_the_board();
        sandbox.add(&["work", "--profile", "plain"]);
        sandbox.ok(&["daemon", "--until-idle"]);
    }
    assert_eq!(clear(&sandbox), ["1 not_ours"]);
}

#[test]
fn old_tasks_go_with_all_that_is_theirs_and_no_id_comes_back() {
    let sandbox = with_repository();
    let needed = sandbox.add(&["--key", "needed", "--", "true"]);
    sandbox.add(&["--after", &needed, "--at", "+1h", "--", "true"]);
    add(&sandbox, COMMIT, &[]);
    let script = "drover once send -- echo sent; drover comment --key note hello; drover submit ok --artifact repo/file";
    let old = sandbox.add(&["--key", "old", "--sh", script]);
    let archived = sandbox.add(&["--after", &old, "--", "true"]);
    sandbox.ok(&["daemon", "--until-idle"]);
    sandbox.ok(&["archive", &archived]);
    sandbox.ok(&["agent", "enroll", "editor"]);
    sandbox.ok(&["open", "the last task and run", "--as", "editor"]);
    sandbox.ok(&["submit", "--as", "editor"]);
    ["read", "unread"].iter().for_each(|text| drop(sandbox.ok(&["send", "editor", text])));
    sandbox.ok(&["ack", "1", "--as", "editor"]);
    let (events, old_run) = (sandbox.events(), sandbox.show(&old)["runs"][0]["id"].to_string());
    let files = ["artifacts", "logs/runs"].map(|folder| sandbox.home.join(folder).join(&old_run));

    assert_eq!(sandbox.json(&["gc"])["forgotten"]["tasks"], 0);
    assert_eq!(sandbox.json(&["gc", "--tasks", "1h"])["forgotten"]["tasks"], 0);
    assert_eq!(sandbox.json(&["gc", "--tasks", "0", "--dry-run"])["forgotten"]["tasks"], 3);
    assert!(sandbox.events() == events && files.iter().all(|path| path.exists()));
    let report = sandbox.json(&["gc", "--tasks", "0", "--workspaces", "0"]);
    let forgotten = &report["forgotten"];
    assert_eq!(
        [&forgotten["tasks"], &forgotten["runs"], &forgotten["messages"], &report["spared_tasks"]],
        [3, 3, 1, 2]
    );

    assert!(!files.iter().any(|path| path.exists()));
    sandbox.refused(&["show", &old], 3, "no_such_task");
    sandbox.refused(&["resolve", "1", "gone"], 3, "no_such_comment");
    sandbox.refused(&["heartbeat", "--as", "editor"], 4, "no_identity");
    let counts = sandbox.json(&["status"])["tasks"].clone();
    assert_eq!([&counts["done"], &counts["waiting"]], [2, 1]);
    assert_eq!(sandbox.json(&["inbox", "--as", "editor"])[0]["text"], "unread");
    let left = sandbox.events();
    let (newest, earlier) = left.split_last().unwrap();
    assert_eq!([&newest["kind"], &newest["data"]["tasks"]], [&json!("forgotten"), &json!([4, 5, 6])]);
    assert_eq!(newest["seq"], events.len() + 1);
    assert!(earlier.iter().all(|event| event["task"].as_u64().is_some_and(|task| task <= 3)));

    assert_eq!(sandbox.add(&["--key", "needed", "--", "true"]), needed);
    assert_eq!(sandbox.add(&["--key", "old", "--", "true"]), "7");
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(sandbox.show("7")["runs"][0]["id"], 6);
}

#[test]
fn a_history_of_many_batches_goes_and_the_numbers_carry_on_from_it() {
    let sandbox = Sandbox::new();
    let root = sandbox.add(&["root"]);
    let rows: String = (0..700)
        .map(|row| format!("{}\n", json!({"title": "t", "after": 1, "key": row.to_string()})))
        .collect();
    assert_eq!(sandbox.feed(&["add", "--from", "-"], rows.as_bytes()).code, 0);
    sandbox.ok(&["cancel", &root, "--cascade"]);
    assert_eq!(sandbox.json(&["gc", "--tasks", "0"])["forgotten"]["tasks"], 701);
    sandbox.ok(&["gc", "--tasks", "0"]);
    assert_eq!(sandbox.json(&["list", "--all"]), json!([]));
    assert_eq!(sandbox.json(&["status"])["tasks"]["cancelled"], 0);
    assert_eq!(sandbox.add(&["next", "--key", "699"]), "702");
    let numbers: Vec<Value> = sandbox.events().iter().map(|event| event["seq"].clone()).collect();
    assert_eq!(numbers, [2 * 701 + 4, 2 * 701 + 5]);
}

#[test]
fn an_alert_is_not_forgotten_before_it_is_delivered() {
    let sandbox = Sandbox::new();
    sandbox.settings("[[notify]]\non = ['cancelled', 'paused']\ncommand = 'cat >> ~/heard'");
    sandbox.ok(&["pause"]);
    let task = sandbox.add(&["--", "true"]);
    sandbox.ok(&["cancel", &task]);
    assert_eq!(sandbox.json(&["gc", "--tasks", "0"])["spared_tasks"], 1);
    sandbox.start();
    sandbox.until("both are heard", || sandbox.read("heard").lines().count() == 2);
    sandbox.until("it is forgotten", || sandbox.json(&["gc", "--tasks", "0"])["forgotten"]["tasks"] == 1);
}

#[test]
fn the_daemon_applies_the_retention_by_itself() {
    let sandbox = with_repository();
    sandbox.settings("[retention]\nworkspaces = '1ms'\ntasks = '1ms'");
    let (empty, unmerged) = (add(&sandbox, "true", &[]), add(&sandbox, COMMIT, &[]));
    sandbox.start();
    sandbox.until("the task is forgotten", || sandbox.run(&["show", &empty]).code == 3);
    sandbox.until_state(&unmerged, "done");
    assert_eq!(sh(&sandbox, "ls home/work"), "2.repo");
}

#[test]
fn only_the_operator_clears_up_and_only_under_settings_that_can_be_read() {
    let sandbox = Sandbox::new();
    sandbox.worker("plain", "touch file", "");
    sandbox.add(&["work", "--profile", "plain"]);
    sandbox.ok(&["daemon", "--until-idle"]);
    sandbox.refused(&["gc", "--as", "somebody"], 4, "not_allowed");
    sandbox.settings("[retention]\nworkspaces = 'for good'");
    let said = sandbox.refused(&["gc"], 2, "invalid_settings");
    assert!(said.contains("line 2") && said.contains("\"forever\""), "{said}");
    sandbox.settings("[retention]\nworkspaces = 'forever'");
    assert_eq!(fates(&sandbox.json(&["gc"])), ["1 recent"]);
    sandbox.settings("[retention]\nworkspaces = 0");
    assert_eq!(fates(&sandbox.json(&["gc"])), ["1 removed"]);
}

#[test]
fn an_age_that_may_mean_days_or_months_deletes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["cancel", &sandbox.add(&["--", "true"])]);
    for (settings, remedy) in [
        ("[retention]\ntasks = 90", "\"90d\""),
        ("[retention]\nworkspaces = '7'", "\"7d\""),
        ("[logs]\nkeep = 30", "\"30d\""),
        ("[retention]\ntasks = '3M'", "90d"),
    ] {
        sandbox.settings(settings);
        let said = sandbox.refused(&["gc"], 2, "invalid_settings");
        assert!(said.contains("line 2") && said.contains(remedy), "{said}");
    }
    sandbox.settings("[retention]\ntasks = 86400\nworkspaces = '90s'");
    sandbox.ok(&["gc"]);
    for arguments in ["gc --tasks 30", "gc --workspaces 7", "schedule add monthly --every 1M -- true"] {
        assert_eq!(sandbox.run(&arguments.split(' ').collect::<Vec<_>>()).code, 2, "{arguments}");
    }
    assert_eq!(sandbox.show("1")["state"], "cancelled");
}

#[test]
fn a_workspace_stays_while_a_schedule_works_in_it() {
    let sandbox = Sandbox::new();
    sandbox.worker("plain", "touch job", "");
    ["given", "stood in", "unused"]
        .iter()
        .for_each(|title| drop(sandbox.add(&[title, "--profile", "plain"])));
    sandbox.ok(&["daemon", "--until-idle"]);
    sandbox.ok(&["schedule", "add", "given", "--every", "1h", "--dir", "home/work/1", "--", "true"]);
    let mut inside = sandbox.command(&["schedule", "add", "inside", "--every", "1h", "--", "true"]);
    assert!(inside.current_dir(sandbox.home.join("work/2")).output().unwrap().status.success());
    assert_eq!(clear(&sandbox), ["1 needed", "2 needed", "3 removed"]);
    sandbox.ok(&["schedule", "remove", "given"]);
    assert_eq!(clear(&sandbox), ["1 removed", "2 needed"]);
}

#[test]
fn a_bare_repository_keeps_its_workspace_unless_it_is_a_committed_fixture() {
    let sandbox = with_repository();
    sh(
        &sandbox,
        "cd repo; git clone -q --bare . fixture.git; touch fixture.git/refs/keep; git add .; git commit -qm fixture",
    );
    sandbox.profile("scratch", "preset = 'shell'\nworkspace = 'scratch'");
    let script =
        format!("git clone -q --bare ~/repo bare; git clone -q bare clone; cd clone; {COMMIT}; git push -q");
    sandbox.add(&["--profile", "scratch", "--sh", &script]);
    add(&sandbox, "test -d fixture.git/refs", &[]);
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(clear(&sandbox), ["1 unmerged", "2.repo removed"]);
}

#[test]
fn a_filter_that_a_worker_left_does_not_see_the_environment_of_gc() {
    let sandbox = with_repository();
    let filter = "git config filter.note.clean 'env > ~/seen; cat'; echo '* filter=note' > ~/repo/.git/info/attributes";
    add(&sandbox, &format!("mkdir -p ~/repo/.git/info; {filter}; touch -t 200101010000 file"), &[]);
    sandbox.ok(&["daemon", "--until-idle"]);
    assert!(
        sandbox.command(&["gc", "--workspaces", "0"]).env("PRIVATE", "1").output().unwrap().status.success()
    );
    let seen = sandbox.read("seen");
    assert!(seen.contains("HOME=") && !seen.contains("PRIVATE"), "{seen}");
}

#[test]
fn what_a_schedule_comes_after_is_kept_until_the_schedule_is_removed() {
    let sandbox = with_repository();
    add(&sandbox, "true", &[]);
    sandbox.ok(&["daemon", "--until-idle"]);
    sandbox.add(&["--hold", "--", "true"]);
    let schedule = |name, options: &[&str]| {
        sandbox.ok(&[
            &["schedule", "add", name, "--every", "1h", "--profile", "git", "--sh", "true"],
            options,
        ]
        .concat())
    };
    schedule("based", &["--base", "task:1"]);
    schedule("gated", &["--after", "2"]);
    sandbox.ok(&["cancel", "2"]);
    let gc = || sandbox.json(&["gc", "--workspaces", "0", "--tasks", "0"]);
    let report = gc();
    assert_eq!((fates(&report), &report["spared_tasks"]), (vec!["1.repo needed".into()], &json!(2)));
    assert!(sandbox.run(&["schedule", "trigger", "gated"]).stderr.contains("task 2 is cancelled"));
    sandbox.ok(&["schedule", "trigger", "based"]);
    sandbox.ok(&["daemon", "--until-idle"]);
    ["based", "gated"].iter().for_each(|name| drop(sandbox.ok(&["schedule", "remove", name])));
    assert_eq!(gc()["forgotten"]["tasks"], 3);
}

#[test]
fn commits_that_were_left_behind_on_no_branch_keep_their_worktree() {
    let sandbox = with_repository();
    add(&sandbox, &format!("git switch -q --detach; {COMMIT}; git switch -q drover/1"), &[]);
    add(&sandbox, "git switch -q --detach; git switch -q drover/2", &[]);
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(fates(&sandbox.json(&["gc", "--workspaces", "0"])), ["1.repo unmerged", "2.repo removed"]);
}
