//! Reviews: who has to approve a result, what they said of it, and what is sent back to its author.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{HostId, LandMethod, Name, RunId, Time};

/// What a profile wants done with its results. A run copies this when it is claimed.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Delivery {
    /// Those who must approve, in turn: profiles, or the operator.
    pub review: Vec<Name>,
    /// How often a task may be sent back without a person.
    pub review_rounds: u32,
    pub land: Option<LandMethod>,
    pub remote: Option<String>,
}

impl Default for Delivery {
    fn default() -> Self {
        Self { review: Vec::new(), review_rounds: 3, land: None, remote: None }
    }
}

impl Delivery {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

/// How far the review of a task has got.
#[serde_with::apply(Vec => #[serde(skip_serializing_if = "Vec::is_empty")])]
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ReviewProgress {
    /// The approvals that its results still need, in turn.
    pub owed: Vec<OwedReview>,
    /// The reviewer's run, while that is open.
    pub run: Option<RunId>,
    /// The profile's review that the last event told of.
    pub requested: Option<OwedReview>,
    /// Failed runs of the review in hand. They are not the author's.
    pub failures: u32,
    /// Somebody who may close the task has approved its results as they are now.
    pub accepted: bool,
    /// The results that were sent back, until their authors have handed in others.
    pub returned: Vec<Returned>,
    /// How often it has been sent back: in all, and since a person last decided about it.
    pub rejections: u32,
    pub unattended_rejections: u32,
    /// The profile against whose `review_limit` it counts now.
    pub counted_for: Option<Name>,
}

impl ReviewProgress {
    pub fn is_untouched(&self) -> bool {
        *self == Self::default()
    }
}

/// One approval that a result needs.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OwedReview {
    pub result: RunId,
    pub reviewer: Name,
    /// The one host of a shared board that has the work.
    pub host: Option<HostId>,
}

/// A result that was sent back.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Returned {
    pub result: RunId,
    /// Who is to rework it. With none, it is routed as a new task would be.
    pub author: Option<Name>,
    /// The one host of a shared board that has the work.
    pub host: Option<HostId>,
}

/// What a reviewer or the merge queue said of a result.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Judgement {
    pub finding: Finding,
    pub by: Name,
    /// The reviewer's run, if a profile gave it.
    pub run: Option<RunId>,
    pub reason: Option<String>,
    /// The end of the output of the check that failed.
    pub output: Option<String>,
    pub at: Time,
}

/// The kinds of judgement. All but the first send the result back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Finding {
    Approved,
    Rejected,
    Conflict,
    CheckFailed,
    Secret,
}

impl Finding {
    /// Whether the next run has to start with the target merged in.
    pub fn needs_the_target(self) -> bool {
        match self {
            Self::Conflict | Self::CheckFailed => true,
            Self::Approved | Self::Rejected | Self::Secret => false,
        }
    }
}
