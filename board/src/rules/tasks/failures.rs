//! Failed tasks in groups: what those that failed alike have in common, and the command that retries them.

use crate::command_line::{for_many, retry_failed};
use crate::rules::selection;
use crate::store::RunQuery;
use crate::{BlockCause, Ids, Reason, Remedy, Result, Selection, StateFilter, Task, TaskId, Tx};

/// `None` unless it is blocked, and trying again is what would move it on.
pub(crate) fn cause(tx: &Tx, task: &Task) -> Result<Option<String>> {
    let Some(block) = task.block.as_ref().filter(|_| task.blocked_reason().is_some()) else {
        return Ok(None);
    };
    let what = match block.cause {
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
        | BlockCause::PullRequestClosed
        | BlockCause::PrerequisitesConflict => return Ok(None),
    };
    // Unrelated work fails with the same exit code.
    let schedule = task.spec.slot.as_ref().map(|slot| format!(" in schedule {}", slot.schedule));
    let source = schedule.or_else(|| Some(format!(" in {}", task.spec.labels.first()?)));
    Ok(Some(what + &source.unwrap_or_default()))
}

/// The command that retries `tasks` and no others. Where they are too many to list and no filter finds just them, it
/// shows them instead.
pub(crate) fn retry_command(tx: &Tx, tasks: &[TaskId]) -> Result<String> {
    let mut tasks = tasks.to_vec();
    tasks.sort();
    tasks.dedup();
    let steps: Vec<Remedy> = tasks.iter().map(|task| Remedy::Retry { task: task.0 }).collect();
    if let Some(listed) = for_many(&steps) {
        return Ok(listed);
    }
    if let [first, .., last] = tasks[..] {
        let spec = tx.task(first)?.spec;
        let own = (spec.slot.map(|slot| slot.schedule), spec.labels.into_iter().take(1).collect());
        for (schedule, labels) in [(None, Vec::new()), own] {
            let (ids, states) = (vec![Ids::Range(first, last)], vec![StateFilter::Failed]);
            let filter = Selection { seen: Vec::new(), ids, states, profile: None, labels, schedule };
            if selection::select(tx, &filter)? == tasks {
                return Ok(retry_failed(first, last, &filter.schedule, filter.labels.first()));
            }
        }
    }
    Ok(Remedy::ListTasks { state: Some("blocked".into()) }.to_string())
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
