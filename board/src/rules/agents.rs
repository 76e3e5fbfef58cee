//! Enrolling agents, and knowing which are still there.

use super::actors::Actor;
use super::input;
use crate::{
    Agent, Answer, Code, Error, EventData, Name, Remedy, Result, Standing, Tx, WriteTx, advice, text,
};

/// Refuses a name that is neither a profile's nor an enrolled agent's.
pub fn require_worker(tx: &Tx, name: &Name) -> Result<()> {
    if tx.fleet.knows(name) || tx.is_enrolled(name)? {
        return Ok(());
    }
    let agents = tx.agents()?;
    if agents.iter().any(|agent| agent.name == *name) {
        return Code::NoSuchAgent.fail(advice!(
            "agent `{name}` is retired; the operator can bring it back with `{}`",
            Remedy::Enroll { agent: Some(name.to_string()) }
        ));
    }
    let enrolled =
        agents.iter().filter(|agent| agent.standing == Standing::Enrolled).map(|agent| &agent.name);
    let hint = text::suggest(name.as_str(), tx.fleet.names().into_iter().chain(enrolled).map(Name::as_str));
    Code::NoSuchProfile.fail(format!(
        "there is no profile `{name}` (no file profiles/{name}.toml), and no such agent; {hint}"
    ))
}

/// Whether an owner is retired or stale. The operator never is.
pub(crate) fn is_away(tx: &Tx, owner: &Name) -> Result<bool> {
    let away =
        |agent: Agent| agent.standing == Standing::Retired || agent.is_stale(tx.now, tx.fleet.agent_ttl);
    Ok(*owner != Name::operator() && tx.agent(owner)?.is_none_or(away))
}

/// An agent that may own and claim: enrolled, with a fresh heartbeat.
pub(super) fn require_active(tx: &Tx, name: &Name, verb: &str) -> Result<Agent> {
    match tx.agent(name)? {
        Some(agent) if agent.standing != Standing::Enrolled => Err(not_enrolled(name, verb)),
        Some(agent) if agent.is_stale(tx.now, tx.fleet.agent_ttl) => Code::AgentStale.fail(advice!(
            "`{name}` has been silent for {}, and needs a fresh heartbeat to {verb}: `{}`",
            tx.now.since(agent.heartbeat_at).rounded(),
            Remedy::Attend.by(name)
        )),
        Some(agent) => Ok(agent),
        None => Err(not_enrolled(name, verb)),
    }
}

/// Counts a write as its agent's heartbeat.
pub(super) fn record_activity(tx: &WriteTx, actor: &Actor, answer: &Answer) -> Result<()> {
    let name = match actor {
        Actor::Agent(name) => name,
        Actor::Run(run) if run.pulled => &run.actor,
        Actor::Run(_) | Actor::Operator => return Ok(()),
    };
    let Some(agent) = tx.agent(name)? else { return Ok(()) };
    // An agent that polls for work must not cost a sync each time.
    let recent = tx.now.since(agent.heartbeat_at).millis() < tx.fleet.agent_ttl.millis() / 20;
    if *answer == Answer::Nothing && recent {
        Ok(())
    } else {
        tx.put(&Agent { heartbeat_at: tx.now, ..agent })
    }
}

/// Enrolling again replaces the capabilities, and brings back a retired agent.
pub(super) fn enroll(tx: &WriteTx, actor: &Actor, name: &Name, capabilities: &[String]) -> Result<Answer> {
    let by = actor.operator("enrol an agent")?;
    let name = name.clone().for_worker()?;
    if tx.fleet.knows(&name) {
        return Code::NameTaken.fail(format!(
            "`{name}` is a profile, and profiles and agents share one set of names; choose another"
        ));
    }
    let capabilities = input::tags(tx, capabilities)?;
    tx.emit_fleet(&by, Some(&name), EventData::AgentEnrolled { capabilities: capabilities.clone() })?;
    let last_run = tx.agent(&name)?.and_then(|agent| agent.last_run);
    tx.put(&Agent {
        name: name.clone(),
        standing: Standing::Enrolled,
        capabilities,
        heartbeat_at: tx.now,
        last_run,
    })?;
    Ok(Answer::Agent(name))
}

/// Its live runs go on to their ends; its tasks may then be adopted.
pub(super) fn retire(tx: &WriteTx, actor: &Actor, name: &Name) -> Result<Answer> {
    let by = match actor {
        Actor::Agent(itself) if itself == name => name.clone(),
        Actor::Agent(_) | Actor::Operator | Actor::Run(_) => actor.operator("retire another agent")?,
    };
    let agents = tx.agents()?;
    let Some(agent) = agents.iter().find(|agent| agent.name == *name) else {
        let hint = text::suggest(name.as_str(), agents.iter().map(|agent| agent.name.as_str()));
        return Code::NoSuchAgent.fail(format!("there is no agent `{name}`; {hint}"));
    };
    if agent.standing == Standing::Enrolled {
        tx.put(&Agent { standing: Standing::Retired, ..agent.clone() })?;
        tx.emit_fleet(&by, Some(name), EventData::AgentRetired {})?;
    }
    Ok(Answer::Agent(name.clone()))
}

/// The heartbeat itself is recorded as for any write.
pub(super) fn agent_heartbeat(tx: &Tx, actor: &Actor) -> Result<Answer> {
    let name = match actor {
        Actor::Run(run) if run.pulled => &run.actor,
        Actor::Run(_) | Actor::Agent(_) | Actor::Operator => actor.agent("send an agent's heartbeat")?,
    };
    if tx.is_enrolled(name)? {
        Ok(Answer::Agent(name.clone()))
    } else {
        Err(not_enrolled(name, "send a heartbeat"))
    }
}

/// A retired agent has no say over tasks, not even those that it owns.
pub(super) fn refuse_retired(tx: &Tx, actor: &Actor) -> Result<()> {
    match actor {
        Actor::Agent(name) if tx.agent(name)?.is_some_and(|agent| agent.standing == Standing::Retired) => {
            Err(not_enrolled(name, "act as an owner"))
        }
        Actor::Agent(_) | Actor::Operator | Actor::Run(_) => Ok(()),
    }
}

pub(super) fn not_enrolled(name: &Name, verb: &str) -> Error {
    Code::NotEnrolled.error(advice!(
        "`{name}` must be enrolled to {verb}; the operator does that with `{}`",
        Remedy::Enroll { agent: Some(name.to_string()) }
    ))
}
