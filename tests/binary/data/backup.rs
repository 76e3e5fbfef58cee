//! `drover backup` writes one state of the board, while work runs, and harms nothing.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use drover_tests::Sandbox;
use serde_json::json;

use super::rich;
use crate::crew::{all, fields, get, ok, refused, words};

#[test]
fn backup_of_a_rich_board_reads_the_same_in_a_new_home_and_goes_on_working() {
    let home = Sandbox::new();
    rich::fill(&home);
    assert_eq!(fields(&get(&home, "backup b.db"), "tasks artifacts artifacts_missing"), json!([11, 1, 0]));
    let file = home.root.join("b.db");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let (readings, bytes) = (rich::readings(&home), fs::read(&file).unwrap());
    fs::remove_dir_all(home.home.join("artifacts")).unwrap();
    // With DROVER_TEST_BOARD, these are on different databases.
    for new in [Sandbox::new(), Sandbox::with_own_board()] {
        rich::configure(&new);
        let restored = new.json(&["restore", file.to_str().unwrap()]);
        assert_eq!(fields(&restored, "tasks artifacts interrupted replaced"), json!([11, 1, [], null]));
        assert_eq!(rich::readings(&new), readings);
        assert_eq!(new.events().last().unwrap()["kind"], "restored");
        rich::check_and_go_on(&new);
    }
    assert!(fs::read(&file).unwrap() == bytes && !home.root.join("b.db-shm").exists());
}

#[test]
fn backups_during_work_are_each_consistent_and_cost_the_board_nothing() {
    let home = Sandbox::new();
    home.write("tasks.jsonl", "{\"command\":[\"true\"]}\n".repeat(300));
    all(&home, &["add --from tasks.jsonl", "start"]);
    for nth in 0..3 {
        home.until("work has gone on", || get(&home, "status")["tasks"]["done"].as_u64() > Some(nth * 20));
        ok(&home, &format!("backup {nth}.db"));
    }
    all(&home, &["wait", "stop"]);
    assert_eq!(get(&home, "stats")["total"]["runs"], 300);
    for nth in 0..3 {
        let new = Sandbox::with_own_board();
        new.ok(&["restore", home.root.join(format!("{nth}.db")).to_str().unwrap()]);
        let done = new.events().iter().filter(|event| event["kind"] == "done").count();
        assert_eq!(get(&new, "status")["tasks"]["done"], done);
        // An import checks every reference, and every task against its runs.
        let check = Sandbox::with_own_board().feed(&words("import - --json"), ok(&new, "export").as_bytes());
        assert!(check.stdout.contains("\"tasks\":300"), "{check:?}");
    }
}

#[test]
fn shell_task_may_back_up_and_a_profiles_worker_may_not() {
    let home = Sandbox::new();
    home.worker("nosy", "drover backup \"$HOME/theirs.db\"; echo $?", "");
    all(&home, &["add -- drover backup ours.db", "add look --profile nosy", "daemon --until-idle"]);
    assert_eq!(["ours.db", "theirs.db"].map(|file| home.root.join(file).exists()), [true, false]);
    assert_eq!(home.show("2")["summary"], "4");
}

#[test]
fn backup_and_export_need_no_turn_among_the_writers() {
    let home = Sandbox::new();
    ok(&home, "add -- true");
    let _turn = home.take_the_writers_turn();
    assert_eq!(get(&home, "backup b.db")["tasks"], 1);
    assert!(ok(&home, "export").ends_with("{\"type\":\"end\",\"lines\":4}\n"));
}

#[test]
fn backup_replaces_a_file_only_when_told_and_never_a_board() {
    let home = Sandbox::with_own_board();
    home.write("b.db", "precious");
    home.refused(&words("backup b.db --force"), 4, "wrong_state");
    home.refused(&["export"], 4, "wrong_state");
    refused(&home, "backup -", 2, "invalid_input", &["drover export"]);
    all(&home, &["add -- true", "add --home other -- true"]);
    refused(&home, "backup b.db", 2, "invalid_input", &["exists", "--force"]);
    refused(&home, "backup b.db --force --as a", 4, "not_allowed", &["operator"]);
    assert_eq!(home.read("b.db"), "precious");
    symlink(&home.home, home.root.join("alias")).unwrap();
    fs::hard_link(home.home.join("board.db"), home.root.join("twin")).unwrap();
    for board in ["home/board.db", "alias/board.db-wal", "twin", "other/board.db"] {
        refused(&home, &format!("backup {board} --force"), 2, "invalid_input", &["is a board"]);
    }
    refused(&home, "backup home", 2, "invalid_input", &["is a folder"]);
    refused(&home, "backup missing/b.db", 1, "io", &["missing"]);
    ok(&home, "backup b.db --force");
    assert!(fs::read(home.root.join("b.db")).unwrap().starts_with(b"SQLite format 3\0"));
    let names = home.root.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    assert_eq!(names.filter(|name| name.starts_with('.') || name.starts_with("b.db-")).count(), 0);
}
