//! `drover import --hermes` brings tasks once, with their history, and only reads their database.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::SystemTime;

use drover_tests::{Sandbox, processes};
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::crew::{all, fields, get, ok, refused};
use crate::dispatch::{assert_says, each};

/// Only some of the columns, in an order of their own, and one that no release has.
const BOARD: &str = r#"
CREATE TABLE tasks (status, id, title, assignee, created_at, completed_at, body, result, priority, created_by,
    max_retries, worker_pid, last_failure_error, mood);
CREATE TABLE task_runs (id INTEGER PRIMARY KEY, task_id, profile, outcome, started_at, ended_at, summary, metadata,
    error, worker_pid);
CREATE TABLE task_links (child_id, parent_id);
CREATE TABLE task_comments (id INTEGER PRIMARY KEY, task_id, body, author, created_at);
CREATE TABLE task_events (id INTEGER PRIMARY KEY, task_id, kind, payload);
CREATE TABLE task_attachments (task_id, filename, stored_path);
INSERT INTO tasks (id, status, title, assignee, created_at, completed_at) VALUES
    ('t_a', 'done', 'Dig 🌱', 'digger', 1000, 1300), ('t_b', 'ready', 'Sow', 'digger', 1001, NULL),
    ('t_c', 'todo', 'Water', 'Head Gardener', 1002, NULL), ('t_d', 'running', 'Weed', 'digger', 1003, NULL),
    ('t_e', 'blocked', 'Prune', 'digger', 1004, NULL), ('t_f', 'archived', 'Pave', NULL, 1005, NULL),
    ('t_g', 'archived', 'Rake', NULL, 1006, 1400), ('t_h', 'triage', 'Bees?', NULL, 1007, NULL),
    ('t_i', 'review', 'Plan', 'digger', 1008, NULL), ('t_j', 'todo', 'Sweep', 'digger', 1009, NULL);
UPDATE tasks SET body = 'Two spades deep', priority = 4, created_by = 'ann', max_retries = 2, mood = 'glad' WHERE id = 't_a';
UPDATE tasks SET result = 'Raked' WHERE id = 't_g';
INSERT INTO task_runs (task_id, profile, outcome, started_at, ended_at, summary, metadata, error) VALUES
    ('t_a', 'digger', 'crashed', 1100, 1110, NULL, '{"exit_kind":"signaled","exit_code":9}', 'killed'),
    ('t_a', 'digger', 'completed', 1200, 1300, 'Dug', '{"stones":3}', NULL),
    ('t_d', 'digger', NULL, 1500, NULL, NULL, NULL, NULL), ('t_e', 'digger', 'blocked', 1500, 1501, 'old', NULL, NULL),
    ('t_i', 'digger', 'completed', 1600, 1601, 'Planned', 'not JSON', NULL);
INSERT INTO task_links VALUES ('t_b', 't_a'), ('t_c', 't_b'), ('t_j', 't_f'), ('t_c', 't_gone'), ('t_h', 't_h');
INSERT INTO task_comments (task_id, body, author, created_at) VALUES ('t_a', 'Mind the cable', 'ann', 1050);
INSERT INTO task_events (task_id, kind, payload) VALUES
    ('t_e', 'blocked', '{"reason":"No ladder"}'), ('t_e', 'blocked', '{"reason":"No shears"}');
INSERT INTO task_attachments VALUES ('t_a', 'plot.png', '/tmp/plot.png');
"#;

fn kanban(home: &Sandbox, pragmas: &str) -> Connection {
    fs::create_dir(home.root.join("h")).unwrap();
    let kanban = Connection::open(home.root.join("h/kanban.db")).unwrap();
    kanban.execute_batch(&format!("{pragmas}; {BOARD}")).unwrap();
    kanban
}

fn unmapped(report: &Value) -> Vec<String> {
    let item = |item: &Value| {
        format!("{} {}", item["hermes_id"].as_str().unwrap_or("-"), item["field"].as_str().unwrap())
    };
    let mut items: Vec<String> = report["unmapped"].as_array().unwrap().iter().map(item).collect();
    items.sort();
    items
}

#[test]
fn tasks_come_with_their_history_and_what_cannot_is_reported() {
    let home = Sandbox::new();
    kanban(&home, "");
    home.worker("digger", "echo $DROVER_TASK >> \"$HOME/ran\"", "");
    all(&home, &["add -- true", "daemon --until-idle"]);
    let before = home.events();
    let mut rehearsal = get(&home, "import --hermes h/kanban.db --dry-run");
    assert_eq!((home.events(), rehearsal["dry_run"].take()), (before, json!(true)));
    let report = get(&home, "import --hermes h/kanban.db");
    rehearsal["dry_run"] = false.into();
    assert_eq!(rehearsal, report);
    assert_eq!(fields(&report, "tasks runs links comments skipped"), json!([10, 5, 2, 1, 0]));
    assert_eq!(
        each(&report["imported"], "state"),
        json!([
            "done",
            "ready",
            "waiting",
            "blocked",
            "blocked",
            "cancelled",
            "done",
            "blocked",
            "review",
            "blocked"
        ])
    );
    let expected = "- assignee,- task_events,t_a mood,t_a task_attachments,t_c assignee,t_c task_links,t_d status,t_h status,\
                    t_h task_links,t_i task_runs,t_j task_links";
    assert_eq!(unmapped(&report).join(","), expected);

    let dug = home.show("2");
    assert_eq!(
        fields(&dug, "title body priority labels summary created_at finished_at"),
        json!([
            "Dig 🌱",
            "Two spades deep",
            4,
            ["hermes:t_a"],
            "Dug",
            "1970-01-01T00:16:40.000Z",
            "1970-01-01T00:21:40.000Z"
        ])
    );
    assert_eq!(
        fields(&dug["runs"][0], "actor state reason signal ended_at"),
        json!(["digger", "failed", "signal", 9, "1970-01-01T00:18:30.000Z"])
    );
    assert_eq!(dug["runs"][1]["data"], json!({ "stones": 3 }));
    assert_eq!(
        fields(&dug["comments"][0], "author text at"),
        json!(["ann", "Mind the cable", "1970-01-01T00:17:30.000Z"])
    );
    assert_eq!(home.show("6")["blocked_reason"], "No shears");
    assert_eq!(fields(&home.show("8"), "archived summary"), json!([true, "Raked"]));
    assert_says(&ok(&home, "brief 3"), &["Dug"]);
    assert_says(&ok(&home, "events --task 2"), &["created", "where it was t_a, done"]);

    all(&home, &["close 10", "daemon --until-idle"]);
    assert_eq!((home.read("ran"), home.show("4")["state"].clone()), ("3\n".into(), json!("ready")));
    assert_eq!(get(&home, "stats")["total"]["runs"], 2);
    let copy = Sandbox::new().feed(&["import", "-"], ok(&home, "export").as_bytes());
    assert_eq!(copy.code, 0, "{copy:?}");
}

#[test]
fn old_runs_do_not_hide_the_boards_own_from_the_statistics() {
    let home = Sandbox::new();
    let more = "INSERT INTO task_runs (task_id, outcome, started_at) SELECT 't_a', 'stale', 9 FROM tasks, task_links";
    kanban(&home, "").execute_batch(more).unwrap();
    all(&home, &["add -- true", "daemon --until-idle", "import --hermes h/kanban.db"]);
    assert_eq!(get(&home, "stats")["total"]["runs"], 1);
}

#[test]
fn repeat_brings_only_what_is_new_even_after_gc() {
    let home = Sandbox::new();
    let kanban = kanban(&home, "");
    all(&home, &["import --hermes h/kanban.db", "gc --tasks 0"]);
    let before = home.events();
    assert_says(
        &ok(&home, "import --hermes h/kanban.db"),
        &["Imported 0 tasks", "earlier import brought 10 tasks"],
    );
    assert_eq!(home.events(), before);
    kanban
        .execute_batch(
            "INSERT INTO tasks (id, status, title, created_at) VALUES ('t_k', 'todo', 'Reap', 5);
             INSERT INTO task_links VALUES ('t_k', 't_b'), ('t_k', 't_g'); UPDATE tasks SET status = 'done' WHERE id = 't_d'",
        )
        .unwrap();
    let report = get(&home, "import --hermes h/kanban.db");
    assert_eq!(fields(&report, "tasks skipped"), json!([1, 10]));
    assert_eq!(
        unmapped(&report),
        ["- task_events", "t_c task_links", "t_d tasks", "t_h task_links", "t_k task_links"]
    );
    assert_eq!(fields(&home.show("11"), "title state after"), json!(["Reap", "waiting", [2]]));
}

#[test]
fn worker_of_hermes_is_never_signalled_and_its_task_never_started() {
    let home = Sandbox::new();
    let mut decoy = home.program("sleep").arg("600").spawn().unwrap();
    let pids =
        format!("UPDATE tasks SET worker_pid = {0}; UPDATE task_runs SET worker_pid = {0}", decoy.id());
    kanban(&home, "").execute_batch(&pids).unwrap();
    home.worker("digger", "echo $DROVER_TASK >> \"$HOME/ran\"", "");
    all(&home, &["start", "import --hermes h/kanban.db --hold", "add -- true", "wait 11"]);
    assert_eq!(fields(&home.show("4")["runs"][0], "state reason pid"), json!(["failed", "lost", null]));
    assert_eq!(home.show("2")["blocked_reason"], "imported on hold");
    all(&home, &["cancel 4 --force", "stop --kill"]);
    assert_eq!((home.read("ran"), processes::is_alive(decoy.id())), (String::new(), true));
    decoy.kill().and_then(|()| decoy.wait()).unwrap();
}

/// Each file in a folder, and the folder itself, with when it last changed. Another program reads the
/// contents, since closing a file would drop this one's locks on it.
fn traces(home: &Sandbox, folder: &str) -> (BTreeMap<String, SystemTime>, Vec<u8>) {
    let changed = |path: &Path| (path.display().to_string(), path.metadata().unwrap().modified().unwrap());
    let files = home.root.join(folder).read_dir().unwrap().map(|entry| changed(&entry.unwrap().path()));
    let contents = home.program("sh").args(["-c", "cat \"$0\"/*", folder]).output().unwrap().stdout;
    (files.chain([changed(&home.root.join(folder))]).collect(), contents)
}

#[test]
fn source_is_left_untouched_whether_closed_or_in_use_or_copied_with_its_log() {
    let home = Sandbox::new();
    let read = |folder: &str| {
        let before = traces(&home, folder);
        let report = home.json(&["import", "--hermes", &format!("{folder}/kanban.db"), "--dry-run"]);
        assert_eq!(report["tasks"], 10);
        assert!(traces(&home, folder) == before, "{folder} has changed");
    };
    // All its rows are in the log, and a write is under way.
    let live = kanban(&home, "PRAGMA journal_mode = WAL");
    live.execute_batch("BEGIN; DELETE FROM tasks").unwrap();
    read("h");
    let copy = "cp -r h crashed; cp -r h 'a?b#c%41'; rm a?b*/*-shm";
    assert!(home.program("sh").args(["-c", copy]).status().unwrap().success());
    read("crashed");
    read("a?b#c%41");
    drop(live);
    assert!(!home.root.join("h/kanban.db-wal").exists());
    read("h");
}

#[test]
fn file_that_is_no_hermes_board_is_refused() {
    let home = Sandbox::new();
    all(&home, &["add -- true", "backup b.db"]);
    home.write("text", "not a database at all");
    for (file, says) in [("b.db", "not a Hermes board"), ("text", "not a SQLite"), ("absent", "cannot read")]
    {
        refused(&home, &format!("import --hermes {file}"), 2, "invalid_input", &[file, says]);
    }
    assert!(!home.root.join("absent").exists());
}
