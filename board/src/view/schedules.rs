//! A schedule as programs and people read it.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::rules::schedules::{orders, slots};
use crate::schedule::{
    Cadence, CatchUp, FiredSlot, NOTEWORTHY, Overlap, Schedule, Skip, UnreadableSchedule, unreadable,
};
use crate::store::{RecordQuery, Shelf, decode};
use crate::{Draft, Name, Result, Span, TaskId, TaskState, Time, Tx};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, strum::Display, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ScheduleState {
    Active,
    Paused,
    #[default]
    Failing,
}

/// A schedule, as `schedule list` gives it. Of one that cannot be read, only the name and the error are known.
#[derive(Debug, Clone, Default, Serialize, schemars::JsonSchema)]
#[schemars(rename = "Schedule")]
pub struct ScheduleView {
    pub name: String,
    pub state: ScheduleState,
    pub title: Option<String>,
    /// How many each slot publishes.
    pub tasks: Option<usize>,
    pub cron: Option<String>,
    pub tz: Option<String>,
    pub every: Option<Span>,
    pub overlap: Option<Overlap>,
    pub catch_up: Option<CatchUp>,
    pub next_at: Option<Time>,
    pub last: Option<LastSlot>,
    /// The last slot and a few before it, newest first.
    pub recent: Vec<LastSlot>,
    /// The slots that wait for their turn.
    pub queued: Vec<Time>,
    pub skipped: u64,
    pub last_skip: Option<Skip>,
    pub error: Option<String>,
    pub created_at: Option<Time>,
}

/// A schedule with all that it will run, as `schedule show` gives it.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct ScheduleDetail {
    #[serde(flatten)]
    pub schedule: ScheduleView,
    /// Where its commands run, unless a task has a `dir`, and with which `PATH`.
    pub dir: Option<String>,
    pub path: Option<String>,
    /// On a shared board, the host of its commands.
    pub host: Option<String>,
    /// The tasks of each slot, with the fields of a file of tasks.
    #[schemars(with = "Vec<serde_json::Value>")]
    pub plan: Vec<Draft>,
}

pub fn schedule_detail(tx: &Tx, name: &Name) -> Result<ScheduleDetail> {
    let (schedule, plan) = (schedule_view(tx, name)?, slots::stored_plan(tx, name)?);
    let whole = |draft: Draft| match draft.like.and_then(|model| plan.models.get(&model.0)).cloned() {
        Some((spec, body)) => Draft { like: None, ..draft.or(&Draft::of(spec, body)) },
        None => draft,
    };
    Ok(ScheduleDetail {
        schedule,
        dir: plan.origin.as_ref().map(|origin| origin.dir.clone()),
        path: plan.origin.as_ref().and_then(|origin| origin.path.clone()),
        host: tx.host(plan.host)?.map(|host| host.name),
        plan: plan.drafts.iter().cloned().map(whole).collect(),
    })
}

/// A slot that was published.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[schemars(rename = "Slot")]
pub struct LastSlot {
    pub at: Time,
    /// Those that are still on the board.
    pub tasks: Vec<TaskId>,
    /// The state among its tasks that matters most, or `None` once they have all been deleted.
    pub outcome: Option<TaskState>,
    /// The first task in that state.
    pub outcome_of: Option<TaskId>,
}

/// A lower rank speaks for a whole graph.
fn rank(state: TaskState) -> u8 {
    match state {
        TaskState::Blocked => 0,
        TaskState::Running => 1,
        TaskState::Ready => 2,
        TaskState::Review | TaskState::Landing => 3,
        TaskState::Waiting => 4,
        TaskState::Cancelled => 5,
        TaskState::Done => 6,
    }
}

/// Every schedule, by name.
pub fn schedules(tx: &Tx) -> Result<Vec<ScheduleView>> {
    schedule_views(tx, RecordQuery::All)
}

/// Those that are paused or failing, have slots waiting, or skipped one lately.
pub fn noteworthy_schedules(tx: &Tx) -> Result<Vec<ScheduleView>> {
    schedule_views(tx, RecordQuery::Group(NOTEWORTHY))
}

pub fn schedule_view(tx: &Tx, name: &Name) -> Result<ScheduleView> {
    view_of_schedule(tx, &orders::stored_schedule(tx, name)?)
}

fn schedule_views(tx: &Tx, query: RecordQuery<'_>) -> Result<Vec<ScheduleView>> {
    tx.documents(Shelf::Schedule, query)?.iter().map(|doc| view_of_schedule(tx, doc)).collect()
}

fn view_of_schedule(tx: &Tx, doc: &str) -> Result<ScheduleView> {
    let Ok(schedule) = decode::<Schedule>(doc) else {
        let name = decode::<UnreadableSchedule>(doc).map_or("?".into(), |wreck| wreck.name.to_string());
        return Ok(ScheduleView { error: Some(unreadable(&name).text), name, ..ScheduleView::default() });
    };
    let (cron, tz, every) = match schedule.cadence.clone() {
        Cadence::Cron { expression, zone } => (Some(expression), Some(zone), None),
        Cadence::Every(interval) => (None, None, Some(interval)),
    };
    let fired = schedule.last.iter().chain(&schedule.earlier);
    let recent: Vec<LastSlot> = fired.map(|fired| fired_slot(tx, &schedule, fired)).collect::<Result<_>>()?;
    Ok(ScheduleView {
        name: schedule.name.to_string(),
        state: match (schedule.paused, &schedule.error) {
            (true, _) => ScheduleState::Paused,
            (false, Some(_)) => ScheduleState::Failing,
            (false, None) => ScheduleState::Active,
        },
        last: recent.first().cloned(),
        recent,
        title: Some(schedule.title),
        tasks: Some(schedule.tasks),
        cron,
        tz,
        every,
        overlap: Some(schedule.overlap),
        catch_up: Some(schedule.catch_up),
        next_at: schedule.next_at.filter(|_| !schedule.paused),
        queued: schedule.waiting,
        skipped: schedule.skipped,
        last_skip: schedule.recent_skip.map(|(skip, _)| skip),
        error: schedule.error,
        created_at: Some(schedule.created_at),
    })
}

fn fired_slot(tx: &Tx, schedule: &Schedule, fired: &FiredSlot) -> Result<LastSlot> {
    let mut states = BTreeMap::new();
    for id in (fired.first_task.0..).take(fired.tasks.unwrap_or(schedule.tasks)).map(TaskId) {
        states.extend(tx.find_task(id)?.map(|task| (id, task.state)));
    }
    let (outcome_of, outcome) = states.clone().into_iter().min_by_key(|&(_, state)| rank(state)).unzip();
    Ok(LastSlot { at: fired.at, tasks: states.into_keys().collect(), outcome, outcome_of })
}
