//! The audit trail. Every change appends an event in the transaction that makes it.

use serde::{Deserialize, Serialize};

use crate::schedule::{Skip, SlotRange};
use crate::{
    BlockCause, Change, CommentId, EffectState, HoldCause, MessageId, Name, QuestionId, Reason, RunId, Span,
    TaskId, TaskState, Time,
};

/// One change to the board.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[schemars(inline)]
pub struct Event {
    pub seq: u64,
    pub at: Time,
    pub actor: Name,
    pub task: Option<TaskId>,
    pub run: Option<RunId>,
    /// The worker whose log tells of it.
    pub worker: Option<Name>,
    #[serde(flatten)]
    pub data: EventData,
}

/// How a run ended without a result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub reason: Reason,
    pub detail: String,
}

/// How many more items there were than a list holds.
type LeftOut = Option<usize>;
type Paths = Vec<String>;
/// A host's name, on a shared board.
type SharedHost = Option<String>;
/// Receivers were told of this reason lately, and are not told again.
type Repeated = bool;

/// An event's kind and data. Texts are excerpts: the whole is on the task, the run or the comment.
#[serde_with::apply(
    LeftOut => #[serde(skip_serializing_if = "Option::is_none")],
    SharedHost => #[serde(skip_serializing_if = "Option::is_none")],
    Repeated => #[serde(default)],
    SlotRange => #[serde(flatten)],
    Skip => #[serde(flatten)],
)]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantNames)]
#[serde(tag = "kind", content = "data", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EventData {
    Created {
        title: String,
        state: TaskState,
    },
    Imported {
        from: Name,
        id: String,
        status: String,
    },
    Edited {
        fields: Vec<String>,
    },
    Waiting {},
    Ready {
        retry_at: Option<Time>,
        failures: u32,
    },
    Blocked {
        cause: BlockCause,
        reason: String,
    },
    Done {
        by_hand: bool,
    },
    Review {
        owner: Option<Name>,
    },
    ReviewRequested {
        reviewer: Name,
    },
    Approved {
        result: Option<RunId>,
        commit: Option<String>,
        note: Option<String>,
    },
    SentBack {
        result: RunId,
        finding: crate::Finding,
        reason: String,
        round: u32,
    },
    Landing {
        target: String,
    },
    // With no tasks, it is the target's own tip.
    LandingCheck {
        target: String,
        commit: String,
        tasks: Vec<TaskId>,
    },
    LandingStalled {
        target: String,
        cause: crate::StallCause,
        detail: String,
    },
    Landed {
        target: String,
        commit: String,
    },
    IssueTaken {
        number: u64,
        url: String,
        labelled_by: String,
    },
    PullRequestOpened {
        number: u64,
        url: String,
    },
    PullRequestStalled {
        detail: String,
    },
    ForgeUnavailable {
        reason: String,
    },
    ForgeAvailable {},
    Cancelled {
        reason: Option<String>,
    },
    Archived {},
    WorkspaceRemoved {
        workspace: String,
    },
    Forgotten {
        tasks: Vec<TaskId>,
    },
    CrashLoop {
        exits: u32,
        detail: String,
    },
    Unblocked {},
    Retried {},
    Reassigned {
        from: Option<Name>,
        to: Name,
    },
    Commented {
        comment: CommentId,
        text: String,
        review: bool,
    },
    NoteResolved {
        comment: CommentId,
        text: String,
    },
    OwnerChanged {
        from: Name,
        to: Name,
    },

    Claimed {
        title: String,
        attempt: u32,
        lease: Span,
        host: SharedHost,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        review: bool,
    },
    Started {
        pid: u32,
        workspace: String,
    },
    Heartbeat {
        note: Option<String>,
    },
    Submitted {
        summary: Option<String>,
    },
    Released(Ending),
    Expired(Ending),
    Failed(Ending),
    RunCancelled(Ending),
    RunBlocked {
        reason: String,
    },
    Conversation {
        id: String,
    },
    Usage(crate::Spend),
    Committed {
        commit: String,
    },
    Verifying {
        command: String,
    },
    Verified {},
    Rejected {
        detail: String,
    },
    VerifyInterrupted {
        detail: String,
    },
    ResultDropped {
        detail: String,
    },
    Stopping {
        kill_grace: Span,
    },
    NetworkDenied {
        host: String,
        profile: Name,
    },
    Survivors {
        pids: Vec<u32>,
    },
    LeftoversStopped {
        processes: Vec<crate::Leftover>,
        processes_left_out: LeftOut,
    },
    GitFailed {
        detail: String,
    },
    Exited {
        exit_code: Option<i32>,
        signal: Option<i32>,
    },
    LeaseRefreshed {
        cause: String,
    },

    Question {
        question: QuestionId,
        text: String,
        to: Name,
    },
    Proposed {
        question: QuestionId,
        text: String,
    },
    Answered {
        question: QuestionId,
        text: String,
    },
    QuestionWithdrawn {
        question: QuestionId,
    },
    Steered {
        comment: CommentId,
    },
    Parked {},
    Unparked {},
    Locked {
        files: Paths,
        files_left_out: LeftOut,
    },
    ScopeChanged {
        files: Paths,
        files_left_out: LeftOut,
    },
    Unlocked {
        files: Paths,
        files_left_out: LeftOut,
        changed: Option<Vec<Change>>,
        changed_left_out: LeftOut,
    },
    StaleLockRemoved {
        file: String,
        agent: String,
        expired_at: Time,
    },
    Effect {
        name: String,
        state: EffectState,
    },
    MessageSent {
        message: MessageId,
        to: Option<Name>,
        text: String,
    },
    MessageAcknowledged {
        message: MessageId,
    },
    MessageExpired {
        message: MessageId,
        reader: Name,
    },
    AgentEnrolled {
        capabilities: Vec<String>,
    },
    AgentRetired {},

    ScheduleAdded {
        schedule: Name,
        when: String,
        next_at: Time,
    },
    ScheduleEdited {
        schedule: Name,
        when: String,
    },
    SchedulePaused {
        schedule: Name,
    },
    ScheduleResumed {
        schedule: Name,
    },
    ScheduleRemoved {
        schedule: Name,
    },
    SlotFired {
        schedule: Name,
        slot: Time,
        tasks: Vec<TaskId>,
    },
    SlotQueued {
        schedule: Name,
        slots: SlotRange,
    },
    SlotSkipped {
        schedule: Name,
        skip: Skip,
        repeated: Repeated,
    },

    // A receiver refused for good the alert of the event `seq`, whose kind is `about`.
    AlertUndelivered {
        receiver: Name,
        seq: u64,
        about: String,
        error: String,
    },

    Paused {
        profile: Option<Name>,
    },
    Resumed {
        profile: Option<Name>,
    },
    // It is `renewed` if it was held already, for the same cause.
    ProfileHeld {
        cause: HoldCause,
        reason: String,
        until: Time,
        renewed: bool,
    },
    HoldLifted {
        reason: String,
    },
    Idle {
        code: String,
        message: String,
    },
    // `died_after` is the last tick of the daemon before, if that one never stopped in good order.
    DaemonStarted {
        pid: u32,
        died_after: Option<Time>,
        host: SharedHost,
    },
    DaemonStopped {
        left_running: u32,
        host: SharedHost,
    },

    // `as_of` is the time of the backup's last event.
    Restored {
        as_of: Option<Time>,
    },

    HostJoined {
        host: String,
    },
    HostLeft {
        host: String,
    },
    HostLost {
        host: String,
        seen_at: Time,
        runs: usize,
    },
    HostDraining {
        host: String,
    },
    HostResumed {
        host: String,
    },
    HostForgotten {
        host: String,
    },
}

impl EventData {
    /// The name of every kind of event.
    pub const KINDS: &[&str] = <Self as strum::VariantNames>::VARIANTS;

    pub fn kind(&self) -> &'static str {
        self.into()
    }

    /// The state that this event leaves its task in, if it tells of one.
    pub fn task_state(&self) -> Option<TaskState> {
        match self {
            Self::Created { state, .. } => Some(*state),
            Self::Claimed { review: true, .. } | Self::ReviewRequested { .. } => Some(TaskState::Review),
            Self::Claimed { .. } => Some(TaskState::Running),
            // The events of the other states are named for them.
            other => other.kind().parse().ok(),
        }
    }

    /// Whether it leaves its task waiting for a person.
    pub fn calls_for_a_person(&self) -> bool {
        matches!(self, Self::Blocked { .. } | Self::Review { .. })
    }

    /// Whether every worker's log should tell of it.
    pub fn concerns_all(&self) -> bool {
        matches!(
            self,
            Self::Paused { profile: None }
                | Self::Resumed { profile: None }
                | Self::DaemonStarted { .. }
                | Self::DaemonStopped { .. }
                | Self::Restored { .. }
                | Self::HostJoined { .. }
                | Self::HostLost { .. }
                | Self::HostDraining { .. }
                | Self::HostResumed { .. }
        )
    }

    /// Whether it gives no other host's daemon anything to do.
    pub(crate) fn is_routine(&self) -> bool {
        matches!(
            self,
            Self::Heartbeat { .. }
                | Self::Claimed { .. }
                | Self::Started { .. }
                | Self::Conversation { .. }
                | Self::LeaseRefreshed { .. }
                | Self::Idle { .. }
        )
    }
}
