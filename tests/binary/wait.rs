//! `wait` returns once only a person can move the tasks, and succeeds only if each has its result.

use std::process::Stdio;

use drover_tests::{Outcome, Sandbox};

use crate::dispatch::assert_says;
use crate::onlooker::Background;

#[track_caller]
fn unfinished(sandbox: &Sandbox, tasks: &[&str], causes: &[&str]) {
    assert_says(
        &sandbox.refused(&[&["wait", "--timeout", "60"], tasks].concat(), 1, "work_unfinished"),
        causes,
    );
}

#[track_caller]
fn keeps_waiting(sandbox: &Sandbox, task: &str) {
    sandbox.refused(&["wait", task, "--timeout", "200ms"], 6, "timeout");
}

#[test]
fn wait_returns_when_the_work_is_done() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.ok(&["wait"]), "nothing to wait for\n");
    sandbox.add(&["--", "true"]);
    sandbox.add(&["--after", "1", "--", "true"]);
    let errors = std::fs::File::create(sandbox.root.join("errors")).unwrap();
    let mut wait = sandbox.command(&["wait", "--timeout", "60"]);
    let wait = wait.stdout(Stdio::piped()).stderr(errors).spawn().unwrap();
    assert_says(&sandbox.until_written("errors"), &["no daemon is running"]);
    sandbox.add(&["published too late to be awaited"]);
    sandbox.start();
    let waited = Outcome::from(wait.wait_with_output().unwrap());
    assert_eq!((waited.code, waited.stdout.as_str()), (0, "done: 2 tasks\n"));
}

#[test]
fn wait_fails_for_work_that_is_blocked_cancelled_or_stuck_behind_such_work() {
    let sandbox = Sandbox::new();
    sandbox.add(&["--", "false"]);
    sandbox.add(&["--after", "1", "--", "true"]);
    sandbox.add(&["--after", "2", "--", "true"]);
    sandbox.ok(&["cancel", &sandbox.add(&["t"])]);
    sandbox.start();
    for (task, said) in
        [("3", "behind blocked task 1"), ("1", "task 1 is blocked"), ("4", "task 4 is cancelled")]
    {
        assert_says(&sandbox.refused(&["wait", task, "--timeout", "60"], 1, "work_unfinished"), &[said]);
    }
}

#[test]
fn wait_gives_up_with_exit_6_and_names_what_is_left() {
    let sandbox = Sandbox::new();
    sandbox.start();
    sandbox.add(&["--at", "+1h", "--", "true"]);
    assert_says(&sandbox.refused(&["wait", "--timeout", "100ms"], 6, "timeout"), &["task 1"]);
}

#[test]
fn wait_takes_a_review_for_a_result_but_not_what_is_behind_it() {
    let sandbox = Sandbox::new();
    sandbox.add(&["--own", "--", "true"]);
    sandbox.add(&["--after", "1", "--", "true"]);
    sandbox.add(&["--after", "2", "--", "true"]);
    sandbox.start();
    unfinished(&sandbox, &["3"], &["task 3 is waiting behind task 1, which is in review"]);
    assert_eq!(sandbox.ok(&["wait", "1"]), "review: 1 task\n");
    let all = sandbox.run(&["wait"]);
    assert_eq!((all.code, all.stdout.as_str()), (1, "waiting: 2 tasks, review: 1 task\n"));
}

#[test]
fn wait_returns_for_a_question_and_for_all_that_it_holds_up() {
    for ask in ["drover ask --no-wait which", "drover ask which"] {
        let sandbox = Sandbox::new();
        sandbox.worker("w", &format!("[ -e $HOME/answered ] || {ask}"), "concurrency = 1");
        sandbox.add(&["asks", "--profile", "w", "--file", "shared"]);
        sandbox.add(&["--after", "1", "--", "true"]);
        sandbox.add(&["--file", "shared", "--priority", "-1", "--", "true"]);
        sandbox.start();
        let causes = ["task 1 is waiting for an answer", "tasks 2, 3 are waiting behind task 1"];
        unfinished(&sandbox, &[], &causes);
        if !ask.contains("--no-wait") {
            let seatless = sandbox.add(&["needs its seat", "--profile", "w"]);
            unfinished(&sandbox, &[&seatless], &["behind task 1, which needs an answer"]);
        }
        sandbox.write("answered", "");
        sandbox.ok(&["answer", "1", "this"]);
        sandbox.ok(&["wait", "--timeout", "60"]);
    }
}

#[test]
fn wait_returns_for_a_task_that_nobody_may_take() {
    let sandbox = Sandbox::new();
    sandbox.add(&["t", "--needs", "gpu"]);
    sandbox.add(&["--after", "1", "--", "true"]);
    unfinished(&sandbox, &["2"], &["behind task 1", "no profile has all that the task needs: gpu"]);
    sandbox.ok(&["agent", "enroll", "bob"]);
    unfinished(&sandbox, &["1"], &["task 1 is unable to start"]);
    sandbox.ok(&["agent", "enroll", "ann", "--capability", "gpu"]);
    keeps_waiting(&sandbox, "2");
    sandbox.ok(&["pause", "ann"]);
    unfinished(&sandbox, &["1"], &["`ann` is paused"]);
    sandbox.ok(&["resume", "ann"]);
    sandbox.ok(&["agent", "retire", "ann"]);
    unfinished(&sandbox, &["1"], &["gpu"]);
}

#[test]
fn wait_returns_for_a_pause_or_a_broken_profile_but_sits_out_a_rate_limit() {
    let sandbox = Sandbox::new();
    sandbox.profile("broken", "command = ['no-such-program']");
    sandbox.worker("limited", "exit 75", "cooldown = '1h'");
    sandbox.ok(&["pause"]);
    let [broken, limited] = ["broken", "limited"].map(|name| sandbox.add(&["t", "--profile", name]));
    sandbox.start();
    unfinished(&sandbox, &[], &["the fleet is paused"]);
    sandbox.ok(&["resume"]);
    unfinished(&sandbox, &[&broken], &["is held", "no-such-program"]);
    sandbox.until("it is rate-limited", || sandbox.why(&limited).contains(&"rate_limited".into()));
    keeps_waiting(&sandbox, &limited);
    sandbox.profile("broken", "command = ['true']");
    sandbox.ok(&["wait", &broken, "--timeout", "60"]);
}

#[test]
fn wait_follows_the_profiles_as_they_change() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "true", "");
    let task = sandbox.add(&["t", "--profile", "w"]);
    let mut wait = Background::drover(&sandbox, &["wait", &task], "said");
    sandbox.until_written("said.err");
    std::fs::remove_file(sandbox.home.join("profiles/w.toml")).unwrap();
    assert_eq!(wait.finish(&sandbox), Some(1));
    assert_says(&sandbox.read("said.err"), &["there is no profile `w`"]);
}

#[test]
fn wait_does_not_sit_out_the_time_of_a_task_that_nobody_could_take() {
    let sandbox = Sandbox::new();
    sandbox.add(&["later", "--at", "+1h", "--needs", "gpu"]);
    unfinished(&sandbox, &["1"], &["no profile has all that the task needs"]);
}
