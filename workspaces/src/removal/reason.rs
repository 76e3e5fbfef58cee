//! Why a workspace is kept.

use serde::Serialize;

/// Why a workspace stays.
#[derive(Debug, Serialize)]
pub struct KeepReason {
    pub code: KeepCode,
    pub reason: String,
}

/// A check that fails keeps the workspace.
impl From<String> for KeepReason {
    fn from(why: String) -> Self {
        KeepCode::Failed.because(why)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum KeepCode {
    Unfinished,
    Recent,
    /// A scratch folder has files, and nobody has said how long those are kept.
    Files,
    Needed,
    InUse,
    Dirty,
    Untracked,
    Unmerged,
    NotOurs,
    Failed,
}

impl KeepCode {
    pub fn because(self, reason: impl Into<String>) -> KeepReason {
        KeepReason { code: self, reason: reason.into() }
    }

    pub fn keep<T>(self, reason: impl Into<String>) -> Result<T, KeepReason> {
        Err(self.because(reason))
    }

    /// Whether the workspace is simply not due yet.
    pub fn is_routine(self) -> bool {
        match self {
            Self::Unfinished | Self::Recent | Self::Files => true,
            Self::Needed
            | Self::InUse
            | Self::Dirty
            | Self::Untracked
            | Self::Unmerged
            | Self::NotOurs
            | Self::Failed => false,
        }
    }
}
