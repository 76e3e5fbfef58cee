//! Stopping workers while no daemon runs.
//!
//! This takes no lock, claims nothing, judges no lease and deletes no record, so a daemon may start
//! at any moment meanwhile: each of the two finds the other's work already done.

use std::time::Duration;

use board::{Board, Result, Run, TaskId};
use dispatcher::why::Pulse;

use crate::keepers::Keepers;
use crate::{Home, os, presence};

const LOOK_EVERY: Duration = Duration::from_millis(200);

/// If no daemon runs, stops the processes of runs that are over and whose time to leave is up, waits
/// until they are gone, and records their exits. With `tasks`, only the runs of those.
pub fn stop_ended_runs(home: &Home, board: &mut Board, tasks: Option<&[TaskId]>) -> Result<()> {
    // The runs are read first: a run that a daemon claims after this cannot be taken for a stray.
    let mut runs: Vec<Run> = board.read(|tx| {
        let due = |run: &Run| !run.state.is_live() && (run.stop_ordered || run.stop_at <= Some(tx.now));
        Ok(tx
            .seated_runs()?
            .into_iter()
            .filter(|run| due(run) && tasks.is_none_or(|tasks| tasks.contains(&run.task)))
            .collect())
    })?;
    if runs.is_empty() || presence::look(home)?.pulse != Pulse::Down {
        return Ok(());
    }
    os::limit_open_files(None);
    let runtime = crate::runtime()?;
    let stopped = runtime.block_on(async {
        let mut keepers = Keepers::adopt(home).await;
        while !runs.is_empty() {
            keepers.account_for(&runs, &os::boot_id());
            runs.iter().for_each(|run| _ = keepers.stop(run.launch()));
            if keepers.reports.is_empty() {
                let _ = tokio::time::timeout(LOOK_EVERY, keepers.hear()).await;
            }
            let reports = std::mem::take(&mut keepers.reports);
            runs = board.write(|tx| {
                dispatcher::record(tx, &reports)?;
                let mut left = runs
                    .iter()
                    .filter_map(|run| tx.launched(run.launch()).transpose())
                    .collect::<Result<Vec<Run>>>()?;
                left.iter_mut().filter(|run| !run.stop_ordered).try_for_each(|run| tx.order_stop(run))?;
                // Waiting for a process that SIGKILL cannot end would be waiting for ever.
                left.retain(|run| run.survivors.is_empty());
                Ok(left)
            })?;
        }
        Ok(())
    });
    runtime.shutdown_background();
    stopped
}
