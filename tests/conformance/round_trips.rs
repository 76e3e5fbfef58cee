//! What the common transactions cost on PostgreSQL.

use board::store::{TaskFilter, TaskQuery};
use board::view::{self, brief};
use board::{Answer, Caller, Claimant, Draft, Name, Request, Span};
use drover_tests::postgres::Server;
use drover_tests::proxy::Proxy;

use crate::stand_in::StandIn;

/// The median of a few tries, since the proxy miscounts when requests and answers overlap.
fn cost(proxy: &Proxy, mut work: impl FnMut()) -> u64 {
    proxy.delay(std::time::Duration::from_millis(50));
    let once = |_| {
        let before = proxy.round_trips();
        work();
        proxy.round_trips() - before
    };
    let mut tries: Vec<_> = (0..7).map(once).collect();
    tries.sort_unstable();
    tries[3]
}

fn busy_host(proxy: &Proxy) -> StandIn {
    let mut host = StandIn::new(&proxy.url(), 1, 8, Span::hours(1));
    host.publish(500);
    host
}

#[test]
fn tick_that_ends_runs_and_claims_more_takes_two() {
    let Some(server) = Server::start() else { return };
    let proxy = Proxy::to(&server);
    let mut host = busy_host(&proxy);
    let turn = || {
        host.finish_runs();
        assert_eq!(host.tick().len(), 8);
    };
    assert_eq!(cost(&proxy, turn), 2);
}

#[test]
fn brief_takes_one_more() {
    let Some(server) = Server::start() else { return };
    let proxy = Proxy::to(&server);
    let mut host = busy_host(&proxy);
    let task = host.board.read(|tx| tx.task(board::TaskId(1))).unwrap();
    let brief = |tx: &board::WriteTx<'_>| {
        brief::brief(tx, &task, None).and_then(|brief| {
            tx.emit_fleet(&Name::drover(), None, board::EventData::HoldLifted { reason: brief })
        })
    };
    assert_eq!(cost(&proxy, || host.board.write(brief).unwrap()), 3);
}

#[test]
fn heartbeat_takes_two_and_an_agents_three() {
    let Some(server) = Server::start() else { return };
    let proxy = Proxy::to(&server);
    let mut host = busy_host(&proxy);
    let run = host.tick().remove(0);
    assert_eq!(cost(&proxy, || host.heartbeat(&run).unwrap()), 2);

    let (agent, claimant) = (Caller::Agent("scout".parse::<Name>().unwrap()), Claimant::default());
    let open = Request::Open {
        draft: Draft { title: Some("look".into()), ..Draft::default() }.into(),
        lease: None,
        claimant,
    };
    let Ok(Answer::Run(id)) = host.board.apply(&agent, None, &open) else { panic!("no run was opened") };
    let pulled = host.board.read(|tx| tx.run(id)).unwrap();
    assert_eq!(cost(&proxy, || host.heartbeat(&pulled).unwrap()), 3);
}

#[test]
fn publication_and_list_take_few_however_many_tasks() {
    let Some(server) = Server::start() else { return };
    let proxy = Proxy::to(&server);
    let mut host = busy_host(&proxy);
    assert_eq!(cost(&proxy, || host.publish(50)), 2);
    let mut keys = 0..;
    let keyed = || {
        let command = Some(board::Command::Argv(vec!["/bin/true".into()]));
        let draft =
            |key: u32| Draft { key: Some(key.to_string()), command: command.clone(), ..Draft::default() };
        let drafts = keys.by_ref().take(50).map(draft).collect();
        host.board.apply(&Caller::Operator, None, &Request::Publish { drafts, origin: None }).unwrap();
    };
    assert_eq!(cost(&proxy, keyed), 3);
    let filter = TaskFilter { limit: 60, ..TaskFilter::default() };
    let list = |tx: &board::Tx<'_>| {
        tx.tasks(&TaskQuery::Newest(&filter))?
            .into_iter()
            .try_for_each(|task| view::task_view(tx, task.id).map(drop))
    };
    assert!(cost(&proxy, || host.board.read(list).unwrap()) <= 5);
}
