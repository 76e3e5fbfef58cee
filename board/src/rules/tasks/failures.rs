//! Why a task has failed, in words that tasks which failed alike have in common.

use crate::store::RunQuery;
use crate::{BlockCause, Reason, Result, Task, Tx};

/// `None` unless it is blocked, and trying again is what would move it on.
pub(crate) fn cause(tx: &Tx, task: &Task) -> Result<Option<String>> {
    let Some(block) = task.block.as_ref().filter(|_| task.blocked_reason().is_some()) else {
        return Ok(None);
    };
    Ok(Some(match block.cause {
        BlockCause::Attempts => of_last_run(tx, task)?,
        BlockCause::Releases => "given back too often".into(),
        BlockCause::RateLimited => "the provider's limits or errors".into(),
        BlockCause::Budget => "over budget".into(),
        BlockCause::Operator
        | BlockCause::Worker
        | BlockCause::PrerequisiteCancelled
        | BlockCause::Question
        | BlockCause::Effect
        | BlockCause::Rounds
        | BlockCause::Landing
        | BlockCause::PrerequisitesConflict => return Ok(None),
    }))
}

/// What sets its failure apart from others of the same cause.
pub(crate) fn last_words(tx: &Tx, task: &Task) -> Result<String> {
    let run = tx.runs(&RunQuery::Of { task: task.id, last: 1 })?.pop().filter(|_| task.has_failed());
    let said =
        run.as_ref().and_then(|run| run.detail.as_deref()).or(task.blocked_reason()).unwrap_or_default();
    let common = format!("{}: ", of_last_run(tx, task)?);
    Ok(said.strip_prefix(&common).unwrap_or(said).lines().next().unwrap_or_default().into())
}

fn of_last_run(tx: &Tx, task: &Task) -> Result<String> {
    let Some(run) = tx.runs(&RunQuery::Of { task: task.id, last: 1 })?.pop() else {
        return Ok("unknown".into());
    };
    Ok(match (run.reason, run.exit.exit_code, run.exit.signal) {
        (Some(Reason::Exit), Some(code @ 1..), _) => format!("exit code {code}"),
        (Some(Reason::Signal), _, Some(signal)) => format!("killed by signal {signal}"),
        (Some(Reason::Lease), ..) => "lease ran out".into(),
        (Some(Reason::Memory), ..) => "memory limit".into(),
        (Some(Reason::Spawn), ..) => "could not start".into(),
        (Some(reason), ..) => reason.to_string().replace('_', " "),
        (None, ..) => "result was rejected".into(),
    })
}
