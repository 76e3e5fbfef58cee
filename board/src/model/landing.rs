//! Landing: the branch that a result is for, and the merge queue that takes it there.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::model::record::{Shelf, id_key};
use crate::{HostId, Name, RunId, TaskId, Time, record};

/// How a task's commits reach its target.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantNames, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[schemars(inline)]
pub enum LandMethod {
    Squash,
    Merge,
    Rebase,
    /// Through a pull request on the forge, and not through a queue.
    Pr,
}

/// The branch that a task's work is for.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub branch: String,
    /// With one, it is that remote's branch.
    pub remote: Option<String>,
    /// A digest of the branch and of the remote's URL, or else of the repository's path.
    pub id: String,
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.remote.iter().try_for_each(|remote| write!(f, "{remote}/"))?;
        f.write_str(&self.branch)
    }
}

/// The commit that a task is to land, once it has its approvals.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Landing {
    /// The run whose branch it is.
    pub result: RunId,
    pub profile: Name,
    pub commit: String,
    pub method: LandMethod,
    pub target: Target,
    /// The one host of a shared board that has the commit.
    pub host: Option<HostId>,
    /// Its place, while it is in the queue.
    pub queued: Option<QueuedTask>,
    /// It is part of its queue's intent, so nobody can stop it any more.
    pub moving: bool,
}

/// Where a task's work arrived.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Landed {
    /// The first commit of the target that has it.
    pub commit: String,
    /// The commit before that. There is none if the work reached the target in another way.
    pub onto: Option<String>,
    /// The task's own commit, which after a squash or a rebase is not in the target's history.
    pub source: String,
    pub target: Target,
    pub at: Time,
}

/// A task's place in a merge queue.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueuedTask {
    pub queue: String,
    pub place: u64,
    pub task: TaskId,
    pub profile: Name,
}

record!(QueuedTask, Shelf::QueuedTask, key: |it| id_key(it.place), group: |it| Some(it.queue.clone()));

/// The queue of one repository and target. It exists while it has tasks.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MergeQueue {
    pub key: String,
    pub target: Target,
    /// The one host of a shared board that has the commits.
    pub host: Option<HostId>,
    /// How many tasks each profile has in it.
    pub profiles: BTreeMap<Name, u32>,
    /// The place of the task that joined last.
    pub last_place: u64,
    /// The tasks of the candidate that is being checked. With none, it is the target itself.
    pub checking: Option<Vec<TaskId>>,
    pub stall: Option<Stall>,
    pub intent: Option<Intent>,
}

record!(MergeQueue, Shelf::MergeQueue, key: |it| it.key.clone());

impl MergeQueue {
    /// What stops it, unless something has happened since that was found.
    pub fn current_stall(&self) -> Option<&Stall> {
        self.stall.as_ref().filter(|stall| stall.up_to == self.last_place && self.checking.is_none())
    }
}

/// Why a queue waits, though none of its tasks is to blame.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stall {
    pub cause: StallCause,
    pub detail: String,
    /// The queue's `last_place` when it was found.
    pub up_to: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum StallCause {
    TargetFailing,
    CheckoutBusy,
    RemoteUnreachable,
    PushRefused,
    GitFailed,
}

/// A move of the target that is about to be made. It is stored first, so whoever comes next can ask git what happened.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Intent {
    pub from: String,
    pub to: String,
    pub arrivals: Vec<Arrival>,
}

/// What one task brings to the target.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Arrival {
    pub task: TaskId,
    /// These three become those of its [`Landed`].
    pub source: String,
    pub commit: String,
    pub onto: Option<String>,
    /// The prerequisites whose commits come with it, each with its own.
    pub carried: Vec<(TaskId, String)>,
}
