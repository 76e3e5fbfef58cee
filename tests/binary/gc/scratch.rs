//! A scratch folder's files are nowhere else, so they stay unless the user says otherwise.

use drover_tests::Sandbox;
use serde_json::json;

use super::fates;
use super::in_use::backdate;
use crate::crew::{all, get, ok};
use crate::dispatch::assert_says;
use crate::repository::sh;

#[test]
fn scratch_folder_with_files_goes_only_by_a_retention_that_the_user_gave() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "mkdir out; echo findings > out/report.md", "");
    all(&sandbox, &["add one --profile w", "daemon --until-idle"]);
    backdate(&sandbox);
    sandbox.settings("retention.tasks = '1d'");
    let report = get(&sandbox, "gc");
    assert_eq!((fates(&report), &report["spared_tasks"]), (vec!["1 files".into()], &json!(1)));
    assert_says(&ok(&sandbox, "gc"), &["kept 1 scratch folder with files", "--workspaces"]);
    assert_eq!(fates(&get(&sandbox, "gc --workspaces 7d --dry-run")), ["1 removed"]);
    sandbox.settings("retention.workspaces = '7d'");
    assert_eq!(fates(&get(&sandbox, "gc")), ["1 removed"]);
}

#[test]
fn empty_scratch_folder_goes_when_its_task_ends() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "eval \"$DO\"", "attempts = 1\nconcurrency = 8\nmay_publish_to = ['w']");
    let work = |script: &str| sandbox.add(&["work", "--profile", "w", "--env", &format!("DO={script}")]);
    let (blocked, borrowed) = (work("exit 1"), work("await go"));
    let (cancelled, with_file) = (work("echo > $HOME/began; await never"), work("touch .hidden"));
    let (empty, hollow) = (work("true"), work("mkdir -p a/b"));
    sandbox.add(&["later", "--after", &empty, "--hold"]);
    sandbox.start();
    let folder = |task: &str| sandbox.home.join("work").join(task);
    sandbox.until("it has a folder", || folder(&borrowed).exists());
    sandbox.add(&["--dir", &format!("home/work/{borrowed}"), "--hold", "--", "true"]);
    sandbox.write("go", "");
    sandbox.until_state(&blocked, "blocked");
    for task in [&borrowed, &with_file, &empty, &hollow] {
        sandbox.until_state(task, "done");
    }
    sandbox.until_written("began");
    sandbox.ok(&["cancel", &cancelled, "--force"]);
    sandbox
        .until("they have gone", || [&cancelled, &empty, &hollow].iter().all(|task| !folder(task).exists()));
    assert_eq!(sh(&sandbox, "echo $(ls home/work)"), [&*blocked, &borrowed, &with_file].join(" "));
    sandbox.ok(&["cancel", &blocked]);
    sandbox.until("it has gone", || !folder(&blocked).exists());
    // A round would have told of them.
    assert!(sandbox.events().iter().all(|event| event["kind"] != "workspace_removed"));
}

#[test]
fn status_and_doctor_say_how_much_is_kept() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "head -c 1048576 /dev/urandom > data", "");
    assert!(!ok(&sandbox, "status").contains("kept"));
    all(&sandbox, &["add one --profile w", "add two --profile w", "daemon --until-idle"]);
    for said in [ok(&sandbox, "status"), sandbox.run(&["doctor"]).stdout] {
        assert_says(&said, &["2 workspaces in work/, 2", "MiB"]);
    }
    // Too many files to measure at a glance, of which the largest may come last.
    sh(
        &sandbox,
        "for task in 1 2; do cd ~/home/work/$task; seq 2100 | xargs touch; mkdir deep; mv data deep; done",
    );
    let kept = || get(&sandbox, "status")["workspaces"].clone();
    assert!(kept()["bytes"].as_u64() < Some(2 << 20));
    ok(&sandbox, "gc");
    assert!(kept()["bytes"].as_u64() >= Some(2 << 20) && kept()["count"] == 2 && kept()["exact"] == false);
}
