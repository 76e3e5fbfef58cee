//! A plain `add` goes through the daemon, and stores its task exactly once whatever becomes of that.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};

use drover_tests::Sandbox;
use drover_tests::processes::Signal;
use serde_json::{Value, json};

use crate::dispatch::each;
use crate::onlooker::Background;

fn titles(sandbox: &Sandbox) -> Value {
    each(&sandbox.json(&["list"]), "title")
}

#[test]
fn task_is_stored_and_claimed_at_one_instant_and_as_the_command_would_store_it() {
    let sandbox = Sandbox::with_own_board();
    let add = || {
        let options = [
            "title",
            "--label",
            "a b",
            "--env",
            "K=\"v\"",
            "--priority=-3",
            "--timeout",
            "90s",
            "--sh",
            "pwd",
        ];
        sandbox.show(&sandbox.add(&options))
    };
    let direct = add();
    sandbox.start();
    // A command that the daemon is slow to answer stores its task itself.
    let handed = sandbox.find("a task is claimed as it is stored", || {
        let task = add();
        (task["created_at"] == task["runs"][0]["started_at"]).then_some(task)
    });
    let fields = "title labels env priority timeout command profile";
    assert_eq!(crate::crew::fields(&handed, fields), crate::crew::fields(&direct, fields));
    assert_eq!(
        sandbox.until_state(&handed["id"].to_string(), "done")["summary"],
        sandbox.until_state("1", "done")["summary"]
    );

    let refusal = sandbox.run(&["add", "--after", "999", "--", "true"]);
    assert_eq!(refusal.code, 3, "{refusal:?}");
}

#[test]
fn daemon_that_wakes_late_does_not_store_the_task_again() {
    let sandbox = Sandbox::with_own_board();
    let daemon = sandbox.start();
    let turn = sandbox.take_the_writers_turn();
    sandbox.signal(daemon, Signal::STOP);
    let mut add = Background::drover(&sandbox, &["add", "once", "--", "true"], "added");
    let turnstile = File::open(sandbox.home.join("board.turnstile")).unwrap();
    sandbox.until("the command has given up on the daemon", || {
        turnstile.try_lock().map(|()| turnstile.unlock()).is_err()
    });
    sandbox.signal(daemon, Signal::CONT);
    drop(turn);
    assert_eq!(add.finish(&sandbox), Some(0));
    sandbox.until_state(&sandbox.add(&["later", "--", "true"]), "done");
    assert_eq!(titles(&sandbox), json!(["once", "later"]));
}

/// Stands in for a daemon that dies once it has made its `announcement`. Returns the id that `add` prints, unless that
/// had stopped waiting.
fn add_with_no_confirmation(sandbox: &Sandbox, title: &str, announcement: Value) -> Option<String> {
    let path = sandbox.home.join("state/handover.sock");
    let _ = std::fs::remove_file(&path);
    let listener = UnixListener::bind(&path).unwrap();
    listener.set_nonblocking(true).unwrap();
    let mut add = Background::drover(sandbox, &["add", title, "--", "true"], "added");
    let mut command = sandbox.find("the command calls", || listener.accept().ok()).0;
    let was_in_time = command.write_all(format!("{announcement}\n").as_bytes()).is_ok();
    let _ = command.read_to_end(&mut Vec::new());
    drop(command);
    assert_eq!(add.finish(sandbox), Some(0));
    was_in_time
        .then(|| sandbox.read("added").lines().find(|line| !line.starts_with("note:")).unwrap().to_owned())
}

#[test]
fn task_that_was_announced_and_not_confirmed_is_looked_for_on_the_board() {
    let attempt = || {
        let sandbox = Sandbox::with_own_board();
        sandbox.add(&["committed", "--", "true"]);
        std::fs::create_dir_all(sandbox.home.join("state")).unwrap();
        let board = rusqlite::Connection::open(sandbox.home.join("board.db")).unwrap();
        let key: String =
            board.query_row("SELECT doc ->> 'idempotency_key' FROM specs", [], |row| row.get(0)).unwrap();
        let add = |title, task: u32, key: &str| {
            add_with_no_confirmation(&sandbox, title, json!({ "task": task, "idempotency_key": key }))
        };
        Some((
            [add("committed", 1, &key)?, add("undone", 2, &key)?, add("its id was taken", 1, "other")?],
            titles(&sandbox),
        ))
    };
    let (ids, titles) = Sandbox::with_own_board().find("the stand-in answers in time", attempt);
    assert_eq!(ids, ["1", "2", "3"]);
    assert_eq!(titles, json!(["committed", "undone", "its id was taken"]));
}

#[test]
fn process_that_can_only_read_the_home_hands_nothing_over() {
    let sandbox = Sandbox::with_own_board();
    sandbox.start();
    let (gate, other) = (sandbox.home.join("board.gate"), sandbox.write("other", ""));
    let is_taken = |proof: Option<File>| {
        let mut socket = UnixStream::connect(sandbox.home.join("state/handover.sock")).unwrap();
        let mut answer = Vec::new();
        let _ = sys::send_with_descriptors(&socket, 0, &Vec::from_iter(proof.as_ref().map(File::as_fd)))
            .and_then(|()| {
                socket.write_all(br#"{"draft":{"title":"handed","command":["true"]},"origin":null}"#)
            })
            .and_then(|()| socket.shutdown(std::net::Shutdown::Write))
            .and_then(|()| socket.read_to_end(&mut answer));
        !answer.is_empty()
    };
    let writable = |path| File::options().append(true).open(path).ok();
    sandbox.until("one who can write is served", || is_taken(writable(&gate)));
    assert_eq!([None, File::open(&gate).ok(), writable(&other)].map(is_taken), [false; 3]);
    assert_eq!(titles(&sandbox), json!(["handed"]));
}

#[test]
fn damage_that_only_a_new_task_meets_does_not_stop_the_daemon() {
    let sandbox = Sandbox::with_own_board();
    let daemon = sandbox.start();
    sandbox.until_state(&sandbox.add(&["--", "true"]), "done");
    sandbox.tamper("UPDATE tasks SET doc = 'unreadable'");
    assert_eq!(sandbox.run(&["add", "--after", "1", "--", "true"]).code, 1);
    sandbox.until_state(&sandbox.add(&["--", "true"]), "done");
    assert!(sandbox.processes().contains(&daemon));
}
