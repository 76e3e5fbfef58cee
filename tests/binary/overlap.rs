//! A schedule has one slot at work, however the others come back to life, and a slot that is over is no obstacle.

use board::{Span, Time};
use drover_tests::Sandbox;
use drover_tests::processes::Signal;
use serde_json::json;

use crate::dispatch::assert_says;
use crate::onlooker::{pid_in, until_gone};
use crate::schedules::{listed, overdue_since, schedule, tasks, told};

/// Fails until `mended` exists. Then it notes its start and end, and works until `goID` exists.
const JOB: &str = r#"[ -e "$HOME/mended" ] || exit 1
    echo "+$DROVER_TASK" >> "$HOME/seen"; await go$DROVER_TASK; echo "-$DROVER_TASK" >> "$HOME/seen""#;

/// A running daemon, and the schedule `s`, whose first `failed` slots are blocked.
fn after_failures(failed: usize, options: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.worker("w", JOB, "concurrency = 8\nattempts = 1");
    schedule(&sandbox, &format!("add s t --every 1h --profile w{options}"));
    sandbox.start();
    for _ in 0..failed {
        sandbox.until_state(schedule(&sandbox, "trigger s").trim(), "blocked");
    }
    sandbox.write("mended", "");
    sandbox
}

/// Returns once the daemon has had the chance to start whatever is ready now.
fn after_a_tick(sandbox: &Sandbox) {
    sandbox.ok(&["wait", &sandbox.add(&["--", "true"])]);
}

#[track_caller]
fn finish(sandbox: &Sandbox, tasks: &[&str]) -> String {
    tasks.iter().for_each(|task| _ = sandbox.write(format!("go{task}"), ""));
    sandbox.ok(&[&["wait", "--timeout", "60"], tasks].concat());
    sandbox.read("seen").replace('\n', " ")
}

#[test]
fn tasks_that_are_set_going_again_take_turns_after_the_slot_at_work() {
    for policy in ["skip", "queue", "replace"] {
        let sandbox = after_failures(3, &format!(" --overlap {policy}"));
        assert_eq!(schedule(&sandbox, "trigger s"), "4\n");
        sandbox.until_written("seen");
        for command in [&["retry", "1"][..], &["unblock", "2"], &["reassign", "3", "w"]] {
            sandbox.ok(command);
        }
        after_a_tick(&sandbox);
        assert_eq!(sandbox.read("seen"), "+4\n");
        assert_eq!(sandbox.why("2"), ["slot_at_work"]);
        assert_says(&sandbox.ok(&["why", "2"]), &["schedule `s`", "task 4 is running"]);
        assert!(sandbox.why("").contains(&"slot_at_work".into()));
        sandbox.write("go4", "");
        sandbox.until_state("1", "running");
        after_a_tick(&sandbox);
        assert_says(&sandbox.ok(&["why", "3"]), &["task 1 is running"]);
        assert_eq!(finish(&sandbox, &["1", "2", "3", "4"]), "+4 -4 +1 -1 +2 -2 +3 -3 ");
    }
}

#[test]
fn forced_slot_runs_beside_another_and_a_retry_waits_for_both() {
    let sandbox = after_failures(1, "");
    schedule(&sandbox, "trigger s");
    schedule(&sandbox, "trigger s --force");
    sandbox.ok(&["retry", "1"]);
    sandbox.until("both are at work", || sandbox.read("seen").lines().count() == 2);
    finish(&sandbox, &["2"]);
    after_a_tick(&sandbox);
    assert!(finish(&sandbox, &["1", "3"]).ends_with("-2 -3 +1 -1 "));
}

#[test]
fn rest_of_an_earlier_graph_waits_for_the_whole_of_the_later_one() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", JOB, "concurrency = 8\nattempts = 1");
    sandbox.write("plan.csv", "name,title,profile,after\na,a,w,\nb,b,w,a\n");
    schedule(&sandbox, "add s --every 1h --from plan.csv");
    sandbox.start();
    schedule(&sandbox, "trigger s");
    sandbox.until_state("1", "blocked");
    sandbox.write("mended", "");
    schedule(&sandbox, "trigger s");
    sandbox.ok(&["complete", "1", "by hand"]);
    after_a_tick(&sandbox);
    assert_eq!(finish(&sandbox, &["2", "3", "4"]), "+3 -3 +4 -4 +2 -2 ");
}

#[test]
fn answered_run_resumes_only_after_the_slot_at_work() {
    let sandbox = Sandbox::new();
    let asks = r#"[ -e "$HOME/mended" ] || { drover ask --no-wait which; exit; }"#;
    sandbox.worker("w", &format!("{asks}\n{JOB}"), "concurrency = 8");
    schedule(&sandbox, "add s t --every 1h --profile w");
    sandbox.start();
    schedule(&sandbox, "trigger s");
    sandbox.until("it is parked", || sandbox.events().iter().any(|event| event["kind"] == "parked"));
    sandbox.write("mended", "");
    schedule(&sandbox, "trigger s");
    sandbox.ok(&["answer", "1", "this"]);
    after_a_tick(&sandbox);
    assert_eq!(sandbox.why("1"), ["slot_at_work"]);
    assert_eq!(finish(&sandbox, &["1", "2"]), "+2 -2 +1 -1 ");
}

#[test]
fn agent_cannot_pull_a_task_out_of_turn() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["agent", "enroll", "ann"]);
    schedule(&sandbox, "add s t --every 1h --profile ann");
    schedule(&sandbox, "trigger s");
    sandbox.ok(&["block", "1", "later"]);
    schedule(&sandbox, "trigger s");
    sandbox.ok(&["unblock", "1"]);
    assert_says(&sandbox.refused(&["--as", "ann", "claim", "1"], 4, "not_claimable"), &["task 2"]);
    sandbox.ok(&["--as", "ann", "claim"]);
    assert_eq!([&sandbox.show("1")["state"], &sandbox.show("2")["state"]], ["ready", "running"]);
    sandbox.ok(&["--as", "ann", "submit", "done"]);
    sandbox.ok(&["--as", "ann", "claim"]);
    assert_eq!(sandbox.show("1")["state"], "running");
}

/// The schedule `s`, whose first slot is at work. Returns the pids of the daemon and the worker.
fn at_work(sandbox: &Sandbox, every: &str) -> (u32, u32) {
    sandbox.worker("w", r#"[ $DROVER_TASK != 1 ] || { echo $$ > "$HOME/pid"; await go; }"#, "attempts = 1");
    schedule(sandbox, &format!("add s t --every {every} --profile w"));
    sandbox.run(&["schedule", "trigger", "s"]);
    (sandbox.start(), pid_in(sandbox, "pid"))
}

#[test]
fn missed_slot_is_caught_up_however_the_last_one_ended_while_no_daemon_ran() {
    for end in ["finished", "killed", "killed, and its record lost"] {
        let sandbox = Sandbox::new();
        at_work(&sandbox, "1h");
        sandbox.ok(&["stop"]);
        if end == "finished" {
            sandbox.write("go", "");
            sandbox.until("its keeper has left", || sandbox.processes().is_empty());
        } else {
            sandbox.kill_all();
        }
        if end.contains("lost") {
            std::fs::remove_dir_all(sandbox.home.join("state/keepers")).unwrap();
            let reboot = "UPDATE runs SET doc = json_set(doc, '$.boot', 'the one before')";
            sandbox.tamper(reboot);
        }
        overdue_since(&sandbox, Time::now() - Span::minutes(5));
        sandbox.start();
        assert_eq!(json!(told(&sandbox, "slot_skipped", "s")), json!([]), "{end}");
        assert_eq!(tasks(&sandbox, "s").len(), 2, "{end}");
    }
}

#[test]
fn slot_that_ended_while_the_daemon_was_frozen_is_no_overlap() {
    let sandbox = Sandbox::new();
    let (daemon, worker) = at_work(&sandbox, "2s");
    // With the turn taken, the daemon is not frozen in the middle of a write.
    let turn = sandbox.take_the_writers_turn();
    sandbox.signal(daemon, Signal::STOP);
    drop(turn);
    let before = listed(&sandbox, "s");
    sandbox.write("go", "");
    until_gone(&sandbox, worker);
    sandbox.until("its keeper has stored the exit", || {
        let records = std::fs::read_dir(sandbox.home.join("state/keepers")).unwrap().flatten();
        records.map(|record| sandbox.read(record.path())).any(|record| record.contains(r#"{"ended":"#))
    });
    let due: Time = before["next_at"].as_str().unwrap().parse().unwrap();
    sandbox.until("a slot has come", || Time::now() > due);
    sandbox.signal(daemon, Signal::CONT);
    sandbox.until("the next slot is published", || tasks(&sandbox, "s").len() > 1);
    let ended = sandbox.events().iter().position(|event| event["kind"] == "done").unwrap();
    let overlaps =
        sandbox.events()[..ended].iter().filter(|event| event["data"]["reason"] == "overlap").count();
    assert_eq!(json!(overlaps), before["skipped"]);
}
