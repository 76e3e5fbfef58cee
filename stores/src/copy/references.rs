//! Making sure, in one pass and little memory, that an export has every row that another refers to.

use std::collections::BTreeMap;

use board::store::{ReadStore, RecordQuery, RunQuery, Shelf};
use board::{Code, MessageId, Result, RunId, Task, TaskId, TaskState, limits, text};

use super::piece::Piece;
use crate::stream;

/// JSON tools keep no larger number exactly.
pub(super) const HIGHEST_ID: u64 = 1 << 53;
/// How many rows may be referred to before they have come.
const MOST_AWAITED: usize = 1_000_000;

/// A row, by its kind and its number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Id(&'static str, u64);

impl Id {
    pub fn task(id: TaskId) -> Self {
        Self("task", id.0)
    }

    pub fn run(id: RunId) -> Self {
        Self("run", id.0)
    }

    pub fn message(id: MessageId) -> Self {
        Self("message", id.0)
    }

    /// The word of a bitmap that has its bit, and that bit.
    fn bit(self) -> (Self, u64) {
        (Self(self.0, self.1 / 64), 1 << (self.1 % 64))
    }
}

pub(super) fn check_range(id: u64) -> Result<()> {
    if (1..=HIGHEST_ID).contains(&id) { Ok(()) } else { wrong(format!("{id} is out of range for an id")) }
}

fn wrong<T>(why: String) -> Result<T> {
    Code::InvalidInput.fail(why)
}

#[derive(Default)]
pub(super) struct References {
    seen: BTreeMap<Id, u64>,
    /// Each with the first line that wants it.
    awaited: BTreeMap<Id, u64>,
    /// Of the records that a counter numbers, each with its line.
    highest: BTreeMap<&'static str, (u64, u64)>,
    last_seq: u64,
    /// Some task comes after one with a higher id, without which there can be no cycle.
    links_forward: bool,
}

impl References {
    /// Takes note of `piece`, which is not yet in `store`. A record brings its own `needs`.
    pub fn note(
        &mut self,
        store: &dyn ReadStore,
        line: u64,
        piece: &Piece,
        mut needs: Vec<Id>,
    ) -> Result<()> {
        match piece {
            Piece::Task { task, after, .. } => {
                check_task(task, after)?;
                self.links_forward |= after.last() > Some(&task.id);
                self.found(Id::task(task.id))?;
                needs.extend(after.iter().copied().map(Id::task));
                let claims = task.claims.iter().map(|(run, _)| run);
                needs.extend(task.open.iter().chain(&task.results).chain(claims).copied().map(Id::run));
                let review = &task.review;
                let results = review
                    .owed
                    .iter()
                    .map(|owed| owed.result)
                    .chain(review.returned.iter().map(|returned| returned.result));
                let others = review
                    .run
                    .into_iter()
                    .chain(task.locks_kept_by)
                    .chain(task.landing.as_ref().map(|landing| landing.result));
                needs.extend(results.chain(others).map(Id::run));
            }
            Piece::Run(run) => {
                self.found(Id::run(run.id))?;
                needs.push(Id::task(run.task));
            }
            Piece::Artifact { run, artifact, content } => {
                if !artifact.holds(content) {
                    return wrong("the artifact's content is not what its path was named for".into());
                }
                needs.push(Id::run(*run));
            }
            Piece::Event(event) => {
                check_range(event.seq)?;
                if event.seq <= self.last_seq {
                    return wrong(format!("event {} comes after event {}", event.seq, self.last_seq));
                }
                self.last_seq = event.seq;
                needs.extend(event.task.map(Id::task).into_iter().chain(event.run.map(Id::run)));
            }
            Piece::Record(record) => {
                let kind: &str = record.shelf.into();
                if [Shelf::Comment, Shelf::Question, Shelf::Message].contains(&record.shelf) {
                    let id = record.key.parse().unwrap_or(0);
                    self.found(Id(kind, id))?;
                    let highest = self.highest.entry(kind).or_default();
                    *highest = (id, line).max(*highest);
                } else if !store.documents(record.shelf, RecordQuery::Key(&record.key))?.is_empty() {
                    return wrong(format!("an earlier line has the same `{kind}`"));
                }
            }
        }
        for id in needs {
            let (word, bit) = id.bit();
            if self.seen.get(&word).is_none_or(|bits| bits & bit == 0) {
                self.awaited.entry(id).or_insert(line);
            }
        }
        if self.awaited.len() > MOST_AWAITED {
            return wrong(format!("the lines so far refer to over {MOST_AWAITED} rows that have not come"));
        }
        Ok(())
    }

    fn found(&mut self, id: Id) -> Result<()> {
        check_range(id.1)?;
        let (word, bit) = id.bit();
        let bits = self.seen.entry(word).or_default();
        if *bits & bit != 0 {
            return wrong(format!("{} {} is on an earlier line too", id.0, id.1));
        }
        *bits |= bit;
        self.awaited.remove(&id);
        Ok(())
    }

    /// Every piece is in `store`.
    pub fn finish(self, store: &dyn ReadStore) -> Result<()> {
        if let Some((Id(kind, id), line)) = self.awaited.iter().min_by_key(|(_, line)| **line) {
            return wrong(format!("line {line}: it refers to {kind} {id}, which is not in the export"));
        }
        for (kind, (id, line)) in self.highest {
            if store.counter(kind)? < id {
                return wrong(format!("line {line}: {kind} {id} is past the `counter` of its kind"));
            }
        }
        check_progress(store)?;
        if self.links_forward { refuse_cycles(store) } else { Ok(()) }
    }
}

fn check_task(task: &Task, after: &[TaskId]) -> Result<()> {
    let spec = &task.spec;
    let lacks = [("title", spec.title.is_empty()), ("runs", spec.runs == 0)];
    if let Some((field, _)) = lacks.iter().find(|(_, lacking)| *lacking) {
        return wrong(format!("missing field `{field}`"));
    }
    limits::TITLE.check(spec.title.len())?;
    spec.env.keys().try_for_each(|name| text::check_variable(name))?;
    if spec.command.as_ref().is_some_and(|argv| argv.first().is_none_or(String::is_empty)) {
        return wrong("`command` is empty".into());
    }
    if after.contains(&task.id) || !after.is_sorted_by(|a, b| a < b) {
        return wrong("`after` must hold other tasks' ids, each once, lowest first".into());
    }
    match task.due_state() {
        due if due == task.state => Ok(()),
        due => wrong(format!(
            "task {} is said to be {}, but its other fields make it {due}",
            task.id, task.state
        )),
    }
}

/// The counts and lists by which a task moves on must be true, or it would wait for ever, or start too soon.
fn check_progress(store: &dyn ReadStore) -> Result<()> {
    let mut open: BTreeMap<_, _> =
        store.runs(&RunQuery::Open)?.iter().map(|run| (run.id, run.task)).collect();
    stream::each_task(store, &mut |task| {
        if task.state.is_final() {
            return Ok(());
        }
        if let Some(run) = task.open.iter().find(|run| open.remove(run) != Some(task.id)) {
            return wrong(format!(
                "task {} has run {run} in `open`, which is not an open run of it",
                task.id
            ));
        }
        let unmet =
            store.prerequisites(task.id)?.iter().filter(|(_, state)| *state != TaskState::Done).count();
        if task.verdict.is_none() && unmet != task.unmet as usize {
            return wrong(format!(
                "task {} has {} as `unmet`, and `after` makes it {unmet}",
                task.id, task.unmet
            ));
        }
        Ok(())
    })?;
    open.first_key_value().map_or(Ok(()), |(run, task)| {
        wrong(format!("run {run} is not over, and task {task} does not have it in `open`"))
    })
}

/// Lets the unfinished tasks go in turn, as their prerequisites would. Those that are left wait for each other.
fn refuse_cycles(store: &dyn ReadStore) -> Result<()> {
    let mut waiting = BTreeMap::new();
    for &state in TaskState::ALL.iter().filter(|state| !state.is_final()) {
        for id in store.ids_in(state)? {
            waiting
                .insert(id, store.prerequisites(id)?.iter().filter(|(_, state)| !state.is_final()).count());
        }
    }
    let mut free: Vec<TaskId> = waiting.iter().filter(|(_, left)| **left == 0).map(|(id, _)| *id).collect();
    while let Some(id) = free.pop() {
        waiting.remove(&id);
        for (dependent, _) in store.dependents(id)? {
            if let Some(left) = waiting.get_mut(&dependent) {
                *left -= 1;
                free.extend((*left == 0).then_some(dependent));
            }
        }
    }
    if waiting.is_empty() {
        return Ok(());
    }
    let ids: Vec<TaskId> = waiting.into_keys().collect();
    wrong(format!("`after` goes round in a cycle, so task {} could never start", text::list(&ids, 10)))
}
