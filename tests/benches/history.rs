//! A long history, written by the real rules and dispatcher with no process started.

use std::path::Path;

use board::rules::tallies;
use board::{Board, Caller, Command, Draft, Exit, Fleet, Host, Name, Policy, Request, RunLimits, Status};
use dispatcher::{Input, Mode, Report};
use stores::sqlite::{Role, Sqlite};

use crate::stand_in::Plain;

const BATCH: usize = 10_000;

/// Adds `tasks` finished tasks, each with its run and its events, to the board at `path`.
pub fn write(path: &Path, tasks: usize) {
    let policy = Policy {
        concurrency: 64,
        limits: RunLimits { shell: true, ..RunLimits::default() },
        ..Policy::default()
    };
    let fleet = Fleet { policies: [(Name::shell(), policy)].into(), ..Fleet::default() };
    let mut board = Board::new(Box::new(Sqlite::open(path, Role::Client).unwrap()), Box::new(Plain), fleet);
    let host = Host { name: "past".into(), boot: "past".into(), session: None };
    let draft = Draft { command: Some(Command::Argv(vec!["/bin/true".into()])), ..Draft::default() };
    for done in (0..tasks).step_by(BATCH) {
        let drafts = vec![draft.clone(); BATCH.min(tasks - done)];
        board.apply(&Caller::Operator, None, &Request::Publish { drafts, origin: None }).unwrap();
        let finish = |tx: &board::WriteTx<'_>| {
            let mut reports = Vec::new();
            loop {
                let orders = dispatcher::tick(
                    tx,
                    &Input {
                        host: &host,
                        mode: Mode::Dispatch,
                        reports: &reports,
                        disruption: None,
                        watchlist: None,
                    },
                )?;
                if orders.start.is_empty() {
                    return Ok(());
                }
                let life = [
                    Report::Started { pid: 2, workspace: "/".into() },
                    Report::Ended(Exit::bare(Status::Code(0), tx.now)),
                ];
                reports = orders
                    .start
                    .iter()
                    .flat_map(|start| life.clone().map(|report| (start.run.launch(), report)))
                    .collect();
            }
        };
        board.write(finish).unwrap();
    }
    // As a daemon would have done meanwhile.
    while let Some(new) = board.read(tallies::sum_up).unwrap() {
        board.write(|tx| tallies::store(tx, &new)).unwrap();
    }
}
