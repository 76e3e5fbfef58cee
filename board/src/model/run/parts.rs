//! The parts of a run that change together. They are stored flat, as fields of the run's own document.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{
    Artifact, Change, Check, Checkout, Delivery, HostId, Judgement, Leftover, RunId, Span, Spend, Time,
};

/// What it handed in, and what it changed.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RunResult {
    pub summary: Option<String>,
    pub data: Option<serde_json::Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<Artifact>,
    /// The files that it changed, if its task declares any.
    pub changed: Option<Vec<Change>>,
    /// How many more there were, if they did not all fit.
    pub changed_left_out: Option<usize>,
}

/// How its worker's own process ended.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RunExit {
    /// The end of its output, kept for the next attempt's brief when there is no result.
    pub last_output: Option<String>,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    /// A digest of the error that its provider gave, by which to know that again.
    pub provider_error: Option<String>,
}

/// Where it runs.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RunPlace {
    pub workspace: Option<String>,
    pub branch: Option<String>,
    /// Where it left its worktree.
    pub checkout: Option<Checkout>,
    pub host: String,
    /// On a shared board, the home that has its processes, its workspace and its log.
    pub host_id: Option<HostId>,
    /// The boot of the host in which it was claimed.
    pub boot: Option<String>,
    /// For people to read. No process is ever signalled by this number alone.
    pub pid: Option<u32>,
}

/// How far the stopping of its processes has got.
#[serde_with::apply(bool => #[serde(default, skip_serializing_if = "std::ops::Not::not")])]
#[serde_with::apply(Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")])]
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Teardown {
    /// Its worker's own process has exited, and the keeper is seeing to what that left behind.
    pub exited: bool,
    /// What that left behind and is waiting for.
    pub leftovers: Vec<Leftover>,
    /// What its worker and its check left behind, and had to be stopped.
    pub stopped: Vec<Leftover>,
    pub stopped_left_out: Option<usize>,
    /// Once it has ended or its worker has exited: when to order its processes stopped, or to order it again.
    pub stop_at: Option<Time>,
    pub stop_ordered: bool,
    /// Processes that outlived SIGKILL.
    pub survivors: Vec<u32>,
    /// Its host was lost, and has not yet said how its worker ended.
    pub unwitnessed: bool,
}

/// How far the check of its result has got.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CheckProgress {
    pub check: Option<Check>,
    /// It has a worktree that is yet to be committed. That is the first step of a result's check.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub uncommitted: bool,
    /// Which launch was last that of the check.
    pub check_launch: Option<u32>,
    /// Why the check was last cut short.
    pub check_interrupted: Option<String>,
}

/// What is to become of its result, and what has. A reviewer's run has no result, and gives a verdict instead.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RunReview {
    #[serde(default, skip_serializing_if = "Delivery::is_default")]
    pub delivery: Delivery,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub judgements: Vec<Judgement>,
    /// The result that was sent back to it.
    pub reworks: Option<RunId>,
    /// The result that it reviews, and whether it has approved that.
    pub reviews: Option<RunId>,
    pub approves: Option<bool>,
}

/// What it has been told in the middle of its work.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Steering {
    /// The comments that head its next prompt. They stay until its model has replied to them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steers: Vec<crate::CommentId>,
    /// The question whose answer it was started again for, until its model has replied to that.
    pub unheard_answer: Option<crate::QuestionId>,
    /// When it was last started again, and when that was for the latest launch in which its model replied.
    pub told_at: Option<Time>,
    pub heard_at: Option<Time>,
    /// Its latest launch was to resume a conversation.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub resumes: bool,
    /// Its worker is being stopped, and is to be started again with those.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub interrupting: bool,
}

/// A connection that a sandbox refused.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Denial {
    /// The entry of `network` that would have allowed it.
    pub host: String,
    /// The profile to add that to.
    pub profile: crate::Name,
}

impl Denial {
    pub fn fix(&self) -> String {
        format!(
            "to allow it, add \"{}\" to `network` under [sandbox] in profiles/{}.toml",
            self.host, self.profile
        )
    }
}

/// What it has used of its agent and of the machine.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RunUsage {
    /// Its agent's own id for the conversation, which a parked run resumes.
    pub conversation: Option<String>,
    pub model: Option<String>,
    /// Its model has replied, in any of its launches.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replied: bool,
    #[serde(default, skip_serializing_if = "Spend::is_nothing")]
    pub spent: Spend,
    /// The part of that which its agent's events told of: in all its launches, and in the latest.
    #[serde(default, skip_serializing_if = "Spend::is_nothing")]
    pub agent_spent: Spend,
    #[serde(default, skip_serializing_if = "Spend::is_nothing")]
    pub launch_spent: Spend,
    /// What the conversation had spent in earlier runs, if this one resumes it.
    #[serde(default, skip_serializing_if = "Spend::is_nothing")]
    pub spent_before: Spend,
    /// What all its launches have used.
    pub cpu: Option<Span>,
    pub peak_memory: Option<u64>,
    /// What its sandbox has refused it connections to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub denied: Vec<Denial>,
}
