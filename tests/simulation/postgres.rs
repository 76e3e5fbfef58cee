//! The same lives on PostgreSQL, where they must go exactly as on SQLite. Only there has a tick a watchlist, so this
//! also shows that one changes no decision.

use std::time::Duration;

use board::store::{Prefetch, Store};
use board::{Board, HostId, LaunchId};
use dispatcher::Report;
use drover_tests::postgres::Server;
use stores::postgres::{Address, Postgres, Timeouts};

use crate::STEPS;
use crate::hosts::{Cluster, on_sqlite};
use crate::world::World;

/// Gives the forecast that a daemon gives.
pub fn expect_a_tick(board: &mut Board, reports: &[(LaunchId, Report)]) {
    let runs: Vec<_> = reports.iter().map(|(launch, _)| launch.run).collect();
    let tick = board.here().or(Some(HostId(0)));
    board.prefetch(Prefetch { runs: &runs, their_tasks: true, records: &[], tick }).unwrap();
}

fn open(url: &str) -> Box<dyn Store> {
    let wait = Duration::from_secs(600);
    let timeouts = Timeouts { connect: wait, reconnect: wait, lock: wait, idle: wait };
    Box::new(Postgres::open(Address::parse(url).unwrap(), timeouts).unwrap())
}

fn compare(seeds: std::ops::Range<u64>) {
    let Some(server) = Server::start() else { return };
    for seed in seeds {
        let history = World::live_on(open(&server.database()), seed, STEPS);
        assert_eq!(history.digest, World::live(seed, STEPS).digest, "seed {seed}");
    }
}

#[test]
fn seeds_go_the_same_way_on_postgres() {
    compare(0..3);
}

#[test]
#[ignore = "the long mode: cargo test --profile measure --test simulation -- --ignored many_seeds"]
fn many_seeds_go_the_same_way_on_postgres() {
    compare(1000..1100);
}

#[test]
fn several_hosts_go_the_same_way_on_postgres() {
    let Some(server) = Server::start() else { return };
    let url = server.url();
    let (events, expected) =
        (Cluster::new(1, &|| open(&url)).live(400), on_sqlite(1, |cluster| cluster.live(400)));
    assert_eq!(events.iter().zip(&expected).find(|(told, expected)| told != expected), None);
    assert_eq!(events.len(), expected.len());
}
