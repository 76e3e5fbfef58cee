//! Whose trouble an agent's error is: its account's, which holds the profile, or its task's.

use crate::store::RunQuery;
use crate::{AgentError, Exit, HoldCause, Reason, Result, Run, RunId, RunState, Task, Time, Tx, text};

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
    run.exit.provider_error = Some(fingerprint(detail));
    let detail = if *no_such_model && run.usage.model.is_some() && run.usage.model == task.spec.model {
        detail.clone()
    } else if others_get_through(tx, run, &task, detail)? {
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

/// Whether the task's last run met the same error, and the very next run of another task had a reply from the same model.
fn others_get_through(tx: &Tx, run: &Run, task: &Task, error: &str) -> Result<bool> {
    let latest = tx.runs(&RunQuery::Of { task: task.id, last: 2 })?;
    let is_alike = |other: &Run| other.actor == run.actor && other.usage.model == run.usage.model;
    let met_it = |other: &&Run| {
        other.id != run.id && is_alike(other) && other.exit.provider_error == Some(fingerprint(error))
    };
    let Some(before) = latest.iter().find(met_it).filter(|_| !run.probing) else { return Ok(false) };
    // Runs that began before the hold did say nothing about what came after it.
    let was_held = before.reason == Some(Reason::Provider);
    for id in (before.id.0 + 1..run.id.0).take(RUNS_SEARCHED) {
        if let Some(other) =
            tx.find_run(RunId(id))?.filter(|other| is_alike(other) && (other.probing || !was_held))
        {
            return Ok((other.usage.replied || other.state == RunState::Submitted)
                && other.exit.provider_error.is_none());
        }
    }
    Ok(false)
}

/// It leaves out the words that have digits, since a request's id differs each time.
fn fingerprint(error: &str) -> String {
    let words: Vec<&str> =
        error.split_whitespace().filter(|word| !word.contains(|c: char| c.is_ascii_digit())).collect();
    text::digest(words.join(" ").as_bytes())[..16].into()
}
