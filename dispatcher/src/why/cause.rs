//! An answer, and the reasons that it is made of.

use serde::Serialize;

/// An answer.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Why {
    pub state: String,
    pub reasons: Vec<Cause>,
}

/// One reason, and what would change it.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Cause {
    pub code: WhyCode,
    pub message: String,
    pub fix: Option<String>,
    /// The host whose daemon it says is stopping.
    #[serde(skip)]
    pub(super) stopping_host: Option<board::HostId>,
}

/// The kinds of reason. Scripts depend on these names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[derive(strum::Display, strum::EnumIter, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum WhyCode {
    DaemonDown,
    DaemonStalled,
    DaemonStopping,
    BoardLocked,
    HostDown,
    HostDraining,
    SettingsInvalid,
    ReceiverFailing,
    AlertsLate,
    AlertUndelivered,
    FleetPaused,
    MaxWorkers,
    ProfilePaused,
    ProfileHeld,
    ProfileFull,
    PoolFull,
    ProfileMissing,
    ProfileInvalid,
    RateLimited,
    BudgetSpent,
    Unroutable,
    AwaitingAgent,
    LockHeld,
    Question,
    Review,
    Prerequisite,
    PrerequisiteCancelled,
    NotBefore,
    ScheduleFailing,
    SchedulePaused,
    SlotAtWork,
    SlotQueued,
    SlotSkipped,
    Backoff,
    Blocked,
    Starting,
    Running,
    Verifying,
    Stopping,
    ProcessSurvives,
    Finished,
    NoWork,
}

impl WhyCode {
    pub fn because(self, message: impl Into<String>) -> Cause {
        Cause { code: self, message: message.into(), fix: None, stopping_host: None }
    }
}

impl Cause {
    pub fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }
}
