//! Which model a run uses.

use crate::store::RunQuery;
use crate::{Finding, Policy, Reason, Result, Run, RunState, Task, Tx};

const RUNS_READ: usize = 200;

/// The task's own model, which is meant for its own profile's agent. Otherwise the profile's next, for each setback.
pub(super) fn choose(tx: &Tx, run: &Run, task: &Task, policy: &Policy) -> Result<Option<String>> {
    let is_the_author = !run.is_review() && run.stands_in_for.is_none();
    if let Some(own) = task.spec.model.as_ref().filter(|_| is_the_author && policy.takes_a_model) {
        return Ok(Some(own.clone()));
    }
    if policy.models.len() < 2 {
        return Ok(policy.models.first().cloned());
    }
    let earlier = tx.runs(&RunQuery::Of { task: task.id, last: RUNS_READ })?;
    let alike =
        earlier.iter().filter(|other| other.actor == run.actor && other.is_review() == run.is_review());
    let setbacks = alike.filter(|other| is_a_setback(other)).count();
    Ok(policy.models.get(setbacks).or(policy.models.last()).cloned())
}

/// Whether a better model might have done better. A lost machine or a conflict with the target says nothing of that.
fn is_a_setback(run: &Run) -> bool {
    let failed = match run.reason {
        None | Some(Reason::Spawn | Reason::Lost) => false,
        Some(reason) => reason == Reason::Lease || reason.state() == RunState::Failed,
    };
    let rejected = run.sent_back().is_some_and(|judgement| judgement.finding != Finding::Conflict);
    failed || rejected || run.verified() == Some(false)
}
