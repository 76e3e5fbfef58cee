//! Why no profile or agent takes the tasks of a queue.

use board::{Queue, Remedy, Result, Standing, Tx, advice, text};

use super::obstacles::{obstacle_cause, unserved_by_profiles};
use super::{Cause, WhyCode, hosts};
use crate::capacity::{Capacity, Obstacle};

/// Why nobody takes the tasks of `queue`. It is empty if a profile can.
pub(super) fn unserved(
    tx: &Tx,
    capacity: &Capacity<'_>,
    queue: &Queue,
    task: Option<board::TaskId>,
) -> Result<Vec<Cause>> {
    let mut agents = tx.agents()?;
    let named = agents.iter().find(|agent| queue.profile.as_ref() == Some(&agent.name)).cloned();
    agents.retain(|agent| agent.standing == Standing::Enrolled && queue.why_not_for(agent).is_none());
    if tx.fleet.takers(queue).is_ok() || (agents.is_empty() && named.is_none()) {
        return match tx.here {
            Some(_) => hosts::unserved(tx, queue, task),
            None => Ok(unserved_by_profiles(capacity, queue, task)),
        };
    }
    let task = task.map(|task| task.0);
    let Some(first) = agents.first() else {
        let why = named.map(|agent| {
            advice!(
                "it is for agent `{}`, {}",
                agent.name,
                queue.why_not_for(&agent).map_or("who is retired".into(), |why| advice!("but {}", why))
            )
        });
        return Ok(vec![
            WhyCode::Unroutable
                .because(why.unwrap_or_default())
                .fix(advice!("enrol that agent again, or `{}`", Remedy::Reassign { task, profile: None })),
        ]);
    };
    let describe = |agent: &board::Agent| match agent.is_stale(tx.now, tx.fleet.agent_ttl) {
        true => format!("{} (stale since {})", agent.name, agent.heartbeat_at + tx.fleet.agent_ttl),
        false => agent.name.to_string(),
    };
    let message = format!(
        "it waits for an agent to claim it: {}",
        text::list(&agents.iter().map(describe).collect::<Vec<_>>(), 10)
    );
    let pauses = agents
        .iter()
        .flat_map(|agent| capacity.obstacles(&agent.name).take(1).map(|obstacle| (&agent.name, obstacle)));
    let pauses =
        pauses.filter(|(_, obstacle)| matches!(obstacle, Obstacle::FleetPaused | Obstacle::Paused)).take(1);
    let waits = WhyCode::AwaitingAgent.because(message).fix(Remedy::Claim { task }.by(&first.name));
    Ok(pauses.map(|(name, obstacle)| obstacle_cause(name, obstacle)).chain([waits]).collect())
}
