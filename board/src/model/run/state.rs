//! A run: one attempt at a task, by one actor.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{
    Check, CheckProgress, Code, Finding, Host, Judgement, LaunchId, Name, QuestionId, Result, RunExit, RunId,
    RunLimits, RunPlace, RunResult, RunReview, RunUsage, Span, Spend, Steering, Stopwatch, Task, TaskId,
    Teardown, Time, Token, text,
};

/// Where a run stands. Once it is not live, it never changes again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RunState {
    Working,
    WaitingOnOwner,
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
            Self::Working | Self::WaitingOnOwner => true,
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
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    Worker,
    RateLimited,
    Provider,
    Budget,
    Shutdown,
    Lease,
    Question,
    Exit,
    Signal,
    Timeout,
    Memory,
    NoResult,
    GaveUp,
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
            Self::Worker | Self::RateLimited | Self::Provider | Self::Budget | Self::Shutdown => {
                RunState::Released
            }
            Self::Lease | Self::Question => RunState::Expired,
            Self::Exit
            | Self::Signal
            | Self::Timeout
            | Self::Memory
            | Self::NoResult
            | Self::GaveUp
            | Self::Spawn
            | Self::Lost => RunState::Failed,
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
    /// Its worker left to wait for an answer, or its result waits for its check. It keeps its slot, its workspace and its locks.
    Parked,
    Free,
}

/// One attempt at a task.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub id: RunId,
    pub task: TaskId,
    pub actor: Name,
    /// Its task's own profile, if a fallback supplies the worker.
    pub stands_in_for: Option<Name>,
    pub token: Token,
    pub attempt: u32,
    /// Its task had had as many runs as it wants results.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retry: bool,
    /// How long its task could have been claimed before it was.
    pub waited: Option<Span>,
    pub state: RunState,
    pub reason: Option<Reason>,
    /// In words, why it ended without a result.
    pub detail: Option<String>,
    /// The latest heartbeat's note.
    pub note: Option<String>,
    #[serde(flatten)]
    pub result: RunResult,
    /// An agent claimed it, so nobody started a process for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pulled: bool,
    /// Another program ran it, and it came with its task. Its id says nothing of its age.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub imported: bool,
    /// Its latest question, until the answer has reached its worker.
    pub question: Option<QuestionId>,
    /// The question that a command was started again for. A command reads no brief, so it asks again.
    pub resumed_for: Option<QuestionId>,
    pub stopwatch: Stopwatch,
    #[serde(flatten)]
    pub exit: RunExit,
    #[serde(flatten)]
    pub place: RunPlace,
    pub started_at: Time,
    pub heartbeat_at: Option<Time>,
    /// How often a heartbeat has changed its note.
    #[serde(default, skip_serializing_if = "crate::model::task::is_zero")]
    pub notes: u32,
    pub lease_expires_at: Time,
    pub ended_at: Option<Time>,
    pub limits: RunLimits,
    pub seat: Seat,
    /// How many times its worker has been started.
    pub launches: u32,
    #[serde(flatten)]
    pub teardown: Teardown,
    /// How many tasks it has published.
    pub published: usize,
    /// It was started to find out whether a hold is still needed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub probing: bool,
    #[serde(flatten)]
    pub checking: CheckProgress,
    #[serde(flatten)]
    pub usage: RunUsage,
    #[serde(flatten)]
    pub review: RunReview,
    #[serde(flatten)]
    pub steering: Steering,
}

impl Run {
    pub fn new(
        id: RunId,
        task: &Task,
        actor: Name,
        token: Token,
        limits: RunLimits,
        place: RunPlace,
        now: Time,
    ) -> Self {
        Self {
            id,
            task: task.id,
            actor,
            stands_in_for: None,
            token,
            attempt: task.tries + 1,
            retry: task.tries >= task.spec.runs,
            waited: task.claimable_since.map(|since| now.since(since)),
            state: RunState::Working,
            reason: None,
            detail: None,
            note: None,
            result: RunResult::default(),
            pulled: false,
            imported: false,
            question: None,
            resumed_for: None,
            stopwatch: Stopwatch::started(now),
            exit: RunExit::default(),
            place,
            started_at: now,
            heartbeat_at: None,
            notes: 0,
            lease_expires_at: now + limits.lease,
            ended_at: None,
            limits,
            seat: Seat::Free,
            launches: 1,
            teardown: Teardown::default(),
            published: 0,
            probing: false,
            usage: RunUsage::default(),
            checking: CheckProgress::default(),
            review: RunReview::default(),
            steering: Steering::default(),
        }
    }

    /// The profile whose workspace and check it has.
    pub fn own_profile(&self) -> &Name {
        self.stands_in_for.as_ref().unwrap_or(&self.actor)
    }

    /// Whose seat a store counts it as having. A service takes no profile's, and no profile is called `drover`.
    pub fn seat_holder(&self) -> Name {
        if self.limits.service { Name::drover() } else { self.actor.clone() }
    }

    /// How long the next step of its check may take.
    pub fn check_timeout(&self) -> Span {
        let verify =
            self.limits.verify.as_ref().map_or(crate::Verify::USUAL_TIMEOUT, |verify| verify.timeout);
        self.limits.timeout.filter(|_| self.checking.uncommitted).unwrap_or(verify)
    }

    /// The latest start of its worker.
    pub fn launch(&self) -> LaunchId {
        LaunchId { run: self.id, nth: self.launches, tag: self.token.tag() }
    }

    pub(crate) fn renew(&mut self, now: Time) {
        self.lease_expires_at = now + self.limits.lease;
    }

    /// Whether its due time is the end of its lease and nothing else, so that a heartbeat need move only that.
    pub fn is_due_by_its_lease(&self) -> bool {
        self.seat == Seat::Taken
            && self.lease_end().is_some()
            && self.teardown.stop_at.is_none()
            && !self.needs_clock_order()
    }

    /// Takes in the heartbeats that a shared board has stored only as a later due time.
    pub fn with_due_time(mut self, due_at: Option<Time>) -> Self {
        if let Some(end) = due_at.filter(|&end| self.is_due_by_its_lease() && end > self.lease_expires_at) {
            (self.lease_expires_at, self.heartbeat_at) = (end, Some(end - self.limits.lease));
        }
        self
    }

    /// Takes a seat again, for another launch.
    pub(crate) fn relaunch(&mut self, host: &Host) {
        self.seat = Seat::Taken;
        self.launches += 1;
        self.usage.launch_spent = Spend::default();
        self.steering.interrupting = false;
        (self.teardown.exited, self.teardown.stop_at, self.teardown.stop_ordered) = (false, None, false);
        (self.place.host, self.place.boot) = (host.name.clone(), Some(host.boot.clone()));
    }

    /// Whether it still holds its task: it is live, its processes are not yet gone, or its result is being checked.
    pub fn is_open(&self) -> bool {
        self.state.is_live() || self.seat == Seat::Taken || self.awaits_check()
    }

    /// Whether it has a result whose check is pending or running.
    pub fn awaits_check(&self) -> bool {
        self.checking.check.as_ref().is_some_and(Check::is_open)
    }

    /// Whether its latest launch is that of its check, and not of its worker.
    pub fn is_checking(&self) -> bool {
        self.checking.check_launch == Some(self.launches)
    }

    /// Whether its result passed its check, once that is known.
    pub fn verified(&self) -> Option<bool> {
        self.checking.check.as_ref().and_then(Check::verdict)
    }

    /// Whether it has a result that counts, or still may.
    pub fn has_result(&self) -> bool {
        self.state == RunState::Submitted
            && !self.is_review()
            && self.sent_back().is_none()
            && (self.checking.check.is_none() || self.awaits_check() || self.verified() == Some(true))
    }

    /// Whether it is a reviewer's.
    pub fn is_review(&self) -> bool {
        self.review.reviews.is_some()
    }

    /// The judgement by which its result was sent back, if it was.
    pub fn sent_back(&self) -> Option<&Judgement> {
        self.review.judgements.last().filter(|judgement| judgement.finding != Finding::Approved)
    }

    /// What sets its workspace apart. Each review has one of its own.
    pub fn workspace_name(&self, task: &Task) -> String {
        if self.is_review() {
            format!("{}-review{}", task.id, self.id)
        } else {
            task.workspace_name(&self.actor)
        }
    }

    /// The commit at which it left its worktree.
    pub fn commit(&self) -> Option<&str> {
        self.place.checkout.as_ref().map(|checkout| checkout.commit.as_str())
    }

    /// Whether its branch is pushed to a remote, for the other hosts of a shared board.
    pub fn shares_its_branch(&self) -> bool {
        self.place.host_id.is_some() && self.place.branch.is_some() && self.review.delivery.remote.is_some()
    }

    /// The host of a shared board that alone has its work.
    pub fn only_host(&self) -> Option<crate::HostId> {
        self.place.host_id.filter(|_| !self.pulled && !self.shares_its_branch())
    }

    /// Whether it is parked and wants a seat again: it has its answer, or its check is due.
    pub fn is_resumable(&self) -> bool {
        self.seat == Seat::Parked
            && (self.state == RunState::Working
                || matches!(self.checking.check, Some(Check::Pending { not_before: None, .. })))
    }

    /// Whether it is parked only on its way to a next step, which is no new work: its check, or a steered turn.
    pub fn is_between_steps(&self) -> bool {
        self.awaits_check() || self.steering.interrupting
    }

    /// When its lease ends, while that is counting.
    pub fn lease_end(&self) -> Option<Time> {
        (self.state == RunState::Working && self.seat != Seat::Parked && !self.teardown.exited)
            .then_some(self.lease_expires_at)
    }

    /// What was left of its timeout when its stopwatch last turned.
    pub fn time_left(&self) -> Option<Span> {
        self.limits.timeout.map(|timeout| self.stopwatch.left_of(timeout))
    }

    /// When it passes its timeout. For a supervised run it is the keeper's clock that counts.
    pub(crate) fn timeout_at(&self) -> Option<Time> {
        self.stopwatch.passes(self.limits.timeout?)
    }

    /// Whether its keeper has yet to be told that the timeout has stopped or started counting.
    pub fn needs_clock_order(&self) -> bool {
        self.state.is_live() && self.limits.timeout.is_some() && self.stopwatch.told != self.stopwatch.turns
    }

    /// When it must next be looked at: by the dispatcher if it has a seat, and otherwise by whoever writes next.
    pub fn due_at(&self) -> Option<Time> {
        match self.seat {
            Seat::Taken if self.needs_clock_order() => Some(Time(0)),
            Seat::Taken if self.state.is_live() => {
                self.lease_end().into_iter().chain(self.teardown.stop_at).min()
            }
            Seat::Taken => self.teardown.stop_at,
            Seat::Free => self.lease_end().map(|end| end.min(self.timeout_at().unwrap_or(end))),
            Seat::Parked => {
                if let Some(Check::Pending { not_before, .. }) = self.checking.check {
                    not_before
                } else {
                    None
                }
            }
        }
    }

    /// Its state with the reason: `failed (timeout)`.
    pub fn outcome(&self) -> String {
        match self.reason {
            Some(reason) => format!("{} ({reason})", self.state),
            None if self.verified() == Some(false) => format!("{} (rejected)", self.state),
            None if self.sent_back().is_some() => format!("{} (sent back)", self.state),
            None => self.state.to_string(),
        }
    }
}

impl Run {
    /// Refuses a run that has ended.
    pub fn require_live(&self) -> Result<()> {
        if self.state.is_live() {
            return Ok(());
        }
        let why =
            self.detail.as_ref().map(|detail| format!(": {}", text::line(detail, 400))).unwrap_or_default();
        Code::RunOver.fail(format!(
            "run {} of task {} is over, {}{why}; stop working",
            self.id,
            self.task,
            self.outcome()
        ))
    }
}
