//! What the board keeps of a forge: tasks' pull requests, the issues that became tasks, and whether it answers.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::model::record::{Shelf, id_key};
use crate::{Name, QuestionId, RunId, Target, TaskId, Time, record};

/// A pull request or an issue.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct ForgeLink {
    pub number: u64,
    pub url: String,
}

/// The way of one task through its pull request. It exists from the task's first result that is to land, until the task
/// is finished and the pull request is merged or closed.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullRequest {
    pub task: TaskId,
    pub profile: Name,
    pub branch: String,
    pub target: Target,
    /// Nothing was opened from its branch before this.
    pub since: Time,
    /// The forge's repository, from the first push on. A number means something else in any other.
    pub repository: Option<String>,
    pub number: Option<u64>,
    /// Somebody closed it without a merge, and the task has been blocked for that.
    pub is_closed: bool,
    /// The last pull request that could not be opened again. Only a later one can be the task's.
    pub abandoned: Option<u64>,
    /// The result that its branch has, with that result's commit.
    pub proposed: Option<(RunId, String)>,
    /// The prerequisites whose commits come with it, each with its own.
    pub carried: Vec<(TaskId, String)>,
    /// The commits of drover's that the branch may be at. Each is stored before it is pushed.
    pub pushed: Vec<String>,
    /// Somebody else has pushed to the branch, so it is never rewritten.
    pub is_shared: bool,
    /// The checks, reviews and conflicts that have sent the task back.
    pub handled: BTreeSet<String>,
    pub wait: Option<PullWait>,
}

impl PullRequest {
    /// Whether its branch, which is at `tip`, has nothing that a person pushed.
    pub fn has_only_drovers_commits(&self, tip: &str) -> bool {
        !self.is_shared && self.pushed.iter().any(|own| own == tip)
    }

    /// The pull request `number` is gone for good, so the next result gets another.
    pub fn abandon(&mut self, number: u64) {
        (self.number, self.abandoned, self.is_closed) = (None, Some(number), false);
    }

    /// Its branch is about to be moved `from` one commit `to` another.
    pub fn note_push(&mut self, from: Option<&str>, to: &str) {
        self.is_shared |= from.is_some_and(|tip| !self.has_only_drovers_commits(tip));
        self.pushed = from.into_iter().chain([to]).map(str::to_owned).collect();
    }
}

record!(PullRequest, Shelf::PullRequest, key: |it| id_key(it.task.0), group: |it| Some(it.profile.to_string()));

/// What a pull request waits for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullWait {
    pub on: WaitsOn,
    pub detail: String,
}

impl PullWait {
    /// A sentence about the pull request at `link`, or the one that is yet to be opened.
    pub fn sentence(&self, link: Option<&ForgeLink>) -> String {
        let name = link.map_or("its pull request".into(), |link| format!("pull request {}", link.number));
        match self.on {
            WaitsOn::Forge | WaitsOn::People => format!("{name} waits for {}", self.detail),
            WaitsOn::Repair => format!("{name} cannot go on: {}", self.detail),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitsOn {
    /// It goes on by itself, as when checks are running.
    Forge,
    /// For an approval or a merge.
    People,
    /// Something is wrong, which no run of the task could mend.
    Repair,
}

/// An issue that became a task. It outlasts the task, so that the issue never becomes another unasked.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrackedIssue {
    pub repository: String,
    pub number: u64,
    pub task: TaskId,
    pub profile: Name,
    pub label: String,
    /// The forge's id for the setting of the label that was last acted on.
    pub labelling: u64,
    /// A digest of the title and the text that the task was given.
    pub text: String,
    /// The issue's time of change when it was last read, once no other change could have that time.
    pub seen: Option<Time>,
    /// The last question that was posted, with its comment's id.
    pub question: Option<(QuestionId, u64)>,
    /// What tells the last block that was posted from others.
    pub block_posted: Option<String>,
    /// Its task is finished, and nothing is left to do on the forge.
    pub is_over: bool,
}

impl TrackedIssue {
    pub fn key_of(repository: &str, number: u64) -> String {
        format!("{repository}#{number}")
    }
}

record!(TrackedIssue, Shelf::Issue, key: |it| Self::key_of(&it.repository, it.number), group: |it| (!it.is_over).then(|| it.profile.to_string()));

/// How things stand with the forge of one profile.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ForgeState {
    pub profile: Name,
    /// The daemon that runs now has caught up with it, or has found that it cannot.
    pub is_polled: bool,
    /// Why it cannot be used.
    pub trouble: Option<String>,
    /// When its rate limit is over.
    pub not_before: Option<Time>,
    /// The first few labelled issues that are no tasks, each with the reason.
    pub ignored: Vec<(u64, String)>,
}

record!(ForgeState, Shelf::Forge, key: |it| it.profile.to_string());
