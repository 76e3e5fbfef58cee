//! `drover status`

use std::collections::BTreeMap;

use board::view::RunView;
use board::{Code, Name, Result, TaskState, Time, Tx};
use dispatcher::why::Pulse;
use serde::Serialize;

use crate::output::{Output, cell, maybe};
use crate::session::Session;

#[derive(clap::Args)]
pub struct Status {
    /// Exit with 1 if the daemon is dead or stalled
    #[arg(long)]
    check: bool,
}

#[derive(Serialize)]
struct Glance {
    daemon: DaemonStatus,
    paused: bool,
    tasks: BTreeMap<TaskState, u64>,
    profiles: Vec<ProfileStatus>,
    pools: Vec<PoolStatus>,
    runs: Vec<OpenRun>,
    receivers: Vec<board::alert::Backlog>,
    problems: Vec<String>,
}

#[derive(Serialize)]
struct DaemonStatus {
    running: bool,
    pid: Option<u32>,
    last_tick_at: Option<Time>,
    stalled: bool,
}

#[derive(Serialize)]
pub struct ProfileStatus {
    pub name: Name,
    pub running: u32,
    pub concurrency: Option<u32>,
    pub ready: u64,
    pub paused: bool,
    pub held_reason: Option<String>,
    pub held_until: Option<Time>,
    pub spent_today: board::Spend,
    pub error: Option<String>,
}

#[derive(Serialize)]
struct PoolStatus {
    name: Name,
    running: u32,
    seats: u32,
}

#[derive(Serialize)]
struct OpenRun {
    #[serde(flatten)]
    run: RunView,
    title: String,
}

impl ProfileStatus {
    /// Every profile, and every name that tasks or runs still use though its file has gone.
    pub fn all(tx: &Tx<'_>) -> Result<Vec<Self>> {
        let (census, seats, states, fleet_paused) =
            (tx.census()?, tx.seats()?, tx.profile_states()?, tx.fleet_paused()?);
        let mut ready: BTreeMap<&Name, u64> =
            tx.fleet.names().into_iter().chain(seats.taken.keys()).map(|name| (name, 0)).collect();
        for (queue, tasks) in &census.queues {
            let named = queue.profile.as_ref().or(tx
                .fleet
                .default_profile
                .as_ref()
                .filter(|_| queue.needs.is_empty()));
            for name in tx.fleet.takers(queue).unwrap_or_else(|_| named.into_iter().collect()) {
                *ready.entry(name).or_default() += tasks;
            }
        }
        for agent in tx.agents()?.iter().filter(|agent| !tx.fleet.knows(&agent.name)) {
            ready.remove(&agent.name);
        }
        let status = |(name, ready): (&Name, u64)| {
            let state = states.get(name);
            let missing =
                (!tx.fleet.knows(name)).then(|| board::Unroutable::Missing(name.clone()).to_string());
            let paused = fleet_paused || state.as_ref().is_some_and(|state| state.paused);
            let (held_reason, held_until) = states
                .values()
                .filter_map(|state| state.hold_on(name, tx.fleet))
                .max_by_key(|hold| hold.until)
                .map(|hold| (hold.reason.clone(), hold.until))
                .unzip();
            let concurrency = tx.fleet.policies.get(name).map(|policy| policy.concurrency);
            let error = tx.fleet.errors.get(name).cloned().or(missing);
            Self {
                name: name.clone(),
                running: seats.of(name),
                concurrency,
                ready,
                paused,
                held_reason,
                held_until,
                spent_today: state.map(|state| tx.spent_today(state)).unwrap_or_default(),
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

impl Status {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let opened = session.open()?;
        let (sighting, problems) = (daemon::presence::look(&opened.home)?, opened.config.problems());
        let stalled = matches!(sighting.pulse, Pulse::Stalled { .. });
        let daemon = DaemonStatus {
            running: sighting.pid.is_some(),
            pid: sighting.pid,
            last_tick_at: sighting.last_tick_at,
            stalled,
        };
        let glance = session.read(|tx| {
            let open =
                |run: board::Run| Ok(OpenRun { title: tx.task(run.task)?.spec.title, run: run.into() });
            let runs =
                tx.runs(&board::store::RunQuery::Open)?.into_iter().map(open).collect::<Result<_>>()?;
            let taken = tx.seats()?;
            let pool = |(name, &seats): (&Name, &u32)| PoolStatus {
                name: name.clone(),
                running: taken.in_pool(name, tx.fleet),
                seats,
            };
            Ok(Glance {
                pools: tx.fleet.pools.iter().map(pool).collect(),
                daemon,
                paused: tx.fleet_paused()?,
                tasks: tx.census()?.states,
                profiles: ProfileStatus::all(tx)?,
                runs,
                receivers: tx.backlogs()?,
                problems,
            })
        })?;
        if session.out.json {
            session.out.value(&glance)
        } else {
            print(&mut session.out, &glance, &sighting.pulse)
        }?;
        match sighting.pulse.cause() {
            Some(cause) if self.check && (stalled || sighting.pid.is_none()) => {
                Code::DaemonFailed.fail(cause.message)
            }
            Some(_) | None => Ok(()),
        }
    }
}

fn print(out: &mut Output, glance: &Glance, pulse: &Pulse) -> Result<()> {
    let now = Time::now();
    let ago = |at: Time| format!("{} ago", now.since(at).coarse());
    let last_tick =
        glance.daemon.last_tick_at.map(|at| format!(", last tick {}", ago(at))).unwrap_or_default();
    let daemon = match (pulse.cause(), glance.daemon.pid) {
        (_, None) => format!("not running{last_tick}; `drover start` starts it"),
        (None, Some(pid)) => format!("running, pid {pid}{last_tick}"),
        (Some(cause), Some(_)) => cause.message,
    };
    out.line(format_args!("daemon: {daemon}{}", if glance.paused { "; the fleet is paused" } else { "" }))?;
    let counts: Vec<String> = glance
        .tasks
        .iter()
        .filter(|(_, tasks)| **tasks > 0)
        .map(|(state, tasks)| format!("{tasks} {state}"))
        .collect();
    out.line(format_args!(
        "tasks:  {}\n",
        if counts.is_empty() { "none".into() } else { counts.join(", ") }
    ))?;

    let profile = |profile: &ProfileStatus| {
        let seats = format!("{}/{}", profile.running, profile.concurrency.unwrap_or(0));
        vec![cell(&profile.name), cell(seats), cell(profile.ready), cell(profile.standing())]
    };
    out.table(&["PROFILE", "RUNNING", "READY", "STATE"], glance.profiles.iter().map(profile))?;
    if !glance.pools.is_empty() {
        out.line("")?;
        out.table(
            &["POOL", "RUNNING"],
            glance
                .pools
                .iter()
                .map(|pool| vec![cell(&pool.name), cell(format!("{}/{}", pool.running, pool.seats))]),
        )?;
    }
    if !glance.runs.is_empty() {
        let row = |OpenRun { run, title }: &OpenRun| {
            let state = if run.parked {
                "parked".into()
            } else if run.verifying {
                "verifying".into()
            } else if run.state.is_live() {
                run.state.to_string()
            } else {
                format!("{}, stopping", run.state)
            };
            let beat =
                run.heartbeat_at.map(|at| format!("{} {}", ago(at), run.note.as_deref().unwrap_or_default()));
            let age = now.since(run.started_at).coarse();
            vec![
                cell(run.task),
                cell(run.id),
                cell(&run.actor),
                cell(state),
                maybe(run.pid),
                cell(age),
                cell(title),
                maybe(beat),
            ]
        };
        out.line("")?;
        out.table(
            &["TASK", "RUN", "WORKER", "STATE", "PID", "AGE", "TITLE", "HEARTBEAT"],
            glance.runs.iter().map(row),
        )?;
    }
    let holds = glance.profiles.iter().filter_map(|profile| {
        let until = profile.held_until?.since(now).coarse();
        Some(format!("{} is held: {} (for {until} more)", profile.name, profile.held_reason.as_ref()?))
    });
    let missing = glance
        .profiles
        .iter()
        .filter_map(|profile| profile.error.clone())
        .filter(|error| !glance.problems.iter().any(|known| known.starts_with(error)));
    holds
        .chain(missing)
        .chain(
            glance
                .receivers
                .iter()
                .filter_map(|backlog| Some(dispatcher::why::receiver(backlog, now)?.message)),
        )
        .chain(glance.problems.iter().cloned())
        .try_for_each(|warning| out.line(format_args!("\n! {warning}")))
}
