//! What became of a worker's processes, as its keeper saw it. Keepers store this, so it only ever gains fields.

use serde::{Deserialize, Serialize};

use crate::{File, Span, Spend, Time};

/// The end of a worker's whole process tree.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exit {
    pub status: Status,
    pub at: Time,
    /// The keeper stopped it for passing its timeout.
    #[serde(default)]
    pub timed_out: bool,
    /// The keeper stopped it because it was told to terminate itself.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shut_down: bool,
    /// The keeper stopped it for holding this many bytes of memory.
    pub over_memory: Option<u64>,
    pub cpu: Option<Span>,
    pub peak_memory: Option<u64>,
    /// All that its own events said, if it is an agent.
    pub agent: Option<Box<AgentReport>>,
    /// The end of its stdout.
    #[serde(default)]
    pub stdout: String,
    /// The last line of its stderr that is not blank.
    #[serde(default)]
    pub complaint: String,
    /// The end of both streams, in the order read.
    #[serde(default)]
    pub output: String,
    /// The files that it changed, if its task declares any.
    pub changed: Option<Vec<File>>,
    /// Where it left its worktree, if it had one.
    pub checkout: Option<Box<Checkout>>,
    /// Why git could not tell one of those two.
    pub git_error: Option<String>,
    /// The processes that it left behind, and that had to be stopped.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stopped: Vec<Leftover>,
    /// How many more there were.
    #[serde(default)]
    pub stopped_left_out: usize,
    /// What its sandbox refused it connections to, as entries for `network`.
    #[serde(default, skip_serializing_if = "<[String]>::is_empty")]
    pub denied: Box<[String]>,
}

/// A process that outlived the worker which started it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Leftover {
    pub pid: u32,
    pub command: String,
    /// It was still at work when it was stopped.
    pub busy: bool,
}

impl std::fmt::Display for Leftover {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "`{}` (pid {}{})", self.command, self.pid, if self.busy { ", busy" } else { "" })
    }
}

impl Exit {
    /// An exit of which nothing but the status is known.
    pub fn bare(status: Status, at: Time) -> Self {
        Self { status, at, ..Self::default() }
    }
}

/// What an agent's structured events have said so far, in one launch.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentReport {
    /// The id by which its conversation can be resumed.
    pub conversation: Option<String>,
    /// In this launch alone, and in all.
    pub spent: Spend,
    /// What its last error was, unless it has got over it. This counts only at the exit.
    pub trouble: Option<AgentError>,
    /// Its model has replied, so its conversation surely holds what it was told.
    pub replied: bool,
}

/// An error that an agent reported, as its preset classifies it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentError {
    RateLimited {
        detail: String,
        resets_at: Option<Time>,
    },
    Unauthenticated {
        detail: String,
    },
    /// Any other error from its provider. That is taken for the account's, until it proves to be the task's.
    Provider {
        detail: String,
        /// The provider does not know the model that was asked for.
        no_such_model: bool,
    },
    /// An ordinary failure, in the agent's words.
    Failed {
        detail: String,
    },
}

impl AgentError {
    pub(crate) fn sentence(&self) -> String {
        match self {
            Self::RateLimited { detail, .. } => format!("rate-limited: {detail}"),
            Self::Unauthenticated { detail } => format!("its agent is not logged in: {detail}"),
            Self::Provider { detail, .. } => format!("its provider gave an error: {detail}"),
            Self::Failed { detail } => format!("its agent failed: {detail}"),
        }
    }
}

/// How a worker's own process ended.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Code(i32),
    Signal(i32),
    /// It may have run, and nobody knows how it ended.
    Lost(String),
    /// The daemon or the keeper died between the claim and the start.
    #[default]
    NeverStarted,
    Unstartable {
        fault: Fault,
        error: String,
    },
}

/// Who is to blame for a worker that cannot be started.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// The task's own command or folder.
    Task,
    /// The commits of the task's prerequisites cannot be put together, so another attempt would fare the same.
    Prerequisites,
    /// The profile's program: any other task would fare the same.
    Profile,
    /// The profile's folder, repository or base, which a fallback would need too.
    Workspace,
    /// The machine lacks something, such as descriptors, processes or inodes.
    Machine,
}

/// A worktree, as a run left it.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkout {
    /// `None` if no branch was checked out.
    pub branch: Option<String>,
    pub commit: String,
    /// What its branch was cut from, and the commit that this meant at the time.
    pub base: String,
    pub base_commit: String,
    pub repository: Option<String>,
    pub target: Option<crate::Target>,
    /// The prerequisites whose commits it started with, though its base lacked them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub merged: Vec<crate::TaskId>,
    /// The commits of other branches that it was built on. They are not its work, even if its target lacks them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub built_on: Vec<String>,
    /// For a reviewer: git's summary of the files that it would bring to its target.
    pub changed_files: Option<String>,
}
