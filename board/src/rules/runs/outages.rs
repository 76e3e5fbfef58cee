//! Whose trouble an agent's error is: its account's, which holds the profile, or its task's.

use crate::store::RunQuery;
use crate::{AgentError, Exit, HoldCause, Reason, Result, Run, RunId, Task, Time, Tx};

const RUNS_SEARCHED: usize = 200;

/// An agent's trouble that the profile's next run would meet too, however this one ended.
pub(super) struct ProfileOutage {
    pub cause: HoldCause,
    pub reason: String,
    pub ends: Option<Time>,
}

impl ProfileOutage {
    pub fn of(exit: &Exit) -> Option<Self> {
        let trouble = agent_trouble(exit)?;
        let (cause, ends) = match trouble {
            AgentError::RateLimited { resets_at, .. } => (HoldCause::RateLimited, *resets_at),
            AgentError::Unauthenticated { .. } => (HoldCause::Unauthenticated, None),
            AgentError::Provider { .. } => (HoldCause::Provider, None),
            AgentError::Failed { .. } => return None,
        };
        Some(Self { cause, reason: trouble.sentence(), ends })
    }
}

/// What an agent said was wrong, unless a limit cut it short.
pub(super) fn agent_trouble(exit: &Exit) -> Option<&AgentError> {
    exit.agent.as_ref()?.trouble.as_ref().filter(|_| !exit.timed_out && exit.over_memory.is_none())
}

/// `exit` as an ordinary failure, if its provider's error is this task's alone.
pub(super) fn as_the_tasks_own(tx: &Tx, run: &mut Run, exit: &Exit) -> Result<Option<Exit>> {
    let Some(AgentError::Provider { detail, no_such_model }) = agent_trouble(exit) else { return Ok(None) };
    let task = tx.task(run.task)?;
    let detail = if *no_such_model && run.usage.model.is_some() && run.usage.model == task.spec.model {
        detail.clone()
    } else if others_get_through(tx, run, &task)? {
        run.exit.refused_alone = true;
        format!("{detail} (other tasks do not meet this error)")
    } else {
        return Ok(None);
    };
    let mut own = exit.clone();
    own.agent
        .iter_mut()
        .for_each(|agent| agent.trouble = Some(AgentError::Failed { detail: detail.clone() }));
    Ok(Some(own))
}

/// Whether the task's last run met such an error too, and the very next probe, by another task, did not.
fn others_get_through(tx: &Tx, run: &Run, task: &Task) -> Result<bool> {
    let latest = tx.runs(&RunQuery::Of { task: task.id, last: 2 })?;
    let Some(before) = latest.iter().find(|other| other.id != run.id && other.actor == run.actor) else {
        return Ok(false);
    };
    if run.probing || before.reason != Some(Reason::Provider) {
        return Ok(!run.probing && before.exit.refused_alone);
    }
    for id in (before.id.0 + 1..run.id.0).take(RUNS_SEARCHED) {
        if let Some(probe) = tx.find_run(RunId(id))?.filter(|other| other.actor == run.actor && other.probing)
        {
            return Ok(!matches!(probe.reason, Some(Reason::Provider | Reason::RateLimited | Reason::Spawn)));
        }
    }
    Ok(false)
}
