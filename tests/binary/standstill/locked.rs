//! Processes that are stopped or stalled in the middle of a transaction.

use std::io::Read;
use std::os::unix::process::CommandExt;

use drover_tests::Sandbox;
use drover_tests::processes::{Signal, state};
use serde_json::json;

use super::is_locked;
use crate::onlooker::{Background, add_all};

/// Starts a write that waits for its turn, in a process group of its own, as a shell's job is.
/// The kernel drops SIGTSTP for a group that has no parent outside it.
fn queued_writer(sandbox: &Sandbox) -> Background {
    let writer = Background::start(sandbox.command(&["add", "--hold", "--", "true"]).process_group(0));
    sandbox.until("it waits for the lock", || match &sandbox.database {
        Some(database) => database.sql("SELECT count(*) FROM pg_locks WHERE NOT granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database())").trim() == "1",
        None => is_locked(sandbox, "board.turnstile"),
    });
    writer
}

#[test]
fn ctrl_z_suspends_a_writer_only_once_it_has_let_go_of_the_board() {
    let sandbox = Sandbox::new();
    sandbox.add(&["--hold", "--", "true"]);
    let turn = sandbox.take_the_writers_turn();
    let mut writer = queued_writer(&sandbox);
    sandbox.signal(writer.pid(), Signal::TSTP);
    drop(turn);
    sandbox.until("it is suspended", || state(writer.pid()) == Some('T'));
    assert_eq!(sandbox.add(&["--", "true"]), "3");
    sandbox.signal(writer.pid(), Signal::CONT);
    assert_eq!(writer.finish(&sandbox), Some(0));
}

#[test]
fn writer_that_is_continued_before_it_was_suspended_just_finishes() {
    let sandbox = Sandbox::new();
    sandbox.add(&["--hold", "--", "true"]);
    let turn = sandbox.take_the_writers_turn();
    let mut writer = queued_writer(&sandbox);
    for signal in [Signal::TSTP, Signal::CONT] {
        sandbox.signal(writer.pid(), signal);
        let status = format!("/proc/{}/status", writer.pid());
        sandbox
            .until("it has taken the signal", || sandbox.read(&status).contains("ShdPnd:\t0000000000000000"));
    }
    drop(turn);
    assert_eq!(writer.finish(&sandbox), Some(0));
}

#[track_caller]
fn assert_named(sandbox: &Sandbox, words: &str) {
    sandbox.until("it is named", || sandbox.why("").contains(&"board_locked".into()));
    for command in [&["why"][..], &["why", "1"], &["status"], &["doctor"]] {
        let said = sandbox.run(command).stdout;
        assert!(said.contains(words), "{command:?}: {said}");
    }
}

#[test]
fn stopped_writer_is_named_though_the_daemon_goes_on() {
    let sandbox = Sandbox::with_own_board();
    sandbox.add(&["--hold", "--", "true"]);
    let turn = sandbox.take_the_writers_turn();
    let writer = queued_writer(&sandbox);
    sandbox.signal(writer.pid(), Signal::STOP);
    sandbox.until("it is stopped", || state(writer.pid()) == Some('T'));
    drop(turn);
    sandbox.start();
    assert_named(&sandbox, &format!("pid {} (`drover`) is stopped while it holds", writer.pid()));
    drop(writer);
    assert!(!sandbox.why("").contains(&"board_locked".into()));
}

#[test]
fn another_program_that_holds_the_write_lock_is_named() {
    for with_a_daemon in [false, true] {
        let sandbox = Sandbox::with_own_board();
        sandbox.add(&["--hold", "--", "true"]);
        with_a_daemon.then(|| sandbox.start());
        let other = rusqlite::Connection::open(sandbox.home.join("board.db")).unwrap();
        other.execute_batch("BEGIN IMMEDIATE").unwrap();
        let pid = format!("pid {} ", std::process::id());
        assert_named(&sandbox, &pid);
        if with_a_daemon {
            sandbox
                .until("the daemon's log names it", || sandbox.read("home/logs/daemon.log").contains(&pid));
        }
    }
}

#[test]
fn readers_whose_output_is_not_read_keep_the_wal_small() {
    let sandbox = Sandbox::with_own_board();
    add_all(&sandbox, (0..400).map(|_| json!({ "title": "t".repeat(500), "sh": "true", "hold": true })));
    let noisy = sandbox.add(&["--sh", "seq 100000"]);
    sandbox.start();
    sandbox.until_state(&noisy, "done");
    let readers =
        [&["export"][..], &["events", "--json"], &["list", "--all", "--json"], &["inbox"], &["logs", &noisy]];
    let [mut export, _events, _list, _inbox, _logs] = readers.map(|reader| {
        let (mut pipe, end) = std::io::pipe().unwrap();
        let reader = Background::start(sandbox.command(reader).stdout(end));
        pipe.read_exact(&mut [0]).unwrap();
        (reader, pipe)
    });
    sandbox.write("body", "x".repeat(1 << 20));
    for _ in 0..20 {
        sandbox.add(&["large", "--hold", "--body-file", "body", "--", "true"]);
    }
    let wal = sandbox.home.join("board.db-wal").metadata().unwrap().len();
    assert!(wal <= 12 << 20, "the WAL has {wal} bytes");

    let mut lines = "{".to_owned();
    export.1.read_to_string(&mut lines).unwrap();
    assert_eq!(export.0.finish(&sandbox), Some(0));
    let copy = Sandbox::with_own_board();
    assert_eq!(copy.feed(&["import", "-"], lines.as_bytes()).code, 0);
    assert_eq!(copy.json(&["list", "--all"]).as_array().unwrap().len(), 401);
}

#[test]
fn export_to_a_pipe_needs_no_temporary_folder() {
    let mut sandbox = Sandbox::new();
    sandbox.add(&["--", "true"]);
    let usual = sandbox.ok(&["export"]);
    sandbox.env.push(("TMPDIR".into(), sandbox.root.join("absent").display().to_string()));
    assert_eq!(sandbox.ok(&["export"]), usual);
}

#[test]
fn doctor_names_another_program_whose_transaction_grows_the_wal() {
    let sandbox = Sandbox::with_own_board();
    sandbox.add(&["--", "true"]);
    let other = rusqlite::Connection::open(sandbox.home.join("board.db")).unwrap();
    other.execute_batch("BEGIN; PRAGMA user_version").unwrap();
    add_all(&sandbox, (0..70).map(|_| json!({ "sh": "true", "body": "x".repeat(1 << 20) })));
    let said = sandbox.run(&["doctor"]).stdout;
    assert!(said.contains("[wal_large]") && said.contains(&format!("pid {} ", std::process::id())), "{said}");
}

#[test]
fn stopped_writer_is_named_on_either_database() {
    let sandbox = Sandbox::new();
    sandbox.add(&["--hold", "--", "true"]);
    let turn = sandbox.take_the_writers_turn();
    assert_named(&sandbox, "holds the board's write lock");
    let writer = queued_writer(&sandbox);
    sandbox.signal(writer.pid(), Signal::STOP);
    sandbox.until("it is stopped", || state(writer.pid()) == Some('T'));
    // The server gives the lock to a client that is stopped as it would to any other.
    drop(turn);
    sandbox.until("it is named", || sandbox.ok(&["why"]).contains(&format!("pid {} ", writer.pid())));
}
