//! A run: one attempt at a task, by one actor.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{LaunchId, Name, RunId, RunLimits, TaskId, Time, Token};

/// Where a run stands. Once it is not live, it never changes again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RunState {
    Working,
    Submitted,
    Released,
    Expired,
    Failed,
    Blocked,
    Cancelled,
}

impl RunState {
    pub fn is_live(self) -> bool {
        match self {
            Self::Working => true,
            Self::Submitted
            | Self::Released
            | Self::Expired
            | Self::Failed
            | Self::Blocked
            | Self::Cancelled => false,
        }
    }
}

/// Why a run ended without a result.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    Worker,
    RateLimited,
    Shutdown,
    Lease,
    Exit,
    Signal,
    Timeout,
    NoResult,
    Spawn,
    Lost,
    Cancel,
    Reclaim,
    Reassign,
    Block,
}

impl Reason {
    /// The state in which this reason leaves a run.
    pub fn state(self) -> RunState {
        match self {
            Self::Worker | Self::RateLimited | Self::Shutdown => RunState::Released,
            Self::Lease => RunState::Expired,
            Self::Exit | Self::Signal | Self::Timeout | Self::NoResult | Self::Spawn | Self::Lost => {
                RunState::Failed
            }
            Self::Cancel | Self::Reclaim | Self::Reassign | Self::Block => RunState::Cancelled,
        }
    }
}

/// Whether a run takes up one of its profile's seats.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Seat {
    /// From the claim until the whole process tree is gone, even if the run ends sooner.
    Taken,
    Free,
}

/// One attempt at a task.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub id: RunId,
    pub task: TaskId,
    pub actor: Name,
    pub token: Token,
    pub attempt: u32,
    pub state: RunState,
    pub reason: Option<Reason>,
    /// In words, why it ended without a result.
    pub detail: Option<String>,
    /// The latest heartbeat's note.
    pub note: Option<String>,
    pub summary: Option<String>,
    /// The end of its output, kept for the next attempt's brief when there is no result.
    pub last_output: Option<String>,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    pub workspace: Option<String>,
    pub host: String,
    /// The boot of the host in which it was claimed.
    pub boot: Option<String>,
    /// For people to read. No process is ever signalled by this number alone.
    pub pid: Option<u32>,
    pub started_at: Time,
    pub heartbeat_at: Option<Time>,
    pub lease_expires_at: Time,
    pub ended_at: Option<Time>,
    pub limits: RunLimits,
    pub seat: Seat,
    /// How many times its worker has been started.
    pub launches: u32,
    /// Once it has ended: when to order its processes stopped, or to order it again.
    pub stop_at: Option<Time>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stop_ordered: bool,
    /// Processes that outlived SIGKILL.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub survivors: Vec<u32>,
    /// How many tasks it has published.
    pub published: usize,
}

impl Run {
    /// The latest start of its worker.
    pub fn launch(&self) -> LaunchId {
        LaunchId { run: self.id, nth: self.launches }
    }

    /// Whether it still holds its task: it is live, or its processes are not yet gone.
    pub fn is_open(&self) -> bool {
        self.state.is_live() || self.seat == Seat::Taken
    }

    /// When the dispatcher must next look at it.
    pub fn due_at(&self) -> Option<Time> {
        match self.seat {
            Seat::Taken if self.state.is_live() => Some(self.lease_expires_at),
            Seat::Taken => self.stop_at,
            Seat::Free => None,
        }
    }

    /// Its state with the reason: `failed (timeout)`.
    pub fn outcome(&self) -> String {
        match self.reason {
            Some(reason) => format!("{} ({reason})", self.state),
            None => self.state.to_string(),
        }
    }
}
