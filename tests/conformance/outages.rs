//! What PostgreSQL's store does when its connection breaks.

use std::time::Duration;

use board::store::{ReadStore, Store};
use board::{Code, Result, TaskState};
use drover_tests::postgres::Server;
use drover_tests::proxy::{Break, Proxy};
use stores::postgres::Timeouts;

use crate::rows::event;
use crate::{PATIENT, open, read, write};

fn begin_to_append(store: &dyn Store) -> Result<()> {
    store.begin_write(None)?;
    store.append(&event(None, ""))
}

#[test]
fn commit_whose_answer_is_lost_is_settled_by_its_key() {
    let Some(server) = Server::start() else { return };
    let proxy = Proxy::to(&server);
    let store = &open(&proxy.url(), PATIENT).unwrap();
    proxy.break_at_commit(Break::AfterCommit);
    begin_to_append(store).and_then(|()| store.commit()).unwrap();
    assert!(!proxy.is_armed() && !store.was_disconnected());

    proxy.break_at_commit(Break::BeforeCommit);
    begin_to_append(store).unwrap();
    assert_eq!(store.commit().unwrap_err().code, Code::BoardUnavailable);
    store.rollback();
    assert!(store.was_disconnected());
    assert_eq!(read(store, || store.last_seq()), 1);
    assert!(!store.was_disconnected());
}

#[test]
fn anothers_commit_under_the_same_number_is_not_taken_for_ones_own() {
    let Some(server) = Server::start() else { return };
    let proxy = Proxy::to(&server);
    let (store, other) = (&open(&proxy.url(), PATIENT).unwrap(), &open(&server.url(), PATIENT).unwrap());
    begin_to_append(store).unwrap();
    proxy.reset();
    write(other, || other.append(&event(None, "the other's")));
    proxy.mend();
    assert!(store.commit().is_err() && store.was_disconnected());
}

#[test]
fn commit_that_cannot_be_settled_says_so_and_is_not_to_be_repeated() {
    let Some(server) = Server::start() else { return };
    let proxy = Proxy::to(&server);
    let store = &open(&proxy.url(), Timeouts { reconnect: Duration::from_millis(100), ..PATIENT }).unwrap();
    begin_to_append(store).unwrap();
    proxy.reset();
    let error = store.commit().unwrap_err();
    assert!(error.message.contains("outcome is unknown") && error.message.contains("--key"), "{error}");
    assert!(!store.was_disconnected());
    assert_eq!(store.begin_read().unwrap_err().code, Code::BoardUnavailable);
    proxy.mend();
    assert_eq!(read(store, || store.last_seq()), 0);
}

#[test]
fn break_within_a_transaction_fails_all_of_it_and_the_next_reconnects() {
    let Some(server) = Server::start() else { return };
    let store = &open(&server.url(), PATIENT).unwrap();
    begin_to_append(store).unwrap();
    server.crash();
    server.start_again();
    assert!(store.ids_in(TaskState::Ready).is_err() && store.was_disconnected());
    assert!(store.append(&event(None, "")).is_err() && store.commit().is_err() && store.was_disconnected());
    write(store, || store.append(&event(None, "")));
    server.stop();
    server.start_again();
    assert_eq!(read(store, || store.last_seq()), 1);
}

#[test]
fn writer_that_stalls_loses_the_lock_and_commits_nothing() {
    let Some(server) = Server::start() else { return };
    let other = &open(&server.url(), PATIENT).unwrap();
    let stalled = &open(&server.url(), Timeouts { idle: Duration::from_secs(1), ..PATIENT }).unwrap();
    begin_to_append(stalled).unwrap();
    write(other, || other.append(&event(None, "")));
    assert!(stalled.commit().is_err() && stalled.was_disconnected());
    assert_eq!(read(other, || other.last_seq()), 1);
}

#[test]
fn keys_of_old_commits_are_forgotten() {
    let Some(server) = Server::start() else { return };
    let store = &open(&server.url(), PATIENT).unwrap();
    server.sql(
        "INSERT INTO drover.commits SELECT n, now() - CASE WHEN n <= 900 THEN interval '2 hours' ELSE '0' END, ''
         FROM generate_series(1, 999) n",
    );
    write(store, || store.append(&event(None, "")));
    write(store, || Ok(()));
    assert_eq!(server.sql("SELECT min(number), max(number) FROM drover.commits").trim(), "901|1000");
}

#[test]
fn swap_whose_answer_is_lost_is_settled_by_its_key_and_forgets_old_keys_too() {
    let Some(server) = Server::start() else { return };
    let proxy = Proxy::to(&server);
    let (store, was) = (&open(&proxy.url(), PATIENT).unwrap(), crate::rows::run(1, 1, None));
    write(store, || store.put_run(&was));
    for (when, happened) in [(Break::BeforeCommit, false), (Break::AfterCommit, true)] {
        proxy.break_at_commit(when);
        assert_eq!(store.swap_run(&was, &was, Some(&event(None, ""))), Ok(happened));
        assert!(!proxy.is_armed());
        assert_eq!(read(store, || store.last_seq()), u64::from(happened));
    }
    server.sql("UPDATE drover.commits SET at = at - interval '2 hours'; INSERT INTO drover.commits VALUES (999, now(), '')");
    assert_eq!(store.swap_run(&was, &was, Some(&event(None, ""))), Ok(true));
    assert_eq!(server.sql("SELECT min(number), max(number) FROM drover.commits").trim(), "999|1000");
}
