//! Profiles and settings: their errors, their reloading, and what they give a worker.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use drover_tests::Sandbox;
use serde_json::{Value, json};

use crate::dispatch::{assert_says, drain, each, endings, standing};

fn install(sandbox: &Sandbox, path: &str, script: &str) {
    // Copied by another process: a file that this one wrote may still be open in a child that another
    // test has just forked, and could not be executed.
    let source = sandbox.write("source", format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(&source, fs::Permissions::from_mode(0o755)).unwrap();
    assert!(sandbox.program("cp").args(["source", "copy"]).status().unwrap().success());
    fs::rename(sandbox.root.join("copy"), sandbox.root.join(path)).unwrap();
}

/// Runs a task of the profile `w` on a running daemon, and returns its summary.
fn summary(sandbox: &Sandbox) -> Value {
    let task = sandbox.add(&["t", "--profile", "w"]);
    sandbox.until_state(&task, "done")["runs"][0]["summary"].clone()
}

fn assert_held(toml: &str, named: &str) {
    let sandbox = Sandbox::new();
    sandbox.profile("w", &format!("{toml}\nattempts = 1"));
    sandbox.add(&["t", "--profile", "w"]);
    sandbox.add(&["--", "true"]);
    drain(&sandbox, 1);
    let tasks = sandbox.json(&["list"]);
    assert_eq!((each(&tasks, "state"), each(&tasks, "failures")), (json!(["ready", "done"]), json!([0, 0])));
    assert_says(standing(&sandbox, "w")["held_reason"].as_str().unwrap(), &[named]);
    assert_says(&sandbox.ok(&["logs", "--worker", "w"]), &["profile_held", named]);
}

#[test]
fn missing_program_holds_the_profile_and_costs_the_task_nothing() {
    assert_held("command = ['no-such-agent', '--go']", "no-such-agent");
}

#[test]
fn missing_program_of_a_string_command_holds_the_profile_too() {
    assert_held("command = 'no-such-agent --go'", "no-such-agent");
}

#[test]
fn missing_program_after_a_variable_holds_the_profile_too() {
    assert_held("command = 'MODE=fast no-such-agent --go'", "no-such-agent");
}

#[test]
fn missing_folder_holds_the_profile() {
    assert_held("command = 'true'\ndir = '~/absent'", "absent");
}

#[test]
fn why_still_names_a_hold_whose_probe_is_due() {
    let sandbox = Sandbox::new();
    sandbox.profile("w", "command = ['no-such-agent']");
    sandbox.add(&["t", "--profile", "w"]);
    drain(&sandbox, 1);
    let due = standing(&sandbox, "w")["held_until"].clone();
    sandbox.until_state(&sandbox.add(&["--at", due.as_str().unwrap(), "--", "true"]), "ready");
    assert_eq!(sandbox.why("1"), ["daemon_down", "profile_held"]);
    assert_eq!(sandbox.why(""), ["daemon_down", "profile_held"]);
}

#[test]
fn held_profile_is_probed_and_recovers_once_its_program_exists() {
    let sandbox = Sandbox::new();
    sandbox.profile("w", "command = ['~/agent']\nattempts = 1");
    sandbox.add(&["t", "--profile", "w"]);
    sandbox.start();
    sandbox.until("it is held", || standing(&sandbox, "w")["held_reason"].is_string());
    install(&sandbox, "agent", "true");
    assert_eq!(sandbox.until_state("1", "done")["failures"], 0);
    assert_eq!(standing(&sandbox, "w")["held_reason"], Value::Null);
}

#[test]
fn missing_program_or_folder_of_a_task_is_that_tasks_failure() {
    let sandbox = Sandbox::new();
    sandbox.add(&["--", "no-such-tool"]);
    sandbox.add(&["--dir", "absent", "--", "true"]);
    drain(&sandbox, 1);
    for (task, named) in [("1", "no-such-tool"), ("2", "absent")] {
        assert_eq!(endings(&sandbox, task), ["failed/spawn"]);
        assert_says(sandbox.show(task)["blocked_reason"].as_str().unwrap(), &[named]);
    }
    assert_eq!(standing(&sandbox, "shell")["held_reason"], Value::Null);
}

#[test]
fn new_and_changed_profiles_apply_without_a_restart() {
    let sandbox = Sandbox::new();
    sandbox.start();
    sandbox.worker("w", "echo one", "");
    assert_eq!(summary(&sandbox), "one");
    sandbox.worker("w", "echo two", "");
    sandbox.until("the change applies", || summary(&sandbox) == "two");
}

#[test]
fn broken_profile_keeps_its_last_good_version_even_across_a_restart() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "echo good", "");
    sandbox.start();
    assert_eq!(summary(&sandbox), "good");
    sandbox.profile("w", "command = 'echo bad'\nconcurency = 2");
    sandbox.until("the daemon has read it", || sandbox.ok(&["logs", "--daemon"]).contains("concurency"));
    assert_says(
        standing(&sandbox, "w")["error"].as_str().unwrap(),
        &["line 2", "did you mean `concurrency`"],
    );
    assert_eq!(sandbox.why(""), ["profile_invalid", "no_work"]);
    assert_eq!(summary(&sandbox), "good");
    sandbox.ok(&["stop"]);
    sandbox.start();
    assert_eq!(summary(&sandbox), "good");
}

#[test]
fn profile_that_was_never_good_stops_only_its_own_tasks() {
    let sandbox = Sandbox::new();
    sandbox.profile("w", "command = [");
    let task = sandbox.add(&["t", "--profile", "w", "--priority", "9"]);
    sandbox.start();
    sandbox.until_state(&sandbox.add(&["--", "true"]), "done");
    assert_eq!(sandbox.why(&task), ["profile_invalid"]);
    sandbox.worker("w", "true", "");
    sandbox.until_state(&task, "done");
}

#[test]
fn deleted_profile_is_named_by_why_and_status_and_its_worker_finishes() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "echo > $HOME/began; await go", "");
    let [first, second] = ["a", "b"].map(|title| sandbox.add(&[title, "--profile", "w"]));
    sandbox.start();
    sandbox.until_written("began");
    fs::remove_file(sandbox.home.join("profiles/w.toml")).unwrap();
    assert_eq!(sandbox.why(&second), ["profile_missing"]);
    assert_says(standing(&sandbox, "w")["error"].as_str().unwrap(), &["profiles/w.toml"]);
    assert_says(&sandbox.ok(&["status"]), &["profiles/w.toml does not exist"]);
    sandbox.write("go", "");
    sandbox.until_state(&first, "done");
}

#[test]
fn each_error_in_a_profile_names_its_line_and_cause() {
    let sandbox = Sandbox::new();
    for (line, cause) in [
        ("leese = 5", "did you mean `lease`"),
        ("lease = 0", "longer than zero"),
        ("lease = 'soon'", "not a duration"),
        ("concurrency = 0", "at least 1"),
        ("concurrency = -1", "whole number"),
        ("renew_on = 'outptu'", "`output`"),
        ("skills = ['absent.md']", "absent.md"),
        ("workspace = 'dir'", "needs a `dir`"),
        ("env = { DROVER_TASK = '1' }", "DROVER_TASK"),
        ("command = 'again'", "duplicate"),
    ] {
        sandbox.profile("w", &format!("command = 'true'\n{line}\n"));
        let message = sandbox.refused(&["profiles", "--check"], 2, "invalid_settings");
        assert_says(&message, &["profiles/w.toml: line 2", cause]);
    }
}

#[test]
fn broken_settings_keep_a_new_daemon_from_starting_but_not_an_old_one_from_working() {
    let sandbox = Sandbox::new();
    sandbox.settings("max_worker = 1");
    assert_says(
        &sandbox.refused(&["daemon", "--until-idle"], 2, "invalid_settings"),
        &["line 1", "`max_workers`"],
    );
    sandbox.worker("w", "true", "");
    sandbox.settings("default_profile = 'w'");
    sandbox.start();
    sandbox.settings("default_profile = ");
    sandbox
        .until("the daemon has read it", || sandbox.ok(&["logs", "--daemon"]).contains("last good version"));
    assert_eq!(sandbox.why(""), ["settings_invalid", "no_work"]);
    sandbox.until_state(&sandbox.add(&["t"]), "done");
}

#[test]
fn check_finds_a_default_profile_that_does_not_exist() {
    let sandbox = Sandbox::new();
    sandbox.worker("builder", "true", "");
    sandbox.settings("default_profile = 'biulder'");
    assert_says(&sandbox.refused(&["profiles", "--check"], 2, "invalid_settings"), &["biulder", "`builder`"]);
}

#[test]
fn script_in_a_profile_saved_on_windows_runs() {
    let sandbox = Sandbox::new();
    sandbox.profile("w", "\u{feff}attempts = 1\r\ncommand = '''\r\ncd /\r\npwd\r\n'''\r\n");
    sandbox.add(&["t", "--profile", "w"]);
    sandbox.run(&["daemon", "--until-idle"]);
    assert_eq!(sandbox.ok(&["logs", "1"]), "/\n");
}

#[test]
fn instructions_and_skills_head_the_brief() {
    let sandbox = Sandbox::new();
    sandbox.write("home/profiles/file.md", "Skill in a file.");
    sandbox.write("folder/SKILL.md", "Skill in a folder.");
    let toml = "description = 'A painter.'\ninstructions = 'Be brief.'\nskills = ['file.md', '~/folder']";
    sandbox.worker("w", "cat > $HOME/brief", toml);
    sandbox.add(&["The title", "--body", "The body.", "--profile", "w"]);
    drain(&sandbox, 0);
    let brief = sandbox.read("brief");
    let parts =
        ["A painter.", "Be brief.", "Skill in a file.", "Skill in a folder.", "The title", "The body."];
    assert_says(&brief, &parts);
    assert!(parts.map(|part| brief.find(part)).is_sorted(), "{brief}");
}

#[test]
fn memory_belongs_to_the_profile_and_scratch_to_the_task() {
    let sandbox = Sandbox::new();
    let script = "echo $DROVER_RUN >> $DROVER_MEMORY/runs; echo $DROVER_RUN >> runs; [ $DROVER_RUN != 1 ]";
    sandbox.worker("w", script, "backoff = 0");
    sandbox.add(&["a", "--profile", "w"]);
    sandbox.add(&["b", "--profile", "w", "--after", "1"]);
    drain(&sandbox, 0);
    assert_eq!(sandbox.read("home/memory/w/runs"), "1\n2\n3\n");
    assert_eq!([sandbox.read("home/work/1/runs"), sandbox.read("home/work/2/runs")], ["1\n2\n", "3\n"]);
    assert_eq!(sandbox.show("2")["runs"][0]["workspace"], json!(sandbox.home.join("work/2")));
}

#[test]
fn worker_runs_in_the_dir_of_its_task_or_else_of_its_profile() {
    let sandbox = Sandbox::new();
    sandbox.write("usual/name", "usual");
    sandbox.write("special/name", "special");
    sandbox.worker("w", "cat name", "dir = '~/usual'");
    sandbox.add(&["a", "--profile", "w"]);
    sandbox.add(&["b", "--profile", "w", "--dir", "special"]);
    drain(&sandbox, 0);
    assert_eq!([sandbox.ok(&["logs", "1"]), sandbox.ok(&["logs", "2"])], ["usual", "special"]);
}

#[test]
fn shell_task_runs_in_the_folder_and_with_the_path_of_its_add() {
    let sandbox = Sandbox::new();
    let folder = sandbox.write("project/name", "").with_file_name("");
    install(&sandbox, "project/tool", "/bin/cat; pwd; drover comment found");
    let added = sandbox.command(&["add", "--", "tool"]).current_dir(&folder).env("PATH", &folder).output();
    assert!(added.unwrap().status.success());
    drain(&sandbox, 0);
    assert_eq!(sandbox.ok(&["logs", "1"]), format!("{}/project\n", sandbox.root.display()));
    assert_eq!(each(&sandbox.show("1")["comments"], "text"), json!(["found"]));
}

#[test]
fn worker_gets_the_promised_environment_and_no_more() {
    let mut sandbox = Sandbox::new();
    sandbox.env.extend(["PASSED", "UNNAMED", "LC_TIME"].map(|name| (name.into(), "C".into())));
    let toml = "pass_env = ['PASSED', 'ABSENT']\nenv = { A = 'profile', B = 'profile' }";
    sandbox.worker("w", "env > $HOME/env; cat $DROVER_AUTH_FILE > $HOME/token", toml);
    sandbox.add(&["t", "--profile", "w", "--env", "B=task=1"]);
    drain(&sandbox, 0);
    let (text, token) = (sandbox.read("env"), sandbox.read("token"));
    let env: BTreeMap<_, _> = text.lines().filter_map(|line| line.split_once('=')).collect();
    for (name, value) in [
        ("A", Some("profile")),
        ("B", Some("task=1")),
        ("PASSED", Some("C")),
        ("LC_TIME", Some("C")),
        ("TZ", Some("UTC")),
        ("UNNAMED", None),
        ("ABSENT", None),
        ("DROVER_HOME", sandbox.home.to_str()),
        ("DROVER_TASK", Some("1")),
        ("DROVER_RUN", Some("1")),
        ("DROVER_ATTEMPT", Some("1")),
        ("DROVER_PROFILE", Some("w")),
        ("DROVER_TOKEN", Some(token.trim())),
    ] {
        assert_eq!(env.get(name).copied(), value, "{name}");
    }
}

#[test]
fn idempotency_key_is_the_same_in_each_run_of_a_task_and_in_no_other() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "echo $DROVER_IDEMPOTENCY_KEY >> $HOME/keys; [ $DROVER_RUN != 1 ]", "backoff = 0");
    sandbox.add(&["a", "--profile", "w"]);
    sandbox.add(&["--like", "1", "--after", "1"]);
    drain(&sandbox, 0);
    let keys = sandbox.read("keys");
    let [first, retry, other] = keys.lines().collect::<Vec<_>>()[..] else { panic!("{keys}") };
    assert!(first == retry && first != other, "{keys}");
}

#[test]
fn error_names_the_line_of_the_key_at_fault() {
    let sandbox = Sandbox::new();
    for (toml, line) in [
        ("command = 'true'\n\nfallback = 'nobody'", "w.toml: line 3: fallback is `nobody`"),
        ("command = 'true'\n[env]\nA = 'a'\nDROVER_X = 'x'", "w.toml: line 4: `DROVER_X`"),
        ("command = \'\'\'\nattempts=1\n\'\'\'\n\"attempts\" = 0", "w.toml: line 4: `attempts`"),
    ] {
        sandbox.profile("w", toml);
        let said = sandbox.json(&["status"])["problems"].to_string();
        assert!(said.contains(line), "{said}");
    }
}

#[test]
fn edit_is_noticed_before_the_next_task_however_the_file_is_reached() {
    let sandbox = Sandbox::new();
    let (profile, text) =
        (sandbox.home.join("profiles/w.toml"), |word: &str| format!("command = 'echo {word}'"));
    sandbox.start();
    sandbox.profile("w", &text("new"));
    assert_eq!(summary(&sandbox), "new");
    fs::hard_link(&profile, sandbox.root.join("twin")).unwrap();
    assert_eq!(summary(&sandbox), "new");
    fs::write(sandbox.root.join("twin"), text("twin")).unwrap();
    assert_eq!(summary(&sandbox), "twin");

    // As a tool that keeps generations of settings does it.
    fs::remove_file(&profile).unwrap();
    std::os::unix::fs::symlink(sandbox.root.join("current/w.toml"), &profile).unwrap();
    for generation in ["one", "two"] {
        sandbox.write(format!("{generation}/w.toml"), text(generation));
        std::os::unix::fs::symlink(generation, sandbox.root.join("next")).unwrap();
        fs::rename(sandbox.root.join("next"), sandbox.root.join("current")).unwrap();
        assert_eq!(summary(&sandbox), generation);
    }
    fs::rename(sandbox.home.join("profiles"), sandbox.root.join("old")).unwrap();
    sandbox.profile("w", &text("fresh"));
    assert_eq!(summary(&sandbox), "fresh");
}

#[test]
fn task_is_found_behind_many_that_nobody_can_take_and_those_once_somebody_can() {
    let sandbox = Sandbox::new();
    sandbox.start();
    sandbox.until_state(&sandbox.add(&["--", "true"]), "done");
    let unroutable = (0..700).map(|nth| json!({ "title": "t", "needs": [format!("n{nth}")] }));
    crate::onlooker::add_all(&sandbox, [json!({ "command": ["true"] })].into_iter().chain(unroutable));
    sandbox.until_state("2", "done");
    sandbox.profile("w", "command = 'true'\ncapabilities = ['n5']");
    sandbox.until_state("8", "done");
}
