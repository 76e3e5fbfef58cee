//! What is left to rely on when the daemon, the board or a profile is gone or broken.

use std::fs;

use drover_tests::Sandbox;
use drover_tests::processes::is_alive;

use crate::dispatch::endings;
use crate::onlooker::{Background, PATIENT, one_running, pid_in, until_gone};

#[test]
fn task_whose_path_hides_the_profiles_program_fails_alone() {
    for command in ["['true']", "'sleep 0'"] {
        let sandbox = Sandbox::new();
        sandbox.profile("w", &format!("command = {command}\nattempts = 1"));
        let hidden = sandbox.add(&["t", "--profile", "w", "--env", "PATH=/nowhere"]);
        let plain = sandbox.add(&["t", "--profile", "w"]);
        sandbox.start();
        assert_eq!(sandbox.until_state(&hidden, "blocked")["failures"], 1);
        sandbox.until_state(&plain, "done");
        assert_eq!([&hidden, &plain].map(|task| endings(&sandbox, task)), [["failed/spawn"], ["submitted"]]);
    }
}

#[test]
fn worker_of_a_deleted_board_is_stopped_and_its_exit_is_not_credited_to_the_new_run() {
    let sandbox = Sandbox::new();
    let script = format!("trap 'echo old; exit 0' TERM; {PATIENT}");
    let [daemon, keeper, worker] = one_running(&sandbox, &script, "");
    sandbox.kill(daemon);
    sandbox.swap_the_board();
    sandbox.worker("new", "await finish; echo new", "");
    assert_eq!(sandbox.add(&["t", "--profile", "new"]), "1");
    sandbox.start();
    until_gone(&sandbox, worker);
    // A keeper is dismissed only once the daemon has dealt with its exit.
    until_gone(&sandbox, keeper);
    assert_eq!(endings(&sandbox, "1"), ["working"]);
    sandbox.write("finish", "");
    let run = &sandbox.until_state("1", "done")["runs"][0];
    assert_eq!((run["id"].as_u64(), run["summary"].as_str()), (Some(1), Some("new")));
}

#[test]
fn worker_that_exits_0_is_submitted_though_its_child_outlasts_the_lease() {
    let sandbox = Sandbox::new();
    let limits = "lease = '3s'\nrenew_on = 'heartbeat'\nexit_grace = '4s'\nkill_grace = '4s'\nattempts = 1";
    sandbox.worker("w", "trap '' TERM; sleep 999 & echo $! > $HOME/child", limits);
    sandbox.add(&["t", "--profile", "w"]);
    sandbox.start();
    assert_eq!(sandbox.until_state("1", "done")["failures"], 0);
    assert_eq!(endings(&sandbox, "1"), ["submitted"]);
    assert!(!is_alive(pid_in(&sandbox, "child")));
}

#[test]
fn result_that_came_while_the_daemon_was_down_survives_reclaim() {
    let sandbox = Sandbox::new();
    let [daemon, keeper, _] = one_running(&sandbox, &format!("{PATIENT}; echo result"), "");
    sandbox.kill(daemon);
    sandbox.write("go", "");
    until_gone(&sandbox, keeper);
    sandbox.refused(&["reclaim", "1"], 4, "wrong_state");
    assert_eq!(endings(&sandbox, "1"), ["submitted"]);
    assert_eq!(sandbox.until_state("1", "done")["runs"][0]["summary"], "result");
}

#[test]
fn drain_with_no_daemon_waits_for_the_workers_and_records_their_results() {
    let sandbox = Sandbox::new();
    let [daemon, _, worker] = one_running(&sandbox, PATIENT, "");
    sandbox.kill(daemon);
    let mut drain = Background::drover(&sandbox, &["stop", "--drain"], "said");
    sandbox.refused(&["stop", "--drain", "--timeout", "1s"], 6, "timeout");
    assert_eq!([drain.pid(), worker].map(is_alive), [true; 2]);
    sandbox.write("go", "");
    assert_eq!(drain.finish(&sandbox), Some(0));
    assert_eq!(sandbox.read("said"), "no daemon was running\n");
    assert_eq!(endings(&sandbox, "1"), ["submitted"]);
}

#[test]
fn killed_daemon_is_named_in_the_next_ones_log_and_a_stopped_one_is_not() {
    let sandbox = Sandbox::new();
    let deaths = || sandbox.ok(&["logs", "--daemon"]).matches("the daemon before this one died").count();
    sandbox.kill(sandbox.start());
    for _ in 0..2 {
        sandbox.start();
        sandbox.ok(&["stop"]);
        assert_eq!(deaths(), 1);
    }
    let starts = sandbox.events().into_iter().filter(|event| event["kind"] == "daemon_started");
    let after_a_death: Vec<bool> = starts.map(|event| event["data"]["died_after"].is_string()).collect();
    assert_eq!(after_a_death, [false, true, false]);
}

#[test]
fn secret_that_only_the_daemon_knows_is_masked_in_an_operators_comment() {
    let mut sandbox = Sandbox::new();
    sandbox.worker("w", "true", "secrets = ['KEY']");
    sandbox.env.push(("KEY".into(), "open-sesame".into()));
    sandbox.start();
    sandbox.env.clear();
    let task = sandbox.add(&["t", "--hold"]);
    sandbox.ok(&["comment", &task, "try open-sesame next"]);
    assert!(sandbox.ok(&["show", &task]).contains("try *** next"));
    sandbox.ok(&["stop"]);
    let search = sandbox.program("grep").args(["-rlD", "skip", "open-sesame", "home"]).output().unwrap();
    assert_eq!((search.status.code(), search.stdout), (Some(1), Vec::new()));
}

#[test]
fn profile_recovers_once_its_missing_skill_exists() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "grep Brushwork", "skills = ['~/skill.md']");
    let task = sandbox.add(&["t", "--profile", "w"]);
    sandbox.start();
    assert_eq!(sandbox.why(&task), ["profile_invalid"]);
    sandbox.write("skill.md", "Brushwork.");
    assert_eq!(sandbox.until_state(&task, "done")["runs"][0]["summary"], "Brushwork.");
}

#[test]
fn broken_shell_profile_with_no_good_version_runs_nothing() {
    let sandbox = Sandbox::new();
    let task = sandbox.add(&["--", "touch", "ran"]);
    sandbox.profile("shell", "concurrency = ");
    sandbox.worker("w", "true", "");
    sandbox.start();
    sandbox.until_state(&sandbox.add(&["t", "--profile", "w"]), "done");
    assert_eq!(sandbox.why(&task), ["profile_invalid"]);
    assert_eq!(endings(&sandbox, &task), [""; 0]);
    fs::remove_file(sandbox.home.join("profiles/shell.toml")).unwrap();
    sandbox.until_state(&task, "done");
}
