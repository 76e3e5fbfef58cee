//! Forgetting old history, a bounded batch at a time.

use std::collections::BTreeSet;

use super::keys::Key;
use crate::alert::Cursor;
use crate::message::Unread;
use crate::store::{Deletion, EventQuery, Record, RecordQuery, Shelf, TaskQuery, decode, id_key};
use crate::{Agent, Answer, Comment, Message, Name, Question, Result, RunId, Task, TaskId, Time, Tx, What};

/// How many rows one transaction looks at.
const BATCH: usize = 200;

/// What to forget.
#[derive(Debug, Clone)]
pub struct Purge {
    pub by: Name,
    /// Only what was over by this time.
    pub before: Time,
    /// Tasks that stay whatever their age.
    pub spared: BTreeSet<TaskId>,
    /// Count, and change nothing.
    pub dry_run: bool,
}

/// How far a purge has got. Keys come after what they answer for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Progress {
    Tasks(TaskId),
    Messages(String),
    Keys(String),
    Events(u64),
    Finished,
}

impl Progress {
    pub const START: Self = Self::Tasks(TaskId(0));
}

/// What one batch forgot.
#[derive(Debug, Clone, Default)]
pub struct Purged {
    pub tasks: Vec<TaskId>,
    pub runs: Vec<RunId>,
    /// Tasks that are old enough, and are still needed.
    pub spared: usize,
    pub messages: usize,
    /// Those that are about no task.
    pub events: usize,
}

impl Tx<'_> {
    /// Forgets one batch, and says where the next begins.
    pub fn purge(&self, purge: &Purge, from: &Progress) -> Result<(Purged, Progress)> {
        let mut purged = Purged::default();
        let next = match from {
            Progress::Tasks(after) => self.purge_tasks(purge, *after, &mut purged)?,
            Progress::Messages(after) => self.purge_messages(purge, after, &mut purged)?,
            Progress::Keys(after) => self.purge_keys(purge, after)?,
            Progress::Events(after) => self.purge_events(purge, *after, &mut purged)?,
            Progress::Finished => Progress::Finished,
        };
        Ok((purged, next))
    }

    /// The first task that comes after `task` and is not finished.
    pub fn unfinished_dependent(&self, task: TaskId) -> Result<Option<TaskId>> {
        Ok(self.dependents(task)?.into_iter().find(|(_, state)| !state.is_final()).map(|(id, _)| id))
    }

    /// Whether there was such a run, and it has been forgotten.
    pub fn run_is_forgotten(&self, run: RunId) -> Result<bool> {
        Ok(run < self.store.next_run_id()? && self.find_run(run)?.is_none())
    }

    /// No later run than this has been forgotten.
    pub fn newest_forgotten_run(&self) -> Result<RunId> {
        let counter = self.store.records(Shelf::Counter, RecordQuery::Key("run"))?.pop();
        counter.map_or(Ok(RunId(0)), |doc| decode(&doc))
    }

    /// Whether there was such a task, and it has been forgotten.
    pub fn task_is_forgotten(&self, task: TaskId) -> Result<bool> {
        Ok(self.find_task(task)?.is_none() && task < self.store.next_task_id()?)
    }

    /// Records that a workspace of `task` is gone.
    pub fn record_removal(&self, by: &Name, task: TaskId, workspace: &str) -> Result<()> {
        // An event of a task that is forgotten would never be deleted.
        let task = (!self.task_is_forgotten(task)?).then_some(task);
        self.append(by, task, None, None, What::WorkspaceRemoved { workspace: workspace.to_owned() })
    }

    fn purge_tasks(&self, purge: &Purge, after: TaskId, purged: &mut Purged) -> Result<Progress> {
        let tasks = self.tasks(&TaskQuery::Page { after, limit: BATCH })?;
        let receivers: Vec<Cursor> = self.records(RecordQuery::All)?;
        for task in tasks.iter().filter(|task| task.finished_at.is_some_and(|at| at <= purge.before)) {
            if purge.spared.contains(&task.id)
                || self.unfinished_dependent(task.id)?.is_some()
                || self.schedule_after(task.id)?.is_some()
                || self.has_alerts_to_send(task.id, &receivers)?
            {
                purged.spared += 1;
                continue;
            }
            let runs = self.runs_of(task.id)?;
            purged.runs.extend(runs.iter().map(|run| run.id));
            purged.tasks.push(task.id);
        }
        if !purge.dry_run && !purged.tasks.is_empty() {
            // First, so that the newest event is never among those that go.
            self.tell_fleet(&purge.by, None, What::Forgotten { tasks: purged.tasks.clone() })?;
            purged.tasks.iter().try_for_each(|&task| self.forget(task))?;
            for agent in self.agents()? {
                if agent.last_run.is_some_and(|run| purged.runs.contains(&run)) {
                    self.put(&Agent { last_run: None, ..agent })?;
                }
            }
        }
        // Ids follow the order of publication, so the recent history is never read.
        let old = |task: &Task| task.spec.created_at <= purge.before;
        Ok(match tasks.last().filter(|_| tasks.iter().any(old)) {
            Some(last) => Progress::Tasks(last.id),
            None => Progress::Messages(String::new()),
        })
    }

    fn has_alerts_to_send(&self, task: TaskId, receivers: &[Cursor]) -> Result<bool> {
        let mut query = EventQuery { after: 0, task: Some(task), limit: BATCH };
        let mut more = !receivers.is_empty();
        while more {
            let events = self.events(&query)?;
            if events.iter().any(|event| receivers.iter().any(|receiver| receiver.awaits(event))) {
                return Ok(true);
            }
            (query.after, more) = (events.last().map_or(0, |last| last.seq), events.len() == BATCH);
        }
        Ok(false)
    }

    fn forget(&self, task: TaskId) -> Result<()> {
        self.comments(task)?.iter().try_for_each(|comment| self.remove(comment))?;
        self.questions(task)?.iter().try_for_each(|question| self.remove(question))?;
        self.effects(task)?.iter().try_for_each(|effect| self.remove(effect))?;
        if self.here.is_some() {
            for run in self.runs_of(task)? {
                self.drop_log_end(run.id)?;
                self.drop_parcels_of(&run)?;
            }
        }
        self.store.delete(Deletion::Task(task))
    }

    fn purge_messages(&self, purge: &Purge, after: &str, purged: &mut Purged) -> Result<Progress> {
        let messages = self.records::<Message>(RecordQuery::Page { after, limit: BATCH })?;
        let old = |message: &&Message| message.sent_at <= purge.before;
        for message in messages.iter().filter(old) {
            if !self.is_in_an_inbox(message)? {
                purged.messages += 1;
                if !purge.dry_run {
                    self.remove(message)?;
                }
            }
        }
        Ok(match messages.last().filter(|_| messages.iter().any(|message| old(&message))) {
            Some(last) => Progress::Messages(last.key()),
            None if purge.dry_run => Progress::Events(0),
            None => Progress::Keys(String::new()),
        })
    }

    fn is_in_an_inbox(&self, message: &Message) -> Result<bool> {
        for reader in message.to.iter().chain([&message.from]) {
            if self.record::<Unread>(&Unread::key_of(message.id, reader))?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A key lasts as long as anything that its answer names, so a repeat never doubles what still exists.
    fn purge_keys(&self, purge: &Purge, after: &str) -> Result<Progress> {
        let keys = self.records::<Key>(RecordQuery::Page { after, limit: BATCH })?;
        for key in keys.iter().filter(|key| key.at <= purge.before) {
            if !self.still_has(&key.answer)? {
                self.remove(key)?;
            }
        }
        Ok(keys.last().map_or(Progress::Events(0), |last| Progress::Keys(last.key())))
    }

    fn still_has(&self, answer: &Answer) -> Result<bool> {
        Ok(match answer {
            Answer::Task(_) | Answer::Tasks(_) => {
                for &id in answer.tasks().iter().rev() {
                    if self.find_task(id)?.is_some() {
                        return Ok(true);
                    }
                }
                false
            }
            Answer::Run(id) => self.find_run(*id)?.is_some(),
            Answer::Comment(id) => self.record::<Comment>(&id_key(id.0))?.is_some(),
            Answer::Question(id) => self.record::<Question>(&id_key(id.0))?.is_some(),
            Answer::Message(id) => self.record::<Message>(&id_key(id.0))?.is_some(),
            Answer::Agent(_) | Answer::Effect(_) | Answer::Fleet | Answer::Nothing => false,
        })
    }

    /// A task's events go with it. The newest of all stays, since the next number follows from it.
    fn purge_events(&self, purge: &Purge, after: u64, purged: &mut Purged) -> Result<Progress> {
        let (events, newest) =
            (self.events(&EventQuery { after, task: None, limit: BATCH })?, self.last_seq()?);
        let receivers: Vec<Cursor> = self.records(RecordQuery::All)?;
        for event in events.iter().filter(|event| !receivers.iter().any(|receiver| receiver.awaits(event))) {
            if event.task.is_none() && event.at < purge.before && event.seq != newest {
                purged.events += 1;
                if !purge.dry_run {
                    self.store.delete(Deletion::Event(event.seq))?;
                }
            }
        }
        let last = events.last().filter(|_| events.iter().any(|event| event.at < purge.before));
        Ok(last.map_or(Progress::Finished, |last| Progress::Events(last.seq)))
    }
}
