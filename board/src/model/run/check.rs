//! The check that a result must pass before it counts.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{Span, Time};

/// A `verify` command, and how long it may take.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Verify {
    pub command: String,
    pub timeout: Span,
}

impl Verify {
    pub const USUAL_TIMEOUT: Span = Span::minutes(15);
}

/// How far the check of a submitted result has got.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    /// It waits for the worker to go, for a daemon, or after an interruption for a moment's pause.
    Pending {
        interruptions: u32,
        not_before: Option<Time>,
    },
    /// It is the run's latest launch.
    Running {
        interruptions: u32,
    },
    Passed,
    Rejected {
        detail: String,
        output: String,
    },
    /// Somebody moved the task on first, so the result does not count.
    Dropped,
}

impl Check {
    pub fn is_open(&self) -> bool {
        match self {
            Self::Pending { .. } | Self::Running { .. } => true,
            Self::Passed | Self::Rejected { .. } | Self::Dropped => false,
        }
    }

    /// Whether the result passed, once that is known.
    pub fn verdict(&self) -> Option<bool> {
        match self {
            Self::Passed => Some(true),
            Self::Rejected { .. } => Some(false),
            Self::Pending { .. } | Self::Running { .. } | Self::Dropped => None,
        }
    }
}
