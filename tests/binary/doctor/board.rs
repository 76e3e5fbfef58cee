//! The board's integrity.

use std::os::unix::fs::FileExt;

use drover_tests::Sandbox;
use drover_tests::postgres::Server;

use super::{Report, initialised};
use crate::onlooker::sh;

fn with_history(sandbox: Sandbox) -> Sandbox {
    let sandbox = initialised(sandbox);
    sandbox.add(&["--", "true"]);
    sandbox.ok(&["comment", "1", "A remark"]);
    sandbox.ok(&["daemon", "--until-idle"]);
    sandbox
}

/// Every file of the home with its content, but for the log's index, which any reader rebuilds.
fn fingerprint(sandbox: &Sandbox) -> String {
    sh(sandbox, "{ find home | sort; find home -type f ! -name '*-shm' -exec md5sum {} + | sort; } > sums");
    sandbox.read("sums")
}

#[test]
fn looking_changes_nothing_and_waits_for_no_writer() {
    let sandbox = with_history(Sandbox::new());
    // Any other command would give this receiver its cursor.
    sandbox.settings("[[notify]]\ncommand = ['true']");
    let dump = || sandbox.database.as_ref().map(|database| database.sql("SELECT count(*) FROM records"));
    let before = (fingerprint(&sandbox), dump());
    let turn = sandbox.take_the_writers_turn();
    sandbox.until("the writer is named", || Report::of(&sandbox).codes() == ["board_locked", "daemon_down"]);
    drop(turn);
    let report = sandbox
        .find("it has let go", || Some(Report::of(&sandbox)).filter(|it| it.codes() == ["daemon_down"]));
    assert!(report.check("board")["detail"].as_str().unwrap().contains("1 task, 0 links, 1 run"));
    assert_eq!((fingerprint(&sandbox), dump()), before);
}

#[test]
fn log_that_a_killed_daemon_left_is_read_and_left_as_it_is() {
    let sandbox = initialised(Sandbox::with_own_board());
    let daemon = sandbox.start();
    sandbox.add(&["--hold", "--", "true"]);
    sandbox.kill(daemon);
    let before = fingerprint(&sandbox);
    assert!(before.contains("board.db-wal"));
    assert!(Report::of(&sandbox).check("board")["detail"].as_str().unwrap().contains("1 task"));
    assert_eq!(fingerprint(&sandbox), before);
}

#[test]
fn row_that_does_not_decode_is_damage_in_any_table() {
    for table in ["tasks", "specs", "runs", "events", "records"] {
        let sandbox = with_history(Sandbox::new());
        let only = if table == "records" { "WHERE shelf = 'comment'" } else { "" };
        sandbox.tamper(&format!("UPDATE {table} SET doc = '[7]' {only}"));
        Report::of(&sandbox).has("board", &["failure board_damaged: damaged"]);
    }
}

#[test]
fn board_with_many_kinds_of_record_is_intact() {
    let sandbox = with_history(Sandbox::new());
    let script = "drover once mail -- true; echo x > out; drover submit done --artifact out";
    sandbox.add(&["--key", "once", "--file", "out", "--sh", script]);
    sandbox.add(&["--sh", "drover ask 'Which?' --no-wait"]);
    sandbox.add(&["--sh", "echo failing; false"]);
    sandbox.run(&["daemon", "--until-idle"]);
    for line in
        ["agent enroll a", "send a hello", "schedule add s --every 1h -- true", "pause shell", "pause"]
    {
        sandbox.ok(&line.split(' ').collect::<Vec<_>>());
    }
    assert_eq!(sandbox.show("2")["state"], "done");
    assert_eq!(Report::of(&sandbox).check("board")["status"], "ok");
}

#[test]
fn damage_in_an_index_that_no_row_is_read_by_is_found() {
    let sandbox = with_history(Sandbox::with_own_board());
    let path = sandbox.home.join("board.db");
    let page = "SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size WHERE name = 'events_of_task'";
    let at: u64 = rusqlite::Connection::open(&path).unwrap().query_row(page, [], |row| row.get(0)).unwrap();
    std::fs::File::options().write(true).open(&path).unwrap().write_all_at(&[0xff; 64], at).unwrap();
    let damaged = std::fs::read(&path).unwrap();
    Report::of(&sandbox).has("board", &["failure board_damaged: damaged"]);
    assert!(std::fs::read(&path).unwrap() == damaged);

    std::fs::write(&path, "not a database, but long enough to be taken for one").unwrap();
    Report::of(&sandbox).has("board", &["failure board_damaged: not a database"]);
}

#[test]
fn board_of_a_newer_release_or_another_program_is_told_apart() {
    let sandbox = with_history(Sandbox::new());
    let shared = sandbox.database.is_some();
    sandbox.tamper(if shared { "UPDATE board_format SET version = 99" } else { "PRAGMA user_version = 99" });
    Report::of(&sandbox).has("board", &["failure board_too_new: format 99"]);
    sandbox.tamper(if shared { "DROP TABLE board_format" } else { "PRAGMA application_id = 7" });
    Report::of(&sandbox).has("board", &["failure board_unavailable: another program's"]);
}

#[test]
fn board_that_is_unused_moved_or_unreachable_is_named() {
    let Some(server) = Server::start() else { return };
    let mut sandbox = with_history(Sandbox::with_own_board());
    let named = vec![("DROVER_BOARD".to_owned(), server.url())];
    sandbox.env = named.clone();
    Report::of(&sandbox).has("settings", &["warning board_unused: board.db"]);
    sandbox.ok(&["move"]);
    assert_eq!(Report::of(&sandbox).codes(), ["daemon_down"]);
    sandbox.env.clear();
    Report::of(&sandbox).has("board", &["failure board_moved: was moved to"]);

    sandbox.env = named;
    server.stop();
    let report = Report::of(&sandbox);
    assert_eq!(report.codes(), ["board_unavailable", "daemon_down"]);
    assert_eq!(report.check("processes")["status"], "ok");
}
