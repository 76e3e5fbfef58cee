//! Which of a schedule's tasks are still at work, whose turn it is, and making way for a new slot.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::schedule::{Schedule, SkipReason, Slot, Stretch};
use crate::store::{Record, RecordQuery, Shelf, decode, id_key};
use crate::task::Verdict;
use crate::{Name, Reason, Result, Run, RunState, Task, TaskId, TaskState, Time, Tx, text};

/// A scheduled task that may be at work. A slot looks only at these, so a month of blocked tasks costs it nothing.
#[derive(Serialize, Deserialize)]
pub struct Underway {
    schedule: Name,
    pub task: TaskId,
}

impl Record for Underway {
    const SHELF: Shelf = Shelf::Underway;

    fn key(&self) -> String {
        id_key(self.task.0)
    }

    fn group(&self) -> Option<String> {
        Some(self.schedule.to_string())
    }
}

impl Tx<'_> {
    /// Follows a scheduled task into its new state.
    pub(super) fn track_scheduled(&self, task: &Task) -> Result<()> {
        let Some(slot) = &task.spec.slot else { return Ok(()) };
        let underway = Underway { schedule: slot.schedule.clone(), task: task.id };
        if task.state.is_final() || task.state.needs_a_person() {
            self.remove(&underway).and_then(|()| self.nudge_schedule(task))
        } else {
            self.put(&underway)
        }
    }

    /// `task` has stopped working, so the tick should look whether a slot's turn has come.
    pub(super) fn nudge_schedule(&self, task: &Task) -> Result<()> {
        let Some(slot) = &task.spec.slot else { return Ok(()) };
        match self.schedule_of(slot)? {
            Some(schedule) if !schedule.waiting.is_empty() => {
                self.put(&Schedule { nudged: true, ..schedule })
            }
            Some(_) | None => Ok(()),
        }
    }

    /// The schedule that published `slot`, unless it was removed or cannot be read.
    fn schedule_of(&self, slot: &Slot) -> Result<Option<Schedule>> {
        let doc = self.store.records(Shelf::Schedule, RecordQuery::Key(slot.schedule.as_str()))?.pop();
        Ok(doc.and_then(|doc| decode(&doc).ok()))
    }

    /// The task of another slot that keeps those of `slot` from starting, if there is one. A slot that stopped for a
    /// person may find a later one at work when it is set going again.
    ///
    /// Ready tasks are in the way only if their slot has the turn, so two slots never wait for each other.
    pub fn task_in_the_way(&self, slot: Option<&Slot>) -> Result<Option<Task>> {
        let Some(slot) = slot else { return Ok(None) };
        let Some(Schedule { name, turn, .. }) = self.schedule_of(slot)? else { return Ok(None) };
        if turn.contains(&slot.at) {
            return Ok(None);
        }
        let is_working =
            |run: &Run| run.awaits_check() || (run.state != RunState::WaitingOnOwner && !run.is_resumable());
        let (mut own, mut waiting) = (BTreeSet::new(), Vec::new());
        for underway in self.records::<Underway>(RecordQuery::Group(name.as_str()))? {
            let Some(task) = self.find_task(underway.task)? else { continue };
            match task.spec.slot.as_ref().map(|other| other.at) {
                Some(at) if at == slot.at => drop(own.insert(task.id)),
                Some(at) if turn.contains(&at) && task.state == TaskState::Waiting => waiting.push(task),
                Some(at) if turn.contains(&at) && self.advances(&task, &own)? => return Ok(Some(task)),
                Some(_) if self.open_runs(&task)?.iter().any(is_working) => return Ok(Some(task)),
                Some(_) | None => {}
            }
        }
        // One that comes after a task of `slot` itself would wait for ever.
        for task in waiting {
            if self.advances(&task, &own)? {
                return Ok(Some(task));
            }
        }
        Ok(None)
    }

    /// As `task_in_the_way`, for a parked run that has its answer. A check only ends work that was done in its turn.
    pub fn task_in_the_way_of(&self, run: &Run) -> Result<Option<Task>> {
        if run.awaits_check() || !run.is_resumable() {
            return Ok(None);
        }
        self.task_in_the_way(self.task(run.task)?.spec.slot.as_ref())
    }

    /// Gives the turn to the slot of `task`, which is starting with nothing in its way.
    pub(super) fn take_turn(&self, task: &Task) -> Result<()> {
        let Some(slot) = &task.spec.slot else { return Ok(()) };
        match self.schedule_of(slot)?.filter(|schedule| !schedule.turn.contains(&slot.at)) {
            Some(schedule) => self.put(&Schedule { turn: vec![slot.at], ..schedule }),
            None => Ok(()),
        }
    }

    /// Those that have the turn and are using it.
    pub(super) fn slots_at_work(&self, schedule: &Schedule) -> Result<Vec<Time>> {
        let at_work = self.at_work(&schedule.name, usize::MAX)?;
        let slots: BTreeSet<Time> = at_work.into_iter().filter_map(|task| Some(task.spec.slot?.at)).collect();
        Ok(schedule.turn.iter().copied().filter(|slot| slots.contains(slot)).collect())
    }

    /// What a new slot would overlap, in words.
    pub(super) fn overlap_of(&self, schedule: &Schedule) -> Result<Option<String>> {
        let waiting = schedule.waiting.len();
        Ok(match self.first_at_work(&schedule.name)? {
            Some(task) => Some(format!("task {}, of an earlier slot, is still {}", task.id, task.state)),
            None => (waiting > 0).then(|| format!("it has {} waiting", text::count(waiting, "earlier slot"))),
        })
    }

    pub(super) fn first_at_work(&self, schedule: &Name) -> Result<Option<Task>> {
        Ok(self.at_work(schedule, 1)?.pop())
    }

    /// Up to `most` of the schedule's tasks that can advance without a person.
    fn at_work(&self, schedule: &Name, most: usize) -> Result<Vec<Task>> {
        let (mut found, mut stuck) = (Vec::new(), BTreeSet::new());
        for underway in self.records::<Underway>(RecordQuery::Group(schedule.as_str()))? {
            match self.find_task(underway.task)? {
                Some(task) if self.advances(&task, &stuck)? => found.push(task),
                // An answer sets it going again without a change of state.
                Some(task) if task.state == TaskState::Running => {}
                Some(_) | None => {
                    stuck.insert(underway.task);
                    self.remove(&underway)?;
                }
            }
            if found.len() == most {
                break;
            }
        }
        Ok(found)
    }

    /// A ready task counts even if its profile is paused or missing: otherwise each slot would add
    /// another, and they would all start together.
    fn advances(&self, task: &Task, stuck: &BTreeSet<TaskId>) -> Result<bool> {
        let (mut frontier, mut seen) = (vec![(task.id, task.state)], BTreeSet::new());
        while let Some((id, state)) = frontier.pop() {
            match state {
                _ if stuck.contains(&id) => return Ok(false),
                _ if !seen.insert(id) => {}
                TaskState::Ready | TaskState::Done => {}
                TaskState::Blocked | TaskState::Review | TaskState::Cancelled => return Ok(false),
                TaskState::Waiting => frontier.extend(self.prerequisites(id)?),
                TaskState::Running => {
                    let runs = self.open_runs(&self.task(id)?)?;
                    if runs.iter().all(|run| run.state == RunState::WaitingOnOwner) {
                        return Ok(false);
                    }
                }
            }
        }
        Ok(true)
    }

    /// Drops the slots that wait, and cancels the tasks that are at work with the rest of their graph.
    pub(super) fn make_way(&self, schedule: &mut Schedule, slot: Time) -> Result<()> {
        let (by, reason) = (Name::drover(), format!("the slot of {slot} replaces it"));
        let waiting = Stretch::of(&std::mem::take(&mut schedule.waiting));
        self.skip(schedule, waiting, SkipReason::Replaced, &reason)?;
        let mut frontier: Vec<TaskId> =
            self.at_work(&schedule.name, usize::MAX)?.iter().map(|task| task.id).collect();
        let mut doomed = BTreeSet::new();
        // All are marked before any is settled, so that none is blocked on its way to being cancelled.
        while let Some(id) = frontier.pop() {
            let mut task = self.task(id)?;
            let its_own = task.spec.slot.as_ref().is_some_and(|slot| slot.schedule == schedule.name);
            if its_own && task.verdict.is_none() && !task.has_all_results() {
                self.interrupt(&by, &mut task, Reason::Cancel, &reason)?;
                task.verdict = Some(Verdict::Cancelled { by: by.clone(), reason: Some(reason.clone()) });
                self.store.put_task(&task)?;
                frontier.extend(self.dependents(id)?.into_iter().map(|(id, _)| id));
                doomed.insert(id);
            }
        }
        doomed.into_iter().try_for_each(|id| self.settle(&by, &mut self.task(id)?))
    }
}
