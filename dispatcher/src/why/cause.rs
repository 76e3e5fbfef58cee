//! An answer, and the reasons that it is made of.

use board::{Advice, Remedy};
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
    /// What the message and the fix advise.
    pub remedies: Vec<Remedy>,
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
    ReviewLimit,
    SentBack,
    NetworkDenied,
    Plan,
    Landing,
    TargetFailing,
    CheckoutBusy,
    RemoteUnreachable,
    PushRefused,
    GitFailed,
    PullRequest,
    PullRequestStalled,
    ForgeUnavailable,
    IssueIgnored,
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
    pub fn because(self, message: impl Into<Advice>) -> Cause {
        let Advice { text, remedies } = message.into();
        Cause { code: self, message: text, remedies, fix: None, stopping_host: None }
    }
}

impl Cause {
    /// Gives it a fix, or carries on the sentence of the one that it has.
    pub fn fix(mut self, fix: impl Into<Advice>) -> Self {
        let Advice { text, remedies } = fix.into();
        self.fix.get_or_insert_default().push_str(&text);
        self.remedies.extend(remedies);
        self
    }
}
