//! The clock steps an hour either way. libfaketime moves it for the test's own daemon and clients.
//! Keepers have a clean environment and keep the true time, but they time things by a clock that never steps.

use std::path::{Path, PathBuf};

use drover_tests::Sandbox;
use drover_tests::processes::is_alive;

use crate::dispatch::endings;
use crate::onlooker::{PATIENT, one_running};

/// With none, `test` is skipped.
pub fn library(test: &str) -> Option<PathBuf> {
    let folders =
        [format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH), "/usr/lib64".into(), "/usr/lib".into()];
    let found = folders
        .iter()
        .map(|folder| Path::new(folder).join("faketime/libfaketimeMT.so.1"))
        .find(|path| path.exists());
    if found.is_none() {
        drover_tests::skip(test, "libfaketime is not installed");
    }
    found
}

/// A sandbox whose commands read the clock's offset from the file `offset`. Its board is SQLite, whose time is the host's.
pub fn with_a_clock(test: &str) -> Option<Sandbox> {
    let library = library(test)?;
    let mut sandbox = Sandbox::with_own_board();
    let offset = sandbox.write("offset", "+0\n");
    sandbox.env.push(("LD_PRELOAD".into(), library.display().to_string()));
    sandbox.env.push(("FAKETIME_TIMESTAMP_FILE".into(), offset.display().to_string()));
    let switches =
        ["FAKETIME_NO_CACHE", "FAKETIME_DONT_FAKE_MONOTONIC", "FAKETIME_DISABLE_SHM", "NO_FAKE_STAT"];
    sandbox.env.extend(switches.map(|name| (name.into(), "1".into())));
    Some(sandbox)
}

pub fn until_noticed(sandbox: &Sandbox) {
    sandbox.until("the daemon has noticed", || {
        sandbox.read("home/logs/daemon.log").contains("the clock stepped by")
    });
}

/// Leaves task 1 working, task 2 backing off and task 3 behind a cooldown, each for less than an hour.
/// Then steps the clock, calls `meanwhile`, and checks that all three are as they were.
fn long_waits_outlast(test: &str, offset: &str, meanwhile: impl Fn(&Sandbox)) {
    let Some(sandbox) = with_a_clock(test) else { return };
    sandbox.worker("fails", "exit 1", "backoff = '10m'");
    sandbox.worker("limited", "exit 75", "cooldown = '10m'");
    let [.., worker] =
        one_running(&sandbox, PATIENT, "lease = '10m'\nrenew_on = 'heartbeat'\ntimeout = '10m'");
    let [failed, limited] = ["fails", "limited"].map(|profile| sandbox.add(&["t", "--profile", profile]));
    let stories = || ["1", &failed, &limited].map(|task| endings(&sandbox, task));
    let expected = [["working"], ["failed/exit"], ["released/rate_limited"]];
    sandbox.until("all three wait", || stories() == expected);

    sandbox.write("offset", offset);
    meanwhile(&sandbox);
    until_noticed(&sandbox);
    sandbox.until_state(&sandbox.add(&["--", "true"]), "done");
    assert_eq!(stories(), expected, "{offset}");
    assert!(is_alive(worker));
    sandbox.ok(&["status", "--check"]);
    sandbox.write("go", "");
    sandbox.until_state("1", "done");
    sandbox.ok(&["stop"]);
}

#[test]
fn clock_step_cuts_short_no_lease_timeout_backoff_or_cooldown() {
    for offset in ["+3600\n", "-3600\n"] {
        long_waits_outlast("clock_step_cuts_short_no_lease_timeout_backoff_or_cooldown", offset, |_| {});
    }
}

#[test]
fn clock_step_that_a_client_meets_first_cuts_nothing_short() {
    long_waits_outlast("clock_step_that_a_client_meets_first_cuts_nothing_short", "+3600\n", |sandbox| {
        sandbox.ok(&["status"]);
    });
}

#[test]
fn clock_step_back_draws_out_no_lease_timeout_backoff_or_cooldown() {
    let Some(sandbox) = with_a_clock("clock_step_back_draws_out_no_lease_timeout_backoff_or_cooldown") else {
        return;
    };
    let cases = [
        ("await never", "lease = '3s'\nbackoff = '1ms'", "expired/lease"),
        ("await never", "timeout = '3s'\nbackoff = '1ms'", "failed/timeout"),
        ("exit 1", "backoff = '3s'", "failed/exit"),
        ("exit 75", "cooldown = '3s'", "released/rate_limited"),
    ];
    let tasks = cases.map(|(first, toml, outcome)| {
        let name = outcome.replace('/', "-");
        sandbox.worker(
            &name,
            &format!("[ -e again ] && exit 0; touch again; echo >> $HOME/began; {first}"),
            toml,
        );
        (sandbox.add(&["t", "--profile", &name]), outcome)
    });
    sandbox.start();
    sandbox.until("all have begun", || sandbox.read("began").len() == tasks.len());
    sandbox.write("offset", "-3600\n");
    until_noticed(&sandbox);
    for (task, outcome) in tasks {
        sandbox.until_state(&task, "done");
        assert_eq!(endings(&sandbox, &task), [outcome, "submitted"]);
    }
    sandbox.ok(&["stop"]);
}

#[test]
fn clock_of_a_host_moves_nothing_on_a_shared_board() {
    let Some(sandbox) = with_a_clock("clock_of_a_host_moves_nothing_on_a_shared_board") else { return };
    let Some(server) = drover_tests::postgres::Server::start() else { return };
    sandbox.settings(&format!("board = '{}'", server.url()));
    let [.., worker] =
        one_running(&sandbox, PATIENT, "lease = '10m'\nrenew_on = 'heartbeat'\ntimeout = '10m'");
    let later = sandbox.add(&["--at", "+10m", "--", "true"]);
    for offset in ["+3600\n", "-3600\n"] {
        sandbox.write("offset", offset);
        sandbox.until_state(&sandbox.add(&["--", "true"]), "done");
        sandbox.until_state(&sandbox.add(&["--at", "+1s", "--", "true"]), "done");
        let task = sandbox.add(&["--at", "+10m", "--", "true"]);
        assert_eq!([&later, &task].map(|task| sandbox.why(task)), [["not_before"]; 2], "{offset}");
        assert!(endings(&sandbox, "1") == ["working"] && is_alive(worker), "{offset}");
        sandbox.ok(&["status", "--check"]);
    }
}
