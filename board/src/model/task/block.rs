//! Why a task needs a decision, and how one such reason lies over another.

use serde::{Deserialize, Serialize};

/// Why a task needs a decision.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Block {
    pub cause: BlockCause,
    pub reason: String,
    /// Another of the task's runs blocked it too, and that still stands when this is lifted by an answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    beneath: Option<Box<Block>>,
}

impl Block {
    pub fn new(cause: BlockCause, reason: String) -> Self {
        Self { cause, reason, beneath: None }
    }

    /// This block, given to a task that has `earlier` already. Each cause is kept once, and a binding one stays on top.
    pub(crate) fn over(self, earlier: Option<Self>) -> Self {
        match earlier {
            Some(top) if top.cause == self.cause && top.cause.is_binding() => top,
            Some(top) if top.cause.is_binding() => {
                Self { beneath: Some(Box::new(self.over(top.beneath.map(|block| *block)))), ..top }
            }
            other => {
                Self { beneath: other.and_then(|block| block.without(self.cause)).map(Box::new), ..self }
            }
        }
    }

    /// Whether a person's verdict on the task's result lifts it.
    pub(crate) fn yields_to_a_verdict(&self) -> bool {
        !self.cause.is_binding() && self.cause != BlockCause::Operator
    }

    /// What is left once `cause` is lifted.
    pub(crate) fn without(self, cause: BlockCause) -> Option<Self> {
        let beneath = self.beneath.and_then(|block| block.without(cause));
        if self.cause == cause { beneath } else { Some(Self { beneath: beneath.map(Box::new), ..self }) }
    }
}

/// What blocked a task.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BlockCause {
    Operator,
    Worker,
    Attempts,
    Releases,
    RateLimited,
    Budget,
    PrerequisiteCancelled,
    Question,
    Effect,
    /// It has been sent back as often as `review_rounds` allows.
    Rounds,
    /// It cannot land, and cannot be sent back.
    Landing,
    PullRequestClosed,
    PrerequisitesConflict,
}

impl BlockCause {
    /// Whether `unblock` and its like cannot lift it, nor a later block replace it.
    pub fn is_binding(self) -> bool {
        match self {
            Self::PrerequisiteCancelled | Self::Effect => true,
            Self::Operator
            | Self::Worker
            | Self::Attempts
            | Self::Releases
            | Self::RateLimited
            | Self::Budget
            | Self::Question
            | Self::Rounds
            | Self::Landing
            | Self::PullRequestClosed
            | Self::PrerequisitesConflict => false,
        }
    }
}
