//! What a client does for the keepers when no daemon runs.
//!
//! This takes no lock, claims nothing, judges no lease and deletes no record, so a daemon may start
//! at any moment meanwhile: each of the two finds the other's work already done.

use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use board::rules::hosts::leases;
use board::rules::runs::supervision;
use board::{Board, Error, LaunchId, Result, Run, Seat, TaskId, WriteTx};
use dispatcher::Report;
use keeper::Keepers;
use keeper::protocol::{Order, Outbox};
use keeper::record::Record;

use crate::{Home, find_daemon, home_identity, log_ends};

const LOOK_EVERY: Duration = Duration::from_millis(200);

fn no_daemon(home: &Home) -> Result<bool> {
    Ok(find_daemon(home)?.pid.is_none())
}

/// If no daemon runs, records the exits that keepers have stored. A decision about a run must not
/// be taken in ignorance of its having finished.
pub fn collect_exits(home: &Home, board: &mut Board) -> Result<()> {
    if !no_daemon(home)? || board.read(|tx| tx.workers_here())? == 0 {
        return Ok(());
    }
    let reports = stored_exits(home);
    if reports.is_empty() { Ok(()) } else { board.write_retrying(|tx| record(home, tx, &reports)) }
}

/// The exits in the keepers' records, which the board may have already.
pub fn stored_exits(home: &Home) -> Vec<(LaunchId, Report)> {
    let mut reports = Vec::new();
    for record in home.keepers().records().map(|path| Record::read(&path)) {
        let Record { launch: Some(marker), exit: Some(exit), worker, .. } = record else { continue };
        let started = worker.map(|(worker, workspace)| Report::Started { pid: worker.pid, workspace });
        reports.extend(started.into_iter().chain([Report::Ended(exit)]).map(|report| (marker.id, report)));
    }
    reports
}

fn record(home: &Home, tx: &WriteTx<'_>, reports: &[(LaunchId, Report)]) -> Result<()> {
    log_ends::keep(home, tx, reports)?;
    dispatcher::record(tx, reports)
}

/// If no daemon runs, stops the processes of runs that are over and whose time to leave is up, waits
/// until they are gone, and records their exits. With `tasks`, only the runs of those.
pub fn stop_ended_runs(home: &Home, board: &mut Board, tasks: Option<&[TaskId]>) -> Result<()> {
    // The runs are read first: a run that a daemon claims after this cannot be taken for one with no keeper.
    let (mut runs, now) = board.read(|tx| Ok((tx.seated_runs()?, tx.now)))?;
    runs.retain(|run| tasks.is_none_or(|tasks| tasks.contains(&run.task)));
    runs.retain(|Run { state, teardown, .. }| match state.is_live() {
        true => teardown.exited,
        false => teardown.stop_ordered || teardown.stop_at.is_some_and(|at| at <= now),
    });
    await_exits(home, board, runs)
}

/// If no daemon runs, waits for all but the services to finish by themselves, and records their exits.
pub fn drain(home: &Home, board: &mut Board) -> Result<()> {
    let mut runs = board.read(|tx| tx.seated_runs())?;
    runs.retain(|run| !run.limits.service);
    await_exits(home, board, runs)
}

/// Waits until the processes of `runs` are gone, stopping those whose runs are over.
fn await_exits(home: &Home, board: &mut Board, mut runs: Vec<Run>) -> Result<()> {
    if runs.is_empty()
        || !no_daemon(home)?
        || !board.read(|tx| leases::can_account_for_host(tx, &home_identity(home)))?
    {
        return Ok(());
    }
    with_keepers(home, async |keepers| {
        while !runs.is_empty() {
            keepers.recover_unclaimed(&runs, &sys::boot_id());
            let reports = std::mem::take(&mut keepers.reports);
            runs = board.write_retrying(|tx| {
                record(home, tx, &reports)?;
                let mut left = Vec::new();
                for run in &runs {
                    left.extend(supervision::launched(tx, run.launch())?);
                }
                for run in left.iter_mut().filter(|run| run.teardown.stop_at.is_some_and(|at| at <= tx.now)) {
                    supervision::order_stop(tx, run)?;
                }
                // Waiting for a process that SIGKILL cannot end would be waiting for ever.
                left.retain(|run| run.teardown.survivors.is_empty());
                Ok(left)
            })?;
            runs.iter()
                .filter(|run| run.teardown.stop_ordered)
                .for_each(|run| _ = keepers.stop(run.launch()));
            if !runs.is_empty() {
                keepers.receive_within(LOOK_EVERY).await;
            }
        }
        Ok(())
    })
}

/// Stops every worker without a word to the board, for when the board cannot be used.
pub fn stop_all_workers(home: &Home) -> Result<()> {
    with_keepers(home, async |keepers| {
        while keepers.stop_all_but(&[]) > 0 {
            keepers.receive_within(LOOK_EVERY).await;
        }
        Ok(())
    })
}

fn with_keepers(home: &Home, work: impl AsyncFnOnce(&mut Keepers) -> Result<()>) -> Result<()> {
    sys::limit_open_files(None);
    let runtime = sys::runtime().map_err(|error| Error::io("start the event loop", error))?;
    let outcome = runtime.block_on(async { work(&mut Keepers::adopt(home.keepers()).await).await });
    runtime.shutdown_background();
    outcome
}

/// Tells the keeper of `run` whether its timeout is counting. A daemon would, but there may be none.
pub fn set_clock(home: &Home, run: &Run) {
    if run.seat != Seat::Taken || run.limits.timeout.is_none() {
        return;
    }
    let holds_it = |path: &PathBuf| Record::read(path).launch.is_some_and(|marker| marker.id == run.launch());
    let Some(record) = home.keepers().records().find(holds_it) else { return };
    if let Ok(socket) =
        sys::with_socket_path(&record.with_extension("sock"), |path| UnixStream::connect(path))
    {
        let mut outbox = Outbox::default();
        outbox.push(&Order::clock(run));
        outbox.flush(&socket);
    }
}
