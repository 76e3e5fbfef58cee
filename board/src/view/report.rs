//! The morning report: what has happened since a time, and what waits for the operator now.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::inbox::{self, ItemKind};
use super::{recent, services, stats};
use crate::rules::opened;
use crate::rules::tasks::failures;
use crate::schedule::SkipReason;
use crate::store::EventQuery;
use crate::{Conclusion, EventData, Name, Remedy, Result, Spend, Task, TaskId, TaskState, Time, Tx, text};

const BATCH: usize = 1000;
/// The most tasks that one list has. It has the newest.
const MOST_LISTED: usize = 1000;

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Report {
    pub since: Time,
    pub until: Time,
    pub landed: Finished,
    /// Those that are done, and did not land.
    pub finished: Finished,
    pub cancelled: usize,
    /// Those that failed in this time, and are still blocked by it. The largest group is first.
    pub failed: Vec<FailedGroup>,
    pub needs_you: Vec<Need>,
    pub skipped: Vec<SkippedSlots>,
    /// Of the runs that started in this time.
    pub cost: Vec<ProfileCost>,
    /// How many tasks are still on their way, by state.
    pub unfinished: BTreeMap<TaskState, u64>,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Finished {
    pub count: usize,
    /// Up to 1,000, newest first.
    pub tasks: Vec<FinishedTask>,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct FinishedTask {
    pub id: TaskId,
    pub title: String,
    pub target: Option<String>,
    pub commit: Option<String>,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct FailedGroup {
    pub cause: String,
    pub tasks: Vec<TaskId>,
    /// The title of the first, and what it said.
    pub example: String,
    pub command: String,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Need {
    pub task: Option<TaskId>,
    pub text: String,
    pub command: String,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct SkippedSlots {
    pub schedule: Name,
    pub reason: SkipReason,
    pub count: u64,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct ProfileCost {
    pub profile: Name,
    pub runs: u64,
    #[serde(flatten)]
    pub spent: Spend,
}

/// What the events of a stretch of time tell of.
#[derive(Default)]
struct Happened {
    landed: BTreeSet<TaskId>,
    done: BTreeSet<TaskId>,
    blocked: BTreeSet<TaskId>,
    cancelled: usize,
    /// Those that the end of their run cancelled.
    cut_short: Vec<TaskId>,
    skipped: Vec<SkippedSlots>,
}

pub fn report(tx: &Tx, since: Time) -> Result<Report> {
    let Happened { landed, done, blocked, cancelled, cut_short, skipped } = Happened::since(tx, since)?;
    let (mut recent, mut earlier) = (BTreeMap::<String, Failures>::new(), Failures::default());
    for id in tx.ids_in(TaskState::Blocked)? {
        let task = tx.task(id)?;
        match failures::cause(tx, &task)? {
            Some(cause) if blocked.contains(&id) => recent.entry(cause).or_default().add(tx, &task)?,
            Some(_) => earlier.add(tx, &task)?,
            None => {}
        }
    }
    let mut failed: Vec<FailedGroup> =
        recent.into_iter().map(|(cause, tasks)| tasks.group(tx, cause)).collect::<Result<_>>()?;
    let given_up = opened_and_given_up(tx, &cut_short)?;
    let cancelled = cancelled - given_up.iter().map(|group| group.tasks.len()).sum::<usize>();
    failed.extend(given_up);
    failed.sort_by_key(|group| std::cmp::Reverse(group.tasks.len()));
    let told: BTreeSet<TaskId> =
        failed.iter().flat_map(|group| &group.tasks).chain(&earlier.tasks).copied().collect();
    let mut needs_you = needs(tx, &told)?;
    if !earlier.tasks.is_empty() {
        let text = format!("{} failed before this time", text::count(earlier.tasks.len(), "task"));
        needs_you.push(Need { task: None, text, command: failures::retry_command(tx, &earlier.tasks)? });
    }
    let rows = stats::collect(tx, &stats::Query { since, profile: None, by: None })?.rows.into_iter();
    let cost =
        rows.map(|row| ProfileCost { profile: row.profile, runs: row.tally.runs, spent: row.tally.spent });
    Ok(Report {
        since,
        until: tx.now,
        finished: Finished::of(tx, &(&done - &landed))?,
        landed: Finished::of(tx, &landed)?,
        cancelled,
        failed,
        needs_you,
        skipped,
        cost: cost.collect(),
        unfinished: unfinished(tx)?,
    })
}

/// An opened task that fails or is blocked is cancelled, and would otherwise be only a number.
fn opened_and_given_up(tx: &Tx, tasks: &[TaskId]) -> Result<Vec<FailedGroup>> {
    let mut groups = BTreeMap::new();
    for &id in tasks {
        let Some(task) = opened::describe(tx, id)? else { continue };
        let Some((ending @ (Conclusion::Failed | Conclusion::Blocked), _)) = task.ended else { continue };
        let cause = format!("{ending}, opened by {}", task.agent);
        let example = format!(
            "{}: {}",
            text::clip(&task.objective, 40),
            text::excerpt(&task.result.unwrap_or_default())
        );
        let first = FailedGroup {
            cause: cause.clone(),
            tasks: Vec::new(),
            example,
            command: Remedy::Why { task: Some(id.0) }.to_string(),
        };
        groups.entry(cause).or_insert(first).tasks.push(id);
    }
    Ok(groups.into_values().collect())
}

fn unfinished(tx: &Tx) -> Result<BTreeMap<TaskState, u64>> {
    let mut states = tx.census()?.states;
    for service in services::all(tx)? {
        states.entry(service.state).and_modify(|tasks| *tasks = tasks.saturating_sub(1));
    }
    states.retain(|state, tasks| *tasks > 0 && !state.is_final() && *state != TaskState::Blocked);
    Ok(states)
}

/// All that waits for the operator, but for the failed tasks that the report has `told` of.
fn needs(tx: &Tx, told: &BTreeSet<TaskId>) -> Result<Vec<Need>> {
    let mut needs = Vec::new();
    for state in tx.profile_states()?.into_values() {
        let reason =
            state.missing_secret_on(tx.here).or(state.hold.as_ref().map(|hold| hold.reason.as_str()));
        needs.extend(reason.map(|reason| Need {
            task: None,
            text: format!("profile `{}` is held: {reason}", state.name),
            command: Remedy::Resume { profile: Some(state.name.to_string()) }.to_string(),
        }));
    }
    if tx.fleet_paused()? {
        needs.push(Need {
            task: None,
            text: "the fleet is paused".into(),
            command: Remedy::Resume { profile: None }.to_string(),
        });
    }
    for service in services::all(tx)?.into_iter().filter(|service| service.crash_loop) {
        needs.push(Need {
            task: Some(service.task),
            text: format!(
                "service {} keeps exiting: {}: {}",
                service.task,
                service.title,
                service.last_exit.unwrap_or_default()
            ),
            command: Remedy::ReadLog { task: service.task.0, follow: false }.to_string(),
        });
    }
    for item in inbox::items(tx, &Name::operator())? {
        let text = match (item.kind, item.task) {
            (ItemKind::Blocked, Some(task)) if told.contains(&task) => continue,
            (ItemKind::LeftOut, _) => item.text,
            (ItemKind::PullRequest, _) => format!("task {}: {}", item.id, item.text),
            (kind, _) => format!("{kind} {}: {}", item.id, item.text),
        };
        needs.push(Need { task: item.task, text, command: item.command });
    }
    Ok(needs)
}

impl Happened {
    fn since(tx: &Tx, since: Time) -> Result<Self> {
        let (mut happened, mut after) = (Self::default(), recent::last_event_before(tx, since)?);
        loop {
            let events = tx.events(&EventQuery { after, task: None, limit: BATCH })?;
            let Some(last) = events.last() else { return Ok(happened) };
            after = last.seq;
            for event in events.into_iter().filter(|event| event.at >= since) {
                match event.data {
                    EventData::Landed { .. } => happened.landed.extend(event.task),
                    EventData::Done { .. } => happened.done.extend(event.task),
                    EventData::Blocked { .. } => happened.blocked.extend(event.task),
                    EventData::Cancelled { reason } => {
                        happened.cancelled += 1;
                        happened.cut_short.extend(reason.and(event.task));
                    }
                    EventData::SlotSkipped { schedule, skip, .. } => {
                        happened.skip(schedule, skip.reason, skip.slots.count)
                    }
                    _ => {}
                }
            }
        }
    }

    fn skip(&mut self, schedule: Name, reason: SkipReason, count: u64) {
        match self.skipped.iter_mut().find(|known| known.schedule == schedule && known.reason == reason) {
            Some(known) => known.count += count,
            None => self.skipped.push(SkippedSlots { schedule, reason, count }),
        }
    }
}

impl Finished {
    fn of(tx: &Tx, ids: &BTreeSet<TaskId>) -> Result<Self> {
        let mut tasks = Vec::new();
        for &id in ids.iter().rev().take(MOST_LISTED) {
            let Task { spec, landed, .. } = tx.task(id)?;
            let (target, commit) = landed.map(|landed| (landed.target.branch, landed.commit)).unzip();
            tasks.push(FinishedTask { id, title: spec.title, target, commit });
        }
        Ok(Self { count: ids.len(), tasks })
    }
}

#[derive(Default)]
struct Failures {
    tasks: Vec<TaskId>,
    example: Option<String>,
}

impl Failures {
    fn add(&mut self, tx: &Tx, task: &Task) -> Result<()> {
        self.tasks.push(task.id);

        if self.example.is_none() {
            self.example =
                Some(format!("{}: {}", text::clip(&task.spec.title, 40), failures::last_words(tx, task)?));
        }
        Ok(())
    }

    fn group(self, tx: &Tx, cause: String) -> Result<FailedGroup> {
        let command = failures::retry_command(tx, &self.tasks)?;
        Ok(FailedGroup { cause, tasks: self.tasks, example: self.example.unwrap_or_default(), command })
    }
}
