//! The board's file: many writers, other versions, damage and a full disk.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use drover_tests::processes::{Signal, is_alive, parent};
use drover_tests::web::Web;
use drover_tests::{Outcome, Sandbox};
use rusqlite::Connection;
use rusqlite::config::DbConfig;
use serde_json::json;

use crate::dispatch::endings;
use crate::mcp::client::Client;
use crate::onlooker::{Background, PATIENT, add_all, can_unshare, one_running, pid_in, sh, until_gone};

fn database(sandbox: &Sandbox) -> PathBuf {
    sandbox.home.join("board.db")
}

fn ask<T: rusqlite::types::FromSql>(sandbox: &Sandbox, sql: &str) -> T {
    Connection::open(database(sandbox)).unwrap().query_row(sql, [], |row| row.get(0)).unwrap()
}

/// Has `writers` publish `each` tasks at once, and checks that every one got an id of its own.
fn publish_together(sandbox: &Sandbox, writers: u64, each: u64) {
    let publish = || (0..each).map(|_| sandbox.add(&["--", "true"]).parse().unwrap()).collect::<Vec<u64>>();
    let mut ids: Vec<u64> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..writers).map(|_| scope.spawn(publish)).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    ids.sort();
    assert_eq!(ids, (1..=writers * each).collect::<Vec<_>>());
}

#[test]
fn thirty_writers_at_once_all_succeed() {
    let sandbox = Sandbox::with_own_board();
    sandbox.start();
    publish_together(&sandbox, 30, 3);
    sandbox.ok(&["wait", "--timeout", "60s"]);
    assert_eq!(sandbox.json(&["status"])["tasks"]["done"], 90);
    assert_eq!(ask::<String>(&sandbox, "PRAGMA integrity_check"), "ok");
}

#[test]
fn ten_processes_that_open_a_new_board_at_once_migrate_it_once() {
    for _ in 0..5 {
        let sandbox = Sandbox::with_own_board();
        publish_together(&sandbox, 10, 1);
        assert_eq!(ask::<String>(&sandbox, "PRAGMA journal_mode"), "wal");
        assert_eq!(ask::<String>(&sandbox, "PRAGMA integrity_check"), "ok");
    }
}

#[test]
fn board_from_a_newer_release_is_refused_untouched() {
    let sandbox = Sandbox::with_own_board();
    sandbox.add(&["--", "true"]);
    Connection::open(database(&sandbox)).unwrap().pragma_update(None, "user_version", 9999).unwrap();
    let before = fs::read(database(&sandbox)).unwrap();
    for command in [&["list"][..], &["add", "--", "true"], &["daemon"], &["start"]] {
        assert!(sandbox.refused(command, 1, "board_too_new").contains("upgrade drover"));
    }
    assert!(fs::read(database(&sandbox)).unwrap() == before);
}

#[test]
fn daemon_keeps_its_hold_on_the_database_while_others_come_and_go() {
    let sandbox = Sandbox::with_own_board();
    sandbox.start();
    for _ in 0..3 {
        sandbox.until_state(&sandbox.add(&["--", "true"]), "done");
        assert_eq!(ask::<String>(&sandbox, "PRAGMA integrity_check"), "ok");
        // A connection that believes itself the last deletes this file as it closes.
        assert!(sandbox.home.join("board.db-wal").exists());
    }
}

#[test]
fn stopped_follower_lets_neither_the_wal_nor_the_descriptors_grow() {
    let sandbox = Sandbox::with_own_board();
    sandbox.profile("shell", "concurrency = 1");
    add_all(&sandbox, (0..400).map(|_| json!({ "title": "t".repeat(500), "command": ["true"] })));
    // Those events overfill a pipe, so the follower is stopped in the middle of printing them.
    let (mut pipe, end) = std::io::pipe().unwrap();
    let follower = Background::start(sandbox.command(&["events", "--follow", "--json"]).stdout(end));
    pipe.read_exact(&mut [0]).unwrap();
    sandbox.signal(follower.pid(), Signal::STOP);

    let daemon = sandbox.start();
    let descriptors = || fs::read_dir(format!("/proc/{daemon}/fd")).unwrap().count();
    sandbox.until_state("1", "done");
    let before = descriptors();
    sandbox.write("body", "x".repeat(1 << 20));
    for _ in 0..20 {
        sandbox.add(&["large", "--body-file", "body", "--", "true"]);
    }
    sandbox.ok(&["wait", "--timeout", "3m"]);
    sandbox.until("it has no more descriptors than before", || descriptors() <= before);
    let wal = sandbox.home.join("board.db-wal").metadata().unwrap().len();
    assert!(wal <= 12 << 20, "the WAL has {wal} bytes");
}

/// Overwrites the first page of the table of tasks, with no copy of it left in the WAL.
fn damage_the_tasks(sandbox: &Sandbox) {
    sandbox.until("the WAL is empty", || ask::<u8>(sandbox, "PRAGMA wal_checkpoint(TRUNCATE)") == 0);
    let page: u64 = ask(sandbox, "SELECT rootpage FROM sqlite_schema WHERE name = 'tasks'");
    let size: u64 = ask(sandbox, "PRAGMA page_size");
    let file = File::options().write(true).open(database(sandbox)).unwrap();
    file.write_all_at(&vec![0xa5; size as usize], (page - 1) * size).unwrap();
}

#[test]
fn damaged_page_stops_dispatch_with_one_error_and_nothing_is_overwritten() {
    let sandbox = Sandbox::with_own_board();
    sandbox.add(&["--", "touch", "ran"]);
    damage_the_tasks(&sandbox);
    let before = fs::read(database(&sandbox)).unwrap();

    sandbox.refused(&["start"], 1, "board_damaged");
    assert_eq!(sandbox.ok(&["logs", "--daemon"]).matches("ERROR").count(), 1);
    sandbox.refused(&["list"], 1, "board_damaged");
    sandbox.refused(&["add", "--", "true"], 1, "board_damaged");
    assert!(fs::read(database(&sandbox)).unwrap() == before);
    assert!(!sandbox.root.join("ran").exists());
}

#[test]
fn page_damaged_under_a_running_daemon_stops_it_with_one_error_and_nothing_is_overwritten() {
    let sandbox = Sandbox::with_own_board();
    sandbox.worker("w", PATIENT, "");
    let [first, _] = ["a", "b"].map(|title| sandbox.add(&[title, "--profile", "w"]));
    let mut daemon = Background::drover(&sandbox, &["daemon", "--json"], "said");
    let worker = pid_in(&sandbox, "pid");
    sandbox.until("the board has its pid", || sandbox.show(&first)["runs"][0]["pid"] == worker);
    damage_the_tasks(&sandbox);
    let before = fs::read(database(&sandbox)).unwrap();
    // Anyone's commit makes the daemon forget the pages that it has cached.
    let version: u32 = ask(&sandbox, "PRAGMA user_version");
    let writer = Connection::open(database(&sandbox)).unwrap();
    writer.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
    writer.pragma_update(None, "user_version", version).unwrap();
    drop(writer);

    // The page is next read when the run ends.
    sandbox.write("go", "");
    assert_eq!(daemon.finish(&sandbox), Some(1));
    assert!(sandbox.read("said.err").contains("\"board_damaged\""));
    assert_eq!(sandbox.read("home/logs/daemon.log").matches("ERROR").count(), 1);
    assert!(fs::read(database(&sandbox)).unwrap() == before);
    sandbox.until("nothing is left", || sandbox.processes().is_empty());
    assert_eq!(pid_in(&sandbox, "pid"), worker, "the second task began");
    // The exit that the board could not take is still on disk.
    sh(&sandbox, r#"grep -q '"ended"' home/state/keepers/*.record"#);
}

#[test]
fn stop_kill_stops_workers_though_the_board_is_damaged() {
    let sandbox = Sandbox::with_own_board();
    let [daemon, _, worker] = one_running(&sandbox, PATIENT, "");
    sandbox.kill(daemon);
    damage_the_tasks(&sandbox);
    let said = sandbox.refused(&["stop", "--kill"], 1, "board_damaged");
    assert!(said.starts_with("the workers are stopped, but that is not recorded"), "{said}");
    assert!(!is_alive(worker));
    sandbox.until("nothing is left", || sandbox.processes().is_empty());
}

#[test]
fn readers_answer_while_a_writer_is_stopped_in_the_middle_of_its_write() {
    let sandbox = Sandbox::with_own_board();
    // Once its time has come, a reader would like to write that down.
    let task = sandbox.add(&["--at", "+500ms", "--", "true"]);
    let due = Instant::now() + Duration::from_millis(500);
    // These are the locks that a writer holds, from its place in the queue to its commit.
    let queue = ["board.turnstile", "board.gate"].map(|name| File::open(sandbox.home.join(name)).unwrap());
    queue.iter().for_each(|file| file.lock().unwrap());
    let writer = Connection::open(database(&sandbox)).unwrap();
    writer.execute_batch("BEGIN IMMEDIATE; DELETE FROM events").unwrap();
    sandbox.until("the task is due", || Instant::now() > due);
    for reader in [&["why"][..], &["why", &task], &["status"], &["list"], &["show", &task]] {
        assert_eq!(Background::drover(&sandbox, reader, "said").finish(&sandbox), Some(0), "{reader:?}");
        assert_ne!(sandbox.read("said"), "");
    }
}

#[test]
fn home_on_fuse_is_warned_of() {
    let sandbox = Sandbox::with_own_board();
    let mounted = |then: &str| {
        format!(
            "mkdir -p real fuse; bindfs -f --no-allow-other real fuse & server=$!
            trap 'kill $server; wait' EXIT
            until mountpoint -q fuse; do kill -0 $server; sleep 0.02; done; {then}"
        )
    };
    if !can_unshare(&sandbox, "home_on_fuse_is_warned_of", "-Urm", &mounted("true")) {
        return;
    }
    let script = mounted(r#""$0" --home fuse/home list"#);
    let output =
        sandbox.program("unshare").args(["-Urm", "sh", "-ec", &script]).arg(&sandbox.binary).output();
    let outcome = Outcome::from(output.unwrap());
    assert_eq!(outcome.code, 0, "{outcome:?}");
    let warning = "fuse/home is on FUSE or virtiofs, where SQLite's write-ahead log is not safe";
    assert_eq!(outcome.stderr.matches(warning).count(), 1, "{outcome:?}");
}

#[test]
fn linked_sqlite_cannot_corrupt_a_wal_that_is_being_reset() {
    let sandbox = Sandbox::with_own_board();
    sandbox.add(&["--", "true"]);
    // The header names the version of the library that last wrote the file.
    let version = u32::from_be_bytes(fs::read(database(&sandbox)).unwrap()[96..100].try_into().unwrap());
    assert!(version >= 3_051_003, "SQLite {version}");
}

/// A sandbox whose home is on a small disk of its own.
struct SmallDisk {
    /// The disk exists only in this process's namespace, which every command enters.
    _holder: Background,
    filler: File,
    sandbox: Sandbox,
}

impl SmallDisk {
    fn new(test: &str) -> Option<Self> {
        let mut sandbox = Sandbox::with_home("disk/home");
        let mount = "mkdir -p disk; mount -t tmpfs -o size=8m tmpfs disk";
        if !can_unshare(&sandbox, test, "-Urm", mount) {
            return None;
        }
        let hold = format!("{mount}; echo $$ > holder; exec sleep 999");
        let holder = Background::start(sandbox.program("unshare").args(["-Urm", "sh", "-ec", &hold]));
        let (pid, root, binary) =
            (pid_in(&sandbox, "holder"), sandbox.root.display(), sandbox.binary.display());
        let filler = File::create(format!("/proc/{pid}/root{root}/disk/filler")).unwrap();
        let enter = format!(r#"nsenter -t {pid} -U -m --preserve-credentials -w '{binary}' "$@""#);
        // A program that this process wrote could be busy in a child that another test is forking.
        sandbox.write("enter.txt", format!("#!/bin/sh\nexec {enter}\n"));
        sh(&sandbox, "install enter.txt enter");
        sandbox.binary = sandbox.root.join("enter");
        Some(Self { _holder: holder, filler, sandbox })
    }

    /// Fills the disk, and repeats `write` until it is refused. Returns how often it succeeded.
    fn fill(&self, write: &[&str]) -> usize {
        let mut acknowledged = 0;
        let refusal = self.sandbox.find("a write is refused", || {
            while (&self.filler).write_all(&[0; 4096]).is_ok() {}
            let outcome = self.sandbox.run(&[&["--json"], write].concat());
            acknowledged += usize::from(outcome.code == 0);
            (outcome.code != 0).then_some(outcome)
        });
        assert!(refusal.code == 1 && refusal.stderr.contains("\"disk_full\""), "{refusal:?}");
        acknowledged
    }

    fn make_room(&self) {
        self.filler.set_len(0).unwrap();
    }
}

/// For a task's own command: records its pid in `pid`, and waits until the test has written `go`.
const AWAIT_GO: &str = "echo $$ > pid; until [ -e go ]; do sleep 0.02; done";

#[test]
fn full_disk_loses_no_acknowledged_write_and_work_goes_on_when_there_is_room() {
    let Some(disk) = SmallDisk::new("full_disk_loses_no_acknowledged_write") else { return };
    let sandbox = &disk.sandbox;
    let task = sandbox.add(&["--sh", &format!("echo first; {AWAIT_GO}; seq 100000; echo ran >> ran")]);
    let daemon = sandbox.start();
    sandbox.until("it has written", || sandbox.ok(&["logs", &task]) == "first\n");
    let acknowledged = disk.fill(&["add", "--sh", "echo ran >> ran"]);
    sandbox.write("go", "");
    until_gone(sandbox, pid_in(sandbox, "pid"));
    sandbox.until("the daemon admits its trouble", || sandbox.run(&["status", "--check"]).code == 1);
    assert_eq!(sandbox.json(&["list"]).as_array().unwrap().len(), 1 + acknowledged);

    disk.make_room();
    sandbox.add(&["--sh", "echo ran >> ran"]);
    sandbox.ok(&["wait", "--timeout", "60s"]);
    assert_eq!(endings(sandbox, &task), ["submitted"]);
    assert_eq!(sandbox.read("ran"), "ran\n".repeat(2 + acknowledged));
    sandbox.until("the daemon is well", || sandbox.run(&["status", "--check"]).code == 0);
    assert_eq!(sandbox.json(&["status"])["daemon"]["pid"], daemon);
    let log = sandbox.ok(&["logs", &task]);
    assert!(log.starts_with("first\n") && log.contains("bytes were cut here"));
}

#[test]
fn exit_that_finds_the_disk_full_and_no_daemon_is_stored_once_there_is_room() {
    let Some(disk) = SmallDisk::new("exit_that_finds_the_disk_full_and_no_daemon") else { return };
    let sandbox = &disk.sandbox;
    // The end of its output goes in the keeper's record, which then needs more than the page that it has.
    let task = sandbox.add(&["--sh", &format!("{AWAIT_GO}; seq 100000; exit 7")]);
    let daemon = sandbox.start();
    let worker = pid_in(sandbox, "pid");
    let keeper = parent(worker).unwrap();
    sandbox.kill(daemon);
    disk.fill(&["comment", &task, "no room"]);
    sandbox.write("go", "");
    sandbox.until("the worker is reaped", || parent(worker).is_none());
    disk.make_room();
    until_gone(sandbox, keeper);
    sandbox.start();
    assert_eq!(sandbox.until_state(&task, "blocked")["runs"][0]["exit_code"], 7);
    assert_eq!(endings(sandbox, &task), ["failed/exit"]);
}

#[test]
fn daemon_killed_while_the_disk_is_full_loses_no_result() {
    let Some(disk) = SmallDisk::new("daemon_killed_while_the_disk_is_full_loses_no_result") else { return };
    let sandbox = &disk.sandbox;
    let first = sandbox.add(&["--sh", AWAIT_GO]);
    let second = sandbox.add(&["--after", &first, "--sh", "echo ran >> ran"]);
    let daemon = sandbox.start();
    let worker = pid_in(sandbox, "pid");
    disk.fill(&["comment", &first, "no room"]);
    sandbox.write("go", "");
    until_gone(sandbox, worker);
    sandbox.until("the daemon admits its trouble", || sandbox.run(&["status", "--check"]).code == 1);
    // What the daemon could not write must not have been in its memory alone.
    sandbox.kill(daemon);
    disk.make_room();
    sandbox.start();
    assert_eq!([&first, &second].map(|task| sandbox.until_state(task, "done")["failures"].clone()), [0, 0]);
    assert_eq!(sandbox.read("ran"), "ran\n");
}

#[test]
fn stop_kill_stops_workers_though_the_disk_is_full() {
    let Some(disk) = SmallDisk::new("stop_kill_stops_workers_though_the_disk_is_full") else { return };
    let sandbox = &disk.sandbox;
    let task = sandbox.add(&["--sh", &format!("trap 'exit 0' TERM; {AWAIT_GO}")]);
    sandbox.start();
    let worker = pid_in(sandbox, "pid");
    disk.fill(&["comment", &task, "no room"]);
    let mut stop = Background::drover(sandbox, &["stop", "--kill"], "said");
    until_gone(sandbox, worker);
    disk.make_room();
    assert_eq!(stop.finish(sandbox), Some(0));
    assert_eq!(endings(sandbox, &task), ["released/shutdown"]);
    assert_eq!(sandbox.show(&task)["failures"], 0);
}

#[test]
fn submit_waits_for_room_on_a_full_disk() {
    for (with_a_daemon, more) in [(true, ""), (false, ""), (true, "--artifact report")] {
        let Some(disk) = SmallDisk::new("submit_waits_for_room_on_a_full_disk") else { return };
        let sandbox = &disk.sandbox;
        sandbox.write("report", "x".repeat(100_000));
        // So long a summary cannot fit in room that the log has already.
        sandbox.write("summary", "s".repeat(60_000));
        let task = sandbox.add(&["--sh", &format!("{AWAIT_GO}; drover submit - {more} < summary 2> said")]);
        sandbox.start();
        pid_in(sandbox, "pid");
        (!with_a_daemon).then(|| sandbox.ok(&["stop"]));
        disk.fill(&["comment", &task, "no room"]);
        sandbox.write("go", "");
        assert!(sandbox.until_written("said").contains("the disk is full"));
        disk.make_room();
        (!with_a_daemon).then(|| sandbox.start());
        let run = &sandbox.until_state(&task, "done")["runs"][0];
        assert_eq!(run["summary"].as_str().map(str::len), Some(60_000));
        assert_eq!(run["artifacts"].as_array().unwrap().len(), usize::from(!more.is_empty()));
    }
}

#[test]
fn runs_wait_for_room_over_mcp_and_http_while_the_operator_is_told_at_once() {
    let Some(disk) = SmallDisk::new("runs_wait_for_room_over_mcp_and_http") else { return };
    let sandbox = &disk.sandbox;
    let open =
        |agent: &str| sandbox.json(&["--as", agent, "open", "edit"])["token"].as_str().unwrap().to_owned();
    let tokens = ["a", "b", "c", "d", "e", "f"].map(open);
    let (web, mut agent) = (Web::start(sandbox), Client::connect(sandbox, &["--as", "f"]));
    web.get("/tasks");
    disk.fill(&["comment", "1", "no room"]);
    let summary = json!({ "summary": "s".repeat(20_000) });
    let call = json!({ "name": "kanban_complete", "arguments": summary });
    agent.write(
        format!("{}\n", json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call }))
            .as_bytes(),
    );
    std::thread::scope(|scope| {
        // One more than the server has connections for writers.
        let submits = tokens[..5].iter().map(|token| {
            let (web, summary, bearer) = (&web, &summary, format!("Authorization: Bearer {token}"));
            scope.spawn(move || web.call("POST /run/submit", &[&bearer], summary).ok())
        });
        let submits: Vec<_> = submits.collect();
        for _ in 0..20 {
            web.call("POST /tasks", &[], &json!({ "body": "b".repeat(20_000) })).refused(507, "disk_full");
        }
        assert!(submits.iter().all(|submit| !submit.is_finished()));
        disk.make_room();
    });
    assert_eq!(agent.read()["result"]["isError"], false);
    assert_eq!(sandbox.json(&["status"])["tasks"]["done"], 6);
    assert_eq!(agent.hang_up().0, Some(0));
}
