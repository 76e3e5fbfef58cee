//! Migrating a board that an older release still uses. That release is played by what it leaves in the home and on the board.

use std::fs;

use drover_tests::Sandbox;
use drover_tests::postgres::Server;
use drover_tests::processes::Signal;
use rusqlite::Connection;
use serde_json::{Value, json};

use super::fixtures::{copy, fixture};
use crate::crew::{all, get, ok, words};
use crate::dispatch::{assert_says, each};

const SUBMITS: &str =
    "echo begun > $HOME/begun; await go; drover heartbeat && drover submit 'all done'; echo $? > $HOME/said";

fn format_of(home: &Sandbox, file: &str) -> u32 {
    let file = Connection::open(home.root.join(file)).unwrap();
    file.pragma_query_value(None, "user_version", |row| row.get(0)).unwrap()
}

/// Starts a daemon with a worker, and stops it at a moment when it is not writing. Returns its pid.
fn stalled_daemon_with_a_worker(home: &Sandbox, lock: impl FnOnce() -> Box<dyn std::any::Any>) -> u32 {
    home.worker("w", SUBMITS, "");
    let (task, pid) = (home.add(&["work", "--profile", "w"]), home.start());
    home.until_written("begun");
    home.until("the board has its pid", || home.show(&task)["runs"][0]["pid"].is_number());
    let turn = lock();
    home.signal(pid, Signal::STOP);
    drop(turn);
    pid
}

/// 0.1.0 wrote no format in its daemon's note.
fn date_back_the_note(home: &Sandbox) {
    let path = home.home.join("daemon.lock");
    let mut note: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    note.as_object_mut().unwrap().remove("format").unwrap();
    fs::write(path, note.to_string()).unwrap();
}

#[test]
fn older_sqlite_board_is_migrated_and_its_copies_have_the_new_format() {
    let home = Sandbox::with_own_board();
    copy(&fixture("0.1.0").join("home"), &home.home);
    assert_says(&home.run(&["doctor"]).stdout, &["is intact"]);
    assert_eq!(format_of(&home, "home/board.db"), 1);
    all(&home, &["list", "backup copy.db"]);
    assert_eq!([format_of(&home, "home/board.db"), format_of(&home, "copy.db")], [2, 2]);
    assert_says(ok(&home, "export").lines().next().unwrap(), &["\"version\":2"]);
}

#[test]
fn older_board_that_has_moved_stays_moved() {
    let home = Sandbox::with_own_board();
    copy(&fixture("0.1.0").join("home"), &home.home);
    home.tamper(
        "CREATE TABLE forwarding AS SELECT 'postgres://there' AS url, 0 AS at, 1 AS arrived; PRAGMA user_version = 1048577",
    );
    // This opens the file in spite of the mark, and then fails to connect.
    home.refused(&["move", &format!("postgres:///d?host={}", home.root.display())], 1, "board_unavailable");
    home.refused(&["list"], 1, "board_moved");
    all(&home, &["move --undo", "list"]);
    assert_eq!(format_of(&home, "home/board.db"), 2);
}

#[test]
fn sqlite_board_waits_for_an_older_daemon_whose_workers_can_still_submit() {
    let home = Sandbox::with_own_board();
    let pid = stalled_daemon_with_a_worker(&home, || home.take_the_writers_turn());
    home.tamper("PRAGMA user_version = 1");
    date_back_the_note(&home);
    for line in ["list", "add -- true", "backup copy.db", "export", "gc"] {
        assert_says(
            &home.refused(&words(line), 1, "board_unavailable"),
            &[&format!("pid {pid}"), "drover stop"],
        );
    }
    assert_says(&home.run(&["doctor"]).stdout, &["older release"]);
    home.write("go", "");
    assert_eq!(home.until_written("said"), "0");
    assert_eq!(format_of(&home, "home/board.db"), 1);

    home.kill(pid);
    home.start();
    assert_eq!(home.until_state("1", "done")["summary"], "all done");
    assert_eq!(format_of(&home, "home/board.db"), 2);
}

#[test]
fn shared_board_waits_for_every_older_host_and_their_workers_run_on() {
    let Some(server) = Server::start() else { return };
    let [ash, birch, cedar, desk] = ["ash", "birch", "cedar", "desk"].map(|name| {
        let home = Sandbox::with_own_board();
        home.settings(&format!("board = '{}'\nhost_name = '{name}'\nhost_lease = '10m'", server.url()));
        home
    });
    // Cedar has left with no workers, birch has left one behind, and ash's daemon is still there.
    all(&cedar, &["start", "stop"]);
    all(&birch, &["start"]);
    let kept = birch.add(&["--sh", "echo > $HOME/begun; until [ -e $HOME/go ]; do sleep 0.02; done"]);
    birch.until_written("begun");
    all(&birch, &["stop"]);
    let pid = stalled_daemon_with_a_worker(&ash, || Box::new(()));
    server.sql(
        "UPDATE drover.board_format SET version = 1;
         UPDATE drover.records SET doc = (doc::jsonb - 'release' - 'format')::text WHERE shelf = 'host'",
    );
    date_back_the_note(&ash);
    let format = || server.sql("SELECT version FROM drover.board_format");
    let awaited = |home: &Sandbox, line: &str| {
        let said = home.refused(&words(line), 1, "board_unavailable");
        ["ash", "birch", "cedar"].map(|name| said.contains(&format!("`{name}` (drover 0.1.0)")))
    };

    for line in ["list", "start", "export"] {
        assert_eq!(awaited(&desk, line), [true, true, false]);
    }
    assert_says(&desk.run(&["doctor"]).stdout, &["`ash` (drover 0.1.0)"]);
    assert_eq!(awaited(&ash, "list"), [true, true, false]);
    ash.write("go", "");
    assert_eq!((ash.until_written("said"), format()), ("0".into(), "1".into()));

    ok(&birch, "stop");
    assert_eq!((awaited(&desk, "list"), format()), ([true, false, false], "1".into()));
    ash.kill(pid);
    ash.start();
    assert_eq!(format(), "2");
    birch.start();
    birch.write("go", "");
    for task in [kept.as_str(), "2"] {
        assert_eq!(desk.until_state(task, "done")["runs"].as_array().unwrap().len(), 1);
    }
    let this = env!("CARGO_PKG_VERSION");
    assert_eq!(each(&get(&desk, "host list"), "release"), json!([this, this, "0.1.0"]));
}

#[test]
fn older_host_whose_lease_has_run_out_does_not_hold_up_the_migration() {
    let Some(server) = Server::start() else { return };
    let [ash, desk] = [(); 2].map(|()| {
        let home = Sandbox::with_own_board();
        home.settings(&format!("board = '{}'\nhost_lease = '2s'", server.url()));
        home
    });
    ash.kill(ash.start());
    server.sql(
        "UPDATE drover.board_format SET version = 1;
         UPDATE drover.records SET doc = (doc::jsonb - 'release' - 'format')::text WHERE shelf = 'host'",
    );
    desk.until("the board is migrated", || desk.run(&["list"]).code == 0);
    assert_eq!(get(&desk, "host list")[0]["state"], "lost");
}
