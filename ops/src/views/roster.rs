//! Who works on the board, and which files they hold.

use std::collections::BTreeMap;

use board::store::{RecordQuery, RunQuery, TaskQuery};
use board::{Code, File, Name, Result, RunId, RunLimits, Span, Standing, TaskId, Time, Tx};
use profiles::Config;
use serde::Serialize;

use super::status::ProfileStatus;

/// Of the environment only names are shown, since a value may be private.
#[derive(Serialize, schemars::JsonSchema)]
#[schemars(rename = "Profile")]
pub struct ProfileEntry {
    #[serde(flatten)]
    pub status: ProfileStatus,
    #[serde(flatten)]
    pub limits: Option<RunLimits>,
    pub description: Option<String>,
    pub command: Option<Vec<String>>,
    pub capabilities: Vec<String>,
    pub dir: Option<std::path::PathBuf>,
    pub env: Vec<String>,
    /// Its worker is an agent whose runs have a transcript.
    pub transcript: bool,
}

impl ProfileEntry {
    /// The board has what other hosts publish of the profiles that `config` lacks.
    pub fn all(tx: &Tx<'_>, config: &Config) -> Result<Vec<Self>> {
        let entry = |status: ProfileStatus| {
            let profile = config.profiles.get(&status.name);
            let policy = profile.map(|profile| &profile.policy).or(tx.fleet.policies.get(&status.name));
            let env = profile
                .iter()
                .flat_map(|profile| profile.env.keys().chain(&profile.pass_env).chain(&profile.secrets));
            Self {
                status,
                limits: policy.map(|policy| policy.limits.clone()),
                description: profile.and_then(|profile| profile.description.clone()),
                command: profile.and_then(|profile| profile.command.as_ref()).map(board::Command::argv),
                capabilities: policy.map(|policy| policy.capabilities.clone()).unwrap_or_default(),
                dir: profile.and_then(|profile| profile.dir.clone()),
                env: env.cloned().collect(),
                transcript: profile
                    .and_then(|profile| profile.agent.as_ref())
                    .is_some_and(|agent| agent.has_events()),
            }
        };
        Ok(ProfileStatus::all(tx)?.into_iter().map(entry).collect())
    }
}

#[derive(Serialize, schemars::JsonSchema)]
#[schemars(rename = "Agent")]
pub struct AgentStatus {
    pub name: Name,
    /// `active`, `stale`, `paused` or `retired`.
    pub state: &'static str,
    /// It has opened work of its own, and never enrolled. Its state is `retired`.
    pub guest: bool,
    pub capabilities: Vec<String>,
    pub heartbeat_at: Time,
    /// How long it may stay silent.
    pub stale_after: Span,
    pub tasks: Vec<TaskId>,
}

impl AgentStatus {
    pub fn named(tx: &Tx<'_>, name: &Name) -> Result<Self> {
        let found = Self::all(tx, false)?.into_iter().find(|agent| agent.name == *name);
        found.ok_or_else(|| Code::NoSuchAgent.error(format!("there is no agent `{name}`")))
    }

    pub fn all(tx: &Tx<'_>, with_guests: bool) -> Result<Vec<Self>> {
        let (open, states) = (tx.runs(&RunQuery::Open)?, tx.profile_states()?);
        let status = |agent: board::Agent| Self {
            state: match agent.standing {
                Standing::Retired | Standing::Guest => "retired",
                Standing::Enrolled if agent.is_stale(tx.now, tx.fleet.agent_ttl) => "stale",
                Standing::Enrolled if states.get(&agent.name).is_some_and(|state| state.paused) => "paused",
                Standing::Enrolled => "active",
            },
            guest: agent.standing == Standing::Guest,
            tasks: open.iter().filter(|run| run.actor == agent.name).map(|run| run.task).collect(),
            name: agent.name,
            capabilities: agent.capabilities,
            heartbeat_at: agent.heartbeat_at,
            stale_after: tx.fleet.agent_ttl,
        };
        let mut guests = if with_guests { tx.records::<board::Agent>(RecordQuery::All)? } else { Vec::new() };
        guests.retain(|agent| agent.standing == Standing::Guest);
        guests.sort_by_key(|guest| std::cmp::Reverse(guest.heartbeat_at));
        Ok(tx.agents()?.into_iter().chain(guests.into_iter().take(50)).map(status).collect())
    }
}

#[derive(Serialize, schemars::JsonSchema)]
#[schemars(rename = "Lock")]
pub struct LockEntry {
    #[serde(skip)]
    pub file: File,
    pub path: String,
    pub repository: Option<String>,
    pub task: TaskId,
    pub run: RunId,
    pub actor: Name,
    pub acquired_at: Time,
    pub lease_expires_at: Option<Time>,
    /// How many tasks wait for the file, and the first of them.
    pub waiting: u64,
    pub waiters: Vec<TaskId>,
}

impl LockEntry {
    pub fn all(tx: &Tx<'_>) -> Result<Vec<Self>> {
        let mut waiting = waiters(tx)?;
        let entry = |lock: board::Lock| {
            let (waiting, waiters) = waiting.remove(&lock.file.key()).unwrap_or_default();
            Ok(LockEntry {
                waiting,
                waiters,
                path: lock.file.to_string(),
                repository: match &lock.file {
                    File::InRepository { root, .. } => Some(root.clone()),
                    File::Path(_) => None,
                },
                file: lock.file,
                task: lock.task,
                run: lock.run,
                actor: lock.actor,
                acquired_at: lock.acquired_at,
                lease_expires_at: tx.run(lock.run)?.lease_end(),
            })
        };
        tx.locks()?.into_iter().map(entry).collect()
    }
}

/// By the key of each file that is waited for: how many tasks wait, and some of them.
fn waiters(tx: &Tx<'_>) -> Result<BTreeMap<String, (u64, Vec<TaskId>)>> {
    const NAMED: usize = 20;
    const SEARCHED: usize = 200;
    let mut found = BTreeMap::<_, (u64, Vec<TaskId>)>::new();
    for (queue, tasks) in tx.census()?.queues {
        let Some(file) = &queue.behind else { continue };
        let (count, named) = found.entry(file.key()).or_default();
        *count += tasks;
        named.extend(
            tx.tasks(&TaskQuery::Head(&queue))?.pop().map(|task| task.id).filter(|_| named.len() < NAMED),
        );
    }
    if found.values().any(|(count, named)| *count > named.len() as u64) {
        for id in tx.ids_in(board::TaskState::Ready)?.into_iter().take(SEARCHED) {
            let Some((_, named)) = tx.task(id)?.behind.and_then(|file| found.get_mut(&file.key())) else {
                continue;
            };
            named.extend((named.len() < NAMED && !named.contains(&id)).then_some(id));
        }
    }
    Ok(found)
}
