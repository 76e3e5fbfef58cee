//! The fleet at a glance.

use std::collections::BTreeMap;

use board::rules::alerts;
use board::rules::profiles::budgets;
use board::view::{RunView, landings};
use board::{Name, Result, TaskState, Time, Tx};
use dispatcher::why::DaemonHealth;
use home::gc::DiskUsage;
use serde::Serialize;

use super::hosts::HostStatus;
use crate::client::OpenHome;

/// The dashboard asks after every event, so only this many of the workspaces' files are measured.
const MOST_FILES: usize = 2000;

#[derive(Serialize, schemars::JsonSchema)]
#[schemars(rename = "Status")]
pub struct FleetStatus {
    pub daemon: DaemonStatus,
    pub paused: bool,
    pub tasks: BTreeMap<TaskState, u64>,
    pub profiles: Vec<ProfileStatus>,
    /// Empty unless the board is shared.
    pub hosts: Vec<HostStatus>,
    pub pools: Vec<PoolStatus>,
    pub runs: Vec<OpenRun>,
    pub services: Vec<board::view::services::ServiceView>,
    pub merge_queues: Vec<landings::QueueView>,
    /// How many tasks wait for a run that is to rework a result.
    pub sent_back: u64,
    pub receivers: Vec<board::rules::alerts::Backlog>,
    /// Those of this host that no open run has.
    pub workspaces: DiskUsage,
    pub problems: Vec<String>,
    #[serde(skip)]
    pub health: DaemonHealth,
    /// By the board's clock.
    #[serde(skip)]
    pub now: Time,
}

#[derive(Clone, Serialize, schemars::JsonSchema)]
#[schemars(rename = "Daemon")]
pub struct DaemonStatus {
    pub running: bool,
    pub pid: Option<u32>,
    pub last_tick_at: Option<Time>,
    pub stalled: bool,
}

#[derive(Serialize, schemars::JsonSchema)]
pub struct ProfileStatus {
    pub name: Name,
    pub running: u32,
    pub concurrency: Option<u32>,
    pub ready: u64,
    pub paused: bool,
    /// It is paused itself, whether or not the whole fleet is.
    pub paused_by_name: bool,
    pub held_cause: Option<board::HoldCause>,
    pub held_reason: Option<String>,
    pub held_until: Option<Time>,
    pub spent_today: board::Spend,
    pub error: Option<String>,
}

#[derive(Serialize, schemars::JsonSchema)]
#[schemars(rename = "Pool")]
pub struct PoolStatus {
    pub name: Name,
    pub running: u32,
    pub seats: u32,
}

#[derive(Serialize, schemars::JsonSchema)]
#[schemars(rename = "TitledRun")]
pub struct OpenRun {
    #[serde(flatten)]
    pub run: RunView,
    pub title: String,
    /// The round that its task is in: 1, and one more for each result that was sent back.
    pub round: u32,
}

impl OpenRun {
    pub fn of(tx: &Tx<'_>, run: board::Run) -> Result<Self> {
        let task = tx.task(run.task)?;
        Ok(Self { title: task.spec.title, round: task.review.rejections + 1, run: run.into() })
    }
}

impl ProfileStatus {
    /// Every profile, and every name that tasks or runs still use though its file has gone.
    pub fn all(tx: &Tx<'_>) -> Result<Vec<Self>> {
        let (census, seats, states, fleet_paused) =
            (tx.census()?, tx.seats()?, tx.profile_states()?, tx.fleet_paused()?);
        let mut ready: BTreeMap<&Name, u64> =
            tx.fleet.names().into_iter().chain(seats.taken.keys()).map(|name| (name, 0)).collect();
        for (queue, tasks) in &census.queues {
            let default = tx.fleet.default_profile.as_ref().filter(|_| queue.needs.is_empty());
            let named = queue.profile.as_ref().or(default);
            for name in tx.fleet.takers(queue).unwrap_or_else(|_| named.into_iter().collect()) {
                *ready.entry(name).or_default() += tasks;
            }
        }
        for agent in tx.agents()?.iter().filter(|agent| !tx.fleet.knows(&agent.name)) {
            ready.remove(&agent.name);
        }
        let present = tx.hosts()?.into_values().filter(|host| host.standing(tx.now).is_present());
        let present: Vec<_> = present.map(|host| host.id).collect();
        let status = |(name, ready): (&Name, u64)| {
            let state = states.get(name);
            let missing =
                (!tx.fleet.knows(name)).then(|| board::Unroutable::Missing(name.clone()).to_string());
            let paused_by_name = state.is_some_and(|state| state.paused);
            let hold = states
                .values()
                .filter_map(|state| state.hold_on(name, tx.fleet))
                .chain(state.into_iter().flat_map(|state| state.local.values()))
                .max_by_key(|hold| hold.until);
            let (held_reason, held_until) = hold.map(|hold| (hold.reason.clone(), hold.until)).unzip();
            // It has no end to tell of, and outlasts any other hold.
            let mut hosts = [tx.here].into_iter().chain(present.iter().copied().map(Some));
            let (held_reason, held_until) = match hosts.find_map(|host| state?.missing_secret_on(host)) {
                Some(reason) => (Some(reason.to_owned()), None),
                None => (held_reason, held_until),
            };
            let policy = tx.fleet.policies.get(name);
            let offered = present.iter().filter_map(|&host| tx.fleet_of(Some(host))?.policies.get(name));
            let on_all_hosts = offered.map(|policy| policy.concurrency).reduce(u32::saturating_add);
            let concurrency =
                policy.map(|policy| on_all_hosts.filter(|_| policy.per_host).unwrap_or(policy.concurrency));
            let error = tx.fleet.errors.get(name).cloned().or(missing);
            Self {
                name: name.clone(),
                running: seats.of(name),
                concurrency,
                ready,
                paused: fleet_paused || paused_by_name,
                paused_by_name,
                held_cause: hold.map(|hold| hold.cause),
                held_reason,
                held_until,
                spent_today: state.map(|state| budgets::spent_today(tx, state)).unwrap_or_default(),
                error,
            }
        };
        Ok(ready.into_iter().map(status).collect())
    }

    /// Its standing, in a word or two.
    pub fn standing(&self) -> &'static str {
        match self {
            Self { concurrency: None, .. } => "unusable",
            Self { paused: true, .. } => "paused",
            Self { held_reason: Some(_), .. } => "held",
            Self { error: Some(_), .. } => "on last good version",
            Self { running: 0, .. } => "idle",
            Self { .. } => "working",
        }
    }
}

impl OpenHome {
    pub fn status(&mut self) -> Result<FleetStatus> {
        let (found, mut problems) = (home::find_daemon(&self.home)?, self.home.problems(&self.config));
        problems.extend(self.local_obstacles(&found).into_iter().map(|cause| cause.message));
        let stalled = matches!(found.health, DaemonHealth::Stalled { .. });
        let home::DaemonStatus { pid, last_tick_at, .. } = found;
        let daemon = DaemonStatus { running: pid.is_some(), pid, last_tick_at, stalled };
        let home = self.home.clone();
        self.read(|tx| {
            let runs = tx.runs(&board::store::RunQuery::Open)?;
            let at_work: Vec<_> =
                runs.iter().filter_map(|run| Some(run.place.workspace.as_ref()?.into())).collect();
            let runs = runs.into_iter().map(|run| OpenRun::of(tx, run)).collect::<Result<_>>()?;
            let (taken, census) = (tx.seats()?, tx.census()?);
            let pool = |(name, &seats): (&Name, &u32)| PoolStatus {
                name: name.clone(),
                running: taken.in_pool(name, tx.fleet),
                seats,
            };
            Ok(FleetStatus {
                pools: tx.fleet.pools.iter().map(pool).collect(),
                daemon: daemon.clone(),
                hosts: HostStatus::all(tx)?,
                now: tx.now,
                paused: tx.fleet_paused()?,
                tasks: census.states.clone(),
                profiles: ProfileStatus::all(tx)?,
                merge_queues: landings::all(tx)?,
                services: board::view::services::all(tx)?,
                sent_back: census
                    .queues
                    .iter()
                    .chain(&census.backing_off)
                    .filter(|(queue, _)| queue.rework)
                    .map(|(_, tasks)| tasks)
                    .sum(),
                runs,
                receivers: alerts::backlogs(tx)?,
                workspaces: DiskUsage::estimate(&home, &at_work, MOST_FILES),
                problems: [
                    problems.clone(),
                    dispatcher::why::problems_elsewhere(tx)?,
                    dispatcher::why::forge_problems(tx)?,
                ]
                .concat(),
                health: found.health.clone(),
            })
        })
    }
}
