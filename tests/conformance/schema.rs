//! Which PostgreSQL databases a board is made in, and which are refused.

use std::time::Duration;

use board::Code;
use board::store::{ReadStore, Store};
use drover_tests::postgres::{Server, USER};
use stores::postgres::Timeouts;

use crate::rows::event;
use crate::{PATIENT, open, read, write};

#[track_caller]
fn assert_refused<T>(outcome: board::Result<T>, code: Code, words: &str) {
    let error = outcome.err().expect("it is refused");
    assert!(error.code == code && error.message.contains(words), "{error:?}");
}

#[test]
fn many_who_open_a_new_database_at_once_make_one_board() {
    let Some(server) = Server::start() else { return };
    let (url, start) = (server.url(), std::sync::Barrier::new(10));
    std::thread::scope(|scope| {
        for _ in 0..10 {
            scope.spawn(|| {
                start.wait();
                let store = &open(&url, PATIENT).unwrap();
                write(store, || store.append(&event(None, "")));
            });
        }
    });
    assert_eq!(
        server.sql("SELECT version, (SELECT max(seq) FROM drover.events) FROM drover.board_format").trim(),
        "2|10"
    );
}

#[test]
fn newer_format_is_refused_by_old_connections_and_new() {
    let Some(server) = Server::start() else { return };
    let store = &open(&server.url(), PATIENT).unwrap();
    for change in
        ["UPDATE drover.board_format SET version = 3", "ALTER TABLE drover.events RENAME seq TO place"]
    {
        server.sql(change);
        for outcome in [store.begin_read(), store.begin_write(None), open(&server.url(), PATIENT).map(drop)] {
            assert_refused(outcome, Code::BoardTooNew, "format 3");
        }
    }
    assert_eq!(server.sql("SELECT version FROM drover.board_format").trim(), "3");
}

#[test]
fn anothers_schema_is_left_alone_and_an_empty_one_is_used() {
    let Some(server) = Server::start() else { return };
    server.sql("CREATE SCHEMA drover; CREATE TABLE drover.sheep (name text)");
    assert_refused(open(&server.url(), PATIENT), Code::BoardUnavailable, "another program's");
    server.sql("ALTER TABLE drover.sheep RENAME TO board_format");
    assert_refused(open(&server.url(), PATIENT), Code::BoardUnavailable, "another program's");
    server.sql("DROP TABLE drover.board_format");
    let store = &open(&server.url(), PATIENT).unwrap();
    assert_eq!(read(store, || store.last_seq()), 0);
}

#[test]
fn unfit_database_is_refused_with_the_reason() {
    let Some(server) = Server::start() else { return };
    let url = |name: &str| format!("{}/{name}", server.url().rsplit_once('/').unwrap().0);
    server
        .admin(&format!("CREATE DATABASE latin OWNER {USER} ENCODING LATIN1 LOCALE 'C' TEMPLATE template0"));
    assert_refused(open(&url("latin"), PATIENT), Code::BoardUnavailable, "UTF8");
    server.admin("CREATE DATABASE theirs");
    assert_refused(open(&url("theirs"), PATIENT), Code::BoardUnavailable, "lacks a privilege");

    open(&server.url(), PATIENT).unwrap();
    server.admin(&format!("ALTER DATABASE {USER} SET default_transaction_read_only = on"));
    // A standby may yet be promoted, so it is waited for like a server that is down.
    let hasty = Timeouts { connect: Duration::ZERO, reconnect: Duration::ZERO, ..PATIENT };
    let store = &open(&server.url(), hasty).unwrap();
    store.begin_write(None).and_then(|()| store.append(&event(None, ""))).unwrap();
    assert_refused(store.commit(), Code::BoardUnavailable, "read-only");
    assert!(!store.was_disconnected());

    server.stop();
    std::fs::write(server.folder().join("data/standby.signal"), "").unwrap();
    server.start_again();
    assert_refused(open(&server.url(), hasty), Code::BoardUnavailable, "standby");
    assert_refused(store.begin_read(), Code::BoardUnavailable, "standby");
}
