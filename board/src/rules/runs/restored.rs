//! The runs that had processes when a board was copied. None of those is this board's.

use super::exits;
use crate::rules::tasks::settle::set_block;
use crate::store::RunQuery;
use crate::{BlockCause, Exit, Name, Remedy, Result, Seat, Status, TaskId, WriteTx};

/// Frees every seat, so that no daemon looks for a process, and returns the tasks that this interrupts.
/// They are blocked, since their workers may have finished since, or be at work still where the copy
/// came from. Parked runs and agents' runs have no seat, and go on.
pub fn free_all_seats(tx: &WriteTx, copy: &str) -> Result<Vec<TaskId>> {
    let mut interrupted = Vec::new();
    for run in tx.runs(&RunQuery::Open)?.into_iter().filter(|run| run.seat == Seat::Taken) {
        // One run's end may have changed another of the same task.
        let run = tx.run(run.id)?;
        let why = format!(
            "its worker was running when the {copy} was made, and may have finished since or still be running \
             there (if it has finished, `{}`)",
            Remedy::Complete { task: run.task.0 }
        );
        if run.state.is_live() {
            let mut task = tx.task(run.task)?;
            set_block(tx, &Name::drover(), &mut task, BlockCause::Operator, why.clone())?;
            tx.store.put_task(&task)?;
            interrupted.push(task.id);
        }
        exits::record_exit(tx, run, &Exit::bare(Status::Lost(why), tx.now))?;
    }
    interrupted.sort();
    interrupted.dedup();
    Ok(interrupted)
}
