//! A folder is stored as the user's shell names it, so work follows a link that a deploy moves.

use drover_tests::Sandbox;
use drover_tests::web::Web;
use serde_json::json;

use crate::dispatch::drain;
use crate::onlooker::sh;

/// Two releases, whose `job` prints their number, and the link `current` to the first.
fn released() -> Sandbox {
    let sandbox = Sandbox::new();
    sh(
        &sandbox,
        r#"for n in 1 2; do
             mkdir -p releases/$n/sub
             printf '#!/bin/sh\necho %s\n' $n | tee releases/$n/job > releases/$n/sub/job
             chmod +x releases/$n/job releases/$n/sub/job
           done
           ln -s releases/1 current"#,
    );
    sandbox
}

fn deploy(sandbox: &Sandbox) {
    sh(sandbox, "ln -sfn releases/2 current");
}

fn outputs(sandbox: &Sandbox) -> String {
    drain(sandbox, 0);
    let tasks = sandbox.json(&["list"]).as_array().unwrap().len();
    (1..=tasks).map(|task| sandbox.ok(&["logs", &task.to_string()]).trim().to_owned()).collect()
}

#[test]
fn every_command_that_publishes_follows_a_moved_link() {
    let sandbox = released();
    sandbox.write("plan.csv", "sh,dir\n./job,\n./job,sub\n");
    sh(
        &sandbox,
        r#"cd current
           "$0" add -- ./job
           "$0" add --dir . -- ./job
           "$0" add --from "$HOME/plan.csv"
           "$0" edit "$("$0" add --dir / -- ./job)" --dir sub
           "$0" schedule add one --cron @yearly -- ./job
           "$0" schedule add graph --cron @yearly --from "$HOME/plan.csv"
           printf 'HOME=%s\n@yearly ./job\n' "$PWD" | "$0" schedule import -"#,
    );
    deploy(&sandbox);
    for schedule in sandbox.json(&["schedule", "list"]).as_array().unwrap() {
        sandbox.ok(&["schedule", "trigger", schedule["name"].as_str().unwrap()]);
    }
    assert_eq!(outputs(&sandbox), "2".repeat(9));
}

#[test]
fn server_keeps_the_name_of_the_folder_that_it_was_started_in() {
    let mut sandbox = Sandbox::new();
    let root = sandbox.root.clone();
    sandbox.write("next/version", "next");
    std::os::unix::fs::symlink(&root, root.join("current")).unwrap();
    sandbox.env.push(("PWD".into(), root.join("current").display().to_string()));
    let web = Web::start(&sandbox);
    sh(&sandbox, "ln -sfn next current");
    web.post("/tasks", json!({"command": ["cat", "version"]}));
    assert_eq!(outputs(&sandbox), "next");
}

#[test]
fn name_that_leads_elsewhere_is_not_believed() {
    let sandbox = released();
    let root = sandbox.root.display();
    for named in [format!("{root}/releases/2"), format!("{root}/gone"), ".".into(), "/proc/self/cwd".into()] {
        let mut add = sandbox.command(&["add", "--", "./job"]);
        assert!(
            add.current_dir(sandbox.root.join("current"))
                .env("PWD", named)
                .output()
                .unwrap()
                .status
                .success()
        );
    }
    deploy(&sandbox);
    assert_eq!(outputs(&sandbox), "1111");
}
