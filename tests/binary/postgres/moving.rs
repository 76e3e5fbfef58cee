//! `drover move` takes a SQLite board to PostgreSQL whole, or leaves both as they were.

use std::fs;

use drover_tests::Sandbox;
use drover_tests::postgres::{PASSWORD, Server};
use drover_tests::proxy::{Break, Proxy};
use drover_tests::web::Web;
use serde_json::{Value, json};

use super::other_hosts::{noise, raw};
use crate::crew::{all, fields, get, ok, token, words};
use crate::dispatch::assert_says;

const ALERTS: &str =
    "[[notify]]\nname = 'pager'\non = ['cancelled']\ncommand = 'echo \"$DROVER_ALERT\" >> \"$HOME/alerts\"'";

fn tasks_in(server: &Server) -> String {
    server.sql("SELECT (SELECT count(*) FROM drover.tasks), (SELECT count(*) FROM drover.events), (SELECT count(*) FROM drover.records)")
}

fn small_board() -> Sandbox {
    let home = Sandbox::with_own_board();
    all(&home, &["add -- echo hello", "daemon --until-idle", "add waits --hold -- true"]);
    home
}

/// A board with every kind of record, gaps, a parked run and a pulled one. Returns the latter's token too.
fn rich_board() -> (Sandbox, String) {
    let home = Sandbox::with_own_board();
    home.settings(ALERTS);
    home.write("large.bin", noise(600_000));
    home.write("body", format!("a\0b 𝄞 \\u0000 {}", "long ".repeat(200_000)));
    let data = r#"{"nul":"\u0000","third":0.3333333333333333,"big":18446744073709551615}"#;
    let make = format!(
        "drover once mail -- printf '\\377\\0'; drover comment found; drover submit made --data '{data}' --artifact \"$HOME/large.bin\""
    );
    home.worker("maker", &make, "");
    home.worker(
        "asker",
        "[ -e asked ] || { touch asked; drover ask --no-wait 'Which?'; exit; }; echo resumed",
        "",
    );
    all(&home, &["add gone -- true", "add make --profile maker --body-file body --key first --label x"]);
    all(&home, &["add ask --profile asker --after 2", "add fails -- false", "add archived -- true"]);
    home.run(&words("daemon --until-idle"));
    all(&home, &["agent enroll a", "agent enroll b", "add freed --profile a --file freed", "claim 6 --as a"]);
    all(&home, &["submit --as a", "add pulled --profile a --file locked --after 5", "archive 5"]);
    let pulled = token(&home, "claim 7 --as a");
    all(
        &home,
        &[
            "send b hello",
            "pause maker",
            "add later --at +1h --after 2 -- true",
            "add held --hold -- touch ran",
        ],
    );
    home.ok(&["schedule", "add", "nightly", "--every", "24h", "--after", "2", "--", "touch", "fired"]);
    // The highest ids of both tasks and runs are among those that go.
    all(
        &home,
        &["add last --profile b", "claim 10 --as b", "submit --as b", "close 10 --as b", "gc --tasks 0"],
    );
    all(&home, &["add unheard -- true", "cancel 11", "add top -- true", "complete 12 x", "gc --tasks 0"]);
    (home, pulled)
}

/// All that an operator can see of the board.
fn readings(home: &Sandbox) -> Vec<Value> {
    let lines = ["list --all", "inbox", "inbox --as b", "schedule list", "locks", "agent list", "artifact 2"];
    let mut readings: Vec<Value> = lines.iter().map(|line| get(home, line)).collect();
    let ids: Vec<String> =
        readings[0].as_array().unwrap().iter().map(|task| task["id"].to_string()).collect();
    readings.extend(ids.iter().map(|id| home.show(id)));
    readings.push(fields(&get(home, "stats"), "total rows"));
    readings.push(fields(&get(home, "status"), "tasks paused"));
    readings.extend(home.events());
    readings
}

#[test]
fn rich_board_reads_the_same_after_its_move_and_goes_on_working() {
    let Some(server) = Server::start() else { return };
    let (home, pulled) = rich_board();
    let before = readings(&home);
    assert_eq!(home.show("3")["runs"][0]["parked"], true);
    let moved = home.json(&["move", &server.url()]);
    assert_eq!(fields(&moved, "tasks artifacts artifacts_missing resumed"), json!([9, 1, 0, false]));
    assert!(!moved.to_string().contains(PASSWORD));
    let shelves = server.sql("SELECT string_agg(DISTINCT shelf, ' ' ORDER BY shelf) FROM drover.records");
    for shelf in words(
        "agent comment counter effect freed key lock message plan profile question receiver reliance schedule unread",
    ) {
        assert!(words(&shelves).contains(&shelf), "{shelf} is not among {shelves}");
    }

    home.settings(&format!("{}\n{ALERTS}", moved["setting"].as_str().unwrap()));
    let mut home = home;
    home.env.push(("PGPASSWORD".into(), PASSWORD.into()));
    let after = readings(&home);
    assert_eq!(before.len(), after.len());
    before
        .iter()
        .zip(&after)
        .for_each(|(before, after)| assert!(before == after, "{before:.2000}\n{after:.2000}"));

    let other = Sandbox::with_own_board();
    other.settings(&format!("board = '{}'", server.url()));
    assert_eq!(get(&other, "status")["hosts"][0]["state"], "stopped");
    assert!(raw(&other, "artifact 2 large.bin").0 == noise(600_000));
    assert_eq!(raw(&other, "logs 2").0, b"\xff\0run 2 of task 2 is submitted\n");
    assert_eq!(ok(&home, "add make --profile maker --body-file body --key first --label x"), "2\n");
    assert_eq!(ok(&home, "add next -- true"), "13\n");
    // Commands, and a schedule's, stay with the host that they were given on.
    all(&other, &["unblock 9", "schedule trigger nightly", "answer 1 this", "daemon --until-idle"]);
    assert_eq!(["3", "9", "14"].map(|id| other.show(id)["state"].clone()), ["running", "ready", "ready"]);
    all(&home, &[&format!("submit --token {pulled}"), "start", "wait 3 9 13 14"]);
    assert_eq!(home.show("3")["summary"], "resumed");
    assert!(home.root.join("ran").exists() && home.root.join("fired").exists());
    let runs = ["9", "13", "14"].map(|id| home.show(id)["runs"][0]["id"].as_u64().unwrap());
    assert_eq!((runs.iter().min(), get(&home, "locks")), (Some(&9), json!([])));
    assert_says(&home.until_written("alerts"), &["11"]);
    assert_eq!(home.read("alerts").matches("cancelled").count(), 1);
}

#[test]
fn moved_file_refuses_even_a_process_that_had_it_open_until_that_is_undone() {
    let Some(server) = Server::start() else { return };
    let home = small_board();
    let web = Web::start(&home);
    web.post("/tasks", json!({ "title": "over http" }));
    let before = home.events();
    let said = home.run(&["move", &server.url()]);
    let place = server.url().replace(&format!(":{PASSWORD}"), "");
    assert_says(&said.stdout, &["3 tasks", &format!("board = \"{place}\""), "board_password_file"]);
    assert!(!format!("{said:?}").contains(PASSWORD));

    let late = web.call("POST /tasks", &[], &json!({ "title": "too late" })).text();
    assert_says(&late, &["board_moved", &place]);
    for line in ["add late -- true", "list", "daemon --until-idle"] {
        let refusal = home.refused(&words(line), 1, "board_moved");
        assert_says(&refusal, &[&place, "drover move --undo"]);
        assert!(!refusal.contains(PASSWORD));
    }
    assert!(
        !fs::read(home.home.join("board.db"))
            .unwrap()
            .windows(PASSWORD.len())
            .any(|bytes| bytes == PASSWORD.as_bytes())
    );
    assert_says(&home.refused(&["move", &server.database()], 1, "board_moved"), &[&place]);

    ok(&home, "move --undo");
    assert_eq!(home.events(), before);
    assert_eq!(ok(&home, "add again -- true"), "4\n");
    home.refused(&words("move --undo"), 4, "wrong_state");
    assert_says(&home.refused(&["move", &server.url()], 4, "wrong_state"), &["not empty", "3 tasks"]);
}

#[test]
fn undoing_a_move_sets_aside_the_logs_whose_run_ids_will_be_given_out_again() {
    let Some(server) = Server::start() else { return };
    let home = small_board();
    home.worker("w", r#"echo "on the server"; echo up > "$HOME/up"; await go"#, "");
    ok(&home, &format!("move {}", server.url()));
    home.settings(&format!("board = '{}'", server.url()));
    all(&home, &["add later --profile w", "start"]);
    home.until_written("up");
    ok(&home, "stop");
    assert_says(&home.refused(&words("move --undo"), 4, "run_live"), &["run 2", "drover stop --drain"]);
    home.write("go", "");
    ok(&home, "stop --drain");

    let aside = std::path::PathBuf::from(get(&home, "move --undo")["replaced"].as_str().unwrap());
    assert_eq!(home.read(aside.join("logs/runs/2/0.log")), "on the server\n");
    home.settings("");
    all(&home, &["add -- echo again", "daemon --until-idle"]);
    assert_eq!(home.show("3")["runs"][0]["id"], 2);
    assert_eq!([ok(&home, "logs 1"), ok(&home, "logs 3")], ["hello\n", "again\n"]);
    assert_says(&ok(&home, "logs --worker shell"), &["task=3 run=2 claimed"]);
}

#[test]
fn move_is_refused_while_the_board_is_in_use_or_to_anyone_but_the_operator() {
    let Some(server) = Server::start() else { return };
    let (home, url) = (small_board(), server.url());
    home.worker("w", r#"echo up > "$HOME/up"; await go; echo last words"#, "");
    all(&home, &["add t --profile w", "start"]);
    home.until_written("up");
    assert_says(&home.refused(&["move", &url], 4, "daemon_running"), &["drover stop --drain"]);
    ok(&home, "stop");
    assert_says(&home.refused(&["move", &url], 4, "run_live"), &["task 3", "drover stop --drain"]);
    home.refused(&["move", &url, "--as", "a"], 4, "not_allowed");
    assert_says(&home.refused(&["move"], 2, "usage"), &["URL"]);
    home.refused(&["move", "mysql://somewhere"], 2, "invalid_settings");
    let wrong = home.run(&["move", &url.replace(PASSWORD, "not-the-password")]);
    assert!(wrong.code == 1 && !wrong.stderr.contains("not-the-password"), "{wrong:?}");
    assert_says(&Sandbox::with_own_board().refused(&["move", &url], 4, "wrong_state"), &["no SQLite board"]);
    assert_eq!(tasks_in(&server), "0|0|0");

    // A worker that has finished by itself needs no daemon to give up its seat.
    home.write("go", "");
    home.until("the move goes through", || home.run(&["move", &url]).code == 0);
    home.settings(&format!("board = '{url}'"));
    assert_eq!(home.show("3")["summary"], "last words");
}

#[test]
fn configured_board_is_the_target_even_after_it_has_been_looked_at() {
    let Some(server) = Server::start() else { return };
    let home = small_board();
    let before = home.events();
    let secret = home.write("password", PASSWORD);
    fs::set_permissions(&secret, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
    let url = server.url().replace(&format!(":{PASSWORD}"), "");
    home.settings(&format!("board = '{url}'\nboard_password_file = '{}'\n{ALERTS}", secret.display()));
    assert_eq!(get(&home, "list"), json!([]));
    assert_eq!(get(&home, "move")["configured"], true);
    assert_eq!(home.events(), before);
}

#[test]
fn failure_leaves_the_file_in_use_and_the_target_empty() {
    let Some(server) = Server::start() else { return };
    let (home, proxy) = (small_board(), Proxy::to(&server));
    let empty = Sandbox::with_own_board();
    empty.settings(&format!("board = '{}'", server.url()));
    ok(&empty, "list");
    let intact = |next: &str| {
        assert_eq!(tasks_in(&server), "0|0|0");
        assert_eq!(home.add(&["--", "true"]), next);
    };

    server.sql("CREATE FUNCTION garble() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.at := NEW.at + 1; RETURN NEW; END'");
    server.sql("CREATE TRIGGER garble BEFORE INSERT ON drover.events FOR EACH ROW WHEN (NEW.seq = 2) EXECUTE FUNCTION garble()");
    assert_says(&home.refused(&["move", &server.url()], 1, "board_damaged"), &["nothing has been moved"]);
    intact("3");
    server.sql("DROP TRIGGER garble ON drover.events");

    proxy.break_at_commit(Break::BeforeCommit);
    home.refused(&["move", &proxy.url()], 1, "board_unavailable");
    intact("4");

    proxy.break_at_commit(Break::AfterCommit);
    assert_eq!(home.json(&["move", &proxy.url()])["tasks"], 4);
    assert!(!proxy.is_armed());
    assert_eq!(get(&empty, "list").as_array().unwrap().len(), 4);
}

#[test]
fn move_that_is_killed_at_its_commit_stops_all_writers_until_a_repeat_finishes_it() {
    let Some(server) = Server::start() else { return };
    let (home, other) = (small_board(), Sandbox::with_own_board());
    other.settings(&format!("board = '{}'", server.url()));
    ok(&other, "list");
    // The commit waits inside the server until the test lets it go on.
    server.sql(
        "CREATE TABLE drover.go (); CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS
         'BEGIN WHILE NOT EXISTS (SELECT FROM drover.go) LOOP PERFORM pg_sleep(0.02); END LOOP; RETURN NULL; END';
         CREATE CONSTRAINT TRIGGER stall AFTER INSERT ON drover.tasks INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION stall()",
    );
    let mut mover = home.command(&["move", &server.url()]).spawn().unwrap();
    home.until("it commits", || {
        server.sql("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'") == "1"
    });
    mover.kill().and_then(|()| mover.wait()).unwrap();
    server.sql("INSERT INTO drover.go DEFAULT VALUES");
    assert_says(&home.refused(&words("add -- true"), 1, "board_moved"), &["has not finished"]);
    assert_eq!(other.add(&["--", "true"]), "3");

    assert_eq!(fields(&home.json(&["move", &server.url()]), "tasks logs resumed"), json!([2, 1, true]));
    assert_says(&home.refused(&["list"], 1, "board_moved"), &["was moved to"]);
    assert_eq!(get(&other, "list").as_array().unwrap().len(), 3);
}
