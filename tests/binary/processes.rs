//! What a worker gets, and how its process tree is stopped.

use drover_tests::Sandbox;
use drover_tests::processes::{is_alive, state};
use serde_json::json;

use crate::dispatch::endings;
use crate::onlooker::{add_all, one_running, pid_in, sh};

#[test]
fn silent_worker_that_ignores_sigterm_keeps_its_seat_and_delays_no_other_profile() {
    let sandbox = Sandbox::new();
    let script = r#"
        [ "$DROVER_ATTEMPT" = 1 ] || { kill -0 "$(cat "$HOME/pid")" && touch "$HOME/overlap"; exit 0; }
        trap '' TERM; echo $$ > "$HOME/pid"; await go"#;
    let [.., worker] = one_running(&sandbox, script, "lease = '2s'\nkill_grace = '10m'\nbackoff = '1ms'");
    sandbox.until("the lease runs out", || endings(&sandbox, "1") == ["expired/lease"]);
    sandbox.until_state(&sandbox.add(&["--", "true"]), "done");
    assert!(is_alive(worker));
    assert_eq!(sandbox.show("1")["state"], "running");
    assert_eq!(endings(&sandbox, "1"), ["expired/lease"]);

    sandbox.write("go", "");
    assert_eq!(sandbox.until_state("1", "done")["failures"], 1);
    assert_eq!(endings(&sandbox, "1"), ["expired/lease", "submitted"]);
    assert!(!sandbox.root.join("overlap").exists());
}

#[test]
fn worker_that_ignores_sigterm_is_killed_after_the_grace() {
    let sandbox = Sandbox::new();
    let script = r#"trap '' TERM; echo $$ > "$HOME/pid"; await never"#;
    let [.., worker] = one_running(&sandbox, script, "kill_grace = '200ms'");
    sandbox.ok(&["cancel", "1", "--force"]);
    assert_eq!(sandbox.until_state("1", "cancelled")["runs"][0]["signal"], 9);
    assert_eq!(state(worker), None);
}

#[test]
fn worker_that_ends_its_run_and_lingers_keeps_its_seat() {
    for (verb, outcome) in [("release", "released/worker"), ("block", "blocked")] {
        let sandbox = Sandbox::new();
        let script = format!(
            r#"[ "$DROVER_TASK" = 1 ] || exit 0; drover {verb} enough; echo $$ > "$HOME/pid"; await go"#
        );
        let [.., worker] = one_running(&sandbox, &script, "exit_grace = '10m'\nbackoff = '10m'");
        let next = sandbox.add(&["next", "--profile", "w"]);
        // A later task has been through the dispatcher, so the earlier one was passed over.
        sandbox.until_state(&sandbox.add(&["--", "true"]), "done");
        assert!(is_alive(worker));
        assert_eq!(endings(&sandbox, "1"), [outcome]);
        assert_eq!(sandbox.show("1")["state"], "running");
        assert_eq!(sandbox.show(&next)["runs"], json!([]));
        sandbox.write("go", "");
        sandbox.until_state(&next, "done");
    }
}

#[test]
fn worker_that_outstays_its_exit_grace_is_stopped() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "drover submit finished; await never", "exit_grace = '200ms'");
    let task = sandbox.add(&["work", "--profile", "w"]);
    sandbox.ok(&["daemon", "--until-idle"]);
    let run = &sandbox.until_state(&task, "done")["runs"][0];
    assert_eq!((&run["summary"], &run["signal"]), (&json!("finished"), &json!(15)));
}

#[test]
fn token_of_an_earlier_run_writes_nothing() {
    let sandbox = Sandbox::new();
    let script = r#"echo "$DROVER_TOKEN" > "$HOME/token$DROVER_RUN"; echo $$ > "$HOME/pid"; await go"#;
    one_running(&sandbox, script, "");
    let token = sandbox.until_written("token1");
    sandbox.ok(&["reclaim", "1"]);
    sandbox.until_written("token2");
    let writes: [&[&str]; 7] = [
        &["heartbeat"],
        &["comment", "late"],
        &["comment", "1", "late"],
        &["submit", "late"],
        &["release", "late"],
        &["block", "late"],
        &["add", "late", "--profile", "w"],
    ];
    for write in writes {
        sandbox.refused(&[&["--token", &token], write].concat(), 5, "run_over");
    }
    assert_eq!(endings(&sandbox, "1"), ["cancelled/reclaim", "working"]);
    assert_eq!(sandbox.show("1")["comments"], json!([]));
    assert_eq!(sandbox.json(&["list"]).as_array().unwrap().len(), 1);
}

#[test]
fn submit_that_races_the_end_of_the_lease_has_exactly_one_outcome() {
    let sandbox = Sandbox::new();
    let script = r#"trap '' TERM; sleep "$DELAY"; drover submit made-it; echo $? > "$HOME/told$DROVER_TASK""#;
    let limits = "lease = '400ms'\nrenew_on = 'heartbeat'\nattempts = 1\nkill_grace = '10m'\nconcurrency = 8\ntrip_after = 0";
    sandbox.worker("w", script, limits);
    for step in 0..24 {
        sandbox.add(&["race", "--profile", "w", "--env", &format!("DELAY=0.{}", 200 + step * 10)]);
    }
    sandbox.run(&["daemon", "--until-idle"]);
    let events = sandbox.events();
    for id in 1..=24 {
        let endings: Vec<&str> = events
            .iter()
            .filter(|event| event["task"] == id)
            .filter_map(|event| event["kind"].as_str())
            .filter(|kind| ["submitted", "expired", "failed", "released"].contains(kind))
            .collect();
        let (state, ending) = match sandbox.read(format!("told{id}")).trim() {
            "0" => ("done", "submitted"),
            // On a slow machine, SIGTERM may come before the trap.
            "5" | "" => ("blocked", "expired"),
            other => panic!("submit exited with {other}"),
        };
        assert_eq!(endings, [ending], "task {id}");
        assert_eq!(sandbox.show(&id.to_string())["state"], state);
    }
}

#[test]
fn cancelling_nested_scripts_leaves_no_survivor_and_no_zombie() {
    let sandbox = Sandbox::new();
    sandbox.write("leaf", r#"[ "$1" = deaf ] && trap '' TERM; echo $$ > "$HOME/$1"; exec sleep 999"#);
    let script = r#"
        cd "$HOME"
        sh -c 'sh leaf nested & wait' &
        setsid sh leaf session &
        (setsid env -i HOME="$HOME" sh leaf orphan &)
        setsid sh leaf deaf &
        echo $$ > pid; wait"#;
    // With no subreaper, an orphan is known by its variables, and it is for init to reap.
    let is_portable = cfg!(target_os = "macos") || std::env::var_os("DROVER_TEST_SYSTEM").is_some();
    let script = if is_portable { script.replace("env -i", "env") } else { script.into() };
    one_running(&sandbox, &script, "kill_grace = '300ms'");
    let tree = ["pid", "nested", "session", "orphan", "deaf"].map(|file| pid_in(&sandbox, file));
    sandbox.ok(&["cancel", "1", "--force"]);
    sandbox.until_state("1", "cancelled");
    assert_eq!(tree.map(|pid| state(pid).filter(|&state| !(is_portable && state == 'Z'))), [None; 5]);
}

#[test]
fn run_ends_with_its_worker_and_takes_a_background_sleeper_with_it() {
    let sandbox = Sandbox::new();
    sandbox.worker(
        "w",
        r#"sleep 999 & echo $! > "$HOME/pid"; exit 0"#,
        "concurrency = 20\nexit_grace = '3s'",
    );
    add_all(&sandbox, (0..20).map(|_| json!({ "title": "work", "profile": "w" })));
    sandbox.start();
    sandbox.until("all are done", || sandbox.json(&["status"])["tasks"]["done"] == 20);
    assert_eq!(endings(&sandbox, "20"), ["submitted"]);
    sandbox.ok(&["stop"]);
    sandbox.until("nothing is left", || sandbox.processes().is_empty());
}

#[test]
fn worker_sees_only_the_variables_that_it_was_promised() {
    let mut sandbox = Sandbox::new();
    sandbox.env = ["UNNAMED", "PASSED", "LC_TIME"].map(|name| (name.into(), "C".into())).into();
    sandbox.profile("w", "command = ['env']\npass_env = ['PASSED']\nenv = { SET = 'here' }");
    let tasks = [sandbox.add(&["work", "--profile", "w"]), sandbox.add(&["--", "env"])];
    sandbox.ok(&["daemon", "--until-idle"]);
    let names = tasks.map(|task| {
        let log = sandbox.ok(&["logs", &task]);
        let mut names: Vec<&str> = log.lines().map(|line| line.split_once('=').unwrap().0).collect();
        names.retain(|name| !name.starts_with("DROVER_"));
        names.sort();
        names.join(" ")
    });
    assert_eq!(
        names,
        ["HOME LC_TIME PASSED PATH SET TMPDIR TZ", "HOME LC_TIME PATH TMPDIR TZ"]
            .map(|rest| format!("GIT_CONFIG_PARAMETERS {rest}"))
    );
}

#[test]
fn daemon_with_an_empty_environment_runs_workers_and_names_a_missing_program() {
    let sandbox = Sandbox::new();
    sandbox.profile("fine", "command = 'drover submit found && ls /'");
    sandbox.profile("broken", "command = ['no-such-program']");
    let [fine, broken] = ["fine", "broken"].map(|profile| sandbox.add(&["work", "--profile", profile]));
    let mut daemon = sandbox.command(&["daemon", "--until-idle", "--home", sandbox.home.to_str().unwrap()]);
    let output = daemon.env_clear().envs(sandbox.board_variable()).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot start `no-such-program`"), "{output:?}");
    let run = &sandbox.show(&fine)["runs"][0];
    assert_eq!((&run["summary"], &run["exit_code"]), (&json!("found"), &json!(0)));
    assert_eq!(sandbox.show(&broken)["failures"], 0);
}

#[test]
fn worker_gets_default_signals_its_own_session_and_no_stray_descriptor() {
    for launch in ["daemon --until-idle", "start"] {
        let sandbox = Sandbox::new();
        let signals = sandbox.add(&["--", "grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]);
        let descriptors = sandbox.add(&["--", "ls", "/proc/self/fd"]);
        let stat = sandbox.add(&["--", "cat", "/proc/self/stat"]);
        sh(&sandbox, &format!(r#"exec env --ignore-signal --block-signal "$0" {launch} 7>stray 8<stray"#));
        sandbox.ok(&["wait", "--timeout", "60s"]);
        assert_eq!(sandbox.ok(&["logs", &signals]), "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");
        // The fourth is the one that `ls` reads the list with.
        assert_eq!(sandbox.ok(&["logs", &descriptors]), "0\n1\n2\n3\n");
        let stat = sandbox.ok(&["logs", &stat]);
        let fields: Vec<&str> = stat.split(' ').collect();
        assert_eq!(fields[5], fields[0]);
    }
}

#[test]
fn brief_ends_at_once_and_need_not_be_read() {
    let sandbox = Sandbox::new();
    sandbox.profile("cat", "command = ['cat']");
    sandbox.profile("deaf", "command = ['true']");
    sandbox.write("body", "a line of a very long brief\n".repeat(40_000));
    let reader = sandbox.add(&["read", "--profile", "cat", "--body", "the whole body"]);
    let deaf = sandbox.add(&["ignore", "--profile", "deaf", "--body-file", "body"]);
    let shell = sandbox.add(&["--", "cat"]);
    sandbox.start();
    for task in [&reader, &deaf, &shell] {
        sandbox.until_state(task, "done");
    }
    assert_eq!(sandbox.ok(&["logs", &reader]).matches("the whole body").count(), 1);
    assert_eq!(sandbox.ok(&["logs", &shell]), "");
}

#[test]
fn token_file_that_a_worker_moved_away_does_not_get_the_next_token() {
    let sandbox = Sandbox::new();
    let script = r#"[ "$(cat "$DROVER_AUTH_FILE")" = $DROVER_TOKEN ] || exit 78
        kept=~/kept-$DROVER_TASK; echo $DROVER_TOKEN > $kept.was
        mv "$DROVER_AUTH_FILE" $kept; cp $kept "$DROVER_AUTH_FILE""#;
    sandbox.profile("one", "preset = 'shell'\nconcurrency = 1");
    (0..2).for_each(|_| drop(sandbox.add(&["--profile", "one", "--sh", script])));
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(sandbox.read("kept-1"), sandbox.read("kept-1.was").trim());
}
