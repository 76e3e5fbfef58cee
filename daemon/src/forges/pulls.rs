//! Following a profile's pull requests: which to look at, and what each one's state means for its task.

use std::collections::BTreeMap;
use std::time::Instant;

use board::rules::forges::pulls;
use board::rules::landing::queues::{self, Entry};
use board::{PullRequest, PullWait, Task, TaskId, Time, WaitsOn, text};
use forge::{Pull, State, Subject};

use super::context::{Context, Halt, Step, essential};
use super::retries::Retries;
use super::{judge, proposal, wording};

/// A check or a move of the target does not show in the list of pull requests. So each poll also looks at this many of
/// those that wait for the forge, and this many of the rest, each in its turn.
const BUSY_PER_POLL: usize = 40;
const QUIET_PER_POLL: usize = 10;

/// What was found at the last look at a pull request.
struct Look {
    at: Instant,
    listed_as: Option<(String, Time)>,
    memory: judge::Memory,
    retries: Retries,
}

#[derive(Default)]
pub struct Pulls {
    looks: BTreeMap<TaskId, Look>,
}

impl Pulls {
    pub fn poll(&mut self, context: &Context<'_>) -> Step {
        let mut records = context.read(|tx| {
            let records = pulls::of_profile(tx, &context.profile.name)?.into_iter();
            records.map(|record| Ok((tx.task(record.task)?, record))).collect::<board::Result<Vec<_>>>()
        })?;
        self.looks.retain(|task, _| records.binary_search_by_key(task, |(task, _)| task.id).is_ok());
        let has_any = records.iter().any(|(_, record)| record.number.is_some());
        let open = if has_any { essential(context.forge.open_pulls())? } else { Vec::new() };
        let open: BTreeMap<_, _> =
            open.into_iter().map(|pull| (pull.number, (pull.head.sha, pull.updated_at))).collect();
        records.sort_by_key(|(task, _)| self.looks.get(&task.id).map(|look| look.at));
        let (mut busy, mut quiet) = (0..BUSY_PER_POLL, 0..QUIET_PER_POLL);
        for (task, record) in records {
            let listed_as = record.number.and_then(|number| open.get(&number)).cloned();
            let has_changed = self.looks.get(&task.id).is_none_or(|look| look.listed_as != listed_as);
            let is_busy = task.is_with_its_forge()
                && record.wait.as_ref().is_none_or(|wait| wait.on != WaitsOn::People);
            let is_due = self.looks.get(&task.id).is_none_or(|look| look.retries.is_due());
            let mut has_its_turn =
                || task.is_decided() || if is_busy { busy.next() } else { quiet.next() }.is_some();
            if has_changed || (is_due && has_its_turn()) {
                context.go_on()?;
                self.look(context, task.id)?;
                self.looks.entry(task.id).and_modify(|look| look.listed_as = listed_as);
            }
        }
        Ok(())
    }

    /// The board has news of `task`.
    pub fn follow(&mut self, context: &Context<'_>, task: TaskId) -> Step {
        let has_work = |task: Task| task.is_decided() || task.is_with_its_forge();
        let is_due = context
            .read(|tx| Ok(tx.pull_request(task)?.is_some() && tx.find_task(task)?.is_some_and(has_work)))?;
        if is_due { self.look(context, task).map(drop) } else { Ok(()) }
    }

    /// Does whatever is next for the pull request of `task`. Returns whether it could be read, if there is one.
    pub fn look(&mut self, context: &Context<'_>, task: TaskId) -> Step<bool> {
        let look = self.looks.entry(task).or_insert(Look {
            at: Instant::now(),
            listed_as: None,
            memory: Default::default(),
            retries: Default::default(),
        });
        look.at = Instant::now();
        let mut was_read = false;
        let wait = match advance(context, task, look, &mut was_read) {
            Err(Halt::Item(why)) => {
                look.retries.note_failure(context);
                Some(PullWait { on: WaitsOn::Repair, detail: why })
            }
            wait => wait.inspect(|_| look.retries = Retries::default())?,
        };
        let wait = wait
            .map(|wait| PullWait { detail: text::clip(&context.mask(&wait.detail), 4000).into(), ..wait });
        let stored = context.read(|tx| tx.pull_request(task))?;
        if let Some(wait) =
            wait.filter(|wait| stored.is_some_and(|stored| stored.wait.as_ref() != Some(wait)))
        {
            context.log.say(&format!("task {task}: {}", text::line(&wait.sentence(None), 2000)));
            context.write(|tx| pulls::waits(tx, task, &wait))?;
        }
        Ok(was_read)
    }
}

/// Returns what the pull request then waits for, if that is known.
fn advance(
    context: &Context<'_>,
    id: TaskId,
    look: &mut Look,
    was_read: &mut bool,
) -> Step<Option<PullWait>> {
    let (record, task, entry) =
        context.read(|tx| Ok((tx.pull_request(id)?, tx.find_task(id)?, queues::entry(tx, id)?)))?;
    let Some((mut record, task)) = record.zip(task) else {
        *was_read = true;
        return Ok(None);
    };
    let is_here = record.repository.as_ref().is_none_or(|its| its == context.repository);
    if record.profile != context.profile.name {
        // The task was reassigned. If it is merged, the other profile's watcher is about to say so.
        let pull = record.number.filter(|_| is_here).map(|number| context.forge.pull(number)).transpose();
        *was_read = pull
            .or_else(|error| if error.is_missing() { Ok(None) } else { Err(error) })?
            .is_none_or(|pull| pull.merged_at.is_none());
        return Ok(None);
    }
    if !is_here && !task.is_decided() {
        *was_read = true;
        return Err(
            format!("it is in another repository than the one that `{}` has now", record.profile).into()
        );
    }
    let mut pull = if is_here { proposal::find(context, &mut record)? } else { None };
    let goes_on =
        pull.as_ref().map_or(Ok(true), |pull| follow_its_state(context, &task, &mut record, pull))?;
    *was_read = true;
    if !goes_on {
        return Ok(None);
    }
    if task.is_decided() {
        return withdraw(context, &task, &mut record, pull.as_ref()).map(|()| None);
    }
    let Some(entry) = entry.filter(|entry| entry.task.is_with_its_forge()) else { return Ok(None) };
    if !context.read(|tx| pulls::may_go_on(tx, &entry))? {
        return Ok(None);
    }
    if pull.as_ref().is_none_or(|pull| pull.state == State::Closed) || !is_proposed(&record, &entry) {
        pull = proposal::propose(context, &entry, &mut record, pull)?;
    }
    pull.map_or(Ok(None), |pull| judge::judge(context, &entry, &record, &pull, &mut look.memory))
}

fn is_proposed(record: &PullRequest, Entry { landing, .. }: &Entry) -> bool {
    record
        .proposed
        .as_ref()
        .is_some_and(|(result, commit)| *result == landing.result && *commit == landing.commit)
}

/// Records a merge, a closing or a reopening. Returns whether there is more to do.
fn follow_its_state(context: &Context<'_>, task: &Task, record: &mut PullRequest, pull: &Pull) -> Step<bool> {
    let merged = |commit: &str| {
        context.log.say(&format!("task {} is merged: {}", task.id, pull.html_url));
        context.write(|tx| pulls::merged(tx, task.id, &pull.base.name, commit)).map(|()| false)
    };
    if pull.merged_at.is_some() {
        return merged(
            pull.merge_commit_sha.as_deref().filter(|sha| !sha.is_empty()).unwrap_or(&pull.head.sha),
        );
    }
    if pull.state == State::Open && record.is_closed {
        record.is_closed = false;
        context.write(|tx| pulls::reopened(tx, task.id))?;
    }
    if record.is_closed && !task.is_decided() && task.is_with_its_forge() {
        return Ok(true);
    }
    // Somebody may have merged it with git, which the forge need not notice.
    if let Some((tip, (_, commit))) = context.find_target_of(record)?.zip(record.proposed.as_ref())
        && task.landed.is_none()
        && context.branch(record).is_merged(&pull.head.sha, commit, &tip)?
    {
        if pull.state == State::Open {
            context.forge.set_open(Subject::Pull(pull.number), false)?;
        }
        return merged(&tip);
    }
    if pull.state == State::Closed && !record.is_closed && !task.is_decided() {
        context.log.say(&format!("task {} is blocked, since {} was closed", task.id, pull.html_url));
        return context.write(|tx| pulls::closed(tx, task.id)).map(|()| false);
    }
    Ok(true)
}

/// Closes the pull request of a task that has ended without it.
fn withdraw(context: &Context<'_>, task: &Task, record: &mut PullRequest, pull: Option<&Pull>) -> Step {
    if let Some(pull) = pull.filter(|pull| pull.state == State::Open) {
        context.post_once(pull.number, &task.spec.idempotency_key, "withdrawn", &wording::withdrawn(task))?;
        context.forge.set_open(Subject::Pull(pull.number), false)?;
        context.log.say(&format!("task {} has ended, so {} is closed", task.id, pull.html_url));
        // It may have been merged since it was read.
        follow_its_state(context, task, record, &context.forge.pull(pull.number)?)?;
    }
    context.write(|tx| pulls::withdrawn(tx, task.id))
}
