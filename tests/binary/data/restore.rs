//! `drover restore` loses nothing that it replaces, and takes no old process or output for a new one.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use drover_tests::web::Web;
use drover_tests::{Sandbox, processes};
use serde_json::{Value, json};

use crate::crew::{all, fields, get, ok, refused, token, words};
use crate::dispatch::{assert_says, each};

/// A home with one task done at the backup `b.db`, and a second after it.
fn backed_up() -> Sandbox {
    let home = Sandbox::with_own_board();
    all(&home, &["add -- echo first", "daemon --until-idle", "backup b.db"]);
    all(&home, &["add -- echo second", "daemon --until-idle"]);
    home
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[test]
fn replaced_board_is_kept_with_its_logs_and_no_id_is_used_again() {
    let home = backed_up();
    let last_seq = home.events().last().unwrap()["seq"].as_u64();
    // It has the board open throughout.
    let _web = Web::start(&home);
    let restored = get(&home, "restore b.db");
    assert_eq!(each(&get(&home, "list --all"), "id"), json!([1]));
    assert!(home.events().last().unwrap()["seq"].as_u64() > last_seq);
    assert_eq!(home.ok(&["logs", "2", "--home", text(&restored["replaced"])]), "second\n");
    assert_eq!(ok(&home, "add -- echo third"), "3\n");
    ok(&home, "daemon --until-idle");
    assert_eq!((ok(&home, "logs 1"), ok(&home, "logs 3")), ("first\n".into(), "third\n".into()));
    assert_says(
        &ok(&home, "logs --worker shell"),
        &["task=2 run=2 claimed", "restored: ", "task=3 run=3 claimed"],
    );
    // And that can be taken back.
    home.ok(&["restore", &format!("{}/board.db", text(&restored["replaced"]))]);
    assert_eq!(each(&get(&home, "list --all"), "id"), json!([1, 2]));
    assert_eq!(ok(&home, "logs 2"), "second\n");
}

#[test]
fn restore_names_the_finished_work_that_will_be_done_again() {
    let home = Sandbox::with_own_board();
    all(&home, &["add -- true", "add --hold -- true", "add --hold -- true", "backup b.db"]);
    all(&home, &["daemon --until-idle", "cancel 3"]);
    assert_says(&ok(&home, "restore b.db"), &["done again: task 1, 3."]);
    assert_eq!(get(&home, "restore b.db")["finished_since"], json!([]));
}

#[test]
fn work_to_be_done_again_includes_that_in_review_now_and_not_that_in_review_then() {
    let home = Sandbox::with_own_board();
    home.worker("w", "true", "");
    let owned = "add owned --own --as a --profile w";
    all(&home, &["agent enroll a", owned, "daemon --until-idle", "pause w", owned]);
    // This one is blocked by the restore, so it is not done again either.
    all(&home, &["add -- drover backup b.db", "daemon --until-idle"]);
    all(&home, &["close 1 --as a", "resume w", "daemon --until-idle"]);
    assert_eq!(fields(&get(&home, "restore b.db"), "finished_since interrupted"), json!([[2], [3]]));
}

#[test]
fn board_that_is_put_back_by_hand_is_used_though_an_import_failed_meanwhile() {
    let home = backed_up();
    let board = fs::read(home.root.join("b.db")).unwrap();
    home.delete_the_board();
    assert_eq!(home.feed(&["import", "-"], b"{}").code, 2);
    home.delete_the_board();
    home.write("home/board.db", board);
    assert_eq!(each(&get(&home, "list --all"), "id"), json!([1]));
}

#[test]
fn backup_that_is_found_late_gets_its_scratch_folders_and_logs_back() {
    let home = Sandbox::with_own_board();
    home.worker("w", "touch made; echo said", "");
    all(&home, &["add work --profile w", "daemon --until-idle", "backup b.db"]);
    home.delete_the_board();
    ok(&home, "restore --empty");
    assert!(!home.home.join("work/1").exists());
    ok(&home, "restore b.db");
    assert_eq!((home.home.join("work/1/made").exists(), ok(&home, "logs 1")), (true, "said\n".into()));
}

/// A home with `work/` on another disk, and a task that `script` has done since `b.db` was made.
fn worked_on_another_disk(script: &str) -> Option<(Sandbox, tempfile::TempDir)> {
    let (home, disk) = (Sandbox::with_own_board(), tempfile::tempdir_in("/dev/shm").unwrap());
    if disk.path().metadata().unwrap().dev() == home.root.metadata().unwrap().dev() {
        drover_tests::skip(
            "scratch folders on another disk",
            "the temporary folder is on the file system of /dev/shm",
        );
        return None;
    }
    home.worker("w", script, "");
    symlink(disk.path(), home.home.join("work")).unwrap();
    all(&home, &["add --hold -- true", "backup b.db", "add work --profile w", "daemon --until-idle"]);
    Some((home, disk))
}

#[test]
fn scratch_folders_may_be_on_another_disk_and_a_failed_restore_moves_nothing() {
    let script = "mkdir cache; touch cache/made; chmod a-w cache; echo said";
    let Some((home, disk)) = worked_on_another_disk(script) else { return };

    let without_cp = home.command(&["restore", "b.db"]).env("PATH", "/nowhere").output().unwrap();
    assert_says(&String::from_utf8_lossy(&without_cp.stderr), &["cannot move", "`cp`"]);
    assert_eq!(ok(&home, "logs 2"), "said\n");

    let replaced = text(&get(&home, "restore b.db")["replaced"]).to_owned();
    assert!(fs::exists(format!("{replaced}/work/2/cache/made")).unwrap());
    assert_eq!(disk.path().read_dir().unwrap().count(), 0);
    home.ok(&["restore", &format!("{replaced}/board.db")]);
    assert!(disk.path().join("2/cache/made").exists());
    fs::set_permissions(disk.path().join("2/cache"), fs::Permissions::from_mode(0o700)).unwrap();
}

#[test]
fn copy_across_disks_that_runs_out_of_room_leaves_the_folder_whole_in_one_place() {
    const SIZE: u64 = 9_000_000;
    let Some((home, disk)) = worked_on_another_disk(&format!("head -c {SIZE} /dev/zero > big")) else {
        return;
    };
    let size = |work: &Path| work.join("2/big").metadata().ok().map(|file| file.len());
    let restore_cramped = |file: &str| {
        let script = r#"trap '' XFSZ; ulimit -f 4000; exec "$0" restore "$1""#;
        let mut shell = home.program("sh");
        let ran = shell.args(["-c", script]).arg(home.command(&[]).get_program()).arg(file).output().unwrap();
        assert_eq!(ran.status.code(), Some(1), "{ran:?}");
        String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned()
    };

    assert_says(&restore_cramped("b.db"), &["cannot move", "File too large"]);
    assert_eq!((size(disk.path()), &get(&home, "show 2")["state"]), (Some(SIZE), &"done".into()));

    let replaced = PathBuf::from(text(&get(&home, "restore b.db")["replaced"]));
    let board = format!("{}/board.db", replaced.display());
    assert_says(
        &restore_cramped(&board),
        &["Restored 2 tasks", &format!("restore {board} again"), "File too large"],
    );
    assert_eq!((size(&replaced.join("work")), disk.path().read_dir().unwrap().count()), (Some(SIZE), 0));
    home.ok(&["restore", &board]);
    assert_eq!(size(disk.path()), Some(SIZE));
}

#[test]
fn scratch_folder_has_its_deed_wherever_a_killed_restore_leaves_it() {
    let Some((home, disk)) = worked_on_another_disk("touch made") else { return };
    // This `cp` does the rest of the move, and kills the restore that started it before that can go on.
    let cp = r#"PATH=/usr/bin:/bin; cp "$@" && mv "$4" "${4%/*}/2" && rm -r "$3" && kill -KILL $PPID"#;
    home.write("bin/cp", format!("#!/bin/sh\n{cp}\n"));
    fs::set_permissions(home.root.join("bin/cp"), fs::Permissions::from_mode(0o700)).unwrap();
    let killed = |file: &str| {
        let ran = home.command(&["restore", file]).env("PATH", home.root.join("bin")).output().unwrap();
        assert_eq!(ran.status.code(), None, "{ran:?}");
    };

    killed("b.db");
    assert!(!disk.path().join("2").exists());
    let board = format!("{}/board.db", text(&get(&home, "restore b.db")["replaced"]));
    killed(&board);
    home.ok(&["restore", &board]);
    assert!(disk.path().join("2/made").exists());
    // Only a folder with a deed is moved aside.
    ok(&home, "restore b.db");
    assert!(!disk.path().join("2").exists());
}

#[test]
fn lost_board_is_not_taken_for_a_new_home() {
    for truncate in [false, true] {
        let home = backed_up();
        home.delete_the_board();
        if truncate {
            home.write("home/board.db", "");
        }
        let refuses = |line: &str| {
            assert_says(&home.refused(&words(line), 1, "board_damaged"), &["is missing", "restore --empty"])
        };
        ["add -- true", "list", "daemon --until-idle", "backup b.db --force", "export"]
            .into_iter()
            .for_each(refuses);
        let doctor = home.run(&["doctor"]);
        assert_eq!((doctor.code, doctor.stdout.contains("[board_damaged]")), (1, true), "{doctor:?}");
        assert_ne!(home.run(&["move", "--undo"]).code, 0);
        refuses("backup b.db --force");
        // The board that was made for a copy which failed is no board either.
        assert_eq!(home.feed(&["import", "-"], b"{}").code, 2);
        refuses("list");

        let replaced = get(&home, "restore --empty")["replaced"].clone();
        assert!(fs::exists(format!("{}/logs/runs/2", text(&replaced))).unwrap());
        let new = home.add(&["--", "echo", "new"]);
        ok(&home, "daemon --until-idle");
        assert_eq!(home.ok(&["logs", &new]), "new\n");
        assert_eq!(get(&home, "restore b.db")["tasks"], 1);
    }
}

#[test]
fn task_of_another_board_does_not_get_this_boards_scratch_folder() {
    let (home, other) = (Sandbox::with_own_board(), Sandbox::with_own_board());
    home.worker("w", "ls; touch made", "");
    other.worker("w", "true", "");
    all(&home, &["add mine --profile w", "daemon --until-idle"]);
    all(&other, &["add theirs --profile w", "backup b.db"]);
    let replaced = home.json(&["restore", other.root.join("b.db").to_str().unwrap()])["replaced"].clone();
    home.write(format!("{}/work/1/mine", text(&replaced)), "");
    ok(&home, "daemon --until-idle");
    assert_eq!((home.show("1")["state"].clone(), ok(&home, "logs 1")), (json!("done"), String::new()));
    home.ok(&["restore", &format!("{}/board.db", text(&replaced))]);
    assert_eq!(["made", "mine"].map(|file| home.home.join("work/1").join(file).exists()), [true, true]);
}

#[test]
fn board_with_a_record_that_cannot_be_read_is_not_copied_over_a_good_backup() {
    let home = Sandbox::with_own_board();
    all(&home, &["add --hold -- true", "comment 1 hello", "backup b.db"]);
    home.tamper("UPDATE records SET doc = '{}' WHERE doc LIKE '%hello%'");
    for line in ["backup b.db --force", "export"] {
        assert_says(&home.run(&words(line)).stderr, &["damaged (comment "]);
    }
    let replaced = get(&home, "restore b.db")["replaced"].clone();
    assert_eq!(home.show("1")["comments"][0]["text"], "hello");
    refused(
        &home,
        &format!("restore {}/board.db", text(&replaced)),
        2,
        "invalid_input",
        &["damaged (comment "],
    );
}

#[test]
fn going_back_to_a_replaced_board_finds_its_artifacts() {
    let home = backed_up();
    home.write("file", "content");
    all(&home, &["add -- drover submit --artifact file", "daemon --until-idle"]);
    let folder = get(&home, "restore b.db")["replaced"].clone();
    ok(&home, "gc --tasks 90d");
    assert_eq!(home.ok(&["artifact", "3", "file", "--home", text(&folder)]), "content");
    let replaced = format!("{}/board.db", text(&folder));
    assert_eq!(fields(&home.json(&["restore", &replaced]), "artifacts artifacts_missing"), json!([1, 0]));
    assert_eq!(ok(&home, "artifact 3 file"), "content");
}

#[test]
fn damaged_or_missing_board_is_replaced_and_its_stale_log_is_not_replayed() {
    for damage in [true, false] {
        let home = backed_up();
        let daemon = home.start();
        ok(&home, "add stale --hold -- true");
        home.kill(daemon);
        assert!(home.home.join("board.db-wal").metadata().unwrap().len() > 0);
        let board = home.home.join("board.db");
        if damage {
            fs::write(&board, vec![7; 8192]).unwrap()
        } else {
            fs::remove_file(&board).unwrap()
        }
        let replaced = text(&get(&home, "restore b.db")["replaced"]).to_owned();
        assert!(fs::exists(format!("{replaced}/board.db-wal")).unwrap());
        assert_eq!(fs::exists(format!("{replaced}/board.db")).unwrap(), damage);
        assert_eq!(each(&get(&home, "list --all"), "id"), json!([1]));
        let new = home.add(&["--", "echo", "third"]);
        ok(&home, "daemon --until-idle");
        assert_eq!((ok(&home, "logs 1"), home.ok(&["logs", &new])), ("first\n".into(), "third\n".into()));
    }
}

#[test]
fn logs_of_another_board_are_not_shown_as_the_new_ones() {
    for (import, delete) in [(false, false), (false, true), (true, true)] {
        let (home, other) = (backed_up(), Sandbox::with_own_board());
        all(&other, &["add -- echo other", "daemon --until-idle", "backup b.db"]);
        if delete {
            home.delete_the_board();
        }
        match import {
            true => assert_eq!(home.feed(&["import", "-"], ok(&other, "export").as_bytes()).code, 0),
            false => drop(home.ok(&["restore", other.root.join("b.db").to_str().unwrap()])),
        }
        let new = home.add(&["--", "echo", "new"]);
        ok(&home, "daemon --until-idle");
        assert_eq!((ok(&home, "logs 1"), home.ok(&["logs", &new])), (String::new(), "new\n".into()));
        assert_says(&ok(&home, "logs --worker shell"), &["\"echo new\""]);
    }
}

#[test]
fn run_that_was_live_at_the_backup_is_neither_adopted_nor_signalled_nor_repeated() {
    let home = Sandbox::new();
    let script = "echo $$ >> \"$HOME/starts\"; await go";
    home.worker("slow", script, "");
    all(&home, &["add slow --profile slow", "start"]);
    let worker: u32 = home.until_written("starts").parse().unwrap();
    ok(&home, "backup b.db");
    let (file, export) = (home.root.join("b.db"), home.write("b.jsonl", ok(&home, "export")));
    for (command, file) in [("restore", &file), ("import", &export)] {
        let new = Sandbox::new();
        new.worker("slow", script, "");
        new.write("go", "");
        assert_eq!(new.json(&[command, file.to_str().unwrap()])["interrupted"], json!([1]));
        ok(&new, "daemon --until-idle");
        let task = new.show("1");
        assert_eq!(fields(&task["runs"][0], "state reason"), json!(["failed", "lost"]));
        assert_says(text(&task["blocked_reason"]), &["may have finished since or still be running"]);
        assert_eq!((new.read("starts"), processes::is_alive(worker)), (String::new(), true));
        all(&new, &["retry 1", "daemon --until-idle"]);
        assert_eq!(new.show("1")["state"], "done");
    }
    refused(&home, "restore b.db", 4, "daemon_running", &["drover stop"]);
    ok(&home, "stop");
    refused(&home, "restore b.db", 4, "run_live", &["run 1", "stop --kill"]);
    assert!(processes::is_alive(worker));
    ok(&home, "stop --kill");
    if home.database.is_some() {
        refused(&home, "restore b.db", 4, "wrong_state", &["new database"]);
        home.delete_the_board();
    }
    assert_eq!(get(&home, "restore b.db")["interrupted"], json!([1]));
    ok(&home, "daemon --until-idle");
    assert_eq!((home.show("1")["state"].clone(), home.read("starts").lines().count()), (json!("blocked"), 1));
}

#[test]
fn check_that_was_running_is_repeated_and_its_work_is_not() {
    let home = Sandbox::with_own_board();
    let verify = "verify = 'echo >> \"$HOME/checks\"; until [ -e \"$HOME/go\" ]; do sleep 0.02; done'";
    home.worker("checked", "echo >> \"$HOME/works\"", verify);
    all(&home, &["add work --profile checked", "start"]);
    home.until_written("checks");
    ok(&home, "backup b.db");
    home.write("go", "");
    all(&home, &["wait 1", "stop"]);
    assert_eq!(get(&home, "restore b.db")["interrupted"], json!([]));
    ok(&home, "daemon --until-idle");
    assert_eq!(home.show("1")["runs"][0]["verified"], true);
    assert_eq!([home.read("works"), home.read("checks")], ["\n", "\n\n"]);
}

#[test]
fn agent_at_work_keeps_its_run_or_else_holds_up_the_restore() {
    let home = Sandbox::with_own_board();
    all(&home, &["agent enroll a", "add work --profile a", "backup before.db"]);
    let token = token(&home, "claim --as a");
    ok(&home, "backup during.db");
    refused(&home, "restore before.db", 4, "run_live", &["agent `a`", "drover reclaim 1"]);
    all(&home, &["restore during.db", &format!("submit --token {token}")]);
    assert_eq!(home.show("1")["state"], "review");
}

#[test]
fn file_that_is_no_sound_backup_is_refused_before_anything_changes() {
    let home = backed_up();
    let bytes = fs::read(home.root.join("b.db")).unwrap();
    home.write("cut", &bytes[..bytes.len() / 2]);
    home.write("text", "not a database at all");
    home.write("empty", "");
    let changed = |name: &str, sql: &str| {
        rusqlite::Connection::open(home.write(name, &bytes)).unwrap().execute_batch(sql).unwrap();
    };
    changed("row", "UPDATE runs SET doc = '{}'");
    changed("newer", "PRAGMA user_version = 99");
    changed("foreign", "PRAGMA application_id = 0");
    for (file, says) in [
        ("cut", "damaged"),
        ("row", "damaged"),
        ("text", "not a SQLite database"),
        ("empty", "not a backup"),
        ("foreign", "not a backup"),
        ("absent", "cannot read"),
        ("home/board.db", "this home's board"),
    ] {
        refused(&home, &format!("restore {file}"), 2, "invalid_input", &[file, says]);
    }
    assert_says(&home.refused(&words("restore newer"), 1, "board_too_new"), &["format 99"]);
    assert!(!home.home.join("replaced").exists());
    assert_eq!(ok(&home, "logs 2"), "second\n");
}
