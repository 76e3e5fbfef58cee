//! A schedule: what it publishes, when, and how far it has got.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::model::record::{Record, Shelf};
use crate::schedule::{Cadence, SlotRange};
use crate::{Advice, Draft, Name, Origin, Remedy, Spec, TaskId, Time, advice, record};

/// How many slots of one schedule may wait for their turn, and so how many are caught up.
pub const MOST_WAITING: usize = 100;
/// The group of the schedules that `why` has something to say about.
pub(crate) const NOTEWORTHY: &str = "noteworthy";

/// What becomes of a slot that comes while an earlier one's tasks are at work.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantNames, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Overlap {
    #[default]
    Skip,
    Queue,
    Replace,
}

/// Which of the slots that no daemon saw are published late.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantNames, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CatchUp {
    None,
    #[default]
    Latest,
    All,
}

/// What the operator asks of a schedule.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Add {
        cadence: Cadence,
        overlap: Overlap,
        catch_up: CatchUp,
        drafts: Vec<Draft>,
        #[serde(skip)]
        origin: Option<Origin>,
    },
    /// What is left out stays as it is.
    Edit {
        cadence: Option<Cadence>,
        overlap: Option<Overlap>,
        catch_up: Option<CatchUp>,
        tasks: Option<PlanChange>,
        #[serde(skip)]
        origin: Option<Origin>,
    },
    Pause,
    Resume,
    Remove,
    /// An extra slot, now. With `force` it ignores the overlap policy.
    Trigger {
        force: bool,
    },
}

/// A change to what a schedule publishes.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PlanChange {
    /// These fields, in each of its tasks.
    Amend(Box<Draft>),
    Replace(Vec<Draft>),
}

/// A schedule of one task, brought over from a crontab.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Job {
    pub name: Name,
    pub cadence: Cadence,
    pub draft: Draft,
}

/// Why slots published nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum SkipReason {
    Overlap,
    Missed,
    QueueFull,
    Replaced,
    Paused,
    Removed,
    Failed,
}

/// Slots that published nothing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Skip {
    #[serde(flatten)]
    pub slots: SlotRange,
    pub reason: SkipReason,
    pub detail: String,
}

/// A schedule's progress. What it publishes can be large, and is stored apart as its [`Plan`].
#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Schedule {
    pub name: Name,
    /// That of its first task.
    pub title: String,
    pub tasks: usize,
    pub cadence: Cadence,
    pub overlap: Overlap,
    pub catch_up: CatchUp,
    pub created_at: Time,
    pub paused: bool,
    /// Every slot before this one has been published, skipped or put to wait. It moves in the
    /// transaction that does so, which is why none fires twice.
    pub next_at: Option<Time>,
    pub stall: Option<CalendarRetry>,
    /// The slots that wait for their turn, oldest first.
    pub waiting: Vec<Time>,
    /// The turn of the first of them may have come.
    pub nudged: bool,
    /// The slot whose tasks may start, and any that were forced beside it. Another takes its place once it is not at work.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub turn: Vec<Time>,
    pub last: Option<FiredSlot>,
    /// A few of those before the last, newest first.
    #[serde(default)]
    pub earlier: Vec<FiredSlot>,
    /// The latest skip and when it was recorded, until a slot is published a day or more later.
    pub recent_skip: Option<(Skip, Time)>,
    /// The reasons for which it has skipped lately, each with when receivers were told.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub announced: Vec<(SkipReason, Time)>,
    pub skipped: u64,
    /// Why the latest attempt to publish failed.
    pub error: Option<String>,
}

/// The calendar cannot be read, so the slot that comes after `after` is not known.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct CalendarRetry {
    pub after: Time,
    pub retry_at: Time,
}

/// A slot that was published. Its tasks' ids are consecutive.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct FiredSlot {
    pub at: Time,
    pub first_task: TaskId,
    /// How many it published, if the schedule has been edited since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tasks: Option<usize>,
}

impl Record for Schedule {
    const SHELF: Shelf = Shelf::Schedule;

    fn key(&self) -> String {
        self.name.to_string()
    }

    fn group(&self) -> Option<String> {
        (self.paused || self.error.is_some() || self.recent_skip.is_some() || !self.waiting.is_empty())
            .then(|| NOTEWORTHY.into())
    }

    fn due_at(&self) -> Option<Time> {
        // The dawn of time, so that no step of the clock can put a nudge off.
        let nudge = self.nudged.then_some(Time(0));
        nudge.or(self.next_at).or(self.stall.map(|stall| stall.retry_at)).filter(|_| !self.paused)
    }
}

/// What stands in the place of a schedule whose record cannot be read, so that it is never due again.
#[derive(Serialize, Deserialize)]
pub struct UnreadableSchedule {
    pub name: Name,
    /// The record as it was found.
    #[serde(default)]
    pub found: String,
}

record!(UnreadableSchedule, Shelf::Schedule, key: |it| it.name.to_string(), group: |_| Some(NOTEWORTHY.into()));

/// What each slot of a schedule publishes.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub name: Name,
    pub drafts: Vec<Draft>,
    pub origin: Option<Origin>,
    /// On a shared board, the host on which it was added.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<crate::HostId>,
    /// The spec and body of each task that a draft is `like`, since that task may be deleted.
    pub models: BTreeMap<u64, (Spec, String)>,
}

impl Plan {
    /// `schedule add` records where each command was typed, and an import gives its job cron's `SHELL` instead.
    pub fn is_from_a_crontab(&self) -> bool {
        let has_a_shell = |draft: &Draft| draft.env.as_ref().is_some_and(|env| env.contains_key("SHELL"));
        self.origin.is_none() && self.drafts.iter().all(|draft| draft.command.is_some() && has_a_shell(draft))
    }
}

record!(Plan, Shelf::Plan, key: |it| it.name.to_string());

/// What to say of a schedule that is stored in a form that cannot be read.
pub(crate) fn unreadable(name: &str) -> Advice {
    advice!(
        "its stored definition cannot be read; `{}`, and add it again",
        Remedy::RemoveSchedule { schedule: name.to_string() }
    )
}
