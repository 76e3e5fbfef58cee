//! `drover status`

use ops::board::{Code, Result, Time};
use ops::operations;
use ops::views::status::{FleetStatus, OpenRun, ProfileStatus};

use crate::print::output::{Output, cell, maybe};
use crate::session::Session;

#[derive(clap::Args)]
pub struct Status {
    /// Exit with 1 if the daemon is dead or stalled
    #[arg(long)]
    check: bool,
}

impl Status {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let fleet = session.perform(operations::Status {})?;
        if session.out.json { session.out.value(&fleet) } else { print(&mut session.out, &fleet) }?;
        match fleet.pulse.cause() {
            Some(_) if self.check && !fleet.daemon.running && !fleet.hosts.is_empty() => Code::DaemonFailed
                .fail("no daemon is running on this host, and `--check` asks about no other"),
            Some(cause) if self.check && (fleet.daemon.stalled || !fleet.daemon.running) => {
                Code::DaemonFailed.fail(cause.message)
            }
            Some(_) | None => Ok(()),
        }
    }
}

fn print(out: &mut Output, fleet: &FleetStatus) -> Result<()> {
    let now = fleet.now;
    let ago = |at: Time| format!("{} ago", now.since(at).coarse());
    let last_tick = fleet
        .daemon
        .last_tick_at
        .map(|at| format!(", last tick {} ago", Time::now().since(at).coarse()))
        .unwrap_or_default();
    let daemon = match (fleet.pulse.cause(), fleet.daemon.pid) {
        (_, None) if !fleet.hosts.is_empty() => {
            format!("not running on this host{last_tick}; `drover start` starts it")
        }
        (_, None) => format!("not running{last_tick}; `drover start` starts it"),
        (None, Some(pid)) => format!("running, pid {pid}{last_tick}"),
        (Some(cause), Some(_)) => cause.message,
    };
    out.line(format_args!("daemon: {daemon}{}", if fleet.paused { "; the fleet is paused" } else { "" }))?;
    let counts: Vec<String> = fleet
        .tasks
        .iter()
        .filter(|(_, tasks)| **tasks > 0)
        .map(|(state, tasks)| format!("{tasks} {state}"))
        .collect();
    out.line(format_args!("tasks:  {}", if counts.is_empty() { "none".into() } else { counts.join(", ") }))?;
    if fleet.workspaces.count > 0 {
        out.line(format_args!("kept:   {}; `drover gc --dry-run` says why", fleet.workspaces))?;
    }
    out.line("")?;

    let profile = |profile: &ProfileStatus| {
        let seats = format!("{}/{}", profile.running, profile.concurrency.unwrap_or(0));
        vec![cell(&profile.name), cell(seats), cell(profile.ready), cell(profile.standing())]
    };
    out.table(&["PROFILE", "RUNNING", "READY", "STATE"], fleet.profiles.iter().map(profile))?;
    if !fleet.hosts.is_empty() {
        out.line("")?;
        super::host::table(out, &fleet.hosts)?;
    }
    if !fleet.pools.is_empty() {
        out.line("")?;
        out.table(
            &["POOL", "RUNNING"],
            fleet
                .pools
                .iter()
                .map(|pool| vec![cell(&pool.name), cell(format!("{}/{}", pool.running, pool.seats))]),
        )?;
    }
    if !fleet.runs.is_empty() {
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
                cell(if fleet.hosts.is_empty() {
                    run.actor.to_string()
                } else {
                    format!("{}@{}", run.actor, run.host)
                }),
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
            fleet.runs.iter().map(row),
        )?;
    }
    let holds = fleet.profiles.iter().filter_map(|profile| {
        let until = profile.held_until.map(|until| format!(" (for {} more)", until.since(now).coarse()));
        Some(format!(
            "{} is held: {}{}",
            profile.name,
            profile.held_reason.as_ref()?,
            until.unwrap_or_default()
        ))
    });
    let missing = fleet
        .profiles
        .iter()
        .filter_map(|profile| profile.error.clone())
        .filter(|error| !fleet.problems.iter().any(|known| known.starts_with(error)));
    holds
        .chain(missing)
        .chain(
            fleet
                .receivers
                .iter()
                .filter_map(|backlog| Some(ops::dispatcher::why::receiver(backlog, now)?.message)),
        )
        .chain(fleet.problems.iter().cloned())
        .try_for_each(|warning| out.line(format_args!("\n! {warning}")))
}
