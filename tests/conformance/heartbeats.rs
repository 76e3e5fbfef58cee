//! Heartbeats on PostgreSQL, which do not take the writers' lock.

use board::{Caller, PlannedHeartbeat, Run, Span};
use drover_tests::postgres::Server;

use crate::stand_in::StandIn;

fn at_work(server: &Server) -> (StandIn, StandIn, Run) {
    let [mut daemon, worker] = [0; 2].map(|_| StandIn::new(&server.url(), 1, 1, Span::hours(1)));
    daemon.publish(1);
    let run = daemon.tick().remove(0);
    daemon.tick();
    (daemon, worker, run)
}

fn plan(worker: &mut StandIn, run: &Run, note: Option<&str>) -> PlannedHeartbeat<()> {
    worker
        .board
        .plan_heartbeats(&[(&Caller::Run(run.token.clone()), note)], |_, _| Ok(()))
        .unwrap()
        .remove(0)
        .unwrap()
}

/// Returns the run as it then is.
fn renew(worker: &mut StandIn, run: &Run) -> Run {
    worker.heartbeats(&[run]).unwrap();
    let renewed = worker.board.read(|tx| tx.run(run.id)).unwrap();
    assert!(renewed.lease_expires_at > run.lease_expires_at);
    assert_eq!(renewed.heartbeat_at, Some(renewed.lease_expires_at - run.limits.lease));
    renewed
}

#[test]
fn writer_that_read_the_run_earlier_neither_delays_a_heartbeat_nor_undoes_it() {
    let Some(server) = Server::start() else { return };
    let (mut daemon, mut worker, run) = at_work(&server);
    let renewed = daemon.board.write(|tx| {
        let stale = Run { published: 7, ..tx.run(run.id)? };
        let renewed = renew(&mut worker, &run);
        tx.store.put_run(&stale).map(|()| renewed)
    });
    assert_eq!(daemon.board.read(|tx| tx.run(run.id)), Ok(Run { published: 7, ..renewed.unwrap() }));
}

#[test]
fn lease_that_a_heartbeat_renewed_can_still_be_shortened() {
    let Some(server) = Server::start() else { return };
    let (mut daemon, mut worker, run) = at_work(&server);
    let shorter = Run { lease_expires_at: run.started_at, ..renew(&mut worker, &run) };
    daemon.board.write(|tx| tx.run(run.id).and_then(|_| tx.store.put_run(&shorter))).unwrap();
    assert_eq!(daemon.board.read(|tx| tx.run(run.id)), Ok(shorter));
}

#[test]
fn heartbeat_does_not_revive_a_run_that_has_ended() {
    let Some(server) = Server::start() else { return };
    let (mut daemon, mut worker, run) = at_work(&server);
    let late = plan(&mut worker, &run, None);
    let cancelled = Run { state: board::RunState::Cancelled, ..run.clone() };
    daemon.board.write(|tx| tx.run(run.id).and_then(|_| tx.store.put_run(&cancelled))).unwrap();
    assert_eq!(worker.board.store_renewals(std::slice::from_ref(&late)), Ok(vec![false]));
    assert_eq!(worker.board.store_heartbeat(&late), Ok(false));
    assert_eq!(worker.heartbeat(&run).unwrap_err().code, board::Code::RunOver);
    assert_eq!(daemon.board.read(|tx| tx.run(run.id)), Ok(cancelled));
}

#[test]
fn new_note_after_a_renewal_is_still_stored_in_one_step() {
    let Some(server) = Server::start() else { return };
    let (_, mut worker, run) = at_work(&server);
    renew(&mut worker, &run);
    let noted = plan(&mut worker, &run, Some("half way"));
    assert_eq!(worker.board.store_heartbeat(&noted), Ok(true));
    assert_eq!(worker.board.read(|tx| tx.run(run.id)), Ok(noted.run));
}

#[test]
fn lease_that_is_nearly_over_is_renewed_only_with_the_lock() {
    let Some(server) = Server::start() else { return };
    let (mut daemon, mut worker, run) = at_work(&server);
    let shorten = |tx: &board::WriteTx| {
        tx.store.put_run(&Run { lease_expires_at: tx.now + Span::seconds(1), ..tx.run(run.id)? })
    };
    daemon.board.write(shorten).unwrap();
    let plan = plan(&mut worker, &run, None);
    assert_eq!(worker.board.store_renewals(std::slice::from_ref(&plan)), Ok(vec![false]));
    assert_eq!(worker.board.store_heartbeat(&plan), Ok(true));
}
