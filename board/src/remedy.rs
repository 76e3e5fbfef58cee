//! What can be done about an error, a reason or an item of an inbox, as data.

use std::fmt::Display;

use serde::Serialize;

/// A step that somebody can take. A field that is null is theirs to choose, or does not apply.
// Ids and names are plain here, since their own types are parsed with errors that carry remedies.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Remedy {
    Add,
    AddLike { task: u64, profile: Option<String>, base: Option<String> },
    Edit,
    StartNow { task: u64 },
    Block { task: Option<u64> },
    Unblock { task: u64, with_note: bool },
    Retry { task: u64 },
    Reclaim { task: u64 },
    Reassign { task: Option<u64>, profile: Option<String> },
    Complete { task: u64 },
    Close { task: u64 },
    Approve { task: Option<u64> },
    Reject { task: Option<u64> },
    Diff { task: u64 },
    Land { task: u64 },
    SetBase { task: u64 },
    DropPrerequisites { task: u64, prerequisites: Vec<u64> },
    Adopt { task: u64 },
    Cancel { task: u64, cascade: bool },
    SettleEffect { task: u64, name: String },
    Comment { task: u64 },
    Resolve { comment: Option<u64> },
    Answer { question: u64 },
    AcceptProposal { question: u64 },
    AdoptAndAnswer { question: u64 },
    Ack { message: u64 },

    Claim { task: Option<u64> },
    Open,
    Ask,
    Lock,
    Submit,

    Why { task: Option<u64> },
    ShowTask,
    ListTasks { state: Option<String> },
    ListScheduledTasks { schedule: String },
    ReadLog { task: u64, follow: bool },
    ReadProfileLog { profile: String },
    ReadDaemonLog { host: Option<String> },
    ReadLandingLog,
    ReadInbox,
    ReadEvents,
    ReadStatus,
    ListLocks,

    Pause,
    Resume { profile: Option<String> },
    StartDaemon { host: Option<String> },
    StopDaemon { host: Option<String> },
    Restore,
    TestReceiver { receiver: String },
    ListHosts,
    ResumeHost { host: String },
    ForgetHost { host: String },
    Enroll { agent: Option<String> },
    GrantCapability { agent: String },
    Retire { agent: String },
    Attend,
    AddSchedule,
    ListSchedules,
    EditSchedule { schedule: String },
    RemoveSchedule { schedule: String },
    ResumeSchedule { schedule: String },
    TriggerSchedule { schedule: String },

    ActAs { agent: String },
    NameAgent,
    NameRun,
    CheckToken,
    OmitToken,
    GiveCommand,
    Give { option: &'static str },
}

impl Remedy {
    /// Publishing `task` again as it is.
    pub fn add_like(task: u64) -> Self {
        Self::AddLike { task, profile: None, base: None }
    }

    #[doc(hidden)]
    pub fn word_into(&self, remedies: &mut Vec<Self>) -> String {
        remedies.push(self.clone());
        self.to_string()
    }
}

/// A sentence, and the remedies that it mentions. [`advice!`](crate::advice) makes one.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Advice {
    pub text: String,
    pub remedies: Vec<Remedy>,
}

impl Advice {
    #[doc(hidden)]
    pub fn word_into(&self, remedies: &mut Vec<Remedy>) -> String {
        remedies.extend_from_slice(&self.remedies);
        self.text.clone()
    }
}

impl<T: Into<String>> From<T> for Advice {
    fn from(text: T) -> Self {
        Self { text: text.into(), remedies: Vec::new() }
    }
}

impl From<Remedy> for Advice {
    fn from(remedy: Remedy) -> Self {
        Self { text: remedy.to_string(), remedies: vec![remedy] }
    }
}

/// Any other argument of `advice!`. The methods of `Remedy` and `Advice` themselves take precedence over this one.
#[doc(hidden)]
pub trait PlainArgument: Display {
    fn word_into(&self, _: &mut Vec<Remedy>) -> String {
        self.to_string()
    }
}

impl<T: Display + ?Sized> PlainArgument for T {}

/// As `format!`, giving an [`Advice`] with the remedies of those arguments that are a [`Remedy`] or an `Advice`.
#[macro_export]
macro_rules! advice {
    ($text:literal, $($argument:expr),+ $(,)?) => {{
        #[allow(unused_imports)]
        use $crate::PlainArgument as _;
        let mut remedies = Vec::new();
        let text = format!($text, $($argument.word_into(&mut remedies)),+);
        $crate::Advice { text, remedies }
    }};
}
