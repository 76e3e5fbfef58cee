//! Every operation, by subject.

mod agents;
mod bulk;
mod decisions;
mod fleet;
mod for_models;
mod graph;
mod history;
mod messages;
mod output;
mod reviews;
mod runs;
mod schedules;
mod tasks;

pub use {agents::*, bulk::*, decisions::*, fleet::*, for_models::*, graph::*, history::*};
pub use {messages::*, output::*, reviews::*, runs::*, schedules::*, tasks::*};

macro_rules! entries {
    ($($operation:ty),* $(,)?) => { &[$(crate::api::Entry::of::<$operation>()),*] };
}

/// All that can be asked for in JSON. A model is offered its tools in this order.
#[rustfmt::skip]
pub static ALL: &[crate::api::Entry] = entries![
    Heartbeat, Submit, BlockRun, Ask, Release, Fail, Lock, Usage, Intend, RecordEffect,
    ShowInContext, Diff, Approve, Reject, FetchArtifact, ListNewest, Why, Comment, Create, InboxDigest, Send, Ack,
    Claim, Open, ListLocks, Guard, Attend, Enroll, Retire, ListAgents,
    AnswerQuestion, ShowQuestion, Resolve, Inbox, Close, Land, Unblock, Adopt, Cancel, Block, Complete, Reclaim, Steer, Retry, Reassign, Archive, SettleEffect, DecideMany,
    ListTasks, Publish, ShowTask, Edit, Brief, Graph, DiffByFile,
    Status, ListMergeQueues, WhyFleet, ListProfiles, Stats, ShowSpending, Pause, Resume, ListHosts, DrainHost, ResumeHost, ForgetHost,
    ListSchedules, ShowSchedule, PauseSchedule, ResumeSchedule, TriggerSchedule, RemoveSchedule,
    MorningReport, ListRuns, ShowRun, ListEvents, ListRecentEvents, ShowReplay, RunLog, RunScreen, RunTranscript, WorkerLog, DaemonLog, LandingLog, ListArtifacts, DownloadArtifact,
];
