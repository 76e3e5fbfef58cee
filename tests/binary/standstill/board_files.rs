//! A board whose files or tables are deleted or replaced while they are in use.

use drover_tests::Sandbox;
use drover_tests::processes::is_alive;
use drover_tests::web::Web;

use crate::onlooker::{Background, PATIENT, one_running, sh, until_gone};

#[track_caller]
fn titles(sandbox: &Sandbox) -> Vec<String> {
    let tasks = sandbox.json(&["list"]);
    tasks.as_array().unwrap().iter().map(|task| task["title"].as_str().unwrap().into()).collect()
}

#[test]
fn log_that_is_deleted_under_a_daemon_costs_no_write_and_no_run() {
    for files in ["board.db-wal", "board.db-shm", "board.db-wal board.db-shm"] {
        let sandbox = Sandbox::with_own_board();
        let [daemon, _, worker] = one_running(&sandbox, PATIENT, "");
        sh(&sandbox, &format!("cd home; rm {files}"));
        assert_eq!(sandbox.add(&["next", "--", "true"]), "2", "{files}");
        until_gone(&sandbox, daemon);
        for command in ["why", "status", "doctor"] {
            let said = sandbox.run(&[command]).stdout;
            assert!(
                said.contains("was deleted while") && said.contains("nothing is lost"),
                "{command}: {said}"
            );
        }
        assert!(is_alive(worker));
        sandbox.write("go", "");
        sandbox.start();
        sandbox.ok(&["wait", "--timeout", "60s"]);
        assert_eq!(sandbox.show("1")["runs"].as_array().unwrap().len(), 1);
        assert!(!sandbox.ok(&["status"]).contains("exited with an error"));
    }
}

#[test]
fn board_that_is_deleted_or_replaced_under_a_daemon_is_saved_for_a_restore() {
    for accident in ["rm home/board.db", "rm home/board.db*", "mv early.db home/board.db"] {
        let sandbox = Sandbox::with_own_board();
        sandbox.add(&["early", "--", "true"]);
        sandbox.ok(&["backup", "early.db"]);
        let daemon = sandbox.start();
        sandbox.until_state(&sandbox.add(&["late", "--", "true"]), "done");
        sh(&sandbox, accident);
        until_gone(&sandbox, daemon);
        if accident.starts_with("mv") {
            assert_eq!(titles(&sandbox), ["early"]);
        }
        let said = sandbox.run(&["doctor"]).stdout;
        let copy = said.split("`drover restore ").find_map(|rest| rest.split_once("` puts it back"));
        sandbox.ok(&["restore", copy.unwrap_or_else(|| panic!("{accident}: {said}")).0]);
        assert_eq!(titles(&sandbox), ["early", "late"]);
    }
}

#[test]
fn board_that_is_overwritten_under_a_daemon_is_not_mixed_with_the_old_log() {
    for copy in [r#""$0" backup early.db"#, "cp home/board.db early.db"] {
        let sandbox = Sandbox::with_own_board();
        sandbox.add(&["early", "--hold", "--", "true"]);
        sh(&sandbox, copy);
        sandbox.write("body", "x".repeat(100_000));
        sandbox.add(&["large", "--hold", "--body-file", "body", "--", "true"]);
        let daemon = sandbox.start();
        sandbox.until_state(&sandbox.add(&["late", "--", "true"]), "done");
        sh(&sandbox, "cp early.db home/board.db");
        until_gone(&sandbox, daemon);
        assert!(sandbox.ok(&["why"]).contains("board.db was overwritten"));
        assert_eq!(titles(&sandbox), ["early"]);
        assert!(sandbox.run(&["doctor"]).stdout.contains("board.db is intact"));
    }
}

#[test]
fn sqlites_own_checkpoints_and_vacuum_are_not_taken_for_an_overwrite() {
    let sandbox = Sandbox::with_own_board();
    let daemon = sandbox.start();
    sandbox.write("body", "x".repeat(1 << 20));
    for sql in ["PRAGMA wal_checkpoint", "VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)", "VACUUM"] {
        for _ in 0..3 {
            sandbox.until_state(&sandbox.add(&["large", "--body-file", "body", "--", "true"]), "done");
        }
        sandbox.tamper(sql);
        sh(&sandbox, "touch home/board.db");
    }
    sandbox.until_state(&sandbox.add(&["--", "true"]), "done");
    assert_eq!(sandbox.json(&["status", "--check"])["daemon"]["pid"], daemon);
}

#[test]
fn follower_fails_and_server_turns_to_the_new_board() {
    let sandbox = Sandbox::with_own_board();
    sandbox.add(&["old", "--", "true"]);
    let web = Web::start(&sandbox);
    assert_eq!(web.get("/tasks/1")["title"], "old");
    let mut follower = Background::drover(&sandbox, &["events", "--follow", "--json"], "said");
    sandbox.until_written("said");
    sandbox.swap_the_board();
    assert_eq!(follower.finish(&sandbox), Some(1));
    assert!(sandbox.read("said.err").contains("board_replaced"));
    sandbox.add(&["new", "--", "true"]);
    assert_eq!(web.get("/tasks/1")["title"], "new");
}

#[test]
fn daemon_whose_board_has_gone_exits_and_says_why_on_either_database() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.start();
    sandbox.until_state(&sandbox.add(&["--", "true"]), "done");
    sandbox.delete_the_board();
    until_gone(&sandbox, daemon);
    assert!(sandbox.run(&["doctor"]).stdout.contains("the last daemon exited with an error"));
    assert_eq!(sandbox.run(&["status", "--check"]).code, 1);
}
