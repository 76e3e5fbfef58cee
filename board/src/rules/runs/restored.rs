//! The runs that had processes when a board was copied. None of those is this board's.

use crate::store::RunQuery;
use crate::{BlockCause, Exit, Name, Result, Seat, Status, TaskId, Tx};

impl Tx<'_> {
    /// Frees every seat, so that no daemon looks for a process, and returns the tasks that this interrupts.
    /// They are blocked, since their workers may have finished since, or be at work still where the copy
    /// came from. Parked runs and agents' runs have no seat, and go on.
    pub fn give_up_seats(&self, copy: &str) -> Result<Vec<TaskId>> {
        let mut interrupted = Vec::new();
        for run in self.runs(&RunQuery::Open)?.into_iter().filter(|run| run.seat == Seat::Taken) {
            // One run's end may have changed another of the same task.
            let run = self.run(run.id)?;
            let why = format!(
                "its worker was running when the {copy} was made, and may have finished since or still be running \
                 there (if it has finished, `drover complete {} SUMMARY`)",
                run.task
            );
            if run.state.is_live() {
                let mut task = self.task(run.task)?;
                self.set_block(&Name::drover(), &mut task, BlockCause::Operator, why.clone())?;
                self.store.put_task(&task)?;
                interrupted.push(task.id);
            }
            self.record_exit(run, &Exit::bare(Status::Lost(why), self.now))?;
        }
        interrupted.sort();
        interrupted.dedup();
        Ok(interrupted)
    }
}
