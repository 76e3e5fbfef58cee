//! "Why isn't this running?", answered from the code that decides it.

mod alerts;
mod fleet;
mod hosts;
mod schedules;
mod task;

use board::{HoldCause, Name, Queue, Result, Span, Standing, Tx, Unroutable, text};
use serde::Serialize;

use crate::capacity::{Capacity, Obstacle, served_elsewhere};
pub use alerts::receiver;
pub use fleet::fleet;
pub use hosts::absence;
pub use task::task;

/// An answer.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Why {
    pub state: String,
    pub reasons: Vec<Cause>,
}

/// One reason, and what would change it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Cause {
    pub code: WhyCode,
    pub message: String,
    pub fix: Option<String>,
}

/// The kinds of reason. Scripts depend on these names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display, strum::EnumIter)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum WhyCode {
    DaemonDown,
    DaemonStalled,
    DaemonStopping,
    HostDown,
    HostDraining,
    SettingsInvalid,
    ReceiverFailing,
    AlertsLate,
    FleetPaused,
    MaxWorkers,
    ProfilePaused,
    ProfileHeld,
    ProfileFull,
    PoolFull,
    ProfileMissing,
    ProfileInvalid,
    RateLimited,
    BudgetSpent,
    Unroutable,
    AwaitingAgent,
    LockHeld,
    Question,
    Review,
    Prerequisite,
    PrerequisiteCancelled,
    NotBefore,
    ScheduleFailing,
    SchedulePaused,
    SlotQueued,
    SlotSkipped,
    Backoff,
    Blocked,
    Starting,
    Running,
    Verifying,
    Stopping,
    ProcessSurvives,
    Finished,
    NoWork,
}

impl WhyCode {
    pub fn because(self, message: impl Into<String>) -> Cause {
        Cause { code: self, message: message.into(), fix: None }
    }
}

impl Cause {
    pub fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }
}

/// What the caller found out about the daemon.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Pulse {
    Healthy,
    Down,
    /// It holds its lock but has not finished a tick for this long, and says why if it knows.
    Stalled {
        pid: u32,
        silent: Span,
        trouble: Option<String>,
    },
    Stopping {
        pid: u32,
    },
}

impl Pulse {
    /// Why this host's daemon will not start the tasks of `queue`, unless it is for another's to.
    fn cause_for(&self, tx: &Tx<'_>, queue: &Queue) -> Result<Option<Cause>> {
        // With no daemon anywhere, a task that nobody can take yet will need this one too.
        let anybodys =
            queue.is_open_to(tx.here) && tx.fleet.takers(queue).is_err() && tx.others_present()?.is_empty();
        let ours =
            tx.here.is_none() || anybodys || (tx.serves(tx.here, queue) && !served_elsewhere(tx, queue)?);
        self.cause_on(tx).map(|cause| cause.filter(|_| ours))
    }

    /// As `cause`, in words that leave room for the other hosts.
    fn cause_on(&self, tx: &Tx<'_>) -> Result<Option<Cause>> {
        if *self != Self::Down || tx.others_present()?.is_empty() {
            return Ok(self.cause());
        }
        Ok(Some(
            WhyCode::DaemonDown
                .because("no daemon is running on this host, so nothing starts here")
                .fix("drover start"),
        ))
    }

    /// Why nothing will be dispatched, if so.
    pub fn cause(&self) -> Option<Cause> {
        match self {
            Self::Healthy => None,
            Self::Down => Some(
                WhyCode::DaemonDown
                    .because("no daemon is running, so nothing starts and no exit is recorded")
                    .fix("drover start"),
            ),
            Self::Stalled { pid, silent, trouble } => {
                let trouble = trouble.as_deref().map(|trouble| format!(": {trouble}")).unwrap_or_default();
                let message = format!(
                    "the daemon (pid {pid}) has not finished a tick for {}{trouble}",
                    silent.rounded()
                );
                Some(WhyCode::DaemonStalled.because(message).fix(
                    "read `drover logs --daemon`; workers outlive a daemon that is killed and started again",
                ))
            }
            Self::Stopping { pid } => Some(
                WhyCode::DaemonStopping
                    .because(format!("the daemon (pid {pid}) is stopping, and starts nothing new"))
                    .fix("`drover start` once it has gone"),
            ),
        }
    }
}

/// Why a profile with no worker has none. The words stay the same while the reason does, since each
/// change is a line in its log.
pub(crate) fn idle(capacity: &Capacity<'_>, census: &board::store::Census, profile: &Name) -> Cause {
    if !capacity.fleet.policies.contains_key(profile) {
        let queue = Queue { profile: Some(profile.clone()), ..Queue::default() };
        if let Err(why) = capacity.fleet.takers(&queue) {
            return unroutable(&why, None);
        }
    }
    if let Some(obstacle) = capacity.obstacles(profile).next() {
        return hindered(profile, obstacle);
    }
    let its_own = |queue: &Queue| capacity.fleet.takers(queue).is_ok_and(|takers| takers.contains(&profile));
    let (code, why) = if census.queues.keys().filter(|queue| queue.behind.is_some()).any(its_own) {
        (WhyCode::LockHeld, "its ready tasks wait for files that others hold")
    } else if census.backing_off.keys().any(its_own) {
        (WhyCode::Backoff, "its ready tasks are backing off before another attempt")
    } else {
        (WhyCode::NoWork, "no task is ready for it")
    };
    let error = capacity
        .fleet
        .errors
        .get(profile)
        .map(|error| format!("; it is on its last good version, since {error}"));
    code.because(format!("{why}{}", error.unwrap_or_default()))
}

fn hindered(profile: &Name, obstacle: Obstacle<'_>) -> Cause {
    match obstacle {
        Obstacle::FleetPaused => WhyCode::FleetPaused.because("the fleet is paused").fix("drover resume"),
        Obstacle::Paused => WhyCode::ProfilePaused
            .because(format!("profile `{profile}` is paused"))
            .fix(format!("drover resume {profile}")),
        Obstacle::Draining(host) => hosts::draining(host),
        Obstacle::Held(held, hold) => {
            let next = hold.probe.map_or_else(
                || format!("one task will probe it at {}", hold.until),
                |run| format!("run {run} is probing it"),
            );
            let through = if held == profile {
                String::new()
            } else {
                format!(", since it shares a pool with `{held}`")
            };
            let message = format!("profile `{profile}` is held{through}: {}; {next}", hold.reason);
            match hold.cause {
                HoldCause::Broken => WhyCode::ProfileHeld.because(message).fix(format!(
                    "mend profiles/{profile}.toml or what it names; `drover resume {profile}` probes it now"
                )),
                HoldCause::Unauthenticated => WhyCode::ProfileHeld.because(message).fix(format!(
                    "log the agent in, or mend its key under `secrets`; then `drover resume {profile}`"
                )),
                HoldCause::Budget => WhyCode::BudgetSpent.because(format!("{}; it takes no task until {}", hold.reason, hold.until)).fix(format!(
                    "wait, raise `budget.day` in profiles/{profile}.toml, or give it as much again with `drover resume {profile}`"
                )),
                HoldCause::Tripped => WhyCode::ProfileHeld.because(message).fix(format!(
                    "find the cause in `drover logs --worker {profile}`; `drover resume {profile}` lifts the hold"
                )),
                HoldCause::RateLimited => WhyCode::RateLimited
                    .because(message)
                    .fix(format!("wait, or end the cooldown with `drover resume {profile}`")),
            }
        }
        Obstacle::Full(seats) => WhyCode::ProfileFull
            .because(format!("profile `{profile}` is full: it runs {} at once", text::count(seats, "worker")))
            .fix(format!("wait, or raise `concurrency` in profiles/{profile}.toml")),
        Obstacle::PoolFull(pool, seats) => WhyCode::PoolFull
            .because(format!("pool `{pool}` is full: its profiles share {}", text::count(seats, "seat")))
            .fix(format!("wait, or raise `{pool}` under [pools] in drover.toml")),
        Obstacle::MaxWorkers(seats, Some(host)) => WhyCode::MaxWorkers
            .because(format!("host `{host}` is full: its max_workers is {seats}"))
            .fix("wait, or raise `max_workers` in its drover.toml"),
        Obstacle::MaxWorkers(seats, None) => WhyCode::MaxWorkers
            .because(format!("the fleet is full: max_workers is {seats}"))
            .fix("wait, or raise `max_workers` in drover.toml"),
    }
}

/// `task` stands for the task in the commands that are suggested.
fn unroutable(why: &Unroutable, task: Option<board::TaskId>) -> Cause {
    let reassign = format!("`drover reassign {} PROFILE`", task.map_or("ID".into(), |task| task.to_string()));
    let (code, fix) = match why {
        Unroutable::Missing(name) => {
            (WhyCode::ProfileMissing, format!("create profiles/{name}.toml, or {reassign}"))
        }
        Unroutable::Invalid(name, _) => {
            (WhyCode::ProfileInvalid, format!("mend profiles/{name}.toml, or {reassign}"))
        }
        Unroutable::Lacks(name, _) => {
            (WhyCode::Unroutable, format!("add it to `capabilities` in profiles/{name}.toml, or {reassign}"))
        }
        Unroutable::NobodyCapable(_) => (
            WhyCode::Unroutable,
            "add it to a profile's `capabilities`, or change the task with `drover edit`".into(),
        ),
        Unroutable::NoDefault => {
            (WhyCode::Unroutable, format!("{reassign}, or set default_profile in drover.toml"))
        }
        Unroutable::HadItsTurn(_) => {
            (WhyCode::Unroutable, "enrol another agent to pull it: `drover agent enroll NAME`".into())
        }
        Unroutable::RunsItsOwn(_) | Unroutable::WantsCommand(_) | Unroutable::NoWorktree(_) => {
            (WhyCode::Unroutable, reassign)
        }
    };
    code.because(why.to_string()).fix(fix)
}

/// Why nobody takes the tasks of `queue`. It is empty if a profile can.
fn unserved(
    tx: &Tx<'_>,
    capacity: &Capacity<'_>,
    queue: &Queue,
    task: Option<board::TaskId>,
) -> Result<Vec<Cause>> {
    let mut agents = tx.agents()?;
    let named = agents.iter().find(|agent| queue.profile.as_ref() == Some(&agent.name)).cloned();
    agents.retain(|agent| agent.standing == Standing::Enrolled && queue.bars(agent).is_none());
    if tx.fleet.takers(queue).is_ok() || (agents.is_empty() && named.is_none()) {
        return match tx.here {
            Some(_) => hosts::unserved(tx, queue, task),
            None => Ok(unserved_by_profiles(capacity, queue, task)),
        };
    }
    let task = task.map_or("ID".into(), |task| task.to_string());
    let Some(first) = agents.first() else {
        let why = named.map(|agent| {
            format!(
                "it is for agent `{}`, {}",
                agent.name,
                queue.bars(&agent).map_or("who is retired".into(), |why| format!("but {why}"))
            )
        });
        return Ok(vec![
            WhyCode::Unroutable
                .because(why.unwrap_or_default())
                .fix(format!("enrol that agent again, or `drover reassign {task} PROFILE`")),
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
    let waits =
        WhyCode::AwaitingAgent.because(message).fix(format!("drover --as {} claim {task}", first.name));
    Ok(pauses.map(|(name, obstacle)| hindered(name, obstacle)).chain([waits]).collect())
}

/// Why `file` cannot be had, if it cannot.
fn lock_held(tx: &Tx<'_>, file: &board::File) -> Result<Option<Cause>> {
    Ok(tx.holder(file)?.map(|holder| WhyCode::LockHeld.because(holder.describe(file)).fix(holder.remedy())))
}

fn unserved_by_profiles(capacity: &Capacity<'_>, queue: &Queue, task: Option<board::TaskId>) -> Vec<Cause> {
    let takers = match capacity.fleet.takers(queue) {
        Ok(takers) if capacity.choose(&takers, queue).is_some() => return Vec::new(),
        Ok(takers) => [takers.clone(), capacity.stand_ins(&takers, queue)].concat(),
        Err(why) => return vec![unroutable(&why, task)],
    };
    let mut causes = Vec::new();
    for cause in
        takers.iter().flat_map(|name| capacity.obstacles(name).map(|obstacle| hindered(name, obstacle)))
    {
        if !causes.contains(&cause) {
            causes.push(cause);
        }
    }
    causes
}
