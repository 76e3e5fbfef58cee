//! Pushes that the remote refuses. It may object to one task's commits alone, and then the others should land.

use std::collections::BTreeSet;

use board::{QueuedTask, TaskId};

#[derive(Default)]
pub struct Refusals {
    /// The tasks that were refused by themselves.
    refused: BTreeSet<TaskId>,
    /// A batch was refused, and it is not known yet for which of its tasks.
    is_searching: bool,
}

impl Refusals {
    /// Leaves in `line` the tasks that are worth a try. Those that were refused wait until there is no other.
    pub fn narrow(&mut self, line: &mut Vec<QueuedTask>) {
        self.refused =
            line.iter().map(|queued| queued.task).filter(|task| self.refused.contains(task)).collect();
        let has_others = self.refused.len() < line.len();
        line.retain(|queued| !has_others || !self.refused.contains(&queued.task));
        if self.is_searching || !has_others {
            line.truncate(1);
        }
    }

    /// Returns whether the refusal of `tasks` leaves anything else to try.
    pub fn note_refusal(&mut self, tasks: &[TaskId]) -> bool {
        self.is_searching = tasks.len() > 1;
        self.is_searching || self.refused.insert(tasks[0])
    }

    /// If one that was refused is taken now, the remote has changed its mind.
    pub fn note_success(&mut self, tasks: &[TaskId]) {
        if tasks.iter().any(|task| self.refused.contains(task)) {
            *self = Self::default();
        }
    }
}
