//! Who works on the board, and which files they hold.

use board::store::RunQuery;
use board::{File, Fleet, Name, Result, RunId, RunLimits, Standing, TaskId, Time, Tx};
use profiles::Config;
use serde::Serialize;

use crate::Opened;
use crate::status::ProfileStatus;

/// Of the environment only names are shown, since a value may be private.
#[derive(Serialize)]
pub struct ProfileEntry<'a> {
    #[serde(flatten)]
    pub status: ProfileStatus,
    #[serde(flatten)]
    pub limits: Option<&'a RunLimits>,
    pub description: Option<&'a str>,
    pub command: Option<Vec<String>>,
    pub capabilities: &'a [String],
    pub dir: Option<&'a std::path::Path>,
    pub env: Vec<&'a String>,
}

impl<'a> ProfileEntry<'a> {
    /// `fleet` has what other hosts publish of the profiles that this one lacks.
    pub fn all(statuses: Vec<ProfileStatus>, config: &'a Config, fleet: &'a Fleet) -> Vec<Self> {
        let entry = |status: ProfileStatus| {
            let profile = config.profiles.get(&status.name);
            let policy = profile.map(|profile| &profile.policy).or(fleet.policies.get(&status.name));
            Self {
                status,
                limits: policy.map(|policy| &policy.limits),
                description: profile.and_then(|profile| profile.description.as_deref()),
                command: profile.and_then(|profile| profile.command.as_ref()).map(board::Command::argv),
                capabilities: policy.map_or(&[], |policy| &policy.capabilities),
                dir: profile.and_then(|profile| profile.dir.as_deref()),
                env: profile
                    .iter()
                    .flat_map(|profile| profile.env.keys().chain(&profile.pass_env).chain(&profile.secrets))
                    .collect(),
            }
        };
        statuses.into_iter().map(entry).collect()
    }
}

#[derive(Serialize)]
pub struct AgentStatus {
    pub name: Name,
    /// `active`, `stale`, `paused` or `retired`.
    pub state: &'static str,
    pub capabilities: Vec<String>,
    pub heartbeat_at: Time,
    pub tasks: Vec<TaskId>,
}

impl AgentStatus {
    pub fn all(tx: &Tx<'_>) -> Result<Vec<Self>> {
        let (open, states) = (tx.runs(&RunQuery::Open)?, tx.profile_states()?);
        let status = |agent: board::Agent| Self {
            state: match agent.standing {
                Standing::Retired | Standing::Guest => "retired",
                Standing::Enrolled if agent.is_stale(tx.now, tx.fleet.agent_ttl) => "stale",
                Standing::Enrolled if states.get(&agent.name).is_some_and(|state| state.paused) => "paused",
                Standing::Enrolled => "active",
            },
            tasks: open.iter().filter(|run| run.actor == agent.name).map(|run| run.task).collect(),
            name: agent.name,
            capabilities: agent.capabilities,
            heartbeat_at: agent.heartbeat_at,
        };
        Ok(tx.agents()?.into_iter().map(status).collect())
    }
}

#[derive(Serialize)]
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
}

impl Opened {
    pub fn locks(&mut self) -> Result<Vec<LockEntry>> {
        self.collect_exits()?;
        self.read(|tx| {
            let entry = |lock: board::Lock| {
                Ok(LockEntry {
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
        })
    }
}
