//! What each release wrote must open in every later one. The files in tests/fixtures/ are never changed,
//! and nor are the values that are checked here.

use std::fs;
use std::path::{Path, PathBuf};

use drover_tests::postgres::Server;
use drover_tests::{Sandbox, repository};
use serde_json::json;

use super::rich;
use crate::crew::{all, fields, get, ok};
use crate::dispatch::assert_says;

const RELEASES: [&str; 2] = ["0.1.0", "0.2.0"];

pub(super) fn fixture(release: &str) -> PathBuf {
    repository().join("tests/fixtures").join(release)
}

/// Sockets are left out.
pub(super) fn copy(from: &Path, to: &Path) {
    if from.is_dir() {
        from.read_dir()
            .unwrap()
            .map(Result::unwrap)
            .for_each(|entry| copy(&entry.path(), &to.join(entry.file_name())));
    } else if from.metadata().unwrap().is_file() {
        fs::create_dir_all(to.parent().unwrap()).unwrap();
        fs::copy(from, to).unwrap();
    }
}

/// Task 14's worker finished while no daemon ran, so only its keeper's record knows how.
#[test]
#[ignore = "writes the fixture of a new release"]
fn write_the_fixture_of_this_release() {
    let folder = fixture(env!("CARGO_PKG_VERSION"));
    assert!(!folder.exists(), "{} has been written, and must stay as it is", folder.display());
    let home = Sandbox::with_own_board();
    rich::fill(&home);
    all(&home, &["resume", "add slow --profile slow", "start"]);
    home.until_written("slow");
    all(&home, &["pause", "stop"]);
    let kanban = "CREATE TABLE tasks AS SELECT 't_1' AS id, 'old' AS title, 'done' AS status, 1000 AS created_at;
        CREATE TABLE task_runs AS SELECT 1 AS id, 't_1' AS task_id, 'completed' AS outcome, 'long ago' AS summary";
    rusqlite::Connection::open(home.root.join("kanban.db")).unwrap().execute_batch(kanban).unwrap();
    ok(&home, "import --hermes kanban.db");
    home.write("go", "");
    home.until("the keeper has left", || home.processes().is_empty());
    home.write("export.jsonl", ok(&home, "export"));
    ok(&home, "backup backup.db");
    assert!(!home.home.join("board.db-wal").exists());
    for part in ["board.db", "artifacts", "logs/runs", "logs/workers", "state/logged", "state/keepers"] {
        copy(&home.home.join(part), &folder.join("home").join(part));
    }
    ["export.jsonl", "backup.db"].iter().for_each(|file| copy(&home.root.join(file), &folder.join(file)));
}

/// The same board as the home's, after a daemon has run on it in PostgreSQL.
#[test]
#[ignore = "writes the fixture of a new release"]
fn write_the_fixture_of_this_release_on_postgres() {
    let folder = fixture(env!("CARGO_PKG_VERSION"));
    assert!(!folder.join("postgres").exists(), "it has been written, and must stay as it is");
    let (server, home) = (Server::start().unwrap(), Sandbox::with_own_board());
    copy(&folder.join("backup.db"), &home.root.join("backup.db"));
    on_postgres(&home, &server);
    all(&home, &["restore backup.db", "resume", "pause shell", "retry 14", "start"]);
    home.until_written("slow");
    home.write("go", "");
    all(&home, &["wait 14", "pause", "resume shell", "stop --drain"]);
    // What is left is the same for every version of PostgreSQL.
    let dump = server.dump(&server.url());
    let particular = |line: &&str| {
        ["--", "SET ", "\\restrict", "\\unrestrict"].iter().any(|start| line.starts_with(start))
    };
    let lines = dump.lines().filter(|line| !line.is_empty() && !particular(line));
    home.write(folder.join("postgres/board.sql"), lines.map(|line| format!("{line}\n")).collect::<String>());
    copy(&home.home.join("host.id"), &folder.join("postgres/host.id"));
}

/// What format 2 added: a landing, a review that was sent back, a service, stored sums and the text index.
#[test]
#[ignore = "writes the fixture of a new release"]
fn write_the_fixture_of_this_release_with_a_history() {
    let file = fixture(env!("CARGO_PKG_VERSION")).join("history.db");
    assert!(!file.exists(), "it has been written, and must stay as it is");
    let home = Sandbox::with_own_board();
    let git = "git init -qb main repo; cd repo; git config user.name drover; git config user.email drover@example.com
        git commit -qm first --allow-empty";
    assert!(home.program("sh").args(["-ec", git]).status().unwrap().success());
    let delivery = "workspace = 'worktree'\ndir = '~/repo'\nverify = 'true'\nreview = 'operator'\nland = 'squash'\nbase = 'main'";
    home.worker("coder", "echo $DROVER_RUN > tide", delivery);
    all(&home, &["add lands --profile coder", "start"]);
    home.until_state("1", "review");
    ok(&home, "reject 1 again");
    home.until("it is in review again", || home.show("1")["runs"][1]["state"] == "submitted");
    home.until_state("1", "review");
    ok(&home, "approve 1");
    home.until_state("1", "done");
    ok(&home, "add server --restart always -- sleep 999");
    crate::onlooker::add_all(
        &home,
        (0..140).map(|nth| json!({ "title": format!("job {nth}."), "command": ["true"] })),
    );
    ok(&home, "wait");
    let board = rusqlite::Connection::open(home.home.join("board.db")).unwrap();
    let sums = || board.query_row("SELECT count(*) FROM records WHERE shelf = 'tally'", [], |row| row.get(0));
    home.until("the runs are summed up", || sums() == Ok(2));
    all(&home, &["stop --kill", "backup history.db"]);
    copy(&home.root.join("history.db"), &file);
}

#[test]
fn history_of_0_2_0_opens_in_place_and_is_restored() {
    let (in_place, restored) = (Sandbox::with_own_board(), Sandbox::new());
    copy(&fixture("0.2.0").join("history.db"), &in_place.home.join("board.db"));
    copy(&fixture("0.2.0").join("history.db"), &restored.root.join("history.db"));
    ok(&restored, "restore history.db");
    for home in [in_place, restored] {
        let landed = home.show("1");
        assert_eq!(fields(&landed, "state rejections"), json!(["done", 1]));
        assert!(landed["landed"]["commit"].is_string(), "{landed}");
        assert_eq!(home.json(&["list", "--search", "JOB 7."]).as_array().unwrap().len(), 14);
        assert_eq!(get(&home, "stats --since 2026-12-31T00:00:00Z")["total"]["runs"], 143);
        assert_says(&home.run(&["doctor", "--json"]).stdout, &["142 tasks"]);
        assert_eq!(get(&home, "status")["services"][0]["task"], 2);
        home.start();
        home.until_state(&home.add(&["--", "true"]), "done");
    }
}

fn on_postgres(home: &Sandbox, server: &Server) {
    rich::configure(home);
    home.settings(&format!("board = '{}'\n{}", server.url(), home.read(home.home.join("drover.toml"))));
}

#[test]
fn postgres_board_of_each_release_opens_and_goes_on_working() {
    RELEASES.into_iter().for_each(check_postgres_board);
}

fn check_postgres_board(release: &str) {
    let Some(server) = Server::start() else { return };
    let (home, folder) = (Sandbox::with_own_board(), fixture(release).join("postgres"));
    assert!(
        server.psql(&server.url()).arg("-f").arg(folder.join("board.sql")).output().unwrap().status.success()
    );
    copy(&folder.join("host.id"), &home.home.join("host.id"));
    on_postgres(&home, &server);
    assert_eq!(ok(&home, "logs 14"), "begun\nended\n");
    assert_eq!(fields(&get(&home, "host list")[0], "name state"), json!(["example", "stopped"]));
    // By the age of host.id, the board would know this home for a copy.
    server.sql("UPDATE drover.records SET doc = (doc::jsonb - 'born')::text WHERE shelf = 'host'");
    rich::check_and_go_on(&home);
}

#[test]
fn home_of_each_release_opens_and_goes_on_working() {
    RELEASES
        .into_iter()
        .zip(["2026-12-25T", "2027-01-01T"])
        .for_each(|(release, day)| check_home(release, day));
}

fn check_home(release: &str, written_on: &str) {
    let home = Sandbox::with_own_board();
    copy(&fixture(release).join("home"), &home.home);
    rich::configure(&home);
    assert_eq!(fields(&home.show("14"), "title state"), json!(["slow", "running"]));
    assert_eq!(fields(&home.show("15"), "labels summary"), json!([["hermes:t_1"], "long ago"]));
    assert_eq!(ok(&home, "logs 14"), "begun\nended\n");
    assert_says(&ok(&home, "logs 14 --timestamps"), &[written_on, "ended"]);
    assert_says(&ok(&home, "logs --worker maker"), &["task=2 run=2 heartbeat: ", "task=2 run=2 verified: "]);
    assert_eq!(home.events()[0]["kind"], "forgotten");
    rich::check_and_go_on(&home);
    let slow = home.show("14");
    assert_eq!(fields(&slow, "state summary"), json!(["done", "begun\nended"]));
    assert_eq!((slow["runs"].as_array().unwrap().len(), slow["runs"][0]["exit_code"].as_i64()), (1, Some(0)));
    assert_eq!(ok(&home, "logs --worker maker").matches("task=2 run=2 claimed").count(), 1);
}

#[test]
fn export_and_backup_of_each_release_are_taken_and_go_on_working() {
    RELEASES.into_iter().zip([10, 9]).for_each(|(release, runs)| check_export_and_backup(release, runs));
}

fn check_export_and_backup(release: &str, runs: u32) {
    for (command, file) in [("import", "export.jsonl"), ("restore", "backup.db")] {
        let home = Sandbox::new();
        copy(&fixture(release).join(file), &home.root.join(file));
        rich::configure(&home);
        let loaded = get(&home, &format!("{command} {file}"));
        assert_eq!(fields(&loaded, "tasks runs artifacts interrupted"), json!([13, runs, 1, [14]]));
        rich::check_and_go_on(&home);
    }
}
