//! An export comes back whole, on either database, or not at all.

use drover_tests::Sandbox;
use drover_tests::postgres::Server;
use serde_json::{Value, json};

use super::rich;
use crate::crew::{all, get, ok, refused, token};
use crate::dispatch::assert_says;

fn lines(export: &str) -> Vec<Value> {
    export.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
fn import(home: &Sandbox, export: &str) {
    let outcome = home.feed(&["import", "-"], export.as_bytes());
    assert_eq!(outcome.code, 0, "{outcome:?}");
}

#[test]
fn rich_board_round_trips_and_goes_on_working() {
    let (home, new) = (Sandbox::new(), Sandbox::new());
    rich::fill(&home);
    let export = ok(&home, "export");
    let lines = lines(&export);
    assert_eq!(lines[0], json!({ "type": "header", "format": "drover-export", "version": 2 }));
    assert_eq!(lines.last(), Some(&json!({ "type": "end", "lines": lines.len() })));
    let kinds = "task run artifact event agent comment effect lock freed message question receiver unread schedule \
                 plan underway reliance counter pause key profile";
    for kind in kinds.split(' ') {
        assert!(lines.iter().any(|line| line["type"] == kind), "no {kind}");
    }
    rich::configure(&new);
    import(&new, &export);
    assert_eq!(ok(&new, "export"), export);
    assert_eq!((rich::readings(&new), new.events()), (rich::readings(&home), home.events()));
    rich::check_and_go_on(&new);
}

#[test]
fn export_is_the_same_from_sqlite_through_postgres_and_back() {
    let Some(server) = Server::start() else { return };
    let [home, mut shared, back] = [(); 3].map(|()| Sandbox::with_own_board());
    rich::fill(&home);
    let export = ok(&home, "export");
    shared.env.push(("DROVER_BOARD".into(), server.url()));
    rich::configure(&shared);
    import(&shared, &export);
    std::fs::remove_dir_all(shared.home.join("artifacts")).unwrap();
    assert_eq!(ok(&shared, "export"), export);
    rich::check_and_go_on(&shared);
    let export = ok(&shared, "export");
    import(&back, &export);
    assert_eq!(ok(&back, "export"), export);
}

#[test]
fn other_hosts_command_stays_theirs_on_postgres_and_is_counted_on_sqlite() {
    let Some(server) = Server::start() else { return };
    let [mut one, mut two, mut new, alone] = [(); 4].map(|()| Sandbox::with_own_board());
    [&mut one, &mut two].into_iter().for_each(|host| host.env.push(("DROVER_BOARD".into(), server.url())));
    new.env.push(("DROVER_BOARD".into(), server.database()));
    ok(&one, "add -- true");
    ok(&two, "add -- true");
    ok(&one, "backup b.db");
    let states = |home: &Sandbox| {
        let rehomed = home.json(&["restore", one.root.join("b.db").to_str().unwrap()])["rehomed"].clone();
        ok(home, "daemon --until-idle");
        json!([rehomed, home.show("1")["state"], home.show("2")["state"]])
    };
    assert_eq!((states(&new), states(&alone)), (json!([0, "done", "ready"]), json!([1, "done", "done"])));
}

#[test]
fn export_holds_no_token_and_the_old_ones_do_not_work_after_an_import() {
    let (home, new) = (Sandbox::new(), Sandbox::new());
    all(&home, &["agent enroll a", "add work --profile a"]);
    let token = token(&home, "claim --as a");
    let export = ok(&home, "export");
    assert!(!export.contains(&token[2..]) && !export.contains("token"));
    refused(&home, &format!("export --token {token}"), 4, "not_allowed", &["operator"]);
    import(&new, &export);
    refused(&new, &format!("heartbeat --token {token}"), 4, "bad_token", &[]);
    assert_eq!(get(&new, "submit --as a")["state"], "submitted");
}

#[test]
fn export_that_is_cut_or_wrong_is_refused_by_its_line_and_leaves_the_board_empty() {
    let (home, new) = (Sandbox::new(), Sandbox::new());
    home.write("file", "content");
    all(&home, &["agent enroll a", "add one --profile a", "add two --after 1 -- true", "claim --as a"]);
    all(&home, &["submit --artifact file --as a", "comment 2 hello"]);
    let export = ok(&home, "export");
    let whole = lines(&export);
    let at = |kind: &str| whole.iter().position(|line| line["type"] == kind).unwrap();
    let refuse = |text: &str, says: &[&str]| {
        new.write("bad.jsonl", text);
        refused(&new, "import bad.jsonl", 2, "invalid_input", &[&["bad.jsonl"], says].concat());
        assert!(!new.home.join("artifacts").exists());
    };
    let joined = |lines: &[Value]| lines.iter().map(|line| format!("{line}\n")).collect::<String>();
    let edited = |index: usize, field: &str, value: Value| {
        let mut lines = whole.clone();
        lines[index][field] = value;
        joined(&lines)
    };
    let second = at("artifact") + 1;
    for (index, field, value, says) in [
        (at("task"), "state", json!("asleep"), "state: unknown variant"),
        (at("task"), "state", json!("done"), "make it review"),
        (at("task"), "prority", json!(5), "prority"),
        (at("task"), "id", json!(0), "out of range"),
        (at("task"), "results", json!([7]), "run 7"),
        (second, "id", json!(1), "other tasks' ids"),
        (second, "after", json!([9]), "task 9"),
        (second, "command", json!([]), "`command` is empty"),
        (second, "env", json!({ "A=B": "" }), "`A=…` is not the name"),
        (at("run"), "task", json!(9), "task 9"),
        (at("run"), "started_at", json!("soon"), "started_at"),
        (at("artifact"), "base64", json!("AAAA"), "content"),
        (at("event") + 1, "seq", json!(1), "comes after"),
        (at("comment"), "task", json!(9), "task 9"),
        (at("comment"), "id", json!(5), "counter"),
        (at("comment"), "type", json!("remark"), "remark"),
        (whole.len() - 1, "lines", json!(500), "had 500 lines"),
    ] {
        refuse(&edited(index, field, value), &[&format!("line {}: ", index + 1), says]);
    }
    refuse(&edited(second, "unmet", json!(2)), &["task 2", "unmet"]);
    let mut circle = whole.clone();
    (circle[at("task")]["after"], circle[at("task")]["unmet"]) = (json!([2]), json!(1));
    refuse(&joined(&circle), &["cycle", "task 1, 2"]);
    refuse(&joined(&[&whole[..3], &whole[2..]].concat()), &["line 4: ", "earlier line"]);
    refuse(&joined(&whole[..whole.len() - 1]), &["cut short"]);
    refuse(&export[..export.len() - 40], &["cut short"]);
    refuse(&export.repeat(2), &["follows the `end`"]);
    refuse("", &["empty"]);
    refuse("{\"title\":\"a task\"}\n", &["line 1: ", "add --from"]);
    new.write("newer.jsonl", edited(0, "version", json!(3)));
    refused(&new, "import newer.jsonl", 1, "board_too_new", &["format 3", "upgrade"]);

    // As an editor on Windows might save it.
    new.write("good.jsonl", format!("\u{feff}{}", export.replace('\n', "\r\n\r\n").trim_end()));
    ok(&new, "import good.jsonl");
    assert_eq!(ok(&new, "export"), export);
    refused(&new, "import good.jsonl", 4, "wrong_state", &["not empty", "2 tasks"]);
}

#[test]
fn endless_line_is_refused_at_its_limit() {
    let outcome = Sandbox::new().feed(&["import", "-"], &vec![b'x'; 65 << 20]);
    assert_eq!(outcome.code, 2);
    assert_says(&outcome.stderr, &["line 1", "64 MiB"]);
}
