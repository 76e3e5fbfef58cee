//! Tasks whose programs are kept running.

use drover_tests::Sandbox;
use drover_tests::processes::{Signal, is_alive};
use serde_json::{Value, json};

use crate::alerts::heard;
use crate::crew::{fields, get, ok, refused};
use crate::dispatch::{assert_says, drain, events};

fn service(sandbox: &Sandbox) -> Value {
    get(sandbox, "status")["services"][0].clone()
}

/// Its pid, once it is up after so many restarts.
fn until_up(sandbox: &Sandbox, restarts: u32) -> u32 {
    let pid = || Some(service(sandbox)).filter(|it| it["restarts"] == restarts)?["pid"].as_u64();
    sandbox.find("the service is up", pid) as u32
}

#[test]
fn service_takes_no_seat_and_nothing_waits_for_it() {
    let sandbox = Sandbox::new();
    sandbox.settings("max_workers = 1");
    ok(&sandbox, "add --restart always --label x -- sleep 600");
    ok(&sandbox, "add --label x -- true");
    drain(&sandbox, 0);
    assert_eq!(sandbox.show("2")["state"], "done");
    sandbox.start();
    let pid = until_up(&sandbox, 0);
    ok(&sandbox, "add -- sleep 600");
    sandbox.until_state("3", "running");
    ok(&sandbox, "add --restart on-failure -- sleep 600");
    sandbox.until_state("4", "running");
    ok(&sandbox, "kill 3 4");
    sandbox.until_state("3", "cancelled");
    sandbox.until_state("4", "cancelled");
    assert_eq!(
        [ok(&sandbox, "wait"), ok(&sandbox, "wait --label x")],
        ["nothing to wait for\n", "done: 1 task\n"]
    );
    assert_says(&ok(&sandbox, "status"), &["SERVICE", "UPTIME", "RESTARTS"]);
    assert_says(&ok(&sandbox, "stop --drain"), &["1 worker left"]);
    ok(&sandbox, "stop --drain");
    assert!(is_alive(pid));
    ok(&sandbox, "stop --kill");
    assert!(!is_alive(pid));
    sandbox.start();
    until_up(&sandbox, 1);
}

#[test]
fn block_stops_it_unblock_starts_it_and_reclaim_a_crash_and_a_reboot_restart_it() {
    let sandbox = Sandbox::new();
    ok(&sandbox, "add --restart always -- sleep 600");
    sandbox.start();
    let pid = until_up(&sandbox, 0);
    ok(&sandbox, "block 1 maintenance");
    sandbox.until_state("1", "blocked");
    assert!(!is_alive(pid));
    ok(&sandbox, "unblock 1");
    until_up(&sandbox, 1);
    ok(&sandbox, "reclaim 1");
    sandbox.signal(until_up(&sandbox, 2), Signal::KILL);
    until_up(&sandbox, 3);
    sandbox.kill_all();
    sandbox.start();
    until_up(&sandbox, 4);
}

#[test]
fn crash_loop_sends_one_alert_and_history_and_logs_stay_bounded() {
    let sandbox = Sandbox::new();
    sandbox.settings("[[notify]]\ncommand = 'cat >> $HOME/heard'");
    sandbox.profile("quick", "preset = 'shell'\nbackoff = 0");
    sandbox.ok(&[
        "add",
        "--restart",
        "always",
        "--profile",
        "quick",
        "--sh",
        "echo no port >&2; [ ! -e up ] || sleep 600",
    ]);
    sandbox.start();
    sandbox.until("it is told", || !heard(&sandbox, "heard").is_empty());
    sandbox.until("it has exited again", || service(&sandbox)["restarts"].as_u64() > Some(5));
    assert_says(&ok(&sandbox, "report"), &["service 1 keeps exiting"]);
    assert_says(&ok(&sandbox, "why"), &["service 1 is in a crash loop"]);
    let alerts = heard(&sandbox, "heard");
    assert_eq!(
        (alerts.len(), fields(&alerts[0], "kind task next")),
        (1, json!(["crash_loop", 1, "drover logs 1"]))
    );

    sandbox.write("up", "");
    ok(&sandbox, "reclaim 1");
    for _ in 0..25 {
        let restarts =
            sandbox.find("it is up", || Some(service(&sandbox)).filter(|it| it["pid"].is_u64()))["restarts"]
                .clone();
        ok(&sandbox, "reclaim 1");
        sandbox.until("it has restarted", || service(&sandbox)["restarts"] != restarts);
    }
    assert_eq!(sandbox.show("1")["runs"].as_array().unwrap().len(), 20);
    assert_eq!(events(&sandbox, "claimed").as_array().unwrap().len(), 20);
    sandbox.until("old logs are gone", || sandbox.home.join("logs/runs").read_dir().unwrap().count() <= 20);
    ok(&sandbox, "stop --kill");
    let copy = Sandbox::new();
    copy.ok(&["import", sandbox.write("export", ok(&sandbox, "export")).to_str().unwrap()]);
    assert_eq!(service(&copy)["restarts"], service(&sandbox)["restarts"]);
}

#[test]
fn on_failure_ends_with_its_first_success_and_what_cannot_be_a_service_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["add", "--restart", "on-failure", "--sh", "[ $DROVER_RUN = 2 ]"]);
    ok(&sandbox, "add --restart always --hold -- true");
    refused(&sandbox, "add --after 2 -- true", 2, "invalid_input", &["could never start"]);
    refused(&sandbox, "edit 2 --file locked", 2, "invalid_input", &["never free a lock"]);
    refused(&sandbox, "add Title --restart always", 2, "invalid_input", &["needs a command"]);
    refused(
        &sandbox,
        "schedule add s --every 1h --restart always -- true",
        2,
        "invalid_input",
        &["no schedule"],
    );
    sandbox.start();
    assert_eq!(ok(&sandbox, "wait 1"), "done: 1 task\n");
    assert_eq!(service(&sandbox)["task"], 2);
}
