//! The JSON that programs read. These shapes are an interface: they gain fields and never lose one.
//! What is stored is free to differ.

use std::collections::BTreeMap;

use serde::Serialize;

pub use crate::rules::requests::{allowed_actions, check_action};
use crate::{
    Action, Artifact, Caller, Change, Comment, EffectState, Name, Question, Reason, Result, Run, RunId,
    RunState, Span, Task, TaskId, TaskState, Time, Tx, Verdict,
};

/// A task, as `add` and `list` give it.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[schemars(rename = "Task")]
pub struct TaskView {
    pub id: TaskId,
    pub title: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    pub state: TaskState,
    /// It goes up when the task changes in a way that bears on a decision about it.
    pub revision: u32,
    pub profile: Option<Name>,
    pub owner: Option<Name>,
    pub priority: i32,
    pub labels: Vec<String>,
    pub command: Option<Vec<String>>,
    pub needs: Vec<String>,
    pub after: Vec<TaskId>,
    /// Those of `after` that are not done, the blocked and cancelled ones first.
    pub waits_for: Vec<TaskId>,
    pub files: Vec<String>,
    pub runs_wanted: u32,
    pub not_before: Option<Time>,
    pub schedule: Option<String>,
    pub scheduled_at: Option<Time>,
    pub failures: u32,
    pub blocked_reason: Option<String>,
    pub blocked_cause: Option<crate::BlockCause>,
    pub cancelled_reason: Option<String>,
    /// Its owner was declared, rather than being its first claimant.
    pub owner_declared: bool,
    pub created_at: Time,
    pub finished_at: Option<Time>,
    pub retry_at: Option<Time>,
    /// Who worked on it last.
    pub worker: Option<Name>,
    pub attempts: Option<u32>,
    pub timeout: Option<Span>,
    pub verify: Option<String>,
    pub model: Option<String>,
    pub restart: Option<crate::Restart>,
    pub dir: Option<String>,
    pub base: Option<crate::Base>,
    pub env: BTreeMap<String, String>,
    #[serde(flatten)]
    pub spent: crate::Spend,
    pub archived: bool,
    /// How often a result was sent back.
    pub rejections: u32,
    /// Its next run is to rework a result that was sent back.
    pub sent_back: bool,
    /// Whose approval it waits for, while it is in review.
    pub reviewer: Option<Name>,
    /// The task whose plan it is part of, until that is approved.
    pub awaits_plan: Option<TaskId>,
    /// The branch that it is to land on.
    pub target: Option<String>,
    pub landed: Option<LandedView>,
    pub pull_request: Option<crate::ForgeLink>,
    /// The issue that it came from.
    pub issue: Option<crate::ForgeLink>,
}

/// Where a task's work arrived.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[schemars(rename = "Landed")]
pub struct LandedView {
    pub commit: String,
    pub target: String,
    pub at: Time,
}

/// A task with its history, as `show` gives it.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct TaskDetail {
    #[serde(flatten)]
    pub task: TaskView,
    /// Its result: the latest run's summary, or the one given by hand.
    pub summary: Option<String>,
    pub completed_by: Option<Name>,
    pub runs: Vec<RunView>,
    /// The runs whose results count.
    pub results: Vec<RunId>,
    pub comments: Vec<Comment>,
    pub questions: Vec<Question>,
    pub effects: Vec<EffectView>,
    /// The tasks that its runs published, which wait for its approval or did.
    pub plan: Vec<PlannedTask>,
    /// What the caller may do to it now.
    pub actions: Vec<Action>,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct PlannedTask {
    pub id: TaskId,
    pub title: String,
    pub state: TaskState,
    pub profile: Option<Name>,
}

/// An effect, without the output that it replays.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[schemars(rename = "Effect")]
pub struct EffectView {
    pub name: String,
    pub state: EffectState,
    pub run: RunId,
    pub at: Time,
}

/// A run. Its token is never shown.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[schemars(rename = "Run")]
pub struct RunView {
    pub id: RunId,
    pub task: TaskId,
    pub actor: Name,
    pub attempt: u32,
    pub state: RunState,
    pub reason: Option<Reason>,
    pub detail: Option<String>,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    pub note: Option<String>,
    pub summary: Option<String>,
    pub data: Option<serde_json::Value>,
    pub artifacts: Vec<Artifact>,
    pub changed: Option<Vec<Change>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed_left_out: Option<usize>,
    /// The processes that it left running, and that had to be stopped.
    pub stopped: Vec<crate::Leftover>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped_left_out: Option<usize>,
    pub pulled: bool,
    /// How a pulled run ended, in the words of `.agent-tasks/`.
    pub ended_as: Option<crate::Conclusion>,
    pub parked: bool,
    pub verified: Option<bool>,
    /// Its result is being checked, or waits to be.
    pub verifying: bool,
    /// If it is a reviewer's: the run whose result it reviews, and whether it approved that.
    pub reviews: Option<RunId>,
    pub approved: Option<bool>,
    /// What reviewers and the merge queue said of its result, in turn.
    pub judgements: Vec<crate::Judgement>,
    /// It is confined.
    pub sandbox: bool,
    /// The connections that its sandbox refused.
    pub network_denied: Vec<crate::Denial>,
    pub conversation: Option<String>,
    pub model: Option<String>,
    #[serde(flatten)]
    pub spent: crate::Spend,
    pub cpu_ms: Option<i64>,
    /// In bytes.
    pub peak_memory: Option<u64>,
    pub workspace: Option<String>,
    pub branch: Option<String>,
    pub commit: Option<String>,
    /// What its branch was cut from, and the commit that this meant at the time.
    pub base: Option<String>,
    pub base_commit: Option<String>,
    pub host: String,
    pub pid: Option<u32>,
    pub started_at: Time,
    pub heartbeat_at: Option<Time>,
    pub ended_at: Option<Time>,
    pub lease_expires_at: Option<Time>,
}

impl From<Run> for RunView {
    fn from(run: Run) -> Self {
        Self {
            id: run.id,
            lease_expires_at: run.lease_end(),
            verified: run.verified(),
            ended_as: crate::Conclusion::of(&run).filter(|_| run.pulled),
            verifying: run.awaits_check(),
            cpu_ms: run.usage.cpu.map(Span::millis),
            peak_memory: run.usage.peak_memory,
            task: run.task,
            actor: run.actor,
            attempt: run.attempt,
            state: run.state,
            reason: run.reason,
            detail: if let Some(crate::Check::Rejected { detail, .. }) = run.checking.check {
                Some(detail)
            } else {
                run.detail
            },
            exit_code: run.exit.exit_code,
            signal: run.exit.signal,
            note: run.note,
            summary: run.result.summary,
            data: run.result.data,
            artifacts: run.result.artifacts,
            changed: run.result.changed,
            stopped: run.teardown.stopped,
            stopped_left_out: run.teardown.stopped_left_out,
            changed_left_out: run.result.changed_left_out,
            pulled: run.pulled,
            reviews: run.review.reviews,
            approved: run.review.approves,
            judgements: run.review.judgements,
            sandbox: run.limits.sandbox,
            network_denied: run.usage.denied,
            conversation: run.usage.conversation,
            model: run.usage.model,
            spent: run.usage.spent,
            parked: run.seat == crate::Seat::Parked && run.state.is_live(),
            workspace: run.place.workspace,
            branch: run.place.branch,
            commit: run.place.checkout.as_ref().map(|checkout| checkout.commit.clone()),
            base: run.place.checkout.as_ref().map(|checkout| checkout.base.clone()),
            base_commit: run.place.checkout.map(|checkout| checkout.base_commit),
            host: run.place.host,
            pid: run.place.pid,
            started_at: run.started_at,
            heartbeat_at: run.heartbeat_at,
            ended_at: run.ended_at,
        }
    }
}

/// A task without its body, for lists.
pub fn task_line(tx: &Tx, task: Task) -> Result<TaskView> {
    let mut prerequisites = tx.prerequisites(task.id)?;
    let after = prerequisites.iter().map(|(id, _)| *id).collect();
    prerequisites.retain(|(_, state)| *state != TaskState::Done);
    prerequisites.sort_by_key(|(_, state)| state.as_an_obstacle());
    Ok(TaskView {
        id: task.id,
        revision: task.revision,
        blocked_cause: task.blocked_reason().and(task.block.as_ref()).map(|block| block.cause),
        owner: task.current_owner().cloned(),
        owner_declared: task.owner.is_some(),
        rejections: task.review.rejections,
        sent_back: !task.review.returned.is_empty() && !task.state.is_final(),
        reviewer: (task.state == TaskState::Review).then(|| {
            task.review.requested.as_ref().map_or_else(|| task.approver(), |owed| owed.reviewer.clone())
        }),
        awaits_plan: task.awaits_plan,
        target: task.landing.as_ref().map(|landing| landing.target.branch.clone()),
        pull_request: task.pull_request.clone(),
        issue: task.issue.clone(),
        landed: task.landed.clone().map(|landed| LandedView {
            commit: landed.commit,
            target: landed.target.branch,
            at: landed.at,
        }),
        cancelled_reason: task.cancelled_reason().map(str::to_owned),
        blocked_reason: task.blocked_reason().map(str::to_owned),
        after,
        waits_for: prerequisites.into_iter().map(|(id, _)| id).collect(),
        title: task.spec.title,
        body: None,
        state: task.state,
        profile: task.spec.profile,
        priority: task.spec.priority,
        labels: task.spec.labels,
        command: task.spec.command,
        needs: task.spec.needs,
        files: task.spec.files.iter().map(ToString::to_string).collect(),
        runs_wanted: task.spec.runs,
        not_before: task.spec.not_before,
        schedule: task.spec.slot.as_ref().map(|slot| slot.schedule.to_string()),
        scheduled_at: task.spec.slot.as_ref().map(|slot| slot.at),
        failures: task.failures,
        created_at: task.spec.created_at,
        finished_at: task.finished_at,
        retry_at: task.backoff.filter(|_| !task.state.is_final()).map(|backoff| backoff.until),
        worker: task.worker,
        attempts: task.spec.attempts,
        timeout: task.spec.timeout,
        verify: task.spec.verify,
        model: task.spec.model,
        restart: task.spec.restart,
        dir: task.spec.dir,
        base: task.spec.base,
        // A variable may be a secret that this reader was never given, and so cannot mask.
        env: Some(task.spec.env)
            .filter(|env| env.is_empty() || !tx.environment.is_for_a_sandbox())
            .unwrap_or_default(),
        spent: task.spent,
        archived: task.archived,
    })
}

pub fn task_view(tx: &Tx, id: TaskId) -> Result<TaskView> {
    let line = task_line(tx, tx.task(id)?)?;
    Ok(TaskView { body: Some(tx.body(id)?), ..line })
}

pub fn task_detail(tx: &Tx, id: TaskId, caller: Option<&Caller>) -> Result<TaskDetail> {
    let task = tx.task(id)?;
    let actions = caller.map_or(Ok(Vec::new()), |caller| allowed_actions(tx, caller, &task))?;
    let planned = |task: Task| PlannedTask {
        id: task.id,
        title: task.spec.title,
        state: task.state,
        profile: task.spec.profile,
    };
    let plan = task
        .plan
        .iter()
        .filter_map(|&id| tx.find_task(id).transpose())
        .map(|task| task.map(planned))
        .collect::<Result<_>>()?;
    let (completed_by, summary) = match (task.verdict, task.results.last()) {
        (Some(Verdict::Completed { by, summary }), _) => (Some(by), Some(summary)),
        (Some(Verdict::Cancelled { .. }), _) | (Some(Verdict::Closed { .. }) | None, None) => (None, None),
        (Some(Verdict::Closed { .. }) | None, Some(&run)) => (None, tx.run(run)?.result.summary),
    };
    Ok(TaskDetail {
        task: task_view(tx, id)?,
        summary,
        completed_by,
        actions,
        results: task.results,
        plan,
        runs: tx.runs_of(id)?.into_iter().map(RunView::from).collect(),
        comments: tx.comments(id)?,
        questions: tx.questions(id)?,
        effects: tx
            .effects(id)?
            .into_iter()
            .map(|effect| EffectView {
                name: effect.name,
                state: effect.state,
                run: effect.run,
                at: effect.at,
            })
            .collect(),
    })
}
