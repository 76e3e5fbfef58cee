//! A board behind PgBouncer.

use std::sync::atomic::{AtomicBool, Ordering};

use drover_tests::postgres::{PgBouncer, Server};

use super::connection::{assert_turned_away, home_on};
use crate::crew::all;
use crate::dispatch::assert_says;

/// What an earlier client has left in the session.
const LEFT_BEHIND: &str =
    "SELECT (SELECT count(*) FROM pg_settings WHERE source = 'session' AND name <> 'application_name'),
    (SELECT count(*) FROM pg_prepared_statements), (SELECT count(*) FROM pg_listening_channels())";

#[test]
fn pooler_that_shares_sessions_is_refused_by_name_and_its_other_clients_notice_nothing() {
    let Some(server) = Server::start() else { return };
    for settings in [
        "pool_mode = transaction\ndefault_pool_size = 1",
        "pool_mode = transaction\nmin_pool_size = 2\ndefault_pool_size = 2\nserver_round_robin = 1",
        "pool_mode = statement",
    ] {
        let Some(pooler) = PgBouncer::before(&server, settings) else { return };
        assert_turned_away(&home_on(&pooler.url()), 1, "board_unavailable", "pooler in transaction mode");
        for _ in 0..2 {
            assert_eq!(server.sql_at(&pooler.url(), LEFT_BEHIND), "0|0|0", "{settings}");
        }
    }
    assert_eq!(server.sql("SELECT to_regnamespace('drover') IS NULL"), "t");
}

#[test]
fn pooler_in_transaction_mode_is_refused_while_others_keep_it_busy() {
    let Some(server) = Server::start() else { return };
    for size in [1, 3] {
        let settings = format!("pool_mode = transaction\ndefault_pool_size = {size}");
        let Some(pooler) = PgBouncer::before(&server, &settings) else { return };
        let (home, done) = (home_on(&pooler.url()), AtomicBool::new(false));
        let outcomes: Vec<_> = std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    while !done.load(Ordering::Relaxed) {
                        let seen = server.sql_at(&pooler.url(), &format!("{LEFT_BEHIND}, pg_sleep(0.1)"));
                        assert_eq!(seen, "0|0|0|");
                    }
                });
            }
            let outcomes = (0..5).map(|_| home.run(&["list"])).collect();
            done.store(true, Ordering::Relaxed);
            outcomes
        });
        outcomes
            .iter()
            .for_each(|outcome| assert_says(&outcome.stderr, &["transaction mode", "pool_mode = session"]));
    }
}

#[test]
fn pooler_in_session_mode_carries_a_fleet_and_a_pool_of_one_carries_a_command() {
    let Some(server) = Server::start() else { return };
    let Some(pooler) = PgBouncer::before(&server, "pool_mode = session") else { return };
    let home = home_on(&pooler.url());
    home.worker("w", "drover heartbeat && drover submit pooled", "");
    all(&home, &["start", "add work --profile w", "wait 1", "stop"]);
    assert_eq!(home.show("1")["summary"], "pooled");

    let Some(pooler) = PgBouncer::before(&server, "pool_mode = session\ndefault_pool_size = 1") else {
        return;
    };
    assert_eq!(home_on(&pooler.url()).add(&["--", "true"]), "2");
    assert_eq!(server.sql_at(&pooler.url(), LEFT_BEHIND), "0|0|0");
}
