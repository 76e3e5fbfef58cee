//! What callers ask of the board, and what it answers. Every front end speaks through these.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{
    Artifact, CommentId, Draft, EffectOutcome, File, MessageId, Name, Origin, QuestionId, RunId, Span,
    TaskId, Token,
};

/// Who is asking.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Caller {
    Operator,
    Agent(Name),
    Run(Token),
}

/// A write. Two requests under one idempotency key are the same if they serialize the same, so what
/// the front end merely observed is skipped, and so is what was left out.
#[serde_with::apply(Option<Origin> => #[serde(skip)], Option<Vec<File>> => #[serde(skip)], Claimant => #[serde(skip)])]
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    // Publishes all the drafts, or none.
    Publish {
        drafts: Vec<Draft>,
        origin: Option<Origin>,
    },
    Edit {
        task: TaskId,
        changes: Box<Draft>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        no_after: Vec<TaskId>,
        origin: Option<Origin>,
    },
    Decide {
        selection: crate::Selection,
        decision: crate::Decision,
    },
    // With no task, on the caller's own.
    Comment {
        task: Option<TaskId>,
        text: String,
        review: bool,
    },
    Resolve {
        comment: CommentId,
        text: String,
    },
    // With no task, the caller's own.
    Block {
        task: Option<TaskId>,
        reason: String,
        changed: Option<Vec<File>>,
    },
    Complete {
        task: TaskId,
        summary: String,
    },
    Unblock {
        task: TaskId,
        note: Option<String>,
    },
    Reclaim {
        task: TaskId,
    },
    Steer {
        task: TaskId,
        text: String,
    },
    Reassign {
        task: TaskId,
        profile: Name,
    },
    Retry {
        task: TaskId,
    },
    Cancel {
        task: TaskId,
        force: bool,
        cascade: bool,
    },
    // With a `commit`, only if that is what would be approved. With several results, `run` is the one to land.
    Close {
        task: TaskId,
        run: Option<RunId>,
        commit: Option<String>,
        note: Option<String>,
    },
    // With several results, `run` says which. Each of `notes` becomes a review note.
    Reject {
        task: TaskId,
        run: Option<RunId>,
        reason: String,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        notes: Vec<String>,
    },
    Land {
        tasks: Vec<TaskId>,
        method: Option<crate::LandMethod>,
        #[serde(skip)]
        found: Vec<BranchTip>,
    },
    Adopt {
        task: TaskId,
    },
    Archive {
        task: TaskId,
    },
    Pause {
        profile: Option<Name>,
    },
    Resume {
        profile: Option<Name>,
    },
    // With no name, the caller's own host.
    Host {
        host: Option<String>,
        order: HostOrder,
    },
    Schedule {
        name: Name,
        order: crate::schedule::Order,
    },
    // Adds all of those whose names are free, or none. A dry run only checks them.
    ImportSchedules {
        jobs: Vec<crate::schedule::Job>,
        dry_run: bool,
    },

    Enroll {
        name: Name,
        capabilities: Vec<String>,
    },
    Retire {
        name: Name,
    },
    // An agent's own heartbeat, as opposed to a run's.
    Attend,
    // With no task, the best that the agent may take.
    Claim {
        task: Option<TaskId>,
        lease: Option<Span>,
        claimant: Claimant,
    },
    // Publishes, owns and claims in one step.
    Open {
        draft: Box<Draft>,
        lease: Option<Span>,
        claimant: Claimant,
    },
    // With no text, accepts the operator's proposal. With `adopt`, the caller first becomes the task's owner.
    Answer {
        question: QuestionId,
        text: Option<String>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        adopt: bool,
    },
    // With nobody named, to every enrolled agent.
    Send {
        to: Option<Name>,
        text: String,
        ttl: Option<Span>,
    },
    Ack {
        message: MessageId,
    },
    // A person's word on an effect whose outcome is unknown.
    Effect {
        task: TaskId,
        name: String,
        happened: bool,
    },

    Heartbeat {
        note: Option<String>,
    },
    Submit {
        result: Submission,
        changed: Option<Vec<File>>,
    },
    Release {
        reason: String,
        changed: Option<Vec<File>>,
    },
    Fail {
        reason: String,
        changed: Option<Vec<File>>,
    },
    // What the run has spent since it last said.
    Usage {
        spent: crate::Spend,
    },
    Ask {
        text: String,
    },
    // The worker has been given the answer, so an exit no longer parks its run.
    Collect {
        question: QuestionId,
    },
    Lock {
        files: Vec<File>,
    },
    // The run is about to cause an effect. The front end must have made sure that no earlier
    // intent for it is still being acted on.
    Intend {
        name: String,
        repeatable: bool,
    },
    RecordOutcome {
        name: String,
        outcome: EffectOutcome,
    },
}

impl Request {
    /// Whether only a run can mean this, so that an agent who sends it speaks for its run.
    pub fn is_from_a_run(&self) -> bool {
        matches!(
            self,
            Self::Heartbeat { .. }
                | Self::Submit { .. }
                | Self::Release { .. }
                | Self::Fail { .. }
                | Self::Usage { .. }
                | Self::Ask { .. }
                | Self::Collect { .. }
                | Self::Lock { .. }
                | Self::Intend { .. }
                | Self::RecordOutcome { .. }
                | Self::Block { task: None, .. }
                | Self::Comment { task: None, .. }
        )
    }
}

/// What keeps a write from being made twice, or about something other than what its caller saw.
#[derive(Debug, Clone, Default)]
pub struct Safeguards {
    /// Its idempotency key.
    pub key: Option<String>,
    /// It is refused if any of these has changed.
    pub seen: Vec<crate::Seen>,
}

/// What git said of a task that is to be landed by hand.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BranchTip {
    pub task: TaskId,
    /// The run whose branch it is.
    pub run: RunId,
    pub commit: String,
    pub target: crate::Target,
}

/// What the operator wants of a host.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum HostOrder {
    Drain,
    Resume,
    Forget,
}

/// Where a pulled run's worker is, for people to read.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Claimant {
    pub host: String,
    pub pid: Option<u32>,
    pub dir: Option<String>,
    /// The root of the main checkout that `dir` belongs to.
    pub repository: Option<String>,
}

/// A run's result.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Submission {
    pub summary: Option<String>,
    pub data: Option<serde_json::Value>,
    /// Already copied to where they are kept.
    pub artifacts: Vec<Artifact>,
}

/// What a write made or changed. It is stored with the write's idempotency key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Tasks(Vec<TaskId>),
    Task(TaskId),
    Decided {
        tasks: Vec<TaskId>,
        passed_over: Vec<crate::PassedOver>,
    },
    Run(RunId),
    Comment(CommentId),
    Question(QuestionId),
    Message(MessageId),
    Agent(Name),
    /// Where the effect stands now. `Intended` means: go ahead.
    Effect(crate::EffectState),
    Fleet,
    /// There was nothing to claim. This is not stored, so the same key may try again.
    Nothing,
}

/// Gives the id in an answer that can only be of one kind. Another kind would come from a damaged record of a key.
macro_rules! id_of {
    ($($method:ident: $kind:ident($id:ty)),*) => {$(
        pub fn $method(self) -> crate::Result<$id> {
            let Self::$kind(id) = self else { return Err(crate::store::damaged(format_args!("{self:?} was the answer"))) };
            Ok(id)
        }
    )*};
}

impl Answer {
    id_of!(run: Run(RunId), comment: Comment(CommentId), question: Question(QuestionId), message: Message(MessageId));

    /// The tasks that it names.
    pub fn tasks(&self) -> &[TaskId] {
        match self {
            Self::Tasks(tasks) | Self::Decided { tasks, .. } => tasks,
            Self::Task(task) => std::slice::from_ref(task),
            Self::Run(_)
            | Self::Comment(_)
            | Self::Question(_)
            | Self::Message(_)
            | Self::Agent(_)
            | Self::Effect(_)
            | Self::Fleet
            | Self::Nothing => &[],
        }
    }
}
