//! A task, and how far it has got.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{
    Block, BlockCause, File, ForgeLink, HostId, LandMethod, Landed, Landing, Name, OwedReview, Queue,
    Returned, ReviewProgress, RunId, Span, Spec, Spend, Target, TaskId, Time,
};

/// Where a task stands. It follows from the task's other fields, and only `settle` sets it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantArray, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TaskState {
    #[default]
    Waiting,
    Ready,
    Running,
    Blocked,
    Review,
    Landing,
    Done,
    Cancelled,
}

impl TaskState {
    /// Every state, in the order that work passes through them.
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    /// For sorting prerequisites: the more that one in this state holds others up, the lower.
    pub fn as_an_obstacle(self) -> u8 {
        match self {
            Self::Blocked | Self::Cancelled => 0,
            Self::Review => 1,
            Self::Waiting | Self::Ready | Self::Running | Self::Landing => 2,
            Self::Done => 3,
        }
    }

    /// Whether a task in this state is finished. Only a request to land a done task changes that.
    pub fn is_final(self) -> bool {
        match self {
            Self::Done | Self::Cancelled => true,
            Self::Waiting | Self::Ready | Self::Running | Self::Blocked | Self::Review | Self::Landing => {
                false
            }
        }
    }
}

/// A task and its progress.
#[serde_with::apply(bool => #[serde(default, skip_serializing_if = "std::ops::Not::not")])]
#[serde_with::apply(Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")])]
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: TaskId,
    #[serde(skip)]
    pub spec: Spec,
    pub state: TaskState,
    /// It goes up when the task changes in a way that bears on a decision about it.
    #[serde(default)]
    pub revision: u32,
    /// Prerequisites that are not done. Counting spares a fan-in from reading them all each time.
    pub unmet: u32,
    /// Its `--at` time has not come.
    pub early: bool,
    /// The runs that are live, or whose processes are not yet gone.
    pub open: Vec<RunId>,
    /// The runs whose results count.
    pub results: Vec<RunId>,
    /// The actor of each run that is open or has a result. Each takes one of the task's slots.
    pub claims: Vec<(RunId, Name)>,
    /// Its declared owner.
    pub owner: Option<Name>,
    /// The claim that it belongs to, if it has no declared owner.
    pub claimant: Option<RunId>,
    /// It will not close by itself: a result came from a pulled run, or it has been in review.
    pub for_review: bool,
    /// Review notes that have no disposition.
    pub open_notes: u32,
    /// The file that was held when it last came up.
    pub behind: Option<File>,
    /// Another slot of its schedule was at work when it last came up.
    pub out_of_turn: bool,
    /// Its last run, if that probed a hold and failed. Other tasks then get their turn as the probe first.
    pub failed_probe: Option<RunId>,
    /// Runs so far, not counting those whose worker never started.
    pub tries: u32,
    pub failures: u32,
    /// Releases by the worker, in a row.
    pub releases: u32,
    /// Its runs that a shutdown has cut off, in a row.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub shutdowns: u32,
    /// Since when its runs have met nothing but rate limits.
    pub rate_limited_since: Option<Time>,
    /// By all its runs, and how much of that no longer counts against its budget.
    #[serde(default, skip_serializing_if = "Spend::is_nothing")]
    pub spent: Spend,
    #[serde(default, skip_serializing_if = "Spend::is_nothing")]
    pub spend_forgiven: Spend,
    pub backoff: Option<Backoff>,
    /// Since when it has stood in a queue.
    pub claimable_since: Option<Time>,
    pub block: Option<Block>,
    pub verdict: Option<Verdict>,
    #[serde(default, skip_serializing_if = "ReviewProgress::is_untouched")]
    pub review: ReviewProgress,
    /// The task whose result must be approved before this one may start.
    pub awaits_plan: Option<TaskId>,
    /// The tasks that its runs published as a plan.
    pub plan: Vec<TaskId>,
    pub landing: Option<Landing>,
    /// What it was asked by hand to land with. That holds for its later rounds too.
    pub land_request: Option<(LandMethod, Target)>,
    /// The verdict that it had before that request, and gets back when it lands.
    pub earlier_verdict: Option<Verdict>,
    pub landed: Option<Landed>,
    pub pull_request: Option<ForgeLink>,
    /// The issue that it came from.
    pub issue: Option<ForgeLink>,
    /// Its branch goes to a remote that other boards may push theirs to.
    pub has_a_unique_branch: bool,
    /// The closed run whose locks it keeps until it has landed.
    pub locks_kept_by: Option<RunId>,
    /// Who worked on it last. The task's events go to that worker's log.
    pub worker: Option<Name>,
    pub finished_at: Option<Time>,
    pub archived: bool,
}

pub(crate) fn is_zero(count: &u32) -> bool {
    *count == 0
}

/// The pause before a task is tried again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Backoff {
    pub until: Time,
    pub length: Span,
}

/// A person's decision to end a task. It takes effect once the task's processes are gone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Completed { by: Name, summary: String },
    Closed { by: Name },
    Cancelled { by: Name, reason: Option<String> },
}

impl Task {
    pub fn new(id: TaskId, spec: Spec) -> Self {
        Self { id, spec, ..Self::default() }
    }

    /// The state that the task's other fields add up to.
    pub fn due_state(&self) -> TaskState {
        if self.review.run.is_some() {
            return TaskState::Review;
        }
        if !self.open.is_empty() {
            return TaskState::Running;
        }
        match &self.verdict {
            Some(Verdict::Cancelled { .. }) => TaskState::Cancelled,
            Some(Verdict::Completed { .. } | Verdict::Closed { .. }) => TaskState::Done,
            None if self.is_moving_its_target() => TaskState::Landing,
            None if self.block.is_some() => TaskState::Blocked,
            None if !self.has_all_results() && self.must_wait() => TaskState::Waiting,
            None if !self.has_all_results() => TaskState::Ready,
            None if !self.is_approved() => TaskState::Review,
            None if self.landing.is_none() => TaskState::Done,
            // A prerequisite is on its own way to the target, and its commits would land with this task's.
            None if self.unmet > 0 => TaskState::Waiting,
            None => TaskState::Landing,
        }
    }

    fn must_wait(&self) -> bool {
        self.unmet > 0 || self.early || self.awaits_plan.is_some()
    }

    pub fn has_all_results(&self) -> bool {
        self.results.len() >= self.spec.runs as usize || self.landing.is_some()
    }

    /// Whether its results are in, and need nobody's word any more.
    pub fn is_approved(&self) -> bool {
        let closes_by_itself = !self.for_review && (self.owner.is_none() || self.spec.opened);
        self.has_all_results()
            && self.review.owed.is_empty()
            && self.open_notes == 0
            && (self.review.accepted || closes_by_itself)
    }

    pub fn is_moving_its_target(&self) -> bool {
        self.landing.as_ref().is_some_and(|landing| landing.moving)
    }

    /// The approval that it needs next, once its results are in.
    pub fn next_review(&self) -> Option<&OwedReview> {
        self.review.owed.first().filter(|_| self.has_all_results())
    }

    /// The same, if a profile is to give it.
    pub fn profile_review(&self) -> Option<&OwedReview> {
        self.next_review().filter(|owed| owed.reviewer != Name::operator())
    }

    /// Whether it moves on only when somebody acts.
    pub fn needs_a_person(&self) -> bool {
        match self.state {
            TaskState::Blocked => true,
            TaskState::Review => self.review.run.is_none() && self.profile_review().is_none(),
            TaskState::Waiting
            | TaskState::Ready
            | TaskState::Running
            | TaskState::Landing
            | TaskState::Done
            | TaskState::Cancelled => false,
        }
    }

    /// Whether `actor` is one whose approval it waits for, if it waits for a person's.
    pub fn may_approve(&self, actor: &Name) -> bool {
        if self.next_review().is_some() { *actor == Name::operator() } else { self.may_close(actor) }
    }

    /// The one of those that advice is for.
    pub fn approver(&self) -> Name {
        if self.next_review().is_some() { Name::operator() } else { self.answerer() }
    }

    /// The result that was sent back, and that the next run is to rework.
    pub fn next_rework(&self) -> Option<&Returned> {
        let is_taken = |returned: &&Returned| {
            self.spec.runs > 1 && self.claims.iter().any(|(_, actor)| Some(actor) == returned.author.as_ref())
        };
        self.review.returned.iter().find(|returned| !is_taken(returned))
    }

    /// Each mention of the host that has its work.
    pub fn work_hosts(&mut self) -> impl Iterator<Item = &mut Option<HostId>> {
        let ReviewProgress { owed, requested, returned, .. } = &mut self.review;
        (owed.iter_mut().chain(requested).map(|owed| &mut owed.host))
            .chain(returned.iter_mut().map(|returned| &mut returned.host))
            .chain(self.landing.iter_mut().map(|landing| &mut landing.host))
    }

    /// Its declared owner, or else the claimant that it belongs to.
    pub fn current_owner(&self) -> Option<&Name> {
        self.owner.as_ref().or_else(|| {
            self.claims.iter().find(|(run, _)| Some(*run) == self.claimant).map(|(_, actor)| actor)
        })
    }

    /// Who answers its questions.
    pub fn answerer(&self) -> Name {
        self.owner.clone().unwrap_or_else(Name::operator)
    }

    /// Whether `actor` is one who closes it.
    pub fn may_close(&self, actor: &Name) -> bool {
        self.current_owner() == Some(actor) || self.answerer() == *actor
    }

    /// The queue that this task belongs in, whether or not it can be claimed now.
    pub fn route(&self) -> Queue {
        if let Some(OwedReview { reviewer, host, .. }) = self.profile_review() {
            let (profile, failed_probe) = (Some(reviewer.clone()), self.failed_probe);
            return Queue { profile, host: *host, failed_probe, review: true, ..Queue::default() };
        }
        let rework = self.next_rework();

        let mut except: Vec<Name> =
            self.claims.iter().filter(|_| self.spec.runs > 1).map(|(_, actor)| actor.clone()).collect();
        except.sort();
        Queue {
            except,
            behind: self.behind.clone(),
            failed_probe: self.failed_probe,
            out_of_turn: self.spec.slot.clone().filter(|_| self.out_of_turn),
            resting: false,
            service: self.spec.restart.is_some(),
            review: false,
            rework: rework.is_some(),
            profile: self.spec.profile.clone().or_else(|| rework?.author.clone()),
            needs: self.spec.needs.clone(),
            command: self.spec.command.is_some(),
            host: self.spec.host.filter(|_| self.spec.needs.is_empty()).or_else(|| rework?.host),
            based: self.spec.base.is_some(),
        }
    }

    /// The queue that this task stands in, if it can be claimed now.
    pub fn queue(&self) -> Option<Queue> {
        self.counted_in().filter(|queue| !queue.resting)
    }

    /// Starts, at `now`, or ends the time that it waits to be claimed.
    pub fn update_wait_start(&mut self, now: Time) {
        self.claimable_since = self.queue().and(self.claimable_since.or(Some(now)));
    }

    /// The queue that it stands in, or rests beside while it backs off.
    pub fn counted_in(&self) -> Option<Queue> {
        let wants_a_run = match self.profile_review() {
            Some(_) => self.open.is_empty(),
            None => {
                self.claims.len() < self.spec.runs as usize
                    && !self.has_all_results()
                    && self.review.run.is_none()
                    && !self.must_wait()
            }
        };
        (wants_a_run && self.verdict.is_none() && self.block.is_none())
            .then(|| Queue { resting: self.backoff.is_some(), ..self.route() })
    }

    /// When time alone will next change this task.
    pub fn due_at(&self) -> Option<Time> {
        if self.state.is_final() {
            return None;
        }
        let start = self.spec.not_before.filter(|_| self.early);
        start.into_iter().chain(self.backoff.map(|backoff| backoff.until)).min()
    }

    /// Whether it is blocked for having used up its attempts.
    pub fn has_failed(&self) -> bool {
        self.state == TaskState::Blocked
            && self.block.as_ref().is_some_and(|block| block.cause == BlockCause::Attempts)
    }

    /// Why it is blocked, while it is.
    pub fn blocked_reason(&self) -> Option<&str> {
        self.block.as_ref().filter(|_| self.state == TaskState::Blocked).map(|block| block.reason.as_str())
    }

    /// Why it was cancelled, if its run's end did that.
    pub fn cancelled_reason(&self) -> Option<&str> {
        if let Some(Verdict::Cancelled { reason, .. }) = &self.verdict { reason.as_deref() } else { None }
    }

    /// Adds the end of the last run's output to the reason, if the task has just used up its attempts.
    pub(crate) fn quote_output(&mut self, output: &str) {
        let lines: Vec<_> = output.lines().map(|line| crate::text::clip(line, 300)).collect();
        if let Some(block) =
            self.block.as_mut().filter(|block| block.cause == BlockCause::Attempts && !lines.is_empty())
        {
            block.reason +=
                &format!("\nIts output ended:\n{}", lines[lines.len().saturating_sub(10)..].join("\n"));
        }
    }

    /// Forgets what counts against the task, so that it gets all its attempts again, at once.
    pub(crate) fn reset_failures(&mut self) {
        self.spend_forgiven = self.spent;
        self.failures = 0;
        (self.review.failures, self.review.unattended_rejections) = (0, 0);
        (self.releases, self.shutdowns) = (0, 0);
        self.rate_limited_since = None;
        self.backoff = None;
    }
}

impl Task {
    /// What sets its workspace and its branch apart. Independent runs must not see each other's work.
    pub fn workspace_name(&self, profile: &Name) -> String {
        if self.spec.runs > 1 { format!("{}-{profile}", self.id) } else { self.id.to_string() }
    }

    /// The branch that `profile` works on. Git forbids dots in several places that a name allows them.
    pub fn branch(&self, profile: &Name) -> String {
        let name = self.workspace_name(profile).replace('.', "+");
        if self.has_a_unique_branch {
            format!("drover/{name}-{}-work", self.tag())
        } else {
            format!("drover/{name}")
        }
    }

    /// The branch of its pull request. Only results that have passed their checks and reviews are pushed there.
    pub fn pull_request_branch(&self) -> String {
        format!("drover/{}-{}", self.id, self.tag())
    }

    /// What sets it apart from another board's task with the same id.
    fn tag(&self) -> String {
        crate::text::digest(self.spec.idempotency_key.as_bytes())[..8].into()
    }

    /// Whether it is finished, or will be once its processes are gone.
    pub fn is_decided(&self) -> bool {
        self.state.is_final() || self.verdict.is_some()
    }

    /// Whether all that is left for it is to be merged on the forge.
    pub fn is_with_its_forge(&self) -> bool {
        self.state == TaskState::Landing
            && self.landing.as_ref().is_some_and(|landing| landing.method == LandMethod::Pr)
    }
}
